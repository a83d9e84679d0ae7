//! Reading assets. Each is downloaded once, and only as far as the gates need it.

use std::sync::Arc;

use anyhow::Context;
use aws_lc_rs::digest;
use bytes::Bytes;
use tokio::io::AsyncWriteExt;
use undraft_policies::{
    Digest,
    facts::{Asset, Attachment, Content, Files},
    sha512_wanted,
};
use undraft_workflows::github::Upload;

pub(super) use crate::contents::is_parsed;
use crate::{attached, github::Error, network, services::Project};

/// GitHub's limit for one asset.
pub(super) const ASSET_LIMIT: u64 = 2 << 30;

/// The facts of these uploads. Fills in the digests that GitHub left out.
pub(crate) async fn read(project: &Project<'_>, uploads: &mut [Upload]) -> anyhow::Result<Files> {
    let contents = &project.services.contents;
    let mut files = Files::default();
    for upload in uploads.iter_mut() {
        let mut asset = Asset {
            name: upload.name.clone(),
            size: upload.size,
            digest: None,
            sha512: None,
            content: None,
        };
        if upload.finished {
            asset.content = Box::pin(content(project, upload)).await?;
            upload.digest = contents.digest_of(upload);
            asset.digest.clone_from(&upload.digest);
        }
        files.0.push(asset);
    }
    let wanted = sha512_wanted(&files);
    for (asset, upload) in files.0.iter_mut().zip(uploads.iter()) {
        if upload.finished && wanted.contains(&asset.name) {
            if contents.sha512_of(upload).is_none() {
                Box::pin(inspect(project, upload)).await?;
            }
            asset.sha512 = Some(contents.sha512_of(upload).ok_or_else(|| damaged(upload))?);
        }
    }
    Ok(files)
}

/// Afterwards the upload's digest is known too.
async fn content(project: &Project<'_>, upload: &Upload) -> anyhow::Result<Option<Arc<Content>>> {
    let contents = &project.services.contents;
    if let Some(content) = contents.content_of(upload) {
        return Ok(Some(content));
    }
    if is_parsed(&upload.name, upload.size) {
        let bytes = async {
            if is_stranger(project) {
                download_publicly(project, upload).await
            } else {
                download(project, upload).await
            }
        };
        let owner = project.about.name.owner();
        let (_, content) = contents.recall_or(owner, upload, Box::pin(bytes)).await?;
        return Ok(Some(content));
    }
    match (
        Attachment::of(&upload.name, upload.size),
        contents.digest_of(upload),
    ) {
        (None, Some(_)) => Ok(None),
        (Some(Attachment::Binary), Some(digest)) => {
            let response = open(project, upload).await?;
            let streamed = network::stream(response, ASSET_LIMIT, attached::binary).await;
            let streamed = streamed.map_err(|_| damaged(upload))?;
            // A short file arrives whole, and so does an error page in its place.
            if streamed.digest.is_some_and(|found| found != digest) {
                return Err(damaged(upload).into());
            }
            Ok(Some(contents.remember_content(
                &upload.name,
                &digest,
                streamed.result?,
            )))
        }
        _ => inspect(project, upload).await,
    }
}

/// Downloads all of it into a temporary file, since a zip is read from its end.
async fn inspect(project: &Project<'_>, upload: &Upload) -> anyhow::Result<Option<Arc<Content>>> {
    let contents = &project.services.contents;
    let file = tempfile::tempfile().context("cannot make a temporary file")?;
    let mut file = tokio::fs::File::from_std(file);
    let digest = hash(open(project, upload).await?, &mut file).await?;
    let is_as_listed = upload
        .digest
        .as_ref()
        .is_none_or(|listed| *listed == digest)
        && file.metadata().await?.len() == upload.size;
    if !is_as_listed {
        return Err(damaged(upload).into());
    }
    contents.remember_digest(upload, &digest);
    contents.inspect(&upload.name, file.into_std().await).await
}

async fn open(project: &Project<'_>, upload: &Upload) -> anyhow::Result<reqwest::Response> {
    if is_stranger(project)
        && let Some(response) = open_publicly(project, upload).await
    {
        return Ok(response);
    }
    Ok(project.repository.download_asset(upload.id).await?)
}

/// A stranger sees only what is published, and has too few calls to spend one on each file.
fn is_stranger(project: &Project<'_>) -> bool {
    project.repository.github.is_anonymous()
}

async fn open_publicly(project: &Project<'_>, upload: &Upload) -> Option<reqwest::Response> {
    if project.about.private {
        return None;
    }
    let address = upload.download_url.parse().ok()?;
    project
        .repository
        .github
        .download_anonymously(address)
        .await
        .ok()
}

fn damaged(upload: &Upload) -> Error {
    Error::Unclear(format!(
        "the download of {:?} is not what GitHub lists",
        upload.name
    ))
}

/// From the public address, which costs no quota. Like clusterctl, it turns to the API when that fails.
pub(crate) async fn download_publicly(
    project: &Project<'_>,
    upload: &Upload,
) -> anyhow::Result<Bytes> {
    if let Some(response) = open_publicly(project, upload).await
        && let Some(bytes) = as_listed(upload, response).await
    {
        return Ok(bytes);
    }
    download(project, upload).await
}

async fn download(project: &Project<'_>, upload: &Upload) -> anyhow::Result<Bytes> {
    let response = project.repository.download_asset(upload.id).await?;
    Ok(as_listed(upload, response)
        .await
        .ok_or_else(|| damaged(upload))?)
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
    response: reqwest::Response,
    sink: &mut (impl AsyncWriteExt + Unpin),
) -> anyhow::Result<Digest> {
    let mut hasher = digest::Context::new(&digest::SHA256);
    let mut size = 0;
    let mut download = network::Download::new(response);
    while let Some(chunk) = download.chunk().await.map_err(Error::Unclear)? {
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
