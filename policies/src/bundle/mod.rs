//! A release in the forms that cluster-api-operator reads: a ConfigMap, or an OCI artifact.

mod config_maps;
mod provider;
mod stored;

use std::{fmt::Write as _, io::Write as _};

use base64::{Engine, prelude::BASE64_STANDARD};
pub use config_maps::ConfigMaps;
pub(crate) use config_maps::{ABOUT, CODES};
use flate2::{Compression, write::GzEncoder};
pub use provider::{Label, Provider, ProviderType};

use crate::{
    Facts, Policy, Tag,
    content::size::CONFIG_MAP_SIZE,
    layout,
    prose::{listed, quoted},
};

const NAME_LABEL: &str = "provider.cluster.x-k8s.io/name";
const TYPE_LABEL: &str = "provider.cluster.x-k8s.io/type";
const VERSION_LABEL: &str = "provider.cluster.x-k8s.io/version";
const COMPRESSED: &str = "provider.cluster.x-k8s.io/compressed";
const LONGEST_LABEL: usize = 63;

/// One version of one provider.
pub struct Bundle {
    pub provider: Provider,
    pub tag: Tag,
    pub metadata: String,
    pub components: String,
}

/// The components file to bundle.
pub struct Choice {
    pub file: String,
    /// Nothing when the file's name does not tell.
    pub provider_type: Option<ProviderType>,
    /// Its workloads' images, sorted and unique.
    pub images: Vec<String>,
}

/// Chooses the file that was asked for, or else the only one of that type. The error says how to choose.
pub fn choose(
    policy: &Policy,
    facts: &Facts,
    file: Option<&str>,
    provider_type: Option<ProviderType>,
) -> Result<Choice, String> {
    let mut all = layout::components(
        policy,
        layout::preset(policy, facts),
        &facts.tag,
        &facts.files,
    );
    all.retain(|each| each.is_provider);
    let fits = |name: &str| match (file, provider_type.zip(ProviderType::of_file(name))) {
        (Some(file), _) => file == name,
        (None, Some((wanted, found))) => wanted == found,
        (None, None) => true,
    };
    let mut candidates: Vec<_> = all.iter().filter(|each| fits(each.name)).collect();
    if candidates
        .iter()
        .any(|each| layout::is_conventional(each.name))
    {
        candidates.retain(|each| layout::is_conventional(each.name));
    }
    let [chosen] = candidates[..] else {
        return Err(match all.len() {
            0 => "the release has no components file of a Cluster API provider".into(),
            _ => format!(
                "the release has {}. Choose one with --type or --components",
                listed(all.iter().map(|each| each.name))
            ),
        });
    };
    let images: std::collections::BTreeSet<_> = chosen
        .manifest
        .images()
        .map(|image| image.text.clone())
        .collect();
    Ok(Choice {
        file: chosen.name.into(),
        provider_type: provider_type.or(ProviderType::of_file(chosen.name)),
        images: images.into_iter().collect(),
    })
}

impl Bundle {
    /// The ConfigMap as the operator itself would store this version, or why there can be none.
    pub fn config_map(&self) -> Result<String, String> {
        let Provider {
            role: provider_type,
            name,
            namespace,
        } = &self.provider;
        let version = self.tag.to_string();
        if version.len() > LONGEST_LABEL || version.ends_with('-') {
            return Err(format!(
                "{} cannot be the value of the label `{VERSION_LABEL}`",
                quoted(version)
            ));
        }
        let fits =
            |components: &[u8]| (self.metadata.len() + components.len()) as u64 <= CONFIG_MAP_SIZE;
        let (annotations, components) = if fits(self.components.as_bytes()) {
            (String::new(), entry("components", &self.components))
        } else {
            let gzipped = gzip(&self.components).ok().filter(|gzipped| fits(gzipped));
            let gzipped =
                gzipped.ok_or("even gzipped, the release exceeds the 1 MiB of a ConfigMap")?;
            (
                format!("  annotations:\n    {COMPRESSED}: \"true\"\n"),
                format!(
                    "binaryData:\n  components: {}\n",
                    BASE64_STANDARD.encode(gzipped)
                ),
            )
        };
        let labels = self.labels("    ");
        let metadata = entry("metadata", &self.metadata);
        Ok(format!(
            "apiVersion: v1
kind: ConfigMap
metadata:
  name: {provider_type}-{name}-{}
  namespace: \"{namespace}\"
  labels:
    managed-by.operator.cluster.x-k8s.io: \"true\"
{labels}{annotations}data:
{metadata}{components}",
            version.to_lowercase()
        ))
    }

