use std::collections::BTreeSet;

use super::{Checked, Context, Gate, codes};
use crate::{
    Facts, Finding, Severity, Tag,
    content::metadata::{Metadata, NAME, Series},
    policy::Preset,
    prose::{listed, numbered, quoted},
};

pub(crate) const GATE: Gate = Gate {
    name: "metadata",
    about: "`metadata.yaml` lets clusterctl install this version, resolve `latest` and plan upgrades.",
    codes: CODES,
    check,
};

codes! {
    INVALID = Error "metadata.invalid"
        "The file does not decode.";
    API_VERSION = Error "metadata.api-version"
        "`apiVersion` is not the one that clusterctl v1.11 and later require.";
    KIND_WRONG = Error "metadata.kind-wrong"
        "`kind` is not `Metadata`.";
    KIND_MISSING = Warning "metadata.kind-missing"
        "There is no `kind`, which only clusterctl v1.11.0 minds.";
    SERIES_MISSING = Error "metadata.series-missing"
        "The version's own series is not listed.";
    SERIES_DUPLICATE = Warning "metadata.series-duplicate"
        "A series is listed twice.";
    UPGRADE_SERIES = Error "metadata.upgrade-series-missing"
        "The highest version lacks the previous stable series, or a tagged one above that.";
    SERIES_FUTURE = Error "metadata.series-future"
        "A listed series has no stable release, which breaks `latest`. Unless this is known to be the latest, a doubt, or for a prerelease a warning.";
    SERIES_DROPPED = Warning "metadata.series-dropped"
        "A series that the previous release listed is gone.";
    CONTRACT_UNSUPPORTED = Error "metadata.contract-unsupported"
        "The series' contract is not one that clusterctl accepts.";
    CONTRACT_MISMATCH = Warning "metadata.contract-mismatch"
        "The CRDs are labelled for other contracts than the series'.";
}

pub(crate) const EXPECTED_API_VERSION: &str = "clusterctl.cluster.x-k8s.io/v1alpha3";
pub(crate) const CONTRACTS: [&str; 2] = ["v1beta1", "v1beta2"];

type Number = (u64, u64);

fn check(context: &Context) -> Checked {
    if context.preset != Preset::ClusterApi {
        return Checked::skipped("not a Cluster API provider");
    }
    let facts = context.facts;
    let metadata = match facts
        .files
        .get(NAME)
        .and_then(|asset| asset.content.as_ref()?.metadata())
    {
        None => return Checked::skipped("no metadata.yaml to check"),
        Some(Ok(metadata)) => metadata,
        Some(Err(flaw)) => {
            let message = format!(
                "clusterctl cannot decode the file, and so cannot install the provider: {}.",
                flaw.detail
            );
            let hint =
                "`releaseSeries` is a list of `major` and `minor`, as integers, and `contract`.";
            return Checked::new(
                vec![INVALID.finding(message, hint).at(NAME, flaw.line)],
                "does not decode",
            );
        }
    };
    let mut findings = header(metadata);
    let number = numbered([facts.tag.series()]);
    let summary = if let Some(series) = metadata.find(facts.tag.series()) {
        findings.extend(contract(context, series));
        format!(
            "series {number}, contract {}",
            quoted(&series.contract).trim_matches('`')
        )
    } else {
        findings.push(own_series_missing(&facts.tag, metadata));
        format!("no series {number}")
    };
    findings.extend(duplicates(metadata));
    findings.extend(older_series(facts, metadata));
    findings.extend(future_series(facts, metadata));
    Checked::new(findings, summary)
}

