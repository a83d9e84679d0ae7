//! What the registries hold.

use std::collections::BTreeMap;

use bytes::Bytes;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::recipe::{Compression, Layer, PlatformImage};
use crate::crypto;
use crate::world::World;

pub(crate) const OCI_INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub(crate) const OCI_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub(crate) const DOCKER_LIST: &str = "application/vnd.docker.distribution.manifest.list.v2+json";
const DOCKER_MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";

/// The shape of a pushed image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageFormat {
    /// An OCI index, with an `unknown/unknown` attestation entry beside each platform.
    OciIndex,
    DockerList,
    /// One manifest, whose platform is only in its config blob.
    SingleManifest,
}

/// The digests of a pushed image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PushedImage {
    pub digest: String,
    /// By platform, such as `linux/amd64`.
    pub children: BTreeMap<String, String>,
}

#[derive(Default)]
pub(crate) struct Registry {
    pub(crate) url: String,
    /// Where it redirects requests for content to.
    pub(crate) backend: Option<String>,
    /// Whether something other than the simulator holds the content.
    pub(crate) is_external: bool,
    pub(crate) repositories: BTreeMap<String, ImageRepository>,
    pub(crate) tokens: BTreeMap<String, PullToken>,
}

pub(crate) struct PullToken {
    /// Nothing when the token was issued, but opens no repository.
    pub(crate) repository: Option<String>,
    pub(crate) expires_at: Timestamp,
}

#[derive(Clone, Default)]
pub(crate) struct ImageRepository {
    pub(crate) tags: BTreeMap<String, String>,
    pub(crate) manifests: BTreeMap<String, Manifest>,
    pub(crate) blobs: BTreeMap<String, Bytes>,
    /// The `Authorization` that a private repository wants at the token endpoint.
    pub(crate) credentials: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Manifest {
    pub(crate) media_type: &'static str,
    pub(crate) content: Bytes,
    pub(crate) children: BTreeMap<String, String>,
}

pub(crate) struct Reference {
    pub(crate) host: String,
    pub(crate) repository: String,
    /// The digest if there is one, or else the tag.
    pub(crate) version: String,
}

impl Reference {
    pub(crate) fn parse(text: &str) -> Self {
        let (name, digest) = text
            .split_once('@')
            .map_or((text, None), |(name, digest)| (name, Some(digest)));
        let (name, tag) = name
            .rsplit_once(':')
            .filter(|(_, tag)| !tag.contains('/'))
            .unwrap_or((name, "latest"));
        let is_host = |part: &str| part.contains(['.', ':']) || part == "localhost";
        let (host, path) = name
            .split_once('/')
            .filter(|(host, _)| is_host(host))
            .unwrap_or(("docker.io", name));
        let namespace = if host == "docker.io" && !path.contains('/') {
            "library/"
        } else {
            ""
        };
        Self {
            host: host.to_owned(),
            repository: format!("{namespace}{path}"),
            version: digest.unwrap_or(tag).to_owned(),
        }
    }
}

impl ImageRepository {
    /// The digest and the manifest for a tag or a digest.
    pub(crate) fn find(&self, version: &str) -> Option<(&String, &Manifest)> {
        self.manifests
            .get_key_value(self.tags.get(version).map_or(version, String::as_str))
    }

    /// `build` is written into every config, so that no two builds share a digest.
    pub(crate) fn build(
        &mut self,
        format: ImageFormat,
        platforms: &[PlatformImage],
        build: u64,
        time: &str,
    ) -> PushedImage {
        let kind = if format == ImageFormat::DockerList {
            DOCKER_MANIFEST
        } else {
            OCI_MANIFEST
        };
        let mut entries = Vec::new();
        let mut children = BTreeMap::new();
        for platform in platforms {
            let entry = self.add_platform(kind, platform, &build.to_string(), time);
            let digest = entry["digest"].as_str().unwrap_or_default().to_owned();
            children.insert(platform.platform.clone(), digest.clone());
            entries.push(entry);
            match format {
                ImageFormat::SingleManifest => return PushedImage { digest, children },
                ImageFormat::DockerList => {}
                ImageFormat::OciIndex => {
                    let unknown = PlatformImage::empty("unknown/unknown");
                    let mut attestation = self.add_platform(kind, &unknown, &digest, time);
                    attestation["annotations"] = json!({
                        "vnd.docker.reference.type": "attestation-manifest", "vnd.docker.reference.digest": digest,
                    });
                    entries.push(attestation);
                }
            }
        }
        let kind = if format == ImageFormat::DockerList {
            DOCKER_LIST
        } else {
            OCI_INDEX
        };
        let (digest, _) = self.add_manifest(kind, json!({"manifests": entries}), children.clone());
        PushedImage { digest, children }
    }

