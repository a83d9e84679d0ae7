//! The first policy of a project, from what its last release and its tree show.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    Facts, ImageReference, Policy, Tag,
    layout::{self, is_template},
    own_images,
    policy::Preset,
    preflight::triggers,
};

pub const WORKFLOWS: &str = ".github/workflows";
/// Where projects keep a notes file for each release.
pub const NOTES_FOLDERS: [&str; 5] = [
    "releasenotes",
    "CHANGELOG",
    "release-notes",
    "changelogs",
    "docs/releases",
];
/// The files that name the staging project.
pub const BUILD_FILES: [&str; 2] = ["Makefile", "cloudbuild.yaml"];

const RELEASING_SIGNS: [&str; 5] = [
    "gh release create",
    "action-gh-release",
    "goreleaser",
    "release-action",
    "create-release",
];
const SYSTEMS: [&str; 3] = ["darwin", "linux", "windows"];

#[derive(Default)]
pub struct Survey {
    /// The last release's tag and files.
    pub release: Option<Facts>,
    /// Those of [`Survey::images`] that were found in their registries.
    pub platforms: BTreeMap<ImageReference, Vec<String>>,
    /// The text of each, by its file name.
    pub workflows: BTreeMap<String, String>,
    /// The paths in [`NOTES_FOLDERS`].
    pub notes: BTreeSet<String>,
    /// The texts of the [`BUILD_FILES`].
    pub build_files: Vec<String>,
}

impl Survey {
    /// The project's own images, at the last release's version.
    pub fn images(&self) -> Vec<ImageReference> {
        self.release
            .iter()
            .flat_map(|facts| own_images(&Policy::default(), facts))
            .collect()
    }

    pub fn policy(&self) -> String {
        let source = match &self.release {
            Some(facts) => format!("# Written by `undraft init` from the release {}.", facts.tag),
            None => {
                "# Written by `undraft init`, which saw no release. Assets and images are inferred each time.".into()
            }
        };
        let head = format!(
            "{source}\n# Every key is optional. After a change, run `undraft policy check`."
        );
        let publish = "# Publish once every gate passes. `approval` also waits for a person, and `never` only reports.\n\
                       publish: auto";
        let sections = [
            self.preset(),
            Some(publish.into()),
            self.build(),
            self.notes(),
            self.assets(),
            self.own(),
            self.promotion(),
        ];
        sections
            .into_iter()
            .flatten()
            .fold(head, |text, section| text + "\n\n" + &section)
            + "\n"
    }

    fn preset(&self) -> Option<String> {
        let preset = match layout::preset(&Policy::default(), self.release.as_ref()?) {
            Preset::ClusterApi => {
                "# A Cluster API provider, checked as clusterctl reads it.\npreset: cluster-api"
            }
            Preset::Kubernetes => {
                "# Kubernetes manifests, whose images must all exist.\npreset: kubernetes"
            }
            Preset::Plain => {
                "# No manifests, so only the assets and images named here are checked.\npreset: plain"
            }
        };
        Some(preset.into())
    }

    fn build(&self) -> Option<String> {
        let tag = self
            .release
            .as_ref()
            .map_or_else(|| "v1.0.0".parse().ok(), |facts| Some(facts.tag.clone()))?;
        let notes = self.notes_pattern().map(|pattern| tag.fill(&pattern));
        let makes_tag = |text: &str| {
            let on = |branch| {
                notes
                    .as_ref()
                    .is_some_and(|notes| triggers::tags_on_notes(text, branch, notes))
            };
            on("main") || on("master")
        };
        let (name, text) = self.workflows.iter().find(|(name, text)| {
            let releases = RELEASING_SIGNS.iter().any(|sign| text.contains(sign));
            is_plain(name)
                && releases
                && (makes_tag(text) || triggers::runs_on_tag(text, &tag.to_string()))
        })?;
        let makes = if makes_tag(text) {
            "the tag and the draft, when a notes file is merged"
        } else {
            "the draft"
        };
        let caution = if text.contains("draft") {
            ""
        } else {
            "\n# Check that it leaves the release as a draft."
        };
        Some(format!(
            "# This workflow makes {makes}. Its run must succeed.{caution}\ndraft: adopt\nbuild:\n  workflow: {}",
            scalar(name)
        ))
    }

