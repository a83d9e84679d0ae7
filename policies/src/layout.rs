//! What kind of release a set of files is, and which of them users install.

use wildmatch::WildMatch;

pub(crate) use crate::content::is_template;
use crate::{
    Facts, ImageReference, Policy, Tag,
    content::{Located, manifest::Manifest},
    facts::{Asset, Content, Files},
    policy::Preset,
};

/// The provider types, as their components files and provider labels begin.
const PROVIDER_TYPES: [&str; 7] = [
    "core",
    "bootstrap",
    "control-plane",
    "infrastructure",
    "ipam",
    "runtime-extension",
    "addon",
];

/// A file that users install.
pub(crate) struct Components<'a> {
    pub(crate) asset: &'a Asset,
    pub(crate) name: &'a str,
    pub(crate) manifest: &'a Manifest,
    /// clusterctl installs it. Otherwise kubectl does, as with Cluster API's own file of all its providers.
    pub(crate) is_provider: bool,
    /// From the image rules.
    pub(crate) is_exempt: bool,
}

impl<'a> Components<'a> {
    /// The images whose names parse.
    pub(crate) fn references(
        &self,
    ) -> impl Iterator<Item = (&'a Located, ImageReference)> + use<'a> {
        self.manifest
            .images()
            .filter_map(|image| Some((image, image.text.parse().ok()?)))
    }
}

pub(crate) fn preset(policy: &Policy, facts: &Facts) -> Preset {
    let is_provider = |files: &Files| {
        files.0.iter().any(|asset| is_conventional(&asset.name))
            || files.0.iter().any(|asset| {
                asset
                    .content
                    .as_ref()
                    .is_some_and(|content| content.is_clusterctl_metadata())
            })
    };
    policy.preset.unwrap_or_else(|| {
        if is_provider(&facts.files)
            || facts
                .previous
                .as_ref()
                .is_some_and(|(_, files)| is_provider(files))
        {
            Preset::ClusterApi
        } else if !policy.assets.components.is_empty()
            || facts
                .files
                .0
                .iter()
                .any(|asset| is_components(policy, Preset::Kubernetes, &facts.tag, asset))
        {
            Preset::Kubernetes
        } else {
            Preset::Plain
        }
    })
}

/// The components files that have been read, by name.
pub(crate) fn components<'a>(
    policy: &Policy,
    preset: Preset,
    tag: &Tag,
    files: &'a Files,
) -> Vec<Components<'a>> {
    let has_typed = files
        .0
        .iter()
        .any(|asset| provider_type(&asset.name).is_some());
    let chosen = files
        .0
        .iter()
        .filter(|asset| is_components(policy, preset, tag, asset));
    let mut components: Vec<_> = chosen
        .filter_map(|asset| {
            let name = asset.name.as_str();
            let is_provider = preset == Preset::ClusterApi
                && (provider_type(name).is_some()
                    || !has_typed
                    || matches_any(&policy.assets.components, tag, name));
            let is_exempt = name.ends_with("-development.yaml")
                || matches_any(&policy.assets.exempt, tag, name);
            Some(Components {
                asset,
                name,
                manifest: asset.manifest()?,
                is_provider,
                is_exempt,
            })
        })
        .collect();
    components.sort_by_key(|file| file.name);
    components
}

pub(crate) fn is_components(policy: &Policy, preset: Preset, tag: &Tag, asset: &Asset) -> bool {
    let name = asset.name.as_str();
    let is_listed = matches_any(&policy.assets.components, tag, name);
    let is_named = name.contains("components");
    Content::is_wanted(name)
        && !is_template(name)
        && match preset {
            Preset::Plain => false,
            Preset::ClusterApi => is_listed || is_named,
            Preset::Kubernetes if !policy.assets.components.is_empty() => is_listed,
            // One that could not be read may be a manifest.
            Preset::Kubernetes => {
                is_named
                    || asset.content.is_none()
                    || asset
                        .manifest()
                        .is_some_and(|manifest| manifest.is_kubernetes)
            }
        }
}

/// `infrastructure` for `infrastructure-components.yaml` and for alternatives to it.
pub(crate) fn provider_type(name: &str) -> Option<&'static str> {
    if !Content::is_wanted(name) {
        return None;
    }
    let (prefix, _) = name.split_once("-components")?;
    PROVIDER_TYPES
        .into_iter()
        .find(|each| *each == prefix.trim_end_matches('s'))
}

/// Whether shipped clusterctl binaries ask for a file of this name.
pub(crate) fn is_conventional(name: &str) -> bool {
    name.ends_with("-components.yaml") && provider_type(name).is_some()
}

pub(crate) fn matches(pattern: &str, tag: &Tag, name: &str) -> bool {
    WildMatch::new(&tag.fill(pattern)).matches(name)
}

pub(crate) fn matches_any(patterns: &[String], tag: &Tag, name: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, tag, name))
}
