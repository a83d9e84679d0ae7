//! What a command can see and change.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use undraft_policies::{Policy, Tag};

use super::{Preflight, Refusal};
use crate::{
    caller::Caller,
    github::Comment,
    owners::{Authority, Role},
    prose::handles,
    release::{Decision, Given, ReleaseState, Statement},
    repository::RepositoryState,
};

pub struct Context<'a> {
    pub policy: &'a Policy,
    pub caller: &'a Caller,
    pub now: Timestamp,
    pub comment: &'a Comment,
    pub role: Role,
    pub authority: &'a Authority,
    pub place: &'a Place,
    pub tags: &'a BTreeSet<Tag>,
    /// With the time of each publication.
    pub published: &'a BTreeMap<Tag, Timestamp>,
    pub releases: &'a mut BTreeMap<Tag, ReleaseState>,
    pub repository: &'a mut RepositoryState,
    /// For `/release start`, the result of the checks that [`super::start_request`] asked for.
    pub preflight: Option<Preflight>,
}

/// The issue or pull request that a comment is on.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// The versions whose checklist it is, or whose notes it adds.
    pub versions: Vec<Tag>,
    /// The status comment is right there.
    pub shows_status: bool,
    pub is_pull_request: bool,
}

impl Place {
    /// Whether a stop that does not address the bot, such as `/hold`, is about a release here. On
    /// the pull request that proposes a release, it is about the pull request.
    pub(super) fn is_about_a_release(&self, releases: &BTreeMap<Tag, ReleaseState>) -> bool {
        self.versions.iter().any(|tag| match releases.get(tag) {
            Some(release) => release.is_open(),
            None => !self.is_pull_request,
        })
    }
}

impl Context<'_> {
    pub(super) fn require(&self, role: Role) -> Result<(), Refusal> {
        if self.role >= role {
            Ok(())
        } else {
            Err(Refusal::NeedsRole(role))
        }
    }

    pub(super) fn who_may(&self, role: Role) -> String {
        let owners = match self.authority {
            Authority::Owners(owners) => owners,
            Authority::WritePermission => {
                return "Only people with write permission may do that.".into();
            }
            Authority::Unreadable(broken) => {
                return format!("{broken}, so nobody may do that until it is mended.");
            }
        };
        let (label, people): (_, Vec<_>) = match role {
            Role::Approver => ("approvers", owners.approvers.iter().cloned().collect()),
            _ => (
                "reviewers and approvers",
                owners.approvers.union(&owners.reviewers).cloned().collect(),
            ),
        };
        let names = if people.is_empty() {
            "there are none".into()
        } else {
            handles(&people)
        };
        format!("Only {label} may do that: {names}.")
    }

    pub(super) fn in_flight(&self) -> Vec<Tag> {
        let in_flight = self
            .releases
            .values()
            .filter(|release| release.is_in_flight());
        in_flight.map(|release| release.tag().clone()).collect()
    }

    /// The versions of the comment's place that can still be decided about.
    pub(super) fn open_here(&self) -> Vec<Tag> {
        self.place
            .versions
            .iter()
            .filter(|tag| self.require_open(tag).is_ok())
            .cloned()
            .collect()
    }

    /// The unpublished version that a command is about: the one that it names, or else the one
    /// that its place is about.
    pub(super) fn version(&self, named: Option<Tag>) -> Result<Tag, Refusal> {
        let open_here = self.open_here();
        let tag = match (named, open_here.as_slice(), self.place.versions.as_slice()) {
            (Some(named), ..) => named,
            (None, [only], _) | (None, [], [only]) => only.clone(),
            (None, [], _) => return Err(which(&self.in_flight())),
            (None, several, _) => return Err(which(several)),
        };
        self.require_open(&tag)?;
        Ok(tag)
    }

    pub(super) fn require_open(&self, tag: &Tag) -> Result<(), Refusal> {
        let release = self.releases.get(tag);
        if self.published.contains_key(tag)
            || release.is_some_and(|release| release.published().is_some())
        {
            Err(Refusal::No(format!("{tag} is already published.")))
        } else if release.is_some_and(ReleaseState::is_abandoned) {
            Err(Refusal::No(format!("{tag} was abandoned.")))
        } else if release.is_none() && self.policy.ignores(tag) {
            Err(Refusal::No(format!("The policy ignores {tag}.")))
        } else {
            Ok(())
        }
    }

    pub(super) fn release(&mut self, tag: &Tag) -> Result<&mut ReleaseState, Refusal> {
        self.releases
            .get_mut(tag)
            .ok_or_else(|| Refusal::No(format!("No release of {tag} is under way.")))
    }

    pub(super) fn hold_on(&self, tag: &Tag) -> Option<&Statement> {
        match self.releases.get(tag) {
            Some(release) => release.hold(),
            None => self.repository.decided_in_advance(tag)?.hold.as_ref(),
        }
    }

    /// A version can be decided about before it has begun. Returns whether anything changed.
    pub(super) fn record(&mut self, tag: &Tag, decision: Decision) -> bool {
        let given = self.given();
        match self.releases.get_mut(tag) {
            Some(release) => release.decide(decision, &given),
            None => self.repository.decide_in_advance(tag, decision, &given),
        }
    }

    pub(super) fn given(&self) -> Given {
        Given::from(self.comment)
    }
}

fn which(versions: &[Tag]) -> Refusal {
    let names: Vec<_> = versions.iter().map(|tag| format!("`{tag}`")).collect();
    Refusal::Unclear(if names.is_empty() {
        "Which version? None is under way, so add it to the command.".into()
    } else {
        format!(
            "Which version? Add it to the command: {}.",
            names.join(" or ")
        )
    })
}
