//! A release's images in staging and in production.

use std::collections::BTreeMap;

use undraft_policies::{
    CommitSha, Digest, Fact, Facts, ImageReference,
    promotion::{Candidate, ImageList, Route},
};
use undraft_workflows::Record;

use crate::{registry::Registries, services::Project};

/// A commit is built once for each branch and tag that it is pushed as.
const MOST_BUILDS: usize = 10;

pub(super) async fn observe(
    project: &Project<'_>,
    record: &Record,
    facts: Option<&Facts>,
    route: &Route,
    list: &ImageList,
) -> Vec<Candidate> {
    let Some(facts) = facts else {
        return Vec::new();
    };
    let (registries, policy, memory) = (project.registries(), &project.policy, &record.promotion);

    let mut required = BTreeMap::new();
    for own in undraft_policies::own_images(policy, facts) {
        if let (Some(name), Some(tag)) = (route.name_of(&own.name()), own.tag()) {
            required.insert(name.to_owned(), tag.to_owned());
        }
    }
    // With no images in the policy, whatever was promoted before and is built again goes along, as with kpromo.
    let usual = list
        .images
        .iter()
        .filter(|_| policy.images.is_empty())
        .map(|image| (image.name.clone(), record.tag.to_string()));
    let all: BTreeMap<_, _> = usual.chain(required.clone()).collect();

    let mut images = Vec::new();
    for (name, tag) in &all {
        let Some(mut image) = Candidate::new(route, name, tag) else {
            continue;
        };
        let own = policy
            .images
            .iter()
            .find(|own| own.name == image.destination.name());
        image.platforms = own.map(|own| own.platforms.clone()).unwrap_or_default();
        image.listed = list.digest(name, tag).cloned();
        image.pinned = memory.pins.get(name).cloned();

        // Once a digest is pinned or promoted, a rebuild of the staging tag is of no interest.
        if memory.repin
            || (image.pinned.is_none() && (image.listed.is_none() || memory.staging_in_doubt))
        {
            image.staging = registries.image(&image.source).await;
        }
        if let Some(built) = image
            .staging
            .present()
            .filter(|_| memory.staging_in_doubt || record.awaits_tag())
        {
            image.tied = is_tied(&registries, &image.source, &built.digest, &record.commit).await;
        }
        if !required.contains_key(name)
            && image.listed.is_none()
            && image.pinned.is_none()
            && image.staging == Fact::Absent
        {
            continue;
        }
        image.production = registries.digest(&image.destination).await;
        if let Some(digest) = image.production.present() {
            image.signed =
                registries.is_signed(&image.destination, digest).await == Fact::Present(());
        }
        images.push(image);
    }
    images
}

/// Prow also tags each build with `git describe`, which ends in the commit's abbreviated id.
async fn is_tied(
    registries: &Registries,
    source: &ImageReference,
    digest: &Digest,
    commit: &CommitSha,
) -> bool {
    let names_commit = |tag: &&String| {
        let id = tag
            .trim_end_matches("-dirty")
            .rsplit('-')
            .next()
            .unwrap_or_default()
            .trim_start_matches('g');
        id.len() >= 7 && commit.as_str().starts_with(id)
    };
    let Fact::Present(tags) = registries.tags(source).await else {
        return false;
    };
    let builds: Vec<_> = tags
        .iter()
        .filter(names_commit)
        .filter_map(|tag| source.with_tag(tag))
        .take(MOST_BUILDS)
        .collect();
    for build in builds {
        if registries.digest(&build).await.present() == Some(digest) {
            return true;
        }
    }
    false
}
