//! Which files of the previous release are gone, though names change with every version.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::{Captures, Regex};

use super::{Context, assets};
use crate::{
    Tag,
    facts::Files,
    policy::Preset,
    prose::{MOST_LISTED, quoted},
};

/// A version, a date or what may be a commit. Two numbers alone are no version:
/// `ubuntu-22.04` names a file of its own.
static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    let version = r"v?[0-9]+\.[0-9]+\.[0-9]+(?:[-._]?(?:alpha|beta|rc|pre|dev)[-.]?[0-9]*)?";
    let date = r"v?20[0-9]{2}-?[01][0-9]-?[0-3][0-9](?:[-_T]?[0-9]{6}Z?)?";
    let commit = r"g?[0-9a-f]{7,40}";
    let pattern = format!("{version}|(?<before>^|[-_.+])(?:{date}|{commit})(?<after>[-_.+]|$)");
    Regex::new(&pattern).expect("the pattern is valid")
});

#[derive(Default)]
pub(super) struct Lost {
    /// As the previous release named them.
    pub(super) names: Vec<String>,
    /// The same for a message, with what each may be called now.
    pub(super) phrases: Vec<String>,
    /// "`old` to `new`", for the files that clusterctl asks for. They are not among the others.
    pub(super) renamed_components: Vec<String>,
}

/// The names that only one of two releases has.
struct Difference<'a> {
    gone: Vec<&'a str>,
    new: Vec<&'a str>,
}

/// A file's name, and what of it lasts from one release to the next.
struct Name<'a> {
    text: &'a str,
    pattern: String,
    has_own_version: bool,
}

pub(super) fn find(context: &Context, previous: &Tag, before: &Files) -> Lost {
    let now = names(&context.facts.tag, &context.facts.files);
    let Difference { gone, new } = compare(names(previous, before), now);
    let inherited = if context.preset == Preset::ClusterApi {
        assets::inherited(context)
    } else {
        Vec::new()
    };
    let mut components = context.components.iter().map(|file| file.name);
    let new_components = components.find(|name| new.contains(name));

    let mut lost = Lost::default();
    for name in gone {
        if let Some(new_name) = new_components
            && inherited.contains(&name)
        {
            let renamed = format!("{} to {}", quoted(name), quoted(new_name));
            lost.renamed_components.push(renamed);
            continue;
        }
        let is_shown = lost.names.len() < MOST_LISTED;
        let similar = if is_shown { similar(name, &new) } else { None };
        lost.phrases.push(match similar {
            Some(new_name) => format!("{} (perhaps now {})", quoted(name), quoted(new_name)),
            None => quoted(name),
        });
        lost.names.push(name.into());
    }
    lost
}

fn similar<'a>(name: &str, others: &[&'a str]) -> Option<&'a str> {
    let mut others = others.iter().copied();
    others.find(|other| strsim::normalized_levenshtein(name, other) > 0.8)
}

fn compare<'a>(mut old_names: Vec<Name<'a>>, new_names: Vec<Name<'a>>) -> Difference<'a> {
    // Where several share a pattern, those that are sure of their successor choose first.
    let texts: BTreeSet<_> = new_names.iter().map(|new| new.text).collect();
    old_names.sort_by_key(|old| (!old.has_own_version, !texts.contains(old.text)));

    let mut unmatched = BTreeMap::<String, Vec<Name>>::new();
    for new in new_names {
        unmatched.entry(new.pattern.clone()).or_default().push(new);
    }
    let mut gone = Vec::new();
    for old in old_names {
        let alike = unmatched.entry(old.pattern.clone()).or_default();
        match successor(&old, alike) {
            Some(index) => drop(alike.remove(index)),
            None => gone.push(old.text),
        }
    }
    gone.sort_unstable();
    let new = unmatched.into_values().flatten();
    Difference {
        gone,
        new: new.map(|name| name.text).collect(),
    }
}

fn successor(old: &Name, alike: &[Name]) -> Option<usize> {
    if old.has_own_version {
        // A file that is still named after the previous version is a leftover.
        return alike.iter().position(|new| new.has_own_version);
    }
    let same = alike.iter().position(|new| new.text == old.text);
    same.or(alike.len().checked_sub(1))
}

fn names<'a>(tag: &Tag, files: &'a Files) -> Vec<Name<'a>> {
    let version = tag.version();
    let numbers = format!("{}.{}.{}", version.major, version.minor, version.patch);
    let name = |text: &'a str| Name {
        text,
        pattern: pattern(tag, text),
        has_own_version: text.contains(&numbers),
    };
    files.0.iter().map(|asset| name(&asset.name)).collect()
}

/// The name with `*` for each version, date and commit.
fn pattern(tag: &Tag, name: &str) -> String {
    let version = tag.version().to_string();
    // The tag's own suffix may be any text, and some tools write its dots as `_` or `-`.
    let mut name = name.replace(&version, "0.0.0");
    for separator in ["_", "-"] {
        name = name.replace(&version.replace('.', separator), "0.0.0");
    }
    // Twice, since two neighbours share the separator between them.
    for _ in 0..2 {
        name = STAMP.replace_all(&name, masked).into_owned();
    }
    name.replace(&tag.fill("{major}.{minor}"), "*")
}

fn masked(stamp: &Captures) -> String {
    let part = |name| stamp.name(name).map_or("", |part| part.as_str());
    format!("{}*{}", part("before"), part("after"))
}
