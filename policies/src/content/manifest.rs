//! A file of Kubernetes objects: components, a cluster template, or any other manifest.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashSet},
    io::Write,
};

use flate2::{Compression, write::GzEncoder};

use super::{
    Flaw, FlawKind, Located, conversion,
    mentions::{self, Mention},
    variables::{self, Unparsable, Variables, has_stand_in, spelled},
};
use crate::{
    prose::quoted,
    yaml::{Node, Reader, Type},
};

/// What the API server allows a ConfigMap to hold.
pub(crate) const CONFIG_MAP_SIZE: u64 = 1 << 20;
const MAX_FLAWS: usize = 100;

#[derive(Debug, Default)]
pub(crate) struct Manifest {
    /// Those that are not empty, broken ones included.
    pub(crate) documents: usize,
    pub(crate) objects: usize,
    /// It has an object, or would if it parsed.
    pub(crate) is_kubernetes: bool,
    pub(crate) flaws: Vec<Flaw>,
    pub(crate) variables: Variables,
    pub(crate) unparsable_variable: Option<Unparsable>,
    pub(crate) namespaces: Vec<Located>,
    /// The namespaces that objects are written for, each with the first such object.
    pub(crate) placements: BTreeMap<String, Located>,
    /// The values of the label `cluster.x-k8s.io/provider`, each with the first line that has it or lacks it.
    pub(crate) provider_labels: BTreeMap<Option<String>, u64>,
    pub(crate) aggregates_to_manager: bool,
    pub(crate) workloads: Vec<Workload>,
    pub(crate) crds: Vec<Crd>,
    /// The ClusterClass that each Cluster with a topology names.
    pub(crate) classes: Vec<Located>,
    /// What k0rdent's `ProviderTemplate` objects name, with the version.
    pub(crate) charts: Vec<(Located, String)>,
    /// Measured only for a file that may not fit a ConfigMap as it is.
    pub(crate) gzip_size: Option<u64>,
}

#[derive(Debug)]
pub(crate) struct Workload {
    pub(crate) kind: String,
    pub(crate) name: String,
    pub(crate) line: u64,
    pub(crate) images: Vec<Located>,
    pub(crate) mentions: Vec<Mention>,
    pub(crate) has_manager: bool,
    /// The `--flags` of the container named `manager`, or else of the first, with their values.
    pub(crate) flags: BTreeMap<String, String>,
}

impl Workload {
    /// clusterctl lists, validates and overrides the images of these alone.
    pub(crate) fn is_seen_by_clusterctl(&self) -> bool {
        matches!(self.kind.as_str(), "Deployment" | "DaemonSet")
    }
}

#[derive(Debug)]
pub(crate) struct Crd {
    pub(crate) name: String,
    pub(crate) line: u64,
    pub(crate) group: String,
    pub(crate) kind: String,
    pub(crate) versions: BTreeSet<String>,
    pub(crate) served: BTreeSet<String>,
    pub(crate) storage: Option<String>,
    /// From labels such as `cluster.x-k8s.io/v1beta1: v1alpha7_v1beta1`: each contract and its API versions.
    pub(crate) contracts: BTreeMap<String, String>,
    pub(crate) skips_name_check: bool,
}

impl Manifest {
    pub(super) fn unreadable(flaw: Flaw) -> Self {
        Self {
            documents: 1,
            is_kubernetes: true,
            flaws: vec![flaw],
            ..Self::default()
        }
    }

    pub(super) fn parse(text: &str) -> Self {
        let mut manifest = Self {
            gzip_size: gzip_size(text),
            ..Self::default()
        };
        let rendered = match variables::render(text) {
            Ok((rendered, variables)) => {
                manifest.variables = variables;
                rendered
            }
            Err(unparsable) => {
                manifest.unparsable_variable = Some(unparsable);
                Cow::Borrowed(text)
            }
        };
        manifest.read(&rendered);
        manifest.flaws.truncate(MAX_FLAWS);
        manifest.is_kubernetes = manifest.objects > 0
            || (!manifest.is_whole()
                && text.lines().any(|line| {
                    line.trim_start_matches('\u{feff}')
                        .starts_with("apiVersion:")
                }));
        manifest
    }

    /// Whether every document was read, so that what is not in the summary is not in the file.
    pub(crate) fn is_whole(&self) -> bool {
        !self
            .flaws
            .iter()
            .any(|flaw| matches!(flaw.kind, FlawKind::Syntax | FlawKind::Limit))
    }

