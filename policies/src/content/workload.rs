//! An object that runs pods.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Id, Labels, Located,
    mentions::{self, Mention},
    object::{Object, containers, labels, located},
    variables::spelled,
};
use crate::yaml::Node;

#[derive(Debug)]
pub(crate) struct Workload {
    pub(crate) id: Id,
    pub(crate) line: u64,
    pub(crate) images: Vec<Located>,
    pub(crate) mentions: Vec<Mention>,
    pub(crate) has_manager: bool,
    /// The `--flags` of the container named `manager`, or else of the first, with their values.
    pub(crate) flags: BTreeMap<String, String>,
    /// The `ServiceAccount` that its pods run as.
    pub(crate) account: Id,
    pub(crate) pod_labels: Labels,
    pub(crate) port_names: BTreeSet<String>,
}

impl Workload {
    /// Nothing for an object without containers.
    pub(super) fn new(object: &Object) -> Option<Self> {
        let pod = object.pod()?;
        let main = pod.items_at("spec.containers");
        let manager = main
            .iter()
            .find(|container| container.text_at("name") == Some("manager"));
        let account = pod
            .text_at("spec.serviceAccountName")
            .or_else(|| pod.text_at("spec.serviceAccount"))
            .filter(|name| !name.is_empty());
        Some(Self {
            id: object.id.clone(),
            line: object.node.line,
            images: containers(pod)
                .filter_map(|container| located(container.get("image")?))
                .filter(|image| !image.text.is_empty())
                .collect(),
            mentions: containers(pod).flat_map(mentions::in_container).collect(),
            has_manager: manager.is_some(),
            flags: flags(manager.or(main.first())?),
            account: object.neighbour("ServiceAccount", account.unwrap_or("default")),
            pod_labels: labels(pod, "metadata.labels"),
            port_names: containers(pod)
                .flat_map(|container| container.items_at("ports"))
                .filter_map(|port| port.text_at("name").map(spelled))
                .collect(),
        })
    }

    /// clusterctl lists, validates and overrides the images of these alone.
    pub(crate) fn is_seen_by_clusterctl(&self) -> bool {
        matches!(self.id.kind.as_str(), "Deployment" | "DaemonSet")
    }
}

/// Takes `--name=value`, `--name value` and `--name`, which means `true`.
fn flags(container: &Node) -> BTreeMap<String, String> {
    let words = container
        .items_at("command")
        .iter()
        .chain(container.items_at("args"));
    let mut words = words.filter_map(|word| word.text()).peekable();
    let mut flags = BTreeMap::<String, String>::new();
    while let Some(word) = words.next() {
        if !word.starts_with("--") {
            continue;
        }
        let (name, value) = word.split_once('=').unwrap_or_else(|| {
            let next = words.next_if(|next| !next.starts_with('-'));
            (word, next.unwrap_or("true"))
        });
        let values = flags.entry(spelled(name)).or_default();
        if !values.is_empty() {
            values.push(',');
        }
        values.push_str(&spelled(value));
    }
    flags
}
