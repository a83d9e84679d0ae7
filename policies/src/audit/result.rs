//! What an audit found. The terminal, the JSON output, the App's issue and the dashboard all render this.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Finding, Report, RepositoryName, Tag, Verdict};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Audit {
    pub repository: RepositoryName,
    pub at: Timestamp,
    /// `Wait` means that nothing is known to be broken, and that a service did not answer.
    pub verdict: Verdict,
    /// What each consumer would get. Empty unless the repository is a Cluster API provider.
    pub consumers: Vec<Resolution>,
    /// What is wrong with the tags and releases as a whole.
    pub findings: Vec<Finding>,
    /// The gates' reports on the newest release of each recent series, highest first.
    pub releases: Vec<Report>,
}

impl Audit {
    /// Every finding, with the release that it is about if a gate made it.
    pub fn all_findings(&self) -> impl Iterator<Item = (Option<&Tag>, &Finding)> {
        let of_releases = self
            .releases
            .iter()
            .flat_map(|report| report.findings().map(|each| (Some(&report.tag), each)));
        self.findings
            .iter()
            .map(|finding| (None, finding))
            .chain(of_releases)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resolution {
    pub consumer: Consumer,
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// A way in which people come by a provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Consumer {
    /// The last clusterctl that cannot skip a tag without a release.
    OldInit,
    /// The clusterctl versions that skip such a tag, and know only the contract `v1beta1`.
    V1beta1Init,
    Init,
    Upgrade,
    Operator,
}

impl fmt::Display for Consumer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::OldInit => "init, clusterctl v1.6",
            Self::V1beta1Init => "init, clusterctl v1.7 to v1.10",
            Self::Init => "init, clusterctl v1.11 and later",
            Self::Upgrade => "upgrade, clusterctl v1.3 and later",
            Self::Operator => "cluster-api-operator v0.24 and later",
        })
    }
}

/// The reasons are plain text with names in backticks, like a finding's message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum Outcome {
    Gets {
        version: Tag,
    },
    Fails {
        reason: String,
    },
    /// The provider has no release for this consumer's contract, which is no fault.
    Unsupported {
        reason: String,
    },
    Unknown {
        reason: String,
    },
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gets { version } => write!(formatter, "gets {version}"),
            Self::Fails { reason } => write!(formatter, "fails: {reason}"),
            Self::Unsupported { reason } => write!(formatter, "not supported: {reason}"),
            Self::Unknown { reason } => write!(formatter, "unknown: {reason}"),
        }
    }
}
