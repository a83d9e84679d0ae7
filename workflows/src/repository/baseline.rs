//! The line between history and the bot's own time.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use undraft_policies::{CommitSha, Policy, Tag, policy::Flow};

use super::RepositoryState;
use crate::{
    github::{Comment, CommentKind, Release},
    tags,
};

/// Tags without a draft are followed up in this many of the newest series. The audit lists the rest.
const RECENT_SERIES: usize = 3;
/// How far the bot's clock can be from GitHub's dates.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(3);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// When the repository was last seen without a policy, or else when one was first read.
    pub since: Timestamp,
    /// The policy was on the default branch by then.
    policy_since: Timestamp,
    /// Every release tag that is history or has been taken in.
    pub tags: BTreeSet<Tag>,
    /// The versions that had a draft at first.
    pub(super) drafts: BTreeSet<Tag>,
    /// The unfinished releases among the history have been given their states.
    pub history_listed: bool,
    /// The tags that only look like versions. Nothing until they have first been listed.
    pub(super) odd_tags: Option<BTreeSet<String>>,
    /// The shapes of those that people have been told about.
    pub(super) shapes_told: BTreeSet<String>,
    /// When tags below the newest release appeared in the last hour.
    pub(super) low_tags: Vec<Timestamp>,
}

/// A repository as it was last seen without a policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WithoutPolicy {
    pub at: Timestamp,
    /// Nothing for an empty repository.
    pub head: Option<CommitSha>,
    pub tags: BTreeSet<Tag>,
}

impl Baseline {
    /// `last_seen` is when the repository was last seen without a policy, if it ever was.
    pub fn new(
        policy_since: Timestamp,
        old_tags: BTreeSet<Tag>,
        releases: &[Release],
        last_seen: Option<Timestamp>,
    ) -> Self {
        let is_old = |draft: &&Release| {
            old_tags.contains(&draft.tag) || last_seen.is_none_or(|seen| draft.created < seen)
        };
        let drafts = releases
            .iter()
            .filter(|release| release.is_draft())
            .filter(is_old);
        Self {
            since: last_seen.unwrap_or(policy_since),
            policy_since,
            drafts: drafts.map(|draft| draft.tag.clone()).collect(),
            tags: old_tags,
            history_listed: false,
            odd_tags: None,
            shapes_told: BTreeSet::new(),
            low_tags: Vec::new(),
        }
    }

    /// Whether a comment may be from the bot's time. If it is, a stop in it counts.
    pub fn admits(&self, comment: &Comment) -> bool {
        comment.written() >= self.since - CLOCK_SLACK
    }

    /// A go must be unedited, and surely younger than the policy.
    pub fn admits_go(&self, comment: &Comment) -> bool {
        let is_young = comment.created.as_second() >= self.policy_since.as_second();
        // The merge that starts a release may have brought the policy with it, or been followed by others.
        comment.edited.is_none() && (is_young || comment.kind == CommentKind::Merge)
    }

    /// The old tags that look like unfinished releases, as opposed to markers and burnt versions.
    pub fn unfinished(&self, policy: &Policy, releases: &[Release]) -> Vec<Tag> {
        let published = releases.iter().filter(|release| !release.is_draft());
        let published: BTreeSet<_> = published.map(|release| &release.tag).collect();
        let highest_by_series: BTreeMap<_, _> =
            self.tags.iter().map(|tag| (tag.series(), tag)).collect();
        let recent = highest_by_series.into_values().rev().take(RECENT_SERIES);
        let candidates: BTreeSet<_> = self.drafts.intersection(&self.tags).chain(recent).collect();
        candidates
            .into_iter()
            .filter(|tag| !published.contains(tag) && !policy.ignores(tag))
            .cloned()
            .collect()
    }

    /// The tag-last releases that were under way when the database was lost. Their drafts name the
    /// frozen commits.
    pub fn interrupted(&self, policy: &Policy, releases: &[Release]) -> Vec<(Tag, CommitSha)> {
        if policy.flow != Flow::TagLast {
            return Vec::new();
        }
        let is_untagged =
            |draft: &&Release| self.drafts.contains(&draft.tag) && !self.tags.contains(&draft.tag);
        let untagged = releases.iter().filter(is_untagged);
        untagged
            .filter_map(|draft| Some((draft.tag.clone(), draft.target.parse().ok()?)))
            .collect()
    }
}

impl RepositoryState {
    /// Files as history those of the new tags that are old versions, and returns the others.
    pub fn set_old_tags_aside(
        &mut self,
        new: Vec<Tag>,
        published: &BTreeSet<Tag>,
        now: Timestamp,
    ) -> Vec<Tag> {
        let old = self.change(|managed| {
            let recent = &mut managed.baseline.low_tags;
            recent.retain(|at| now.duration_since(*at).as_hours() < 1);
            let old = tags::old_among(&new, published, recent.len());
            recent.extend(
                new.iter()
                    .filter(|tag| tags::is_low(tag, published))
                    .map(|_| now),
            );
            managed.baseline.tags.extend(old.clone());
            old
        });
        let old = old.unwrap_or_default();
        if let Some(first) = old.first() {
            self.add_to_notice(&first.to_string(), now, |notice| {
                notice.old_tags.extend(old.clone())
            });
        }
        new.into_iter().filter(|tag| !old.contains(tag)).collect()
    }

    pub fn history_listed(&mut self) {
        self.change(|managed| managed.baseline.history_listed = true);
    }

    pub fn tag_taken_in(&mut self, tag: Tag) {
        self.change(|managed| managed.baseline.tags.insert(tag));
    }
}
