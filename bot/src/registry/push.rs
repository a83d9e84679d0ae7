//! Publishing files as an OCI artifact, which is the only write to a registry. Only the command line does it.

use std::{fmt, str::FromStr, time::Duration};

use anyhow::{Context, ensure};
use oci_client::{
    Client, Reference,
    annotations::ORG_OPENCONTAINERS_IMAGE_TITLE,
    client::{ClientConfig, ClientProtocol, Config, ImageLayer},
    errors::{OciDistributionError, OciErrorCode},
    manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest, OciManifest},
    secrets::RegistryAuth,
};
use secrecy::ExposeSecret;
use undraft_policies::{ImageReference, Tag};

use super::{Registries, hosts};
use crate::network;

/// The operator ignores these two. They are what its own kubectl plugin writes.
const ARTIFACT_TYPE: &str = "application/vnd.acme.config";
const LAYER_TYPE: &str = "application/vnd.test.file";
const EMPTY_CONFIG_TYPE: &str = "application/vnd.oci.empty.v1+json";

/// `[http://]HOST/PATH[:TAG]`, which is all that the operator's `fetchConfig.oci` can read.
#[derive(Clone)]
pub(crate) struct Destination {
    reference: ImageReference,
    is_plain_http: bool,
}

impl FromStr for Destination {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let name = text.strip_prefix("http://").unwrap_or(text);
        let reference = name.parse::<ImageReference>().ok();
        let reference = reference
            .filter(|reference| reference.digest().is_none() && name.starts_with(&format!("{}/", reference.registry())))
            .ok_or("write it as HOST/PATH or HOST/PATH:TAG, since the operator reads neither `oci://` nor a digest")?;
        let is_local = matches!(
            reference.registry().split(':').next(),
            Some("localhost" | "127.0.0.1")
        );
        Ok(Self {
            reference,
            is_plain_http: is_local || name != text,
        })
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}{}",
            if self.is_plain_http { "http://" } else { "" },
            self.reference
        )
    }
}

impl Registries {
    /// Pushes each file as a layer under its title, and returns the reference with its digest.
    pub(crate) async fn push(
        &self,
        to: &Destination,
        version: &Tag,
        files: &[(&str, &str)],
    ) -> anyhow::Result<String> {
        let host = to.reference.registry();
        let tag = to
            .reference
            .tag()
            .map_or_else(|| version.to_string(), Into::into);
        let (authority, is_plain_http) = match self.shared.config.mirrors.get(host) {
            Some(mirror) => {
                ensure!(
                    mirror.path() == "/",
                    "a mirror with a path cannot be pushed to"
                );
                (hosts::authority(mirror), mirror.scheme() == "http")
            }
            None => (host.into(), to.is_plain_http),
        };
        let client = Client::try_from(ClientConfig {
            protocol: if is_plain_http {
                ClientProtocol::Http
            } else {
                ClientProtocol::Https
            },
            use_monolithic_push: true,
            connect_timeout: Some(Duration::from_secs(10)),
            read_timeout: Some(Duration::from_mins(1)),
            user_agent: network::USER_AGENT,
            ..ClientConfig::default()
        })?;
        let auth = self
            .login(host)
            .await
            .map_or(RegistryAuth::Anonymous, |login| {
                RegistryAuth::Basic(login.username, login.password.expose_secret().into())
            });
        let target = Reference::with_tag(authority, to.reference.repository().into(), tag.clone());

        let layer = |(title, text): &(&str, &str)| {
            let annotations = [(ORG_OPENCONTAINERS_IMAGE_TITLE.into(), (*title).into())].into();
            ImageLayer::new(
                text.as_bytes().to_vec(),
                LAYER_TYPE.into(),
                Some(annotations),
            )
        };
        let layers: Vec<_> = files.iter().map(layer).collect();
        let config = Config::new(&b"{}"[..], EMPTY_CONFIG_TYPE.into(), None);
        let manifest = OciImageManifest {
            media_type: Some(OCI_IMAGE_MEDIA_TYPE.into()),
            artifact_type: Some(ARTIFACT_TYPE.into()),
            ..OciImageManifest::build(&layers, &config, None)
        };

        // The controller's image has the same tag, and is one slip of the path away.
        let is_free = match client.pull_manifest(&target, &auth).await {
            Ok((OciManifest::Image(existing), _)) => existing
                .layers
                .iter()
                .map(|layer| &layer.digest)
                .eq(manifest.layers.iter().map(|layer| &layer.digest)),
            Ok((OciManifest::ImageIndex(_), _)) => false,
            Err(error) if is_absence(&error) => true,
            Err(error) => return Err(error.into()),
        };
        ensure!(
            is_free,
            "the tag {tag} already holds something else. Choose another, or delete that first"
        );
        let pushed = client
            .push(&target, &layers, config, &auth, Some(manifest))
            .await;
        pushed.context(
            "the registry refused, or did not answer. Credentials come from `docker login`",
        )?;
        Ok(format!(
            "{}:{tag}@{}",
            to.reference.name(),
            client.fetch_manifest_digest(&target, &auth).await?
        ))
    }
}

/// Some registries deny access to a repository that does not exist yet. A true denial fails the push as well.
fn is_absence(error: &OciDistributionError) -> bool {
    match error {
        OciDistributionError::RegistryError { envelope, .. } => {
            use OciErrorCode::{Denied, ManifestUnknown, NameUnknown, NotFound, Unauthorized};
            let mut codes = envelope.errors.iter().map(|error| &error.code);
            codes.any(|code| {
                matches!(
                    code,
                    ManifestUnknown | NameUnknown | NotFound | Denied | Unauthorized
                )
            })
        }
        OciDistributionError::UnauthorizedError { .. }
        | OciDistributionError::ImageManifestNotFoundError(_)
        | OciDistributionError::ServerError { code: 404, .. } => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_tag_is_free_only_when_the_registry_says_so() {
        for (code, is_free) in [
            ("MANIFEST_UNKNOWN", true),
            ("TOOMANYREQUESTS", false),
            ("MANIFEST_INVALID", false),
        ] {
            let envelope = serde_json::from_value(json!({"errors": [{"code": code}]})).unwrap();
            assert_eq!(
                is_absence(&OciDistributionError::RegistryError {
                    envelope,
                    url: String::new()
                }),
                is_free,
                "{code}"
            );
        }
    }
}
