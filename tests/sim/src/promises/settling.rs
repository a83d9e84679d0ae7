//! The bot settles on one of each.

use std::collections::BTreeMap;

use super::is_wholly_by;
use crate::world::releases::Release;
use crate::world::repository::Repo;
use crate::world::{APP_LOGIN, World};

pub(super) fn duplicates(world: &World) -> Vec<String> {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for (repo, number) in &world.record.opened {
        let (repo, issue) = (&world.repos[*repo], &world.repos[*repo].issues[number]);
        let kind = match &issue.pull {
            None => format!("issue titled {:?}", issue.title),
            Some(pull) if issue.is_open() => format!("open pull request from {}", pull.head_branch),
            Some(_) => continue,
        };
        *counts
            .entry(format!("{}: left more than one {kind}", repo.full_name()))
            .or_default() += 1;
    }
    for repo in &world.repos {
        for (issue, tag, _) in super::telling::statuses(repo) {
            let fault = format!(
                "{}: left more than one status of {tag} on #{issue}",
                repo.full_name()
            );
            *counts.entry(fault).or_default() += 1;
        }
    }
    let repeated = counts
        .into_iter()
        .filter(|(_, count)| *count > 1)
        .map(|(message, _)| message);
    world
        .repos
        .iter()
        .flat_map(spare_drafts)
        .chain(repeated)
        .collect()
}

/// A duplicate is the App's to answer for only if it could have deleted it, and had no reason to keep it.
fn spare_drafts(repo: &Repo) -> Vec<String> {
    let mut by_tag: BTreeMap<&str, Vec<&Release>> = BTreeMap::new();
    for release in repo.releases.values() {
        by_tag.entry(&release.tag).or_default().push(release);
    }
    by_tag.retain(|_, releases| {
        let own: Vec<_> = releases
            .iter()
            .filter(|release| is_wholly_by(release, APP_LOGIN))
            .collect();
        own.len() > 1
            || (releases.len() > 1
                && own
                    .iter()
                    .any(|release| release.draft && release.assets.is_empty()))
    });
    by_tag
        .keys()
        .map(|tag| format!("{}: left more than one release for {tag}", repo.full_name()))
        .collect()
}
