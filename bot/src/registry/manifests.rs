//! What is behind a digest: an index and its platforms, a single image, or a chart.

use std::sync::Arc;

use bytes::Bytes;
use http::Method;
use oci_client::manifest::{ImageIndexEntry, OciImageIndex, OciImageManifest};
use serde::{Deserialize, de::DeserializeOwned};
use undraft_policies::{
    Digest, ImageReference,
    facts::{Chart, Child, Image},
};

use super::{Answer, Miss, Registries, concurrently, optional, transport::body};

/// Of a manifest or a config.
pub(super) const MAX_SIZE: usize = 4 << 20;
const MAX_CHILDREN: usize = 64;

const IMAGE_CONFIGS: [&str; 2] = [
    oci_client::manifest::IMAGE_CONFIG_MEDIA_TYPE,
    oci_client::manifest::IMAGE_DOCKER_CONFIG_MEDIA_TYPE,
];
const CHART_CONFIG: &str = "application/vnd.cncf.helm.config.v1+json";
const CHART_LAYERS: [&str; 2] = [
    "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
    "application/tar+gzip",
];

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Manifest {
    Index(OciImageIndex),
    Single(Box<OciImageManifest>),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ImageConfig {
    os: String,
    architecture: String,
    variant: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ChartConfig {
    version: String,
    app_version: Option<String>,
}

impl Registries {
    /// A digest's content never changes, so a whole answer is kept.
    pub(super) async fn describe(
        &self,
        reference: &ImageReference,
        digest: Digest,
    ) -> Answer<Arc<Image>> {
        let key = reference.with_digest(&digest);
        if let Some(image) = self.shared.images.get(&key) {
            return Ok(image);
        }
        let mut image = Image {
            digest: digest.clone(),
            is_index: false,
            children: Vec::new(),
            chart: None,
        };
        match self.manifest(reference, &digest).await? {
            Manifest::Index(index) => {
                image.is_index = true;
                image.children = self.children(reference, index).await?;
            }
            Manifest::Single(manifest) if is_chart(&manifest) => {
                let config: ChartConfig =
                    parse(&self.blob(reference, &manifest.config.digest).await?)?;
                image.chart = Some(Chart {
                    version: config.version,
                    app_version: config.app_version,
                });
            }
            Manifest::Single(manifest) if is_image(&manifest) => {
                let built_for = self.built_for(reference, &manifest).await?;
                image.children.push(Child {
                    platform: built_for.clone().unwrap_or_else(|| "unknown".into()),
                    digest,
                    built_for,
                });
            }
            Manifest::Single(_) => {}
        }
        let image = Arc::new(image);
        if image.children.iter().all(|child| child.built_for.is_some()) {
            self.shared.images.insert(key, Arc::clone(&image));
        }
        Ok(image)
    }

    /// An index may hold further indexes, whose entries count as its own.
    async fn children(
        &self,
        reference: &ImageReference,
        index: OciImageIndex,
    ) -> Answer<Vec<Child>> {
        let (mut entries, mut children, mut count) = (index.manifests, Vec::new(), 0);
        while !entries.is_empty() {
            entries.retain(|entry| !is_attestation(entry));
            count += entries.len();
            if count > MAX_CHILDREN {
                return Err(format!("its index has more than {MAX_CHILDREN} entries").into());
            }
            let reads = std::mem::take(&mut entries)
                .into_iter()
                .map(|entry| self.child(reference, entry))
                .collect();
            for read in concurrently(reads).await {
                let (child, nested) = read?;
                children.extend(child);
                entries.extend(nested);
            }
        }
        Ok(children)
    }

    async fn child(
        &self,
        reference: &ImageReference,
        entry: ImageIndexEntry,
    ) -> Answer<(Option<Child>, Vec<ImageIndexEntry>)> {
        let digest = parse_digest(&entry.digest)?;
        let built_for = match optional(self.manifest(reference, &digest).await)? {
            Some(Manifest::Index(nested)) => return Ok((None, nested.manifests)),
            Some(Manifest::Single(manifest)) if !is_image(&manifest) => {
                return Ok((None, Vec::new()));
            }
            Some(Manifest::Single(manifest)) => self.built_for(reference, &manifest).await?,
            None => None,
        };
        let listed = entry.platform.map(|listed| {
            platform(ImageConfig {
                os: listed.os.to_string(),
                architecture: listed.architecture.to_string(),
                variant: listed.variant,
            })
        });
        let platform = listed
            .or_else(|| built_for.clone())
            .unwrap_or_else(|| "unknown".into());
        Ok((
            Some(Child {
                platform,
                digest,
                built_for,
            }),
            Vec::new(),
        ))
    }

    async fn built_for(
        &self,
        reference: &ImageReference,
        manifest: &OciImageManifest,
    ) -> Answer<Option<String>> {
        let config = optional(self.blob(reference, &manifest.config.digest).await)?;
        config.map(|bytes| parse(&bytes).map(platform)).transpose()
    }

    pub(super) async fn manifest(
        &self,
        reference: &ImageReference,
        digest: &Digest,
    ) -> Answer<Manifest> {
        parse(&self.content(reference, "manifests", digest).await?)
    }

    pub(super) async fn blob(&self, reference: &ImageReference, digest: &str) -> Answer<Bytes> {
        self.content(reference, "blobs", &parse_digest(digest)?)
            .await
    }

    async fn content(
        &self,
        reference: &ImageReference,
        folder: &str,
        digest: &Digest,
    ) -> Answer<Bytes> {
        let bytes = body(
            self.request(Method::GET, reference, &format!("{folder}/{digest}"))
                .await?,
            MAX_SIZE,
        )
        .await?;
        if Digest::of(&bytes) != *digest {
            return Err(format!("what it sent for `{}` has another digest", digest.short()).into());
        }
        Ok(bytes)
    }
}

/// The parser's complaint is left out, because it would quote the answer.
pub(super) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Answer<T> {
    serde_json::from_slice(bytes)
        .map_err(|_| Miss::Unknown("its answer is not what an OCI registry sends".into()))
}

pub(super) fn parse_digest(text: &str) -> Answer<Digest> {
    text.parse()
        .map_err(|_| Miss::Unknown("it names a digest that is not SHA-256".into()))
}

fn platform(
    ImageConfig {
        os,
        architecture,
        variant,
    }: ImageConfig,
) -> String {
    let parts = [
        Some(os),
        Some(architecture),
        variant.filter(|variant| !variant.is_empty()),
    ];
    parts
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("/")
        .chars()
        .take(64)
        .collect()
}

fn is_image(manifest: &OciImageManifest) -> bool {
    IMAGE_CONFIGS.contains(&manifest.config.media_type.as_str())
}

fn is_chart(manifest: &OciImageManifest) -> bool {
    manifest.config.media_type == CHART_CONFIG
        && manifest
            .layers
            .iter()
            .any(|layer| CHART_LAYERS.contains(&layer.media_type.as_str()))
}

fn is_attestation(entry: &ImageIndexEntry) -> bool {
    entry
        .platform
        .as_ref()
        .is_some_and(|platform| platform.os.to_string() == "unknown")
        || entry
            .annotations
            .as_ref()
            .is_some_and(|annotations| annotations.contains_key("vnd.docker.reference.type"))
}
