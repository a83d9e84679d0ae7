//! The kinds of tag that a project makes without ever releasing them.

use std::collections::{BTreeMap, BTreeSet};

use crate::Tag;

/// Labels of tags that only give development builds a version.
const MARKERS: [&str; 4] = ["dev", "devel", "nightly", "snapshot"];
/// This many in a row without a release are a habit. Fewer may be releases that failed.
const HABIT: usize = 3;

/// Patterns for `tag.ignore`. Without `released`, only the tags' names can tell.
pub(super) fn never_released(
    tags: &BTreeSet<Tag>,
    released: Option<&BTreeSet<Tag>>,
) -> BTreeSet<String> {
    let mut by_label: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for tag in tags.iter().rev().filter(|tag| !label(tag).is_empty()) {
        by_label.entry(label(tag)).or_default().push(tag);
    }
    let mut patterns = BTreeSet::new();
    for (label, newest_first) in by_label {
        let unreleased = unreleased(&newest_first, released);
        let is_marker = MARKERS.contains(&label) && unreleased.len() == newest_first.len();
        // A project without any release has no habits yet.
        let has_released = released.is_some_and(|released| !released.is_empty());
        if is_marker || (has_released && is_habit(&unreleased)) {
            let first = suffix(unreleased[0]);
            if unreleased
                .iter()
                .take(HABIT)
                .all(|tag| suffix(tag) == first)
            {
                patterns.insert(format!("*-{first}"));
            } else {
                patterns.insert(format!("*-{label}*"));
            }
        }
    }
    patterns
}

/// The newest tags, up to the first that has a release.
fn unreleased<'a>(newest_first: &[&'a Tag], released: Option<&BTreeSet<Tag>>) -> Vec<&'a Tag> {
    newest_first
        .iter()
        .copied()
        .take_while(|tag| released.is_none_or(|released| !released.contains(tag)))
        .collect()
}

/// Several tries at one version are no habit.
fn is_habit(unreleased: &[&Tag]) -> bool {
    let versions: BTreeSet<_> = unreleased
        .iter()
        .map(|tag| (tag.series(), tag.version().patch))
        .collect();
    unreleased.len() >= HABIT && versions.len() > 1
}

fn suffix(tag: &Tag) -> &str {
    tag.version().pre.as_str()
}

/// `rc` for `v1.0.0-rc.1` and for `v1.0.0-rc1`.
fn label(tag: &Tag) -> &str {
    let mut words = suffix(tag).split(|c: char| !c.is_ascii_alphabetic());
    words.next().unwrap_or_default()
}
