//! A release's images in staging and in production.

use undraft_policies::{
    CommitSha, Digest, Fact, Facts, ImageReference,
    promotion::{Candidate, ImageList, Reason, Route, Set, awaited_and_left_out},
};
use undraft_workflows::ReleaseState;

use crate::{registry::Registries, services::Project};

/// A commit is built once for each branch and tag that it is pushed as.
const MOST_BUILDS: usize = 10;

/// The images that the promotion waits for, and those that it goes on without.
pub(super) async fn observe(
    project: &Project<'_>,
    state: &ReleaseState,
    facts: Option<&Facts>,
    route: &Route,
    list: &ImageList,
) -> (Vec<Candidate>, Vec<Candidate>) {
    let policy = &project.policy;
    let (Some(facts), Some(promotion)) = (facts, &policy.promotion) else {
        return (Vec::new(), Vec::new());
    };
    let registries = project.registries();
    let is_overdue = promotion.is_overdue(state.began(), project.now());

    let own = undraft_policies::own_images(policy, facts);
    let mut set = Set::of(policy, route, list, state.tag(), &own);
    for image in &mut set.members {
        look_up(&registries, state, image).await;
    }
    // While the build runs, staging has its `-amd64` images before it has any member.
    if set.needs_others() && (is_overdue || !set.has_precedent) {
        for image in &mut set.others {
            look_up(&registries, state, image).await;
        }
        set.members.append(&mut set.others);
    }
    awaited_and_left_out(&set.members, is_overdue)
}

async fn look_up(registries: &Registries, state: &ReleaseState, image: &mut Candidate) {
    let memory = state.promotion();
    image.pinned = memory.pins.get(&image.key).cloned();

    // Once a digest is pinned or promoted, a rebuild of the staging tag is of no interest.
    let may_be_pinned = image.listed.is_none() || memory.staging_in_doubt;
    if memory.repin || (image.pinned.is_none() && may_be_pinned) {
        image.staging = registries.image(&image.source).await;
    }
    if let Some(built) = image.staging.present()
        && (memory.staging_in_doubt || state.awaits_tag())
    {
        image.tied = is_tied(registries, &image.source, &built.digest, state.commit()).await;
    }
    if image.reason != Reason::Named && image.is_absent() {
        return;
    }
    image.production = registries.digest(&image.destination).await;
    if let Some(digest) = image.production.present() {
        image.signed = registries.is_signed(&image.destination, digest).await == Fact::Present(());
    }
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
