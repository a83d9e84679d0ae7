//! Removing the second of two comments or checklists, which a replica that was paused can leave.

use std::collections::BTreeMap;

use jiff::Timestamp;
use undraft_policies::ids::IssueNumber;
use undraft_workflows::{checklist, github::Maker, markdown};

use crate::{github::Optional, observe::activity::Activity, reconcile::Reconciler};

/// Looks only where the bot has just made something. Returns when to look again, if it removed a comment.
pub(super) async fn remove(
    reconciler: &mut Reconciler<'_>,
    activity: &Activity,
) -> anyhow::Result<Option<Timestamp>> {
    let mut has_removed = false;
    if activity.has_own_new_issue {
        checklists(reconciler).await?;
    }
    for issue in &activity.with_own_new_comments {
        has_removed |= comments(reconciler, *issue).await?;
    }
    Ok(has_removed.then(|| reconciler.project.now()))
}

/// An App cannot delete an issue, so the duplicate is closed under a title that says what it is.
async fn checklists(reconciler: &Reconciler<'_>) -> anyhow::Result<()> {
    let Reconciler {
        project, journal, ..
    } = reconciler;
    let mut by_version: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for issue in project
        .repository
        .our_issues()
        .await
        .unless_refused()?
        .unwrap_or_default()
    {
        if let Some(tag) =
            checklist::version_in(&issue.title).filter(|tag| checklist::title(tag) == issue.title)
        {
            by_version.entry(tag).or_default().push(issue.number);
        }
    }
    by_version.retain(|_, numbers| numbers.len() > 1);
    for (tag, numbers) in by_version {
        let Some(kept) = journal
            .find(&tag)
            .await?
            .and_then(|release| release.shown().checklist)
        else {
            continue;
        };
        for number in numbers.into_iter().filter(|number| *number != kept) {
            project
                .repository
                .close_as_duplicate(number, kept)
                .await
                .unless_refused()?;
        }
    }
    Ok(())
}

async fn comments(reconciler: &mut Reconciler<'_>, issue: IssueNumber) -> anyhow::Result<bool> {
    let Reconciler {
        project, journal, ..
    } = reconciler;
    let posted = project
        .repository
        .comments_on(issue)
        .await
        .unless_refused()?
        .unwrap_or_default();
    let mut firsts = BTreeMap::new();
    let mut has_removed = false;
    for ours in posted.iter().filter(|posted| posted.maker == Maker::Us) {
        let Some(marker) = markdown::unique_marker(&ours.comment.body) else {
            continue;
        };
        if *firsts.entry(marker).or_insert(ours.comment.id) == ours.comment.id {
            continue;
        }
        // The one that stays may be a status that is out of date.
        journal.load_all().await?;
        for release in journal
            .releases
            .values_mut()
            .filter(|release| release.shown().checklist == Some(issue))
        {
            release.forget_status_comment();
            release.look_again();
        }
        journal.save_all().await?;
        has_removed |= project
            .repository
            .delete_comment(ours.comment.id)
            .await
            .unless_refused()?
            .is_some();
    }
    Ok(has_removed)
}
