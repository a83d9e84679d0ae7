//! Issues.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use undraft_policies::ids::IssueNumber;
use undraft_workflows::github::{Issue, Maker};

use super::{Label, Optional, Repository, Result, User};

/// In a repository with more open issues than this, the search for a checklist takes another way.
const MOST_LISTED: usize = 1000;
const RECENTLY: SignedDuration = SignedDuration::from_hours(14 * 24);

/// An issue or pull request that has changed.
pub(crate) struct Changed {
    pub(crate) number: IssueNumber,
    pub(crate) is_pull: bool,
    pub(crate) created: Timestamp,
    pub(crate) maker: Maker,
}

#[derive(Clone, Deserialize)]
struct WireChange {
    number: IssueNumber,
    user: Option<User>,
    created_at: Timestamp,
    updated_at: Timestamp,
    pull_request: Option<IgnoredAny>,
}

#[derive(Clone, Deserialize)]
struct WireIssue {
    number: IssueNumber,
    title: String,
    body: Option<String>,
    state: String,
    user: Option<User>,
    #[serde(default)]
    labels: Vec<Label>,
    pull_request: Option<IgnoredAny>,
}

impl Repository {
    /// The most recently changed first.
    pub(crate) async fn changed_since(&self, horizon: Timestamp) -> Result<Vec<Changed>> {
        let query = [("state", "all")];
        let items = self
            .list_since("issues", &query, horizon, |item: &WireChange| {
                item.updated_at
            })
            .await?;
        let convert = |item: WireChange| Changed {
            number: item.number,
            is_pull: item.pull_request.is_some(),
            created: item.created_at,
            maker: self.maker(item.user.as_ref()),
        };
        Ok(items.into_iter().map(convert).collect())
    }

    /// Nothing for a pull request, or an issue that was deleted.
    pub(crate) async fn issue(&self, number: IssueNumber) -> Result<Option<Issue>> {
        let issue = self
            .get_named::<WireIssue>(&format!("issues/{number}"))
            .await
            .optional()?;
        // A transferred issue redirects to another repository's, under another number.
        Ok(issue
            .filter(|issue| issue.number == number)
            .and_then(|issue| self.convert_issue(&issue)))
    }

    /// The most recently changed first, and whether those are all.
    pub(crate) async fn open_issues(&self, creator: Option<&str>) -> Result<(Vec<Issue>, bool)> {
        let mut query = vec![("sort", "updated")];
        query.extend(creator.map(|login| ("creator", login)));
        self.some_issues(&query).await
    }

    pub(crate) async fn recently_closed_issues(&self) -> Result<Vec<Issue>> {
        let since = (self.now() - RECENTLY)
            .strftime("%Y-%m-%dT00:00:00Z")
            .to_string();
        Ok(self
            .some_issues(&[("state", "closed"), ("sort", "updated"), ("since", &since)])
            .await?
            .0)
    }

    /// The newest first.
    pub(crate) async fn our_issues(&self) -> Result<Vec<Issue>> {
        let query = [
            ("state", "all"),
            ("creator", self.identity.as_deref().unwrap_or_default()),
        ];
        let (mut issues, _) = self.some_issues(&query).await?;
        issues.retain(|issue| issue.maker == Maker::Us);
        Ok(issues)
    }

    pub(crate) async fn open_issue(&self, title: &str, body: &str) -> Result<IssueNumber> {
        Ok(self
            .post::<WireIssue>("issues", json!({ "title": title, "body": body }))
            .await?
            .number)
    }

    pub(crate) async fn set_issue_body(&self, number: IssueNumber, body: &str) -> Result<()> {
        self.edit_issue(number, json!({ "body": body })).await
    }

    pub(crate) async fn close_issue(&self, number: IssueNumber) -> Result<()> {
        self.edit_issue(number, json!({ "state": "closed" })).await
    }

    pub(crate) async fn close_as_duplicate(
        &self,
        number: IssueNumber,
        of: IssueNumber,
    ) -> Result<()> {
        self.edit_issue(
            number,
            json!({ "state": "closed", "title": format!("Duplicate of #{of} (#{number})") }),
        )
        .await
    }

    pub(crate) async fn reopen_issue(&self, number: IssueNumber) -> Result<()> {
        self.edit_issue(number, json!({ "state": "open" })).await
    }

    async fn edit_issue(&self, number: IssueNumber, fields: Value) -> Result<()> {
        self.patch::<IgnoredAny>(&format!("issues/{number}"), fields)
            .await
            .map(drop)
    }

    async fn some_issues(&self, query: &[(&str, &str)]) -> Result<(Vec<Issue>, bool)> {
        let url = self.url("issues", query);
        let listed = self
            .github
            .list_until(url, Vec::<WireIssue>::as_slice, |all| {
                all.len() >= MOST_LISTED
            })
            .await?;
        let issues = listed
            .items
            .iter()
            .filter_map(|issue| self.convert_issue(issue));
        Ok((issues.collect(), listed.is_whole))
    }

    fn convert_issue(&self, issue: &WireIssue) -> Option<Issue> {
        issue.pull_request.is_none().then(|| Issue {
            number: issue.number,
            title: issue.title.clone(),
            body: issue.body.clone().unwrap_or_default(),
            author: issue.user.clone().unwrap_or_default().login,
            maker: self.maker(issue.user.as_ref()),
            labels: issue
                .labels
                .iter()
                .map(|label| label.name.clone())
                .collect(),
            open: issue.state == "open",
        })
    }
}
