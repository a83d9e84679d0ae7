//! What the bot remembers about a repository as a whole, and which of its tags are new releases.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use undraft_policies::{CommitSha, Digest, Policy, Tag, audit::Audit, policy::Flow};

use crate::{
    Decisions, Record,
    record::{History, Origin},
    situation::Release,
};

/// Tags without a draft are followed up in this many of the newest series. The audit lists the rest.
const RECENT_SERIES: usize = 3;
const STRANGERS_AN_HOUR: usize = 20;

/// Stored as JSON, so a new field needs a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// Nothing while the repository has no policy.
    pub baseline: Option<Baseline>,
    /// The policy as last read.
    pub policy: Option<String>,
    /// The broken policy that has been reported, and the commands that were told to wait for a better one.
    pub policy_reported: Option<Digest>,
    pub put_off: BTreeSet<String>,
    /// Decisions about versions that have not begun.
    pub early: BTreeMap<Tag, Decisions>,
    /// The pull requests that have changed since their last check, and the open ones that propose a release.
    pub pulls_to_check: BTreeSet<u64>,
    /// When strangers were answered in the last hour.
    pub small_talk: Vec<Timestamp>,
    /// When `/release check` last ran.
    pub checked: Option<Timestamp>,
    /// The latest daily audit, and when the next is due.
    pub audit: Option<Audit>,
    pub next_audit: Option<Timestamp>,
    /// Until then a write with an unclear outcome may be missing from GitHub's lists, so nothing is decided.
    pub unsettled_until: Option<Timestamp>,
}

/// The line between history and the bot's own time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// When the policy was first read.
    pub since: Timestamp,
    /// Every release tag that has been seen.
    pub tags: BTreeSet<Tag>,
    /// The versions that had a draft at first.
    pub(crate) drafts: BTreeSet<Tag>,
    /// Issues and pull requests have been read up to here.
    pub scanned: Timestamp,
}

impl Baseline {
    pub fn new(now: Timestamp, tags: BTreeSet<Tag>, releases: &[Release]) -> Self {
        let drafts = releases
            .iter()
            .filter(|release| release.published.is_none());
        Self {
            since: now,
            tags,
            drafts: drafts.map(|draft| draft.tag.clone()).collect(),
            scanned: now,
        }
    }

    /// Whether a comment is from the bot's time. GitHub dates it to the second.
    pub fn admits(&self, created: Timestamp) -> bool {
        created.as_second() >= self.since.as_second()
    }

    /// The tags from before that look like unfinished releases, as opposed to markers and burnt versions.
    pub fn unfinished(&self, policy: &Policy, releases: &[Release]) -> Vec<Tag> {
        let published: BTreeSet<_> = releases
            .iter()
            .filter(|release| release.published.is_some())
            .map(|release| &release.tag)
            .collect();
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

    /// The tag-last releases that were under way when the database was lost. Their drafts name the frozen commits.
    pub fn interrupted(&self, policy: &Policy, releases: &[Release]) -> Vec<(Tag, CommitSha)> {
        let untagged = releases
            .iter()
            .filter(|release| policy.flow == Flow::TagLast && !self.tags.contains(&release.tag));
        untagged
            .filter_map(|draft| Some((draft.tag.clone(), draft.target.parse().ok()?)))
            .collect()
    }
}

impl Ledger {
    /// Takes a turn to answer someone who has no role. GitHub allows a whole installation 500 writes an hour.
    pub fn take_turn_for_stranger(&mut self, now: Timestamp) -> bool {
        self.small_talk
            .retain(|at| now.duration_since(*at).as_hours() < 1);
        let has_turn = self.small_talk.len() < STRANGERS_AN_HOUR;
        self.small_talk.extend(has_turn.then_some(now));
        has_turn
    }

    /// Begins a release, with whatever was decided about it in advance.
    pub fn begin(&mut self, tag: Tag, commit: CommitSha, origin: Origin, now: Timestamp) -> Record {
        let mut record = Record::new(tag, commit, origin, now);
        record.decisions = self.early.remove(&record.tag).unwrap_or_default();
        if self
            .baseline
            .as_ref()
            .is_some_and(|baseline| baseline.drafts.contains(&record.tag))
        {
            record.history = History::Draft;
        }
        let verb = if origin == Origin::Tag {
            "Tagged"
        } else {
            "Frozen"
        };
        record
            .decisions
            .note(now, format!("{verb} at `{}`", record.commit.short()));
        record
    }
}

impl Record {
    /// A release that began before the bot's time.
    pub fn inherited(tag: Tag, commit: CommitSha, origin: Origin, now: Timestamp) -> Self {
        let mut record = Self::new(tag, commit, origin, now);
        record.history = History::Release;
        record.promotion.staging_in_doubt = origin == Origin::TagLast;
        record.decisions.note(
            now,
            format!(
                "Found at `{}`, from before the bot's time",
                record.commit.short()
            ),
        );
        record
    }
}
