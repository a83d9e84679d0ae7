use std::collections::BTreeSet;

use super::{Checked, Context, Gate, absence, answer, codes};
use crate::{
    Fact, Finding, ImageReference, Tag,
    facts::{Chart, Lookups},
    policy::OwnChart,
    prose::{counted, quoted},
};

pub(super) const GATE: Gate = Gate {
    name: "charts",
    about: "The policy's Helm charts exist at this version, and those that `ProviderTemplate` objects name exist.",
    codes: CODES,
    check,
};

codes! {
    INVALID = Error "charts.invalid"
        "A chart's name and version make no valid reference.";
    MISSING = Wait "charts.missing"
        "A chart is not in its registry, or is private.";
    UNKNOWN = Unknown "charts.unknown"
        "The registry did not say whether it has a chart.";
    NOT_A_CHART = Error "charts.not-a-chart"
        "A reference holds something other than a Helm chart.";
    VERSION = Error "charts.version"
        "A chart's own version is not the one in its tag.";
    APP_VERSION = Error "charts.app-version"
        "A chart's `appVersion` is not the release's.";
}

struct Named<'a> {
    name: String,
    version: String,
    origin: Origin<'a>,
}

enum Origin<'a> {
    Policy(&'a OwnChart),
    /// Its chart has versions of its own, so it only has to exist.
    Template {
        file: &'a str,
        line: u64,
    },
}

impl Named<'_> {
    /// Helm writes `_` for `+`, which a tag cannot have.
    fn reference(&self) -> Option<ImageReference> {
        self.name
            .trim_start_matches("oci://")
            .parse::<ImageReference>()
            .ok()?
            .with_tag(&self.version.replace('+', "_"))
    }
}

fn named<'a>(context: &Context<'a>) -> Vec<Named<'a>> {
    let own = context.policy.charts.iter().map(|chart| {
        let version = context
            .facts
            .tag
            .fill(chart.tag.as_deref().unwrap_or("{version}"));
        Named {
            name: chart.name.clone(),
            version,
            origin: Origin::Policy(chart),
        }
    });
    let mut named: Vec<_> = own.collect();
    let Some(registry) = &context.policy.provider_templates.registry else {
        return named;
    };
    for asset in &context.facts.files.0 {
        named.extend(
            asset
                .manifest()
                .iter()
                .flat_map(|manifest| &manifest.charts)
                .map(|(chart, version)| Named {
                    name: format!("{}/{}", registry.trim_end_matches('/'), chart.text),
                    version: version.clone(),
                    origin: Origin::Template {
                        file: &asset.name,
                        line: chart.line,
                    },
                }),
        );
    }
    named
}

pub(super) fn references(context: &Context) -> BTreeSet<ImageReference> {
    named(context).iter().filter_map(Named::reference).collect()
}

pub(super) fn own(context: &Context) -> Vec<ImageReference> {
    named(context)
        .iter()
        .filter(|chart| matches!(chart.origin, Origin::Policy(_)))
        .filter_map(Named::reference)
        .collect()
}

fn check(context: &Context) -> Checked {
    let (named, lookups) = (named(context), context.facts.lookups.as_ref());
    if named.is_empty() {
        return Checked::skipped("the policy names none");
    }
    let findings = named.iter().filter_map(|chart| {
        let finding = fault(chart, &context.facts.tag, lookups)?;
        Some(if let Origin::Template { file, line } = chart.origin {
            finding.at(file, line)
        } else {
            finding
        })
    });
    match (findings.collect::<Vec<_>>(), lookups) {
        (findings, None) if findings.is_empty() => Checked::skipped("offline"),
        (findings, _) => Checked::new(findings, counted(named.len(), "chart")),
    }
}

fn fault(named: &Named, tag: &Tag, lookups: Option<&Lookups>) -> Option<Finding> {
    let Some(reference) = named.reference() else {
        let message = format!(
            "The chart {} at {} cannot be in a registry.",
            quoted(&named.name),
            quoted(&named.version)
        );
        return Some(INVALID.finding(message, "Give a lower-case name and an exact version."));
    };
    match answer(&lookups?.images, &reference) {
        Fact::Absent => Some(
            MISSING
                .finding(
                    format!(
                        "The chart `{reference}` {}, so an install would fail or wait for ever.",
                        absence(&reference)
                    ),
                    "Push it with `helm push`, and make it public.",
                )
                .about([&reference]),
        ),
        Fact::Unknown(reason) => Some(UNKNOWN.finding(
            format!("The chart `{reference}` could not be looked up: {reason}."),
            "It is tried again. If this lasts, check the registry and the access to it.",
        )),
        Fact::Present(image) => match (&image.chart, &named.origin) {
            (None, _) => Some(NOT_A_CHART.finding(
                format!("`{reference}` is not a Helm chart, so Helm cannot install it."),
                "Check that no image was pushed under the chart's name.",
            )),
            (Some(chart), Origin::Policy(own)) => versions(&reference, chart, own, tag),
            (Some(_), Origin::Template { .. }) => None,
        },
    }
}

fn versions(
    reference: &ImageReference,
    chart: &Chart,
    own: &OwnChart,
    tag: &Tag,
) -> Option<Finding> {
    if reference.tag() != Some(&chart.version.replace('+', "_")) {
        let message = format!(
            "`{reference}` holds the chart's version {}, so users get another one.",
            quoted(&chart.version)
        );
        return Some(VERSION.finding(message, "Package it with this release's `--version`."));
    }
    let expected = tag.fill(own.app_version.as_deref().unwrap_or("{tag}"));
    let is_right = |found: &String| {
        *found == expected || (own.app_version.is_none() && *found == tag.version().to_string())
    };
    (!chart.app_version.as_ref().is_some_and(is_right)).then(|| {
        let found = chart.app_version.as_ref().map_or_else(|| "missing".into(), quoted);
        let message = format!(
            "The `appVersion` of `{reference}` is {found}, not {}, so it may deploy another version.",
            quoted(&expected)
        );
        APP_VERSION
            .finding(message, "Package it with this release's `--app-version`, or set `app_version` in the policy.")
    })
}
