//! How clusterctl and the operator choose a version, step by step as their source has it.

use std::collections::BTreeSet;

use super::{Consumer, Outcome, Versions};
use crate::{
    Fact, Tag,
    content::metadata::Metadata,
    gates::metadata::{CONTRACTS, EXPECTED_API_VERSION},
    prose::{numbered, quoted},
};

/// How many versions clusterctl v1.7 and later try for `latest`.
const ATTEMPTS: usize = 5;

/// Why a consumer gets no version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stop {
    /// It chose a version that has no published release.
    Unreleased(Tag),
    /// It chose a version that the Go proxy lists with `+incompatible`.
    Incompatible(Tag),
    /// A published release's `metadata.yaml` is at fault.
    Metadata {
        of: Tag,
        fault: String,
    },
    NoVersions,
    Unsupported(String),
    Unknown(String),
    /// This release's `metadata.yaml` has not been read.
    Unread(Tag),
}

impl From<Stop> for Outcome {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Unreleased(tag) => Self::Fails {
                reason: format!("`{tag}` has no published release"),
            },
            Stop::Incompatible(tag) => Self::Fails {
                reason: format!("it asks for `{tag}+incompatible`, which is no release"),
            },
            Stop::Metadata { of, fault } => Self::Fails {
                reason: format!("`metadata.yaml` of `{of}` {fault}"),
            },
            Stop::NoVersions => Self::Fails {
                reason: "there is no version".into(),
            },
            Stop::Unsupported(reason) => Self::Unsupported { reason },
            Stop::Unknown(reason) => Self::Unknown { reason },
            Stop::Unread(tag) => Self::Unknown {
                reason: format!("`metadata.yaml` of `{tag}` was not read"),
            },
        }
    }
}

pub(super) fn version(versions: &Versions, consumer: Consumer) -> Result<Tag, Stop> {
    // The two lists are never merged.
    let listed = match &versions.proxy {
        Fact::Present(listed) => listed,
        Fact::Absent => &versions.published,
        Fact::Unknown(_) => return Err(Stop::Unknown("the Go proxy did not answer".into())),
    };
    let client = Client {
        versions,
        listed,
        consumer,
    };
    // Every command resolves `latest` first, whatever it goes on to ask for.
    let latest = client.latest()?;
    if consumer == Consumer::Upgrade {
        client.upgrade()
    } else {
        client.install(latest)
    }
    .cloned()
}

struct Client<'a> {
    versions: &'a Versions,
    listed: &'a BTreeSet<Tag>,
    consumer: Consumer,
}

impl<'a> Client<'a> {
    fn knows_only_v1beta1(&self) -> bool {
        matches!(self.consumer, Consumer::OldInit | Consumer::V1beta1Init)
    }

