//! What people have done in issues and pull requests, for the webhooks that never came.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use undraft_policies::ids::IssueNumber;
use undraft_workflows::github::{Comment, CommentKind, Maker};

use crate::github::{Optional, Repository, Result};

/// Covers lists that lag.
const OVERLAP: SignedDuration = SignedDuration::from_mins(2);
/// Each pull request's reviews take a call, so a long look back reads only the latest.
const MOST_REVIEWED: usize = 100;

#[derive(Default)]
pub(crate) struct Activity {
    /// Some have been seen before.
    pub(crate) commands: Vec<Comment>,
    pub(crate) pulls: Vec<IssueNumber>,
    /// Something has changed, and every kind of comment has been read.
    pub(crate) is_whole: bool,
    pub(crate) has_own_new_issue: bool,
    pub(crate) with_own_new_comments: BTreeSet<IssueNumber>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// One conditional read, unless it shows a change.
    Routine,
    /// Reads the comments whatever the list of issues says.
    Thorough,
    /// One read, of the comments on issues and pull requests.
    CommentsOnly,
}

pub(crate) async fn since(
    repository: &Repository,
    scanned: Timestamp,
    depth: Depth,
) -> Result<Activity> {
    let horizon = scanned - OVERLAP;
    let changed = match depth {
        Depth::CommentsOnly => Vec::new(),
        Depth::Routine | Depth::Thorough => repository.changed_since(horizon).await?,
    };
    if changed.is_empty() && depth == Depth::Routine {
        return Ok(Activity::default());
    }
    let pulls: Vec<_> = changed
        .iter()
        .filter(|item| item.is_pull)
        .map(|item| item.number)
        .collect();

    let mut posted = Vec::new();
    for pull in pulls.iter().take(MOST_REVIEWED) {
        // A review does not show whether it was edited, so only one that is new counts.
        let reviews = repository
            .reviews(*pull)
            .await
            .optional()?
            .unwrap_or_default();
        posted.extend(
            reviews
                .into_iter()
                .filter(|review| review.comment.created >= horizon),
        );
    }
    if !pulls.is_empty() || depth == Depth::Thorough {
        posted.extend(
            repository
                .comments_since(CommentKind::Line, horizon)
                .await?,
        );
    }
    posted.extend(
        repository
            .comments_since(CommentKind::Issue, horizon)
            .await?,
    );

    let own_new = posted
        .iter()
        .filter(|posted| posted.maker == Maker::Us && posted.comment.created >= horizon);
    Ok(Activity {
        pulls,
        is_whole: !changed.is_empty(),
        has_own_new_issue: changed
            .iter()
            .any(|item| item.maker == Maker::Us && item.created >= horizon),
        with_own_new_comments: own_new.map(|posted| posted.comment.issue).collect(),
        commands: posted
            .into_iter()
            .filter_map(crate::github::Posted::into_commands)
            .collect(),
    })
}
