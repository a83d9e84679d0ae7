//! Our promotion branch and its pull request.

use anyhow::Context;
use undraft_workflows::{
    Record,
    promotion::{Proposal, change},
};

use super::Effect;
use crate::{observe::promotion::Access, services::Project};

pub(super) async fn push(project: &Project<'_>, proposal: &Proposal) -> anyhow::Result<Effect> {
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
        return Ok(Effect::Overtaken);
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
        Some(_) => return Ok(Effect::Overtaken),
    }
    Ok(Effect::Done)
}

pub(super) async fn open(
    project: &Project<'_>,
    record: &mut Record,
    proposal: &Proposal,
) -> anyhow::Result<()> {
    let (access, _) = access(project).await?;
    let number = access
        .target
        .open_pull(&access.home_name, &access.about.default_branch, proposal)
        .await?;
    record.promotion.pull = Some(number);
    record.decisions.note(
        project.now(),
        format!("Opened {}/pull/{number}", access.about.url),
    );
    Ok(())
}

/// GitHub closes a pull request whose branch is gone, so one that we may not close is left to that.
pub(super) async fn withdraw(
    project: &Project<'_>,
    record: &mut Record,
    branch: &str,
    pull: Option<u64>,
) -> anyhow::Result<()> {
    let (access, _) = access(project).await?;
    if let Some(number) =
        pull.filter(|_| access.means == undraft_workflows::promotion::Means::PullRequest)
    {
        access.target.close_pull(number).await?;
    }
    access.home.delete_branch(branch).await?;
    record.promotion.pull = None;
    Ok(())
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
