//! A folder of the operator's ConfigMaps: the release that one of them holds, and what the others do to an upgrade.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    VERSION_LABEL,
    stored::{ConfigMap, Object, Selector},
};
use crate::{
    Facts, Finding, Policy, Report, Tag,
    content::{metadata, size::CONFIG_MAP_SIZE},
    facts::Files,
    gates::{self, Checked, Context, codes, components::ONLY_INIT_MINDS},
    policy::{Level, Preset},
    prose::{counted, listed, numbered, quoted},
    yaml::Reader,
};

pub(crate) const ABOUT: &str =
    "`undraft verify --dir` on a folder of [the operator's ConfigMaps](bundle.md).";

codes! {
    SYNTAX = Error "configmaps.syntax"
        "A file in the folder does not parse.";
    VERSION = Error "configmaps.version-invalid"
        "A ConfigMap's version label, or else its name, is not a version.";
    UNREADABLE = Error "configmaps.unreadable"
        "A ConfigMap lacks a key, or its components do not decompress.";
    TOO_LARGE = Error "configmaps.too-large"
        "A ConfigMap holds more than 1 MiB.";
    ABSENT = Error "configmaps.version-missing"
        "No ConfigMap holds the version that was asked for.";
    DUPLICATE = Error "configmaps.version-duplicate"
        "Several ConfigMaps hold one version of a provider.";
    SERIES = Error "configmaps.series-missing"
        "The highest version's metadata lacks the series of another ConfigMap.";
    PRERELEASE = Warning "configmaps.prerelease-highest"
        "The highest version is a prerelease, which a provider without `spec.version` gets.";
    UNMATCHED = Error "configmaps.selector-unmatched"
        "A provider resource selects no ConfigMap of its version.";
    AMBIGUOUS = Warning "configmaps.selector-ambiguous"
        "A selector matches several ConfigMaps, which fails the upgrades of other providers.";
}

#[derive(Default)]
pub struct ConfigMaps {
    all: Vec<ConfigMap>,
    selectors: Vec<Selector>,
    unparsed: Vec<Finding>,
}

