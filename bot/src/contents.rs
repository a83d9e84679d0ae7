//! What has been read out of assets, kept by digest so that each is downloaded once.

use std::{
    fs::File,
    io::{Cursor, Read, Seek},
    path::Path,
    sync::Arc,
};

use anyhow::Context;
use aws_lc_rs::digest::{self, SHA256, SHA512};
use bytes::Bytes;
use quick_cache::sync::Cache;
use tokio::{sync::Semaphore, task::spawn_blocking};
use undraft_policies::{
    Digest,
    facts::{Attachment, Content},
    ids::AssetId,
};
use undraft_workflows::github::Upload;

use crate::{attached, shares::Downloads};

/// How many files are parsed at once, whatever the number of releases.
const PARSERS: usize = 2;

pub(crate) struct Contents {
    parsed: Cache<(String, Digest), Arc<Content>>,
    /// By asset id, for the assets whose digest GitHub does not give.
    digests: Cache<AssetId, Digest>,
    sha512s: Cache<Digest, String>,
    downloads: Downloads,
    parsers: Semaphore,
}

impl Default for Contents {
    fn default() -> Self {
        Self {
            parsed: Cache::new(8192),
            digests: Cache::new(8192),
            sha512s: Cache::new(4096),
            downloads: Downloads::default(),
            parsers: Semaphore::new(PARSERS),
        }
    }
}

impl Contents {
    /// Reads a file that is about to be uploaded, which spares its download.
    pub(crate) async fn learn(&self, name: &str, path: &Path) -> anyhow::Result<()> {
        let size = tokio::fs::metadata(path).await?.len();
        if is_parsed(name, size) {
            let _turn = self.parsers.acquire().await?;
            self.parse(name, tokio::fs::read(path).await?.into())
                .await?;
        } else if Attachment::of(name, size).is_some() {
            self.inspect(name, File::open(path)?).await?;
        }
        Ok(())
    }

    /// Awaits the download only for an upload that has not been parsed yet.
    pub(crate) async fn recall_or(
        &self,
        owner: &str,
        upload: &Upload,
        download: impl Future<Output = anyhow::Result<Bytes>>,
    ) -> anyhow::Result<(Digest, Arc<Content>)> {
        if let Some(known) = self.digest_of(upload).zip(self.content_of(upload)) {
            return Ok(known);
        }
        let _room = self.downloads.room(owner, upload.size).await?;
        let bytes = download.await?;
        let _turn = self.parsers.acquire().await?;
        let parsed = self.parse(&upload.name, bytes).await?;
        self.remember_digest(upload, &parsed.0);
        Ok(parsed)
    }

    /// Hashes a file of any size, and looks into it if it is an [`Attachment`]. It takes no turn,
    /// so that one repository's large archive keeps no other's manifests waiting.
    pub(crate) async fn inspect(
        &self,
        name: &str,
        mut file: File,
    ) -> anyhow::Result<Option<Arc<Content>>> {
        let owned = name.to_owned();
        let read = move || {
            let content = content(&owned, file.metadata()?.len(), &mut file)?;
            anyhow::Ok((sha256(&mut file)?, sha512(&mut file)?, content))
        };
        let (digest, sha512, content) = spawn_blocking(read).await??;
        self.sha512s.insert(digest.clone(), sha512);
        Ok(content.map(|content| self.remember_content(name, &digest, content)))
    }

    pub(crate) fn digest_of(&self, upload: &Upload) -> Option<Digest> {
        let listed = upload.digest.clone();
        listed.or_else(|| self.digests.get(&upload.id))
    }

    pub(crate) fn content_of(&self, upload: &Upload) -> Option<Arc<Content>> {
        self.parsed
            .get(&(upload.name.clone(), self.digest_of(upload)?))
    }

    pub(crate) fn sha512_of(&self, upload: &Upload) -> Option<String> {
        self.sha512s.get(&self.digest_of(upload)?)
    }

    pub(crate) fn remember_digest(&self, upload: &Upload, digest: &Digest) {
        self.digests.insert(upload.id, digest.clone());
    }

    pub(crate) fn remember_content(
        &self,
        name: &str,
        digest: &Digest,
        content: Content,
    ) -> Arc<Content> {
        let content = Arc::new(content);
        self.parsed
            .insert((name.into(), digest.clone()), Arc::clone(&content));
        content
    }

    async fn parse(&self, name: &str, bytes: Bytes) -> anyhow::Result<(Digest, Arc<Content>)> {
        let owned = name.to_owned();
        let parse = move || {
            let content = if Content::is_wanted(&owned) {
                Content::parse(&owned, &bytes)
            } else {
                Content::of_package(attached::chart(&mut Cursor::new(&bytes)))
            };
            (Digest::of(&bytes), content)
        };
        let (digest, content) = spawn_blocking(parse).await?;
        let content = self.remember_content(name, &digest, content);
        Ok((digest, content))
    }
}

/// YAML and charts, which are read in memory, and of the previous release too.
pub(crate) fn is_parsed(name: &str, size: u64) -> bool {
    (Content::is_wanted(name) && size <= Content::MAX_SIZE)
        || Attachment::of(name, size) == Some(Attachment::Chart)
}

/// Nothing for a file that is no [`Attachment`].
pub(crate) fn content(name: &str, size: u64, file: &mut File) -> std::io::Result<Option<Content>> {
    file.rewind()?;
    let kind = Attachment::of(name, size);
    kind.map(|kind| attached::read(kind, file)).transpose()
}

pub(crate) fn sha256(file: &mut File) -> anyhow::Result<Digest> {
    let hash = hash(&SHA256, file)?;
    Ok(Digest::from_hash(hash.as_ref().try_into()?))
}

pub(crate) fn sha512(file: &mut File) -> anyhow::Result<String> {
    Ok(hex::encode(hash(&SHA512, file)?))
}

fn hash(algorithm: &'static digest::Algorithm, file: &mut File) -> anyhow::Result<digest::Digest> {
    file.rewind()?;
    let mut hasher = digest::Context::new(algorithm);
    let mut buffer = vec![0; 1 << 16];
    while let count @ 1.. = file
        .read(&mut buffer)
        .context("cannot read it to its end")?
    {
        hasher.update(&buffer[..count]);
    }
    Ok(hasher.finish())
}
