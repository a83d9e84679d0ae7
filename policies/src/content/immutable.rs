//! The fields that the API server does not let an update change.

use super::{object::Object, variables::spelled};
use crate::yaml::{Node, Type};

#[derive(Debug)]
pub(crate) struct Immutable {
    pub(crate) path: &'static str,
    /// In a form that does not depend on how the YAML is laid out.
    pub(crate) value: String,
    /// Otherwise the value is the API server's default.
    pub(crate) is_stated: bool,
}

/// Each path, with the value that the API server gives it when it is left out.
fn fields(object: &Object) -> &'static [(&'static str, &'static str)] {
    match object.known_kind().unwrap_or_default() {
        "CustomResourceDefinition" => &[("spec.scope", ""), ("spec.names.kind", "")],
        "ClusterRoleBinding" | "RoleBinding" => &[("roleRef.kind", ""), ("roleRef.name", "")],
        "DaemonSet" | "Deployment" | "ReplicaSet" => &[("spec.selector", "")],
        "StatefulSet" => &[
            ("spec.selector", ""),
            ("spec.serviceName", ""),
            ("spec.podManagementPolicy", "OrderedReady"),
        ],
        "Service" => &[("spec.clusterIP", "")],
        "Secret" => &[("type", "Opaque")],
        "IngressClass" => &[("spec.controller", "")],
        "RuntimeClass" => &[("handler", "")],
        "PriorityClass" => &[("value", "0"), ("preemptionPolicy", "PreemptLowerPriority")],
        "StorageClass" => &[
            ("provisioner", ""),
            ("parameters", ""),
            ("reclaimPolicy", "Delete"),
            ("volumeBindingMode", "Immediate"),
        ],
        "CSIDriver" => &[
            ("spec.attachRequired", "true"),
            ("spec.volumeLifecycleModes", "[Persistent]"),
        ],
        _ => &[],
    }
}

pub(super) fn of(object: &Object) -> Vec<Immutable> {
    let field = |&(path, default): &(&'static str, &str)| {
        let node = object.node.at(path);
        let stated = node.map(canonical).filter(|value| !value.is_empty());
        Immutable {
            path,
            value: stated.unwrap_or_else(|| default.into()),
            is_stated: node.is_some(),
        }
    };
    fields(object).iter().map(field).collect()
}

/// Empty for a value that says nothing, such as `{}`.
fn canonical(node: &Node) -> String {
    match node.type_of() {
        Type::Sequence if !node.items().is_empty() => {
            let items: Vec<_> = node.items().iter().map(|item| canonical(item)).collect();
            format!("[{}]", items.join(", "))
        }
        Type::Mapping if !node.entries().is_empty() => {
            let mut entries = Vec::new();
            for (key, value) in node.entries() {
                let written = canonical(value);
                if !written.is_empty() || value.text().is_some() {
                    entries.push(format!("{}: {written}", canonical(key)));
                }
            }
            entries.sort();
            format!("{{{}}}", entries.join(", "))
        }
        Type::Boolean => (node.boolean() == Some(true)).to_string(),
        _ => spelled(node.text().unwrap_or_default()),
    }
}
