//! Our promotion branch and its pull request.

use anyhow::Context;
use undraft_workflows::{
    outcome::{Made, Outcome},
    promotion::{Means, Proposal, change},
};

use undraft_policies::ids::IssueNumber;

use super::DONE;
use crate::{observe::promotion::Access, services::Project};

pub(super) async fn push(project: &Project<'_>, proposal: &Proposal) -> anyhow::Result<Outcome> {
    let (access, path) = access(project).await?;
    // The text must come from the very commit that becomes the parent, or the change could undo someone else's.
    let parent = access.target.head(&access.about.default_branch).await?;
    let before = access
        .target
        .file_at(&path, &parent)
        .await?
        .unwrap_or_default();
    let Some(after) = change::apply(&before, &proposal.additions)
        .ok()
        .filter(|after| *after != *before)
    else {
        return Ok(Outcome::Overtaken);
    };
    let commit = access
        .home
        .create_commit(&parent, &proposal.commit_message, &path, &after)
        .await?;
    // One move of the ref, so that an open pull request is never empty in between, which would close it.
    match access.home.branch(&proposal.branch).await? {
        None => {
            access
                .home
                .create_ref(&format!("heads/{}", proposal.branch), commit.as_str())
                .await?
        }
        Some(head)
            if access
                .home
                .is_original(&head, &proposal.commit_message)
                .await? =>
        {
            access.home.force_branch(&proposal.branch, &commit).await?;
        }
        Some(_) => return Ok(Outcome::Overtaken),
    }
    Ok(DONE)
}

pub(super) async fn open(project: &Project<'_>, proposal: &Proposal) -> anyhow::Result<Outcome> {
    let (access, _) = access(project).await?;
    let number = access
        .target
        .open_pull(&access.home_name, &access.about.default_branch, proposal)
        .await?;
    let url = format!("{}/pull/{number}", access.about.url);
    Ok(Outcome::Done(Made::Pull { number, url }))
}

/// GitHub closes a pull request whose branch is gone, so one that we may not close is left to that.
pub(super) async fn withdraw(
    project: &Project<'_>,

    branch: &str,
    pull: Option<IssueNumber>,
) -> anyhow::Result<Outcome> {
    let (access, _) = access(project).await?;
    if let Some(number) = pull
        && access.means == Means::PullRequest
    {
        access.target.close_pull(number).await?;
    }
    access.home.delete_branch(branch).await?;
    Ok(DONE)
}

async fn access(project: &Project<'_>) -> anyhow::Result<(Access, String)> {
    let policy = project
        .policy
        .promotion
        .as_ref()
        .context("the policy has no promotion")?;
    Ok((
        Access::to(project, policy)
            .await?
            .context("the manifest repository is gone")?,
        policy.images_path(),
    ))
}
