//! What the API server refuses when a release is put over the previous one.

use undraft_policies::Verdict;

use crate::{
    references::{INSTALL, wired},
    release::{COMPONENTS, Release},
};

fn previous() -> Release {
    Release::at("v1.1.0")
}

fn converting(release: Release, conversion: &str) -> Release {
    let lines = format!("  conversion: {conversion}\n  scope:");
    release.edit(COMPONENTS, "  scope:", &lines)
}

#[test]
fn an_immutable_field_matters_only_in_what_clusterctl_keeps() {
    let upgrade = |kind, name| {
        let bound = |release: Release, role| {
            let role = format!("roleRef: {{kind: ClusterRole, name: {role}}}");
            release.object("rbac.authorization.k8s.io/v1", kind, name, &role)
        };
        bound(Release::good(), "edit").after(bound(previous(), "view"))
    };
    upgrade("ClusterRoleBinding", "pond-manager").finds(&["error upgrade.immutable-changed"]);
    upgrade("ClusterRoleBinding", "pond-system-manager").finds(&[]);
    upgrade("RoleBinding", "pond-manager").finds(&[]);
    Release::good()
        .edit(COMPONENTS, "app: pond", "app: lake")
        .after(previous())
        .finds(&[]);
}

#[test]
fn clusterctls_patch_leaves_alone_what_is_left_out() {
    let class = |release: Release, rest| {
        release.object("scheduling.k8s.io/v1", "PriorityClass", "pond", rest)
    };
    let before = class(previous(), "value: 1\npreemptionPolicy: Never");
    class(Release::good(), "value: 1")
        .after(before.clone())
        .finds(&[]);
    class(Release::good(), "value: 2")
        .after(before)
        .finds(&["error upgrade.immutable-changed"]);
}

#[test]
fn a_changed_selector_is_a_doubt_where_kubectl_installs() {
    let selecting = |selector| {
        wired("v1.2.0")
            .edit(INSTALL, "{matchLabels: {app: pond}}", selector)
            .after(wired("v1.1.0"))
    };
    let release = selecting("{matchLabels: {app: pond, tier: system}}");
    assert!(release.finding("upgrade.apply-refused").doubt);
    selecting("{matchExpressions: [], matchLabels: {'app': \"pond\"}}").finds(&[]);
}

#[test]
fn the_version_that_was_stored_must_stay() {
    let stored = previous().edit(COMPONENTS, "name: v1beta1", "name: v1alpha2");
    Release::good().after(stored).finds(&[
        "warning upgrade.version-removed",
        "error upgrade.storage-version-dropped",
    ]);
}

#[test]
fn a_placeholder_ca_is_a_fault_of_the_upgrade_and_not_of_the_release() {
    let webhook = |release, config| {
        converting(
            release,
            &format!("{{strategy: Webhook, webhook: {{clientConfig: {config}}}}}"),
        )
    };
    let release = webhook(Release::good(), "{caBundle: Cg==}");
    assert_eq!(release.report().verdict, Verdict::Pass);
    release
        .after(webhook(previous(), "{}"))
        .finds(&["error upgrade.ca-placeholder"]);
    webhook(Release::good(), "{caBundle: ''}")
        .after(webhook(previous(), "{caBundle: Cg==}"))
        .finds(&[]);
}

#[test]
fn a_conversion_webhook_cannot_be_patched_to_none() {
    let before = converting(previous(), "{strategy: Webhook}");
    converting(Release::good(), "{strategy: None}")
        .after(before.clone())
        .finds(&["error upgrade.conversion-lost"]);
    Release::good()
        .after(before)
        .finds(&["warning upgrade.conversion-removed"]);
}
