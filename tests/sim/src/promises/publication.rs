//! Nothing unverified is published.

use crate::provider::{self, Metadata};
use crate::registry::store::Reference;
use crate::world::releases::{Release, version_of};
use crate::world::{RepoKey, World};

impl World {
    /// Called just after the bot has published. `had_tag` tells whether the tag was there before.
    pub(crate) fn audit_publication(&mut self, repo: RepoKey, id: u64, had_tag: bool) {
        let release = self.repos[repo].releases[&id].clone();
        let mut faults = Vec::from_iter(self.tag_fault(repo, &release, had_tag).map(str::to_owned));
        faults.extend(self.flag_faults(repo, &release));
        faults.extend(self.asset_faults(repo, &release));
        faults.extend(self.consent_faults(repo, &release));
        for fault in faults {
            self.broke(repo, &format!("published {} {fault}", release.tag));
        }
    }

    fn tag_fault(&self, repo: RepoKey, release: &Release, had_tag: bool) -> Option<&'static str> {
        let first = self.repos[repo]
            .first_taggings
            .get(&release.tag)
            .map(|first| first.commit.as_str());
        if release.tag.starts_with("untagged-") {
            Some("under a placeholder")
        } else if !had_tag {
            Some("before its tag existed")
        } else if first.is_some_and(|first| Some(first) != self.tag_commit(repo, &release.tag)) {
            Some("after its tag had moved")
        } else {
            None
        }
    }

    fn flag_faults(&self, repo: RepoKey, release: &Release) -> Vec<String> {
        let Some(version) = version_of(&release.tag) else {
            return Vec::new();
        };
        let repo = &self.repos[repo];
        let mut faults = Vec::new();
        if release.prerelease == version.pre.is_empty() {
            faults.push(format!("with prerelease set to {}", release.prerelease));
        }
        let mut stable = repo
            .full_releases()
            .filter_map(|it| version_of(&it.tag))
            .filter(|it| it.pre.is_empty());
        let deserves_latest = version.pre.is_empty() && stable.all(|other| other <= version);
        if deserves_latest != (repo.latest_release == Some(release.id)) {
            faults.push(format!("with latest set to {}", !deserves_latest));
        }
        faults
    }

    fn asset_faults(&self, repo: RepoKey, release: &Release) -> Vec<String> {
        let mut faults = Vec::new();
        if release.assets.is_empty() && !self.is_plain(repo) {
            faults.push("with no assets".to_owned());
        }
        for asset in &release.assets {
            if !asset.uploaded {
                faults.push(format!("with {} not fully uploaded", asset.name));
            } else if asset.name == Metadata::FILE {
                let is_listed = |version| {
                    Metadata::parse(&asset.content).is_some_and(|metadata| metadata.lists(&version))
                };
                if !version_of(&release.tag).is_none_or(is_listed) {
                    faults.push("though metadata.yaml does not list its series".to_owned());
                }
            } else if provider::is_components_file(&asset.name) {
                let Some(images) = provider::workload_images(&asset.content) else {
                    faults.push(format!("though {} does not parse", asset.name));
                    continue;
                };
                let missing = images.iter().filter(|image| !self.can_pull(image));
                faults.extend(missing.map(|image| format!("while the image {image} was missing")));
            }
        }
        faults
    }

    fn is_plain(&self, repo: RepoKey) -> bool {
        super::settings(self.policy(repo)).is_some_and(|policy| policy["preset"] == "plain")
    }

    fn can_pull(&self, image: &str) -> bool {
        let reference = Reference::parse(image);
        self.registries
            .get(&reference.host)
            .is_some_and(|it| it.is_external)
            || self.image_digest(&reference).is_some()
    }
}
