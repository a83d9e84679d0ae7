use crate::release::Release;

pub(crate) const INSTALL: &str = "install.yaml";
const WIRED: &str = include_str!("wired.yaml");

/// A controller with a role and a webhook, which kubectl installs.
pub(crate) fn wired(tag: &str) -> Release {
    Release::empty(tag).file(INSTALL, &WIRED.replace("v1.2.0", tag))
}

fn edited(from: &str, to: &str) -> Release {
    wired("v1.2.0").edit(INSTALL, from, to)
}

#[test]
fn a_name_that_leads_nowhere_is_a_warning() {
    wired("v1.2.0").finds(&[]);
    for (from, to, missing) in [
        (
            "serviceAccountName: manager",
            "serviceAccountName: x",
            "ServiceAccount/x",
        ),
        (
            "ServiceAccount, name: manager",
            "ServiceAccount, name: x",
            "ServiceAccount/x",
        ),
        (
            "ServiceAccount, name: manager",
            "ServiceAccount, name: default",
            "ServiceAccount/default",
        ),
        ("name: pond-role }", "name: x}", "ClusterRole/x"),
        ("{secretName: pond-tls}", "{secretName: x}", "Secret/x"),
        (
            "secret: {secretName: pond-tls}",
            "configMap: {name: x}",
            "ConfigMap/x",
        ),
        ("service: {name: hooks", "service: {name: x", "Service/x"),
        (
            "service: {name: hooks, namespace: pond-",
            "service: {name: hooks, namespace: ",
            "Service/hooks",
        ),
        ("pond-system/serving", "pond-system/x", "Certificate/x"),
        ("Issuer, name: own", "Issuer, name: x", "Issuer/x"),
    ] {
        let finding = edited(from, to).finding("components.reference-missing");
        assert_eq!(finding.subjects, [missing], "{to}");
    }
}

#[test]
fn what_the_cluster_or_the_user_provides_is_not_missed() {
    for (from, to) in [
        ("name: pond-role }", "name: 'system:auth-delegator'}"),
        ("{secretName: pond-tls}", "{secretName: x, optional: true}"),
        ("Issuer, name: own", "ClusterIssuer, name: x"),
        (
            "ServiceAccount, name: manager, namespace: pond-system",
            "ServiceAccount, name: prometheus, namespace: monitoring",
        ),
    ] {
        edited(from, to).finds(&[]);
    }
    edited("{secretName: pond-tls}", "{secretName: credentials}")
        .edit(INSTALL, "{name: pond-system}", "{name: other}")
        .finds(&[]);
}

#[test]
fn kubectl_installs_all_the_files_together() {
    let (first, second) = WIRED.split_at(WIRED.find("apiVersion: apps/v1").unwrap());
    Release::empty("v1.2.0")
        .file("rbac.yaml", first)
        .file("controller.yaml", second)
        .finds(&[]);
}

#[test]
fn a_webhook_must_reach_a_pod() {
    for (from, to, fault) in [
        (
            "selector: {app: pond}",
            "selector: {app: lake}",
            "selects no pod",
        ),
        ("port: 443", "port: 8443", "has no port 443"),
        (
            "targetPort: webhook",
            "targetPort: https",
            "which its pods lack",
        ),
        (
            "[hooks.pond-system.svc]",
            "[SERVICE_NAME.SERVICE_NAMESPACE.svc]",
            "not for the Service",
        ),
    ] {
        let release = edited(from, to);
        release.finds(&["warning components.webhook-unreachable"]);
        let message = release.finding("components.webhook-unreachable").message;
        assert!(message.contains(fault), "{message}");
    }
}

#[test]
fn a_cluster_role_binding_must_name_the_namespace_of_an_account() {
    edited(
        "ServiceAccount, name: manager, namespace: pond-system",
        "ServiceAccount, name: manager",
    )
    .finds(&["error components.rejected"]);
}

#[test]
fn the_crds_and_the_role_must_grow_together() {
    let crd = WIRED.split("---\n").nth(1).unwrap();
    let lakes = crd.replace("ponds", "lakes").replace("Pond", "Lake");
    let grant = |release: Release| release.edit(INSTALL, "[ponds,", "[lakes, ponds,");
    let ship = |release: Release| release.file("lakes.yaml", &lakes);
    let release = || wired("v1.2.0").after(wired("v1.1.0"));

    grant(ship(release())).finds(&[]);
    ship(release()).finds(&["warning components.crd-not-granted"]);
    grant(release()).finds(&["warning components.crd-not-shipped"]);
    grant(release()).after(grant(wired("v1.1.0"))).finds(&[]);
    release()
        .edit(INSTALL, "[ponds,", "[a, b, c, d, e, f, ponds,")
        .finds(&[]);
    ship(release()).after(ship(wired("v1.1.0"))).finds(&[]);
}

#[test]
fn other_providers_have_kinds_in_cluster_apis_groups() {
    let granting = |resource: &str| {
        edited("pond.test", "infrastructure.cluster.x-k8s.io")
            .edit(INSTALL, "ponds", "pondclusters")
            .edit(INSTALL, "pondclusters/status", resource)
    };
    granting("lakemachines").finds(&[]);
    granting("pondmachines").finds(&["warning components.crd-not-shipped"]);
}