    pub(crate) fn images(&self) -> impl Iterator<Item = &Located> {
        self.workloads.iter().flat_map(|workload| &workload.images)
    }

    /// Kubernetes cuts a file at every line that starts with `---`, and only then parses each part.
    fn read(&mut self, text: &str) {
        let mut reader = Reader::default();
        let mut identities = HashSet::new();
        let (mut start, mut lines_before, mut offset) = (0, 0, 0);
        for (number, line) in (1..).zip(text.split_inclusive('\n').chain(["---"])) {
            if let Some(trailer) = line.strip_prefix("---").map(str::trim) {
                self.read_part(
                    &mut reader,
                    &text[start..offset],
                    lines_before,
                    &mut identities,
                );
                if !trailer.is_empty() && !trailer.starts_with('#') {
                    self.flaw(
                        FlawKind::Syntax,
                        number,
                        "only a comment may follow `---` on its line",
                    );
                }
                if self.flaws.len() >= MAX_FLAWS
                    || self
                        .flaws
                        .last()
                        .is_some_and(|flaw| flaw.kind == FlawKind::Limit)
                {
                    break;
                }
                (start, lines_before) = (offset + line.len(), number);
            }
            offset += line.len();
        }
        if self.flaws.len() >= MAX_FLAWS {
            self.flaws.insert(
                0,
                Flaw::new(
                    FlawKind::Limit,
                    1,
                    format!("it has {MAX_FLAWS} faults or more"),
                ),
            );
        }
    }

    fn read_part(
        &mut self,
        reader: &mut Reader,
        part: &str,
        lines_before: u64,
        identities: &mut HashSet<String>,
    ) {
        if part.trim_ascii().is_empty() {
            return;
        }
        let documents = match reader.read(part, lines_before) {
            Ok(documents) => documents,
            Err(error) => {
                self.documents += 1;
                return self.flaws.push(error.into());
            }
        };
        for (index, document) in documents
            .iter()
            .enumerate()
            .filter(|(_, document)| !document.is_null())
        {
            self.documents += 1;
            if index > 0 {
                let detail = "a document is dropped, since only `---` on a line that ends in LF or CRLF starts one";
                self.flaw(FlawKind::Syntax, document.line, detail);
            } else if is_list(document) {
                self.flaw(
                    FlawKind::Unsupported,
                    document.line,
                    "a `List` is not taken apart into its items",
                );
                document
                    .items_at("items")
                    .iter()
                    .for_each(|item| self.add_object(item, identities));
            } else {
                self.add_object(document, identities);
            }
        }
    }

    fn add_object(&mut self, object: &Node, identities: &mut HashSet<String>) {
        let line = object.line;
        let (api_version, kind, name) = match header(object) {
            Ok(header) => header,
            Err(detail) => return self.flaw(FlawKind::NotAnObject, line, detail),
        };
        self.objects += 1;
        let subject = quoted(format_args!("{kind}/{name}"));
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let namespace = object
            .text_at("metadata.namespace")
            .filter(|namespace| !namespace.is_empty());
        if !identities.insert(format!("{group} {kind} {namespace:?} {name}")) {
            self.flaw(FlawKind::Duplicate, line, subject.clone());
        }
        if let Some(namespace) = namespace {
            self.placements
                .entry(spelled(namespace))
                .or_insert_with(|| Located {
                    text: subject.clone(),
                    line,
                });
        }
        let label = |key| object.at("metadata.labels")?.get(key)?.text();
        self.provider_labels
            .entry(label("cluster.x-k8s.io/provider").map(spelled))
            .or_insert(line);
        self.flaws
            .extend(conversion::check(object, conversion::OBJECT, &subject));

        // Anyone's API group may have a kind of the same name as a built-in one.
        let is_built_in = !group.contains('.')
            || matches!(
                group.split_once('.'),
                Some((_, "k8s.io" | "authorization.k8s.io"))
            );
        if is_built_in || group == "cert-manager.io" {
            self.flaws.extend(conversion::check(
                object,
                conversion::fields_of(kind),
                &subject,
            ));
        }
        match (group, kind) {
            ("", "Namespace") => self.namespaces.push(Located { text: name, line }),
            ("cluster.x-k8s.io", "Cluster") => {
                let class = object
                    .at("spec.topology.classRef.name")
                    .or_else(|| object.at("spec.topology.class"));
                self.classes.extend(class.and_then(located));
            }
            (_, "ProviderTemplate") => {
                let chart = object.at("spec.helm.chartSpec.chart").and_then(located);
                self.charts
                    .extend(chart.zip(object.text_at("spec.helm.chartSpec.version").map(spelled)));
            }
            _ if !is_built_in => {}
            (_, "ClusterRole") => {
                self.aggregates_to_manager |=
                    label("cluster.x-k8s.io/aggregate-to-manager") == Some("true");
            }
            (_, "CustomResourceDefinition") => {
                self.check_version(object, version, &subject);
                self.check_injection(object, &subject);
                self.add_crd(object, name, &subject);
            }
            (_, "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => {
                self.check_version(object, version, &subject);
                self.check_injection(object, &subject);
            }
            (_, "Role" | "RoleBinding" | "ClusterRoleBinding") => {
                self.check_version(object, version, &subject);
            }
            (_, "Pod") => self.add_workload(object, Some(object), kind, name, &subject),
            (_, "CronJob") => {
                self.add_workload(
                    object,
                    object.at("spec.jobTemplate.spec.template"),
                    kind,
                    name,
                    &subject,
                );
            }
            (
                _,
                "Deployment"
                | "DaemonSet"
                | "StatefulSet"
                | "ReplicaSet"
                | "ReplicationController"
                | "Job",
            ) => {
                self.check_version(object, version, &subject);
                self.check_selector(object, group, &subject);
                self.add_workload(object, object.at("spec.template"), kind, name, &subject);
            }
            _ => {}
        }
    }

