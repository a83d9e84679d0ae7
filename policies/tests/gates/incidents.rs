//! One case for each kind of fault that has broken a real release.

use undraft_policies::{
    Digest, Fact, Verdict,
    facts::{DraftState, Image, TagState},
};

use crate::release::{COMPONENTS, IMAGE, METADATA, Release, chart, index, present};

const TWO_PLATFORMS: &str =
    "images: [{name: registry.test/pond/controller, platforms: [linux/amd64, linux/arm64]}]";

#[test]
fn a_good_release_has_no_findings() {
    let release = Release::good()
        .after(Release::at("v1.1.0"))
        .hosted(&[])
        .registry(&[(IMAGE, present(&["linux/amd64"]))]);
    release.finds(&[]);
    let verified = release.report().verified().unwrap();
    assert_eq!(
        (
            verified.fingerprint().assets.len(),
            verified.fingerprint().images.len()
        ),
        (3, 1)
    );
}

#[test]
fn a_required_asset_is_missing() {
    Release::good()
        .without(METADATA)
        .finds(&["error assets.missing"]);
    Release::good()
        .without(COMPONENTS)
        .finds(&["error assets.components-missing"]);
    Release::good()
        .policy("assets: {required: ['clusterclass-*.yaml']}")
        .finds(&["error assets.missing"]);
}

#[test]
fn the_components_file_is_renamed() {
    let renamed = Release::good()
        .without(COMPONENTS)
        .file("pond-components.yaml", crate::release::COMPONENTS_TEXT);
    renamed.finds(&[]);
    renamed.after(Release::at("v1.1.0")).finds(&[
        "error assets.components-missing",
        "error upgrade.components-renamed",
    ]);
}

#[test]
fn the_image_was_never_pushed() {
    let release = Release::good().registry(&[]);
    release.finds(&["wait images.missing"]);
    assert_eq!(release.report().verdict, Verdict::Wait);
    assert_eq!(
        release.facts.lookups.unwrap().awaited(),
        [IMAGE.parse().unwrap()]
    );
}

#[test]
fn the_metadata_lacks_the_series() {
    let release = Release::at("v1.3.0-rc.0");
    release.finds(&["error metadata.series-missing"]);
    assert_eq!(release.finding("metadata.series-missing").line, Some(3));
}

#[test]
fn an_architecture_is_missing_or_mislabelled() {
    let with = |image| {
        Release::good()
            .policy(TWO_PLATFORMS)
            .registry(&[(IMAGE, Fact::Present(image))])
    };
    with(index(&["linux/amd64", "linux/arm64/v8"])).finds(&[]);
    with(index(&["linux/amd64", "linux/arm/v7"])).finds(&["error images.platform-missing"]);
    with(Image {
        is_index: false,
        ..index(&["linux/amd64"])
    })
    .finds(&["error images.not-an-index"]);

    let mut image = index(&["linux/amd64", "linux/arm64"]);
    image.children[1].label = Some("linux/amd64".into());
    with(image.clone()).finds(&["warning images.platform-mislabelled"]);
    image.children[1].label = None;
    with(image).finds(&["error images.child-missing"]);
}

#[test]
fn the_manifest_names_a_staging_floating_or_older_image() {
    let with = |image| Release::good().edit(COMPONENTS, IMAGE, image);
    with("gcr.io/k8s-staging-pond/controller:v1.2.0").finds(&["error images.staging"]);
    with("registry.test/pond/controller:latest")
        .finds(&["error images.floating-tag", "error images.wrong-version"]);
    with("registry.test/pond/controller:v1.1.0").finds(&["error images.wrong-version"]);
    with("registry.test/pond/controller:v1.1.0")
        .policy(TWO_PLATFORMS)
        .finds(&["error images.wrong-version"]);
    with("old.test/pond/controller:v1.1.0")
        .policy(TWO_PLATFORMS)
        .finds(&["error images.wrong-version"]);
}

#[test]
fn the_metadata_has_no_kind_or_a_wrong_contract() {
    Release::good()
        .edit(METADATA, "kind: Metadata\n", "")
        .finds(&["warning metadata.kind-missing"]);
    Release::good()
        .edit(METADATA, "v1beta2", "v1alpha7")
        .finds(&["error metadata.contract-unsupported"]);
    Release::good()
        .edit(METADATA, "v1beta2", "v1beta1")
        .finds(&["warning metadata.contract-mismatch"]);
}

