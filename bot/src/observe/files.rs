//! Reading assets. Each is downloaded and parsed once, and what is too large to parse is only hashed.

use std::sync::Arc;

use anyhow::Context;
use aws_lc_rs::digest;
use bytes::Bytes;
use tokio::io::AsyncWriteExt;
use undraft_policies::{
    Digest,
    facts::{Asset, Content, Files},
};
use undraft_workflows::situation::Upload;

pub(super) use crate::contents::is_parsed;
use crate::{github::Error, network, services::Project};

/// GitHub's limit for one asset.
pub(super) const ASSET_LIMIT: u64 = 2 << 30;

/// The facts of these uploads. Fills in the digests that GitHub left out.
pub(crate) async fn read(project: &Project<'_>, uploads: &mut [Upload]) -> anyhow::Result<Files> {
    let mut assets = Vec::new();
    for upload in uploads {
        let content = if upload.finished {
            content(project, upload).await?
        } else {
            None
        };
        let digest = upload.digest.clone().filter(|_| upload.finished);
        assets.push(Asset {
            name: upload.name.clone(),
            size: upload.size,
            digest,
            content,
        });
    }
    Ok(Files(assets))
}

async fn content(
    project: &Project<'_>,
    upload: &mut Upload,
) -> anyhow::Result<Option<Arc<Content>>> {
    let contents = &project.services.contents;
    upload.digest = contents.digest_of(upload);
    if is_parsed(&upload.name, upload.size) {
        // A stranger sees only what is published, and has too few calls to spend one on each file.
        let is_stranger = project.repository.github.is_anonymous();
        let bytes = async {
            if is_stranger {
                download_publicly(project, upload).await
            } else {
                download(project, upload).await
            }
        };
        let (digest, content) = contents.recall_or(upload, Box::pin(bytes)).await?;
        upload.digest = Some(digest);
        return Ok(Some(content));
    }
    if upload.digest.is_none() {
        let digest = hash(
            project.repository.download_asset(upload.id).await?,
            &mut tokio::io::sink(),
        )
        .await?;
        contents.remember_digest(upload, &digest);
        upload.digest = Some(digest);
    }
    Ok(None)
}

/// From the public address, which costs no quota. Like clusterctl, it turns to the API when that fails.
pub(crate) async fn download_publicly(
    project: &Project<'_>,
    upload: &Upload,
) -> anyhow::Result<Bytes> {
    if !project.about.private
        && let Ok(address) = upload.download_url.parse()
        && let Ok(response) = project
            .repository
            .github
            .download_anonymously(address)
            .await
        && let Some(bytes) = as_listed(upload, response).await
    {
        return Ok(bytes);
    }
    download(project, upload).await
}

async fn download(project: &Project<'_>, upload: &Upload) -> anyhow::Result<Bytes> {
    let damaged = || {
        Error::Unclear(format!(
            "the download of {:?} is not what GitHub lists",
            upload.name
        ))
    };
    Ok(
        as_listed(upload, project.repository.download_asset(upload.id).await?)
            .await
            .ok_or_else(damaged)?,
    )
}

async fn as_listed(upload: &Upload, response: reqwest::Response) -> Option<Bytes> {
    let bytes = network::read_body(response, usize::try_from(upload.size).ok()?)
        .await
        .ok()?;
    let has_digest = upload
        .digest
        .as_ref()
        .is_none_or(|digest| *digest == Digest::of(&bytes));
    (has_digest && bytes.len() as u64 == upload.size).then_some(bytes)
}

/// Streams a download into `sink`, and returns its digest.
pub(crate) async fn hash(
    mut response: reqwest::Response,
    sink: &mut (impl AsyncWriteExt + Unpin),
) -> anyhow::Result<Digest> {
    let (mut hasher, mut size) = (digest::Context::new(&digest::SHA256), 0);
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(|error| Error::Unclear(network::describe(error)))?
    {
        size += chunk.len() as u64;
        anyhow::ensure!(
            size <= ASSET_LIMIT,
            "a download is larger than {} GiB",
            ASSET_LIMIT >> 30
        );
        hasher.update(&chunk);
        sink.write_all(&chunk)
            .await
            .context("cannot write a temporary file")?;
    }
    sink.flush().await?;
    finish(hasher)
}

pub(super) fn finish(hasher: digest::Context) -> anyhow::Result<Digest> {
    Ok(Digest::from_hash(hasher.finish().as_ref().try_into()?))
}
