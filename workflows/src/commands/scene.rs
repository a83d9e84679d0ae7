//! What a command can see and change.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use undraft_policies::{Policy, Tag};

use super::{Refusal, start::Preflight};
use crate::{
    Decision, Decisions, Event, Ledger, Record,
    owners::{Authority, Role},
    wording::handles,
};

pub struct Scene<'a> {
    pub policy: &'a Policy,
    pub now: Timestamp,
    pub author: &'a str,
    pub role: Role,
    pub authority: &'a Authority,
    pub place: &'a Place,
    pub published: &'a BTreeSet<Tag>,
    pub records: &'a mut BTreeMap<Tag, Record>,
    pub ledger: &'a mut Ledger,
    /// For `/release start`, the result of the checks that [`super::start::request`] asked for.
    pub preflight: Option<Preflight>,
}

/// The issue or pull request that a comment is on.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// The versions whose checklist it is, or whose notes it adds.
    pub versions: Vec<Tag>,
    /// The status comment is right there, and a reaction is possible.
    pub shows_status: bool,
}

impl Scene<'_> {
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
        self.records
            .values()
            .filter(|record| record.is_open() && !record.is_dormant())
            .map(|r| r.tag.clone())
            .collect()
    }

    /// The unpublished version that a command is about: the one it names, or the one that its place is about.
    pub(super) fn version(&self, named: Option<Tag>) -> Result<Tag, Refusal> {
        let open: Vec<_> = self
            .place
            .versions
            .iter()
            .filter(|tag| self.refuse_if_over(tag).is_ok())
            .cloned()
            .collect();
        let tag = match (named, open.as_slice(), self.place.versions.as_slice()) {
            (Some(tag), ..) => tag,
            (None, [only], _) | (None, [], [only]) => only.clone(),
            (None, [], _) => return Err(which(&self.in_flight())),
            (None, several, _) => return Err(which(several)),
        };
        self.refuse_if_over(&tag).map(|()| tag)
    }

    fn refuse_if_over(&self, tag: &Tag) -> Result<(), Refusal> {
        let record = self.records.get(tag);
        if self.published.contains(tag) || record.is_some_and(|record| record.published.is_some()) {
            Err(Refusal::No(format!("{tag} is already published.")))
        } else if record.is_some_and(|record| record.abandoned) {
            Err(Refusal::No(format!("{tag} was abandoned.")))
        } else if record.is_none() && self.policy.ignores(tag) {
            Err(Refusal::No(format!("The policy ignores {tag}.")))
        } else {
            Ok(())
        }
    }

    pub(super) fn record(&mut self, tag: &Tag) -> Result<&mut Record, Refusal> {
        self.records
            .get_mut(tag)
            .ok_or_else(|| Refusal::No(format!("No release of {tag} is under way.")))
    }

    /// A version's decisions, which can be made before it has begun.
    pub(super) fn decisions(&mut self, tag: &Tag) -> &mut Decisions {
        match self.records.get_mut(tag) {
            Some(record) => {
                record.looked = None;
                &mut record.decisions
            }
            None => self.ledger.early.entry(tag.clone()).or_default(),
        }
    }

    /// Logs that the author did `what`, and returns the decisions to change.
    pub(super) fn decide(&mut self, tag: &Tag, what: String) -> &mut Decisions {
        let event = Event {
            at: self.now,
            by: Some(self.author.into()),
            what,
        };
        let decisions = self.decisions(tag);
        decisions.log.push(event);
        decisions
    }

    pub(super) fn decision(&self, reason: String) -> Decision {
        Decision {
            by: self.author.into(),
            at: self.now,
            reason,
        }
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