fn header(metadata: &Metadata) -> Vec<Finding> {
    let mut findings = Vec::new();
    let api_version = metadata.api_version.as_ref();
    if api_version.is_none_or(|found| found.text != EXPECTED_API_VERSION) {
        let found = api_version.map_or_else(|| "missing".into(), |found| quoted(&found.text));
        let message =
            format!("`apiVersion` is {found}, so clusterctl v1.11 and later reject the file.");
        let finding = API_VERSION.finding(
            message,
            format!("Write `apiVersion: {EXPECTED_API_VERSION}`."),
        );
        findings.push(finding.at(NAME, api_version.map_or(1, |found| found.line)));
    }
    let hint = "Write `kind: Metadata`.";
    match metadata.kind.as_ref().filter(|kind| !kind.text.is_empty()) {
        None => findings.push(
            KIND_MISSING
                .finding(
                    "There is no `kind`, so clusterctl v1.11.0 rejects the file.",
                    hint,
                )
                .at(NAME, 1),
        ),
        Some(kind) if kind.text != "Metadata" => {
            let message = format!(
                "`kind` is {}, so clusterctl v1.11 and later reject the file.",
                quoted(&kind.text)
            );
            findings.push(KIND_WRONG.finding(message, hint).at(NAME, kind.line));
        }
        Some(_) => {}
    }
    findings
}

fn own_series_missing(tag: &Tag, metadata: &Metadata) -> Finding {
    let (major, minor) = tag.series();
    let newest = metadata
        .series
        .iter()
        .max_by_key(|series| series.number)
        .map(|series| series.contract.as_str());
    let contract = newest
        .filter(|contract| CONTRACTS.contains(contract))
        .unwrap_or("v1beta2");
    let message = format!(
        "The series {major}.{minor} is not in `releaseSeries`, so clusterctl refuses to install `{tag}`."
    );
    let hint = format!(
        "Add `{{major: {major}, minor: {minor}, contract: {contract}}}`, if that is its contract."
    );
    SERIES_MISSING
        .finding(message, hint)
        .at(NAME, metadata.series_line.unwrap_or(1))
}

fn contract(context: &Context, series: &Series) -> Option<Finding> {
    let number = numbered([series.number]);
    let contract = quoted(&series.contract);
    let crds = context
        .components
        .iter()
        .filter(|file| file.is_provider)
        .flat_map(|file| &file.manifest.crds);
    let labelled: BTreeSet<_> = crds.flat_map(|crd| crd.contracts.keys()).collect();
    let finding = if !CONTRACTS.contains(&series.contract.as_str()) {
        let found = if series.contract.is_empty() {
            "no contract".into()
        } else {
            format!("the contract {contract}")
        };
        CONTRACT_UNSUPPORTED.finding(
            format!("The series {number} has {found}, so no supported clusterctl installs it."),
            "Give the Cluster API contract, `v1beta1` or `v1beta2`, and not the provider's own API version.",
        )
    } else if !labelled.is_empty() && !labelled.contains(&series.contract) {
        CONTRACT_MISMATCH.finding(
            format!(
                "The series {number} claims the contract {contract}, and the CRDs are labelled only for {}.",
                listed(labelled)
            ),
            "Correct the contract, or the CRDs' `cluster.x-k8s.io/CONTRACT` labels.",
        )
    } else {
        return None;
    };
    Some(finding.at(NAME, series.line))
}

fn duplicates(metadata: &Metadata) -> Option<Finding> {
    let mut seen = BTreeSet::new();
    let repeated: Vec<_> = metadata
        .series
        .iter()
        .filter(|series| !seen.insert(series.number))
        .collect();
    let numbers = numbered(repeated.iter().map(|series| series.number));
    let message = format!(
        "`releaseSeries` repeats {numbers}. clusterctl reads only the first entry of a series."
    );
    Some(
        SERIES_DUPLICATE
            .finding(message, "Keep one entry for each series.")
            .at(NAME, repeated.first()?.line),
    )
}

fn other_tags(facts: &Facts) -> impl Iterator<Item = &Tag> {
    facts
        .tags
        .iter()
        .chain(facts.previous.iter().map(|(tag, _)| tag))
        .filter(|tag| **tag != facts.tag)
}

