//! Real releases, from the folder that `UNDRAFT_CORPUS` names.

mod verdicts;

use std::{collections::BTreeMap, fs, path::PathBuf};

use serde_json::Value;
use undraft_policies::{Severity, Verdict, facts::Asset};

use crate::release::{METADATA, Release};

pub(crate) fn corpus(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("UNDRAFT_CORPUS").expect("UNDRAFT_CORPUS names the corpus"))
        .join(path)
}

pub(crate) fn names(folder: &str) -> Vec<String> {
    fs::read_dir(corpus(folder))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

pub(crate) fn folder(path: &str, tag: &str) -> Release {
    let mut release = Release::empty(tag);
    let files = names(path)
        .into_iter()
        .filter(|name| !["expected.json", "case.json", "previous"].contains(&name.as_str()));
    release.facts.files.0 = files
        .map(|name| Asset::new(&name, &fs::read(corpus(path).join(&name)).unwrap()))
        .collect();
    release
}

fn load(name: &str) -> (Release, Value) {
    let expected: Value = serde_json::from_slice(
        &fs::read(corpus(&format!("releases/{name}/expected.json"))).unwrap(),
    )
    .unwrap();
    (
        folder(
            &format!("releases/{name}"),
            expected["tag"].as_str().unwrap(),
        ),
        expected,
    )
}

#[test]
#[ignore = "needs the corpus"]
fn good_releases_pass_with_few_warnings() {
    let releases = names("releases");
    assert!(releases.len() > 20);
    for name in releases {
        let (release, expected) = load(&name);
        let report = release.report();
        assert_eq!(
            Value::from(report.images.clone()),
            expected["images"],
            "{name}"
        );
        let findings: Vec<_> = report.findings().collect();
        let verdict = if name == "azure-v1.13.5-openshift" {
            Verdict::Fail
        } else {
            Verdict::Pass
        };
        assert_eq!(report.verdict, verdict, "{name}: {findings:#?}");
        assert!(
            findings
                .iter()
                .filter(|each| each.severity == Severity::Warning)
                .count()
                <= 5,
            "{name}: {findings:#?}"
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn of_the_openstack_upgrades_only_the_one_with_a_placeholder_fails() {
    let errors = |from: &str, to: &str| -> Vec<String> {
        let previous = load(&format!("openstack-{from}")).0;
        let report = load(&format!("openstack-{to}")).0.after(previous).report();
        let obstacles = report.obstacles().into_iter();
        obstacles.map(|each| each.code.clone()).collect()
    };
    assert_eq!(errors("v0.9.0", "v0.10.2"), ["upgrade.ca-placeholder"]);
    for pair in ["v0.10.2", "v0.11.4", "v0.12.0", "v0.14.4", "v0.15.0-beta.0"].windows(2) {
        assert_eq!(errors(pair[0], pair[1]), [""; 0], "{pair:?}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn the_removed_orc_crd_is_named() {
    let release = load("openstack-v0.12.0")
        .0
        .after(load("openstack-v0.11.4").0);
    assert!(
        release
            .finding("upgrade.crd-removed")
            .message
            .contains("images.openstack.k-orc.cloud")
    );
    assert_eq!(release.report().verdict, Verdict::Pass);
}

#[test]
#[ignore = "needs the corpus"]
fn exactly_the_tags_without_their_series_are_caught() {
    let mut counts = BTreeMap::<_, usize>::new();
    for line in fs::read_to_string(corpus("metadata-history.jsonl"))
        .unwrap()
        .lines()
    {
        let entry: Value = serde_json::from_str(line).unwrap();
        let Some(text) = entry["metadata"].as_str() else {
            continue;
        };
        let tag = format!(
            "v{}",
            entry["tag"].as_str().unwrap().trim_start_matches('v')
        );
        let report = Release::empty(&tag)
            .policy("preset: cluster-api")
            .file(METADATA, text)
            .report();
        let is_caught = report
            .findings()
            .any(|finding| finding.code == "metadata.series-missing");
        assert_eq!(
            entry["series_listed"], !is_caught,
            "{} {tag}",
            entry["repo"]
        );
        *counts.entry(is_caught).or_default() += 1;
    }
    assert_eq!(counts, BTreeMap::from([(false, 809), (true, 19)]));
}

#[test]
#[ignore = "needs the corpus"]
fn k0rdents_templates_name_their_charts() {
    let path = "charts/k0rdent-v1.11.4/provider-templates";
    let release = folder(path, "v1.11.4")
        .policy("provider_templates: {registry: ghcr.io/k0rdent/kcm/charts}");
    release.finds(&[]);
    let awaited = release.registry(&[]).facts.lookups.unwrap().awaited();
    assert_eq!(awaited.len(), names(path).len());
    assert!(awaited.contains(&"ghcr.io/k0rdent/kcm/charts/kcm:1.11.0".parse().unwrap()));
}

/// The corpus keeps only some templates of each release, so those that it lacks count as lost.
#[test]
#[ignore = "needs the corpus"]
fn a_release_is_doubted_only_for_what_it_lost() {
    let mut projects = BTreeMap::<String, BTreeMap<_, _>>::new();
    for name in names("releases") {
        let project = name.rsplit_once("-v").unwrap().0.to_owned();
        let release = load(&name).0;
        let releases = projects.entry(project).or_default();
        releases.insert(release.facts.tag.clone(), release);
    }
    let mut pairs = 0;
    for (project, releases) in &projects {
        for (tag, release) in releases {
            let Some(previous) = tag.previous(releases.keys()) else {
                continue;
            };
            let previous = releases[previous].clone();
            let had = previous.facts.files.0.iter();
            let mut lost: Vec<_> = had.map(|asset| asset.name.clone()).collect();
            lost.retain(|name| release.facts.files.get(name).is_none());
            lost.sort();

            let report = release.clone().after(previous).report();
            let doubts = report.doubts().flat_map(|doubt| doubt.subjects.clone());
            assert_eq!(doubts.collect::<Vec<_>>(), lost, "{project} {tag}");
            pairs += 1;
        }
    }
    assert!(pairs >= 9, "{pairs}");
}
