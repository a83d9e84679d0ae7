//! One step of a release. A plan is cheap, so it holds only the next few writes: after them the
//! bot looks again.

mod draft;
mod promotion;
mod schedule;
mod show;
mod tagging;

use jiff::Timestamp;
use undraft_policies::{ImageReference, Policy, Report};

use crate::{
    action::Action,
    assessment::Assessment,
    caller::Caller,
    catch_up::catch_up,
    decision::{self, Blocker},
    github::Release,
    observation::Observation,
    release::{Failure, Importance, ReleaseState, Write},
    wording::reasons,
};

#[derive(Debug, Default)]
pub struct Plan {
    pub actions: Vec<Action>,
    /// What keeps the release from being published, the most pressing first. Between two of its
    /// own steps the bot waits for nobody, so this is empty while the actions prepare or publish.
    pub blockers: Vec<Blocker>,
    /// When to look again even if nothing is heard.
    pub wake: Option<Timestamp>,
    /// Set when only a short timer of the bot's own is in the way, to when that ends.
    pub timer: Option<Timestamp>,
    /// The images to probe until the next look, since registries send no events.
    pub watches: Vec<ImageReference>,
}

impl Plan {
    /// The draft for a new tag. It needs so little that it can come before the first step.
    pub fn first_draft(
        policy: &Policy,
        state: &ReleaseState,
        releases: &[Release],
    ) -> Option<Action> {
        draft::create(policy, state, releases, true)
    }
}

/// Returns the new state, which holds the report, and what to do next.
pub fn step(
    policy: &Policy,
    caller: &Caller,
    mut state: ReleaseState,
    mut observation: Observation,
) -> (ReleaseState, Plan) {
    let now = observation.now;
    let report = catch_up(policy, caller, &mut state, &mut observation);
    let report = report.as_ref();
    let observation = &observation;
    state.look_again();

    // First the writes that bring the release nearer to publication.
    let assessment = Assessment {
        policy,
        caller,
        state: &state,
        observation,
        report,
    };
    let (actions, mut paused) = split_paused(&assessment, preparations(&assessment));
    if !actions.is_empty() {
        return (
            state,
            Plan {
                actions,
                ..Plan::default()
            },
        );
    }

    // Then the decision.
    paused.extend(paused_failure(&assessment, &Write::Publish));
    let blockers = if state.is_open() {
        match decision::decide(&assessment, &paused) {
            Ok(clearance) => {
                let actions = vec![Action::Publish(Box::new(clearance))];
                return (
                    state,
                    Plan {
                        actions,
                        ..Plan::default()
                    },
                );
            }
            Err(blockers) => blockers,
        }
    } else {
        decision::troubles(&assessment, &paused)
    };
    let reason = blockers
        .first()
        .map(|blocker| reasons::explain(&assessment, blocker));
    let mut wanted: Vec<_> = paused.into_iter().map(|failure| failure.write).collect();
    state.waits_for(reason, now);

    // Last, telling people.
    let assessment = Assessment {
        policy,
        caller,
        state: &state,
        observation,
        report,
    };
    wanted.extend(
        show::actions(&assessment, &blockers)
            .iter()
            .map(Action::write),
    );
    state.forget_failures_except(&wanted, now);
    let assessment = Assessment {
        policy,
        caller,
        state: &state,
        observation,
        report,
    };
    let shows = show::actions(&assessment, &blockers);
    let is_shown = show::is_up_to_date(&assessment, &shows);
    let (actions, _) = split_paused(&assessment, shows);
    let plan = Plan {
        actions,
        wake: schedule::wake(&assessment),
        timer: schedule::timer(&assessment, &blockers),
        watches: schedule::watches(&assessment),
        blockers,
    };
    if is_shown {
        state.view_shown(now);
    }
    if plan.actions.is_empty() {
        state.came_to_rest(plan.wake, now);
    }
    (state, plan)
}

/// For a dry run: the state as it would be once the bot's own timers have run out, given an
/// observation in which the draft is already as the bot would prepare it.
pub fn forecast(
    policy: &Policy,
    caller: &Caller,
    mut state: ReleaseState,
    mut observation: Observation,
) -> ReleaseState {
    let (blockers, timer) = judge(policy, caller, &mut state, &mut observation);
    if let Some(timer) = timer
        && !blockers.is_empty()
    {
        observation.now = timer;
        if let Some(hosted) = observation
            .facts
            .as_mut()
            .and_then(|facts| facts.hosted.as_mut())
        {
            hosted.now = timer;
        }
        judge(policy, caller, &mut state, &mut observation);
    }
    state
}

fn judge(
    policy: &Policy,
    caller: &Caller,
    state: &mut ReleaseState,
    observation: &mut Observation,
) -> (Vec<Blocker>, Option<Timestamp>) {
    let report: Option<Report> = catch_up(policy, caller, state, observation);
    let assessment = Assessment {
        policy,
        caller,
        state,
        observation,
        report: report.as_ref(),
    };
    let blockers = if state.is_open() {
        decision::decide(&assessment, &[]).err().unwrap_or_default()
    } else {
        decision::troubles(&assessment, &[])
    };
    let timer = schedule::timer(&assessment, &blockers);
    let reason = blockers
        .first()
        .map(|blocker| reasons::explain(&assessment, blocker));
    state.waits_for(reason, observation.now);
    (blockers, timer)
}

fn preparations(assessment: &Assessment<'_>) -> Vec<Action> {
    let mut actions = Vec::new();
    if assessment.may_act() {
        actions.extend(draft::keep_one(assessment));
        actions.extend(tagging::actions(assessment));
        actions.extend(draft::fill(assessment));
        actions.extend(promotion::action(assessment));
        actions.extend(draft::check_downloads(assessment));
    }
    actions.extend(show::open_checklist(assessment));
    actions
}

/// The actions to take, and the failures of those that are left alone for now.
fn split_paused(assessment: &Assessment<'_>, wanted: Vec<Action>) -> (Vec<Action>, Vec<Failure>) {
    let mut actions = Vec::new();
    let mut paused = Vec::new();
    for action in wanted {
        let write = action.write();
        if write.importance() == Importance::Informative && !assessment.caller.is_app() {
            continue;
        }
        match paused_failure(assessment, &write) {
            Some(failure) => paused.push(failure),
            None => actions.push(action),
        }
    }
    (actions, paused)
}

fn paused_failure(assessment: &Assessment<'_>, write: &Write) -> Option<Failure> {
    let failure = assessment.state.failure_of(write)?;
    let is_moot = *write == Write::Publish && !assessment.state.is_open();
    (assessment.observation.now < failure.retry_at() && !is_moot).then(|| failure.clone())
}