    /// The resource that installs this version from the OCI artifact at `oci`, or else from the ConfigMap.
    pub fn provider_resource(&self, oci: Option<&str>) -> String {
        let Provider {
            role: provider_type,
            name,
            namespace,
        } = &self.provider;
        // With the version in it, since an upgrade of any other provider fails unless this matches one ConfigMap.
        let selector = || {
            format!(
                "    selector:\n      matchLabels:\n{}",
                self.labels("        ")
            )
        };
        let source = oci.map_or_else(selector, |reference| {
            format!("    oci: {}\n", double_quoted(reference))
        });
        format!(
            "apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: {}
metadata:
  name: \"{name}\"
  namespace: \"{namespace}\"
spec:
  version: {}
  fetchConfig:
{source}",
            provider_type.kind(),
            self.tag
        )
    }

    /// The artifact's layers by title. Every operator finds these two, whatever it calls the provider and its type.
    pub fn layers(&self) -> [(&'static str, &str); 2] {
        [
            ("metadata.yaml", &self.metadata),
            ("components.yaml", &self.components),
        ]
    }

    fn labels(&self, indent: &str) -> String {
        let Provider {
            role: provider_type,
            name,
            ..
        } = &self.provider;
        format!(
            "{indent}{NAME_LABEL}: \"{name}\"\n{indent}{TYPE_LABEL}: {provider_type}\n{indent}{VERSION_LABEL}: {}\n",
            self.tag
        )
    }
}

fn gzip(text: &str) -> std::io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes())?;
    encoder.finish()
}

/// A key of `data` whose value reads back byte for byte: a literal block where YAML allows one, for people to diff.
fn entry(key: &str, text: &str) -> String {
    let body = text.strip_suffix('\n').unwrap_or(text);
    if body.trim().is_empty() || text.contains(|c| needs_escape(c) && c != '\n' && c != '\t') {
        return format!("  {key}: {}\n", double_quoted(text));
    }
    let indentation = if text.starts_with(char::is_whitespace) {
        "2"
    } else {
        ""
    };
    let chomping = match (text.ends_with('\n'), body.ends_with('\n')) {
        (false, _) => "-",
        (true, false) => "",
        (true, true) => "+",
    };
    body.split('\n').fold(
        format!("  {key}: |{indentation}{chomping}\n"),
        |block, line| block + if line.is_empty() { "" } else { "    " } + line + "\n",
    )
}

/// Kubernetes reads YAML 1.1, which takes some of these for line breaks and refuses the others.
fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

fn double_quoted(text: &str) -> String {
    let escaped = text
        .chars()
        .fold(String::from('"'), |mut escaped, character| {
            match character {
                '"' | '\\' | '\n' | '\r' | '\t' => escaped.extend(character.escape_default()),
                _ if needs_escape(character) => {
                    _ = write!(escaped, "\\u{:04x}", u32::from(character))
                }
                _ => escaped.push(character),
            }
            escaped
        });
    escaped + "\""
}

#[cfg(test)]
mod tests {
    proptest::proptest! {
        #[test]
        fn any_text_reads_back_the_same(text in "([ \n\t#:a-]|\n---\n){0,12}|[ \r\n\"\\\\a\u{85}\u{feff}é]{0,12}") {
            let yaml = format!("data:\n{}  next: 1\n", super::entry("key", &text));
            let documents = crate::yaml::Reader::default().read(&yaml, 0).unwrap();
            proptest::prop_assert_eq!(documents[0].text_at("data.key"), Some(text.as_str()), "{}", yaml);
        }
    }
}
