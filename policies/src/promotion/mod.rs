//! The Kubernetes image promoter: its two files, and how far one release's images have come.

mod files;
mod set;

use std::{collections::BTreeMap, sync::Arc};

pub use files::{ImageList, ListedImage, Malformed, Route};
use jiff::Timestamp;
pub use set::{Set, awaited_and_left_out};

use crate::{Digest, Fact, ImageReference, RepositoryName, Tag, lookups::Image, policy::Promotion};

impl Promotion {
    pub fn repository(&self) -> RepositoryName {
        self.repository.clone().unwrap_or_else(default_repository)
    }

    pub fn images_path(&self) -> String {
        self.images.clone().unwrap_or_else(|| {
            format!(
                "registry.k8s.io/images/k8s-staging-{}/images.yaml",
                self.project
            )
        })
    }

    pub fn manifest_path(&self) -> String {
        let usual = || {
            format!(
                "registry.k8s.io/manifests/k8s-staging-{}/promoter-manifest.yaml",
                self.project
            )
        };
        self.manifest.clone().unwrap_or_else(usual)
    }

    /// Whether the staging build of a release that began then should have ended.
    pub fn is_overdue(&self, began: Timestamp, now: Timestamp) -> bool {
        now.duration_since(began) >= self.staging_within
    }
}

/// Where the promoter's manifests are unless a policy says otherwise.
pub fn default_repository() -> RepositoryName {
    "kubernetes/k8s.io"
        .parse()
        .expect("this is a repository name")
}

/// Why nothing is known about a promotion.
#[derive(Clone, Debug)]
pub enum Unreadable {
    /// A file is missing or wrong.
    Broken(String),
    /// GitHub did not answer.
    Unknown(String),
}

#[derive(Clone, Debug)]
pub struct Progress {
    pub images: Vec<Candidate>,
    /// What the previous version promoted, and this one goes without.
    pub left_out: Vec<Candidate>,
    pub malformed: Vec<Malformed>,
    /// The open pull requests that promote this version.
    pub pulls: Vec<Pull>,
    pub began: Timestamp,
    pub merged: Option<Timestamp>,
    pub arrived: Option<Timestamp>,
    /// The staging tag may be another commit's build, so only a pinned digest counts.
    pub in_doubt: bool,
}

/// One image on its way from staging to production.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// As `images.yaml` names it.
    pub name: String,
    pub tag: String,
    /// Tells it from the release's other images, since one image may have several tags.
    pub key: String,
    pub reason: Reason,
    pub source: ImageReference,
    pub destination: ImageReference,
    pub platforms: Vec<String>,
    /// Looked up only while it could be pinned.
    pub staging: Fact<Arc<Image>>,
    /// Another staging tag of that digest names the release's commit.
    pub tied: bool,
    pub pinned: Option<Digest>,
    /// What `images.yaml` has for the tag.
    pub listed: Option<Digest>,
    pub production: Fact<Digest>,
    /// The promoter has signed it, which it does after the last copy.
    pub signed: bool,
}

/// Why an image is promoted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The policy or the release's manifests name it.
    Named,
    /// This earlier version promoted it.
    Like(Tag),
    /// `images.yaml` has it, and nothing better is known.
    Listed,
}

#[derive(Clone, Debug)]
pub struct Pull {
    pub number: crate::ids::IssueNumber,
    pub url: String,
    pub author: String,
    pub ours: bool,
    pub labels: Vec<String>,
    pub conflict: bool,
    /// By [`Candidate::key`].
    pub proposes: BTreeMap<String, Proposed>,
}

#[derive(Clone, Debug)]
pub struct Proposed {
    pub digest: Digest,
    /// Staging has it as one platform's image, and not as an index.
    pub single_platform: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Building,
    BuildLate,
    /// An image is in staging, and nothing shows that it was built from this commit.
    Untied,
    Unproposed,
    InReview,
    Copying,
    CopyLate,
    Settling,
    Done,
}