    fn notes_pattern(&self) -> Option<String> {
        let versioned = self
            .notes
            .iter()
            .filter(|path| is_plain(path))
            .filter_map(|path| {
                let (folder, name) = path.rsplit_once('/')?;
                let version = name.strip_suffix(".md")?;
                let (tag, placeholder): (Tag, _) = match version.parse() {
                    Ok(tag) => (tag, "{tag}"),
                    Err(_) => (format!("v{version}").parse().ok()?, "{version}"),
                };
                Some((tag, format!("{folder}/{placeholder}.md")))
            });
        versioned.max().map(|(_, pattern)| pattern)
    }

    fn notes(&self) -> Option<String> {
        let pattern = self.notes_pattern()?;
        Some(format!(
            "# A release's notes, on the default branch.\nnotes:\n  path: {}",
            scalar(&pattern)
        ))
    }

    fn assets(&self) -> Option<String> {
        let Facts { tag, files, .. } = self.release.as_ref()?;
        let names = files
            .0
            .iter()
            .filter(|asset| asset.size > 0 && is_plain(&asset.name));
        let patterns: BTreeSet<_> = names.map(|asset| family(&asset.name, tag)).collect();
        let head = "# No release is published without these. `*` stands for any text.\nassets:\n  required:";
        let list = patterns.iter().fold(head.to_owned(), |list, pattern| {
            list + "\n    - " + &scalar(pattern)
        });
        (!patterns.is_empty()).then_some(list)
    }

    fn own(&self) -> Option<String> {
        let entry = |image: &ImageReference| {
            let tag = if image.tag().is_some_and(|tag| tag.starts_with('v')) {
                ""
            } else {
                "\n    tag: \"{version}\""
            };
            let platforms = self
                .platforms
                .get(image)
                .filter(|all| all.iter().all(|platform| is_plain(platform)));
            let platforms = platforms.map_or_else(
                || "# platforms: [linux/amd64, linux/arm64]".into(),
                |platforms| format!("platforms: [{}]", platforms.join(", ")),
            );
            format!(
                "\n  - name: {}{tag}\n    {platforms}",
                scalar(&image.name())
            )
        };
        let entries: String = self.images().iter().map(entry).collect();
        let head = "# The project's own images. Every other image that the manifests run is checked too.\nimages:";
        (!entries.is_empty()).then(|| format!("{head}{entries}"))
    }

    fn promotion(&self) -> Option<String> {
        let images = self.images();
        let promoted = images
            .iter()
            .find(|image| image.registry() == "registry.k8s.io")?;
        let usual = promoted.repository().split('/').next()?;
        let is_name = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        let lines = self.build_files.iter().flat_map(|text| text.lines());
        // Build files also name other projects' registries, for the tools that they run.
        let named: Vec<_> = lines
            .filter(|line| line.contains("STAGING") || line.contains("PROJECT"))
            .flat_map(|line| line.split("k8s-staging-").skip(1))
            .filter_map(|rest| rest.split(|c| !is_name(c)).next())
            .filter(|name| !["", "images", "test-infra"].contains(name))
            .collect();
        let (project, doubt) = match named.iter().find(|name| **name == usual).or(named.first()) {
            Some(project) => (*project, ""),
            None => (
                usual,
                "\n# It is guessed from the image's name, so check it.",
            ),
        };
        Some(format!(
            "# The image promoter's project: the name after `k8s-staging-`.{doubt}\npromotion:\n  project: {}",
            scalar(project)
        ))
    }
}

/// A pattern for the file and its kin, since flavours and platforms come and go.
fn family(name: &str, tag: &Tag) -> String {
    let name = name
        .replace(&tag.to_string(), "{tag}")
        .replace(&tag.version().to_string(), "{version}");
    let system = SYSTEMS
        .iter()
        .filter_map(|system| name.to_ascii_lowercase().find(system))
        .min();
    let flavour = ["cluster-template-", "clusterclass-"]
        .into_iter()
        .find(|prefix| name.starts_with(prefix));
    match (flavour, system.and_then(|start| name.get(..start))) {
        (Some(prefix), _) if is_template(&name) => format!("{prefix}*"),
        (_, Some(stem)) if !stem.is_empty() => format!("{stem}*"),
        _ => name,
    }
}

/// Any other name would need escaping in a pattern, and is left for a person to add.
fn is_plain(name: &str) -> bool {
    name.chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_./+".contains(c))
}

fn scalar(text: &str) -> String {
    let is_text =
        text.starts_with(|c: char| c.is_ascii_alphabetic()) && text.contains(['.', '-', '/']);
    if is_text {
        text.into()
    } else {
        format!("\"{text}\"")
    }
}