    /// Adds a manifest in the old layout of cosign, with a signature that verifies under no key.
    pub(crate) fn sign(&mut self, digest: &str) {
        let config = self.add_blob("application/vnd.oci.image.config.v1+json", &json!({}));
        let claim = json!({"critical": {"image": {"docker-manifest-digest": digest}}});
        let mut layer = self.add_blob("application/vnd.dev.cosign.simplesigning.v1+json", &claim);
        layer["annotations"] = json!({"dev.cosignproject.cosign/signature": "c2ltdWxhdGVk"});
        let (signature, _) = self.add_manifest(
            OCI_MANIFEST,
            json!({"config": config, "layers": [layer]}),
            BTreeMap::new(),
        );
        self.tags
            .insert(format!("{}.sig", digest.replace(':', "-")), signature);
    }

    /// Gives the entry for an index.
    fn add_platform(
        &mut self,
        kind: &'static str,
        image: &PlatformImage,
        build: &str,
        time: &str,
    ) -> Value {
        let fields = |platform: &str| -> Value {
            let names = ["os", "architecture", "variant"];
            names.into_iter().zip(platform.split('/')).collect()
        };
        let platform = fields(&image.platform);
        let unpacked = image
            .layers
            .iter()
            .map(|layer| crypto::sha256(&layer.tar()));
        let layers = image.layers.iter().map(|layer| self.add_layer(kind, layer));
        let layers: Vec<_> = layers.collect();
        let mut config = fields(&image.label);
        config["created"] = time.into();
        config["config"] = image.config.clone();
        config["config"]["Labels"] = json!({"build": build});
        config["rootfs"] = json!({"type": "layers", "diff_ids": unpacked.collect::<Vec<_>>()});
        let config_type = match kind {
            DOCKER_MANIFEST => "application/vnd.docker.container.image.v1+json",
            _ => "application/vnd.oci.image.config.v1+json",
        };
        let config = self.add_blob(config_type, &config);
        let (digest, size) = self.add_manifest(
            kind,
            json!({"config": config, "layers": layers}),
            BTreeMap::new(),
        );
        json!({"mediaType": kind, "digest": digest, "size": size, "platform": platform})
    }

    /// Adds a chart as `helm push` does, and gives its digest.
    pub(crate) fn add_chart(&mut self, metadata: &Value, archive: &Layer) -> String {
        let config = self.add_blob("application/vnd.cncf.helm.config.v1+json", metadata);
        let media_type = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
        let layer = self.add_bytes(media_type, archive.bytes());
        let manifest = json!({"config": config, "layers": [layer]});
        self.add_manifest(OCI_MANIFEST, manifest, BTreeMap::new()).0
    }

    fn add_layer(&mut self, kind: &str, layer: &Layer) -> Value {
        let media_type = match (kind, layer.compression) {
            (DOCKER_MANIFEST, _) => "application/vnd.docker.image.rootfs.diff.tar.gzip",
            (_, Compression::Gzip) => "application/vnd.oci.image.layer.v1.tar+gzip",
            (_, Compression::Zstd) => "application/vnd.oci.image.layer.v1.tar+zstd",
            (_, Compression::None) => "application/vnd.oci.image.layer.v1.tar",
        };
        self.add_bytes(media_type, layer.bytes())
    }

    fn add_blob(&mut self, media_type: &str, content: &Value) -> Value {
        self.add_bytes(media_type, content.to_string().into())
    }

    fn add_bytes(&mut self, media_type: &str, content: Vec<u8>) -> Value {
        let digest = crypto::sha256(&content);
        let descriptor = json!({"mediaType": media_type, "digest": digest, "size": content.len()});
        self.blobs.insert(digest, content.into());
        descriptor
    }

    fn add_manifest(
        &mut self,
        media_type: &'static str,
        mut body: Value,
        children: BTreeMap<String, String>,
    ) -> (String, usize) {
        body["schemaVersion"] = 2.into();
        body["mediaType"] = media_type.into();
        let content = Bytes::from(body.to_string());
        let (digest, size) = (crypto::sha256(&content), content.len());
        self.manifests.insert(
            digest.clone(),
            Manifest {
                media_type,
                content,
                children,
            },
        );
        (digest, size)
    }
}

impl World {
    pub(crate) fn image_repository(&self, reference: &Reference) -> Option<&ImageRepository> {
        self.registries
            .get(&reference.host)?
            .repositories
            .get(&reference.repository)
    }

    pub(crate) fn image_digest(&self, reference: &Reference) -> Option<&String> {
        Some(
            self.image_repository(reference)?
                .find(&reference.version)?
                .0,
        )
    }
}
