//! The objects that end up in a cluster together, and how they find each other by name.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    content::{
        Id,
        crd::Crd,
        rbac::{Role, Rule},
        wiring::{Certificate, Service},
        workload::Workload,
    },
    layout::Components,
};

/// A provider's file, or all the files that kubectl installs.
pub(crate) struct Installation<'a> {
    pub(crate) files: Vec<&'a Components<'a>>,
    /// The name of the file, if clusterctl installs it. It moves every object into one namespace.
    provider: Option<&'a str>,
    /// By kind and name, the namespaces that have such an object.
    objects: BTreeMap<(&'a str, &'a str), Vec<&'a Id>>,
    /// By the name of a `ServiceAccount`, its roles and the files that they are in.
    roles: BTreeMap<&'a str, Vec<(&'a str, &'a Role)>>,
}

impl<'a> Installation<'a> {
    pub(crate) fn all(components: &'a [Components<'a>]) -> Vec<Self> {
        let (providers, others): (Vec<_>, Vec<_>) =
            components.iter().partition(|file| file.is_provider);
        let mut all: Vec<_> = providers
            .into_iter()
            .map(|file| Self::new(vec![file], Some(file.name)))
            .collect();
        if !others.is_empty() {
            all.push(Self::new(others, None));
        }
        all
    }

    fn new(files: Vec<&'a Components<'a>>, provider: Option<&'a str>) -> Self {
        let mut objects = BTreeMap::<_, Vec<_>>::new();
        for file in &files {
            let shipped = file.manifest.objects.iter().map(|object| &object.id);
            for id in shipped.chain(&file.manifest.wiring.issued) {
                objects.entry((&*id.kind, &*id.name)).or_default().push(id);
            }
        }
        Self {
            roles: roles_by_account(&files),
            files,
            provider,
            objects,
        }
    }

    /// Whether the other is the same installation, in another release.
    pub(crate) fn is_like(&self, other: &Installation) -> bool {
        self.provider == other.provider
    }

    /// Whether an object that is not found is really not shipped.
    pub(crate) fn is_complete(&self, is_uploading: bool) -> bool {
        let may_grow = is_uploading && self.provider.is_none();
        !may_grow && self.files.iter().all(|file| file.manifest.is_whole())
    }

    /// Also for what every cluster has, and for a name that depends on the user.
    pub(crate) fn provides(&self, wanted: &Id) -> bool {
        let namesakes = self.objects.get(&(&*wanted.kind, &*wanted.name));
        is_built_in(wanted)
            || wanted.name.contains("${")
            || namesakes.is_some_and(|all| all.iter().any(|id| self.is_same(id, wanted)))
    }

    /// Whether the namespace comes with the release, so that it holds nothing else.
    pub(crate) fn owns_namespace_of(&self, id: &Id) -> bool {
        match &id.namespace {
            Some(namespace) => self.objects.contains_key(&("Namespace", namespace)),
            None => self.provider.is_some(),
        }
    }

    pub(crate) fn workloads(&self) -> impl Iterator<Item = &'a Workload> {
        self.files.iter().flat_map(|file| &file.manifest.workloads)
    }

    pub(crate) fn crds(&self) -> impl Iterator<Item = &'a Crd> {
        self.files.iter().flat_map(|file| &file.manifest.crds)
    }

    pub(crate) fn service(&self, id: &Id) -> Option<&'a Service> {
        let mut all = self
            .files
            .iter()
            .flat_map(|file| &file.manifest.wiring.services);
        all.find(|service| self.is_same(&service.id, id))
    }

    pub(crate) fn certificate(&self, id: &Id) -> Option<&'a Certificate> {
        let mut all = self
            .files
            .iter()
            .flat_map(|file| &file.manifest.wiring.certificates);
        all.find(|certificate| self.is_same(&certificate.id, id))
    }

    /// What a `ServiceAccount` may do, each rule with the name of its file.
    pub(crate) fn rules_of(&self, account: &Id) -> impl Iterator<Item = (&'a str, &'a Rule)> {
        let roles = self.roles.get(account.name.as_str()).into_iter().flatten();
        roles.flat_map(|&(file, role)| role.rules.iter().map(move |rule| (file, rule)))
    }

    /// What any of the workloads may do.
    pub(crate) fn granted(&self) -> Vec<(&'a str, &'a Rule)> {
        let accounts: BTreeSet<_> = self.workloads().map(|each| &each.account).collect();
        accounts
            .into_iter()
            .flat_map(|account| self.rules_of(account))
            .collect()
    }

    /// An object without a namespace goes wherever the user installs it.
    fn is_same(&self, one: &Id, other: &Id) -> bool {
        let is_together = match (&one.namespace, &other.namespace) {
            (Some(one), Some(other)) => self.provider.is_some() || one == other,
            _ => true,
        };
        one.name == other.name && is_together
    }
}

fn roles_by_account<'a>(
    files: &[&'a Components<'a>],
) -> BTreeMap<&'a str, Vec<(&'a str, &'a Role)>> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    let mut by_label = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        for role in &file.manifest.roles {
            let key = (&role.id.kind, &role.id.name);
            by_name.entry(key).or_default().push((file.name, role));
            for label in &role.labels {
                by_label.entry(label).or_default().push((file.name, role));
            }
        }
    }
    let mut bound = BTreeSet::new();
    for binding in files.iter().flat_map(|file| &file.manifest.bindings) {
        let role = (&binding.role.kind, &binding.role.name);
        bound.extend(
            binding
                .accounts
                .iter()
                .map(|account| (&*account.name, role)),
        );
    }
    let mut roles = BTreeMap::<_, Vec<_>>::new();
    for (account, name) in bound {
        let held = roles.entry(account).or_default();
        for &(file, role) in by_name.get(&name).into_iter().flatten() {
            held.push((file, role));
            let aggregated = role
                .aggregates
                .iter()
                .filter_map(|label| by_label.get(label));
            held.extend(aggregated.flatten().copied());
        }
    }
    roles
}

fn is_built_in(id: &Id) -> bool {
    let name = id.name.as_str();
    match id.kind.as_str() {
        "ServiceAccount" => name == "default",
        "ConfigMap" => matches!(name, "kube-root-ca.crt" | "openshift-service-ca.crt"),
        "ClusterRole" | "Role" => {
            name.starts_with("system:")
                || matches!(
                    name,
                    "admin"
                        | "cluster-admin"
                        | "edit"
                        | "view"
                        | "extension-apiserver-authentication-reader"
                )
        }
        _ => false,
    }
}
