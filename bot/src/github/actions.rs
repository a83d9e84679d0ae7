//! Workflow runs and their artifacts.

use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use undraft_policies::{
    CommitSha, Tag,
    ids::{ArtifactId, RunId},
};
use undraft_workflows::runs::WorkflowRun;

use super::{Id, Optional, Repository, Result, checks::outcome};

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Artifact {
    pub(crate) id: ArtifactId,
    pub(crate) name: String,
    pub(crate) expired: bool,
    /// Of the downloaded bytes. Older uploads have none.
    pub(crate) digest: Option<String>,
}

#[derive(Clone, Deserialize)]
struct WireRun {
    id: RunId,
    created_at: Timestamp,
    updated_at: Timestamp,
    run_started_at: Option<Timestamp>,
    run_attempt: Option<u64>,
    html_url: String,
    path: String,
    event: String,
    head_branch: Option<String>,
    head_sha: CommitSha,
    status: Option<String>,
    conclusion: Option<String>,
    repository: Id,
    head_repository: Option<Id>,
}

#[derive(Deserialize)]
struct Runs {
    workflow_runs: Vec<WireRun>,
}

impl From<WireRun> for WorkflowRun {
    fn from(run: WireRun) -> Self {
        Self {
            id: run.id,
            attempt: run.run_attempt.unwrap_or(1),
            url: run.html_url,
            // The file may have `@ref` after it.
            path: run.path.split('@').next().unwrap_or_default().into(),
            started: run.run_started_at.unwrap_or(run.created_at),
            ended: run.conclusion.is_some().then_some(run.updated_at),
            event: run.event,
            branch: run.head_branch.unwrap_or_default(),
            commit: run.head_sha,
            from_fork: run
                .head_repository
                .is_none_or(|head| head.id != run.repository.id),
            outcome: outcome(run.status.as_deref(), run.conclusion.as_deref()),
        }
    }
}

impl Repository {
    pub(crate) async fn runs_on(&self, commit: &CommitSha) -> Result<Vec<WorkflowRun>> {
        let url = self.url("actions/runs", &[("head_sha", commit.as_str())]);
        let mut runs = self
            .github
            .list(url, |page: &Runs| &page.workflow_runs)
            .await?;
        runs.sort_by_key(|run| run.id);
        Ok(runs.into_iter().map(Into::into).collect())
    }

    /// The last runs for pushes to a branch, of one workflow or of all.
    pub(crate) async fn recent_pushes(
        &self,
        workflow: Option<&str>,
        branch: &str,
    ) -> Result<Vec<WorkflowRun>> {
        let query = [("branch", branch), ("event", "push"), ("per_page", "100")];
        let path = match workflow {
            Some(workflow) => format!("actions/workflows/{workflow}/runs"),
            None => "actions/runs".into(),
        };
        let page = self.get::<Runs>(&path, &query).await.optional()?;
        Ok(page
            .iter()
            .flat_map(|page| page.workflow_runs.clone())
            .map(Into::into)
            .collect())
    }

    pub(crate) async fn artifacts(&self, run: RunId) -> Result<Vec<Artifact>> {
        #[derive(Deserialize)]
        struct Page {
            artifacts: Vec<Artifact>,
        }
        self.github
            .list(
                self.url(&format!("actions/runs/{run}/artifacts"), &[]),
                |page: &Page| &page.artifacts,
            )
            .await
    }

    pub(crate) async fn download_artifact(&self, id: ArtifactId) -> Result<reqwest::Response> {
        self.github
            .download(
                self.url(&format!("actions/artifacts/{id}/zip"), &[]),
                "application/vnd.github+json",
            )
            .await
    }

    pub(crate) async fn dispatch(&self, workflow: &str, reference: &str, tag: &Tag) -> Result<()> {
        let request = json!({ "ref": reference, "inputs": { "tag": tag } });
        self.post::<IgnoredAny>(&format!("actions/workflows/{workflow}/dispatches"), request)
            .await
            .map(drop)
    }
}
