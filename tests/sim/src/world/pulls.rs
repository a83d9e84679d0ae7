//! Pull requests and reviews.

use jiff::Timestamp;
use serde_json::json;

use super::issues::{Issue, IssueFields, IssueState};
use super::{RepoKey, World};
use crate::wire::{Outcome, Response};

/// What a pull request has beyond an issue.
#[derive(Clone, Debug, Default)]
pub struct Pull {
    pub head_branch: String,
    pub head_sha: String,
    pub base_branch: String,
    pub draft: bool,
    pub merged_at: Option<Timestamp>,
    pub merge_commit: Option<String>,
    pub reviews: Vec<Review>,
    pub(crate) head_repo: RepoKey,
    /// The base branch's head, up to the moment of closing.
    pub(crate) base_sha: String,
}

/// A submitted review.
#[derive(Clone, Debug)]
pub struct Review {
    pub id: u64,
    pub author: String,
    /// `APPROVED`, `CHANGES_REQUESTED` or `COMMENTED`.
    pub state: String,
    pub body: String,
    pub commit: String,
    pub submitted_at: Timestamp,
}

impl World {
    /// Takes the two branches, the head repository and `draft` from `pull`.
    pub(crate) fn open_pull(
        &mut self,
        repo: RepoKey,
        fields: IssueFields,
        mut pull: Pull,
        actor: &str,
    ) -> Outcome<u64> {
        let head_of = |repo: RepoKey, branch, field| {
            self.repos[repo]
                .branch(branch)
                .cloned()
                .ok_or_else(|| Response::invalid("PullRequest", field, "invalid"))
        };
        pull.head_sha = head_of(pull.head_repo, &pull.head_branch, "head")?;
        pull.base_sha = head_of(repo, &pull.base_branch, "base")?;
        let is_same = |other: &Pull| {
            (other.head_repo, &other.head_branch, &other.base_branch)
                == (pull.head_repo, &pull.head_branch, &pull.base_branch)
        };
        if self.repos[repo]
            .issues
            .values()
            .any(|issue| issue.is_open() && issue.pull.as_ref().is_some_and(is_same))
        {
            let owner = &self.repos[pull.head_repo].owner;
            let message = format!(
                "A pull request already exists for {owner}:{}.",
                pull.head_branch
            );
            return Err(Response::invalid_because("PullRequest", "head", &message));
        }
        if self.git.contains(&pull.base_sha, &pull.head_sha) {
            let message = format!(
                "No commits between {} and {}",
                pull.base_branch, pull.head_branch
            );
            return Err(Response::invalid_because("PullRequest", "head", &message));
        }
        Ok(self.open_issue(repo, fields, Some(pull), actor))
    }

    /// Keeps open pull requests in step with a branch that moved, and closes them when it is deleted.
    pub(crate) fn follow_branch(
        &mut self,
        moved: RepoKey,
        branch: &str,
        sha: Option<&str>,
        actor: &str,
    ) {
        let now = self.now();
        for repo in [Some(moved), self.repos[moved].parent]
            .into_iter()
            .flatten()
        {
            let mut affected = Vec::new();
            for issue in self.repos[repo]
                .issues
                .values_mut()
                .filter(|issue| issue.is_open())
            {
                let Issue {
                    pull: Some(pull),
                    number,
                    updated_at,
                    ..
                } = issue
                else {
                    continue;
                };
                if pull.head_repo == moved && pull.head_branch == branch {
                    affected.push((*number, pull.head_sha.clone()));
                    if let Some(sha) = sha {
                        sha.clone_into(&mut pull.head_sha);
                        *updated_at = now;
                    }
                } else if let Some(sha) = sha
                    && (repo, pull.base_branch.as_str()) == (moved, branch)
                {
                    sha.clone_into(&mut pull.base_sha);
                }
            }
            for (number, before) in affected {
                // GitHub also closes a pull request whose branch is reset to have nothing new.
                let base = self.repos[repo].issues[&number]
                    .pull
                    .as_ref()
                    .map_or("", |pull| &pull.base_sha);
                if sha.is_some_and(|sha| !self.git.contains(base, sha)) {
                    let payload = json!({"action": "synchronize", "before": before, "after": sha});
                    self.announce_issue(repo, number, payload, actor);
                } else {
                    let close = IssueFields {
                        state: Some(IssueState::Closed),
                        ..IssueFields::default()
                    };
                    _ = self.edit_issue(repo, number, close, actor);
                }
            }
        }
    }

    /// Gives the merge commit, or nothing for a pull request that is closed or conflicts.
    pub(crate) fn merge_pull(&mut self, repo: RepoKey, number: u64, actor: &str) -> Option<String> {
        let issue = self.repos[repo]
            .issues
            .get(&number)
            .filter(|issue| issue.is_open())?;
        let message = format!("Merge pull request #{number}\n\n{}", issue.title);
        let mut pull = issue.pull.clone()?;
        let sha = self.merge_into(repo, &pull.base_branch, &pull.head_sha, &message, actor)?;
        (pull.merged_at, pull.merge_commit) = (Some(self.now()), Some(sha.clone()));
        self.repos[repo].issues.get_mut(&number)?.pull = Some(pull);
        let close = IssueFields {
            state: Some(IssueState::Closed),
            ..IssueFields::default()
        };
        self.edit_issue(repo, number, close, actor)
            .ok()
            .map(|()| sha)
    }
}