    /// The newest release, unless its metadata has another series as the highest with this client's contract.
    fn latest(&self) -> Result<&'a Tag, Stop> {
        let newest = self
            .first_released(self.listed.iter())
            .ok_or(Stop::NoVersions)??;
        let contract = if self.knows_only_v1beta1() {
            "v1beta1"
        } else {
            "v1beta2"
        };
        let with_contract = self
            .metadata(newest)?
            .series
            .iter()
            .filter(|series| series.contract == contract);
        let Some(series) = with_contract
            .map(|series| series.number)
            .max()
            .filter(|it| *it != newest.series())
        else {
            return Ok(newest);
        };
        self.first_released(self.listed.iter().filter(|tag| tag.series() == series))
            .unwrap_or_else(|| {
                Err(faulty(
                    newest,
                    format!(
                        "lists the series {}, which has no version",
                        numbered([series])
                    ),
                ))
            })
    }

    /// Stable versions come before any prerelease. Nothing when there are no candidates.
    fn first_released(
        &self,
        candidates: impl Iterator<Item = &'a Tag>,
    ) -> Option<Result<&'a Tag, Stop>> {
        let mut ordered: Vec<_> = candidates.collect();
        ordered.sort_by_key(|tag| std::cmp::Reverse((!tag.is_prerelease(), *tag)));
        let first = *ordered.first()?;
        let attempts = match self.consumer {
            Consumer::OldInit => 1,
            _ => ATTEMPTS,
        };
        let mut tried = ordered.into_iter().take(attempts);
        let chosen = tried.find(|tag| self.released(tag).is_ok());
        Some(self.released(chosen.unwrap_or(first)))
    }

    fn released<'tag>(&self, tag: &'tag Tag) -> Result<&'tag Tag, Stop> {
        if self.versions.incompatible.contains(tag) {
            Err(Stop::Incompatible(tag.clone()))
        } else if self.versions.published.contains(tag) {
            Ok(tag)
        } else {
            Err(Stop::Unreleased(tag.clone()))
        }
    }

    fn install(&self, tag: &'a Tag) -> Result<&'a Tag, Stop> {
        let metadata = self.validated_metadata(tag)?;
        let number = numbered([tag.series()]);
        let series = metadata
            .find(tag.series())
            .ok_or_else(|| faulty(tag, format!("lacks the series {number}")))?;
        let contract = quoted(&series.contract);
        if !CONTRACTS.contains(&series.contract.as_str()) {
            Err(faulty(
                tag,
                format!("gives the series {number} the unsupported contract {contract}"),
            ))
        } else if self.knows_only_v1beta1() && series.contract != "v1beta1" {
            Err(Stop::Unsupported(format!(
                "`{tag}` has the contract {contract}"
            )))
        } else {
            Ok(tag)
        }
    }

    /// For someone on the stable series before the highest version's.
    fn upgrade(&self) -> Result<&'a Tag, Stop> {
        // Prereleases count here, and nothing is skipped.
        let highest = self.listed.last().ok_or(Stop::NoVersions)?;
        let metadata = self.validated_metadata(highest)?;
        let stable = || self.listed.iter().filter(|tag| !tag.is_prerelease());
        let installed = stable()
            .map(Tag::series)
            .rfind(|series| *series < highest.series())
            .unwrap_or(highest.series());
        let passed = self
            .listed
            .iter()
            .map(Tag::series)
            .filter(|series| *series >= installed);
        let lacking: BTreeSet<_> = passed
            .filter(|series| metadata.find(*series).is_none())
            .collect();
        if !lacking.is_empty() {
            return Err(faulty(
                highest,
                format!("lacks the series {}", numbered(lacking)),
            ));
        }
        // It passes over a series whose contract it does not know.
        let is_supported = |tag: &&Tag| {
            let series = metadata.find(tag.series());
            series.is_some_and(|series| CONTRACTS.contains(&series.contract.as_str()))
        };
        let target = stable()
            .rfind(is_supported)
            .or_else(|| stable().next_back())
            .ok_or_else(|| Stop::Unsupported("there is no stable version yet".into()))?;
        self.install(target)
    }

    /// clusterctl has checked the header since v1.11. The operator does not when it installs.
    fn validated_metadata(&self, tag: &Tag) -> Result<&'a Metadata, Stop> {
        let metadata = self.metadata(tag)?;
        let is_right = metadata
            .api_version
            .as_ref()
            .is_some_and(|found| found.text == EXPECTED_API_VERSION)
            && metadata
                .kind
                .as_ref()
                .is_none_or(|kind| matches!(kind.text.as_str(), "" | "Metadata"));
        if is_right || !matches!(self.consumer, Consumer::Init | Consumer::Upgrade) {
            Ok(metadata)
        } else {
            Err(faulty(tag, "has the wrong `apiVersion` or `kind`"))
        }
    }

    fn metadata(&self, tag: &Tag) -> Result<&'a Metadata, Stop> {
        self.released(tag)?;
        match self
            .versions
            .metadata
            .get(tag)
            .ok_or_else(|| Stop::Unread(tag.clone()))?
        {
            Fact::Present(content) => content
                .metadata()
                .and_then(|read| read.as_ref().ok())
                .ok_or_else(|| faulty(tag, "does not decode")),
            Fact::Absent => Err(faulty(tag, "is missing")),
            Fact::Unknown(_) => Err(Stop::Unknown(format!(
                "`metadata.yaml` of `{tag}` could not be downloaded"
            ))),
        }
    }
}

fn faulty(tag: &Tag, fault: impl Into<String>) -> Stop {
    Stop::Metadata {
        of: tag.clone(),
        fault: fault.into(),
    }
}
