//! Which workflow run is this release's. Its artifacts get published, so every rule here is a guard.

use undraft_policies::{CommitSha, facts::Outcome};

/// A workflow run as read back from the API.
#[derive(Clone, Debug)]
pub struct WorkflowRun {
    pub id: u64,
    pub attempt: u64,
    pub url: String,
    /// The workflow's file, perhaps with `@ref` after it.
    pub path: String,
    pub event: String,
    /// A branch or a tag: no field tells them apart.
    pub branch: String,
    pub commit: CommitSha,
    pub from_fork: bool,
    pub outcome: Outcome,
}

/// A ref and a commit on which the release's run is expected.
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) branch: String,
    pub commit: CommitSha,
    pub(crate) events: &'static [&'static str],
}

impl Source {
    pub fn tag(name: String, commit: CommitSha) -> Self {
        Self {
            branch: name,
            commit,
            events: &["push", "workflow_dispatch"],
        }
    }

    /// The push that added the notes file to the default branch.
    pub fn notes(default_branch: String, commit: CommitSha) -> Self {
        Self {
            branch: default_branch,
            commit,
            events: &["push"],
        }
    }

    /// Tag-last's dispatch. The final tag may start the same workflow again, which does not count.
    pub fn dispatched(branch: String, commit: CommitSha) -> Self {
        Self {
            branch,
            commit,
            events: &["workflow_dispatch"],
        }
    }

    /// The newest run of `workflow` that came from here.
    pub fn trusted<'a>(&self, workflow: &str, runs: &'a [WorkflowRun]) -> Option<&'a WorkflowRun> {
        let path = format!(".github/workflows/{workflow}");
        runs.iter()
            .filter(|run| !run.from_fork && run.path.split('@').next() == Some(&path))
            .filter(|run| self.events.contains(&run.event.as_str()))
            .filter(|run| run.branch == self.branch && run.commit == self.commit)
            .max_by_key(|run| run.id)
    }
}
