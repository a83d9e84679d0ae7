//! Finding the workflow run that is this release's.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use undraft_workflows::{
    Record,
    record::{History, Origin},
    runs::{Source, WorkflowRun},
};

use crate::{github::Result, services::Project};

/// A workflow may run on both the notes file and the tag. The tag's run is the better, and gets this long to appear.
const TAG_RUN_LAG: SignedDuration = SignedDuration::from_secs(45);

pub(super) async fn trusted_run(
    project: &Project<'_>,
    record: &mut Record,
) -> Result<Option<WorkflowRun>> {
    let Some(workflow) = &project.policy.build.workflow else {
        return Ok(None);
    };
    let (tag, commit, default_branch) = (
        &record.tag,
        record.commit.clone(),
        &project.about.default_branch,
    );
    if record.origin == Origin::TagLast {
        let branches = BTreeSet::from([
            tag.fill(&project.policy.build.staging_branch),
            tag.to_string(),
        ]);
        let runs = project.repository.runs_on(&commit).await?;
        let trusted = branches.into_iter().filter_map(|branch| {
            Source::dispatched(branch, commit.clone()).trusted(workflow, &runs)
        });
        return Ok(trusted
            .max_by_key(|run| run.id)
            .filter(|run| Some(run.id) > record.build.spent_run)
            .cloned());
    }
    if let Some(run) = run_from(project, workflow, &Source::tag(tag.to_string(), commit)).await? {
        return Ok(Some(run));
    }
    match record.build.notes_commit.clone() {
        Some(notes_commit) => {
            run_from(
                project,
                workflow,
                &Source::notes(default_branch.clone(), notes_commit),
            )
            .await
        }
        None if record.history != History::Release
            && project.now() < record.began + TAG_RUN_LAG =>
        {
            Ok(None)
        }
        None => run_from_notes(project, workflow, record).await,
    }
}

/// Goes from the runs to their commits, because a file's history leaves out the merge commit that has the run.
async fn run_from_notes(
    project: &Project<'_>,
    workflow: &str,
    record: &mut Record,
) -> Result<Option<WorkflowRun>> {
    let default_branch = &project.about.default_branch;
    let paths: Vec<_> = project
        .policy
        .notes
        .patterns()
        .into_iter()
        .map(|pattern| record.tag.fill(pattern))
        .collect();
    for run in project
        .repository
        .recent_pushes(workflow, default_branch)
        .await?
    {
        for path in &paths {
            let source = Source::notes(default_branch.clone(), run.commit.clone());
            if source
                .trusted(workflow, std::slice::from_ref(&run))
                .is_some()
                && project.repository.adds_file(&run.commit, path).await?
            {
                record.build.notes_commit = Some(run.commit.clone());
                return Ok(Some(run));
            }
        }
    }
    Ok(None)
}

async fn run_from(
    project: &Project<'_>,
    workflow: &str,
    source: &Source,
) -> Result<Option<WorkflowRun>> {
    Ok(source
        .trusted(workflow, &project.repository.runs_on(&source.commit).await?)
        .cloned())
}
