//! A published release, read from its public addresses. Those cost no quota, of which a stranger has 60 calls an hour.

use std::sync::Arc;

use futures_util::future::try_join_all;
use jiff::SignedDuration;
use undraft_policies::{
    Digest, Facts,
    facts::{Asset, Content, Files},
};
use undraft_workflows::github::{Release, Upload};

use super::{Listing, files, look_up};
use crate::{github, services::Project};

/// One audit asks for the same list several times.
const LIST_LIFETIME: SignedDuration = SignedDuration::from_mins(5);

/// Without the build and the tag's history, which no longer matter to anyone, and before [`look_up`].
pub(crate) async fn facts(
    project: &Project<'_>,
    listing: &Listing,
    release: &Release,
) -> anyhow::Result<Facts> {
    let mut facts = Facts::new(release.tag.clone(), assets(project, release).await?);
    facts.tags = listing.published().map(|other| other.tag.clone()).collect();
    if let Some(previous) = listing.before(&release.tag) {
        facts.previous = Some((previous.tag.clone(), assets(project, previous).await?));
    }
    Ok(facts)
}

pub(super) async fn facts_with_lookups(
    project: &Project<'_>,
    listing: &Listing,
    release: &Release,
) -> anyhow::Result<Facts> {
    let mut facts = facts(project, listing, release).await?;
    look_up(project, &mut facts).await;
    Ok(facts)
}

/// Nothing when users cannot download a file of this name.
pub(crate) async fn upload(
    project: &Project<'_>,
    release: &Release,
    name: &str,
) -> github::Result<Option<Upload>> {
    Ok(uploads(project, release)
        .await?
        .into_iter()
        .find(|upload| upload.finished && upload.name == name))
}

/// Nothing for a file that no gate looks into.
pub(super) async fn content(
    project: &Project<'_>,
    upload: &Upload,
) -> anyhow::Result<Option<(Digest, Arc<Content>)>> {
    if !upload.finished || !files::is_parsed(&upload.name, upload.size) {
        return Ok(None);
    }
    project
        .services
        .contents
        .recall_or(
            project.about.name.owner(),
            upload,
            Box::pin(files::download_publicly(project, upload)),
        )
        .await
        .map(Some)
}

pub(super) async fn read(project: &Project<'_>, uploads: &[Upload]) -> anyhow::Result<Files> {
    Ok(Files(
        try_join_all(uploads.iter().map(|upload| asset(project, upload))).await?,
    ))
}

async fn uploads(project: &Project<'_>, release: &Release) -> github::Result<Vec<Upload>> {
    project
        .repository
        .within(LIST_LIFETIME)
        .uploads(release.id)
        .await
}

async fn assets(project: &Project<'_>, release: &Release) -> anyhow::Result<Files> {
    read(project, &uploads(project, release).await?).await
}

async fn asset(project: &Project<'_>, upload: &Upload) -> anyhow::Result<Asset> {
    let (digest, content) = content(project, upload).await?.unzip();
    // Older assets have no digest. Nothing is pinned here, so a binary is not downloaded just to get one.
    let digest = digest
        .or_else(|| upload.digest.clone())
        .unwrap_or_else(|| Digest::of(upload.download_url.as_bytes()));
    Ok(Asset {
        name: upload.name.clone(),
        size: upload.size,
        digest: upload.finished.then_some(digest),
        sha512: None,
        content,
    })
}
