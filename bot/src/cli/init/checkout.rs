//! The checkout that `init` runs in.

use std::{
    collections::{BTreeSet, VecDeque},
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;
use undraft_policies::{RepositoryName, Tag};
use url::Url;

/// The listing goes level by level, so it is the deepest folders that are left out.
const MOST_ENTRIES: usize = 100_000;
const FOREIGN_FOLDERS: [&str; 4] = [".git", "node_modules", "target", "vendor"];
/// More than any workflow or script.
const READ_LIMIT: u64 = 1 << 20;

pub(super) struct Checkout {
    pub(super) root: PathBuf,
}

impl Checkout {
    /// The one that `folder` is in, or else the folder itself.
    pub(super) fn around(folder: &Path) -> Self {
        let root = folder.ancestors().find(|it| it.join(".git").exists());
        Self {
            root: root.unwrap_or(folder).into(),
        }
    }

    /// The repository on this GitHub that it follows. In a fork, releases are upstream's.
    pub(super) fn followed(&self, api: &Url) -> Option<RepositoryName> {
        let host = api.host_str()?.trim_start_matches("api.");
        ["upstream", "origin"].into_iter().find_map(|remote| {
            let address = self.git(&["remote", "get-url", remote]);
            if address.split(['/', ':', '@']).any(|part| part == host) {
                repository_at(&address)
            } else {
                None
            }
        })
    }

    /// The host is not compared, since SSH lets people call it anything.
    pub(super) fn is_of(&self, name: &RepositoryName) -> bool {
        self.git(&["remote"])
            .lines()
            .filter_map(|remote| repository_at(&self.git(&["remote", "get-url", "--", remote])))
            .any(|remote| remote.as_str().eq_ignore_ascii_case(name.as_str()))
    }

    pub(super) fn tags(&self) -> BTreeSet<Tag> {
        let names = self.git(&["for-each-ref", "--format=%(refname:strip=2)", "refs/tags"]);
        names.lines().filter_map(|name| name.parse().ok()).collect()
    }

    pub(super) fn paths(&self) -> Vec<String> {
        let mut paths = Vec::new();
        let mut folders = VecDeque::from([String::new()]);
        let mut seen = 0;
        while let Some(folder) = folders.pop_front()
            && seen < MOST_ENTRIES
        {
            let entries = fs::read_dir(self.root.join(&folder));
            for entry in entries.into_iter().flatten().flatten() {
                seen += 1;
                let name = entry.file_name().to_string_lossy().into_owned();
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    paths.extend(entry.path().is_file().then(|| format!("{folder}{name}")));
                } else if !FOREIGN_FOLDERS.contains(&name.as_str()) {
                    folders.push_back(format!("{folder}{name}/"));
                }
            }
        }
        paths
    }

    pub(super) fn text(&self, path: &str) -> anyhow::Result<String> {
        let mut bytes = Vec::new();
        File::open(self.root.join(path))
            .and_then(|file| file.take(READ_LIMIT).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {path}"))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Empty without git, or outside a repository.
    fn git(&self, arguments: &[&str]) -> String {
        let output = Command::new("git")
            .current_dir(&self.root)
            .args(arguments)
            .output();
        output
            .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
            .unwrap_or_default()
    }
}

fn repository_at(address: &str) -> Option<RepositoryName> {
    let path = address.trim().trim_end_matches('/');
    let mut parts = path.trim_end_matches(".git").rsplit(['/', ':']);
    let name = parts.next()?;
    let owner = parts.next()?;
    format!("{owner}/{name}").parse().ok()
}
