//! Issues, comments and reactions.

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::json;
use undraft_workflows::{
    commands::{self, Reaction},
    situation::Issue,
};

use super::{Id, Optional, Repository, Result, User};

/// A comment that holds commands. It is stored as JSON until it has been answered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Comment {
    pub(crate) kind: CommentKind,
    pub(crate) id: u64,
    pub(crate) issue: u64,
    pub(crate) author: String,
    pub(crate) body: String,
    pub(crate) created: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum CommentKind {
    Issue,
    Review,
    /// On a line of a pull request's diff.
    Line,
    /// The merge of a notes file, which in tag-last stands for `/release start`.
    Merge,
}

/// Any of GitHub's three kinds of comment, from the API or a webhook.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct WireComment {
    id: u64,
    user: Option<User>,
    body: Option<String>,
    /// A review that is still pending has none.
    #[serde(alias = "submitted_at")]
    created_at: Option<Timestamp>,
    updated_at: Option<Timestamp>,
    #[serde(alias = "pull_request_url")]
    issue_url: Option<String>,
}

/// An issue or pull request that has changed.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Activity {
    pub(crate) number: u64,
    pub(crate) updated_at: Timestamp,
    pub(crate) pull_request: Option<IgnoredAny>,
}

#[derive(Clone, Deserialize)]
struct WireIssue {
    number: u64,
    title: String,
    body: Option<String>,
    state: String,
    user: Option<User>,
    pull_request: Option<IgnoredAny>,
}

impl Comment {
    /// Tells this comment from all others of its repository.
    pub(crate) fn key(&self) -> String {
        format!("{:?}-{}", self.kind, self.id).to_lowercase()
    }
}

impl WireComment {
    /// As a webhook brings it. A line comment is older than the review that submits it, and that is no edit.
    pub(crate) fn fresh(self) -> Self {
        Self {
            created_at: self.updated_at.or(self.created_at),
            ..self
        }
    }

    /// Nothing unless a person wrote commands in it, and nobody has edited it since.
    pub(crate) fn commands(self, kind: CommentKind) -> Option<Comment> {
        let (author, body, created) = (
            self.user.filter(|user| user.kind != "Bot")?,
            self.body?,
            self.created_at?,
        );
        let issue = self.issue_url?.rsplit('/').next()?.parse().ok()?;
        let unedited = self.updated_at.is_none_or(|updated| updated <= created);
        (unedited && !commands::parse(&body).is_empty()).then_some(Comment {
            kind,
            id: self.id,
            issue,
            author: author.login,
            body,
            created,
        })
    }
}

impl Repository {
    pub(crate) async fn activity(&self, since: Timestamp) -> Result<Vec<Activity>> {
        self.list(
            "issues",
            &[
                ("state", "all"),
                ("sort", "updated"),
                ("since", &since.to_string()),
            ],
        )
        .await
    }

    /// Nothing for a pull request, or an issue that was deleted.
    pub(crate) async fn issue(&self, number: u64) -> Result<Option<Issue>> {
        let issue = self
            .get::<WireIssue>(&format!("issues/{number}"), &[])
            .await
            .optional()?;
        // A transferred issue redirects to another repository's, under another number.
        Ok(issue
            .filter(|issue| issue.number == number)
            .and_then(|issue| self.convert_issue(&issue)))
    }

    /// The open issues, and all that we opened.
    pub(crate) async fn issues(&self) -> Result<Vec<Issue>> {
        let mut issues = self.list::<WireIssue>("issues", &[]).await?;
        if let Some(creator) = self.identity.as_deref() {
            issues.extend(
                self.list::<WireIssue>("issues", &[("state", "closed"), ("creator", creator)])
                    .await?,
            );
        }
        Ok(issues
            .iter()
            .filter_map(|issue| self.convert_issue(issue))
            .collect())
    }

    pub(crate) async fn our_issues(&self) -> Result<Vec<Issue>> {
        let query = [
            ("state", "all"),
            ("creator", self.identity.as_deref().unwrap_or_default()),
        ];
        let issues = self.list::<WireIssue>("issues", &query).await?;
        Ok(issues
            .iter()
            .filter_map(|issue| self.convert_issue(issue))
            .filter(|issue| issue.ours)
            .collect())
    }

    /// The texts of our own comments, oldest first.
    pub(crate) async fn our_comments(&self, issue: u64) -> Result<Vec<String>> {
        let comments = self
            .list::<WireComment>(&format!("issues/{issue}/comments"), &[])
            .await?;
        Ok(comments
            .into_iter()
            .filter(|each| self.is_us(each.user.as_ref()))
            .filter_map(|each| each.body)
            .collect())
    }

