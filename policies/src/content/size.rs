//! How large a file and its objects are in the forms in which a cluster stores them.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use crate::yaml::{Node, Type};

/// What the API server allows a ConfigMap to hold.
pub(crate) const CONFIG_MAP_SIZE: u64 = 1 << 20;
/// What it allows an object's annotations to hold.
const ANNOTATIONS_SIZE: usize = 256 << 10;

/// Nothing for a file that surely fits a ConfigMap as it is. Stops counting past what one holds.
pub(super) fn gzipped(text: &str) -> Option<u64> {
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

/// A client-side `kubectl apply` keeps the whole object, as JSON, in one of its annotations.
pub(super) fn is_too_large_to_apply(object: &Node) -> bool {
    const KEY: &str = "kubectl.kubernetes.io/last-applied-configuration";
    // This spares nearly all objects the count.
    if object.weight < ANNOTATIONS_SIZE / 2 {
        return false;
    }
    let others = object.at("metadata.annotations").map_or(0, as_json);
    KEY.len() + as_json(object) + others > ANNOTATIONS_SIZE
}

fn as_json(node: &Node) -> usize {
    let with_commas = |sizes: usize, count: usize| sizes + count.max(1) + 1;
    let text = node.text().unwrap_or("null");
    match node.type_of() {
        Type::Sequence => {
            let sizes = node.items().iter().map(|item| as_json(item));
            with_commas(sizes.sum(), node.items().len())
        }
        Type::Mapping => {
            let entries = node.entries().iter();
            let sizes = entries.map(|(key, value)| as_json(key) + 1 + as_json(value));
            with_commas(sizes.sum(), node.entries().len())
        }
        Type::String => text.bytes().map(escaped).sum::<usize>() + 2,
        _ => text.len(),
    }
}

/// Go writes the characters of HTML as `\u003c` and the like.
fn escaped(byte: u8) -> usize {
    match byte {
        b'<' | b'>' | b'&' => 6,
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
        _ => 1,
    }
}
