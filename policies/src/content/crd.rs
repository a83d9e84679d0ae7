//! A `CustomResourceDefinition`.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{
    object::{Object, labels},
    schema::Schema,
    variables::{has_stand_in, spelled},
};
use crate::yaml::Node;

const SKIP_NAME_CHECK: &str = "clusterctl.cluster.x-k8s.io/skip-crd-name-preflight-check";

#[derive(Debug)]
pub(crate) struct Crd {
    pub(crate) name: String,
    pub(crate) line: u64,
    pub(crate) group: String,
    pub(crate) kind: String,
    pub(crate) plural: String,
    pub(crate) versions: BTreeSet<String>,
    pub(crate) served: BTreeSet<String>,
    pub(crate) storage: Option<String>,
    /// From labels such as `cluster.x-k8s.io/v1beta1: v1alpha7_v1beta1`: each contract and its API
    /// versions.
    pub(crate) contracts: BTreeMap<String, String>,
    pub(crate) skips_name_check: bool,
    pub(crate) conversion: Conversion,
    /// Its conversion webhook has a `caBundle` that holds no certificate, such as `Cg==`.
    pub(crate) has_placeholder_ca: bool,
    /// By served version. Summaries are cached, so only the kinds of Cluster API and its providers,
    /// which cluster templates are made of, have them.
    pub(crate) schemas: BTreeMap<String, Schema>,
}

/// `spec.conversion.strategy`. A patch treats one that is left out differently from `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conversion {
    Unstated,
    None,
    Webhook,
}

impl Crd {
    pub(super) fn new(object: &Object) -> Self {
        let node = object.node;
        let text = |path| spelled(node.text_at(path).unwrap_or_default());
        let annotations = node.entries_at("metadata.annotations");
        let mut crd = Self {
            name: object.id.name.clone(),
            line: node.line,
            group: text("spec.group"),
            kind: text("spec.names.kind"),
            plural: text("spec.names.plural"),
            versions: (node.items_at("spec.versions").iter())
                .map(|version| name(version))
                .collect(),
            served: versions_with(node, "served").map(name).collect(),
            storage: versions_with(node, "storage").map(name).next(),
            contracts: contracts(node),
            skips_name_check: annotations
                .iter()
                .any(|(key, _)| key.text() == Some(SKIP_NAME_CHECK)),
            conversion: match node.text_at("spec.conversion.strategy") {
                Some("Webhook") => Conversion::Webhook,
                Some("None") => Conversion::None,
                _ => Conversion::Unstated,
            },
            has_placeholder_ca: ca_bundle(node).is_some_and(|bundle| is_placeholder(&bundle)),
            schemas: BTreeMap::new(),
        };
        if crd.is_in_shared_group() || !crd.contracts.is_empty() {
            for version in versions_with(node, "served") {
                if let Some(schema) = version.at("schema.openAPIV3Schema") {
                    crd.schemas.insert(name(version), Schema::of_kind(schema));
                }
            }
        }
        crd
    }

    /// Cluster API and all of its providers define kinds in these groups.
    pub(crate) fn is_in_shared_group(&self) -> bool {
        self.group.ends_with("cluster.x-k8s.io")
    }
}

/// The entries of `spec.versions` that have this flag set, or leave it to the user.
pub(super) fn versions_with<'a>(
    crd: &'a Node<'a>,
    flag: &'a str,
) -> impl Iterator<Item = &'a Node<'a>> {
    let is_set =
        |node: &Node| node.boolean() == Some(true) || node.text().is_some_and(has_stand_in);
    let versions = crd.items_at("spec.versions").iter();
    versions
        .map(|version| &**version)
        .filter(move |version| version.get(flag).is_some_and(is_set))
}

fn name(version: &Node) -> String {
    spelled(version.text_at("name").unwrap_or_default())
}

fn contracts(crd: &Node) -> BTreeMap<String, String> {
    let mut contracts = BTreeMap::new();
    for (key, versions) in labels(crd, "metadata.labels") {
        if let Some(contract) = key.strip_prefix("cluster.x-k8s.io/")
            && contract.starts_with("v1")
            && !versions.is_empty()
        {
            contracts.insert(contract.to_owned(), versions);
        }
    }
    contracts
}

/// Nothing for one that a variable decides, since that is not base64 yet.
fn ca_bundle(crd: &Node) -> Option<Vec<u8>> {
    let bundle = crd.text_at("spec.conversion.webhook.clientConfig.caBundle")?;
    let encoded: String = bundle.split_whitespace().collect();
    BASE64_STANDARD.decode(encoded).ok()
}

fn is_placeholder(bundle: &[u8]) -> bool {
    !bundle.is_empty() && !String::from_utf8_lossy(bundle).contains("-----BEGIN CERTIFICATE-----")
}
