//! What the bot remembers about one release. It is stored as JSON, so a new field needs a default.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use undraft_policies::{CommitSha, Digest, Fingerprint, Report, Tag};

use crate::{Decisions, Wait};

/// How often a tag from before the bot's time is looked at while nobody asks for it.
const DORMANT_INTERVAL: SignedDuration = SignedDuration::from_hours(6);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub tag: Tag,
    /// The tag's commit when it was first seen, or the frozen one.
    pub commit: CommitSha,
    pub origin: Origin,
    pub began: Timestamp,
    /// When the tag was first seen, which opens the window.
    pub tagged: Option<Timestamp>,
    pub published: Option<Published>,
    pub abandoned: bool,
    /// Nothing is left to do, so passes skip it.
    pub finished: bool,
    pub history: History,
    pub decisions: Decisions,
    pub draft: Draft,
    pub build: Build,
    pub promotion: Promotion,
    pub shown: Shown,
    /// The writes that GitHub refused, by their description.
    pub refusals: BTreeMap<String, Refusal>,
    /// How many writes in a row have found the world changed.
    #[serde(default)]
    pub overtaken: u8,
    /// The latest report, and what it was about.
    pub report: Option<Report>,
    pub fingerprint: Option<Fingerprint>,
    /// When a look last ended with nothing left to write.
    pub looked: Option<Timestamp>,
    /// Everything that the release has waited for, in order. The last may still hold.
    pub waits: Vec<Stall>,
}

/// How a release began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// Somebody pushed the tag.
    Tag,
    /// `/release start`, after which the bot tags at once.
    TagFirst,
    /// `/release start` or a merged notes file, after which the tag comes last.
    TagLast,
}

/// What already existed when the bot first read the policy. Both kinds need an approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum History {
    None,
    /// The draft did, and the tag came later.
    Draft,
    /// The release had begun. It is only reported until an approver asks for it.
    Release,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Published {
    pub at: Timestamp,
    pub url: String,
    /// Whether the gates have passed, before publication or since.
    pub verified: bool,
    pub downloads: Downloads,
}

/// The result of fetching the published files as a user would.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Downloads {
    Unchecked,
    Good,
    Bad { at: Timestamp, problem: String },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    /// The release being worked on. Lists lag, so it is read by id when they lack it.
    pub id: Option<u64>,
    pub url: Option<String>,
    /// The one that the bot made. With a person's token, its author does not show that.
    pub created: Option<u64>,
    /// Each text that the bot has put into a draft.
    pub notes_written: BTreeSet<Digest>,
    /// The draft that has been given notes.
    pub notes_for: Option<u64>,
    /// GitHub wrote those notes, so a notes file that appears later is better.
    pub notes_generated: bool,
    /// The list of assets as last seen, and since when it has been so.
    pub(crate) assets_seen: Option<(Digest, Timestamp)>,
    /// A publication was sent, whatever came of it.
    pub publishing: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Build {
    /// The default-branch commit that added the notes file, once its run has been found.
    pub notes_commit: Option<CommitSha>,
    /// The trusted run as last seen.
    pub run: Option<u64>,
    /// Runs up to this one belong to an earlier attempt.
    pub spent_run: Option<u64>,
    pub unpacked: Option<Unpacked>,
    /// The release branch that is still to be created.
    pub release_branch: Option<String>,
    /// The annotated tag object, which is invisible until a ref names it.
    pub tag_object: Option<String>,
    /// When the staging branch was first seen at the frozen commit.
    pub(crate) staged: Option<Timestamp>,
    /// The commit at which an earlier attempt may have left the staging branch.
    pub stale_branch: Option<CommitSha>,
    /// The staging branch has been there, and is gone.
    pub branch_removed: bool,
    pub dispatches: Vec<Timestamp>,
    pub(crate) restarted: bool,
}

/// The files in the artifacts of one attempt of one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unpacked {
    pub run: u64,
    pub attempt: u64,
    /// The names that the policy gave.
    pub artifacts: Vec<String>,
    /// Or why they cannot become assets.
    pub files: Result<BTreeMap<String, Digest>, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Promotion {
    /// By the image's name in `images.yaml`.
    pub pins: BTreeMap<String, Digest>,
    /// An approver asked for the digests to be pinned anew.
    pub repin: bool,
    /// The staging tag may be another commit's build.
    pub staging_in_doubt: bool,
    /// Our pull request.
    pub pull: Option<u64>,
    /// The open pull requests that promote this version.
    pub followed: BTreeSet<u64>,
    pub(crate) merged: Option<Timestamp>,
    pub(crate) arrived: Option<Timestamp>,
    /// Our branch has been removed, or there never was one.
    pub tidied: bool,
}

