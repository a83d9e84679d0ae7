//! Release tags and their order.

use std::{fmt, str::FromStr};

use semver::Version;
use serde::{Deserialize, Serialize};

use crate::InvalidName;

/// A tag that names a release: `vX.Y.Z` or `vX.Y.Z-pre`. Tags sort by version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Tag(Version);

impl Tag {
    pub fn version(&self) -> &Version {
        &self.0
    }

    /// The major and minor numbers.
    pub fn series(&self) -> (u64, u64) {
        (self.0.major, self.0.minor)
    }

    pub fn is_prerelease(&self) -> bool {
        !self.0.pre.is_empty()
    }

    /// Whether this is a later patch version, or a prerelease of one, in the series of `other`.
    pub(crate) fn is_patch_of(&self, other: &Self) -> bool {
        self.series() == other.series() && self.0.patch > 0
    }

    /// The version that users of this one come from. For a stable version, prereleases do not count.
    pub fn previous<'a>(&self, tags: impl IntoIterator<Item = &'a Self>) -> Option<&'a Self> {
        tags.into_iter()
            .filter(|tag| *tag < self && (self.is_prerelease() || !tag.is_prerelease()))
            .max()
    }

    /// Fills `{tag}`, `{version}`, `{major}` and `{minor}` into a pattern from the policy.
    pub fn fill(&self, pattern: &str) -> String {
        pattern
            .replace("{tag}", &self.to_string())
            .replace("{version}", &self.0.to_string())
            .replace("{major}", &self.0.major.to_string())
            .replace("{minor}", &self.0.minor.to_string())
    }
}

impl FromStr for Tag {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        // Neither the Go proxy nor a registry can carry build metadata.
        text.strip_prefix('v')
            .and_then(|version| Version::parse(version).ok())
            .filter(|version| version.build.is_empty())
            .map(Self)
            .ok_or_else(|| InvalidName {
                text: text.into(),
                expected: "a release tag such as v1.2.3 or v1.2.3-rc.0",
            })
    }
}

impl TryFrom<String> for Tag {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        text.parse()
    }
}

impl From<Tag> for String {
    fn from(tag: Tag) -> Self {
        tag.to_string()
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("v{}", self.0))
    }
}
