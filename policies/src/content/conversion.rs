//! Whether the commonly edited fields of an object have the types that Kubernetes gives them.

use super::{Flaw, FlawKind, variables::has_stand_in};
use crate::{
    prose::quoted,
    yaml::{Node, Type},
};

/// A path and the type at its end. `[]` is every item of a list, and `*` every value of a mapping.
type Field = (&'static str, Type);

pub(super) const OBJECT: &[Field] = &[
    ("metadata.name", Type::String),
    ("metadata.namespace", Type::String),
    ("metadata.labels.*", Type::String),
    ("metadata.annotations.*", Type::String),
];

pub(super) const POD: &[Field] = &[
    ("metadata.labels.*", Type::String),
    ("metadata.annotations.*", Type::String),
    ("spec.containers.[]", Type::Mapping),
    ("spec.initContainers.[]", Type::Mapping),
    ("spec.hostNetwork", Type::Boolean),
    ("spec.imagePullSecrets.[].name", Type::String),
    ("spec.nodeSelector.*", Type::String),
    ("spec.securityContext.fsGroup", Type::Integer),
    ("spec.securityContext.runAsNonRoot", Type::Boolean),
    ("spec.securityContext.runAsUser", Type::Integer),
    ("spec.serviceAccountName", Type::String),
    ("spec.terminationGracePeriodSeconds", Type::Integer),
    ("spec.tolerations.[].value", Type::String),
    ("spec.volumes.[].secret.defaultMode", Type::Integer),
];

pub(super) const CONTAINER: &[Field] = &[
    ("name", Type::String),
    ("image", Type::String),
    ("args.[]", Type::String),
    ("command.[]", Type::String),
    ("env.[].name", Type::String),
    ("env.[].value", Type::String),
    ("ports.[].containerPort", Type::Integer),
    ("resources.limits", Type::Mapping),
    ("resources.requests", Type::Mapping),
    ("livenessProbe.periodSeconds", Type::Integer),
    ("readinessProbe.periodSeconds", Type::Integer),
    ("securityContext.allowPrivilegeEscalation", Type::Boolean),
    ("securityContext.privileged", Type::Boolean),
    ("securityContext.runAsUser", Type::Integer),
    ("volumeMounts.[].readOnly", Type::Boolean),
];

pub(super) fn fields_of(kind: &str) -> &'static [Field] {
    match kind {
        "Deployment" | "DaemonSet" | "StatefulSet" => &[
            ("spec.replicas", Type::Integer),
            ("spec.selector.matchLabels.*", Type::String),
        ],
        "RoleBinding" | "ClusterRoleBinding" => &[
            ("roleRef.name", Type::String),
            ("subjects.[].name", Type::String),
            ("subjects.[].namespace", Type::String),
        ],
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => &[
            ("webhooks.[].admissionReviewVersions.[]", Type::String),
            ("webhooks.[].clientConfig.service.port", Type::Integer),
            ("webhooks.[].rules.[].operations.[]", Type::String),
            ("webhooks.[].timeoutSeconds", Type::Integer),
        ],
        "CustomResourceDefinition" => &[
            ("spec.names.kind", Type::String),
            ("spec.versions.[].name", Type::String),
            ("spec.versions.[].served", Type::Boolean),
            ("spec.versions.[].storage", Type::Boolean),
            (
                "spec.conversion.webhook.clientConfig.service.port",
                Type::Integer,
            ),
        ],
        "Certificate" => &[("spec.dnsNames.[]", Type::String)],
        "ConfigMap" => &[("data.*", Type::String)],
        "Secret" => &[("data.*", Type::String), ("stringData.*", Type::String)],
        "Service" => &[
            ("spec.ports.[].port", Type::Integer),
            ("spec.selector.*", Type::String),
        ],
        _ => &[],
    }
}

/// The first value under `node` that has the wrong type.
pub(super) fn check(node: &Node, fields: &[Field], subject: &str) -> Option<Flaw> {
    fields.iter().find_map(|(path, wanted)| {
        let (found, name, wanted) = mismatch(node, "", path, *wanted)?;
        let (name, actual) = (quoted(name), found.type_of().described());
        let detail = format!(
            "in {subject}, {name} has {actual} where {} belongs",
            wanted.described()
        );
        Some(Flaw::new(FlawKind::Conversion, found.line, detail))
    })
}

/// The node at fault, the last key that led to it, and the type that it should have.
fn mismatch<'a, 'text>(
    node: &'a Node<'text>,
    name: &'a str,
    path: &'a str,
    wanted: Type,
) -> Option<(&'a Node<'text>, &'a str, Type)> {
    if node.is_null() || node.text().is_some_and(has_stand_in) {
        return None;
    }
    let (step, rest) = path.split_once('.').unwrap_or((path, ""));
    let expected = match step {
        "" => wanted,
        "[]" => Type::Sequence,
        _ => Type::Mapping,
    };
    match step {
        _ if node.type_of() != expected => Some((node, name, expected)),
        "" => None,
        "[]" => node
            .items()
            .iter()
            .find_map(|item| mismatch(item, name, rest, wanted)),
        "*" => node
            .entries()
            .iter()
            .find_map(|(key, value)| mismatch(value, key.text()?, rest, wanted)),
        key => mismatch(node.get(key)?, key, rest, wanted),
    }
}
