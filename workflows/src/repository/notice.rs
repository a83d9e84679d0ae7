//! The new tags that get no release, and the one issue that says so.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use undraft_policies::{Policy, Tag, ids::IssueNumber};

use super::RepositoryState;
use crate::tags;

/// Tags that arrive within this time of the first share its notice.
const LIFETIME: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    /// The tag that occasioned it.
    pub first: String,
    since: Timestamp,
    /// Below the newest release, and no backports.
    pub old_tags: BTreeSet<Tag>,
    /// They look like versions, and are no release tags.
    pub odd_tags: BTreeSet<String>,
    pub issue: Option<IssueNumber>,
    /// The issue does not say all of this yet.
    pending: bool,
}

impl RepositoryState {
    /// Notes the first new tag of each shape that looks like a version and is no release tag.
    pub fn saw_tag_names(&mut self, policy: &Policy, names: &BTreeSet<String>, now: Timestamp) {
        let odd: BTreeSet<_> = names
            .iter()
            .filter(|name| tags::is_odd(name))
            .cloned()
            .collect();
        let untold = self.change(|managed| {
            let baseline = &mut managed.baseline;
            let known = baseline.odd_tags.replace(odd.clone())?;
            let new = odd
                .difference(&known)
                .filter(|name| !policy.ignores_name(name));
            let untold = new.filter(|name| baseline.shapes_told.insert(tags::shape(name)));
            Some(untold.cloned().collect::<Vec<_>>())
        });
        for name in untold.flatten().unwrap_or_default() {
            self.add_to_notice(&name, now, |notice| notice.odd_tags.extend([name.clone()]));
        }
    }

    /// The notice, while its issue has yet to be written.
    pub fn pending_notice(&self) -> Option<&Notice> {
        self.managed()?
            .notice
            .as_ref()
            .filter(|notice| notice.pending)
    }

    /// `issue` is nothing where the bot may open none.
    pub fn notice_given(&mut self, issue: Option<IssueNumber>) {
        self.change(|managed| {
            if let Some(notice) = &mut managed.notice {
                notice.issue = issue;
                notice.pending = false;
            }
        });
    }

    pub(super) fn add_to_notice(
        &mut self,
        tag: &str,
        now: Timestamp,
        add: impl FnOnce(&mut Notice),
    ) {
        self.change(|managed| {
            managed
                .notice
                .take_if(|notice| !notice.pending && now >= notice.since + LIFETIME);
            let notice = managed.notice.get_or_insert_with(|| Notice {
                first: tag.into(),
                since: now,
                old_tags: BTreeSet::new(),
                odd_tags: BTreeSet::new(),
                issue: None,
                pending: true,
            });
            notice.pending = true;
            add(notice);
        });
    }
}
