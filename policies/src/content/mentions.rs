//! Text in a container's arguments and environment that may be the name of an image.

use super::variables::spelled;
use crate::{ImageReference, yaml::Node};

#[derive(Debug)]
pub(crate) struct Mention {
    /// It has a tag or a digest.
    pub(crate) reference: ImageReference,
    pub(crate) line: u64,
    /// Its flag or variable has a name such as `--sidecar-image` or `RELATED_IMAGE_AGENT`.
    pub(crate) is_called_image: bool,
}

pub(super) fn in_container(container: &Node) -> Vec<Mention> {
    let mut mentions = Vec::new();
    let command = container.items_at("command").iter();
    let mut flag = "";
    for argument in command.chain(container.items_at("args")) {
        mentions.extend(in_value(flag, argument));
        flag = argument.text().unwrap_or_default();
    }
    for variable in container.items_at("env") {
        if let Some((name, value)) = variable.text_at("name").zip(variable.get("value")) {
            mentions.extend(in_value(name, value));
        }
    }
    mentions
}

/// The value may be a list, `key=value` pairs, JSON or a line for a shell.
fn in_value(name: &str, value: &Node) -> Vec<Mention> {
    let text = spelled(value.text().unwrap_or_default());
    let mut mentions = Vec::new();
    let mut key = name;
    let words = text.split(|c: char| c.is_whitespace() || "=,;\"'[]".contains(c));
    for word in words.filter(|word| !matches!(*word, "" | ":")) {
        match reference(word) {
            Some(reference) => mentions.push(Mention {
                reference,
                line: value.line,
                is_called_image: is_called_image(key),
            }),
            None => key = word,
        }
    }
    mentions
}

/// Without a `/` it could be any `host:port`.
fn reference(word: &str) -> Option<ImageReference> {
    let reference: ImageReference = word.parse().ok()?;
    let is_pinned = reference.tag().is_some() || reference.digest().is_some();
    (is_pinned && word.contains('/')).then_some(reference)
}

fn is_called_image(key: &str) -> bool {
    const NOT_RUN: [&str; 12] = [
        "ignore",
        "skip",
        "exclude",
        "deny",
        "block",
        "allow",
        "example",
        "cache",
        "output",
        "push",
        "legacy",
        "deprecated",
    ];
    let key = key.to_ascii_lowercase();
    let is_image = key.ends_with("image") || key.starts_with("related_image");
    is_image && !NOT_RUN.iter().any(|word| key.contains(word))
}
