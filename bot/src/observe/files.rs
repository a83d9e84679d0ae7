//! Reading assets. Each is downloaded and parsed once, and what is too large to parse is only hashed.

use std::sync::Arc;

use anyhow::Context;
use aws_lc_rs::digest;
use bytes::Bytes;
use quick_cache::sync::Cache;
use tokio::{io::AsyncWriteExt, sync::Semaphore};
use undraft_policies::{
    Digest,
    facts::{Asset, Content, Files},
};
use undraft_workflows::situation::Upload;

use crate::{github::Error, network, services::Project};

/// GitHub's limit for one asset.
pub(super) const ASSET_LIMIT: u64 = 2 << 30;
/// How many files are in memory at once, whatever the number of releases.
const PARSERS: usize = 2;

pub(crate) struct Contents {
    parsed: Cache<(String, Digest), Arc<Content>>,
    /// By asset id, for the assets whose digest GitHub does not give.
    digests: Cache<u64, Digest>,
    parsers: Semaphore,
}

impl Default for Contents {
    fn default() -> Self {
        Self {
            parsed: Cache::new(4096),
            digests: Cache::new(8192),
            parsers: Semaphore::new(PARSERS),
        }
    }
}

impl Contents {
    /// Parses a file that is about to be uploaded, which spares its download.
    pub(crate) async fn learn(&self, name: &str, file: &std::path::Path) -> anyhow::Result<()> {
        if is_parsed(name, tokio::fs::metadata(file).await?.len()) {
            let _turn = self.parsers.acquire().await?;
            self.parse(name, tokio::fs::read(file).await?.into())
                .await?;
        }
        Ok(())
    }

    /// Awaits the download only for an upload that has not been parsed yet.
    pub(super) async fn recall_or(
        &self,
        upload: &Upload,
        download: impl Future<Output = anyhow::Result<Bytes>>,
    ) -> anyhow::Result<(Digest, Arc<Content>)> {
        let digest = upload
            .digest
            .clone()
            .or_else(|| self.digests.get(&upload.id));
        if let Some(known) =
            digest.and_then(|it| Some((it.clone(), self.parsed.get(&(upload.name.clone(), it))?)))
        {
            return Ok(known);
        }
        let _turn = self.parsers.acquire().await?;
        let parsed = self.parse(&upload.name, download.await?).await?;
        self.digests.insert(upload.id, parsed.0.clone());
        Ok(parsed)
    }

    async fn parse(&self, name: &str, bytes: Bytes) -> anyhow::Result<(Digest, Arc<Content>)> {
        let owned = name.to_owned();
        let parse = move || (Digest::of(&bytes), Arc::new(Content::parse(&owned, &bytes)));
        let (digest, content) = tokio::task::spawn_blocking(parse).await?;
        self.parsed
            .insert((name.into(), digest.clone()), content.clone());
        Ok((digest, content))
    }
}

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
    upload.digest = upload
        .digest
        .take()
        .or_else(|| contents.digests.get(&upload.id));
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
        contents.digests.insert(upload.id, digest.clone());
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

pub(super) fn is_parsed(name: &str, size: u64) -> bool {
    Content::is_wanted(name) && size <= Content::MAX_SIZE
}
