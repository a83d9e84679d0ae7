//! The faults for which clusterctl or the API server refuses one object, and that need no cluster
//! to see. The rest of Kubernetes' validation is left to a real API server.

use std::collections::BTreeSet;

use super::{
    Flaw, FlawKind, conversion,
    crd::versions_with,
    naming,
    object::{Object, containers, labels},
    variables::{has_stand_in, spelled},
    wiring::INJECT_CA_FROM,
};
use crate::{prose::quoted, yaml::Node};

pub(super) fn check(object: &Object) -> Vec<Flaw> {
    let mut flaws = conversion::check(object);
    flaws.extend(naming::check(object));
    match object.known_kind() {
        Some("CustomResourceDefinition") => {
            flaws.extend(injection(object));
            flaws.extend(crd(object));
        }
        Some("MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => {
            flaws.extend(injection(object));
        }
        Some("ClusterRoleBinding") => flaws.extend(subjects(object)),
        _ if object.is_workload() => {
            flaws.extend(selector(object));
            flaws.extend(pod(object));
        }
        _ => {}
    }
    flaws
}

fn rejected(node: &Node, detail: String) -> Flaw {
    Flaw::new(FlawKind::Rejected, node.line, detail)
}

fn injection(object: &Object) -> Option<Flaw> {
    let source = object.annotation(INJECT_CA_FROM)?;
    if source.text()?.matches('/').count() == 1 {
        return None;
    }
    let subject = &object.subject;
    let detail = format!("`{INJECT_CA_FROM}` of {subject} is not `NAMESPACE/NAME`");
    Some(Flaw::new(FlawKind::Unsupported, source.line, detail))
}

fn crd(object: &Object) -> Vec<Flaw> {
    let Object { node, subject, .. } = object;
    let text = |path| spelled(node.text_at(path).unwrap_or_default());
    let mut flaws = Vec::new();
    if object.id.name != format!("{}.{}", text("spec.names.plural"), text("spec.group")) {
        let detail = format!("{subject} is not named after its plural and group");
        flaws.push(rejected(node, detail));
    }
    let stored = versions_with(node, "storage").count();
    if stored != 1 {
        let detail = format!("{subject} has {stored} storage versions, and needs exactly one");
        flaws.push(rejected(node, detail));
    }
    flaws
}

/// Only a `RoleBinding` has a namespace of its own to fall back on.
fn subjects(binding: &Object) -> Option<Flaw> {
    let account = binding.node.items_at("subjects").iter().find(|subject| {
        subject.text_at("kind") == Some("ServiceAccount")
            && subject.text_at("namespace").is_none_or(str::is_empty)
    })?;
    let detail = format!(
        "{} names the ServiceAccount {} without its namespace",
        binding.subject,
        quoted(spelled(account.text_at("name").unwrap_or_default()))
    );
    Some(rejected(account, detail))
}

fn selector(object: &Object) -> Option<Flaw> {
    let Object { node, subject, .. } = object;
    if object.group == "apps" && node.at("spec.selector").is_none() {
        return Some(rejected(node, format!("{subject} has no selector")));
    }
    let selector = node.at("spec.selector.matchLabels")?;
    let on_pods = labels(node, "spec.template.metadata.labels");
    if labels(node, "spec.selector.matchLabels").is_subset(&on_pods) {
        return None;
    }
    let detail = format!("the selector of {subject} does not match its pods' labels");
    Some(rejected(selector, detail))
}

fn pod(object: &Object) -> Vec<Flaw> {
    let subject = &object.subject;
    let has_containers = |pod: &&Node| !pod.items_at("spec.containers").is_empty();
    let Some(pod) = object.pod().filter(has_containers) else {
        let detail = format!("{subject} has no containers");
        return vec![rejected(object.node, detail)];
    };
    let volumes = pod.items_at("spec.volumes").iter();
    let claims = object.node.items_at("spec.volumeClaimTemplates").iter();
    let volumes: BTreeSet<_> = volumes
        .filter_map(|volume| volume.text_at("name"))
        .chain(claims.filter_map(|claim| claim.text_at("metadata.name")))
        .collect();

    let mut flaws = Vec::new();
    for container in containers(pod) {
        for field in ["image", "name"] {
            if container.text_at(field).is_none_or(str::is_empty) {
                let detail = format!("a container of {subject} has no {field}");
                flaws.push(rejected(container, detail));
            }
        }
        for mount in container.items_at("volumeMounts") {
            if let Some(name) = mount.text_at("name")
                && !volumes.contains(name)
                && !has_stand_in(name)
            {
                let name = quoted(name);
                let detail = format!("{subject} mounts the volume {name}, and does not define it");
                flaws.push(rejected(mount, detail));
            }
        }
    }
    flaws
}
