//! Registries and their images. An image is named as in a manifest: `HOST/PATH:TAG` or `HOST/PATH@DIGEST`.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::registry::REDIRECTING_HOST;
use crate::registry::store::{ImageRepository, Reference, Registry};
use crate::server::Listener;
use crate::{ImageFormat, Layer, Origin, PlatformImage, PushedImage, Sim, json};

impl Sim {
    /// The URL of the registry that stands for `host`, which is started if need be.
    pub fn registry_url(&self, host: &str) -> String {
        let start = |origin| {
            let listener = Listener::bind();
            let url = listener.url.clone();
            self.server.listen(listener, origin);
            url
        };
        let mut world = self.world();
        let registry = world
            .registries
            .entry(host.to_owned())
            .or_insert_with(|| Registry {
                url: start(Origin::Registry(host.to_owned())),
                backend: (host == REDIRECTING_HOST)
                    .then(|| start(Origin::RegistryBackend(host.to_owned()))),
                ..Registry::default()
            });
        registry.url.clone()
    }

    /// The URL for each host: registry.k8s.io, gcr.io, ghcr.io, quay.io, docker.io and any other used so far.
    pub fn mirrors(&self) -> BTreeMap<String, String> {
        self.world()
            .registries
            .iter()
            .map(|(host, registry)| (host.clone(), registry.url.clone()))
            .collect()
    }

    /// Makes `host` answer with 307 to a real registry on loopback, and declares it external.
    pub fn redirect_registry(&self, host: &str, url: &str) {
        self.change_registry(host, |it| {
            (it.backend, it.is_external) = (Some(url.trim_end_matches('/').to_owned()), true);
        });
    }

    /// Tells the promise checks that they cannot know which images `host` has.
    pub fn declare_external(&self, host: &str) {
        self.change_registry(host, |registry| registry.is_external = true);
    }

    /// Builds and pushes an OCI index for `linux/amd64` and `linux/arm64`. Every build has a new digest.
    pub fn push_image(&self, image: &str) -> PushedImage {
        self.push_image_for(image, &["linux/amd64", "linux/arm64"])
    }

    pub fn push_image_for(&self, image: &str, platforms: &[&str]) -> PushedImage {
        self.push_image_as(image, platforms, ImageFormat::OciIndex)
    }

    pub fn push_image_as(
        &self,
        image: &str,
        platforms: &[&str],
        format: ImageFormat,
    ) -> PushedImage {
        let empty = platforms.iter().copied().map(PlatformImage::empty);
        self.push_built_image(image, &empty.collect::<Vec<_>>(), format)
    }

    /// Pushes an image as the OpenStack, AWS and GCP providers build theirs: each platform has a
    /// `/manager` of its own on the same base image, so every config says `linux/amd64`.
    pub fn push_cross_compiled_image(&self, image: &str, platforms: &[&str]) -> PushedImage {
        let build =
            |platform: &&str| PlatformImage::manager(platform, platform).labelled("linux/amd64");
        let platforms: Vec<_> = platforms.iter().map(build).collect();
        self.push_built_image(image, &platforms, ImageFormat::DockerList)
    }

    /// Pushes a Helm chart, and gives its digest. Its name and version are those in `chart`, which
    /// is `HOST/PATH/NAME:VERSION`. `files` are the others beside `Chart.yaml`.
    pub fn push_chart(&self, chart: &str, app_version: &str, files: &[(&str, &str)]) -> String {
        let reference = Reference::parse(chart);
        let name = reference.repository.rsplit('/').next().unwrap_or_default();
        let metadata = serde_json::json!({
            "apiVersion": "v2",
            "name": name,
            "version": reference.version.replace('_', "+"),
            "appVersion": app_version,
        });
        let mut archive = Layer::new().file(&format!("{name}/Chart.yaml"), metadata.to_string());
        for (path, text) in files {
            archive = archive.file(&format!("{name}/{path}"), *text);
        }
        self.change_repository(chart, |repository, tag| {
            let digest = repository.add_chart(&metadata, &archive);
            repository.tags.insert(tag, digest.clone());
            digest
        })
    }

