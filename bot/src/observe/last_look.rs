//! The reads just before publication. GitHub has no conditional writes, so the promise holds as of these.

use undraft_policies::{Fact, ImageReference, facts::DraftState};
use undraft_workflows::{Publication, drafts, situation::Upload};

use crate::{github::Result, services::Site};

/// Whether every image still has the digest that was verified.
pub(crate) async fn images_hold(site: &Site<'_>, publication: &Publication) -> bool {
    let registries = site.registries();
    let holds = |(name, digest): (&String, &undraft_policies::Digest)| {
        let (image, verified, registries) =
            (name.parse::<ImageReference>(), Fact::Present(digest.clone()), &registries);
        async move { matches!(image, Ok(image) if registries.digest(&image).await == verified) }
    };
    let checks: Vec<_> = publication.verified.fingerprint().images.iter().map(holds).collect();
    futures_util::future::join_all(checks).await.into_iter().all(|holds| holds)
}

/// The versions that are published, or nothing if the tag, the draft or an asset is no longer what was verified.
pub(crate) async fn release_holds(
    site: &Site<'_>,
    publication: &Publication,
) -> Result<Option<Vec<undraft_policies::Tag>>> {
    let (repository, draft) = (&site.repository, &publication.draft);
    let afresh = repository.afresh();
    let reference = format!("tags/{}", draft.tag);
    let (commit, current, uploads, releases, latest) = tokio::try_join!(
        repository.resolve(&reference),
        repository.release(draft.id),
        afresh.uploads(draft.id),
        repository.releases(),
        repository.latest_release(),
    )?;

    let tag_holds = match &publication.tag_object {
        Some(_) => commit.is_none(),
        None => commit.as_ref() == Some(&publication.verified.fingerprint().commit),
    };
    let is_same = |(now, then): (&Upload, &Upload)| {
        (now.id, &now.name, now.finished) == (then.id, &then.name, then.finished)
            && now.digest.iter().all(|now| then.digest.as_ref() == Some(now))
    };
    let assets_hold =
        uploads.len() == publication.uploads.len() && uploads.iter().zip(&publication.uploads).all(is_same);
    let is_only_draft = current.is_some_and(|current| current.tag == draft.tag && current.published.is_none())
        && !matches!(drafts::state(&draft.tag, &releases), DraftState::Rivals(_));

    let published: Vec<_> = releases.into_iter().chain(latest).filter(|release| release.published.is_some()).collect();
    let is_first = published.iter().all(|release| release.tag != draft.tag);
    let full = published.into_iter().filter(|release| !release.prerelease).map(|release| release.tag);
    Ok((tag_holds && assets_hold && is_only_draft && is_first).then(|| full.collect()))
}
