use super::{Checked, Context, Gate, codes};
use crate::content::{metadata, size::CONFIG_MAP_SIZE};

pub(super) const GATE: Gate = Gate {
    name: "operator",
    about: "cluster-api-operator can store the release in a ConfigMap.",
    codes: CODES,
    check,
};

codes! {
    TOO_LARGE = Error "operator.too-large"
        "The metadata and the gzipped components exceed 1 MiB.";
}

fn check(context: &Context) -> Checked {
    let metadata = context
        .facts
        .files
        .get(metadata::NAME)
        .map_or(0, |asset| asset.size);
    let providers = context.components.iter().filter(|file| file.is_provider);
    let sizes: Vec<_> = providers
        .map(|file| {
            (
                metadata + file.manifest.gzip_size.unwrap_or(file.asset.size),
                file.name,
            )
        })
        .collect();
    let Some((largest, _)) = sizes.iter().max() else {
        return Checked::skipped("no provider components");
    };
    let findings = sizes.iter().filter(|(size, _)| *size > CONFIG_MAP_SIZE).map(|(_, name)| {
        let message = "Even gzipped, the file and `metadata.yaml` exceed the 1 MiB of a ConfigMap, so \
                       cluster-api-operator cannot install the provider.";
        let hint = "Drop API versions that are no longer served, or shorten the CRDs' descriptions.";
        TOO_LARGE.finding(message, hint).in_file(name)
    });
    let summary = if *largest > CONFIG_MAP_SIZE {
        "does not fit a ConfigMap"
    } else {
        "fits a ConfigMap"
    };
    Checked::new(findings.collect(), summary)
}