    /// Pushes an image with real layers, and with the labels and commands of `platforms`.
    pub fn push_built_image(
        &self,
        image: &str,
        platforms: &[PlatformImage],
        format: ImageFormat,
    ) -> PushedImage {
        let time = json::time(self.now());
        let build = self.world().next_id();
        self.change_repository(image, |repository, tag| {
            let pushed = repository.build(format, platforms, build, &time);
            repository.tags.insert(tag, pushed.digest.clone());
            pushed
        })
    }

    /// Gives an image another tag in its repository.
    pub fn tag_image(&self, image: &str, tag: &str) {
        let digest = self.existing_digest(image);
        self.change_repository(image, |repository, _| {
            repository.tags.insert(tag.to_owned(), digest)
        });
    }

    /// Copies an image and keeps its digest, as a promotion does.
    pub fn copy_image(&self, from: &str, to: &str) {
        let digest = self.existing_digest(from);
        let source = self.change_repository(from, |repository, _| repository.clone());
        self.change_repository(to, |repository, tag| {
            let index = &source.manifests[&digest].content;
            let is_part = |part: &String| {
                *part == digest || String::from_utf8_lossy(index).contains(part.as_str())
            };
            repository.manifests.extend(
                source
                    .manifests
                    .clone()
                    .into_iter()
                    .filter(|(part, _)| is_part(part)),
            );
            repository.blobs.extend(source.blobs.clone());
            if !tag.starts_with("sha256:") {
                repository.tags.insert(tag, digest.clone());
            }
        });
    }

    /// Adds the image's `sha256-….sig` tag.
    pub fn sign_image(&self, image: &str) {
        let digest = self.existing_digest(image);
        self.change_repository(image, |repository, _| repository.sign(&digest));
    }

    /// Deletes the image's manifest and all of its tags.
    pub fn delete_image(&self, image: &str) {
        let digest = self.existing_digest(image);
        self.change_repository(image, |repository, _| {
            repository.manifests.remove(&digest);
            repository.tags.retain(|_, tagged| *tagged != digest);
        });
    }

    /// Lets only these credentials pull from the image's repository.
    pub fn make_image_private(&self, image: &str, username: &str, password: &str) {
        let header = format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{username}:{password}"))
        );
        self.change_repository(image, |repository, _| repository.credentials = Some(header));
    }

    pub fn image_digest(&self, image: &str) -> Option<String> {
        self.world().image_digest(&Reference::parse(image)).cloned()
    }

    /// The digest of every tagged image.
    pub fn images(&self) -> BTreeMap<String, String> {
        let mut images = BTreeMap::new();
        for (host, registry) in &self.world().registries {
            for (name, repository) in &registry.repositories {
                images.extend(
                    repository
                        .tags
                        .iter()
                        .map(|(tag, digest)| (format!("{host}/{name}:{tag}"), digest.clone())),
                );
            }
        }
        images
    }

    fn existing_digest(&self, image: &str) -> String {
        self.image_digest(image)
            .unwrap_or_else(|| panic!("there is no image {image}"))
    }

    fn change_registry<T>(&self, host: &str, change: impl FnOnce(&mut Registry) -> T) -> T {
        self.registry_url(host);
        change(self.world().registries.entry(host.to_owned()).or_default())
    }

    /// `change` also gets the image's tag or digest.
    fn change_repository<T>(
        &self,
        image: &str,
        change: impl FnOnce(&mut ImageRepository, String) -> T,
    ) -> T {
        let Reference {
            host,
            repository,
            version,
        } = Reference::parse(image);
        self.change_registry(&host, |registry| {
            change(
                registry.repositories.entry(repository).or_default(),
                version,
            )
        })
    }
}