    /// Kubernetes 1.22 was the end of every other version of the kinds that this is called for.
    fn check_version(&mut self, object: &Node, version: &str, subject: &str) {
        if version != "v1" {
            let detail = format!(
                "{subject} has the API version {}, and only `v1` is served",
                quoted(version)
            );
            self.flaw(FlawKind::Rejected, object.line, detail);
        }
    }

    fn check_injection(&mut self, object: &Node, subject: &str) {
        let source = object
            .at("metadata.annotations")
            .and_then(|all| all.get("cert-manager.io/inject-ca-from"));
        if let Some(source) = source
            .and_then(located)
            .filter(|source| source.text.matches('/').count() != 1)
        {
            let detail =
                format!("`cert-manager.io/inject-ca-from` of {subject} is not `NAMESPACE/NAME`");
            self.flaw(FlawKind::Unsupported, source.line, detail);
        }
    }

    fn check_selector(&mut self, object: &Node, group: &str, subject: &str) {
        let labels = object.entries_at("spec.template.metadata.labels");
        let labels: HashSet<_> = labels
            .iter()
            .map(|(key, value)| (key.text(), value.text()))
            .collect();
        let selector = object.entries_at("spec.selector.matchLabels");
        if let Some((key, _)) = selector
            .iter()
            .find(|(key, value)| !labels.contains(&(key.text(), value.text())))
        {
            self.flaw(
                FlawKind::Rejected,
                key.line,
                format!("the selector of {subject} does not match its pods' labels"),
            );
        } else if group == "apps" && object.at("spec.selector").is_none() {
            self.flaw(
                FlawKind::Rejected,
                object.line,
                format!("{subject} has no selector"),
            );
        }
    }

    fn add_workload(
        &mut self,
        object: &Node,
        pod: Option<&Node>,
        kind: &str,
        name: String,
        subject: &str,
    ) {
        self.flaws
            .extend(pod.and_then(|pod| conversion::check(pod, conversion::POD, subject)));
        let Some((pod, [first, ..])) = pod.map(|pod| (pod, pod.items_at("spec.containers"))) else {
            return self.flaw(
                FlawKind::Rejected,
                object.line,
                format!("{subject} has no containers"),
            );
        };
        let containers = pod.items_at("spec.containers");
        let mut images = Vec::new();
        let mut mentions = Vec::new();
        for container in pod.items_at("spec.initContainers").iter().chain(containers) {
            mentions.extend(mentions::in_container(container));
            self.flaws
                .extend(conversion::check(container, conversion::CONTAINER, subject));
            match container
                .get("image")
                .and_then(located)
                .filter(|image| !image.text.is_empty())
            {
                Some(image) => images.push(image),
                None => self.flaw(
                    FlawKind::Rejected,
                    container.line,
                    format!("a container of {subject} has no image"),
                ),
            }
            if container.get("name").is_none() {
                self.flaw(
                    FlawKind::Rejected,
                    container.line,
                    format!("a container of {subject} has no name"),
                );
            }
        }
        let manager = containers
            .iter()
            .find(|container| container.text_at("name") == Some("manager"));
        let (has_manager, flags) = (manager.is_some(), flags(manager.unwrap_or(first)));
        self.workloads.push(Workload {
            kind: kind.into(),
            name,
            line: object.line,
            images,
            mentions,
            has_manager,
            flags,
        });
    }

