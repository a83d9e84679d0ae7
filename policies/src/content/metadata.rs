//! `metadata.yaml`, decoded as leniently as clusterctl decodes it.

use super::{Flaw, FlawKind, Located};
use crate::yaml::{Node, Reader, Type};

pub(crate) const NAME: &str = "metadata.yaml";

#[derive(Debug)]
pub(crate) struct Metadata {
    pub(crate) api_version: Option<Located>,
    pub(crate) kind: Option<Located>,
    /// The line of the `releaseSeries` key, if there is one.
    pub(crate) series_line: Option<u64>,
    pub(crate) series: Vec<Series>,
}

#[derive(Debug)]
pub(crate) struct Series {
    /// Major and minor.
    pub(crate) number: (u64, u64),
    pub(crate) contract: String,
    pub(crate) line: u64,
}

impl Metadata {
    pub(super) fn parse(text: &str) -> Result<Self, Flaw> {
        let Some(root) = Reader::default().read_first(text)? else {
            return Err(Flaw::new(FlawKind::Syntax, 1, "it is empty"));
        };
        if root.is_null() {
            let detail = "only the first document is read, and that is empty";
            return Err(Flaw::new(FlawKind::Syntax, root.line, detail));
        }
        let root = &*root;
        // It goes unused, and must still decode.
        field(root, "metadata", Type::Mapping)?;
        expect(root, "the document", Type::Mapping)?;
        let items = field(root, "releaseSeries", Type::Sequence)?.map_or(&[][..], Node::items);
        let key = root
            .entries()
            .iter()
            .map(|(key, _)| key)
            .find(|key| key.text() == Some("releaseSeries"));
        Ok(Self {
            api_version: string(root, "apiVersion")?,
            kind: string(root, "kind")?,
            series_line: key.map(|key| key.line),
            series: items
                .iter()
                .filter(|item| !item.is_null())
                .map(|item| series(item))
                .collect::<Result<_, _>>()?,
        })
    }

    /// Of two entries for one series, the first counts.
    pub(crate) fn find(&self, number: (u64, u64)) -> Option<&Series> {
        self.series.iter().find(|series| series.number == number)
    }
}

/// Other tools have a file of this name too. The text decides, so that a broken file is still held to the rules.
pub(crate) fn is_for_clusterctl(text: &str) -> bool {
    text.contains("releaseSeries") || text.contains("clusterctl.cluster.x-k8s.io/")
}

fn series(item: &Node) -> Result<Series, Flaw> {
    expect(item, "a series", Type::Mapping)?;
    Ok(Series {
        number: (number(item, "major")?, number(item, "minor")?),
        contract: string(item, "contract")?
            .map(|contract| contract.text)
            .unwrap_or_default(),
        line: item.line,
    })
}

fn number(item: &Node, key: &str) -> Result<u64, Flaw> {
    let Some(node) = field(item, key, Type::Integer)? else {
        return Ok(0);
    };
    node.integer()
        .and_then(|number| u64::try_from(i32::try_from(number).ok()?).ok())
        .ok_or_else(|| {
            Flaw::new(
                FlawKind::Conversion,
                node.line,
                format!("`{key}` is out of range"),
            )
        })
}

fn string(parent: &Node, key: &str) -> Result<Option<Located>, Flaw> {
    let node = field(parent, key, Type::String)?;
    Ok(node.and_then(|node| {
        Some(Located {
            text: node.text()?.into(),
            line: node.line,
        })
    }))
}

fn field<'a, 'text>(
    parent: &'a Node<'text>,
    key: &str,
    wanted: Type,
) -> Result<Option<&'a Node<'text>>, Flaw> {
    parent
        .get(key)
        .map(|node| expect(node, &format!("`{key}`"), wanted).map(|()| node))
        .transpose()
}

fn expect(node: &Node, subject: &str, wanted: Type) -> Result<(), Flaw> {
    if node.type_of() == wanted {
        return Ok(());
    }
    let detail = format!(
        "{subject} is {}, and must be {}",
        node.type_of().described(),
        wanted.described()
    );
    Err(Flaw::new(FlawKind::Conversion, node.line, detail))
}
