//! `promoter-manifest.yaml` and `images.yaml`.

use std::{collections::BTreeSet, fmt, rc::Rc};

use crate::{
    Digest,
    prose::quoted,
    yaml::{Node, Reader},
};

/// The Artifact Registry projects behind registry.k8s.io, and the older Container Registry ones.
const PRODUCTION_BACKENDS: [&str; 2] = ["/k8s-artifacts-prod/images", "/k8s-artifacts-prod"];

/// Where a project's images are built, and where users pull them. Neither follows from the other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub staging: String,
    pub production: String,
}

impl Route {
    pub fn parse(manifest: &str) -> Result<Self, String> {
        let root = document(manifest)?.ok_or("it is empty")?;
        let is_source =
            |registry: &&Rc<Node>| registry.get("src").and_then(Node::boolean) == Some(true);
        let (sources, copies): (Vec<_>, Vec<_>) =
            root.items_at("registries").iter().partition(is_source);
        let staging = match sources.as_slice() {
            [only] => only
                .text_at("name")
                .ok_or("the source registry has no `name`")?,
            _ => return Err("exactly one of its `registries` must have `src: true`".into()),
        };
        let production = copies
            .iter()
            .find_map(|copy| copy.text_at("name"))
            .ok_or("it names no registry to promote to")?;
        Ok(Self {
            staging: staging.trim_end_matches('/').into(),
            production: as_users_pull_it(production),
        })
    }

    /// The name in `images.yaml` of a production image, if it takes this route.
    pub fn name_of<'a>(&self, image: &'a str) -> Option<&'a str> {
        image.strip_prefix(&self.production)?.strip_prefix('/')
    }
}

fn as_users_pull_it(destination: &str) -> String {
    let destination = destination.trim_end_matches('/');
    let path = PRODUCTION_BACKENDS
        .iter()
        .find_map(|backend| destination.split_once(backend));
    path.map_or_else(
        || destination.into(),
        |(_, path)| format!("registry.k8s.io{path}"),
    )
}

/// `images.yaml`, in the file's order.
#[derive(Clone, Debug, Default)]
pub struct ImageList {
    pub images: Vec<ListedImage>,
    pub malformed: Vec<Malformed>,
}

#[derive(Clone, Debug)]
pub struct ListedImage {
    pub name: String,
    pub digests: Vec<(Digest, Vec<String>)>,
}

/// An entry that promotes nothing. Real files keep such lines for years.
#[derive(Clone, Debug)]
pub struct Malformed {
    pub line: u64,
    pub fault: String,
    pub image: String,
    pub tags: Vec<String>,
}

impl Malformed {
    /// A second entry for the same tag would make the file worse.
    pub fn is_about(&self, image: &str, tag: &str) -> bool {
        self.image == image && self.tags.iter().any(|own| own == tag)
    }
}

impl fmt::Display for Malformed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}: {}", self.line, self.fault)
    }
}

impl ImageList {
    pub fn parse(text: &str) -> Result<Self, String> {
        let Some(root) = document(text)? else {
            return Ok(Self::default());
        };
        if root.text().is_some() || !root.entries().is_empty() {
            return Err(format!(
                "line {}: it must be a list of `name` and `dmap`",
                root.line
            ));
        }
        let mut list = Self::default();
        for item in root.items() {
            list.add_image(item)?;
        }
        Ok(list)
    }

    fn add_image(&mut self, item: &Node) -> Result<(), String> {
        let name = item
            .text_at("name")
            .ok_or_else(|| format!("line {}: an image has no `name`", item.line))?;
        let mut digests = Vec::new();
        for (key, value) in item.entries_at("dmap") {
            let text = key.text().unwrap_or_default();
            let lone_tag = if value.is_null() { None } else { value.text() };
            let tags = value.items().iter().filter_map(|tag| tag.text());
            let tags = tags.chain(lone_tag).map(String::from).collect();
            let fault = match (text.parse(), lone_tag) {
                (Ok(digest), None) => {
                    digests.push((digest, tags));
                    continue;
                }
                (Ok(_), Some(tag)) => format!("{} is not a list of tags", quoted(tag)),
                (Err(_), _) => format!("{} is not a digest", quoted(text)),
            };
            self.malformed.push(Malformed {
                line: key.line,
                fault,
                image: name.into(),
                tags,
            });
        }
        self.images.push(ListedImage {
            name: name.into(),
            digests,
        });
        Ok(())
    }

    /// Every image and tag that somebody meant to promote.
    pub(super) fn tags(&self) -> impl Iterator<Item = (&str, &str)> {
        let sound = self.images.iter().flat_map(|image| {
            let digests = image.digests.iter();
            digests.map(|(_, tags)| (&image.name, tags))
        });
        let malformed = self.malformed.iter().map(|line| (&line.image, &line.tags));
        sound
            .chain(malformed)
            .flat_map(|(image, tags)| tags.iter().map(|tag| (image.as_str(), tag.as_str())))
    }

    pub fn digest(&self, image: &str, tag: &str) -> Option<&Digest> {
        let mut digests = self
            .images
            .iter()
            .filter(|listed| listed.name == image)
            .flat_map(|listed| &listed.digests);
        digests
            .find(|(_, tags)| tags.iter().any(|listed| listed == tag))
            .map(|(digest, _)| digest)
    }

    /// Everything that it promotes, as image, tag and digest.
    pub fn entries(&self) -> BTreeSet<(String, String, Digest)> {
        let digests = self
            .images
            .iter()
            .flat_map(|image| image.digests.iter().map(move |entry| (image, entry)));
        digests
            .flat_map(|(image, (digest, tags))| {
                tags.iter()
                    .map(|tag| (image.name.clone(), tag.clone(), digest.clone()))
            })
            .collect()
    }
}

fn document(text: &str) -> Result<Option<Rc<Node<'_>>>, String> {
    let documents = Reader::default()
        .read(text, 0)
        .map_err(|error| format!("line {}: {}", error.line, error.message))?;
    Ok(documents.into_iter().find(|document| !document.is_null()))
}
