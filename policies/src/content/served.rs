//! The API versions under which Kubernetes still serves the kinds that releases ship.
//!
//! Every other version of these kinds is gone or off by default, most of them since Kubernetes
//! 1.25: <https://kubernetes.io/docs/reference/using-api/deprecation-guide/>. A kind that is not
//! listed is left to the API server.

use super::{object::Object, variables::has_stand_in};
use crate::prose::{listed, quoted};

const SERVED: &[(&[&str], &str)] = &[
    (
        &["v1"],
        "ConfigMap Namespace Pod ReplicationController Secret Service ServiceAccount",
    ),
    (&["apps/v1"], "DaemonSet Deployment ReplicaSet StatefulSet"),
    (&["batch/v1"], "CronJob Job"),
    (&["policy/v1"], "PodDisruptionBudget"),
    (
        &["autoscaling/v2", "autoscaling/v1"],
        "HorizontalPodAutoscaler",
    ),
    (
        &["admissionregistration.k8s.io/v1"],
        "MutatingWebhookConfiguration ValidatingWebhookConfiguration \
         ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
    ),
    (&["apiextensions.k8s.io/v1"], "CustomResourceDefinition"),
    (&["apiregistration.k8s.io/v1"], "APIService"),
    (&["certificates.k8s.io/v1"], "CertificateSigningRequest"),
    (&["coordination.k8s.io/v1"], "Lease"),
    (&["discovery.k8s.io/v1"], "EndpointSlice"),
    (
        &["flowcontrol.apiserver.k8s.io/v1"],
        "FlowSchema PriorityLevelConfiguration",
    ),
    (
        &["networking.k8s.io/v1"],
        "Ingress IngressClass NetworkPolicy",
    ),
    (&["node.k8s.io/v1"], "RuntimeClass"),
    (
        &["rbac.authorization.k8s.io/v1"],
        "ClusterRole ClusterRoleBinding Role RoleBinding",
    ),
    (&["scheduling.k8s.io/v1"], "PriorityClass"),
    (
        &["storage.k8s.io/v1"],
        "CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment",
    ),
    (&["cert-manager.io/v1"], "Certificate ClusterIssuer Issuer"),
    (&[], "PodPreset PodSecurityPolicy"),
];

/// Why a cluster of today has no API for this object.
pub(super) fn objection(object: &Object) -> Option<String> {
    let kind = object.known_kind()?;
    let (served, _) = SERVED
        .iter()
        .find(|(_, kinds)| kinds.split(' ').any(|each| each == kind))?;
    let subject = &object.subject;
    if served.contains(&object.api_version) || has_stand_in(object.api_version) {
        None
    } else if served.is_empty() {
        Some(format!(
            "{subject} is of a kind that Kubernetes has removed"
        ))
    } else {
        Some(format!(
            "{subject} has the API version {}, and clusters serve only {}",
            quoted(object.api_version),
            listed(*served)
        ))
    }
}
