//! What the gates make of a registry's answers.

use undraft_policies::{Fact, Status};

use crate::release::{COMPONENTS, IMAGE, Release, chart, index, present};

#[test]
fn some_registries_cannot_tell_missing_from_private() {
    let release = Release::good()
        .edit(COMPONENTS, "registry.test", "ghcr.io")
        .registry(&[]);
    assert!(
        release
            .finding("images.missing")
            .message
            .contains("is missing or private")
    );
}

#[test]
fn an_image_may_drop_the_v() {
    let release = Release::good().edit(COMPONENTS, ":v1.2.0", ":1.2.0");
    release.finds(&[]);
    release
        .policy("images: [{name: registry.test/pond/controller, tag: '{version}'}]")
        .finds(&[]);
}

#[test]
fn a_sidecar_that_lacks_a_platform_is_a_warning() {
    let policy = "images: [{name: registry.test/pond/controller, platforms: [linux/arm64]}]";
    let release = Release::good().policy(policy).edit(
        COMPONENTS,
        "containers:",
        "containers:\n      - {name: p, image: 'other.test/p:1'}",
    );
    release
        .registry(&[
            (IMAGE, present(&["linux/arm64"])),
            ("other.test/p:1", present(&["linux/amd64"])),
        ])
        .finds(&["warning images.platform-missing"]);
}

#[test]
fn a_chart_is_no_image() {
    Release::good()
        .registry(&[(IMAGE, chart("v1.2.0", "v1.2.0"))])
        .finds(&["error images.not-an-image"]);
}

#[test]
fn the_chart_of_a_provider_template_only_has_to_exist() {
    let template = "apiVersion: k0rdent.mirantis.com/v1beta1\nkind: ProviderTemplate\nmetadata: {name: pond}\n\
                    spec: {helm: {chartSpec: {chart: pond, version: 0.3.1+b2}}}";
    let release = Release::empty("v1.2.0")
        .file("pond.yaml", template)
        .policy("provider_templates: {registry: registry.test/charts}");
    assert_eq!(release.status("charts"), Status::Skipped);
    release
        .clone()
        .registry(&[(
            "registry.test/charts/pond:0.3.1_b2",
            chart("0.3.1+b2", "v9.9.9"),
        )])
        .finds(&[]);
    assert_eq!(
        release.registry(&[]).finding("charts.missing").line,
        Some(4)
    );
}

#[test]
fn each_tag_of_one_image_has_its_own_platforms() {
    let policy = "images:\n- {name: registry.test/pond/controller, platforms: [linux/amd64]}\n\
                  - {name: registry.test/pond/controller, tag: '{tag}-windows', platforms: [windows/amd64]}";
    let with = |platform| {
        let windows = format!("{IMAGE}-windows");
        Release::good().policy(policy).registry(&[
            (IMAGE, present(&["linux/amd64"])),
            (&windows, present(&[platform])),
        ])
    };
    with("windows/amd64").finds(&[]);
    with("linux/amd64").finds(&["error images.platform-missing"]);
}

#[test]
fn a_sidecars_tag_must_answer_only_when_a_mismatch_is_raised() {
    let pinned = format!("other.test/p:1@{}", index(&["linux/amd64"]).digest);
    let found = present(&["linux/amd64"]);
    let release = Release::good()
        .edit(
            COMPONENTS,
            "containers:",
            &format!("containers:\n      - {{name: p, image: '{pinned}'}}"),
        )
        .registry(&[
            (IMAGE, found.clone()),
            (&pinned, found),
            ("other.test/p:1", Fact::Unknown("429".into())),
        ]);
    release.finds(&[]);
    release
        .policy("findings: {images.digest-mismatch: error}")
        .finds(&["unknown images.unknown"]);
}

#[test]
fn charts_count_towards_the_limit_on_look_ups() {
    let charts: Vec<_> = (0..200)
        .map(|number| format!("{{name: registry.test/charts/c{number}}}"))
        .collect();
    Release::good()
        .policy(&format!("charts: [{}]", charts.join(", ")))
        .finds(&["error images.too-many"]);
}
