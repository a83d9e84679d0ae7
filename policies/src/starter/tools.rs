//! What the usual actions and programs do to a release.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    shell::{self, Variables, regex},
    tree::Tree,
};
use crate::{prose::quoted, yaml::Node};

/// In the order in which GoReleaser looks for them.
const GORELEASER_FILES: [&str; 6] = [
    ".config/goreleaser.yml",
    ".config/goreleaser.yaml",
    ".goreleaser.yml",
    ".goreleaser.yaml",
    "goreleaser.yml",
    "goreleaser.yaml",
];
/// Each publishes unless its input `draft` is true. They go by many owners' names.
const CREATING_ACTIONS: [&str; 7] = [
    "action-gh-release",
    "release-action",
    "create-release",
    "actions-create-release",
    "action-automatic-releases",
    "github-action-create-release",
    "gh-release",
];

static TEMPLATE_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?:\.Env\.|\.Env +"|isEnvSet +"|envOrDefault +")(\w+)"#));
static TEMPLATE_TAG: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(not +\()?contains +\.Tag +"([\w.-]+)""#));
static DRAFT_IS_TRUE: LazyLock<Regex> = LazyLock::new(|| regex(r#"\bdraft"?\s*[:=]\s*true"#));
/// As a field or in JSON, whose quotes the shell may have left escaped. `==` is a filter's.
static DRAFT_FIELD: LazyLock<Regex> = LazyLock::new(|| regex(r"\bdraft\\?\s*[:=]\s*(true|false)"));

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Act {
    Drafts,
    /// With the change that would leave a draft.
    Publishes(String),
    /// As `Publishes`, by a tool that chooses the version and makes the tag too.
    TagsAndPublishes(String),
    /// It makes the release, and only the run shows whether as a draft. With the change.
    MayPublish(String),
    /// To a release that is already there.
    Uploads,
    /// An image or a chart.
    Pushes,
    /// A path such as `ghcr.io/team/charts`.
    NamesChartRegistry(String),
    KeepsArtifact {
        name: String,
        path: String,
    },
    /// Tags that contain this get no release.
    SkipsTags(String),
    /// A workflow of another repository.
    Calls(String),
}

/// One use of a tool, in `file`.
pub(super) struct Tool<'a> {
    pub(super) tree: &'a Tree,
    pub(super) file: &'a str,
    pub(super) variables: &'a Variables,
    /// An earlier step made a draft.
    pub(super) has_draft: bool,
}

impl Tool<'_> {
    pub(super) fn action(&self, uses: &str, step: &Node) -> Vec<Act> {
        let action = uses.split('@').next().unwrap_or(uses);
        let name = action.split_once('/').map_or(action, |(_, name)| name);
        let input = |name: &str| {
            let text = step.get("with").and_then(|with| with.text_at(name));
            self.variables.expand(text.unwrap_or_default().trim())
        };
        let place = format!("{} in {}", quoted(action), quoted(self.file));
        let created = || {
            let tag = input("tag_name") + &input("tag") + &input("automatic_release_tag");
            if is_rolling(&tag) {
                return Vec::new();
            }
            let change = format!("give {place} the input `draft: true`");
            vec![creation(&input("draft"), change)]
        };
        match name.to_lowercase().as_str() {
            "goreleaser-action" if input("install-only") != "true" => {
                self.goreleaser(&shell::commands(&input("args")).concat())
            }
            "upload-artifact" => vec![Act::KeepsArtifact {
                name: input("name"),
                path: input("path"),
            }],
            "build-push-action" if !["", "false"].contains(&input("push").as_str()) => {
                vec![Act::Pushes]
            }
            "release-drafter" if input("publish") == "true" => {
                vec![Act::Publishes(format!("take `publish` from {place}"))]
            }
            "release-please-action" if input("skip-github-release") != "true" => {
                self.release_please(&input("config-file"))
            }
            "semantic-release-action" => vec![semantic_release()],
            "github-script" => self.github_script(&input("script")),
            "release-action" if input("omitDraftDuringUpdate") == "true" => vec![Act::Uploads],
            // It makes the release when there is none.
            "upload-release-action" if !self.has_draft => created(),
            name if CREATING_ACTIONS.contains(&name) => created(),
            name if name.contains("release") && name.contains("upload") => vec![Act::Uploads],
            name if name.contains("release") && name.contains("asset") => vec![Act::Uploads],
            _ => Vec::new(),
        }
    }

    pub(super) fn command(&self, words: &[String]) -> Vec<Act> {
        let mut acts = Vec::new();
        for (index, word) in words.iter().enumerate() {
            let arguments = || self.expanded(&words[index + 1..]);
            match shell::program(word).as_str() {
                "gh" | "hub" => acts.extend(self.github_cli(&arguments())),
                "curl" => acts.extend(self.api_call(&arguments())),
                "semantic-release" if !words.iter().any(|word| word == "install") => {
                    acts.push(semantic_release());
                }
                "goreleaser" if words[index..].iter().any(|word| word == "release") => {
                    acts.extend(self.goreleaser(&arguments()));
                }
                "helm" | "docker" | "podman" | "buildah" | "container_tool" | "ko" => {
                    acts.extend(push(&shell::program(word), &arguments()));
                }
                _ => {}
            }
            if let Some((_, registry)) = self.variables.expand(word).split_once("oci://") {
                let registry = registry.trim_end_matches('/').to_lowercase();
                acts.push(Act::NamesChartRegistry(registry));
            }
        }
        acts
    }

    /// A variable may hold several options.
    fn expanded(&self, words: &[String]) -> Vec<String> {
        let text = self.variables.expand(&words.join(" "));
        text.split_whitespace().map(String::from).collect()
    }

    fn github_cli(&self, arguments: &[String]) -> Option<Act> {
        let draft = draft_option(arguments);
        let file = quoted(self.file);
        let words: Vec<_> = arguments.iter().map(String::as_str).collect();
        match words.as_slice() {
            ["release", "create" | "upload" | "edit", tag, ..] if is_rolling(tag) => None,
            ["release", "create", ..] => Some(creation(
                draft.or(unknown_options(arguments)).unwrap_or_default(),
                format!("add `--draft` to the `release create` command in {file}"),
            )),
            ["release", "edit", ..] if draft == Some("false") => Some(Act::Publishes(format!(
                "remove the command with `--draft=false` from {file}"
            ))),
            ["release", "upload", ..] => Some(Act::Uploads),
            ["api", ..] => self.api_call(arguments),
            _ => None,
        }
    }

    /// A request to GitHub's API that is written by hand.
    fn api_call(&self, arguments: &[String]) -> Option<Act> {
        let request = arguments.join(" ");
        if !request.contains("/releases") {
            return None;
        }
        if request.contains("/assets?name=") {
            return Some(Act::Uploads);
        }
        let draft = DRAFT_FIELD.captures(&request)?;
        let file = quoted(self.file);
        let change = format!("take out the request in {file} that sets `draft` to false");
        Some(creation(&draft[1], change))
    }

    fn github_script(&self, script: &str) -> Vec<Act> {
        if script.contains("createRelease(") {
            let draft = DRAFT_IS_TRUE.is_match(script).to_string();
            let change = format!(
                "pass `draft: true` to `createRelease` in {}",
                quoted(self.file)
            );
            vec![creation(&draft, change)]
        } else if script.contains("uploadReleaseAsset(") {
            vec![Act::Uploads]
        } else {
            Vec::new()
        }
    }

    fn release_please(&self, config: &str) -> Vec<Act> {
        let path = self.tree.find(config);
        let path = path.unwrap_or("release-please-config.json");
        if DRAFT_IS_TRUE.is_match(self.tree.text(path).unwrap_or_default()) {
            return vec![Act::Drafts];
        }
        vec![Act::TagsAndPublishes(format!(
            "set `draft` and `force-tag-creation` to true in {}",
            quoted(path)
        ))]
    }

    fn goreleaser(&self, arguments: &[String]) -> Vec<Act> {
        if !goreleaser_releases(arguments) {
            return Vec::new();
        }
        let path = match shell::option(arguments, &["--config", "-f"]) {
            Some(written) => self.tree.find(written),
            None => GORELEASER_FILES
                .into_iter()
                .find(|path| self.tree.has(path)),
        };
        let config = path.and_then(|path| self.tree.yaml(path));
        let setting = |key: &str| {
            let release = config.as_ref().and_then(|config| config.get("release"));
            release
                .and_then(|release| release.text_at(key))
                .unwrap_or_default()
        };
        if self.is_true(setting("disable")) {
            return vec![Act::Pushes];
        }
        let change = format!(
            "set `release.draft: true` in {}",
            quoted(path.unwrap_or(".goreleaser.yaml"))
        );
        let mut acts = vec![match draft_option(arguments) {
            Some(draft) => creation(draft, change),
            None if config.is_none() => Act::MayPublish(change),
            None => creation(setting("draft"), change),
        }];
        for found in TEMPLATE_TAG.captures_iter(setting("disable")) {
            if found.get(1).is_none() {
                acts.push(Act::SkipsTags(found[2].into()));
            }
        }
        acts
    }

    /// A GoReleaser template counts as true when the step switches on a variable that it reads.
    fn is_true(&self, setting: &str) -> bool {
        let is_on = |name: &str| matches!(self.variables.get(name).as_deref(), Some("true" | "1"));
        setting == "true"
            || TEMPLATE_VARIABLE
                .captures_iter(setting)
                .any(|found| is_on(&found[1]))
    }
}

fn creation(draft: &str, change: String) -> Act {
    match draft {
        "true" | "True" => Act::Drafts,
        "" | "false" | "False" => Act::Publishes(change),
        _ => Act::MayPublish(change),
    }
}

fn semantic_release() -> Act {
    Act::TagsAndPublishes("give semantic-release's GitHub plugin `draftRelease: true`".into())
}

fn draft_option(arguments: &[String]) -> Option<&str> {
    arguments
        .iter()
        .find_map(|argument| match argument.as_str() {
            "--draft" | "-d" => Some("true"),
            other => other.strip_prefix("--draft="),
        })
}

/// A variable of unknown value that looks as if it may hold `--draft`.
fn unknown_options(arguments: &[String]) -> Option<&str> {
    arguments.iter().map(String::as_str).find(|argument| {
        let name = argument.to_lowercase();
        let signs = ["draft", "args", "flags", "opts", "options"];
        name.starts_with('$') && signs.iter().any(|sign| name.contains(sign))
    })
}

fn goreleaser_releases(arguments: &[String]) -> bool {
    const OTHER_COMMANDS: [&str; 4] = ["build", "check", "healthcheck", "init"];
    const WITHOUT_PUBLISHING: [&str; 4] = ["--snapshot", "--skip-publish", "--split", "--nightly"];
    let skipped = shell::option(arguments, &["--skip"]).unwrap_or_default();
    let does_otherwise = arguments.iter().any(|argument| {
        OTHER_COMMANDS.contains(&argument.as_str())
            || WITHOUT_PUBLISHING.contains(&argument.as_str())
    });
    !does_otherwise && !skipped.contains("publish")
}

fn push(program: &str, arguments: &[String]) -> Option<Act> {
    let has = |word: &str| arguments.iter().any(|argument| argument == word);
    let is_ko = program == "ko" && (has("build") || has("resolve")) && !has("--local");
    (is_ko || has("push") || has("--push")).then_some(Act::Pushes)
}

/// A release such as `nightly` is replaced again and again, and is no version.
fn is_rolling(tag: &str) -> bool {
    tag.starts_with(char::is_alphabetic) && tag.chars().all(|c| c.is_alphabetic() || c == '-')
}
