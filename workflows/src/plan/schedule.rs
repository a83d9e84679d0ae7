//! When to look again. Webhooks only make it sooner.

use jiff::{SignedDuration, Timestamp};
use undraft_policies::{ImageReference, policy::Tagger, promotion::Stage};

use super::Planner;
use crate::{checklist, record::Downloads};

const PASS_INTERVAL: SignedDuration = SignedDuration::from_mins(1);
const SLOW_INTERVAL: SignedDuration = SignedDuration::from_mins(5);
const EAGER_INTERVAL: SignedDuration = SignedDuration::from_secs(10);
const DRAFT_PATIENCE: SignedDuration = SignedDuration::from_mins(15);
/// After this, a published release that is still broken is left to the daily audit.
const TROUBLE_PATIENCE: SignedDuration = SignedDuration::from_hours(3 * 24);
const TASK_PATIENCE: SignedDuration = SignedDuration::from_hours(30 * 24);

/// Nothing when the release needs no further look at all.
pub(super) fn wake(planner: &Planner<'_>) -> Option<Timestamp> {
    let Planner {
        policy,
        record,
        situation,
        ..
    } = planner;
    let now = situation.now;
    if record.abandoned {
        // Our pull request could still merge.
        let untidy = policy.promotion.is_some()
            && !record.promotion.pins.is_empty()
            && !record.promotion.tidied;
        return (untidy && now.duration_since(record.began) < TASK_PATIENCE)
            .then(|| now + SLOW_INTERVAL);
    }
    if let Some(published) = &record.published {
        let age = now.duration_since(published.at);
        let unchecked = planner.may_act() && published.downloads != Downloads::Good;
        if (record.stall().is_some() || unchecked) && age < TROUBLE_PATIENCE {
            return Some(now + PASS_INTERVAL);
        }
        let tasks_remain = situation
            .issue()
            .is_some_and(|issue| issue.ours && issue.open)
            && !checklist::open_tasks(policy, &record.tag, &situation.checklist).is_empty();
        return (tasks_remain && age < TASK_PATIENCE).then(|| now + SLOW_INTERVAL);
    }
    if record.is_dormant() {
        return Some(now + SLOW_INTERVAL);
    }
    let expects_push =
        planner.passes() && record.awaits_tag() && policy.tagger() == Tagger::Project;
    // A draft's webhook can come before GitHub's list has it.
    let expects_draft =
        situation.release.is_none() && now.duration_since(record.began) < DRAFT_PATIENCE;
    if expects_push || expects_draft {
        return Some(now + EAGER_INTERVAL);
    }
    let quiet = record
        .draft
        .assets_seen
        .as_ref()
        .map(|(_, since)| *since + policy.build.quiet_period);
    let settled = record
        .promotion
        .arrived
        .zip(policy.promotion.as_ref())
        .map(|(at, promotion)| at + promotion.settle);
    [quiet, settled, Some(now + PASS_INTERVAL)]
        .into_iter()
        .flatten()
        .filter(|at| *at > now)
        .min()
}

pub(super) fn watches(
    Planner {
        policy,
        record,
        situation,
        ..
    }: &Planner<'_>,
) -> Vec<ImageReference> {
    let Some(facts) = situation
        .facts
        .as_ref()
        .filter(|_| record.needs_gates() && !record.is_dormant())
    else {
        return Vec::new();
    };
    let mut images = facts
        .lookups
        .as_ref()
        .map(undraft_policies::facts::Lookups::awaited)
        .unwrap_or_default();
    if let (Some(Ok(progress)), Some(promotion)) = (&facts.promotion, &policy.promotion) {
        // Before the merge nothing can arrive in production, and the passes look often enough.
        images.retain(|image| {
            progress
                .images
                .iter()
                .all(|own| own.destination.name() != image.name())
        });
        let stage = progress.stage(promotion, situation.now);
        images.extend(progress.images.iter().filter_map(|own| match stage {
            Stage::Building | Stage::BuildLate
                if own.pinned.is_none() && own.staging.present().is_none() =>
            {
                Some(own.source.clone())
            }
            Stage::Copying | Stage::CopyLate if own.production.present().is_none() => {
                Some(own.destination.clone())
            }
            Stage::Settling if !own.signed => own.signature(),
            _ => None,
        }));
    }
    images
}
