//! What was observed about one release, beyond the facts that the gates need.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use undraft_policies::{CommitSha, Digest, Facts, RepositoryName, Tag};

use crate::promotion::Delivery;

#[derive(Clone, Debug)]
pub struct Situation {
    pub now: Timestamp,
    pub repository: RepositoryName,
    /// Nothing once the gates have no more to say.
    pub facts: Option<Facts>,
    /// The published release, or else the draft being worked on.
    pub release: Option<Release>,
    /// Every release and draft of this tag.
    pub releases: Vec<Release>,
    pub uploads: Vec<Upload>,
    /// The files in the trusted run's artifacts, when the policy has them copied.
    pub artifact_files: Option<BTreeMap<String, Digest>>,
    /// The name of every tag, module tags too.
    pub tag_names: BTreeSet<String>,
    /// In tag-last, where the staging branch points.
    pub staging_branch: Option<CommitSha>,
    pub delivery: Option<Delivery>,
    pub checklist: Checklist,
    /// Empty when anyone with write permission may approve.
    pub approvers: Vec<String>,
}

/// A GitHub release or draft whose tag names a version.
#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub id: u64,
    pub tag: Tag,
    pub title: String,
    /// Kept for drafts only.
    pub notes: String,
    pub url: String,
    pub upload_url: String,
    /// Where GitHub would make the tag if it is missing.
    pub target: String,
    pub published: Option<Timestamp>,
    pub prerelease: bool,
    /// The bot created it.
    pub ours: bool,
    /// May lack unfinished uploads.
    pub uploads: Vec<Upload>,
}

/// An asset of a release.
#[derive(Clone, Debug, PartialEq)]
pub struct Upload {
    pub id: u64,
    pub name: String,
    pub size: u64,
    pub finished: bool,
    /// GitHub does not always know it.
    pub digest: Option<Digest>,
    pub updated: Timestamp,
    /// Where users fetch it once the release is published.
    pub download_url: String,
    /// The bot uploaded it.
    pub ours: bool,
}

#[derive(Clone, Debug)]
pub enum Checklist {
    Found(Issue),
    /// With the project's issue template, if it has one.
    Missing {
        template: Option<String>,
    },
    /// The repository has no issues, or this run writes none.
    Unavailable,
}

#[derive(Clone, Debug)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub author: String,
    pub open: bool,
    /// The bot opened it.
    pub ours: bool,
}

impl Situation {
    pub(crate) fn draft(&self) -> Option<&Release> {
        self.release
            .as_ref()
            .filter(|release| release.published.is_none())
    }

    pub(crate) fn issue(&self) -> Option<&Issue> {
        match &self.checklist {
            Checklist::Found(issue) => Some(issue),
            Checklist::Missing { .. } | Checklist::Unavailable => None,
        }
    }
}
