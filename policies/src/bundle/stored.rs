//! Reading the operator's ConfigMaps, and the provider resources that select them.

use std::{collections::BTreeMap, io::Read};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::MultiGzDecoder;

use super::{COMPRESSED, NAME_LABEL, ProviderType, TYPE_LABEL, VERSION_LABEL};
use crate::{
    Tag,
    content::metadata,
    facts::{Asset, Content},
    yaml::{Node, Type},
};

type Labels = BTreeMap<String, String>;

/// Where an object stands, and what it is called.
pub(super) struct Object {
    pub(super) file: String,
    pub(super) line: u64,
    pub(super) name: String,
    namespace: Option<String>,
}

pub(super) struct ConfigMap {
    pub(super) object: Object,
    pub(super) labels: Labels,
    /// Each file, or what is wrong with its key.
    pub(super) metadata: Result<Asset, &'static str>,
    pub(super) components: Result<Asset, &'static str>,
    /// What the API server counts against its limit.
    pub(super) size: u64,
}

/// A provider resource that has `fetchConfig.selector`.
pub(super) struct Selector {
    pub(super) object: Object,
    pub(super) version: Option<String>,
    labels: Labels,
}

impl Object {
    fn read(file: &str, node: &Node) -> Self {
        let text = |path| node.text_at(path).map(String::from);
        let name = text("metadata.name").unwrap_or_default();
        Self {
            file: file.into(),
            line: node.line,
            name,
            namespace: text("metadata.namespace"),
        }
    }
}

impl ConfigMap {
    /// Nothing for any other object, other ConfigMaps included.
    pub(super) fn read(file: &str, node: &Node) -> Option<Self> {
        let labels = labels(node, "metadata.labels");
        let metadata = node.text_at("data.metadata");
        let plain = node.text_at("data.components");
        let binary = node.text_at("binaryData.components");
        let is_for_operator = labels.contains_key(VERSION_LABEL)
            || metadata.is_some_and(metadata::is_for_clusterctl)
            || plain.is_some_and(|text| text.contains("cluster.x-k8s.io/provider"));
        if node.text_at("kind") != Some("ConfigMap") || !is_for_operator {
            return None;
        }
        let binary =
            binary.map(|text| BASE64_STANDARD.decode(text.replace(char::is_whitespace, "")));
        let size = node
            .entries_at("data")
            .iter()
            .filter_map(|(_, value)| value.text())
            .map(str::len)
            .sum::<usize>()
            + binary.iter().flatten().map(Vec::len).sum::<usize>();

        let provider_type = labels
            .get(TYPE_LABEL)
            .and_then(|text| text.parse::<ProviderType>().ok());
        let name =
            provider_type.map_or_else(|| "components.yaml".into(), ProviderType::components_file);
        let annotation = node
            .at("metadata.annotations")
            .and_then(|annotations| annotations.get(COMPRESSED));
        let components = match (
            annotation.filter(|value| value.text() == Some("true")),
            plain,
            binary,
        ) {
            (Some(value), ..) if value.type_of() != Type::String => {
                Err("has its annotation's \"true\" without quotes")
            }
            (Some(_), _, Some(Ok(bytes))) => gunzip(&bytes).map(|bytes| Asset::new(&name, &bytes)),
            (Some(_), _, Some(Err(_))) => Err("has `binaryData.components` that is not base64"),
            (Some(_), _, None) => {
                Err("is annotated as compressed, and has no `binaryData.components`")
            }
            (None, Some(text), _) => Ok(Asset::new(&name, text.as_bytes())),
            (None, None, Some(_)) => {
                Err("has `binaryData.components`, and is not annotated as compressed")
            }
            (None, None, None) => Err("has no `data.components`"),
        };
        let metadata = metadata
            .map(|text| Asset::new(metadata::NAME, text.as_bytes()))
            .ok_or("has no `data.metadata`");
        Some(Self {
            object: Object::read(file, node),
            labels,
            metadata,
            components,
            size: size as u64,
        })
    }

    pub(super) fn version(&self) -> &str {
        self.labels.get(VERSION_LABEL).unwrap_or(&self.object.name)
    }

    /// The operator also takes a version without the `v`.
    pub(super) fn tag(&self) -> Option<Tag> {
        format!(
            "v{}",
            self.version().strip_prefix('v').unwrap_or(self.version())
        )
        .parse()
        .ok()
    }

    /// The same for all versions of one provider.
    pub(super) fn provider(&self) -> Vec<&String> {
        // A selector may use any labels, so without the operator's own they all count, but for the version.
        let is_named = self.labels.contains_key(NAME_LABEL);
        let counts = |key: &str, value: &str| {
            if is_named {
                key == NAME_LABEL || key == TYPE_LABEL
            } else {
                value != self.version()
            }
        };
        let labels = self.labels.iter().filter(|(key, value)| counts(key, value));
        self.object
            .namespace
            .iter()
            .chain(labels.map(|(_, value)| value))
            .collect()
    }
}

impl Selector {
    pub(super) fn read(file: &str, node: &Node) -> Option<Self> {
        node.text_at("apiVersion")
            .filter(|version| version.starts_with("operator.cluster.x-k8s.io/"))?;
        let selector = node
            .at("spec.fetchConfig.selector")
            .filter(|found| found.get("matchExpressions").is_none())?;
        let version = node.text_at("spec.version").map(String::from);
        Some(Self {
            object: Object::read(file, node),
            version,
            labels: labels(selector, "matchLabels"),
        })
    }

    pub(super) fn matches(&self, config_map: &ConfigMap) -> bool {
        let namespaces = self
            .object
            .namespace
            .as_ref()
            .zip(config_map.object.namespace.as_ref());
        namespaces.is_none_or(|(ours, theirs)| ours == theirs)
            && self
                .labels
                .iter()
                .all(|(key, value)| config_map.labels.get(key) == Some(value))
    }
}

fn labels(node: &Node, path: &str) -> Labels {
    let entries = node.entries_at(path).iter();
    entries
        .filter_map(|(key, value)| Some((key.text()?.into(), value.text()?.into())))
        .collect()
}

/// Stops just past the size that the gates refuse.
fn gunzip(bytes: &[u8]) -> Result<Vec<u8>, &'static str> {
    let mut plain = Vec::new();
    let read = MultiGzDecoder::new(bytes)
        .take(Content::MAX_SIZE + 1)
        .read_to_end(&mut plain);
    read.map(|_| plain)
        .map_err(|_| "has `binaryData.components` that is not gzip")
}
