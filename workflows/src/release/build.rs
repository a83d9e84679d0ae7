//! The build of a release: its run, its artifacts, and in tag-last the refs that start it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use undraft_policies::{CommitSha, Digest, ids::RunId};

use super::{Phase, ReleaseState, Tagging};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Build {
    /// The commits on the default branch that changed the notes file and started a run.
    pub notes_commits: BTreeSet<CommitSha>,
    /// The trusted run as last seen.
    pub run: Option<RunId>,
    /// Runs up to this one belong to an earlier attempt.
    pub spent_run: Option<RunId>,
    pub unpacked: Option<Unpacked>,
    pub dispatches: Vec<Timestamp>,
    /// `/release start` was given before, so the draft may hold files of that attempt.
    pub restarted: bool,
    /// The list of assets as last seen, and since when it has been so.
    assets_seen: Option<(Digest, Timestamp)>,
}

/// The files in the artifacts of one attempt of one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unpacked {
    pub run: RunId,
    pub attempt: u64,
    /// The names that the policy gave.
    pub artifacts: Vec<String>,
    /// Or why they cannot become assets.
    pub files: Result<BTreeMap<String, Digest>, String>,
}

/// In tag-last, the branch that starts the image build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum StagingBranch {
    /// An earlier attempt may have left it at this commit.
    LeftOver(CommitSha),
    Awaited,
    /// When it was first seen at the frozen commit.
    Pushed(Timestamp),
    /// It has served, and is gone.
    Removed,
}

impl ReleaseState {
    pub fn build(&self) -> Option<&Build> {
        self.work().map(|work| &work.build)
    }

    pub fn staging_branch(&self) -> &StagingBranch {
        &self.staging_branch
    }

    /// The newest run that was trusted, in this attempt or an earlier one.
    pub fn last_run(&self) -> Option<RunId> {
        match &self.phase {
            Phase::Published(published) => published.run,
            Phase::Abandoned(abandoned) => abandoned.last_run,
            _ => self.build().and_then(|build| build.run.or(build.spent_run)),
        }
    }

    /// The release was started before, and that attempt's last run was `spent_run`.
    pub(crate) fn follows_attempt(&mut self, spent_run: Option<RunId>) {
        if let Some(work) = self.work_mut() {
            work.build.restarted = true;
            work.build.spent_run = spent_run;
        }
    }

    pub(crate) fn saw_runs(&mut self, trusted: Option<RunId>, notes_commits: BTreeSet<CommitSha>) {
        if let Some(work) = self.work_mut() {
            work.build.run = trusted;
            work.build.notes_commits.extend(notes_commits);
        }
    }

    /// Nothing means that the artifacts no longer hold what they held.
    pub(crate) fn saw_artifacts(&mut self, unpacked: Option<Unpacked>) {
        if let Some(work) = self.work_mut() {
            work.build.unpacked = unpacked;
        }
    }

    /// Returns since when the list of assets has been as it is. A deletion leaves no date on
    /// GitHub, so only the first look can go by `last_upload`.
    pub(crate) fn saw_assets(
        &mut self,
        list: Digest,
        last_upload: Timestamp,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let seen = &mut self.work_mut()?.build.assets_seen;
        let since = match seen {
            Some((known, since)) if *known == list => *since,
            Some(_) => now,
            None => last_upload,
        };
        *seen = Some((list, since));
        Some(since)
    }

    /// `head` is nothing when there is no such branch.
    pub(crate) fn saw_staging_branch(&mut self, head: Option<&CommitSha>, now: Timestamp) {
        let has_run = self.build().is_some_and(|build| build.run.is_some());
        self.staging_branch = match (&self.staging_branch, head) {
            (StagingBranch::LeftOver(_), None) => StagingBranch::Awaited,
            (StagingBranch::Awaited, Some(head)) if *head == self.commit => {
                StagingBranch::Pushed(now)
            }
            // The run shows that the branch was there.
            (StagingBranch::Awaited, _) if has_run => StagingBranch::Pushed(now),
            (StagingBranch::Pushed(_), None) => StagingBranch::Removed,
            _ => return,
        };
    }

    pub(crate) fn dispatching(&mut self, now: Timestamp) {
        if let Some(work) = self.work_mut() {
            work.build.dispatches.push(now);
        }
    }

    /// A dispatch that GitHub turned down does not count as a try.
    pub(crate) fn dispatch_declined(&mut self) {
        if let Some(work) = self.work_mut() {
            work.build.dispatches.pop();
        }
    }

    pub(crate) fn needs_release_branch(&mut self, name: Option<String>) {
        if let Some(Tagging::Pending { release_branch, .. }) = self.tagging_mut() {
            *release_branch = name;
        }
    }

    pub(crate) fn branch_created(&mut self, name: &str) {
        if let Some(Tagging::Pending { release_branch, .. }) = self.tagging_mut() {
            release_branch.take_if(|wanted| wanted == name);
        }
    }

    pub(crate) fn tag_object_made(&mut self, id: String) {
        if let Some(Tagging::Pending { object, .. }) = self.tagging_mut() {
            *object = Some(id);
        }
    }

    fn tagging_mut(&mut self) -> Option<&mut Tagging> {
        self.work_mut().map(|work| &mut work.tagging)
    }
}
