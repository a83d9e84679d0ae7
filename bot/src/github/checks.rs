//! Check runs and commit statuses.

use serde::Deserialize;
use serde_json::{Value, json};
use undraft_policies::{
    CommitSha,
    facts::{Check, Outcome},
    ids::CheckRunId,
};
use undraft_workflows::github::CheckRun;

use super::{Id, Repository, Result};

#[derive(Clone, Deserialize)]
struct WireCheckRun {
    id: CheckRunId,
    name: String,
    status: String,
    conclusion: Option<String>,
    external_id: Option<String>,
    app: Option<Id>,
}

/// One of our check runs as GitHub has it.
pub(crate) struct ShownCheck {
    pub(crate) id: CheckRunId,
    pub(crate) completed: bool,
    pub(crate) content: String,
}

impl Repository {
    /// The latest state of each check run and commit status.
    pub(crate) async fn checks(&self, commit: &CommitSha) -> Result<Vec<Check>> {
        #[derive(Deserialize)]
        struct Page {
            statuses: Vec<Status>,
        }
        #[derive(Clone, Deserialize)]
        struct Status {
            context: String,
            state: String,
        }
        let statuses = self.github.list(
            self.url(&format!("commits/{commit}/status"), &[]),
            |page: &Page| &page.statuses,
        );
        let statuses = statuses.await?.into_iter().map(|status| {
            let progress = if status.state == "pending" {
                "pending"
            } else {
                "completed"
            };
            Check {
                outcome: outcome(Some(progress), Some(&status.state)),
                name: status.context,
            }
        });
        let runs = self.check_runs(commit, &[]).await?.into_iter();
        let runs = runs.map(|run| Check {
            outcome: outcome(Some(&run.status), run.conclusion.as_deref()),
            name: run.name,
        });
        Ok(runs.chain(statuses).collect())
    }

    pub(crate) async fn our_check(
        &self,
        app: u64,
        commit: &CommitSha,
        name: &str,
    ) -> Result<Option<ShownCheck>> {
        let runs = self
            .check_runs(commit, &[("check_name", name)])
            .await?
            .into_iter();
        let ours = runs
            .filter(|run| run.app.as_ref().is_some_and(|author| author.id == app))
            .max_by_key(|run| run.id);
        Ok(ours.map(|run| ShownCheck {
            id: run.id,
            completed: run.status == "completed",
            content: run.external_id.unwrap_or_default(),
        }))
    }

    /// Updates `running`, or else makes a new run: a completed one may not reopen, and annotations pile up.
    pub(crate) async fn write_check(
        &self,
        commit: &CommitSha,
        check: &CheckRun,
        running: Option<CheckRunId>,
    ) -> Result<CheckRunId> {
        let annotations = check.annotations.iter().map(|finding| {
            let line = finding.line.unwrap_or(1);
            json!({
                "path": finding.file, "start_line": line, "end_line": line, "annotation_level": "failure",
                "message": format!("{}\n{}", finding.message, finding.hint),
            })
        });
        let mut run = json!({
            "name": check.name,
            "external_id": check.content(),
            "status": if check.conclusion.is_some() { "completed" } else { "in_progress" },
            "output": { "title": check.title, "summary": check.summary, "annotations": annotations.collect::<Value>() },
        });
        if let Some(conclusion) = check.conclusion {
            run["conclusion"] = json!(conclusion);
        }
        if let Some(id) = running {
            return Ok(self
                .patch::<Id<_>>(&format!("check-runs/{id}"), run)
                .await?
                .id);
        }
        run["head_sha"] = json!(commit);
        Ok(self.post::<Id<_>>("check-runs", run).await?.id)
    }

    async fn check_runs(
        &self,
        commit: &CommitSha,
        query: &[(&str, &str)],
    ) -> Result<Vec<WireCheckRun>> {
        #[derive(Deserialize)]
        struct Page {
            check_runs: Vec<WireCheckRun>,
        }
        self.github
            .list(
                self.url(&format!("commits/{commit}/check-runs"), query),
                |page: &Page| &page.check_runs,
            )
            .await
    }
}

pub(super) fn outcome(status: Option<&str>, conclusion: Option<&str>) -> Outcome {
    match (status, conclusion) {
        (Some("completed"), Some("success")) => Outcome::Succeeded,
        (Some("completed"), Some("skipped" | "neutral")) => Outcome::Skipped,
        (Some("completed"), other) => Outcome::Failed(other.unwrap_or("unknown").into()),
        _ => Outcome::Running,
    }
}
