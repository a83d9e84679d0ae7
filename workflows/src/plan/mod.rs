//! The planner. A plan is cheap, so it holds only the next few writes: after them the bot looks again.

mod assets;
mod publication;
mod schedule;
mod show;
mod tagging;

use jiff::{SignedDuration, Timestamp};
use undraft_policies::{ImageReference, Policy, Report, Verdict, facts::TagState, policy::Publish};

use crate::{Action, Record, Situation, drafts, promotion, waits};

/// How long a write that GitHub refused is left alone.
const REFUSAL_PAUSE: SignedDuration = SignedDuration::from_mins(10);

#[derive(Debug)]
pub struct Plan {
    pub actions: Vec<Action>,
    /// When to look again even if nothing is heard.
    pub wake: Option<Timestamp>,
    /// The images to probe until then, since registries send no events.
    pub watches: Vec<ImageReference>,
}

/// All that the parts of the planner may read.
pub(crate) struct Planner<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) record: &'a Record,
    pub(crate) situation: &'a Situation,
    pub(crate) report: Option<&'a Report>,
}

/// Decides what to do, and notes in the record what the release waits for.
pub fn plan(
    policy: &Policy,
    record: &mut Record,
    situation: &Situation,
    report: Option<Report>,
) -> Plan {
    let now = situation.now;
    let current = report.filter(|_| record.needs_gates());
    if let Some(report) = &current {
        keep_report(record, report, now);
    }
    let report = current.as_ref();

    let planner = Planner {
        policy,
        record,
        situation,
        report,
    };
    let (mut actions, mut refused) = split_refused(record, now, planner.preparations());
    if actions.is_empty() && waits::list(&planner, &refused).is_empty() {
        let publication = split_refused(record, now, publication::actions(&planner));
        actions = publication.0;
        refused.extend(publication.1);
    }
    // Between two of its own steps the bot waits for nobody, and that is not worth showing.
    if actions.is_empty() {
        let waits = waits::list(&planner, &refused);
        forget_needless_refusals(record, &refused, now);
        waits::keep(record, waits.first(), now);
        let planner = Planner {
            policy,
            record,
            situation,
            report,
        };
        actions = split_refused(record, now, show::actions(&planner, &waits)).0;
    }

    let planner = Planner {
        policy,
        record,
        situation,
        report,
    };
    let (wake, watches) = (schedule::wake(&planner), schedule::watches(&planner));
    record.finished = actions.is_empty() && wake.is_none();
    Plan {
        actions,
        wake,
        watches,
    }
}

impl Planner<'_> {
    pub(crate) fn passes(&self) -> bool {
        self.report
            .is_some_and(|report| report.verdict == Verdict::Pass)
    }

    pub(crate) fn tag_state(&self) -> Option<&TagState> {
        Some(&self.situation.facts.as_ref()?.hosted.as_ref()?.tag)
    }

    /// Whether the bot may do more than report.
    pub(crate) fn may_act(&self) -> bool {
        self.policy.publish != Publish::Never
            && !self.record.is_dormant()
            && !self.policy.ignores(&self.record.tag)
    }

    fn preparations(&self) -> Vec<Action> {
        if !self.may_act() {
            return Vec::new();
        }
        let Self {
            policy,
            record,
            situation,
            ..
        } = self;
        let tag_exists = situation.tag_names.contains(&record.tag.to_string());
        let draft = Vec::from_iter(drafts::next(
            policy,
            record,
            &situation.releases,
            tag_exists,
        ));
        let mut actions = [
            draft,
            tagging::actions(self),
            assets::actions(self),
            promotion::actions(self),
        ]
        .concat();
        actions.extend(publication::check_downloads(self));
        actions.extend(show::open_checklist(self));
        actions
    }
}

fn keep_report(record: &mut Record, report: &Report, now: Timestamp) {
    if let Some(fingerprint) = report.fingerprint() {
        record.decisions.review_approval(fingerprint, now);
        record.fingerprint = Some(fingerprint.clone());
    }
    if let Some(published) = record
        .published
        .as_mut()
        .filter(|_| waits::harm(report).is_empty())
    {
        published.verified = true;
        record.decisions.note(now, "Verified after publication");
    }
    record.report = Some(report.clone());
}

/// A refused step that somebody has done by hand is no longer worth a warning.
fn forget_needless_refusals(record: &mut Record, refused: &[Action], now: Timestamp) {
    let wanted: Vec<_> = refused.iter().map(Action::to_string).collect();
    record
        .refusals
        .retain(|action, last| wanted.contains(action) || now < last.at + REFUSAL_PAUSE);
}

/// The actions to take, and those to leave alone because GitHub has just refused them.
fn split_refused(
    record: &Record,
    now: Timestamp,
    actions: Vec<Action>,
) -> (Vec<Action>, Vec<Action>) {
    actions.into_iter().partition(|action| {
        record
            .refusals
            .get(&action.to_string())
            .is_none_or(|last| now >= last.at + REFUSAL_PAUSE)
    })
}
