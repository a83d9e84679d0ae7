//! Whether the commonly edited fields of an object have the types that Kubernetes gives them.

use super::{
    Flaw, FlawKind,
    object::{Object, containers},
    variables::has_stand_in,
};
use crate::{
    prose::quoted,
    yaml::{Node, Type},
};

/// A path and the type at its end. `[]` is every item of a list, and `*` every value of a mapping.
type Field = (&'static str, Type);

const OBJECT: &[Field] = &[
    ("metadata.name", Type::String),
    ("metadata.namespace", Type::String),
    ("metadata.labels.*", Type::String),
    ("metadata.annotations.*", Type::String),
];

const POD: &[Field] = &[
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

const CONTAINER: &[Field] = &[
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

/// clusterctl converts a template's Cluster to its Go type.
const CLUSTER: &[Field] = &[
    ("spec.clusterNetwork.apiServerPort", Type::Integer),
    ("spec.clusterNetwork.pods.cidrBlocks.[]", Type::String),
    ("spec.clusterNetwork.serviceDomain", Type::String),
    ("spec.clusterNetwork.services.cidrBlocks.[]", Type::String),
    ("spec.controlPlaneEndpoint.host", Type::String),
    ("spec.controlPlaneEndpoint.port", Type::Integer),
    ("spec.controlPlaneRef.name", Type::String),
    ("spec.infrastructureRef.name", Type::String),
    ("spec.paused", Type::Boolean),
    ("spec.topology.class", Type::String),
    ("spec.topology.classRef.name", Type::String),
    ("spec.topology.controlPlane.replicas", Type::Integer),
    ("spec.topology.variables.[].name", Type::String),
    ("spec.topology.version", Type::String),
    (
        "spec.topology.workers.machineDeployments.[].replicas",
        Type::Integer,
    ),
    (
        "spec.topology.workers.machinePools.[].replicas",
        Type::Integer,
    ),
];

fn fields_of(kind: &str) -> &'static [Field] {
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

pub(super) fn check(object: &Object) -> Vec<Flaw> {
    let own = match object.known_kind() {
        Some(kind) => fields_of(kind),
        None if object.group == "cluster.x-k8s.io" && object.kind == "Cluster" => CLUSTER,
        None => &[],
    };
    let mut parts = vec![(object.node, OBJECT), (object.node, own)];
    if let Some(pod) = object.pod() {
        parts.push((pod, POD));
        parts.extend(containers(pod).map(|container| (container, CONTAINER)));
    }
    parts
        .into_iter()
        .filter_map(|(node, fields)| first_flaw(node, fields, &object.subject))
        .collect()
}

/// The first value under `node` that has the wrong type.
fn first_flaw(node: &Node, fields: &[Field], subject: &str) -> Option<Flaw> {
    fields.iter().find_map(|(path, wanted)| {
        let (found, name, wanted) = mismatch(node, "", path, *wanted)?;
        let name = quoted(name);
        let actual = found.type_of().described();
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