    pub(crate) async fn reopen_issue(&self, number: u64) -> Result<()> {
        self.patch::<IgnoredAny>(&format!("issues/{number}"), json!({ "state": "open" }))
            .await
            .map(drop)
    }

    pub(crate) async fn open_issue(&self, title: &str, body: &str) -> Result<u64> {
        Ok(self
            .post::<WireIssue>("issues", json!({ "title": title, "body": body }))
            .await?
            .number)
    }

    pub(crate) async fn close_issue(&self, number: u64) -> Result<()> {
        self.patch::<IgnoredAny>(&format!("issues/{number}"), json!({ "state": "closed" }))
            .await
            .map(drop)
    }

    /// The commands in the whole repository's comments of one kind.
    pub(crate) async fn commands_since(
        &self,
        kind: CommentKind,
        since: Timestamp,
    ) -> Result<Vec<Comment>> {
        let path = if kind == CommentKind::Line {
            "pulls/comments"
        } else {
            "issues/comments"
        };
        let query = [
            ("sort", "created"),
            ("direction", "desc"),
            ("since", &since.to_string()),
        ];
        Ok(self
            .list::<WireComment>(path, &query)
            .await?
            .into_iter()
            .filter_map(|comment| comment.commands(kind))
            .collect())
    }

    pub(crate) async fn commands_on(&self, issue: u64) -> Result<Vec<Comment>> {
        let comments = self
            .list::<WireComment>(&format!("issues/{issue}/comments"), &[])
            .await?;
        Ok(comments
            .into_iter()
            .filter_map(|comment| comment.commands(CommentKind::Issue))
            .collect())
    }

    pub(crate) async fn commands_in_reviews(&self, pull: u64) -> Result<Vec<Comment>> {
        let reviews = self
            .list::<WireComment>(&format!("pulls/{pull}/reviews"), &[])
            .await?;
        Ok(reviews
            .into_iter()
            .filter_map(|review| review.commands(CommentKind::Review))
            .collect())
    }

    /// Our own comment that ends in `marker`, with its text.
    pub(crate) async fn our_comment(
        &self,
        issue: u64,
        marker: &str,
    ) -> Result<Option<(u64, String)>> {
        let comments = self
            .list::<WireComment>(&format!("issues/{issue}/comments"), &[])
            .await?;
        let mut ours = comments
            .into_iter()
            .filter(|comment| self.is_us(comment.user.as_ref()));
        Ok(ours.find_map(|comment| {
            Some((
                comment.id,
                comment
                    .body
                    .filter(|body| body.trim_end().ends_with(marker))?,
            ))
        }))
    }

    pub(crate) async fn comment(&self, issue: u64, body: &str) -> Result<u64> {
        Ok(self
            .post::<Id>(&format!("issues/{issue}/comments"), json!({ "body": body }))
            .await?
            .id)
    }

    /// Posts a comment unless one of ours already ends in `marker`.
    pub(crate) async fn comment_once(&self, issue: u64, marker: &str, body: &str) -> Result<()> {
        if self.our_comment(issue, marker).await?.is_none() {
            self.comment(issue, &format!("{body}\n\n{marker}")).await?;
        }
        Ok(())
    }

    pub(crate) async fn edit_comment(&self, id: u64, body: &str) -> Result<()> {
        self.patch::<IgnoredAny>(&format!("issues/comments/{id}"), json!({ "body": body }))
            .await
            .map(drop)
    }

    /// The REST API has no reactions for reviews.
    pub(crate) async fn react(&self, comment: &Comment, reaction: Reaction) -> Result<()> {
        #[derive(Clone, Deserialize)]
        struct Given {
            user: Option<User>,
            content: serde_json::Value,
        }
        let path = match comment.kind {
            CommentKind::Issue => format!("issues/comments/{}/reactions", comment.id),
            CommentKind::Line => format!("pulls/comments/{}/reactions", comment.id),
            CommentKind::Review | CommentKind::Merge => return Ok(()),
        };
        let given = self.list::<Given>(&path, &[]).await?;
        if given
            .iter()
            .any(|given| self.is_us(given.user.as_ref()) && given.content == json!(reaction))
        {
            return Ok(());
        }
        self.post::<IgnoredAny>(&path, json!({ "content": reaction }))
            .await
            .map(drop)
    }

    fn convert_issue(&self, issue: &WireIssue) -> Option<Issue> {
        issue.pull_request.is_none().then(|| Issue {
            number: issue.number,
            title: issue.title.clone(),
            body: issue.body.clone().unwrap_or_default(),
            author: issue.user.clone().unwrap_or_default().login,
            open: issue.state == "open",
            ours: self.is_us(issue.user.as_ref()),
        })
    }
}
