//! What the API server refuses when one release's objects are put over another's.
//!
//! clusterctl deletes most of a provider's objects, and merge-patches the rest. It does not roll
//! back, so a refusal leaves no controller. kubectl keeps every object, and replaces its fields.

use std::collections::BTreeMap;

use crate::{
    content::{
        Id,
        crd::{Conversion, Crd},
        immutable::Immutable,
    },
    layout::Components,
    prose::quoted,
};

/// Those of the kinds with immutable fields that have no namespace, other than CRDs.
const CLUSTER_SCOPED: [&str; 6] = [
    "ClusterRoleBinding",
    "CSIDriver",
    "IngressClass",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
];

/// Each immutable field that the upgrade would change, as a phrase.
pub(super) fn changed_fields(before: &Components, now: &Components) -> Vec<String> {
    let old: BTreeMap<_, _> = (before.manifest.objects.iter())
        .map(|object| (identity(now, &object.id), object))
        .collect();
    let mut changed = Vec::new();
    for object in &now.manifest.objects {
        let Some(old) = old.get(&identity(now, &object.id)) else {
            continue;
        };
        if now.is_provider && !is_kept_by_clusterctl(before, &old.id) {
            continue;
        }
        for (was, is) in old.immutable.iter().zip(&object.immutable) {
            if is_changed(was, is, now) {
                changed.push(format!("`{}` of {}", is.path, quoted(&object.id)));
            }
        }
    }
    changed
}

fn identity<'a>(file: &Components, id: &'a Id) -> (&'a str, &'a str, Option<&'a str>) {
    let namespace = if file.is_provider {
        None
    } else {
        id.namespace.as_deref()
    };
    (&id.kind, &id.name, namespace)
}

/// It takes a cluster-scoped object for the provider's own if its name starts with the namespace.
fn is_kept_by_clusterctl(file: &Components, id: &Id) -> bool {
    let mut namespaces = file.manifest.namespaces.iter();
    let is_prefixed = namespaces.any(|own| id.name.starts_with(&format!("{}-", own.text)));
    id.kind == "CustomResourceDefinition"
        || (CLUSTER_SCOPED.contains(&id.kind.as_str()) && !is_prefixed)
}

fn is_changed(was: &Immutable, is: &Immutable, file: &Components) -> bool {
    // A merge patch leaves alone what it does not name, and a Service keeps the address that it has.
    let is_left_alone = !is.is_stated && (file.is_provider || is.path == "spec.clusterIP");
    let depends_on_user = was.value.contains("${") || is.value.contains("${");
    was.value != is.value && !is_left_alone && !depends_on_user
}

/// The CRDs whose `caBundle` holds no certificate. Kubernetes takes that only in a new CRD.
pub(super) fn placeholder_bundles(before: &Components, now: &Components) -> Vec<String> {
    crds_where(before, now, |_, new| new.has_placeholder_ca)
}

/// The CRDs that are patched to the strategy `None`, which leaves the old `webhook` beside it.
pub(super) fn refused_conversions(before: &Components, now: &Components) -> Vec<String> {
    crds_where(before, now, |old, new| is_refused(old, new, now))
}

/// The CRDs that go on serving several versions, with nothing to convert between them.
pub(super) fn dropped_conversions(before: &Components, now: &Components) -> Vec<String> {
    crds_where(before, now, |old, new| {
        old.conversion == Conversion::Webhook
            && new.conversion != Conversion::Webhook
            && new.served.len() > 1
            && !is_refused(old, new, now)
    })
}

fn is_refused(old: &Crd, new: &Crd, file: &Components) -> bool {
    file.is_provider && old.conversion == Conversion::Webhook && new.conversion == Conversion::None
}

/// The quoted kinds of the CRDs that both releases have, and that meet the condition.
fn crds_where(
    before: &Components,
    now: &Components,
    condition: impl Fn(&Crd, &Crd) -> bool,
) -> Vec<String> {
    let old: BTreeMap<_, _> = (before.manifest.crds.iter())
        .map(|crd| (&crd.name, crd))
        .collect();
    (now.manifest.crds.iter())
        .filter(|new| old.get(&new.name).is_some_and(|old| condition(old, new)))
        .map(|crd| quoted(&crd.kind))
        .collect()
}
