//! The reads just before publication. GitHub has no conditional writes, so the promise holds as of these.

use undraft_policies::{Fact, ImageReference, Tag, facts::DraftState};
use undraft_workflows::{Publication, drafts, situation::Upload};

use crate::{github::Result, services::Project};

/// Whether every image still has the digest that was verified.
pub(crate) async fn images_hold(project: &Project<'_>, publication: &Publication) -> bool {
    for (name, verified) in &publication.verified.fingerprint().images {
        let Ok(image) = name.parse::<ImageReference>() else {
            return false;
        };
        if project.registries().digest(&image).await != Fact::Present(verified.clone()) {
            return false;
        }
    }
    true
}

/// The versions that compete for "latest", or nothing if another release of this tag has appeared.
pub(crate) async fn other_releases(
    project: &Project<'_>,
    publication: &Publication,
) -> Result<Option<Vec<Tag>>> {
    let (tag, releases) = (&publication.draft.tag, project.repository.releases().await?);
    let drafts = drafts::state(tag, &releases);
    let has_rival = matches!(drafts, DraftState::Rivals(_)) && drafts != publication.drafts;
    let releases = releases
        .into_iter()
        .chain(project.repository.latest_release().await?);
    let published: Vec<_> = releases
        .filter(|release| release.published.is_some())
        .collect();
    let is_alone = !has_rival && published.iter().all(|release| release.tag != *tag);
    Ok(is_alone.then(|| {
        published
            .into_iter()
            .filter(|release| !release.prerelease)
            .map(|release| release.tag)
            .collect()
    }))
}

/// Whether it is still a draft, with the very uploads that were verified.
pub(crate) async fn draft_holds(
    project: &Project<'_>,
    Publication {
        draft,
        uploads: verified,
        ..
    }: &Publication,
) -> Result<bool> {
    let current = project.repository.release(draft.id).await?;
    let uploads = project.repository.afresh().uploads(draft.id).await?;
    let is_same = |(now, then): (&Upload, &Upload)| {
        (now.id, &now.name, now.finished) == (then.id, &then.name, then.finished)
            && (now.digest.is_none() || now.digest == then.digest)
    };
    Ok(
        current.is_some_and(|current| current.tag == draft.tag && current.published.is_none())
            && uploads.len() == verified.len()
            && uploads.iter().zip(verified).all(is_same),
    )
}

/// Whether the tag is on the verified commit, or still missing where the bot is about to make it.
pub(crate) async fn tag_holds(project: &Project<'_>, publication: &Publication) -> Result<bool> {
    let commit = project
        .repository
        .resolve(&format!("tags/{}", publication.draft.tag))
        .await?;
    Ok(commit.as_ref()
        == publication
            .tag_object
            .is_none()
            .then_some(&publication.verified.fingerprint().commit))
}
