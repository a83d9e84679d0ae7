//! Comments, reviews and reactions.

use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use undraft_policies::ids::{CommentId, IssueNumber};
use undraft_workflows::{
    commands::{self, Invocation, Reaction},
    github::{Comment, CommentKind, CommentLink, Maker},
};

use super::{Id, Optional, Repository, Result, User};

/// Any of GitHub's three kinds of comment, from the API or a webhook.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct WireComment {
    id: CommentId,
    user: Option<User>,
    body: Option<String>,
    /// A review that is still pending has none.
    #[serde(alias = "submitted_at")]
    created_at: Option<Timestamp>,
    updated_at: Option<Timestamp>,
    #[serde(alias = "pull_request_url")]
    issue_url: Option<String>,
}

/// Anybody's comment.
pub(crate) struct Posted {
    pub(crate) comment: Comment,
    pub(crate) maker: Maker,
}

impl Posted {
    pub(crate) fn is_by_a_workflow(&self) -> bool {
        self.comment.author == "github-actions[bot]"
    }

    /// Nothing unless a person wrote commands in it. After an edit, only a stop counts.
    pub(crate) fn into_commands(self) -> Option<Comment> {
        if self.maker != Maker::Person {
            return None;
        }
        let invocations = commands::parse(&self.comment.body);
        let counts = match self.comment.edited {
            Some(_) => invocations.iter().any(Invocation::is_stop),
            None => !invocations.is_empty(),
        };
        counts.then_some(self.comment)
    }
}

impl WireComment {
    /// The commands in a webhook that arrives `now`.
    pub(crate) fn delivered(
        self,
        kind: CommentKind,
        is_edit: bool,
        now: Timestamp,
    ) -> Option<Comment> {
        let maker = User::maker(self.user.as_ref());
        let mut comment = self.convert(kind)?;
        comment.delivered = Some(now);
        if is_edit {
            // A review has no date of its edit.
            comment.edited = comment.edited.or(Some(now));
        } else if let Some(submitted) = comment.edited.take() {
            // A line comment is older than the review that submits it, and that is no edit.
            comment.created = submitted;
        }
        Posted { comment, maker }.into_commands()
    }

    fn convert(self, kind: CommentKind) -> Option<Comment> {
        let created = self.created_at?;
        Some(Comment {
            kind,
            id: self.id,
            issue: IssueNumber(self.issue_url?.rsplit('/').next()?.parse().ok()?),
            author: self.user?.login,
            body: self.body?,
            created,
            edited: self.updated_at.filter(|updated| *updated > created),
            delivered: None,
        })
    }
}

impl Repository {
    /// The whole repository's comments of one kind that were written or edited since `horizon`.
    pub(crate) async fn comments_since(
        &self,
        kind: CommentKind,
        horizon: Timestamp,
    ) -> Result<Vec<Posted>> {
        let path = if kind == CommentKind::Line {
            "pulls/comments"
        } else {
            "issues/comments"
        };
        let changed = |comment: &WireComment| comment.updated_at.unwrap_or(Timestamp::MAX);
        Ok(self.convert_comments(self.list_since(path, &[], horizon, changed).await?, kind))
    }

    /// Oldest first.
    pub(crate) async fn comments_on(&self, issue: IssueNumber) -> Result<Vec<Posted>> {
        let comments = self.list(&format!("issues/{issue}/comments"), &[]).await?;
        Ok(self.convert_comments(comments, CommentKind::Issue))
    }

    pub(crate) async fn reviews(&self, pull: IssueNumber) -> Result<Vec<Posted>> {
        let reviews = self.list(&format!("pulls/{pull}/reviews"), &[]).await?;
        Ok(self.convert_comments(reviews, CommentKind::Review))
    }

    /// A comment as GitHub has it now. Nothing if it is gone.
    pub(crate) async fn comment_now(&self, link: &CommentLink) -> Result<Option<Comment>> {
        let path = match link.kind {
            CommentKind::Issue => format!("issues/comments/{}", link.id),
            CommentKind::Line => format!("pulls/comments/{}", link.id),
            CommentKind::Review | CommentKind::Merge => {
                let reviews = self
                    .reviews(link.issue)
                    .await
                    .optional()?
                    .unwrap_or_default();
                return Ok(reviews
                    .into_iter()
                    .map(|review| review.comment)
                    .find(|review| review.id == link.id));
            }
        };
        let comment = self.get_named::<WireComment>(&path).await.optional()?;
        Ok(comment.and_then(|comment| WireComment::clone(&comment).convert(link.kind)))
    }

    /// Our own comment that ends in `marker`.
    pub(crate) async fn our_comment(
        &self,
        issue: IssueNumber,
        marker: &str,
    ) -> Result<Option<Comment>> {
        let ours = self
            .comments_on(issue)
            .await?
            .into_iter()
            .filter(|posted| posted.maker == Maker::Us);
        Ok(ours
            .map(|posted| posted.comment)
            .find(|comment| comment.body.trim_end().ends_with(marker)))
    }

    pub(crate) async fn comment(&self, issue: IssueNumber, body: &str) -> Result<CommentId> {
        Ok(self
            .post::<Id<_>>(&format!("issues/{issue}/comments"), json!({ "body": body }))
            .await?
            .id)
    }

    /// Posts a comment unless one of ours already ends in `marker`.
    pub(crate) async fn comment_once(
        &self,
        issue: IssueNumber,
        marker: &str,
        body: &str,
    ) -> Result<()> {
        if self.our_comment(issue, marker).await?.is_none() {
            self.comment(issue, &format!("{body}\n\n{marker}")).await?;
        }
        Ok(())
    }

    pub(crate) async fn edit_comment(&self, id: CommentId, body: &str) -> Result<()> {
        self.patch::<IgnoredAny>(&format!("issues/comments/{id}"), json!({ "body": body }))
            .await
            .map(drop)
    }

    pub(crate) async fn delete_comment(&self, id: CommentId) -> Result<()> {
        self.delete(&format!("issues/comments/{id}")).await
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
        if given.iter().any(|given| {
            self.maker(given.user.as_ref()) == Maker::Us && given.content == json!(reaction)
        }) {
            return Ok(());
        }
        self.post::<IgnoredAny>(&path, json!({ "content": reaction }))
            .await
            .map(drop)
    }

    fn convert_comments(&self, comments: Vec<WireComment>, kind: CommentKind) -> Vec<Posted> {
        let convert = |comment: WireComment| {
            let maker = self.maker(comment.user.as_ref());
            Some(Posted {
                comment: comment.convert(kind)?,
                maker,
            })
        };
        comments.into_iter().filter_map(convert).collect()
    }
}
