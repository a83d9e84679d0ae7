//! `/release hold`

use undraft_policies::Tag;

use super::{
    Arguments, Command, Context, Effect, Refusal, Reply, Role, context::which,
    parse::version_number, unhold,
};
use crate::{caller::Caller, release::Decision};

pub(super) const COMMAND: Command = Command {
    name: "hold",
    arguments: "[VERSION] REASON",
    role: Role::Reviewer,
    effect: Effect::Stop,
    summary: "Keep the release from being published",
    run,
};

fn run(mut arguments: Arguments, context: &mut Context<'_>) -> Result<Reply, Refusal> {
    if is_cancelled(&mut arguments) {
        context.require(unhold::COMMAND.role)?;
        return unhold::run(arguments, context);
    }
    let mut after_version = arguments.clone();
    let named = after_version.version().unwrap_or_default();
    if after_version
        .clone()
        .reason()
        .is_some_and(|reason| reason.eq_ignore_ascii_case("cancel"))
    {
        let tag = context.version(named)?;
        return Err(Refusal::Unclear(format!(
            "To lift the hold, comment `/release unhold {tag}`."
        )));
    }

    let tags = targets(named.as_ref(), context)?;
    // A version that is not what was meant is part of the reason, as in "1.33.0 breaks conversion".
    let is_as_named = named.as_ref().is_none_or(|named| tags == [named.clone()]);
    let reason = if is_as_named {
        after_version.reason()
    } else {
        arguments.reason()
    };
    let held = hold(
        &tags,
        reason.as_deref().unwrap_or("no reason given"),
        context,
    );
    Ok(match named {
        Some(named) if !is_as_named => {
            Reply::DoneBut(format!("No release of {named} is under way. {held}"))
        }
        _ => Reply::Done(held),
    })
}

/// Takes the word `cancel`, unless more than a version follows: then it begins a reason to hold.
pub(super) fn is_cancelled(arguments: &mut Arguments) -> bool {
    let is_bare = match arguments.words() {
        [_] => true,
        [_, next] => version_number(next).is_some(),
        _ => false,
    };
    is_bare && arguments.keyword("cancel")
}

/// Holds what another stop was meant for, when that stop could not be carried out.
pub(super) fn instead_of(
    command: &str,
    mut arguments: Arguments,
    context: &mut Context<'_>,
) -> Result<String, Refusal> {
    arguments.keyword("cancel");
    let named = arguments.version().unwrap_or_default();
    let tags = targets(named.as_ref(), context)?;
    Ok(hold(
        &tags,
        &format!("a `/release {command}` was meant to stop it"),
        context,
    ))
}

/// The releases that a hold may be meant for. In doubt, that is all of them.
fn targets(named: Option<&Tag>, context: &Context<'_>) -> Result<Vec<Tag>, Refusal> {
    if let Some(named) = named
        && was_under_way(named, context)
    {
        context.require_open(named)?;
        return Ok(vec![named.clone()]);
    }

    let mut tags = context.open_here();
    if tags.is_empty() && !predates_the_tag(context) {
        tags = context.in_flight();
    }
    match named {
        Some(named) if tags.is_empty() => {
            context.require_open(named)?;
            tags.push(named.clone());
        }
        Some(named) if could_be_next(named, context) && context.require_open(named).is_ok() => {
            tags.push(named.clone())
        }
        None if tags.is_empty() => {
            return Err(context.version(None).err().unwrap_or_else(|| which(&[])));
        }
        _ => {}
    }
    Ok(tags)
}

/// Whether the comment's author knew this version as an unfinished release.
fn was_under_way(tag: &Tag, context: &Context<'_>) -> bool {
    match (context.published.get(tag), context.releases.get(tag)) {
        (Some(published), _) => *published > context.comment.written(),
        (None, Some(release)) => release.is_open(),
        // The command line follows one release, and knows the others only by their tags.
        (None, None) if !context.caller.is_app() && context.tags.contains(tag) => true,
        (None, None) => context.place.versions.contains(tag),
    }
}

/// The command line reads comments that were about earlier releases too.
fn predates_the_tag(context: &Context<'_>) -> bool {
    matches!(context.caller, Caller::CommandLine { tag_date, .. } if context.comment.written() < *tag_date)
}

/// Whether a version that has not begun could be one of this project's next.
fn could_be_next(tag: &Tag, context: &Context<'_>) -> bool {
    let (major, minor) = tag.series();
    context
        .tags
        .iter()
        .chain(context.releases.keys())
        .any(|known| {
            let (known_major, known_minor) = known.series();
            let is_near = major == known_major
                && (known_minor..=known_minor.saturating_add(2)).contains(&minor);
            let is_next_major = major == known_major.saturating_add(1) && minor == 0;
            tag > known && (is_near || is_next_major)
        })
}

fn hold(tags: &[Tag], reason: &str, context: &mut Context<'_>) -> String {
    let mut sentences = Vec::new();
    for tag in tags {
        context.decide(
            tag,
            Decision::Hold {
                reason: reason.into(),
            },
        );
        sentences.push(format!(
            "{tag} is held until an approver comments `/release unhold {tag}`."
        ));
    }
    sentences.join(" ")
}
