//! The issue about tags that get no release.

use std::fmt::Display;

use crate::{markdown, repository::Notice};

const TAGS_SHOWN: usize = 30;

pub fn title(notice: &Notice) -> String {
    let first: String = notice.first.chars().take(100).collect();
    format!("undraft leaves the tag {first} alone")
}

pub fn body(notice: &Notice) -> String {
    let mut paragraphs = Vec::new();
    if !notice.odd_tags.is_empty() {
        paragraphs.push(format!(
            "These tags look like versions, and undraft ignores them: {}.\n\n\
             It releases only tags such as `v1.2.3` and `v1.2.3-rc.0`, which are the ones that the Go proxy lists. \
             If one of them was meant as a release, push a tag of that form. \
             You will not be told again about tags of these shapes.",
            names(notice.odd_tags.iter())
        ));
    }
    if !notice.old_tags.is_empty() {
        paragraphs.push(format!(
            "These tags are older versions than the newest release, and do not look like backports: {}.\n\n\
             They get no draft and no checklist. To release one all the same, comment `/release approve VERSION` here.",
            names(notice.old_tags.iter())
        ));
    }
    paragraphs.push("Nothing else needs doing, and you can close this issue.".into());
    markdown::finish(&paragraphs.join("\n\n"))
}

fn names(tags: impl ExactSizeIterator<Item = impl Display>) -> String {
    let more = tags.len().saturating_sub(TAGS_SHOWN);
    let mut names: Vec<_> = tags
        .take(TAGS_SHOWN)
        .map(|tag| markdown::text(&format!("`{tag}`")))
        .collect();
    if more > 0 {
        names.push(format!("and {more} more"));
    }
    names.join(", ")
}
