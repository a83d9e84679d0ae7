//! Who may decide, read from OWNERS files as Prow reads them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, de::DeserializeOwned};

/// Each role may do all that the ones before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Anyone,
    Reviewer,
    Approver,
}

/// What decides people's roles.
#[derive(Clone, Debug)]
pub enum Authority {
    Owners(Owners),
    WritePermission,
    /// Nobody can be told from a stranger, so anyone may hold a release and nobody may do more.
    Unreadable(BrokenOwners),
}

impl Authority {
    /// Empty when they are not known by name.
    pub fn approvers(self) -> Vec<String> {
        match self {
            Self::Owners(owners) => owners.approvers.into_iter().collect(),
            Self::WritePermission | Self::Unreadable(_) => Vec::new(),
        }
    }
}

/// Handles in lower case, since GitHub ignores case. A team is `organisation/team`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Owners {
    pub approvers: BTreeSet<String>,
    pub reviewers: BTreeSet<String>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum BrokenOwners {
    #[error("`{path}` does not parse{}", line.map(|line| format!(" at line {line}")).unwrap_or_default())]
    Invalid { path: String, line: Option<u64> },
    #[error("`{0}`, which the policy names, does not exist")]
    Missing(String),
    #[error("GitHub does not say who has which role: {0}")]
    Withheld(String),
}

pub const ALIASES_PATH: &str = "OWNERS_ALIASES";

/// Any key may be present and empty.
type Names = Option<Vec<String>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct OwnersFile {
    approvers: Names,
    reviewers: Names,
    filters: Option<BTreeMap<String, Option<Filter>>>,
    options: Option<Options>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Filter {
    approvers: Names,
    reviewers: Names,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    no_parent_owners: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AliasesFile {
    aliases: Option<BTreeMap<String, Names>>,
}

impl Owners {
    pub fn named(approvers: &[String], reviewers: &[String]) -> Self {
        let handles = |names: &[String]| names.iter().map(|name| normalise(name)).collect();
        Self {
            approvers: handles(approvers),
            reviewers: handles(reviewers),
        }
    }

    /// The owners of `subject`, from the OWNERS files above it as `(path, text)`, nearest first.
    pub fn of(
        subject: &str,
        files: &[(String, String)],
        aliases: Option<&str>,
    ) -> Result<Self, BrokenOwners> {
        let aliases: AliasesFile = parse(ALIASES_PATH, aliases.unwrap_or_default())?;
        let aliases: BTreeMap<_, _> = aliases
            .aliases
            .into_iter()
            .flatten()
            .map(|(alias, names)| (normalise(&alias), names))
            .collect();
        let expand = |names: Names| -> Vec<String> {
            let names = names.into_iter().flatten().map(|name| normalise(&name));
            let members = |name| {
                aliases
                    .get(&name)
                    .map_or_else(|| vec![name], |list| list.clone().unwrap_or_default())
            };
            names
                .flat_map(members)
                .map(|name| normalise(&name))
                .collect()
        };

        let mut owners = Self::default();
        for (path, text) in files {
            let file: OwnersFile = parse(path, text)?;
            let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
            let relative = subject
                .strip_prefix(folder)
                .unwrap_or(subject)
                .trim_start_matches('/');
            let plain = Filter {
                approvers: file.approvers,
                reviewers: file.reviewers,
            };
            for filter in applying(plain, file.filters.unwrap_or_default(), relative) {
                owners.approvers.extend(expand(filter.approvers));
                owners.reviewers.extend(expand(filter.reviewers));
            }
            if file.options.is_some_and(|options| options.no_parent_owners) {
                break;
            }
        }
        Ok(owners)
    }

    /// The role of someone who goes by any of `handles`: their login, and their teams.
    pub fn role(&self, handles: &[String]) -> Role {
        let among = |names: &BTreeSet<String>| {
            handles
                .iter()
                .any(|handle| names.contains(&normalise(handle)))
        };
        if among(&self.approvers) {
            Role::Approver
        } else if among(&self.reviewers) {
            Role::Reviewer
        } else {
            Role::Anyone
        }
    }

    /// As `(organisation, team)`.
    pub fn teams(&self) -> impl Iterator<Item = (&str, &str)> {
        self.approvers
            .union(&self.reviewers)
            .filter_map(|name| name.split_once('/'))
    }
}

/// The paths of the OWNERS files above `subject`, nearest first.
pub fn paths_above(subject: &str) -> Vec<String> {
    let folders = subject
        .rmatch_indices('/')
        .filter_map(|(index, _)| subject.get(..=index));
    folders
        .chain([""])
        .map(|folder| format!("{folder}OWNERS"))
        .collect()
}

/// Prow reads the filters only when the file names nobody outside them.
fn applying(plain: Filter, filters: BTreeMap<String, Option<Filter>>, path: &str) -> Vec<Filter> {
    if [&plain.approvers, &plain.reviewers]
        .into_iter()
        .flatten()
        .any(|names| !names.is_empty())
    {
        return vec![plain];
    }
    let matches =
        |pattern: &str| regex::Regex::new(pattern).is_ok_and(|regex| regex.is_match(path));
    filters
        .into_iter()
        .filter(|(pattern, _)| matches(pattern))
        .filter_map(|(_, filter)| filter)
        .collect()
}

fn parse<T: DeserializeOwned + Default>(path: &str, text: &str) -> Result<T, BrokenOwners> {
    serde_saphyr::from_str::<Option<T>>(text)
        .map(Option::unwrap_or_default)
        .map_err(|error| BrokenOwners::Invalid {
            path: path.into(),
            line: error.location().map(|location| location.line()),
        })
}

fn normalise(handle: &str) -> String {
    handle.trim().trim_start_matches('@').to_lowercase()
}
