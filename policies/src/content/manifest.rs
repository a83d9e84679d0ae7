//! A file of Kubernetes objects: components, a cluster template, or any other manifest.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use super::{
    Flaw, FlawKind, Id, Located,
    crd::Crd,
    immutable::{self, Immutable},
    object::{Object, located},
    rbac::{Binding, Role},
    schema::Resource,
    served, size, validation,
    variables::{self, Unparsable, Variables, spelled},
    wiring::Wiring,
    workload::Workload,
};
use crate::yaml::{Node, Reader};

const MAX_FLAWS: usize = 100;
/// The summary of a template holds its values, and summaries are cached.
pub(crate) const MAX_COMPARED_TEMPLATE: usize = 1 << 20;

#[derive(Debug, Default)]
pub(crate) struct Manifest {
    /// Those that are not empty, broken ones included.
    pub(crate) documents: usize,
    pub(crate) objects: Vec<Shipped>,
    /// It has an object, or would if it parsed.
    pub(crate) is_kubernetes: bool,
    pub(crate) flaws: Vec<Flaw>,
    pub(crate) variables: Variables,
    pub(crate) unparsable_variable: Option<Unparsable>,
    pub(crate) namespaces: Vec<Located>,
    /// The values of the label `cluster.x-k8s.io/provider`, each with the first line that has it or
    /// lacks it.
    pub(crate) provider_labels: BTreeMap<Option<String>, u64>,
    pub(crate) workloads: Vec<Workload>,
    pub(crate) crds: Vec<Crd>,
    pub(crate) roles: Vec<Role>,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) wiring: Wiring,
    /// The custom resources, if the file is a cluster template.
    pub(crate) resources: Vec<Resource>,
    /// The ClusterClass that each Cluster with a topology names.
    pub(crate) classes: Vec<Located>,
    /// What k0rdent's `ProviderTemplate` objects name, with the version.
    pub(crate) charts: Vec<(Located, String)>,
    /// Measured only for a file that may not fit a ConfigMap as it is.
    pub(crate) gzip_size: Option<u64>,
}

/// What is remembered of every object, whatever its kind.
#[derive(Debug)]
pub(crate) struct Shipped {
    pub(crate) id: Id,
    pub(crate) line: u64,
    /// Why a cluster of today has no API for it.
    pub(crate) unserved: Option<String>,
    pub(crate) is_too_large_to_apply: bool,
    pub(crate) immutable: Vec<Immutable>,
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

    pub(super) fn parse(name: &str, text: &str) -> Self {
        let mut parser = Parser {
            is_template: super::is_template(name) && text.len() <= MAX_COMPARED_TEMPLATE,
            ..Parser::default()
        };
        let rendered = match variables::render(text) {
            Ok((rendered, variables)) => {
                parser.manifest.variables = variables;
                rendered
            }
            Err(unparsable) => {
                parser.manifest.unparsable_variable = Some(unparsable);
                Cow::Borrowed(text)
            }
        };
        parser.read(&rendered);

        let mut manifest = parser.manifest;
        let has_api_version = |line: &str| {
            line.trim_start_matches('\u{feff}')
                .starts_with("apiVersion:")
        };
        manifest.is_kubernetes = !manifest.objects.is_empty()
            || (!manifest.is_whole() && text.lines().any(has_api_version));
        manifest.gzip_size = size::gzipped(text);
        manifest
    }

    /// Whether every document was read, so that what is not in the summary is not in the file.
    pub(crate) fn is_whole(&self) -> bool {
        !self.flaws.iter().any(Flaw::hides_documents)
    }

    pub(crate) fn images(&self) -> impl Iterator<Item = &Located> {
        self.workloads.iter().flat_map(|workload| &workload.images)
    }
}

#[derive(Default)]
struct Parser {
    manifest: Manifest,
    is_template: bool,
    reader: Reader,
    /// The objects so far, each with its API group.
    seen: BTreeSet<(String, Id)>,
}

