//! Which new tags are no new releases: old versions, and names that only look like versions.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use undraft_policies::Tag;

use crate::markdown;

/// No project backports to more series than this in an hour.
const MOST_BACKPORTS: usize = 5;

/// Whether a higher stable version is published already.
pub(crate) fn is_low(tag: &Tag, published: &BTreeSet<Tag>) -> bool {
    published
        .iter()
        .any(|other| !other.is_prerelease() && other > tag)
}

/// The new tags that are old versions, as `git push --tags` brings them. `recent` is how many low
/// tags have arrived in the last hour.
pub(crate) fn old_among(new: &[Tag], published: &BTreeSet<Tag>, recent: usize) -> BTreeSet<Tag> {
    let low: Vec<_> = new
        .iter()
        .filter(|tag| is_low(tag, published) && !published.contains(tag))
        .collect();
    let is_flood = recent + low.len() > MOST_BACKPORTS;
    let has_sibling = |tag: &Tag| {
        low.iter()
            .any(|other| *other != tag && other.series() == tag.series())
    };
    let old = low
        .iter()
        .filter(|tag| is_flood || has_sibling(tag) || !could_be_backport(tag, published));
    old.map(|tag| (*tag).clone()).collect()
}

fn could_be_backport(tag: &Tag, published: &BTreeSet<Tag>) -> bool {
    let stable = || published.iter().filter(|other| !other.is_prerelease());
    if tag.version().patch > 0 {
        return stable().all(|other| other.series() != tag.series() || other < tag);
    }
    // A new minor version of an older major one that is still maintained.
    let newest_of_major = stable().rfind(|other| other.version().major == tag.version().major);
    newest_of_major.is_some_and(|newest| newest < tag)
}

/// Whether a name looks like a version and is no release tag. A Go module's tag has a folder.
pub(crate) fn is_odd(name: &str) -> bool {
    static VERSION: LazyLock<Regex> =
        LazyLock::new(|| markdown::pattern(r"^([^/]*[-_@])?[vV]?\.?\d+\.\d+[^/]*$"));
    VERSION.is_match(name) && name.parse::<Tag>().is_err()
}

/// A name without its numbers.
pub(crate) fn shape(name: &str) -> String {
    name.replace(|character: char| character.is_ascii_digit(), "")
}
