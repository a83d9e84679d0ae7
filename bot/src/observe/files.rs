//! Reading assets. Each is downloaded and parsed once, and what is too large to parse is only hashed.

use std::sync::Arc;

use anyhow::Context;
use aws_lc_rs::digest;
use quick_cache::sync::Cache;
use tokio::{io::AsyncWriteExt, sync::Semaphore};
use undraft_policies::{
    Digest,
    facts::{Asset, Content, Files},
};
use undraft_workflows::situation::Upload;

use crate::{github::Error, network, services::Site};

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
        Self { parsed: Cache::new(4096), digests: Cache::new(8192), parsers: Semaphore::new(PARSERS) }
    }
}

impl Contents {
    /// Parses a file that is about to be uploaded, which spares its download.
    pub(crate) async fn learn(&self, name: &str, file: &std::path::Path) -> anyhow::Result<()> {
        if is_parsed(name, tokio::fs::metadata(file).await?.len()) {
            let _turn = self.parsers.acquire().await?;
            self.parse(name, tokio::fs::read(file).await?.into()).await?;
        }
        Ok(())
    }

    /// Awaits the download only for an upload that has not been parsed yet.
    pub(super) async fn recall_or(
        &self,
        upload: &Upload,
        download: impl Future<Output = anyhow::Result<bytes::Bytes>>,
    ) -> anyhow::Result<(Digest, Arc<Content>)> {
        let digest = upload.digest.clone().or_else(|| self.digests.get(&upload.id));
        if let Some(known) = digest.and_then(|it| Some((it.clone(), self.parsed.get(&(upload.name.clone(), it))?))) {
            return Ok(known);
        }
        let _turn = self.parsers.acquire().await?;
        let parsed = self.parse(&upload.name, download.await?).await?;
        self.digests.insert(upload.id, parsed.0.clone());
        Ok(parsed)
    }

    async fn parse(&self, name: &str, bytes: bytes::Bytes) -> anyhow::Result<(Digest, Arc<Content>)> {
        let owned = name.to_owned();
        let parse = move || (Digest::of(&bytes), Arc::new(Content::parse(&owned, &bytes)));
        let (digest, content) = tokio::task::spawn_blocking(parse).await?;
        self.parsed.insert((name.into(), digest.clone()), content.clone());
        Ok((digest, content))
    }
}

/// The facts of these uploads. Fills in the digests that GitHub left out.
pub(crate) async fn read(site: &Site<'_>, uploads: &mut [Upload]) -> anyhow::Result<Files> {
    let mut assets = Vec::new();
    for upload in uploads {
        let content = if upload.finished { content(site, upload).await? } else { None };
        let digest = upload.digest.clone().filter(|_| upload.finished);
        assets.push(Asset { name: upload.name.clone(), size: upload.size, digest, content });
    }
    Ok(Files(assets))
}

async fn content(site: &Site<'_>, upload: &mut Upload) -> anyhow::Result<Option<Arc<Content>>> {
    let contents = &site.services.contents;
    upload.digest = upload.digest.take().or_else(|| contents.digests.get(&upload.id));
    let wanted = is_parsed(&upload.name, upload.size);
    let known = upload.digest.clone().and_then(|digest| contents.parsed.get(&(upload.name.clone(), digest)));
    if known.is_some() || (upload.digest.is_some() && !wanted) {
        return Ok(known);
    }

    let (digest, content) = if wanted {
        let _turn = contents.parsers.acquire().await?;
        let response = site.repository.download_asset(upload.id).await?;
        let bytes = network::read_body(response, usize::try_from(upload.size)?).await;
        let bytes = bytes.ok().filter(|bytes| bytes.len() as u64 == upload.size).ok_or_else(|| damaged(upload))?;
        contents.parse(&upload.name, bytes).await.map(|(digest, content)| (digest, Some(content)))?
    } else {
        (hash(site.repository.download_asset(upload.id).await?, &mut tokio::io::sink()).await?, None)
    };
    if upload.digest.as_ref().is_some_and(|told| *told != digest) {
        return Err(damaged(upload).into());
    }
    contents.digests.insert(upload.id, digest.clone());
    upload.digest = Some(digest);
    Ok(content)
}

/// Streams a download into `sink`, and returns its digest.
pub(crate) async fn hash(
    mut response: reqwest::Response,
    sink: &mut (impl AsyncWriteExt + Unpin),
) -> anyhow::Result<Digest> {
    let (mut hasher, mut size) = (digest::Context::new(&digest::SHA256), 0);
    while let Some(chunk) = response.chunk().await.map_err(|error| Error::Unclear(network::describe(error)))? {
        size += chunk.len() as u64;
        anyhow::ensure!(size <= ASSET_LIMIT, "a download is larger than {} GiB", ASSET_LIMIT >> 30);
        hasher.update(&chunk);
        sink.write_all(&chunk).await.context("cannot write a temporary file")?;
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

pub(super) fn damaged(upload: &Upload) -> Error {
    Error::Unclear(format!("the download of {:?} is not what GitHub lists", upload.name))
}
