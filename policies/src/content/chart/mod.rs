//! A packaged Helm chart: its versions, and the images that it runs with its default values.
//!
//! A chart is never rendered in full. [`template`] reads the `image:` lines that are plain enough,
//! and for the others [`values`] goes by how charts usually name their images.

mod expression;
mod pieces;
mod template;
mod values;

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use self::values::Values;
use super::{Flaw, attached::ArchiveFault, decode};
use crate::{
    ImageReference,
    own::Own,
    yaml::{NO_BREAK_SPACE, Node, Reader, Type},
};

const METADATA: &str = "Chart.yaml";
const VALUES: &str = "values.yaml";

/// What an archive turned out to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Package {
    Chart(Chart),
    /// Why Helm would refuse it.
    Broken(String),
    /// It has no `Chart.yaml`, and may never have been meant as a chart.
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chart {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) app_version: Option<String>,
    /// Each with whether it surely runs.
    pub(crate) images: BTreeMap<ImageReference, Certainty>,
    /// The names of images that it surely runs with an empty or invalid tag.
    pub(crate) untagged: BTreeSet<ImageReference>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Certainty {
    /// It is named, but whether and how it is used would take Helm to tell.
    Named,
    Runs,
}

impl Chart {
    /// Those that must exist. An image that may be unused counts only if it is the project's.
    pub(crate) fn required_images<'a>(
        &'a self,
        own: &'a Own,
    ) -> impl Iterator<Item = &'a ImageReference> {
        self.images.iter().filter_map(|(image, certainty)| {
            let is_ours = own.has_name_of(image) || own.is_released(image);
            (is_ours || *certainty == Certainty::Runs).then_some(image)
        })
    }
}

impl Package {
    pub(crate) fn chart(&self) -> Option<&Chart> {
        match self {
            Self::Chart(chart) => Some(chart),
            Self::Broken(_) | Self::Other => None,
        }
    }
}

/// The files of a chart's archive that matter here, by their paths in the chart.
#[derive(Default)]
pub struct ChartFiles {
    files: BTreeMap<String, Vec<u8>>,
    size: u64,
}

impl ChartFiles {
    /// Helm's own limit on what a chart unpacks to.
    pub const MAX_UNPACKED: u64 = 100 << 20;
    /// Helm's own limit on one file.
    pub const MAX_FILE_SIZE: u64 = 5 << 20;
    /// Of the files that are kept. Templates past it are not read.
    const MAX_KEPT: u64 = 8 << 20;

    /// The path in the chart, for an archive's entry that is worth reading.
    pub fn wanted(entry: &str) -> Option<&str> {
        // Helm drops the first folder, whatever it is called.
        let (_, path) = entry.split_once('/')?;
        let is_template = path.starts_with("templates/") && !path.starts_with("templates/test");
        (is_template || matches!(path, METADATA | VALUES)).then_some(path)
    }

    pub fn add(&mut self, path: &str, bytes: Vec<u8>) {
        if !matches!(path, METADATA | VALUES) {
            let size = self.size + (path.len() + bytes.len()) as u64;
            let is_about_images = String::from_utf8_lossy(&bytes).contains("mage");
            if size > Self::MAX_KEPT || !is_about_images {
                return;
            }
            self.size = size;
        }
        self.files.insert(path.into(), bytes);
    }

    /// `unpacked` is how going through the archive ended.
    pub fn into_package(self, unpacked: Result<(), ArchiveFault>) -> Package {
        match unpacked {
            Err(ArchiveFault::Damaged) => {
                Package::Broken("it is cut short, or is no gzipped tar archive".into())
            }
            _ if !self.files.contains_key(METADATA) => Package::Other,
            Err(ArchiveFault::TooLarge) => Package::Broken(format!(
                "it unpacks to more than the limit of {} MiB, or has a file of more than {} MiB",
                Self::MAX_UNPACKED >> 20,
                Self::MAX_FILE_SIZE >> 20
            )),
            Ok(()) => self.chart().map_or_else(Package::Broken, Package::Chart),
        }
    }

    fn chart(&self) -> Result<Chart, String> {
        let metadata = self.documents(METADATA)?;
        let field = |key| {
            let text = metadata.first()?.get(key)?.text()?;
            (!text.is_empty()).then(|| text.chars().take(256).collect::<String>())
        };
        let text = String::from_utf8_lossy(self.files.get(METADATA).map_or(&[], Vec::as_slice));
        let cause = if text.contains(NO_BREAK_SPACE) {
            ", and has a no-break space that looks like an ordinary one"
        } else {
            ""
        };
        let required = |key| field(key).ok_or(format!("its `{METADATA}` has no `{key}`{cause}"));
        let mut chart = Chart {
            name: required("name")?,
            version: required("version")?,
            app_version: field("appVersion"),
            images: BTreeMap::new(),
            untagged: BTreeSet::new(),
        };
        if !is_version(&chart.version) {
            let version = crate::prose::quoted(&chart.version);
            return Err(format!("its `version` {version} is no semantic version"));
        }
        let values = Values::new(&chart, &self.documents(VALUES)?);
        let templates: Vec<_> = self
            .files
            .iter()
            .filter(|(path, _)| path.starts_with("templates/"))
            .map(|(_, bytes)| String::from_utf8_lossy(bytes))
            .collect();
        let templates: Vec<&str> = templates.iter().map(AsRef::as_ref).collect();
        let images = template::images(&templates, &values);
        chart.images = images.valid;
        chart.untagged = images.untagged;
        let mut named = values.images(&templates);
        // A template that was read knows better what becomes of these values.
        let read: BTreeSet<_> = chart.images.keys().map(ImageReference::last_name).collect();
        named.retain(|image| !read.contains(image.last_name()));
        chart
            .images
            .extend(named.into_iter().map(|image| (image, Certainty::Named)));
        Ok(chart)
    }

    /// Those that are not empty. A file that is not there has none.
    fn documents(&self, name: &str) -> Result<Vec<Rc<Node<'_>>>, String> {
        let bytes = self.files.get(name).map_or(&[][..], Vec::as_slice);
        let refusal = |flaw: Flaw| {
            format!(
                "its `{name}` cannot be read at line {}: {}",
                flaw.line, flaw.detail
            )
        };
        let text = decode(bytes).map_err(refusal)?;
        let documents = Reader::default().read(text, 0);
        let mut documents = documents.map_err(|error| refusal(error.into()))?;
        documents.retain(|document| !document.is_null());
        match documents.first().map(|first| first.type_of()) {
            None | Some(Type::Mapping) => Ok(documents),
            Some(other) => Err(format!(
                "its `{name}` is {}, not a mapping",
                other.described()
            )),
        }
    }
}

/// Helm also takes `v1.2.3` and `1.2`.
fn is_version(text: &str) -> bool {
    let text = text.strip_prefix('v').unwrap_or(text);
    let numbers = text.split(['-', '+']).next().unwrap_or_default();
    numbers.split('.').count() <= 3 && numbers.split('.').all(|part| part.parse::<u64>().is_ok())
}
