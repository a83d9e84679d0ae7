//! The project's images where no container's tag shows them, and its binaries' platforms.

use undraft_policies::{Digest, Fact};

use crate::release::{COMPONENTS, IMAGE, Release, chart, index, present};

const BOTH: [&str; 2] = ["linux/amd64", "linux/arm64"];

fn with_container(fields: &str) -> Release {
    let container = format!("containers:\n      - {{name: second, image: '{IMAGE}', {fields}}}");
    Release::good().edit(COMPONENTS, "containers:", &container)
}

#[test]
fn an_image_in_an_argument_or_an_environment_value_is_waited_for() {
    for (form, tag) in [
        ("args: ['--agent-image=REFERENCE']", "v1.2.0"),
        ("args: ['--agent-image', 'REFERENCE']", "v0.3.1"),
        ("command: [sh, -c, 'run --agent REFERENCE']", "v1.2.0"),
        (
            "env: [{name: RELATED_IMAGE_AGENT, value: 'REFERENCE'}]",
            "v0.3.1",
        ),
        (
            "env: [{name: IMAGES, value: 'a=b,agent=REFERENCE'}]",
            "v1.2.0",
        ),
        (
            r#"env: [{name: CONFIG, value: '{"agent": "REFERENCE"}'}]"#,
            "v1.2.0",
        ),
    ] {
        let agent = format!("registry.test/pond/agent:{tag}");
        let release = with_container(&form.replace("REFERENCE", &agent));
        let held = [(IMAGE, present(&BOTH)), (&agent, present(&BOTH))];
        release
            .clone()
            .registry(&held[..1])
            .finds(&["wait images.missing"]);
        release.registry(&held).finds(&[]);
    }
}

#[test]
fn text_that_only_looks_like_an_image_never_blocks() {
    let held = [
        (IMAGE, present(&BOTH)),
        (
            "registry.test/pond/charts/addon:1.2.0",
            chart("1.2.0", "1.2.0"),
        ),
    ];
    for argument in [
        "--address=localhost:8080",
        "--url=https://registry.test/pond/docs:v1.2.0",
        "--user-agent=pond/controller:v1.2.0",
        "--module=github.com/pond/controller:v1.2.0",
        "--node-image=registry.test/other/node:v1.2.0",
        "--repository=registry.test/pond/agent",
        "--agent-image=registry.test/pond/agent:$(VERSION)",
        "--agent-image=registry.test/pond/agent:latest",
        "--ignore-image=registry.test/pond/agent:v0.1.0",
        "--cache=registry.test/pond/cache:v1",
        "--chart=registry.test/pond/charts/addon:1.2.0",
    ] {
        let release = with_container(&format!("args: ['{argument}']"));
        release.registry(&held).finds(&[]);
    }
}

#[test]
fn an_argument_that_the_build_left_behind_is_reported() {
    let with = |image: &str| with_container(&format!("args: ['--agent-image={image}']"));
    with("gcr.io/k8s-staging-pond/agent:v1.2.0").finds(&["error images.staging"]);
    with("registry.test/pond/controller:v1.1.0").finds(&["warning images.wrong-version"]);
}

#[test]
fn an_image_pinned_by_digest_alone_is_compared_with_the_releases_tag() {
    let released = index(&BOTH);
    let pinning = |digest: &Digest, tagged| {
        let pinned = format!("registry.test/pond/controller@{digest}");
        let release = Release::good().edit(COMPONENTS, IMAGE, &pinned);
        release.finds(&[]);
        release.registry(&[(&pinned, present(&BOTH)), (IMAGE, tagged)])
    };
    pinning(&released.digest, present(&BOTH)).finds(&[]);
    pinning(&released.children[0].digest, present(&BOTH)).finds(&["error images.not-an-index"]);
    pinning(&Digest::of(b"old"), present(&BOTH)).finds(&["error images.digest-mismatch"]);
    pinning(&released.digest, Fact::Absent).finds(&["warning images.unversioned"]);
    pinning(&released.digest, Fact::Unknown("503".into())).finds(&["unknown images.unknown"]);
}

#[test]
fn a_pinned_sidecar_does_not_excuse_a_stale_tag() {
    let sidecar = format!(
        "containers:\n      - {{name: p, image: 'other.test/p@{}'}}",
        Digest::of(b"p")
    );
    let release = Release::good()
        .edit(COMPONENTS, ":v1.2.0", ":v1.1.0")
        .edit(COMPONENTS, "containers:", &sidecar)
        .after(Release::at("v1.1.0"));
    release.finding("images.wrong-version");
}

#[test]
fn a_required_pattern_must_keep_its_platforms() {
    let previous = Release::at("v1.1.0")
        .file("pondctl-1.1.0-linux-amd64", "a")
        .file("pondctl-1.1.0-linux-arm64", "b")
        .file("pondctl-guide.txt", "c");
    let release = Release::good()
        .file("pondctl-1.2.0-linux-arm64", "b")
        .after(previous);
    let missing = |release: Release| {
        let report = release.report();
        let missing = report
            .findings()
            .filter(|each| each.code == "assets.missing");
        missing
            .filter_map(|each| each.file.clone())
            .collect::<Vec<_>>()
    };
    assert!(missing(release.clone()).is_empty());
    let release = release.policy("assets: {required: ['pondctl-*']}");
    assert_eq!(missing(release.clone()), ["pondctl-1.2.0-linux-amd64"]);
    assert!(missing(release.file("pondctl-1.2.0-Linux-x86_64", "a")).is_empty());
}
