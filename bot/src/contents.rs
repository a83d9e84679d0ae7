//! What has been read out of assets, kept by digest so that each is downloaded once.

use std::sync::Arc;

use bytes::Bytes;
use quick_cache::sync::Cache;
use tokio::sync::Semaphore;
use undraft_policies::{Digest, facts::Content};
use undraft_workflows::situation::Upload;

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
    pub(crate) async fn recall_or(
        &self,
        upload: &Upload,
        download: impl Future<Output = anyhow::Result<Bytes>>,
    ) -> anyhow::Result<(Digest, Arc<Content>)> {
        if let Some(digest) = self.digest_of(upload)
            && let Some(content) = self.parsed.get(&(upload.name.clone(), digest.clone()))
        {
            return Ok((digest, content));
        }
        let _turn = self.parsers.acquire().await?;
        let parsed = self.parse(&upload.name, download.await?).await?;
        self.remember_digest(upload, &parsed.0);
        Ok(parsed)
    }

    pub(crate) fn digest_of(&self, upload: &Upload) -> Option<Digest> {
        let listed = upload.digest.clone();
        listed.or_else(|| self.digests.get(&upload.id))
    }

    pub(crate) fn remember_digest(&self, upload: &Upload, digest: &Digest) {
        self.digests.insert(upload.id, digest.clone());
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

pub(crate) fn is_parsed(name: &str, size: u64) -> bool {
    Content::is_wanted(name) && size <= Content::MAX_SIZE
}
