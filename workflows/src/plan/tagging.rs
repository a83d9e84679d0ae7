//! The refs that the bot makes for a release that it starts, and the build without a tag.

use jiff::SignedDuration;
use undraft_policies::{
    facts::TagState,
    policy::{Flow, Tagger},
};

use super::Planner;
use crate::{Action, record::Origin};

/// Long enough for Prow to have cloned, and well short of the hourly job that protects new branches.
const STAGING_BRANCH_LIFE: SignedDuration = SignedDuration::from_mins(10);
/// A dispatch that has no run after this long was lost.
const DISPATCH_PATIENCE: SignedDuration = SignedDuration::from_mins(3);
const DISPATCH_TRIES: usize = 3;

pub(super) fn actions(planner: &Planner<'_>) -> Vec<Action> {
    let Planner {
        policy,
        record,
        situation,
        ..
    } = planner;
    let mut actions = Vec::from_iter(staging_branch(planner).or_else(|| dispatch(planner)));
    if record.is_open() && record.tagged.is_none() {
        actions.extend(
            record
                .build
                .release_branch
                .clone()
                .map(Action::CreateBranch),
        );
        actions.extend(before_the_tag(planner));
    }
    let is_released = record
        .published
        .as_ref()
        .is_some_and(|published| published.verified);
    let is_tagged = planner.tag_state() == Some(&TagState::At(record.commit.clone()))
        && record.decisions.hold.is_none();
    let modules_are_due = match record.origin {
        Origin::Tag => false,
        Origin::TagFirst => is_released || is_tagged,
        Origin::TagLast => is_released,
    };
    if modules_are_due && !record.abandoned && policy.tagger() == Tagger::Bot {
        let names = policy
            .tag
            .modules
            .iter()
            .map(|module| format!("{module}/{}", record.tag));
        let missing = names.filter(|name| !situation.tag_names.contains(name));
        actions.extend(missing.map(|name| Action::CreateTag {
            name,
            object: record.commit.to_string(),
        }));
    }
    actions
}

fn before_the_tag(
    Planner {
        policy,
        record,
        situation,
        ..
    }: &Planner<'_>,
) -> Option<Action> {
    // Pressing Publish on a draft without a tag makes GitHub tag the draft's target.
    if let Some(draft) = situation
        .draft()
        .filter(|draft| record.awaits_tag() && draft.target != record.commit.as_str())
    {
        return Some(Action::AimDraft(draft.clone()));
    }
    match &record.build.tag_object {
        _ if policy.tagger() == Tagger::Project => None,
        None => Some(Action::MakeTagObject),
        Some(object) => (record.origin == Origin::TagFirst && record.decisions.hold.is_none())
            .then(|| Action::CreateTag {
                name: record.tag.to_string(),
                object: object.clone(),
            }),
    }
}

fn staging_branch(planner: &Planner<'_>) -> Option<Action> {
    let Planner {
        policy,
        record,
        situation,
        ..
    } = planner;
    let name = record.tag.fill(&policy.build.staging_branch);
    let building = record.is_open() && record.awaits_tag();
    let Some(head) = &situation.staging_branch else {
        return (building && record.build.staged.is_none()).then_some(Action::CreateBranch(name));
    };
    let dispatched = record.build.run.is_some() || record.build.dispatches.len() >= DISPATCH_TRIES;
    let has_served = record
        .build
        .staged
        .is_some_and(|since| situation.now >= since + STAGING_BRANCH_LIFE)
        && (dispatched || policy.build.workflow.is_none());
    let stale = record.build.stale_branch.as_ref() == Some(head);
    let spent = *head == record.commit && (has_served || planner.passes() || !building);
    (stale || spent).then_some(Action::DeleteBranch(name))
}

impl Planner<'_> {
    /// Whether the bot has given up asking GitHub to start the workflow.
    pub(crate) fn dispatches_are_spent(&self) -> bool {
        let build = &self.record.build;
        let last_try = build.dispatches.get(DISPATCH_TRIES - 1);
        build.run.is_none()
            && last_try.is_some_and(|last| self.situation.now >= *last + DISPATCH_PATIENCE)
    }
}

fn dispatch(
    Planner {
        policy,
        record,
        situation,
        ..
    }: &Planner<'_>,
) -> Option<Action> {
    let reference = if record.awaits_tag() {
        let staged = situation.staging_branch.as_ref() == Some(&record.commit);
        staged.then(|| record.tag.fill(&policy.build.staging_branch))?
    } else {
        // A tag that was pushed by hand starts no workflow in a project that has moved to tag-last.
        let tag = record.tag.to_string();
        (policy.flow == Flow::TagLast
            && record.origin != Origin::TagFirst
            && situation.tag_names.contains(&tag))
        .then_some(tag)?
    };
    let tries = &record.build.dispatches;
    let due = tries.len() < DISPATCH_TRIES
        && tries
            .last()
            .is_none_or(|last| situation.now >= *last + DISPATCH_PATIENCE);
    let workflow = policy.build.workflow.clone()?;
    (due && record.is_open() && record.build.run.is_none()).then_some(Action::Dispatch {
        workflow,
        reference,
    })
}
