//! What the previous release had, and this one lacks.

use crate::release::{COMPONENTS, Release};

fn with(tag: &str, names: &[&str]) -> Release {
    let release = Release::at(tag);
    names
        .iter()
        .fold(release, |release, name| release.file(name, "text"))
}

/// The subjects of the doubts of `v1.2.0` after `v1.1.0`.
fn lost(before: &[&str], now: &[&str]) -> Vec<String> {
    doubted(&with("v1.2.0", now).after(with("v1.1.0", before)))
}

fn doubted(release: &Release) -> Vec<String> {
    let report = release.report();
    let subjects = report.doubts().flat_map(|doubt| doubt.subjects.clone());
    subjects.collect()
}

#[test]
fn one_file_a_family_or_everything_optional_is_missed() {
    let all = ["guide.txt", "pond-darwin-arm64", "pond-linux-amd64"];
    assert_eq!(lost(&all, &all), [""; 0]);
    assert_eq!(lost(&all, &all[..2]), all[2..]);
    assert_eq!(lost(&all, &all[..1]), all[1..]);
    assert_eq!(lost(&all, &[]), all);
}

#[test]
fn a_name_that_carries_a_version_a_date_or_a_commit_is_not_lost() {
    for (before, now) in [
        ("pond_1.1.0_linux.tar.gz", "pond_1.2.0_linux.tar.gz"),
        ("pond-v1.1.0.zip", "pond-v1.2.0.zip"),
        ("pond-v1.1.0.zip", "pond-1.2.0.zip"),
        ("pond_1_1_0.zip", "pond_1_2_0.zip"),
        ("pond-1.1.txt", "pond-1.2.txt"),
        ("pond-chart-0.4.9.tgz", "pond-chart-0.5.0.tgz"),
        ("pond-chart-0.4.9.tgz", "pond-chart-1.2.0.tgz"),
        ("sbom-2025-12-31.json", "sbom-2026-01-02.json"),
        ("pond_20251231T235959Z.zip", "pond_20260102T010203Z.zip"),
        ("pond-3f9c2ab.zip", "pond-0417733.zip"),
        ("v20251231-g3f9c2ab.zip", "v20260102-gabcdef0.zip"),
        ("p_1.1.0_20251231_3f9c2ab", "p_1.2.0_20260102_77e01d4"),
    ] {
        assert_eq!(lost(&[before], &[now]), [""; 0], "{now}");
    }
    for (tag, name) in [
        ("v1.2.0-rc.1", "pond_1.2.0-rc.1_amd64.deb"),
        ("v1.2.0-rc.1", "pond_1.2.0.rc.1_amd64.deb"),
        ("v1.2.0-preview.3", "pond_1.2.0-preview.3_amd64.deb"),
    ] {
        let release = with(tag, &[name]).after(with("v1.1.0", &["pond_1.1.0_amd64.deb"]));
        assert_eq!(doubted(&release), [""; 0], "{name}");
    }
}

#[test]
fn other_numbers_tell_files_apart() {
    for (before, now) in [
        ("pond_1.1.0_arm64.zip", "pond_1.2.0_amd64.zip"),
        ("pond-armv6", "pond-armv7"),
        ("ubuntu-22.04.txt", "ubuntu-24.04.txt"),
        ("pond_1.1.0.zip", "pond_1.1.0.zip"),
    ] {
        assert_eq!(lost(&[before], &[now]), [before]);
    }
    let both = ["kube-v1.33.1.txt", "kube-v1.34.1.txt"];
    assert_eq!(lost(&both, &both[1..]), both[..1]);
    assert_eq!(lost(&both, &both[..1]), both[1..]);
}

#[test]
fn only_a_patch_release_is_doubted_for_a_removed_crd() {
    let without_crd = |tag: &str| {
        let release = Release::at(tag).edit(COMPONENTS, "pondclusters", "lakeclusters");
        let release = release.edit(COMPONENTS, "PondCluster", "LakeCluster");
        let finding = release
            .after(Release::at("v1.1.0"))
            .finding("upgrade.crd-removed");
        assert_eq!(
            finding.subjects,
            ["pondclusters.infrastructure.cluster.x-k8s.io"]
        );
        finding
    };
    assert!(without_crd("v1.1.1").doubt);
    assert!(without_crd("v1.1.1-rc.0").doubt);
    assert!(!without_crd("v1.2.0").doubt);
}
