//! One release: its line in a list, and its own page.

use askama::Template;
use jiff::Timestamp;
use serde::Serialize;
use undraft_policies::{CommitSha, Policy, Report, RepositoryName, Tag};
use undraft_workflows::{Event, Ledger, Record, Standing, Who, wording::status};

use super::timeline::Timeline;
use crate::{
    store::Known,
    web::page::{Moment, Prose, Span, word},
};

#[derive(Serialize)]
pub(super) struct Summary {
    pub(super) repository: RepositoryName,
    pub(super) tag: Tag,
    pub(super) state: Standing,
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
    pub(super) fn new(known: &Known, record: &Record, now: Timestamp) -> Self {
        let state = Standing::of(record);
        let waiting = record.stall().map(|stall| Waiting {
            what: Prose::sentence(&stall.wait.what),
            how: Prose::sentence(&stall.wait.how),
            who: stall.wait.who,
            people: if stall.wait.who == Who::Nobody {
                Vec::new()
            } else {
                stall.wait.people.clone()
            },
            since: Moment(stall.since),
            on_whom: Prose(status::who(&stall.wait)),
        });
        Self {
            repository: known.about.name.clone(),
            tag: record.tag.clone(),
            state,
            tagged: record.tagged.map(Moment),
            published: record
                .published
                .as_ref()
                .map(|published| Moment(published.at)),
            window: record
                .window(now)
                .filter(|_| !matches!(state, Standing::Dormant | Standing::Abandoned))
                .map(Span),
            waiting,
            timeline: Timeline::new(record, now),
        }
    }

    pub(super) fn path(&self) -> String {
        format!("/repositories/{}/{}", self.repository, self.tag)
    }

    /// For sorting: a release that harms users, and then the longest open window.
    pub(super) fn urgency(&self) -> impl Ord + use<> {
        (
            self.state != Standing::Broken,
            std::cmp::Reverse(self.window),
            self.timeline.start,
        )
    }
}

impl ReleasePage {
    pub(super) fn new(known: &Known, ledger: &Ledger, record: &Record, now: Timestamp) -> Self {
        Self {
            release: Summary::new(known, record, now),
            commit: record.commit.clone(),
            links: links(known, ledger, record),
            trouble: super::repository::trouble(known),
            report: record.report.clone(),
            history: record.decisions.log.clone(),
        }
    }
}

fn links(known: &Known, ledger: &Ledger, record: &Record) -> Vec<Link> {
    let home = &known.about.url;
    let mut links = Vec::from_iter(match &record.published {
        Some(published) => Some(("Release".into(), published.url.clone())),
        None => record.draft.url.clone().map(|url| ("Draft".into(), url)),
    });
    links.extend(record.shown.checklist.map(|issue| {
        (
            format!("Checklist #{issue}"),
            format!("{home}/issues/{issue}"),
        )
    }));
    links.extend(
        record
            .build
            .run
            .map(|run| ("Build".into(), format!("{home}/actions/runs/{run}"))),
    );
    let promotion = ledger
        .policy
        .as_deref()
        .and_then(|text| Policy::parse(text).ok()?.promotion);
    if let Some((promotion, site)) = promotion.zip(home.strip_suffix(known.about.name.as_str())) {
        let link = |pull| {
            (
                format!("Promotion #{pull}"),
                format!("{site}{}/pull/{pull}", promotion.repository()),
            )
        };
        links.extend(record.promotion.followed.iter().map(link));
    }
    links.push((
        format!("Commit {}", record.commit.short()),
        format!("{home}/commit/{}", record.commit),
    ));
    links
        .into_iter()
        .map(|(title, url)| Link { title, url })
        .collect()
}
