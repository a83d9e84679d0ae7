//! The releases of other repositories that a release waits for.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use undraft_policies::{Fact, RepositoryName, Tag, Wanted, facts::Companion};

use crate::github::{GitHub, Repository, Result};

/// How many unpublished releases are followed in search of a cycle.
const MAX_FOLLOWED: usize = 16;

type Release = (RepositoryName, Tag);

/// A folder belongs to no repository, so it has no `waiter` and is in no cycle.
pub(crate) async fn look_up(
    github: &GitHub,
    waiter: Option<&Release>,
    wanted: &Wanted,
) -> BTreeMap<Release, Fact<Companion>> {
    let mut facts = BTreeMap::new();
    for companion in &wanted.companions {
        let fact = state(github, waiter, companion)
            .await
            .unwrap_or_else(|error| Fact::Unknown(error.to_string()));
        facts.insert(companion.clone(), fact);
    }
    facts
}

async fn state(
    github: &GitHub,
    waiter: Option<&Release>,
    companion: &Release,
) -> Result<Fact<Companion>> {
    if is_published(github, companion).await? {
        return Ok(Fact::Present(Companion::Published));
    }
    let Some((our_name, our_tag)) = waiter else {
        return Ok(Fact::Absent);
    };
    let mut seen = BTreeSet::from([companion.clone()]);
    let mut paths = VecDeque::from([(companion.clone(), Vec::new())]);
    while let Some((release, mut path)) = paths.pop_front() {
        path.push(release.clone());
        if release.0.as_str().eq_ignore_ascii_case(our_name.as_str()) && release.1 == *our_tag {
            return Ok(Fact::Present(Companion::Cycle(path)));
        }
        for next in companions_of(github, &release).await? {
            if seen.len() < MAX_FOLLOWED
                && seen.insert(next.clone())
                && !is_published(github, &next).await?
            {
                paths.push_back((next, path.clone()));
            }
        }
    }
    Ok(Fact::Absent)
}

async fn is_published(github: &GitHub, (name, tag): &Release) -> Result<bool> {
    Ok(Repository::by_name(github.clone(), name)
        .published_release(tag)
        .await?
        .is_some())
}

/// A repository without a valid policy waits for nothing.
async fn companions_of(github: &GitHub, (name, tag): &Release) -> Result<Vec<Release>> {
    let file = Repository::by_name(github.clone(), name)
        .policy_file()
        .await?;
    Ok(file
        .into_policy()
        .map(|policy| policy.companions_of(tag))
        .unwrap_or_default())
}
