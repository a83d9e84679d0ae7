//! What a release waits for, who can unblock it and how.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use undraft_policies::{
    Finding, Report, Severity,
    policy::{Publish, Tagger},
    promotion::Stage,
};

use crate::{
    Action, Record, checklist,
    plan::Planner,
    record::{Downloads, History, Stall},
    situation::Checklist,
};

/// The one fault that gets worse by itself: the pull request may merge at any moment.
const WRONG_DIGEST: &str = "promotion.pull-wrong-digest";
const STALLS_KEPT: usize = 100;
/// The key of a wait for a service that did not answer. It does not interrupt the stall that it falls into.
const OUTAGE: &str = "outage";

/// The text is plain, and may quote people and files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    /// Stays the same for as long as this is the same stall.
    pub(crate) key: String,
    pub what: String,
    pub how: String,
    pub who: Who,
    /// The handles to mention if it lasts.
    pub people: Vec<String>,
    /// Something is wrong, so people are told at once.
    pub(crate) alarm: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Who {
    /// A build, a registry or a timer.
    Nobody,
    Approver,
    /// An owner of the project's `images.yaml`.
    PromotionApprover,
}

/// Everything that stands between the release and its publication, the most pressing first.
pub(crate) fn list(planner: &Planner<'_>, refused: &[Action]) -> Vec<Wait> {
    let record = planner.record;
    let refusals = refused
        .iter()
        .filter(|action| action.is_essential())
        .filter_map(|action| refusal(planner, action));
    if record.abandoned {
        return Vec::new();
    }
    if record.published.is_some() {
        return after_publication(planner)
            .into_iter()
            .chain(refusals)
            .collect();
    }
    let obstacles = planner.report.map(Report::obstacles).unwrap_or_default();
    let findings = obstacles
        .into_iter()
        .map(|finding| for_finding(planner, finding));
    let (mut alarms, others): (Vec<_>, Vec<_>) = findings.partition(|wait| wait.alarm);
    alarms.sort_by_key(|alarm| alarm.key != WRONG_DIGEST);

    let mut waits = Vec::from_iter(
        ignored(planner).or_else(|| approval(planner).filter(|_| record.is_dormant())),
    );
    waits.extend(
        refusals
            .chain(alarms)
            .chain(stale_assets(planner))
            .chain(hold(planner))
            .chain(others),
    );
    waits.extend(blocking_tasks(planner));
    waits.extend(doubts(planner));
    waits.extend(approval(planner).filter(|_| !record.is_dormant()));
    waits.extend(last_step_by_hand(planner).filter(|_| waits.is_empty()));
    waits
}

/// Records a change of what the release waits for.
pub(crate) fn keep(record: &mut Record, wait: Option<&Wait>, now: Timestamp) {
    if let Some(stall) = record
        .waits
        .last_mut()
        .filter(|stall| stall.until.is_none())
    {
        match wait {
            Some(wait) if wait.key == stall.wait.key || wait.key == OUTAGE => {
                stall.wait = Wait {
                    key: stall.wait.key.clone(),
                    ..wait.clone()
                };
                return;
            }
            _ => stall.until = Some(now),
        }
    }
    if record.waits.len() >= STALLS_KEPT
        && let Some(quiet) = record
            .waits
            .iter()
            .position(|stall| stall.reminders.is_empty())
    {
        record.waits.remove(quiet);
    }
    record.waits.extend(wait.map(|wait| Stall {
        wait: wait.clone(),
        since: now,
        until: None,
        reminders: Vec::new(),
    }));
}

/// The obstacles that matter once a release is public: users do not care how it was built or promoted.
pub(crate) fn harm(report: &Report) -> Vec<&Finding> {
    let mut obstacles = report.obstacles();
    obstacles.retain(|finding| !matches!(gate_of(finding), "build" | "promotion"));
    obstacles
}

pub(crate) fn proven_harm(report: &Report) -> Option<&Finding> {
    harm(report)
        .into_iter()
        .find(|finding| finding.severity != Severity::Unknown)
}

pub(crate) fn gate_of(finding: &Finding) -> &str {
    finding.code.split('.').next().unwrap_or_default()
}

