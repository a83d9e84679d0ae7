//! The HTTP clients, and reading their answers within a limit.

mod guarded;

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use aws_lc_rs::digest;
use bytes::{Buf, Bytes, BytesMut};
pub(crate) use guarded::{Guarded, Reach, Route};
use tokio::{sync::mpsc, time::Instant};
use undraft_policies::Digest;

pub(crate) const USER_AGENT: &str = concat!("undraft/", env!("CARGO_PKG_VERSION"));
const SILENCE: Duration = Duration::from_secs(30);
/// Bytes a second.
const SLOWEST: u64 = 4 << 10;

/// A client of its own for uploads, made at the first. reqwest's read timeout also runs while a request is being
/// sent, so the usual client would cut off every large file.
pub(crate) struct Uploader {
    ca_file: Option<PathBuf>,
    client: tokio::sync::OnceCell<reqwest::Client>,
}

impl Uploader {
    pub(crate) fn new(ca_file: Option<PathBuf>) -> Self {
        Self {
            ca_file,
            client: tokio::sync::OnceCell::new(),
        }
    }

    pub(crate) async fn client(&self) -> anyhow::Result<&reqwest::Client> {
        self.client
            .get_or_try_init(async || {
                builder(self.ca_file.as_deref())?
                    .build()
                    .context("cannot set up TLS")
            })
            .await
    }
}

pub(crate) fn client(ca_file: Option<&Path>) -> anyhow::Result<reqwest::Client> {
    builder(ca_file)?
        .read_timeout(SILENCE)
        .build()
        .context("cannot set up TLS")
}

/// Honours `HTTPS_PROXY` and follows no redirect: reqwest would put `Authorization` back on a second hop within a
/// foreign origin, so callers follow redirects themselves.
fn builder(ca_file: Option<&Path>) -> anyhow::Result<reqwest::ClientBuilder> {
    let mut builder = reqwest::Client::builder()
        .user_agent(USER_AGENT)
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(10))
        .timeout(Duration::from_mins(15));
    if let Some(path) = ca_file {
        let pem = std::fs::read(path)
            .with_context(|| format!("cannot read the CA file {}", path.display()))?;
        let certificates = reqwest::Certificate::from_pem_bundle(&pem).unwrap_or_default();
        anyhow::ensure!(
            !certificates.is_empty(),
            "the CA file {} holds no PEM certificate",
            path.display()
        );
        builder = builder.tls_certs_merge(certificates);
    }
    Ok(builder)
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum BodyError {
    #[error("the answer is larger than the limit of {0} bytes")]
    TooLarge(u64),
    #[error("the answer broke off")]
    BrokeOff,
}

/// An answer's body, which may be slow and may not trickle.
pub(crate) struct Download {
    response: reqwest::Response,
    began: Instant,
    size: u64,
}

impl Download {
    pub(crate) fn new(response: reqwest::Response) -> Self {
        Self {
            response,
            began: Instant::now(),
            size: 0,
        }
    }

    pub(crate) async fn chunk(&mut self) -> Result<Option<Bytes>, String> {
        let deadline = self.began + time_for(self.size);
        let chunk = tokio::time::timeout_at(deadline, self.response.chunk())
            .await
            .map_err(|_| format!("a download is slower than {} KiB/s", SLOWEST >> 10))?
            .map_err(describe)?;
        self.size += chunk.as_ref().map_or(0, Bytes::len) as u64;
        Ok(chunk)
    }
}

/// How long a download may have taken so far, when this many bytes of it have come.
fn time_for(size: u64) -> Duration {
    SILENCE + Duration::from_secs(size / SLOWEST)
}

pub(crate) async fn read_body(
    response: reqwest::Response,
    limit: usize,
) -> Result<Bytes, BodyError> {
    let mut download = Download::new(response);
    let mut body = BytesMut::new();
    while let Some(chunk) = download.chunk().await.map_err(|_| BodyError::BrokeOff)? {
        if body.len() + chunk.len() > limit {
            return Err(BodyError::TooLarge(limit as u64));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body.freeze())
}

pub(crate) struct Streamed<T> {
    pub(crate) result: T,
    /// Of the whole body. Nothing when the reader had seen enough before its end.
    pub(crate) digest: Option<Digest>,
}

/// Hands a body to blocking code as it arrives. The download ends when `read` returns.
pub(crate) async fn stream<T: Send + 'static>(
    response: reqwest::Response,
    limit: u64,
    read: impl FnOnce(&mut dyn Read) -> T + Send + 'static,
) -> Result<Streamed<T>, BodyError> {
    let (sender, receiver) = mpsc::channel(2);
    let reader = tokio::task::spawn_blocking(move || {
        read(&mut Arriving {
            receiver,
            chunk: Bytes::new(),
        })
    });
    let mut hasher = digest::Context::new(&digest::SHA256);
    let mut download = Download::new(response);
    let digest = loop {
        let chunk = tokio::select! {
            chunk = download.chunk() => chunk.map_err(|_| BodyError::BrokeOff)?,
            () = sender.closed() => break None,
        };
        let Some(chunk) = chunk else {
            let hash = hasher.finish();
            break hash.as_ref().try_into().ok().map(Digest::from_hash);
        };
        if download.size > limit {
            return Err(BodyError::TooLarge(limit));
        }
        hasher.update(&chunk);
        if sender.send(chunk).await.is_err() {
            break None;
        }
    };
    drop(sender);
    let result = reader.await.map_err(|_| BodyError::BrokeOff)?;
    Ok(Streamed { result, digest })
}

struct Arriving {
    receiver: mpsc::Receiver<Bytes>,
    chunk: Bytes,
}

impl Read for Arriving {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            match self.receiver.blocking_recv() {
                Some(chunk) => self.chunk = chunk,
                None => return Ok(0),
            }
        }
        (&mut self.chunk).reader().read(buffer)
    }
}

/// Why a request got no answer. The address is left out, because a signed one is a credential.
pub(crate) fn describe(error: reqwest::Error) -> String {
    anyhow::Error::from(error.without_url())
        .root_cause()
        .to_string()
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, stream};

    use super::*;

    #[tokio::test]
    async fn a_slow_download_is_awaited_and_a_trickle_is_given_up() {
        let after_a_minute = |size| {
            let rest = reqwest::Body::wrap_stream(stream::pending::<std::io::Result<Bytes>>());
            Download {
                response: http::Response::new(rest).into(),
                began: Instant::now() - Duration::from_mins(1),
                size,
            }
        };
        assert_eq!(
            after_a_minute(60).chunk().await.unwrap_err(),
            "a download is slower than 4 KiB/s"
        );
        assert!(after_a_minute(60 * 5000).chunk().now_or_never().is_none());
    }
}