#[test]
fn an_image_name_is_not_canonical() {
    for short in [
        "controller:v1.2.0",
        "pond/controller:v1.2.0",
        "docker.io/pond:v1.2.0",
        "index.docker.io/pond/c:v1.2.0",
    ] {
        Release::good()
            .edit(COMPONENTS, IMAGE, short)
            .finds(&["error components.image-not-canonical"]);
    }
    Release::good()
        .edit(COMPONENTS, IMAGE, "docker.io/library/pond:v1.2.0")
        .finds(&[]);
    Release::good()
        .edit(COMPONENTS, IMAGE, "registry.test/Pond/c:v1.2.0")
        .finds(&["error images.invalid"]);
}

#[test]
fn a_dependency_left_the_release() {
    let crd = "spec: {group: frogs.test, names: {kind: Frog, plural: frogs}, \
               versions: [{name: v1, served: true, storage: true}]}";
    let previous = Release::at("v1.1.0").object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "frogs.frogs.test",
        crd,
    );
    assert_eq!(
        Release::good().after(previous).report().changes,
        ["The release no longer ships the CRD `frogs.frogs.test`."]
    );
}

#[test]
fn a_sidecar_has_vanished_from_its_registry() {
    let sidecar = "containers:\n      - {name: proxy, image: 'other.test/proxy:v0.8.0'}";
    let release = Release::good()
        .edit(COMPONENTS, "containers:", sidecar)
        .registry(&[(IMAGE, present(&["linux/amd64"]))]);
    assert!(
        release
            .finding("images.missing")
            .message
            .contains("other.test/proxy")
    );
}

#[test]
fn a_digest_is_not_the_tags() {
    let image = index(&["linux/amd64"]);
    let check = |digest: &Digest| {
        let pinned = format!("{IMAGE}@{digest}");
        let found = Fact::Present(Image {
            digest: digest.clone(),
            ..image.clone()
        });
        Release::good()
            .edit(COMPONENTS, IMAGE, &pinned)
            .registry(&[(&pinned, found), (IMAGE, Fact::Present(image.clone()))])
    };
    check(&image.digest).finds(&[]);
    check(&Digest::of(b"another build")).finds(&["error images.digest-mismatch"]);
}

#[test]
fn the_tag_moved() {
    Release::good()
        .on_github(|github| github.tag = TagState::At("b".repeat(40).parse().unwrap()))
        .finds(&["error tag.moved"]);
}

#[test]
fn a_charts_app_version_is_out_of_step() {
    let release = Release::empty("v1.2.0")
        .policy("{preset: plain, charts: [{name: 'oci://registry.test/charts/pond'}]}");
    let with = |found| {
        release
            .clone()
            .registry(&[("registry.test/charts/pond:1.2.0", found)])
    };
    with(chart("1.2.0", "v1.2.0")).finds(&[]);
    with(chart("1.2.0", "1.2.0")).finds(&[]);
    with(chart("1.2.0", "v1.1.0")).finds(&["error charts.app-version"]);
    with(chart("1.1.0", "v1.2.0")).finds(&["error charts.version"]);
    with(present(&["linux/amd64"])).finds(&["error charts.not-a-chart"]);
    with(Fact::Absent).finds(&["wait charts.missing"]);
}

#[test]
fn a_manifest_holds_only_a_comment() {
    Release::empty("v1.2.0")
        .file("release.yaml", "# Generated.\n---\n")
        .finds(&["error assets.empty"]);
    Release::good()
        .file(COMPONENTS, "")
        .finds(&["error assets.empty"]);
}

#[test]
fn a_variable_is_left_unexpanded() {
    Release::empty("v1.2.0")
        .file("install.yaml", crate::release::COMPONENTS_TEXT)
        .finds(&["warning components.variable-unexpanded"]);
}

#[test]
fn two_drafts_share_the_assets() {
    Release::good()
        .on_github(|github| github.draft = DraftState::Rivals(vec!["a".into(), "b".into()]))
        .finds(&["error assets.rival-drafts"]);
}

#[test]
fn there_are_two_namespaces() {
    Release::good()
        .object("v1", "Namespace", "pond-webhooks", "")
        .finds(&["error components.namespace-multiple"]);
}
