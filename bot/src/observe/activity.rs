//! What people have done in issues and pull requests, for the webhooks that never came.

use jiff::{SignedDuration, Timestamp};
use undraft_workflows::Baseline;

use crate::github::{Comment, CommentKind, Repository, Result};

/// Covers lists that lag and clocks that differ.
const OVERLAP: SignedDuration = SignedDuration::from_mins(2);
/// In seconds.
const ROUNDING: i64 = 12 * 3600;

#[derive(Default)]
pub(crate) struct Activity {
    /// Some have been seen before.
    pub(crate) commands: Vec<Comment>,
    pub(crate) pulls: Vec<u64>,
    /// Whether anything at all has changed.
    pub(crate) any: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// One conditional read, unless it shows a change.
    Routine,
    /// Reads the comments whatever the list of issues says.
    Thorough,
}

pub(crate) async fn since(
    repository: &Repository,
    baseline: &Baseline,
    depth: Depth,
) -> Result<Activity> {
    let horizon = baseline.scanned - OVERLAP;
    // A round time keeps the addresses the same from pass to pass, and so the reads conditional.
    let start =
        Timestamp::from_second(horizon.as_second() / ROUNDING * ROUNDING).unwrap_or(horizon);
    let mut changed = repository.activity(start).await?;
    changed.retain(|item| item.updated_at >= horizon);
    let pulls: Vec<_> = changed
        .iter()
        .filter(|item| item.pull_request.is_some())
        .map(|item| item.number)
        .collect();

    let mut commands = Vec::new();
    if !changed.is_empty() || depth == Depth::Thorough {
        commands.extend(repository.commands_since(CommentKind::Issue, start).await?);
    }
    if !pulls.is_empty() {
        commands.extend(repository.commands_since(CommentKind::Line, start).await?);
    }
    for pull in &pulls {
        // A review does not show whether it was edited, so only one that is new counts.
        commands.extend(
            repository
                .commands_in_reviews(*pull)
                .await?
                .into_iter()
                .filter(|review| review.created >= horizon),
        );
    }
    commands.retain(|comment| baseline.admits(comment.created));
    Ok(Activity {
        commands,
        pulls,
        any: !changed.is_empty(),
    })
}