fn on_approvers(
    planner: &Planner<'_>,
    key: &str,
    what: impl Into<String>,
    how: impl Into<String>,
) -> Wait {
    let people = planner.situation.approvers.clone();
    Wait {
        key: key.into(),
        what: what.into(),
        how: how.into(),
        who: Who::Approver,
        people,
        alarm: false,
    }
}

fn for_finding(planner: &Planner<'_>, finding: &Finding) -> Wait {
    let wait = on_approvers(planner, &finding.code, &finding.message, &finding.hint);
    let stage = planner
        .promotion_stage()
        .filter(|_| gate_of(finding) == "promotion");
    match (finding.severity, stage) {
        (Severity::Unknown, _) => Wait {
            key: OUTAGE.into(),
            who: Who::Nobody,
            ..wait
        },
        (Severity::Error, _) if finding.code == WRONG_DIGEST => {
            let authors = planner
                .progress()
                .into_iter()
                .flat_map(|progress| &progress.pulls);
            let people = authors
                .filter(|pull| !pull.ours)
                .map(|pull| pull.author.clone())
                .chain(wait.people)
                .collect();
            Wait {
                people,
                alarm: true,
                ..wait
            }
        }
        (Severity::Error, _) | (_, Some(Stage::BuildLate | Stage::CopyLate)) => Wait {
            alarm: true,
            ..wait
        },
        _ if gate_of(finding) == "build" && planner.dispatches_are_spent() => {
            let tag = &planner.record.tag;
            let remedy = if planner.record.awaits_tag() {
                format!("Comment `/release start {tag}` to try again")
            } else {
                format!("Run it by hand on `{tag}`")
            };
            let how = format!("GitHub did not start it. {remedy}");
            Wait {
                how,
                alarm: true,
                ..wait
            }
        }
        (_, Some(Stage::Untied | Stage::Unproposed)) => wait,
        (_, Some(Stage::InReview)) => {
            let people = planner
                .situation
                .delivery
                .as_ref()
                .map(|delivery| delivery.approvers.clone());
            Wait {
                who: Who::PromotionApprover,
                people: people.unwrap_or_default(),
                ..wait
            }
        }
        // The named workflow would come first in the list if it were still at work.
        _ if gate_of(finding) == "assets" && planner.policy.build.workflow.is_some() => wait,
        _ => Wait {
            who: Who::Nobody,
            ..wait
        },
    }
}

fn refusal(planner: &Planner<'_>, action: &Action) -> Option<Wait> {
    let refusal = planner.record.refusals.get(&action.to_string())?;
    let what = format!("GitHub did not let the bot {action}: {}", refusal.message);
    let how = "Check the App's permissions and the repository's rulesets, or do this step by hand";
    Some(Wait {
        alarm: true,
        ..on_approvers(planner, "refused", what, how)
    })
}

fn ignored(planner: &Planner<'_>) -> Option<Wait> {
    let tag = &planner.record.tag;
    let how = format!("Comment `/release abandon {tag} REASON`, or take it out of `tag.ignore`");
    planner
        .policy
        .ignores(tag)
        .then(|| on_approvers(planner, "ignored", "the policy now ignores it", how))
}

fn hold(planner: &Planner<'_>) -> Option<Wait> {
    let hold = planner.record.decisions.hold.as_ref()?;
    let what = format!("`{}` holds it: {}", hold.by, hold.reason);
    Some(on_approvers(
        planner,
        "hold",
        what,
        format!("Comment `/release unhold {}` to go on", planner.record.tag),
    ))
}

/// The bot discards its own files when it starts again. Anyone else's may come from the earlier attempt's run.
fn stale_assets(planner: &Planner<'_>) -> Option<Wait> {
    let Planner {
        record, situation, ..
    } = planner;
    let covered = record
        .decisions
        .approval
        .as_ref()
        .and_then(|approval| approval.covers.as_ref());
    let mut foreign = situation
        .uploads
        .iter()
        .filter(|upload| record.build.restarted && !upload.ours);
    let doubtful = foreign
        .find(|upload| covered.is_none_or(|covered| !covered.assets.contains_key(&upload.name)))?;
    let what = format!(
        "`{}` is not the bot's upload, and may be from before the release started again",
        doubtful.name
    );
    Some(on_approvers(
        planner,
        "stale-assets",
        what,
        format!(
            "Remove it, or check it and comment `/release approve {}`",
            record.tag
        ),
    ))
}