impl Candidate {
    /// An image that nothing is known about yet.
    fn new(route: &Route, release: &Tag, name: &str, tag: &str, reason: Reason) -> Option<Self> {
        let key = if tag == release.to_string() {
            name.into()
        } else {
            format!("{name}:{tag}")
        };
        Some(Self {
            key,
            reason,
            name: name.into(),
            tag: tag.into(),
            source: format!("{}/{name}:{tag}", route.staging).parse().ok()?,
            destination: format!("{}/{name}:{tag}", route.production).parse().ok()?,
            platforms: Vec::new(),
            staging: Fact::Absent,
            tied: false,
            pinned: None,
            listed: None,
            production: Fact::Absent,
            signed: false,
        })
    }

    /// What keeps the staging image from being fit to promote.
    pub fn staging_flaw(&self) -> Option<String> {
        let image = self.staging.present()?;
        let mut missing = image.missing_platforms(&self.platforms);
        missing.extend(image.lost_platforms());
        if !missing.is_empty() {
            let missing = crate::prose::listed(missing);
            return Some(format!("has no sound image for {missing}"));
        }
        let wrong = image.wrong_programs(&self.source, &self.platforms);
        (!wrong.is_empty()).then(|| format!("has {}", crate::prose::joined(wrong)))
    }

    pub fn sound_staging_digest(&self) -> Option<&Digest> {
        if self.staging_flaw().is_some() {
            return None;
        }
        Some(&self.staging.present()?.digest)
    }

    /// The tag under which the promoter's signature will appear.
    pub fn signature(&self) -> Option<ImageReference> {
        self.destination
            .with_tag(&format!("sha256-{}.sig", self.production.present()?.hex()))
    }

    fn is_unlisted(&self) -> bool {
        self.listed.is_none() && self.production.present().is_none()
    }
}

impl Progress {
    /// The images for which no change has been merged.
    pub fn unlisted(&self) -> impl Iterator<Item = &Candidate> {
        self.images.iter().filter(|image| image.is_unlisted())
    }

    pub fn is_merged(&self) -> bool {
        !self.images.is_empty() && self.unlisted().next().is_none()
    }

    pub fn has_arrived(&self) -> bool {
        !self.images.is_empty()
            && self
                .images
                .iter()
                .all(|image| image.production.present().is_some())
    }

    /// A pull request that promotes all that is left, and nothing in its place.
    pub fn covering_pull(&self) -> Option<&Pull> {
        let covers = |pull: &&Pull| {
            let is_right = |image: &Candidate, proposed: &Proposed| {
                image
                    .pinned
                    .as_ref()
                    .map_or(!self.in_doubt, |pinned| *pinned == proposed.digest)
            };
            self.unlisted().all(|image| {
                pull.proposes
                    .get(&image.key)
                    .is_some_and(|proposed| is_right(image, proposed))
            })
        };
        self.pulls
            .iter()
            .filter(covers)
            .min_by_key(|pull| pull.number)
    }

    pub fn stage(&self, policy: &Promotion, now: Timestamp) -> Stage {
        let has_lasted = |since: Option<Timestamp>, time| {
            since.is_some_and(|since| now.duration_since(since) >= time)
        };
        let unpinned = || self.unlisted().filter(|image| image.pinned.is_none());
        if self.has_arrived() {
            let settled = self.images.iter().all(|image| image.signed)
                || has_lasted(self.arrived, policy.settle);
            if settled {
                Stage::Done
            } else {
                Stage::Settling
            }
        } else if self.is_merged() {
            if has_lasted(self.merged, policy.arrival_within) {
                Stage::CopyLate
            } else {
                Stage::Copying
            }
        } else if self.covering_pull().is_some() {
            Stage::InReview
        } else if !self.images.is_empty() && unpinned().next().is_none() {
            Stage::Unproposed
        } else if self.in_doubt && unpinned().any(|image| image.sound_staging_digest().is_some()) {
            Stage::Untied
        } else if policy.is_overdue(self.began, now) {
            Stage::BuildLate
        } else {
            Stage::Building
        }
    }
}
