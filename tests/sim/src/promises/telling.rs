//! A verified release is published promptly, whoever else is in the way, and what the bot shows is true.

use jiff::Timestamp;

use crate::world::repository::Repo;
use crate::world::{APP_LOGIN, RepoKey, World};

const STATUS_MARKER: &str = "<!-- undraft:status ";

/// A scenario knows that nothing more is needed for a release.
pub(crate) struct Deadline {
    pub(crate) repo: RepoKey,
    pub(crate) tag: String,
    pub(crate) at: Timestamp,
}

pub(super) fn missed_deadlines(world: &World) -> Vec<String> {
    let mut faults = Vec::new();
    for Deadline { repo, tag, at } in &world.record.deadlines {
        let repo = &world.repos[*repo];
        let published = repo.published(tag).and_then(|release| release.published_at);
        if published.unwrap_or(world.now()) > *at {
            faults.push(format!(
                "{}: had not published {tag} by {at}",
                repo.full_name()
            ));
        }
    }
    faults
}

/// Each status comment of the App, as its issue, its tag and its first line.
pub(super) fn statuses(repo: &Repo) -> impl Iterator<Item = (u64, &str, &str)> {
    let own = repo.comments.values().filter(|it| it.author == APP_LOGIN);
    own.filter_map(|comment| {
        let (text, marker) = comment.body.rsplit_once(STATUS_MARKER)?;
        Some((
            comment.issue,
            marker.split(' ').next()?,
            text.lines().next()?,
        ))
    })
}

/// The status comments that are wrong about whether their release is published.
pub(crate) fn false_statuses(repo: &Repo) -> Vec<String> {
    let mut faults = Vec::new();
    for (_, tag, headline) in statuses(repo) {
        let is_false = match repo.published(tag) {
            Some(_) => headline.contains("is waiting"),
            None => headline.contains("is published"),
        };
        if is_false {
            faults.push(format!(
                "{}: shows what is not true: {headline}",
                repo.full_name()
            ));
        }
    }
    faults
}