fn doubts(planner: &Planner<'_>) -> Option<Wait> {
    let approval = planner.record.decisions.approval.as_ref();
    let is_open =
        |doubt: &&Finding| approval.is_none_or(|approval| !doubt.ids().is_subset(&approval.doubts));
    let doubts = planner.report?.doubts().filter(is_open);
    let messages: Vec<_> = doubts.map(|doubt| doubt.message.as_str()).collect();
    if messages.is_empty() || planner.policy.publish == Publish::Never {
        return None;
    }
    let how = format!("If so, comment `/release approve {}`", planner.record.tag);
    Some(on_approvers(
        planner,
        "doubts",
        format!("Is this meant? {}", messages.join(" ")),
        how,
    ))
}

fn blocking_tasks(planner: &Planner<'_>) -> Option<Wait> {
    let Planner {
        policy,
        record,
        situation,
        ..
    } = planner;
    let tasks = checklist::open_tasks(policy, &record.tag, &situation.checklist);
    let task = tasks.into_iter().find(|task| task.blocking)?;
    let how = match situation.checklist {
        Checklist::Found(_) | Checklist::Missing { .. } => {
            "Tick it in the checklist once it is done".into()
        }
        Checklist::Unavailable if record.decisions.approval.is_some() => return None,
        Checklist::Unavailable => {
            format!(
                "There is no checklist, so comment `/release approve {}` instead",
                record.tag
            )
        }
    };
    Some(on_approvers(
        planner,
        "task",
        format!("a task is open: {}", task.text),
        how,
    ))
}

fn approval(planner: &Planner<'_>) -> Option<Wait> {
    let Planner { policy, record, .. } = planner;
    let what = match (policy.publish, record.history) {
        _ if record.decisions.approval.is_some() => return None,
        (Publish::Never, _) | (Publish::Auto, History::None) => return None,
        (Publish::Approval, History::None) => "it needs an approval",
        (_, History::Draft) => {
            "its draft is older than the bot's work here, so it needs an approval"
        }
        (_, History::Release) => "it is older than the bot's work here, so it needs an approval",
    };
    Some(on_approvers(
        planner,
        "approval",
        what,
        format!("Comment `/release approve {}`", record.tag),
    ))
}

fn last_step_by_hand(planner: &Planner<'_>) -> Option<Wait> {
    let Planner { policy, record, .. } = planner;
    if policy.publish == Publish::Never {
        return Some(on_approvers(
            planner,
            "report-only",
            "it is verified, and the bot only reports",
            "Publish it by hand",
        ));
    }
    if !record.awaits_tag() || policy.tagger() == Tagger::Bot {
        return None;
    }
    let (tag, commit) = (&record.tag, &record.commit);
    let how = format!(
        "Run `git tag --sign --message {tag} {tag} {commit} && git push origin refs/tags/{tag}`"
    );
    Some(Wait {
        alarm: true,
        ..on_approvers(planner, PUSH_TAG, "it is ready: push the tag", how)
    })
}

/// The one wait that people hear of at once although nothing is wrong.
pub(crate) const PUSH_TAG: &str = "push-tag";

fn after_publication(planner: &Planner<'_>) -> Option<Wait> {
    let published = planner.record.published.as_ref()?;
    if let Some(report) = planner.report.filter(|_| !published.verified) {
        let Some(finding) = proven_harm(report) else {
            return harm(report)
                .first()
                .map(|unknown| for_finding(planner, unknown));
        };
        let what = format!(
            "it was published before it was ready, and users are affected: {}",
            finding.message
        );
        return Some(Wait {
            alarm: true,
            ..on_approvers(planner, "published-broken", what, &finding.hint)
        });
    }
    let Downloads::Bad { at, problem } = &published.downloads else {
        return None;
    };
    let how = "Check the release's page. If a file is wrong, release a higher version";
    // The first miss may be a cache that has not caught up.
    let alarm = at.duration_since(published.at).as_mins() >= 1;
    let key = if alarm { "downloads" } else { OUTAGE };
    Some(Wait {
        alarm,
        ..on_approvers(
            planner,
            key,
            format!("users cannot download it: {problem}"),
            how,
        )
    })
}
