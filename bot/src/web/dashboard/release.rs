//! One release: its line in a list, and its own page.

use askama::Template;
use jiff::Timestamp;
use serde::Serialize;
use undraft_policies::{CommitSha, Report, RepositoryName, Tag};
use undraft_workflows::{
    ReleaseState, ReleaseStatus, RepositoryState,
    release::{Event, Who},
    wording::status,
};

use super::timeline::Timeline;
use crate::{
    store::Known,
    web::page::{Moment, Prose, Span, word},
};

#[derive(Serialize)]
pub(super) struct Summary {
    pub(super) repository: RepositoryName,
    pub(super) tag: Tag,
    pub(super) state: ReleaseStatus,
    pub(super) tagged: Option<Moment>,
    pub(super) published: Option<Moment>,
    /// So far, or in all. Nothing before the tag, and for a release that nobody means to publish.
    #[serde(rename = "window_seconds")]
    pub(super) window: Option<Span>,
    pub(super) waiting: Option<Waiting>,
    pub(super) timeline: Timeline,
}

#[derive(Serialize)]
pub(super) struct Waiting {
    pub(super) what: Prose,
    how: Prose,
    who: Who,
    people: Vec<String>,
    since: Moment,
    #[serde(skip)]
    pub(super) on_whom: Prose,
}

#[derive(Serialize, Template)]
#[template(path = "release.html")]
pub(super) struct ReleasePage {
    #[serde(flatten)]
    release: Summary,
    commit: CommitSha,
    links: Vec<Link>,
    /// Why the bot is not working on the repository.
    trouble: Option<Prose>,
    report: Option<Report>,
    history: Vec<Event>,
}

#[derive(Serialize)]
struct Link {
    title: String,
    url: String,
}

impl Summary {
    pub(super) fn new(known: &Known, release: &ReleaseState, now: Timestamp) -> Self {
        let state = release.status();
        let waiting = release.wait().map(|wait| Waiting {
            what: Prose::sentence(&wait.reason.what),
            how: Prose::sentence(&wait.reason.how),
            who: wait.reason.who,
            people: if wait.reason.who == Who::Nobody {
                Vec::new()
            } else {
                wait.reason.people.clone()
            },
            since: Moment(wait.since),
            on_whom: Prose(status::who(&wait.reason)),
        });
        Self {
            repository: known.about.name.clone(),
            tag: release.tag().clone(),
            state,
            tagged: release.tagged().map(Moment),
            published: release.published().map(|published| Moment(published.at)),
            window: match state {
                ReleaseStatus::Dormant | ReleaseStatus::Abandoned => None,
                _ => release.window(now).map(Span),
            },
            waiting,
            timeline: Timeline::new(release, now),
        }
    }

    pub(super) fn path(&self) -> String {
        format!("/repositories/{}/{}", self.repository, self.tag)
    }

    /// For sorting: a release that harms users, and then the longest open window.
    pub(super) fn urgency(&self) -> impl Ord + use<> {
        (
            self.state != ReleaseStatus::Broken,
            std::cmp::Reverse(self.window),
            self.timeline.start,
        )
    }
}

impl ReleasePage {
    pub(super) fn new(
        known: &Known,
        stored: &RepositoryState,
        release: &ReleaseState,
        now: Timestamp,
    ) -> Self {
        Self {
            release: Summary::new(known, release, now),
            commit: release.commit().clone(),
            links: links(known, stored, release),
            trouble: super::repository::trouble(known),
            report: release.report().cloned(),
            history: release.events().to_vec(),
        }
    }
}

fn links(known: &Known, stored: &RepositoryState, release: &ReleaseState) -> Vec<Link> {
    let home = &known.about.url;
    let mut links = Vec::from_iter(match release.published() {
        Some(published) => Some(("Release".into(), published.url.clone())),
        None => release.draft().url.clone().map(|url| ("Draft".into(), url)),
    });
    links.extend(release.shown().checklist.map(|issue| {
        (
            format!("Checklist #{issue}"),
            format!("{home}/issues/{issue}"),
        )
    }));
    links.extend(
        release
            .last_run()
            .map(|run| ("Build".into(), format!("{home}/actions/runs/{run}"))),
    );
    let promotion = stored
        .policy_file()
        .into_policy()
        .and_then(|policy| policy.promotion);
    if let Some((promotion, site)) = promotion.zip(home.strip_suffix(known.about.name.as_str())) {
        let link = |pull| {
            (
                format!("Promotion #{pull}"),
                format!("{site}{}/pull/{pull}", promotion.repository()),
            )
        };
        links.extend(release.promotion().followed.iter().map(link));
    }
    links.push((
        format!("Commit {}", release.commit().short()),
        format!("{home}/commit/{}", release.commit()),
    ));
    links
        .into_iter()
        .map(|(title, url)| Link { title, url })
        .collect()
}
