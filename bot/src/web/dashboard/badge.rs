//! The status badge, for a README.

use askama::Template;
use undraft_workflows::ReleaseStatus;

use super::repository::RepositoryPage;

#[derive(Template)]
#[template(path = "badge.svg")]
pub(super) struct Badge {
    text: String,
    colour: &'static str,
}

impl Badge {
    /// The most urgent release in flight, or else the last one published.
    pub(super) fn new(repository: &RepositoryPage) -> Self {
        let Some(release) = repository
            .in_flight
            .first()
            .or(repository.published.first())
        else {
            return Self {
                text: "nothing in flight".into(),
                colour: "#656d76",
            };
        };
        let colour = match release.state {
            ReleaseStatus::Broken | ReleaseStatus::Stopped => "#c5283d",
            ReleaseStatus::Held => "#9a6200",
            ReleaseStatus::Published => "#18794e",
            _ => "#2563c9",
        };
        Self {
            text: format!("{} {}", release.tag, release.state.word()),
            colour,
        }
    }

    /// In pixels. The text is fitted to it, whatever the font.
    fn text_width(&self) -> usize {
        self.text.len() * 6
    }
}
