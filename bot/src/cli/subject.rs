//! The arguments that say which release goes through the gates, and how.

use std::path::{Path, PathBuf};

use undraft_policies::{Policy, RepositoryName, Tag};

use super::{access::Mirrors, policy};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("release").required(true))]
pub(super) struct Subject {
    /// The release's repository
    #[arg(value_name = "OWNER/REPO", group = "release")]
    repository: Option<RepositoryName>,
    /// Read the release from a folder instead
    #[arg(long, group = "release")]
    dir: Option<PathBuf>,
    /// The release's tag, such as v1.2.3
    #[arg(long)]
    pub(super) tag: Tag,
    /// The policy to apply [default: the repository's, or the checkout's for a folder]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Look up no images, charts, signatures or companions. Their names are still checked
    #[arg(long)]
    pub(super) offline: bool,
    #[command(flatten)]
    pub(super) mirrors: Mirrors,
}

pub(super) enum Place<'a> {
    Repository(&'a RepositoryName),
    Folder(&'a Path),
}

impl Subject {
    pub(super) fn place(&self) -> Place<'_> {
        match (&self.repository, &self.dir) {
            (Some(name), _) => Place::Repository(name),
            (None, Some(path)) => Place::Folder(path),
            (None, None) => unreachable!("clap requires one of the group"),
        }
    }

    /// The policy that was given, or else the one of a folder's checkout.
    pub(super) fn policy(&self) -> anyhow::Result<Option<Policy>> {
        match (&self.policy, &self.dir) {
            (Some(path), _) => policy::load(path).map(Some),
            (None, Some(folder)) => policy::of_checkout(folder),
            (None, None) => Ok(None),
        }
    }
}
