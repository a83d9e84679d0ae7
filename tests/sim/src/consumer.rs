//! What clusterctl would make of a provider's repository at this moment.

use std::cmp::Reverse;

use jiff::Timestamp;
use semver::Version;

use crate::provider::{self, Metadata};
use crate::world::releases::{Release, version_of};
use crate::world::{RepoKey, World};

/// A user's command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Consumer {
    /// `init` with clusterctl v1.6, which fails on an unreleased tag.
    OldInit,
    /// `init` with a current clusterctl, which skips up to four unreleased tags.
    Init,
    /// `upgrade` from this installed version, with any clusterctl since v1.3.
    Upgrade { from: String },
}

/// What a watched consumer got after one request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    pub time: Timestamp,
    /// The request's method and path.
    pub after: String,
    /// The version that it would install, or its error.
    pub outcome: Result<String, String>,
}

pub(crate) struct Watch {
    pub(crate) repo: RepoKey,
    pub(crate) consumer: Consumer,
    pub(crate) probes: Vec<Probe>,
}

impl World {
    pub(crate) fn probe_consumers(&mut self) {
        let mut watches = std::mem::take(&mut self.watches);
        for watch in &mut watches {
            let after = self
                .log
                .last()
                .map(|last| format!("{} {}", last.method, last.path))
                .unwrap_or_default();
            watch.probes.push(Probe {
                time: self.now(),
                after,
                outcome: self.consume(watch.repo, &watch.consumer),
            });
        }
        self.watches = watches;
    }

    pub(crate) fn consume(&self, repo: RepoKey, consumer: &Consumer) -> Result<String, String> {
        let provider = Provider::new(self, repo);
        let version = match consumer {
            Consumer::OldInit => provider.init("v1beta1", 1)?,
            Consumer::Init => provider.init("v1beta2", 5)?,
            Consumer::Upgrade { from } => {
                provider.upgrade(&version_of(from).ok_or("the installed version is invalid")?)?
            }
        };
        Ok(format!("v{version}"))
    }
}

struct Provider<'a> {
    world: &'a World,
    repo: RepoKey,
    /// Stable versions before prereleases, and each group highest first.
    versions: Vec<Version>,
}

impl<'a> Provider<'a> {
    fn new(world: &'a World, repo: RepoKey) -> Self {
        let lists = (1..).map(|major| (major, world.proxy_versions(repo, "", major)));
        let lists = lists.take_while(|(major, list)| *major == 1 || !list.is_empty());
        let mut versions: Vec<Version> = lists.flat_map(|(_, list)| list).collect();
        if versions.is_empty() {
            let published = world.repos[repo]
                .releases
                .values()
                .filter(|release| !release.draft);
            versions = published
                .filter_map(|release| version_of(&release.tag))
                .collect();
        }
        versions.sort_by_key(|version| Reverse((version.pre.is_empty(), version.clone())));
        Self {
            world,
            repo,
            versions,
        }
    }

    fn release(&self, version: &Version) -> Result<&'a Release, String> {
        self.world.repos[self.repo]
            .published(&format!("v{version}"))
            .ok_or_else(|| format!("release v{version} not found"))
    }

    fn metadata(&self, version: &Version) -> Result<Metadata, String> {
        let asset = self
            .release(version)?
            .asset(Metadata::FILE)
            .filter(|asset| asset.uploaded);
        let asset =
            asset.ok_or_else(|| format!("failed to get file metadata.yaml of v{version}"))?;
        Metadata::parse(&asset.content)
            .ok_or_else(|| format!("metadata.yaml of v{version} does not decode"))
    }

    fn newest(
        &self,
        tries: usize,
        is_wanted: impl Fn(&Version) -> bool,
    ) -> Result<&Version, String> {
        let candidates = || {
            self.versions
                .iter()
                .filter(|version| is_wanted(version))
                .take(tries)
        };
        let chosen = candidates()
            .find(|version| self.release(version).is_ok())
            .or_else(|| candidates().next());
        let chosen = chosen.ok_or("no version found")?;
        self.metadata(chosen).map(|_| chosen)
    }

    fn init(&self, contract: &str, tries: usize) -> Result<Version, String> {
        let mut version = self.newest(tries, |_| true)?;
        let all_series = self.metadata(version)?.release_series;
        let series = all_series
            .iter()
            .filter(|it| it.contract == contract)
            .max_by_key(|it| (it.major, it.minor));
        if let Some(series) = series.filter(|series| !series.holds(version)) {
            version = self.newest(tries, |version| series.holds(version))?;
        }
        if !self.metadata(version)?.lists(version) {
            return Err(format!(
                "metadata.yaml of v{version} does not list its series"
            ));
        }
        self.installable(version)
    }

    fn upgrade(&self, installed: &Version) -> Result<Version, String> {
        let highest = self.versions.iter().max().ok_or("no version found")?;
        let metadata = self.metadata(highest)?;
        let mut newer = self.versions.iter().filter(|version| *version > installed);
        if let Some(unlisted) = newer
            .clone()
            .chain([installed])
            .find(|version| !metadata.lists(version))
        {
            return Err(format!(
                "metadata.yaml of v{highest} does not list the series of v{unlisted}"
            ));
        }
        newer
            .find(|version| version.pre.is_empty())
            .map_or_else(|| Ok(installed.clone()), |it| self.installable(it))
    }

    fn installable(&self, version: &Version) -> Result<Version, String> {
        let assets = &self.release(version)?.assets;
        let has_components = assets
            .iter()
            .any(|asset| asset.uploaded && provider::is_components_file(&asset.name));
        has_components
            .then(|| version.clone())
            .ok_or_else(|| format!("failed to get the components of v{version}"))
    }
}
