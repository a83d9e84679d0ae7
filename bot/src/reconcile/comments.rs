//! Finding the commands whose webhooks were lost.

use crate::{
    github::Repository,
    journal::Journal,
    observe::activity::{self, Activity, Depth},
};

/// Stores the commands that have been written since the last scan.
pub(crate) async fn scan(
    repository: &Repository,
    journal: &mut Journal<'_>,
    depth: Depth,
) -> anyhow::Result<Activity> {
    let Some(scanned) = journal.repository_state.scanned() else {
        return Ok(Activity::default());
    };
    let began = repository.now();
    let activity = activity::since(repository, scanned, depth).await?;
    for comment in &activity.commands {
        if journal
            .repository_state
            .baseline()
            .is_some_and(|baseline| baseline.admits(comment))
        {
            journal.add_comment(comment.clone()).await?;
        }
    }
    if activity.is_whole {
        journal
            .repository_state
            .scanned_up_to(began, activity.pulls.clone());
    }
    Ok(activity)
}
