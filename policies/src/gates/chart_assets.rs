//! The rules of the `charts` gate about charts that are attached to the release.

use super::{
    Context,
    charts::{self, NO_METADATA, VERSION},
};
use crate::{
    Finding, Severity, Tag,
    content::chart::Chart,
    facts::{Asset, Package},
    own::Own,
    policy::OwnChart,
    prose::quoted,
};

/// The attached charts that could be read.
pub(super) fn charts<'a>(context: &Context<'a>) -> Vec<(&'a Asset, &'a Chart)> {
    let assets = context.checked_assets();
    assets
        .filter_map(|asset| Some((asset, asset.package()?.chart()?)))
        .collect()
}

pub(super) fn check(context: &Context, own: &Own) -> Vec<Finding> {
    let mut findings = Vec::new();
    for asset in context.checked_assets() {
        let name = quoted(&asset.name);
        let found = match asset.package() {
            Some(Package::Chart(chart)) => {
                let versions = [
                    version(context, asset, chart),
                    app_version(context, &name, chart),
                ];
                let images = charts::wrong_images(context, own, &name, chart);
                versions.into_iter().flatten().chain(images).collect()
            }
            Some(Package::Broken(reason)) => vec![charts::broken(&name, reason)],
            Some(Package::Other) if is_meant_as_chart(context, asset) => {
                vec![charts::broken(&name, NO_METADATA)]
            }
            Some(Package::Other) | None => Vec::new(),
        };
        findings.extend(found.into_iter().map(|each| each.in_file(&asset.name)));
    }
    findings
}

/// Other archives are named `NAME-VERSION.tgz` too, so the name alone does not tell.
fn is_meant_as_chart(context: &Context, asset: &Asset) -> bool {
    let facts = context.facts;
    let version = facts.tag.version().to_string();
    let was_chart = facts.previous.as_ref().is_some_and(|(tag, files)| {
        let before = files.get(&asset.name.replace(&version, &tag.version().to_string()));
        before.is_some_and(|before| matches!(before.package(), Some(Package::Chart(_))))
    });
    let is_declared = context
        .policy
        .charts
        .iter()
        .any(|own| named_version(&asset.name, last_name(own)).is_some());
    was_chart || is_declared || facts.files.get(&format!("{}.prov", asset.name)).is_some()
}

/// A chart may have versions of its own. It need not have the release's unless it did before.
fn version(context: &Context, asset: &Asset, chart: &Chart) -> Option<Finding> {
    let tag = &context.facts.tag;
    let followed = previous(context, chart).is_some_and(|(tag, old)| is_of(&old.version, tag));
    let expected = match declared(context, chart) {
        Some(own) => own.version(tag),
        None if followed && is_of(&chart.version, tag) => return None,
        None if followed => tag.version().to_string(),
        None => named_version(&asset.name, &chart.name)?.into(),
    };
    if expected.trim_start_matches('v') == chart.version.trim_start_matches('v') {
        return None;
    }
    Some(VERSION.finding(
        format!(
            "{} holds the chart's version {}, not {}, so users get another one.",
            quoted(&asset.name),
            quoted(&chart.version),
            quoted(expected)
        ),
        "Package it with this release's `--version`.",
    ))
}

fn app_version(context: &Context, name: &str, chart: &Chart) -> Option<Finding> {
    let tag = &context.facts.tag;
    let found = chart.app_version.as_deref();
    if let Some(own) = declared(context, chart) {
        return charts::app_version(name, found, own.app_version.as_deref(), tag);
    }
    let finding = charts::app_version(name, found, None, tag)?;
    match previous(context, chart) {
        Some((tag, old)) => is_of(old.app_version.as_deref()?, tag).then_some(finding),
        // A project that only packages another's program has that one's version here.
        None if found.is_some() && is_of(&chart.version, tag) => {
            Some(finding.with_severity(Severity::Warning))
        }
        None => None,
    }
}

fn declared<'a>(context: &Context<'a>, chart: &Chart) -> Option<&'a OwnChart> {
    let mut charts = context.policy.charts.iter();
    charts.find(|own| last_name(own) == chart.name)
}

/// The previous release's tag, and its chart of the same name.
fn previous<'a>(context: &Context<'a>, chart: &Chart) -> Option<(&'a Tag, &'a Chart)> {
    let (tag, files) = context.facts.previous.as_ref()?;
    let mut charts = files.0.iter().filter_map(|asset| asset.package()?.chart());
    Some((tag, charts.find(|old| old.name == chart.name)?))
}

fn last_name(own: &OwnChart) -> &str {
    own.name.rsplit('/').next().unwrap_or_default()
}

/// The version in a name as `helm package` gives it.
fn named_version<'a>(file: &'a str, chart: &str) -> Option<&'a str> {
    let version = file
        .strip_prefix(chart)?
        .strip_prefix('-')?
        .strip_suffix(".tgz")?;
    let parsed = semver::Version::parse(version.trim_start_matches('v')).ok()?;
    // Anything else may be a word of the file's name, as in `pond-1.2.0-chart.tgz`.
    let is_version = parsed.pre.is_empty() || parsed.pre.contains(|c: char| c.is_ascii_digit());
    is_version.then_some(version)
}

/// Whether it is the release's version, with or without the `v` and build metadata.
fn is_of(version: &str, tag: &Tag) -> bool {
    let version = version.split('+').next().unwrap_or_default();
    version.trim_start_matches('v') == tag.version().to_string()
}
