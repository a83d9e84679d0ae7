//! Workflow runs, artifacts, check runs and commit statuses.

use std::collections::BTreeMap;

use bytes::Bytes;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{RepoKey, World};
use crate::json;

#[derive(Default)]
pub(crate) struct Run {
    pub(crate) id: u64,
    pub(crate) number: usize,
    /// The file's name, such as `release.yaml`.
    pub(crate) workflow: String,
    pub(crate) event: String,
    pub(crate) branch: String,
    pub(crate) sha: String,
    pub(crate) head_repo: RepoKey,
    pub(crate) actor: String,
    pub(crate) attempt: u32,
    /// Nothing while it runs.
    pub(crate) conclusion: Option<String>,
    pub(crate) artifacts: Vec<Artifact>,
    pub(crate) created_at: Timestamp,
    pub(crate) updated_at: Timestamp,
}

impl Run {
    pub(crate) fn status(&self) -> &'static str {
        if self.conclusion.is_some() {
            "completed"
        } else {
            "in_progress"
        }
    }
}

pub(crate) struct Artifact {
    pub(crate) id: u64,
    pub(crate) name: String,
    pub(crate) content: Bytes,
    pub(crate) digest: String,
    pub(crate) is_zip: bool,
    pub(crate) created_at: Timestamp,
    pub(crate) expires_at: Timestamp,
}

/// A workflow that was started through the API.
#[derive(Clone, Debug)]
pub struct Dispatch {
    pub workflow: String,
    /// The branch or tag.
    pub reference: String,
    pub inputs: BTreeMap<String, Value>,
    /// The run that it started; see [`Repository::run`](crate::Repository::run).
    pub run: u64,
}

/// A check run, of the App or of another.
#[derive(Clone, Debug, Default)]
pub struct CheckRun {
    pub id: u64,
    pub name: String,
    pub sha: String,
    pub status: String,
    pub conclusion: Option<String>,
    pub title: Option<String>,
    pub summary: Option<String>,
    pub text: Option<String>,
    pub annotations: Vec<Value>,
    pub actions: Vec<Value>,
    pub external_id: Option<String>,
    pub details_url: Option<String>,
    pub author: String,
    pub started_at: Timestamp,
    pub completed_at: Option<Timestamp>,
}

pub(crate) struct CommitStatus {
    pub(crate) id: u64,
    pub(crate) sha: String,
    pub(crate) context: String,
    pub(crate) state: String,
    pub(crate) time: Timestamp,
}

impl World {
    /// Fills in the run's id, number, attempt and times.
    pub(crate) fn start_run(&mut self, repo: RepoKey, run: Run) -> u64 {
        let (id, now, number) = (self.next_id(), self.now(), self.repos[repo].runs.len() + 1);
        self.repos[repo].runs.insert(
            id,
            Run {
                id,
                number,
                attempt: 1,
                created_at: now,
                updated_at: now,
                ..run
            },
        );
        self.announce_run(repo, id, "requested");
        id
    }

    pub(crate) fn announce_run(&mut self, repo: RepoKey, id: u64, action: &str) {
        let actor = self.repos[repo].runs[&id].actor.clone();
        self.announce(repo, "workflow_run", &actor, |world| {
            let run = &world.repos[repo].runs[&id];
            json!({
                "action": action,
                "workflow": json::workflow(world, repo, &run.workflow),
                "workflow_run": json::run(world, repo, run),
            })
        });
    }

    pub(crate) fn announce_check_run(
        &mut self,
        repo: RepoKey,
        id: u64,
        mut payload: Value,
        actor: &str,
    ) {
        self.announce(repo, "check_run", actor, |world| {
            payload["check_run"] = json::check_run(world, repo, &world.repos[repo].check_runs[&id]);
            payload
        });
    }
}