impl ConfigMaps {
    /// Takes in the ConfigMaps and provider resources of one file, those in a `List` too.
    pub fn add(&mut self, file: &str, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        let documents = Reader::default().read(&text, 0).unwrap_or_else(|error| {
            let message = format!("The file cannot be applied: {}.", error.message);
            self.unparsed.push(
                SYNTAX
                    .finding(message, "Write it again with `undraft bundle`.")
                    .at(file, error.line),
            );
            Vec::new()
        });
        for node in documents
            .iter()
            .flat_map(|document| document.items_at("items").iter().chain([document]))
        {
            self.all.extend(ConfigMap::read(file, node));
            self.selectors.extend(Selector::read(file, node));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The release that the ConfigMaps of this version hold, after the one before it in the folder.
    pub fn facts(&self, tag: &Tag) -> Facts {
        let is_ours =
            |other: &&ConfigMap| self.of(tag).any(|ours| ours.provider() == other.provider());
        // The metadata is the first provider's, and need not list the series of another.
        let first = self
            .of(tag)
            .find(|each| each.metadata.is_ok())
            .map(ConfigMap::provider);
        let tags: BTreeSet<_> = self
            .all
            .iter()
            .filter(|each| Some(each.provider()) == first)
            .filter_map(ConfigMap::tag)
            .collect();
        let previous = tag
            .previous(&tags)
            .map(|before| (before.clone(), files(self.of(before).filter(is_ours))));
        Facts {
            tags,
            previous,
            ..Facts::new(tag.clone(), files(self.of(tag)))
        }
    }

    /// The gates' report on [`Self::facts`], after a gate for the ConfigMaps themselves.
    pub fn evaluate(&self, policy: &Policy, facts: &Facts) -> Report {
        let tag = &facts.tag;
        let mut policy = Policy {
            preset: Some(Preset::ClusterApi),
            ..policy.clone()
        };
        policy.assets.required.clear();
        policy
            .findings
            .extend(ONLY_INIT_MINDS.map(|code| (code.into(), Level::Ignore)));
        policy
            .findings
            .insert(gates::templates::NO_TEMPLATE.into(), Level::Ignore);
        let findings = [self.findings(tag), self.other_metadata(&policy, facts)].concat();
        let checked = Checked::new(findings, counted(self.all.len(), "ConfigMap"));
        let mut gates = vec![checked.into_report("configmaps", &policy)];
        if self
            .of(tag)
            .all(|each| each.metadata.is_err() || each.components.is_err())
        {
            return Report::from_gates(tag.clone(), gates);
        }
        let report = crate::evaluate(&policy, facts);
        gates.extend(report.gates);
        for finding in gates.iter_mut().skip(1).flat_map(|gate| &mut gate.findings) {
            finding.file = finding
                .file
                .take()
                .map(|name| self.place(tag, &name).unwrap_or(name));
        }
        Report {
            images: report.images,
            changes: report.changes,
            ..Report::from_gates(tag.clone(), gates)
        }
    }

    fn of(&self, tag: &Tag) -> impl Iterator<Item = &ConfigMap> {
        self.all
            .iter()
            .filter(move |each| each.tag().as_ref() == Some(tag))
    }

    /// The facts hold one `metadata.yaml`, and unrelated providers can happen to have the same version.
    fn other_metadata(&self, policy: &Policy, facts: &Facts) -> Vec<Finding> {
        let checked = facts.files.get(metadata::NAME).map(|asset| &asset.digest);
        let others = self
            .of(&facts.tag)
            .filter(|each| each.metadata.iter().any(|it| Some(&it.digest) != checked));
        let findings = |each: &ConfigMap| {
            let facts = Facts::new(facts.tag.clone(), files([each].into_iter()));
            let file = format!("{}#metadata", each.object.file);
            let report = gates::metadata::GATE.run(&Context::new(policy, &facts));
            report
                .findings
                .into_iter()
                .map(move |finding| finding.in_file(&file))
        };
        others.flat_map(findings).collect()
    }

    /// The file and key behind one of the names that the gates know.
    fn place(&self, tag: &Tag, name: &str) -> Option<String> {
        let holder = self.of(tag).find(|each| {
            each.metadata
                .iter()
                .chain(&each.components)
                .any(|it| it.name == name)
        })?;
        Some(format!(
            "{}#{}",
            holder.object.file,
            if name == metadata::NAME {
                "metadata"
            } else {
                "components"
            }
        ))
    }

    fn findings(&self, tag: &Tag) -> Vec<Finding> {
        let mut findings = self.unparsed.clone();
        findings.extend(self.all.iter().flat_map(faults));
        if self.of(tag).next().is_none() {
            let versions: BTreeSet<_> = self.all.iter().map(ConfigMap::version).collect();
            let message = format!(
                "No ConfigMap holds `{tag}`. The folder has {}.",
                listed(versions)
            );
            findings.push(ABSENT.finding(
                message,
                "Add one with `undraft bundle`, or correct `--tag`.",
            ));
        }
        let mut providers: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (version, each) in self.all.iter().filter_map(|each| Some((each.tag()?, each))) {
            providers
                .entry(each.provider())
                .or_default()
                .push((version, each));
        }
        for versions in providers.values_mut() {
            versions.sort_by(|a, b| a.0.cmp(&b.0));
            findings.extend(duplicates(versions));
            findings.extend(highest(versions));
            if self.selectors.is_empty() {
                findings.extend(indistinct(versions));
            }
        }
        findings.extend(
            self.selectors
                .iter()
                .filter_map(|selector| self.selection(selector)),
        );
        findings
    }

    fn selection(&self, selector: &Selector) -> Option<Finding> {
        let name = quoted(&selector.object.name);
        let matched: Vec<_> = self
            .all
            .iter()
            .filter(|each| selector.matches(each))
            .map(ConfigMap::version)
            .collect();
        let finding = match selector.version.as_deref() {
            _ if matched.is_empty() => UNMATCHED.finding(
                format!("The selector of the provider {name} matches no ConfigMap, so it cannot be installed."),
                "Give the ConfigMap the selector's labels, and the provider's namespace.",
            ),
            Some(version) if !matched.contains(&version) => UNMATCHED.finding(
                format!("The provider {name} asks for {}, and selects only {}.", quoted(version), listed(matched)),
                "Change `spec.version` and the selector together. The versions must be equal as text.",
            ),
            _ if matched.len() > 1 => ambiguous(&format!("The selector of the provider {name} matches"), &matched),
            _ => return None,
        };
        Some(selector.object.holds(finding))
    }
}

impl Object {
    fn holds(&self, finding: Finding) -> Finding {
        finding.at(&self.file, self.line)
    }
}

/// Providers that are released together share their metadata, and each has its own components.
fn files<'a>(config_maps: impl Iterator<Item = &'a ConfigMap>) -> Files {
    let mut files = Files::default();
    for each in config_maps {
        if files.get(metadata::NAME).is_none() {
            files.0.extend(each.metadata.iter().cloned());
        }
        files.0.extend(each.components.iter().cloned());
    }
    files
}

/// The operator loads every ConfigMap that a selector matches, so a fault in one version stops them all.
fn faults(config_map: &ConfigMap) -> Vec<Finding> {
    const EFFECT: &str = "That stops every version that the same selector matches.";
    const REWRITE: &str = "Write it again with `undraft bundle`.";
    let name = quoted(&config_map.object.name);
    let mut findings = Vec::new();
    if config_map.tag().is_none() {
        let message = format!(
            "The ConfigMap {name} has the version {}. {EFFECT}",
            quoted(config_map.version())
        );
        findings.push(VERSION.finding(
            message,
            format!("Set the label `{VERSION_LABEL}` to one such as `v1.2.3`."),
        ));
    }
    for fault in [&config_map.metadata, &config_map.components]
        .into_iter()
        .filter_map(|file| file.as_ref().err())
    {
        findings
            .push(UNREADABLE.finding(format!("The ConfigMap {name} {fault}. {EFFECT}"), REWRITE));
    }
    if config_map.size > CONFIG_MAP_SIZE {
        let message =
            format!("The ConfigMap {name} holds more than 1 MiB, so the API server refuses it.");
        findings.push(TOO_LARGE.finding(
            message,
            "Write it again with `undraft bundle`, which compresses it.",
        ));
    }
    findings
        .into_iter()
        .map(|finding| config_map.object.holds(finding))
        .collect()
}

fn duplicates(versions: &[(Tag, &ConfigMap)]) -> impl Iterator<Item = Finding> {
    versions.chunk_by(|a, b| a.0 == b.0).filter_map(|same| {
        let (tag, second) = same.get(1)?;
        let names = listed(same.iter().map(|(_, each)| &each.object.name));
        let message = format!(
            "{names} hold the same version, `{tag}`, so which one is installed is left to chance."
        );
        Some(second.object.holds(DUPLICATE.finding(
            message,
            "Keep one ConfigMap for each version of a provider.",
        )))
    })
}

/// An upgrade reads the highest version's metadata alone, and any of the others may be the installed one.
fn highest(versions: &[(Tag, &ConfigMap)]) -> Vec<Finding> {
    let Some(((tag, config_map), lower)) = versions.split_last() else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    let content = config_map
        .metadata
        .as_ref()
        .ok()
        .and_then(|asset| asset.content.as_ref());
    if let Some(Ok(metadata)) = content.and_then(|content| content.metadata()) {
        let series = versions.iter().map(|(version, _)| version.series());
        let lacking: BTreeSet<_> = series
            .filter(|series| metadata.find(*series).is_none())
            .collect();
        if !lacking.is_empty() && !lower.is_empty() {
            let lacking = numbered(lacking);
            let message = format!(
                "The metadata of `{tag}` lacks the series {lacking}, so upgrades from there fail."
            );
            findings.push(SERIES.finding(
                message,
                "Add the series, or remove the ConfigMaps that nobody runs.",
            ));
        }
    }
    if tag.is_prerelease() && lower.iter().any(|(version, _)| !version.is_prerelease()) {
        let message = format!(
            "`{tag}` is the highest version, so a provider without `spec.version` gets a prerelease."
        );
        findings.push(PRERELEASE.finding(message, "Set `spec.version` on the provider."));
    }
    findings
        .into_iter()
        .map(|finding| config_map.object.holds(finding))
        .collect()
}

/// With no provider resource at hand, equal labels still show that no selector can match just one.
fn indistinct(versions: &[(Tag, &ConfigMap)]) -> Option<Finding> {
    let (_, last) = versions.last()?;
    let alike = versions
        .iter()
        .filter(|(_, each)| each.labels == last.labels)
        .map(|(_, each)| each.version());
    let mut alike: Vec<_> = alike.collect();
    alike.dedup();
    (alike.len() > 1).then(|| {
        last.object
            .holds(ambiguous("The same labels are on", &alike))
    })
}

fn ambiguous(subject: &str, versions: &[&str]) -> Finding {
    AMBIGUOUS.finding(
        format!(
            "{subject} {}. The operator upgrades another provider only while this one selects a single ConfigMap.",
            listed(versions)
        ),
        format!("Put the label `{VERSION_LABEL}` on each ConfigMap and in the selector."),
    )
}
