//! The rules of the `components` gate about roles.
//!
//! The CRDs and the workloads' roles are generated apart, and either can be left behind. A manager
//! that cannot list a kind that it watches starts none of its controllers.

use std::collections::{BTreeMap, BTreeSet};

use super::components::{CRD_NOT_GRANTED, CRD_NOT_SHIPPED};
use crate::{
    Finding,
    content::{crd::Crd, rbac::Rule},
    installation::Installation,
    prose::listed,
};

/// A project that leaves out more ships a part of another operator, as Azure's provider does.
const MOST_FORGOTTEN: usize = 5;

/// Only new CRDs count, since a project may ship kinds that other programs read.
pub(super) fn not_granted(now: &Installation, before: Option<&Installation>) -> Option<Finding> {
    let old: BTreeSet<_> = before?.crds().map(|crd| &crd.name).collect();
    let rules = now.granted();
    let is_granted = |crd: &Crd| covers(&rules, &crd.group, &crd.plural);
    // Then the controller, or its role, is installed another way.
    if !now.crds().any(is_granted) {
        return None;
    }
    let mut names = BTreeSet::new();
    let mut first = None;
    for file in &now.files {
        for crd in &file.manifest.crds {
            // Cluster API's own controllers are the ones that read templates.
            let is_template = file.is_provider && crd.kind.ends_with("Template");
            if !old.contains(&crd.name) && !is_template && !is_granted(crd) {
                names.insert(&crd.name);
                first.get_or_insert((file.name, crd.line));
            }
        }
    }
    let (file, line) = first?;
    let message = format!(
        "The release adds the CRD {}, and no workload's role covers it. A manager that watches it is refused.",
        listed(&names)
    );
    let hint = "Add it to the manager's role, and generate the manifests again.";
    Some(
        CRD_NOT_GRANTED
            .finding(message, hint)
            .at(file, line)
            .about(names),
    )
}

/// What the previous release granted in the same way has done no harm, and is left out.
pub(super) fn not_shipped(now: &Installation, before: Option<&Installation>) -> Option<Finding> {
    let old_rules = before.map(Installation::granted).unwrap_or_default();
    let mut groups = BTreeMap::<&str, Group>::new();
    for crd in now.crds() {
        groups.entry(&crd.group).or_default().add(crd);
    }
    let mut lacking = BTreeSet::new();
    let mut names = BTreeSet::new();
    let mut first = None;
    for (file, rule) in now.granted() {
        // A rule of several groups means each resource for one of them.
        let [name] = Vec::from_iter(&rule.groups)[..] else {
            continue;
        };
        let Some(group) = groups.get(name.as_str()) else {
            continue;
        };
        for resource in &rule.resources {
            if !rule.allows("watch", name, resource) || !group.lacks(resource) {
                continue;
            }
            lacking.insert((name, resource));
            if lacking.len() > MOST_FORGOTTEN {
                return None;
            }
            if !covers(&old_rules, name, resource) {
                names.insert(format!("{resource}.{name}"));
                first.get_or_insert((file, rule.line));
            }
        }
    }
    let (file, line) = first?;
    let message = format!(
        "A workload's role grants {}, and the release has no such CRD. A manager that watches it does not start.",
        listed(&names)
    );
    let hint = "Add the CRD to the kustomization, or take the resource out of the role.";
    Some(
        CRD_NOT_SHIPPED
            .finding(message, hint)
            .at(file, line)
            .about(names),
    )
}

fn covers(rules: &[(&str, &Rule)], group: &str, resource: &str) -> bool {
    rules.iter().any(|(_, rule)| rule.covers(group, resource))
}

/// An API group in which the release defines kinds.
#[derive(Default)]
struct Group<'a> {
    plurals: BTreeSet<&'a str>,
    is_shared: bool,
    /// `frog` for `frogclusters`. In a shared group, this tells a provider's kinds from others'.
    prefixes: BTreeSet<&'a str>,
}

impl<'a> Group<'a> {
    fn add(&mut self, crd: &'a Crd) {
        self.plurals.insert(&crd.plural);
        self.is_shared = crd.is_in_shared_group();
        let prefixes = ["clusters", "machines", "configs", "controlplanes"]
            .iter()
            .filter_map(|ending| crd.plural.strip_suffix(ending));
        self.prefixes
            .extend(prefixes.filter(|prefix| !prefix.is_empty()));
    }

    fn lacks(&self, resource: &str) -> bool {
        let is_own = !self.is_shared || self.prefixes.iter().any(|it| resource.starts_with(it));
        is_own && !resource.contains(['/', '*', '$']) && !self.plurals.contains(resource)
    }
}
