//! The simulator's own reading of a provider's release files.

use std::collections::BTreeSet;

use semver::Version;
use serde_json::Value;

const WORKLOADS: [&str; 6] = [
    "Deployment",
    "DaemonSet",
    "StatefulSet",
    "Job",
    "CronJob",
    "Pod",
];

#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Metadata {
    #[serde(default)]
    pub(crate) release_series: Vec<Series>,
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub(crate) struct Series {
    pub(crate) major: u64,
    pub(crate) minor: u64,
    pub(crate) contract: String,
}

impl Series {
    pub(crate) fn holds(&self, version: &Version) -> bool {
        (self.major, self.minor) == (version.major, version.minor)
    }
}

impl Metadata {
    pub(crate) const FILE: &str = "metadata.yaml";

    pub(crate) fn parse(content: &[u8]) -> Option<Self> {
        serde_saphyr::from_slice(content).ok()
    }

    pub(crate) fn lists(&self, version: &Version) -> bool {
        self.release_series
            .iter()
            .any(|series| series.holds(version))
    }
}

pub(crate) fn is_components_file(name: &str) -> bool {
    name.strip_suffix(".yaml")
        .is_some_and(|stem| stem.contains("components") && !stem.ends_with("-development"))
}

/// Gives nothing if a document that mentions containers does not parse.
pub(crate) fn workload_images(content: &[u8]) -> Option<BTreeSet<String>> {
    let mut images = BTreeSet::new();
    // Definitions are nearly all of a real file, and slow to parse.
    let is_candidate = |text: &&str| {
        text.contains("containers") && !text.contains("\nkind: CustomResourceDefinition")
    };
    for document in String::from_utf8_lossy(content)
        .split("\n---")
        .filter(is_candidate)
    {
        let object: Value = serde_saphyr::from_str(&with_defaults(document)).ok()?;
        if WORKLOADS.iter().any(|kind| object["kind"] == *kind) {
            collect_images(&object, &mut images);
        }
    }
    Some(images)
}

fn collect_images(object: &Value, images: &mut BTreeSet<String>) {
    for (key, value) in object.as_object().into_iter().flatten() {
        if key == "containers" || key == "initContainers" {
            let containers = value.as_array().into_iter().flatten();
            images.extend(
                containers
                    .filter_map(|container| container["image"].as_str())
                    .map(str::to_owned),
            );
        }
        collect_images(value, images);
    }
}

/// Replaces each `${NAME:=DEFAULT}` by its default and each `${NAME}` by the name, innermost first.
fn with_defaults(document: &str) -> String {
    let mut text = document.to_owned();
    while let Some((before, rest)) = text.rsplit_once("${") {
        let (variable, after) = rest.split_once('}').unwrap_or(("", rest));
        let default = variable
            .split_once(":-")
            .or_else(|| variable.split_once('='));
        text = [
            before,
            default.map_or(variable, |(_, default)| default),
            after,
        ]
        .concat();
    }
    text
}
