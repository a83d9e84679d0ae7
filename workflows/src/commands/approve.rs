//! `/release approve`

use undraft_policies::{Tag, policy::Publish};

use super::{
    Arguments, Command, Context, Effect, Refusal, Reply, Role, hold, parse::version_number,
};
use crate::release::{Age, Coverage, Decision};

pub(super) const COMMAND: Command = Command {
    name: "approve",
    arguments: "[cancel] [VERSION] [REASON]",
    role: Role::Approver,
    effect: Effect::Go,
    summary: "Approve it as it is now, or in advance",
    run,
};

/// In place of `cancel`.
const WITHDRAWALS: &[&str] = &[
    "revoke", "withdraw", "undo", "remove", "retract", "hold", "stop", "wait", "not", "don't",
    "dont",
];
/// A reason with one of these makes the approval conditional.
const CONDITIONS: &[&str] = &[
    "once", "if", "after", "when", "unless", "until", "but", "pending", "provided", "assuming",
    "later", "tomorrow",
];
/// After one of these, the line is about the command.
const TALK: &[&str] = &["is", "will", "would", "should", "can", "does", "never"];

fn run(mut arguments: Arguments, context: &mut Context<'_>) -> Result<Reply, Refusal> {
    let is_cancelled = is_cancelled(&mut arguments);
    let tag = context.version(arguments.version()?)?;
    if is_cancelled {
        return Ok(withdraw(&tag, context));
    }
    refuse_reservations(&tag, &arguments, context)?;
    approve(&tag, arguments.reason(), context)?;
    Ok(Reply::Done(format!(
        "{tag} is approved, and will be published once every gate passes."
    )))
}

/// Takes the word `cancel`, before or after the version, or another that means the same.
pub(super) fn is_cancelled(arguments: &mut Arguments) -> bool {
    let is_cancel = |word: &String| {
        let word = bare(word);
        WITHDRAWALS.contains(&word.as_str())
            || (word.len() < 10 && strsim::damerau_levenshtein(&word, "cancel") <= 1)
    };
    match arguments.words() {
        [only] if bare(only) == "no" => arguments.word().is_some(),
        [first, ..] if is_cancel(first) => arguments.word().is_some(),
        [first, second, ..] => version_number(first).is_some() && is_cancel(second),
        _ => false,
    }
}

pub(super) fn require_possible(context: &Context<'_>) -> Result<(), Refusal> {
    if context.policy.publish == Publish::Never {
        return Err(Refusal::No(
            "The policy says `publish: never`, so publish it by hand.".into(),
        ));
    }
    Ok(())
}

pub(super) fn approve(
    tag: &Tag,
    reason: Option<String>,
    context: &mut Context<'_>,
) -> Result<(), Refusal> {
    require_possible(context)?;
    let coverage = match context.releases.get(tag) {
        _ if !context.caller.is_app() => Coverage::WhatIsOlder,
        Some(release) => release.coverage_at(context.comment.written()),
        None => Coverage::InAdvance,
    };
    if !context.record(tag, Decision::Approve { coverage, reason }) {
        return Err(Refusal::No(format!(
            "A later comment has already decided about the approval of {tag}."
        )));
    }
    Ok(())
}

fn withdraw(tag: &Tag, context: &mut Context<'_>) -> Reply {
    let withdrawn = if context.record(tag, Decision::WithdrawApproval) {
        format!("The approval of {tag} is withdrawn.")
    } else {
        format!("{tag} has no approval.")
    };
    let work = context.releases.get(tag).and_then(|release| release.work());
    let is_old = work.is_some_and(|work| work.age != Age::New);
    if context.policy.publish != Publish::Auto || is_old {
        return Reply::Done(withdrawn);
    }
    let reason = "the approval was cancelled".into();
    context.record(tag, Decision::Hold { reason });
    Reply::DoneBut(format!(
        "{withdrawn} The policy needs none, so this was read as `/release {}`. \
         {tag} is held until an approver comments `/release unhold {tag}`.",
        hold::COMMAND.name
    ))
}

/// A go is read strictly.
fn refuse_reservations(
    tag: &Tag,
    reason: &Arguments,
    context: &Context<'_>,
) -> Result<(), Refusal> {
    let words = reason.words();
    let is_talk = words
        .first()
        .is_some_and(|word| TALK.contains(&bare(word).as_str()));
    let is_conditional = words
        .iter()
        .any(|word| CONDITIONS.contains(&bare(word).as_str()));
    let is_question = words.last().is_some_and(|word| word.ends_with('?'));
    let versions = words
        .iter()
        .filter_map(|word| format!("v{}", version_number(word)?).parse::<Tag>().ok());
    let in_flight = context.in_flight();
    let names_another = versions
        .into_iter()
        .any(|version| version != *tag && in_flight.contains(&version));
    if is_talk || is_conditional || is_question || names_another {
        return Err(Refusal::Unclear(format!(
            "This does not read as a plain approval of {tag}, so it is none. To give one, comment `/release approve {tag}`."
        )));
    }
    Ok(())
}

fn bare(word: &str) -> String {
    word.trim_matches(|c: char| !c.is_alphanumeric())
        .to_lowercase()
}
