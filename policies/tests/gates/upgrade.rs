use undraft_policies::{Fact, Verdict};

use crate::release::{COMPONENTS, IMAGE, METADATA, Release, present};

const PREVIOUS_IMAGE: &str = "registry.test/pond/controller:v1.1.0";

#[test]
fn says_what_changes_for_users() {
    let previous = Release::at("v1.1.0")
        .file("pond_1.1.0_linux.tar.gz", "binary")
        .file("cluster-template-ha.yaml", "kind: Cluster")
        .edit(
            METADATA,
            "minor: 1, contract: v1beta2",
            "minor: 1, contract: v1beta1",
        )
        .edit(COMPONENTS, "name: v1alpha1", "name: v1alpha2")
        .edit(
            COMPONENTS,
            "- --leader-elect",
            "- --metrics-addr\n        - localhost:8080",
        );
    let release = Release::good()
        .file("pond_1.2.0_linux.tar.gz", "binary")
        .edit(COMPONENTS, "${POND_LOG_LEVEL:=2}", "${POND_LOG_LEVEL}")
        .edit(COMPONENTS, "false},Lilies=true", "true}")
        .after(previous)
        .registry(&[
            (IMAGE, present(&["linux/amd64"])),
            (PREVIOUS_IMAGE, present(&["linux/amd64", "linux/arm64"])),
        ]);

    assert_eq!(release.report().verdict, Verdict::Pass);
    insta::assert_snapshot!(release.report().changes.join("\n"), @r"
    The release no longer has `cluster-template-ha.yaml`.
    The Cluster API contract changes from `v1beta1` to `v1beta2`.
    The API no longer serves `v1alpha2` (of `PondCluster`).
    Users must now set `POND_LOG_LEVEL`.
    The manager is no longer given `--metrics-addr` and the feature gate `Lilies`.
    The manager changes `--v` from `2` to `${POND_LOG_LEVEL}` and the feature gate `Ripples` from `false` to `true`.
    The release no longer has the platform `linux/arm64` of `registry.test/pond/controller`.
    ");
}

#[test]
fn an_unreadable_previous_image_is_unknown_only_when_lost_platforms_are_errors() {
    let held = [
        (IMAGE, present(&["linux/amd64"])),
        (PREVIOUS_IMAGE, Fact::Unknown("503".into())),
    ];
    let release = Release::good().after(Release::at("v1.1.0")).registry(&held);
    release.finds(&["warning upgrade.platform-lost"]);
    assert_eq!(release.facts.lookups.as_ref().unwrap().awaited(), []);
    release
        .policy("findings: {upgrade.platform-lost: error}")
        .finds(&["unknown upgrade.unknown"]);
}