/// Upgrades read the highest version's file alone, and need every series from the installed one upwards.
fn older_series(facts: &Facts, metadata: &Metadata) -> Vec<Finding> {
    let own = facts.tag.series();
    let listed: BTreeSet<_> = metadata.series.iter().map(|series| series.number).collect();
    let is_absent = |number: &Number| *number < own && !listed.contains(number);
    let line = metadata.series_line.unwrap_or(1);
    let mut findings = Vec::new();

    let stable = other_tags(facts)
        .filter(|tag| !tag.is_prerelease())
        .map(Tag::series);
    let oldest_needed = stable.filter(|number| *number < own).max();
    let is_highest = other_tags(facts).all(|tag| *tag < facts.tag);
    let is_needed =
        |number: &Number| is_highest && oldest_needed.is_some_and(|oldest| oldest <= *number);
    let needed: BTreeSet<_> = other_tags(facts)
        .map(Tag::series)
        .filter(is_needed)
        .filter(is_absent)
        .collect();
    if !needed.is_empty() {
        let message = format!(
            "`releaseSeries` lacks {}. `clusterctl upgrade` reads the highest version's file, and would fail for \
             everyone on the previous series, whichever provider they upgrade.",
            numbered(needed.iter().copied())
        );
        let hint = "List the previous stable series and every tagged one above it, even one that has only prereleases.";
        findings.push(UPGRADE_SERIES.finding(message, hint).at(NAME, line));
    }

    let before = facts
        .previous
        .iter()
        .filter_map(|(_, files)| files.metadata())
        .flat_map(|before| &before.series);
    let dropped: BTreeSet<_> = before
        .map(|series| series.number)
        .filter(is_absent)
        .collect();
    if !dropped.is_subset(&needed) {
        let numbers = numbered(dropped.difference(&needed).copied());
        let message = format!(
            "`releaseSeries` no longer lists {numbers}, so `clusterctl upgrade` fails for anyone still there."
        );
        findings.push(
            SERIES_DROPPED
                .finding(message, "Keep a series for as long as people may run it.")
                .at(NAME, line),
        );
    }
    findings
}

/// `latest` reads the newest stable version's file, and goes on to the highest series with clusterctl's contract.
fn future_series(facts: &Facts, metadata: &Metadata) -> Option<Finding> {
    let stable = || other_tags(facts).filter(|tag| !tag.is_prerelease());
    let highest_with = |contract| {
        metadata
            .series
            .iter()
            .filter(|each| each.contract == contract)
            .max_by_key(|each| each.number)
    };
    let future = CONTRACTS
        .into_iter()
        .filter_map(highest_with)
        .find(|series| {
            series.number > facts.tag.series() && stable().all(|tag| tag.series() != series.number)
        })?;
    let rank = |tag: &Tag| (!tag.is_prerelease(), tag.clone());
    let is_latest =
        facts.hosted.is_some() && other_tags(facts).all(|tag| rank(tag) < rank(&facts.tag));
    let outcome = if other_tags(facts).any(|tag| tag.series() == future.number) {
        "install a prerelease"
    } else {
        "fail"
    };
    let number = numbered([future.number]);
    let (severity, message) = if is_latest {
        (
            Severity::Error,
            format!(
                "The series {number} has no stable release, so `clusterctl init` would look there and {outcome}."
            ),
        )
    } else {
        let condition = format!("If {number} has no stable release while this is the newest one");
        (
            Severity::Warning,
            format!(
                "The later series {number} is listed. {condition}, `clusterctl init` will {outcome}."
            ),
        )
    };
    let finding =
        SERIES_FUTURE.finding(message, "List a series only from its own first release on.");
    let finding = finding.at(NAME, future.line).about([number]);
    if is_latest || facts.tag.is_prerelease() {
        Some(finding.with_severity(severity))
    } else {
        // A higher tag may never be published, and then this version is the latest.
        Some(finding.into_doubt())
    }
}
