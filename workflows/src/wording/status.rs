//! The status of a release, as the status comment and the check run show it.

use std::fmt::Write;

use super::{age, duration, handles, sentence, time};
use crate::{
    CheckRun, Conclusion, Record, Wait, Who, checklist,
    markdown::{self, folded, list, text},
    plan::Planner,
    record::Origin,
    waits::PUSH_TAG,
};

const EVENTS_SHOWN: usize = 40;

pub fn marker(record: &Record) -> String {
    markdown::marker(&format!("status {}", record.tag))
}

/// One line that says what happens next and who has to act.
pub(crate) fn headline(record: &Record) -> String {
    let tag = &record.tag;
    match (record.stall(), &record.published) {
        (Some(stall), _) => {
            let wait = &stall.wait;
            let (icon, state) = state(record, wait);
            let (what, how) = (
                markdown::sentence(&wait.what),
                markdown::sentence(&wait.how),
            );
            format!(
                "{icon} **{tag} {state}.** {what} {how} {}",
                text(&who(wait))
            )
        }
        (None, Some(published)) => format!(
            "🎉 **[{tag}]({}) is published.** {}",
            published.url,
            window(record)
        ),
        (None, None) if record.abandoned => {
            format!("🛑 **{tag} is abandoned.** Nothing more will be done for it.")
        }
        (None, None) => format!("⏳ **{tag} is under way.** Nobody has to act."),
    }
}

/// The status for a reply on `issue`, with the way to the checklist.
pub fn reply(record: &Record, issue: u64) -> String {
    let checklist = record
        .shown
        .checklist
        .filter(|checklist| *checklist != issue);
    headline(record)
        + &checklist
            .map(|number| format!(" The checklist is #{number}."))
            .unwrap_or_default()
}

/// Who has to act, as a plain sentence.
pub fn who(wait: &Wait) -> String {
    let role = match wait.who {
        Who::Nobody => return "Nobody has to act unless this lasts.".into(),
        Who::Approver if wait.people.is_empty() => "someone with write permission",
        Who::Approver => "an approver",
        Who::PromotionApprover => "an approver of the promotion",
    };
    let names = if wait.people.is_empty() {
        String::new()
    } else {
        format!(" ({})", handles(&wait.people))
    };
    format!("Over to {role}{names}.")
}

pub(crate) fn comment(planner: &Planner<'_>, waits: &[Wait]) -> String {
    let Planner {
        policy,
        record,
        situation,
        ..
    } = planner;
    let mut body = summary(planner, waits);
    let tasks = checklist::open_tasks(policy, &record.tag, &situation.checklist);
    if record.published.is_some() && !tasks.is_empty() {
        let _ = writeln!(
            body,
            "**Still to do**\n\n{}",
            list(tasks.iter().map(|task| text(&task.text)))
        );
    }
    if let Some(tagged) = record.tagged.filter(|_| record.is_open()) {
        let since = format!("{} ({})", time(tagged), age(tagged, situation.now));
        let _ = writeln!(
            body,
            "Users have seen a tag without a release since {since}.\n"
        );
    }
    body += &details(planner);
    format!("{}{}", markdown::finish(&body), marker(record))
}

pub(crate) fn check_run(planner: &Planner<'_>, waits: &[Wait]) -> CheckRun {
    let record = planner.record;
    let wait = record.stall().map(|stall| &stall.wait);
    let (conclusion, title) = match wait {
        Some(wait) if is_failure(wait) => (Some(Conclusion::Failure), sentence(&wait.what)),
        Some(wait) if record.is_dormant() || !planner.may_act() && planner.passes() => {
            (Some(Conclusion::Neutral), sentence(&wait.what))
        }
        Some(wait) => (None, sentence(&wait.what)),
        None if record.abandoned => (Some(Conclusion::Neutral), "Abandoned".into()),
        None if record.published.is_some() => (Some(Conclusion::Success), "Published".into()),
        None => (None, "Under way".into()),
    };
    CheckRun {
        name: super::checks::release_name(&record.tag),
        conclusion,
        title: title.replace('`', "").chars().take(200).collect(),
        summary: markdown::finish(&(summary(planner, waits) + &details(planner))),
        annotations: Vec::new(),
    }
}

pub fn is_failure(wait: &Wait) -> bool {
    wait.alarm && wait.key != PUSH_TAG
}

pub(super) fn state(record: &Record, wait: &Wait) -> (&'static str, &'static str) {
    match (is_failure(wait), &record.published) {
        (true, Some(_)) => ("🚨", "is published and needs attention"),
        (false, Some(_)) => ("⏳", "is published and being checked"),
        (true, None) => ("❌", "is stopped"),
        (false, None) => ("⏳", "is waiting"),
    }
}

pub(super) fn window(record: &Record) -> String {
    let window = record
        .published
        .as_ref()
        .and_then(|published| record.window(published.at))
        .unwrap_or_default();
    format!("From tag to release: {}.", duration(window))
}

fn summary(planner: &Planner<'_>, waits: &[Wait]) -> String {
    let record = planner.record;
    let mut summary = format!(
        "{}\n\n{}",
        headline(record),
        super::promotion::advice(planner).unwrap_or_default()
    );
    if let Some(report) = record.report.as_ref().filter(|_| !record.abandoned) {
        let _ = writeln!(summary, "{}", markdown::gates(report));
    }
    let is_decision = |wait: &&Wait| !wait.key.contains('.') && wait.who != Who::Nobody;
    let others: Vec<_> = waits.iter().skip(1).filter(is_decision).collect();
    if !others.is_empty() {
        let lines = others.iter().map(|wait| {
            format!(
                "{} {}",
                markdown::sentence(&wait.what),
                markdown::sentence(&wait.how)
            )
        });
        let _ = writeln!(summary, "**It also waits because**\n\n{}", list(lines));
    }
    let minor = record
        .refusals
        .iter()
        .filter(|(action, _)| !waits.iter().any(|wait| wait.what.contains(*action)));
    for (action, refusal) in minor {
        let _ = writeln!(
            summary,
            "⚠️ {}\n",
            markdown::sentence(&format!("The bot could not {action}: {}", refusal.message))
        );
    }
    if let Some(stall) = record.stall() {
        let _ = write!(summary, "Waiting for this since {}. ", time(stall.since));
    }
    if record.origin == Origin::TagLast && record.is_open() && record.tagged.is_none() {
        summary += "There is no tag yet, so users see nothing.";
    }
    summary.trim_end().to_owned() + "\n\n"
}

fn details(planner: &Planner<'_>) -> String {
    let record = planner.record;
    let mut details = String::new();
    if let Some(report) = record.report.as_ref().filter(|_| !record.abandoned) {
        details += &markdown::changes(report);
        let count = report.findings().count();
        if count > 0 {
            details += &folded(&format!("Findings ({count})"), &markdown::findings(report));
        }
    }
    let log = &record.decisions.log;
    let events = log
        .iter()
        .skip(log.len().saturating_sub(EVENTS_SHOWN))
        .map(|event| {
            let by = event
                .by
                .as_ref()
                .map(|by| format!("`{by}` "))
                .unwrap_or_default();
            format!(
                "{}: {}",
                time(event.at),
                text(&format!("{by}{}", event.what))
            )
        });
    let draft = record
        .draft
        .url
        .as_ref()
        .filter(|_| record.is_open())
        .map(|url| format!(" · [Draft]({url})"));
    let footer = format!(
        "Commit {}{}\n\n{}",
        record.commit,
        draft.unwrap_or_default(),
        list(events)
    );
    details + &folded("History and decisions", &footer)
}