/// What people have been shown and told.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shown {
    pub checklist: Option<u64>,
    pub closed_checklist: bool,
    pub status_comment: Option<Posted>,
    pub check_run: Option<Posted>,
    /// A completed check run cannot be reopened.
    pub check_completed: bool,
    pub announced: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Posted {
    pub id: u64,
    pub content: Digest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub at: Timestamp,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stall {
    pub wait: Wait,
    pub since: Timestamp,
    pub until: Option<Timestamp>,
    pub(crate) reminders: Vec<Timestamp>,
}

impl Record {
    pub fn new(tag: Tag, commit: CommitSha, origin: Origin, now: Timestamp) -> Self {
        Self {
            tag,
            commit,
            origin,
            began: now,
            tagged: (origin == Origin::Tag).then_some(now),
            published: None,
            abandoned: false,
            finished: false,
            history: History::None,
            decisions: Decisions::default(),
            draft: Draft::default(),
            build: Build::default(),
            promotion: Promotion::default(),
            shown: Shown::default(),
            refusals: BTreeMap::new(),
            overtaken: 0,
            report: None,
            fingerprint: None,
            looked: None,
            waits: Vec::new(),
        }
    }

    /// Begins again at `commit`. The draft, the checklist and a hold stay; all that was built or approved goes.
    pub(crate) fn restart(&mut self, commit: CommitSha, origin: Origin, now: Timestamp) {
        let old = std::mem::replace(self, Self::new(self.tag.clone(), commit, origin, now));
        self.decisions = Decisions {
            hold: old.decisions.hold,
            log: old.decisions.log,
            ..Decisions::default()
        };
        self.draft = Draft {
            id: old.draft.id,
            notes_written: old.draft.notes_written,
            ..Draft::default()
        };
        self.build.restarted = true;
        self.build.stale_branch = Some(old.build.stale_branch.unwrap_or(old.commit));
        self.build.spent_run = old.build.run.or(old.build.spent_run);
        self.promotion.staging_in_doubt = origin == Origin::TagLast;
        self.shown.checklist = old.shown.checklist;
        self.shown.status_comment = old.shown.status_comment;
    }

    /// In tag-last, until the tag exists.
    pub fn awaits_tag(&self) -> bool {
        self.origin == Origin::TagLast && self.tagged.is_none()
    }

    /// Neither published nor given up.
    pub fn is_open(&self) -> bool {
        self.published.is_none() && !self.abandoned
    }

    /// From before the bot's time, and nobody has asked for it.
    pub fn is_dormant(&self) -> bool {
        self.history == History::Release
            && self.decisions.approval.is_none()
            && self.published.is_none()
    }

    /// Whether a pass should look at it now.
    pub fn needs_look(&self, now: Timestamp) -> bool {
        let resting = self.is_dormant()
            && self
                .looked
                .is_some_and(|looked| now < looked + DORMANT_INTERVAL);
        !self.finished && !resting
    }

    /// Whether the gates still have anything to say.
    pub fn needs_gates(&self) -> bool {
        !self.abandoned
            && self
                .published
                .as_ref()
                .is_none_or(|published| !published.verified)
    }

    /// What it waits for now.
    pub fn stall(&self) -> Option<&Stall> {
        self.waits.last().filter(|stall| stall.until.is_none())
    }

    /// How long users saw a tag without a release, so far or in all.
    pub fn window(&self, now: Timestamp) -> Option<SignedDuration> {
        let end = self
            .published
            .as_ref()
            .map_or(now, |published| published.at);
        Some(end.duration_since(self.tagged?).max(SignedDuration::ZERO))
    }

    pub fn note_reminder(&mut self, at: Timestamp) {
        if let Some(stall) = self.waits.last_mut() {
            stall.reminders.push(at);
        }
    }

    /// Notes that the release is public.
    pub fn mark_published(&mut self, at: Timestamp, url: &str) {
        let verified = self.draft.publishing && self.is_open();
        self.tagged.get_or_insert(at);
        self.abandoned = false;
        self.published = Some(Published {
            at,
            url: url.into(),
            verified,
            downloads: Downloads::Unchecked,
        });
        self.decisions.note(
            at,
            if verified {
                "Published"
            } else {
                "Published by hand"
            },
        );
    }
}
