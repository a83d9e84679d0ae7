//! The front page.

use std::collections::BTreeMap;

use askama::Template;
use jiff::Timestamp;
use serde::Serialize;
use undraft_policies::RepositoryName;
use undraft_workflows::{ReleaseState, ReleaseStatus};

use undraft_policies::ids::RepositoryId;

use super::{
    release::Summary,
    repository::{median_window, trouble},
};
use crate::{
    store::Known,
    web::page::{Prose, Span},
};

const PUBLICATIONS_SHOWN: usize = 8;

#[derive(Serialize, Template)]
#[template(path = "overview.html")]
pub(super) struct Overview {
    in_flight: Vec<Summary>,
    dormant: Vec<Summary>,
    published: Vec<Summary>,
    #[serde(rename = "median_window_seconds")]
    median_window: Option<Span>,
    repositories: Vec<Listed>,
    #[serde(skip)]
    may_sign_in: bool,
}

#[derive(Serialize)]
struct Listed {
    name: RepositoryName,
    private: bool,
    trouble: Option<Prose>,
}

impl Overview {
    pub(super) fn new(
        repositories: &BTreeMap<RepositoryId, Known>,
        under_way: &[(RepositoryId, ReleaseState)],
        published: &[(RepositoryId, ReleaseState)],
        may_sign_in: bool,
        now: Timestamp,
    ) -> Self {
        let summarise = |(id, release): &(RepositoryId, ReleaseState)| {
            let known = repositories
                .get(id)
                .filter(|known| known.parked.is_none())?;
            Some(Summary::new(known, release, now))
        };
        let (mut in_flight, mut dormant): (Vec<_>, Vec<_>) = under_way
            .iter()
            .filter_map(summarise)
            .partition(|release| release.state.is_in_flight());
        in_flight.sort_by_key(Summary::urgency);
        dormant.retain(|release| release.state == ReleaseStatus::Dormant);
        dormant.sort_by_key(Summary::path);
        let mut published: Vec<_> = published.iter().filter_map(summarise).collect();
        let median_window = median_window(&published);
        published.truncate(PUBLICATIONS_SHOWN);

        let list = |known: &Known| Listed {
            name: known.about.name.clone(),
            private: known.about.private,
            trouble: trouble(known),
        };
        let mut repositories: Vec<_> = repositories.values().map(list).collect();
        repositories.sort_by_key(|listed| listed.name.as_str().to_lowercase());
        Self {
            in_flight,
            dormant,
            published,
            median_window,
            repositories,
            may_sign_in,
        }
    }

    fn longest_window(&self) -> Option<Span> {
        self.in_flight
            .iter()
            .filter(|release| release.published.is_none())
            .filter_map(|release| release.window)
            .max()
    }
}
