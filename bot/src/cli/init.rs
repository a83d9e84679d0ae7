//! `undraft init`

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;
use undraft_policies::{
    CommitSha, Facts, Policy, RepositoryName, Tag,
    policy::PATH,
    starter::{BUILD_FILES, NOTES_FOLDERS, Survey, WORKFLOWS},
};
use url::Url;

use super::{
    Exit,
    access::{Access, Mirrors},
    terminal,
};
use crate::{
    github::Repository,
    observe::{self, Listing, folder},
};

const EXAMPLES: &str = "\
Examples:
  undraft init
  undraft init kubernetes-sigs/cluster-api-provider-openstack --output -
  undraft init --dir out --tag v0.11.0 --offline

GitHub is read with GITHUB_TOKEN and GITHUB_API_URL. No file is overwritten.";

/// Write a first policy from the last release, the workflows and the notes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// The repository to read from GitHub [default: this checkout, and the releases of its remote]
    #[arg(value_name = "OWNER/REPO", conflicts_with = "offline")]
    repository: Option<RepositoryName>,
    /// Learn from a folder of release files instead of a published release
    #[arg(long, requires = "tag")]
    dir: Option<PathBuf>,
    /// The release to learn from [default: the highest stable one]
    #[arg(long)]
    tag: Option<Tag>,
    /// Ask neither GitHub nor the registries
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    mirrors: Mirrors,
    /// Where to write it, or - for standard output [default: .github/undraft.yaml in this checkout]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// A project's files.
enum Tree<'a> {
    Checkout(&'a Path),
    Hosted(&'a Repository, CommitSha),
}

pub(super) async fn run(arguments: &Arguments) -> anyhow::Result<Exit> {
    let here = std::env::current_dir()?;
    let root = here
        .ancestors()
        .find(|folder| folder.join(".git").exists())
        .unwrap_or(&here);
    let output = arguments.output.clone().unwrap_or_else(|| root.join(PATH));
    let shown = output.strip_prefix(&here).unwrap_or(&output).display();
    anyhow::ensure!(
        !output.exists(),
        "{shown} exists and is left alone; give `--output -` to compare with a new one"
    );

    let survey = survey(arguments, root).await?;
    let text = survey.policy();
    Policy::parse(&text).with_context(|| {
        format!("what was found makes no valid policy; correct it by hand:\n{text}")
    })?;
    if output == Path::new("-") {
        terminal::print(&text)?;
        return Ok(Exit::Passes);
    }
    let written = output.parent().map_or(Ok(()), fs::create_dir_all);
    written
        .and_then(|()| fs::File::create_new(&output)?.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {shown}"))?;
    eprintln!(
        "Wrote {shown}. Read it, try it with `undraft verify --policy`, and merge it to the default branch."
    );
    Ok(Exit::Passes)
}

async fn survey(arguments: &Arguments, root: &Path) -> anyhow::Result<Survey> {
    let access = Access::new(&arguments.mirrors)?;
    let wants_remote = !arguments.offline && arguments.dir.is_none();
    let name = arguments
        .repository
        .clone()
        .or_else(|| remote(root, &access.api).filter(|_| wants_remote));
    let project = match &name {
        Some(name) => Some(
            access
                .project(name, Some(Policy::default()))
                .await
                .context("cannot look for the last release")?,
        ),
        None => None,
    };

    let tree = match project.as_ref().filter(|_| arguments.repository.is_some()) {
        Some(project) => Tree::Hosted(
            &project.repository,
            project
                .repository
                .head(&project.about.default_branch)
                .await?,
        ),
        None => Tree::Checkout(root),
    };
    let mut survey = tree.survey().await?;
    survey.release = match (arguments.dir.as_ref().zip(arguments.tag.as_ref()), &project) {
        (Some((path, tag)), _) => Some(Facts::new(tag.clone(), folder::files(path)?)),
        (None, Some(project)) => {
            let listing = Listing::read(&project.repository).await?;
            let last = listing
                .published()
                .map(|release| &release.tag)
                .max_by_key(|tag| (!tag.is_prerelease(), *tag));
            match arguments.tag.as_ref().or(last) {
                Some(tag) => Some(
                    observe::hosted_facts(project, &listing, tag)
                        .await?
                        .with_context(|| format!("{} has no tag {tag}", project.about.name))?,
                ),
                None => None,
            }
        }
        (None, None) => None,
    };
    if survey.release.is_none() {
        eprintln!(
            "note: found no release to learn from; name one with OWNER/REPO, or with --dir and --tag"
        );
    }
    for image in survey.images().into_iter().filter(|_| !arguments.offline) {
        match access.services.registries.image(&image).await.present() {
            Some(found) => _ = survey.platforms.insert(image, found.platforms()),
            None => {
                eprintln!("note: cannot read {image}, so its platforms are left for you to fill in")
            }
        }
    }
    Ok(survey)
}

/// The repository on this GitHub that the checkout follows. In a fork, releases are upstream's.
fn remote(root: &Path, api: &Url) -> Option<RepositoryName> {
    ["upstream", "origin"].into_iter().find_map(|name| {
        let output = Command::new("git")
            .current_dir(root)
            .args(["remote", "get-url", name])
            .output()
            .ok()?;
        let address = String::from_utf8(output.stdout).ok()?;
        let mut parts = address
            .trim()
            .trim_end_matches('/')
            .trim_end_matches(".git")
            .rsplit(['/', ':', '@']);
        let (repository, owner) = (parts.next()?, parts.next()?);
        let host = api.host_str()?.trim_start_matches("api.");
        parts
            .any(|part| part == host)
            .then(|| format!("{owner}/{repository}").parse().ok())?
    })
}

impl Tree<'_> {
    async fn survey(&self) -> anyhow::Result<Survey> {
        let mut survey = Survey::default();
        for name in self.names(WORKFLOWS).await? {
            survey.workflows.extend(
                self.text(&format!("{WORKFLOWS}/{name}"))
                    .await?
                    .map(|text| (name, text)),
            );
        }
        for folder in NOTES_FOLDERS {
            survey.notes.extend(
                self.names(folder)
                    .await?
                    .iter()
                    .map(|name| format!("{folder}/{name}")),
            );
        }
        for path in BUILD_FILES {
            survey.build_files.extend(self.text(path).await?);
        }
        Ok(survey)
    }

    async fn names(&self, folder: &str) -> anyhow::Result<Vec<String>> {
        Ok(match self {
            Self::Checkout(root) => {
                let entries = fs::read_dir(root.join(folder))
                    .into_iter()
                    .flatten()
                    .flatten();
                entries
                    .filter_map(|entry| entry.file_name().into_string().ok())
                    .collect()
            }
            Self::Hosted(repository, commit) => repository.folder_at(folder, commit).await?,
        })
    }

    async fn text(&self, path: &str) -> anyhow::Result<Option<String>> {
        Ok(match self {
            Self::Checkout(root) => fs::read_to_string(root.join(path)).ok(),
            Self::Hosted(repository, commit) => repository
                .file_at(path, commit)
                .await?
                .map(|text| text.to_string()),
        })
    }
}