    fn add_crd(&mut self, object: &Node, name: String, subject: &str) {
        let text = |path| spelled(object.text_at(path).unwrap_or_default());
        let versions_with = |flag: Option<&str>| -> BTreeSet<String> {
            let is_set =
                |node: &Node| node.boolean() == Some(true) || node.text().is_some_and(has_stand_in);
            let versions = object.items_at("spec.versions").iter();
            let chosen = versions
                .filter(|version| flag.is_none_or(|flag| version.get(flag).is_some_and(is_set)));
            chosen
                .filter_map(|version| version.text_at("name").map(spelled))
                .collect()
        };
        let (group, mut storage) = (text("spec.group"), versions_with(Some("storage")));
        if name != format!("{}.{group}", text("spec.names.plural")) {
            self.flaw(
                FlawKind::Rejected,
                object.line,
                format!("{subject} is not named after its plural and group"),
            );
        }
        if storage.len() != 1 {
            let detail = format!(
                "{subject} has {} storage versions, and needs exactly one",
                storage.len()
            );
            self.flaw(FlawKind::Rejected, object.line, detail);
        }
        let contracts = object
            .entries_at("metadata.labels")
            .iter()
            .filter_map(|(key, value)| {
                let contract = key
                    .text()?
                    .strip_prefix("cluster.x-k8s.io/")
                    .filter(|name| name.starts_with("v1"))?;
                Some((
                    contract.to_owned(),
                    spelled(value.text().filter(|versions| !versions.is_empty())?),
                ))
            });
        let is_skip = |key: &Node| {
            key.text() == Some("clusterctl.cluster.x-k8s.io/skip-crd-name-preflight-check")
        };
        self.crds.push(Crd {
            name,
            line: object.line,
            group,
            kind: text("spec.names.kind"),
            versions: versions_with(None),
            served: versions_with(Some("served")),
            storage: storage.pop_first(),
            contracts: contracts.collect(),
            skips_name_check: object
                .entries_at("metadata.annotations")
                .iter()
                .any(|(key, _)| is_skip(key)),
        });
    }

    fn flaw(&mut self, kind: FlawKind, line: u64, detail: impl Into<String>) {
        if self.flaws.len() < MAX_FLAWS {
            self.flaws.push(Flaw::new(kind, line, detail));
        }
    }
}

/// The API version, kind and name, or why the document is not an object.
fn header<'a>(document: &'a Node) -> Result<(&'a str, &'a str, String), String> {
    if document.type_of() != Type::Mapping {
        let actual = document.type_of().described();
        return Err(format!("a document is {actual}, not a mapping"));
    }
    let required = |path| {
        document
            .text_at(path)
            .ok_or_else(|| format!("a document has no `{path}`"))
    };
    let api_version = required("apiVersion")?;
    let kind = required("kind")?;
    let name = required("metadata.name")
        .or_else(|lack| document.text_at("metadata.generateName").ok_or(lack))?;
    Ok((api_version, kind, spelled(name)))
}

/// `List`, or one kind's own such as `RoleList`.
fn is_list(document: &Node) -> bool {
    let kind = document.text_at("kind").unwrap_or_default();
    kind == "List" || (kind.ends_with("List") && document.get("items").is_some())
}

fn located(node: &Node) -> Option<Located> {
    Some(Located {
        text: spelled(node.text()?),
        line: node.line,
    })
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
        if word.starts_with("--") {
            let (name, value) = word.split_once('=').unwrap_or_else(|| {
                (
                    word,
                    words
                        .next_if(|next| !next.starts_with('-'))
                        .unwrap_or("true"),
                )
            });
            let values = flags.entry(spelled(name)).or_default();
            values.extend([if values.is_empty() { "" } else { "," }, &spelled(value)]);
        }
    }
    flags
}

/// Stops counting once the result is past what a ConfigMap holds.
fn gzip_size(text: &str) -> Option<u64> {
    const ROOM_FOR_METADATA: u64 = 32 << 10;
    if text.len() as u64 + ROOM_FOR_METADATA <= CONFIG_MAP_SIZE {
        return None;
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    for chunk in text.as_bytes().chunks(1 << 20) {
        encoder.write_all(chunk).ok()?;
        if encoder.get_ref().len() as u64 > CONFIG_MAP_SIZE {
            break;
        }
    }
    Some(encoder.finish().ok()?.len() as u64)
}