impl Parser {
    /// Kubernetes cuts a file at every line that starts with `---`, and only then parses each part.
    fn read(&mut self, text: &str) {
        let mut start = 0;
        let mut offset = 0;
        let mut lines_before = 0;
        for (number, line) in (1..).zip(text.split_inclusive('\n').chain(["---"])) {
            if let Some(trailer) = line.strip_prefix("---").map(str::trim) {
                self.read_part(&text[start..offset], lines_before);
                if !trailer.is_empty() && !trailer.starts_with('#') {
                    let detail = "only a comment may follow `---` on its line";
                    self.flaw(FlawKind::Syntax, number, detail);
                }
                if self.has_given_up() {
                    break;
                }
                start = offset + line.len();
                lines_before = number;
            }
            offset += line.len();
        }
        let flaws = &mut self.manifest.flaws;
        if flaws.len() >= MAX_FLAWS {
            let detail = format!("it has {MAX_FLAWS} faults or more");
            flaws.insert(0, Flaw::new(FlawKind::Limit, 1, detail));
            flaws.truncate(MAX_FLAWS);
        }
    }

    fn has_given_up(&self) -> bool {
        let flaws = &self.manifest.flaws;
        flaws.len() >= MAX_FLAWS || flaws.iter().any(|flaw| flaw.kind == FlawKind::Limit)
    }

    fn read_part(&mut self, part: &str, lines_before: u64) {
        if part.trim_ascii().is_empty() {
            return;
        }
        let documents = match self.reader.read(part, lines_before) {
            Ok(documents) => documents,
            Err(error) => {
                self.manifest.documents += 1;
                self.manifest.flaws.push(error.into());
                return;
            }
        };
        for (index, document) in documents.iter().enumerate() {
            if document.is_null() {
                continue;
            }
            self.manifest.documents += 1;
            if index > 0 {
                let detail = "a document is dropped, since only `---` on a line that ends in LF \
                              or CRLF starts one";
                self.flaw(FlawKind::Syntax, document.line, detail);
            } else if is_list(document) {
                let detail = "a `List` is not taken apart into its items";
                self.flaw(FlawKind::Unsupported, document.line, detail);
                for item in document.items_at("items") {
                    self.add(item);
                }
            } else {
                self.add(document);
            }
        }
    }

    fn add(&mut self, node: &Node) {
        let object = match Object::new(node) {
            Ok(object) => object,
            Err(flaw) => return self.manifest.flaws.push(flaw),
        };
        if !self.seen.insert((object.group.into(), object.id.clone())) {
            self.flaw(FlawKind::Duplicate, node.line, &object.subject);
        }
        let manifest = &mut self.manifest;
        let unserved = served::objection(&object);
        // An older version of a kind has other fields.
        if unserved.is_none() {
            manifest.flaws.extend(validation::check(&object));
        }
        manifest.objects.push(Shipped {
            id: object.id.clone(),
            line: node.line,
            unserved,
            is_too_large_to_apply: size::is_too_large_to_apply(node),
            immutable: immutable::of(&object),
        });
        let provider = object.label("cluster.x-k8s.io/provider").map(spelled);
        manifest
            .provider_labels
            .entry(provider)
            .or_insert(node.line);
        manifest.workloads.extend(Workload::new(&object));
        manifest.wiring.add(&object);
        if self.is_template {
            manifest.resources.extend(Resource::new(&object));
        }
        match object.known_kind() {
            Some("Namespace") => manifest.namespaces.push(Located {
                text: object.id.name,
                line: node.line,
            }),
            Some("CustomResourceDefinition") => manifest.crds.push(Crd::new(&object)),
            Some("Role" | "ClusterRole") => manifest.roles.push(Role::new(&object)),
            Some("RoleBinding" | "ClusterRoleBinding") => {
                manifest.bindings.extend(Binding::new(&object));
            }
            None if object.group == "cluster.x-k8s.io" && object.kind == "Cluster" => {
                manifest.classes.extend(class(node));
            }
            None if object.kind == "ProviderTemplate" => manifest.charts.extend(chart(node)),
            _ => {}
        }
    }

    fn flaw(&mut self, kind: FlawKind, line: u64, detail: &str) {
        self.manifest.flaws.push(Flaw::new(kind, line, detail));
    }
}

/// `List`, or one kind's own such as `RoleList`.
fn is_list(document: &Node) -> bool {
    let kind = document.text_at("kind").unwrap_or_default();
    kind == "List" || (kind.ends_with("List") && document.get("items").is_some())
}

fn class(cluster: &Node) -> Option<Located> {
    let topology = cluster.at("spec.topology")?;
    located(topology.at("classRef.name").or(topology.get("class"))?)
}

fn chart(template: &Node) -> Option<(Located, String)> {
    let spec = template.at("spec.helm.chartSpec")?;
    let version = spelled(spec.text_at("version")?);
    Some((located(spec.get("chart")?)?, version))
}
