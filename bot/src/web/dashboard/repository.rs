//! The page of one repository.

use std::collections::BTreeMap;

use askama::Template;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use undraft_policies::{
    RepositoryName, Tag,
    audit::{Audit, Outcome},
};
use undraft_workflows::{ReleaseState, RepositoryState};

use super::{release::Summary, timeline::Bar};
use crate::{
    store::Known,
    web::page::{Moment, Prose, Span, word},
};

const WINDOWS_CHARTED: usize = 30;

#[derive(Serialize, Template)]
#[template(path = "repository.html")]
pub(super) struct RepositoryPage {
    name: RepositoryName,
    url: String,
    private: bool,
    trouble: Option<Prose>,
    pub(super) in_flight: Vec<Summary>,
    /// Newest first.
    pub(super) published: Vec<Summary>,
    /// Dormant or abandoned.
    set_aside: Vec<Summary>,
    #[serde(rename = "median_window_seconds")]
    median_window: Option<Span>,
    audit: Option<Audit>,
    policy: Option<String>,
    policy_error: Option<Prose>,
}

impl RepositoryPage {
    pub(super) fn new(
        known: &Known,
        stored: &RepositoryState,
        releases: &BTreeMap<Tag, ReleaseState>,
        now: Timestamp,
    ) -> Self {
        let those = |wanted: fn(&Summary) -> bool| -> Vec<_> {
            releases
                .values()
                .rev()
                .map(|release| Summary::new(known, release, now))
                .filter(wanted)
                .collect()
        };
        let mut in_flight = those(|release| release.state.is_in_flight());
        in_flight.sort_by_key(Summary::urgency);
        let mut published = those(|release| release.published.is_some());
        published.sort_by_key(|release| std::cmp::Reverse(release.published));
        let file = stored.policy_file();
        let policy = file.text().map(String::from);
        let error = file.into_error();
        Self {
            name: known.about.name.clone(),
            url: known.about.url.clone(),
            private: known.about.private,
            trouble: trouble(known),
            in_flight,
            median_window: median_window(&published),
            published,
            set_aside: those(|release| {
                !release.state.is_in_flight() && release.published.is_none()
            }),
            audit: stored.audit().cloned(),
            policy,
            policy_error: error.map(|error| {
                Prose(format!(
                    "Line {}: {} {}",
                    error.line, error.message, error.hint
                ))
            }),
        }
    }

    /// The latest windows, each against the longest of them.
    fn chart(&self) -> Vec<(&Summary, Span, Bar)> {
        let windows = || {
            self.published
                .iter()
                .filter_map(|one| Some((one, one.window?)))
                .take(WINDOWS_CHARTED)
        };
        let longest = windows()
            .map(|(_, window)| window.0)
            .max()
            .unwrap_or_default();
        windows()
            .map(|(release, window)| {
                (
                    release,
                    window,
                    Bar::new(SignedDuration::ZERO, window.0, longest),
                )
            })
            .collect()
    }
}

/// A consumer's outcome, in the words of a gate.
fn status(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Gets { .. } => "pass",
        Outcome::Fails { .. } => "fail",
        Outcome::Unsupported { .. } => "skipped",
        Outcome::Unknown { .. } => "unknown",
    }
}

pub(super) fn trouble(known: &Known) -> Option<Prose> {
    let parked = known
        .parked
        .as_ref()
        .map(|why| format!("Nothing is done here, because {why}"));
    let failing = || {
        known
            .trouble
            .as_ref()
            .map(|why| format!("The last pass failed, and is tried again: {why}"))
    };
    parked.or_else(failing).as_deref().map(Prose::sentence)
}

pub(super) fn median_window(published: &[Summary]) -> Option<Span> {
    let mut windows: Vec<_> = published
        .iter()
        .filter_map(|release| release.window)
        .collect();
    windows.sort();
    let below = windows.get(windows.len().checked_sub(1)? / 2)?;
    let above = windows.get(windows.len() / 2)?;
    Some(Span((below.0 + above.0) / 2))
}
