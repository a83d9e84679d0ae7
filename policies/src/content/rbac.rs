//! Roles, and the bindings that give them to service accounts.

use std::collections::BTreeSet;

use super::{
    Id, Labels,
    object::{Object, labels, strings},
};

/// A `Role` or a `ClusterRole`.
#[derive(Debug)]
pub(crate) struct Role {
    pub(crate) id: Id,
    pub(crate) labels: Labels,
    /// It gains the rules of the roles that have any of these labels.
    pub(crate) aggregates: Labels,
    pub(crate) rules: Vec<Rule>,
}

#[derive(Debug)]
pub(crate) struct Rule {
    pub(crate) line: u64,
    pub(crate) groups: BTreeSet<String>,
    pub(crate) resources: BTreeSet<String>,
    pub(crate) verbs: BTreeSet<String>,
}

impl Role {
    pub(super) fn new(object: &Object) -> Self {
        let node = object.node;
        let selectors = node.items_at("aggregationRule.clusterRoleSelectors");
        let rules = node.items_at("rules").iter().map(|rule| Rule {
            line: rule.line,
            groups: strings(rule, "apiGroups"),
            resources: strings(rule, "resources"),
            verbs: strings(rule, "verbs"),
        });
        let namespace = object.id.namespace.as_deref();
        Self {
            id: role_id(object.kind, &object.id.name, namespace),
            labels: labels(node, "metadata.labels"),
            aggregates: selectors
                .iter()
                .flat_map(|selector| labels(selector, "matchLabels"))
                .collect(),
            rules: rules.collect(),
        }
    }
}

impl Rule {
    pub(crate) fn allows(&self, verb: &str, group: &str, resource: &str) -> bool {
        has(&self.verbs, verb) && self.covers(group, resource)
    }

    pub(crate) fn covers(&self, group: &str, resource: &str) -> bool {
        has(&self.groups, group) && has(&self.resources, resource)
    }
}

fn has(names: &BTreeSet<String>, name: &str) -> bool {
    names.contains(name) || names.contains("*")
}

/// A `RoleBinding` or a `ClusterRoleBinding`.
#[derive(Debug)]
pub(crate) struct Binding {
    pub(crate) id: Id,
    pub(crate) line: u64,
    pub(crate) role: Id,
    pub(crate) accounts: Vec<Id>,
}

impl Binding {
    pub(super) fn new(object: &Object) -> Option<Self> {
        let node = object.node;
        let own_namespace = object.id.namespace.as_deref();
        let accounts = node
            .items_at("subjects")
            .iter()
            .filter(|subject| subject.text_at("kind") == Some("ServiceAccount"))
            .filter_map(|subject| {
                let name = subject.text_at("name")?;
                let namespace = subject.text_at("namespace").or(own_namespace);
                Some(Id::new("ServiceAccount", name, namespace))
            });
        let kind = node.text_at("roleRef.kind")?;
        Some(Self {
            id: object.id.clone(),
            line: node.line,
            role: role_id(kind, node.text_at("roleRef.name")?, own_namespace),
            accounts: accounts.collect(),
        })
    }
}

/// The API server ignores a namespace on a `ClusterRole`.
fn role_id(kind: &str, name: &str, namespace: Option<&str>) -> Id {
    match kind {
        "Role" => Id::new(kind, name, namespace),
        _ => Id::new(kind, name, None),
    }
}
