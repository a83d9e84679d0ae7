//! Telling people: the checklist, the status comment, the check run and reminders.

use jiff::{SignedDuration, Timestamp};
use undraft_policies::Digest;

use super::Planner;
use crate::{
    Action, Wait, checklist, markdown,
    record::{Posted, Stall},
    situation::Checklist,
    waits, wording,
};

const REMINDERS_PER_STALL: usize = 5;
/// For a stall that comes and goes.
const REMINDERS_PER_CAUSE: usize = 8;

pub(super) fn open_checklist(
    Planner {
        policy,
        record,
        situation,
        report,
    }: &Planner<'_>,
) -> Option<Action> {
    let Checklist::Missing { template } = &situation.checklist else {
        return None;
    };
    let broken = report.is_some_and(|report| waits::proven_harm(report).is_some());
    (record.is_open() || broken).then(|| Action::OpenChecklist {
        title: checklist::title(&record.tag),
        body: checklist::body(policy, &record.tag, template.as_deref()),
    })
}

pub(super) fn actions(planner: &Planner<'_>, waits: &[Wait]) -> Vec<Action> {
    let Planner {
        policy,
        record,
        situation,
        ..
    } = planner;
    let shows = |posted: &Option<Posted>, content| {
        posted
            .as_ref()
            .is_some_and(|posted| posted.content == content)
    };
    let mut actions = Vec::new();

    if let Some(issue) = situation.issue() {
        let body = wording::status::comment(planner, waits);
        if !shows(&record.shown.status_comment, Digest::of(body.as_bytes())) {
            actions.push(Action::ShowStatus {
                issue: issue.number,
                body,
            });
        }
    }
    let check = wording::status::check_run(planner, waits);
    if !shows(&record.shown.check_run, check.content()) {
        actions.push(Action::ShowCheck(check));
    }
    if !planner.may_act() {
        return actions;
    }

    actions.extend(reminder(planner));
    if record.published.is_some() && waits.is_empty() && !record.shown.announced {
        actions.push(Action::Announce(wording::reminders::announcement(
            &situation.repository,
            record,
        )));
    }
    let tasks_done = || checklist::open_tasks(policy, &record.tag, &situation.checklist).is_empty();
    let over = record.abandoned || (record.published.is_some() && waits.is_empty() && tasks_done());
    let ours = situation
        .issue()
        .filter(|issue| issue.ours && issue.open && !record.shown.closed_checklist);
    actions.extend(
        ours.filter(|_| over)
            .map(|issue| Action::CloseChecklist(issue.number)),
    );
    actions
}

fn reminder(
    Planner {
        policy,
        record,
        situation,
        ..
    }: &Planner<'_>,
) -> Option<Action> {
    let stall = record.stall()?;
    let sent: usize = record.waits.iter().map(|stall| stall.reminders.len()).sum();
    let same_cause = record
        .waits
        .iter()
        .filter(|other| other.wait.key == stall.wait.key)
        .flat_map(|other| &other.reminders);
    if same_cause.count() >= REMINDERS_PER_CAUSE
        || situation.now < next_reminder(stall, policy.checklist.remind_after)?
    {
        return None;
    }
    Some(Action::Remind {
        checklist: situation.issue().map(|issue| issue.number),
        marker: markdown::marker(&format!(
            "reminder {} {} {sent}",
            record.tag,
            record.began.as_second()
        )),
        comment: wording::reminders::comment(record, stall, situation.now),
        chat: wording::reminders::chat(&situation.repository, record, stall),
    })
}

/// An alarm goes out at once. After that, each pause is twice the one before.
fn next_reminder(stall: &Stall, patience: SignedDuration) -> Option<Timestamp> {
    match stall.reminders.last() {
        None if stall.wait.alarm => Some(stall.since),
        None => Some(stall.since + patience),
        Some(_) if stall.reminders.len() >= REMINDERS_PER_STALL => None,
        Some(last) => Some(*last + patience * (1 << stall.reminders.len())),
    }
}
