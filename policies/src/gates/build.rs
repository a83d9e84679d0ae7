use super::{Checked, Context, Gate, codes};
use crate::{
    Finding, Policy,
    facts::{CopyState, Hosted, Outcome},
    prose::{counted, quoted},
};

pub(super) const GATE: Gate = Gate {
    name: "build",
    about: "The release workflow and the required checks have succeeded, and no more uploads are expected.",
    codes: CODES,
    check,
};

codes! {
    NOT_STARTED = Wait "build.not-started"
        "The policy's workflow has no trusted run for this release.";
    RUNNING = Wait "build.running"
        "The run has not finished.";
    FAILED = Error "build.failed"
        "The run did not succeed.";
    COPYING = Wait "build.copying"
        "The run's artifacts are not all on the draft yet.";
    ARTIFACTS = Error "build.artifacts-unusable"
        "The run's artifacts cannot be copied to the draft.";
    QUIET_PERIOD = Wait "build.quiet-period"
        "No workflow is named, and the assets changed within the quiet period.";
    CHECK_PENDING = Wait "build.check-pending"
        "A required check or commit status has not finished.";
    CHECK_FAILED = Error "build.check-failed"
        "A required check or commit status did not succeed.";
}

fn check(context: &Context) -> Checked {
    let Some(hosted) = &context.facts.hosted else {
        return Checked::skipped("a folder has no build");
    };
    let build = &context.policy.build;
    let subject = build.workflow.as_deref().unwrap_or("uploads");
    let summary = match build.checks.len() {
        0 => subject.into(),
        count => format!("{subject} and {}", counted(count, "check")),
    };
    let uploads = match &build.workflow {
        Some(workflow) => run(workflow, hosted),
        None => quiet_period(context.policy, hosted),
    };
    let checks = build
        .checks
        .iter()
        .filter_map(|name| required_check(name, hosted));
    Checked::new(uploads.into_iter().chain(checks).collect(), summary)
}

fn run(workflow: &str, hosted: &Hosted) -> Option<Finding> {
    let Some(run) = &hosted.run else {
        return Some(NOT_STARTED.finding(
            format!("The workflow `{workflow}` has not run for this release."),
            format!(
                "Check that it is enabled and starts for `{}` or for the release's notes file.",
                hosted.pinned.short()
            ),
        ));
    };
    Some(match (&run.outcome, &hosted.copy) {
        (Outcome::Running, _) => RUNNING.finding(
            format!("The workflow `{workflow}` is still running."),
            format!("Follow it at {}", run.url),
        ),
        (Outcome::Failed(conclusion), _) => FAILED.finding(
            format!(
                "The workflow `{workflow}` ended as {}, so the assets may be incomplete.",
                quoted(conclusion)
            ),
            format!("Fix the cause and run it again: {}", run.url),
        ),
        (Outcome::Succeeded, CopyState::Pending) => COPYING.finding(
            "The workflow's artifacts are being copied to the draft.",
            "Nothing needs doing.",
        ),
        (Outcome::Succeeded, CopyState::Impossible(reason)) => ARTIFACTS.finding(
            format!(
                "The workflow's artifacts cannot be copied to the draft: {}.",
                reason.trim_end_matches('.')
            ),
            format!(
                "Check `build.artifacts` in the policy, or run the workflow again: {}",
                run.url
            ),
        ),
        (Outcome::Succeeded, CopyState::Done) => return None,
    })
}

fn quiet_period(policy: &Policy, hosted: &Hosted) -> Option<Finding> {
    let period = policy.build.quiet_period;
    (hosted.now.duration_since(hosted.assets_changed?) < period && !period.is_zero()).then(|| {
        QUIET_PERIOD.finding(
            format!(
                "More assets may be on their way. The release goes on once they have been unchanged for {period:#}."
            ),
            "Name the workflow that uploads them as `build.workflow`, and the wait ends with its run.",
        )
    })
}

/// A check run and a commit status can share a name, and then both count.
pub(crate) fn required_check(name: &str, hosted: &Hosted) -> Option<Finding> {
    let outcomes: Vec<_> = hosted
        .checks
        .iter()
        .filter(|check| check.name == name)
        .map(|check| &check.outcome)
        .collect();
    let (name, commit) = (quoted(name), hosted.pinned.short());
    if let Some(Outcome::Failed(conclusion)) = outcomes
        .iter()
        .find(|outcome| matches!(outcome, Outcome::Failed(_)))
    {
        let message = format!(
            "The required check {name} ended as {} on `{commit}`.",
            quoted(conclusion)
        );
        return Some(CHECK_FAILED.finding(message, "Fix the cause and run it again."));
    }
    (outcomes.is_empty() || outcomes.contains(&&Outcome::Running)).then(|| {
        let state = if outcomes.is_empty() {
            "has not reported"
        } else {
            "is still running"
        };
        let message = format!("The required check {name} {state} on `{commit}`.");
        CHECK_PENDING.finding(
            message,
            "If it never does, compare its name with `build.checks` in the policy.",
        )
    })
}
