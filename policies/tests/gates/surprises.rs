//! Which warnings are doubts.

use undraft_policies::{Fact, Verdict};

use crate::release::{COMPONENTS, IMAGE, METADATA, METADATA_TEXT, Release, present};

#[test]
fn a_fault_is_doubted_in_a_file_that_was_free_of_it() {
    let is_doubted = |previous: Release| {
        let release = Release::good().file("pondctl", "").after(previous);
        release.finding("assets.empty-extra").doubt
    };
    assert!(is_doubted(Release::at("v1.1.0").file("pondctl", "binary")));
    assert!(!is_doubted(Release::at("v1.1.0").file("pondctl", "")));
    assert!(!is_doubted(Release::at("v1.1.0")));
}

#[test]
fn the_policy_can_lower_such_a_doubt() {
    let release = Release::good()
        .file("pondctl", "")
        .after(Release::at("v1.1.0").file("pondctl", "binary"))
        .policy("findings: {assets.empty-extra: warning}");
    assert!(!release.finding("assets.empty-extra").doubt);
}

#[test]
fn a_breaking_change_is_doubted_only_in_a_patch_release() {
    let older = format!("{METADATA_TEXT}- {{major: 1, minor: 0, contract: v1beta2}}\n");
    let is_doubted = |tag| {
        let previous = Release::at("v1.1.0").file(METADATA, &older);
        let release = Release::at(tag).after(previous);
        release.finding("metadata.series-dropped").doubt
    };
    assert!(is_doubted("v1.1.1"));
    assert!(!is_doubted("v1.2.0"));
}

#[test]
fn a_future_series_is_doubted_in_a_stable_version() {
    let is_doubted = |tag| Release::at(tag).finding("metadata.series-future").doubt;
    assert!(is_doubted("v1.1.0"));
    assert!(!is_doubted("v1.1.0-rc.0"));
}

#[test]
fn an_image_that_cannot_be_checked_is_doubted_unless_it_was_so_before() {
    let with_variable = |tag| {
        let sidecar = "containers:\n      - {name: p, image: '${PROXY}'}";
        Release::at(tag).edit(COMPONENTS, "containers:", sidecar)
    };
    let is_doubted = |release: Release| release.finding("images.variable").doubt;
    let release = with_variable("v1.2.0");
    assert!(is_doubted(release.clone()));
    assert!(is_doubted(release.clone().after(Release::at("v1.1.0"))));
    assert!(!is_doubted(release.after(with_variable("v1.1.0"))));
}

#[test]
fn a_platform_that_is_lost_or_may_be_is_doubted() {
    let old = IMAGE.replace("v1.2.0", "v1.1.0");
    let report = |before| {
        let release = Release::good().after(Release::at("v1.1.0"));
        let held = [(IMAGE, present(&["linux/amd64"])), (&old, before)];
        release.registry(&held).report()
    };
    let subjects = |before| {
        let report = report(before);
        assert_eq!(report.verdict, Verdict::Pass);
        let subjects = report.doubts().flat_map(|doubt| doubt.subjects.clone());
        subjects.collect::<Vec<_>>()
    };
    assert_eq!(subjects(present(&["linux/amd64"])), [""; 0]);
    assert_eq!(
        subjects(present(&["linux/amd64", "linux/arm64"])),
        ["registry.test/pond/controller linux/arm64"]
    );
    assert_eq!(subjects(Fact::Unknown("429".into())), [&*old]);
}
