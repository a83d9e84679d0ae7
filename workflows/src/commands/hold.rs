//! `/release hold`

use undraft_policies::Tag;

use super::{
    Arguments, Command, Context, Effect, Refusal, Reply, Role, parse::version_number, unhold,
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

/// The releases that a hold is for.
enum Target {
    /// The version that it names.
    Named(Tag),
    /// It names none, so it is for those of its place, or else for all that are under way.
    Implied(Vec<Tag>),
    /// It names one that is not under way, which may be a slip or the start of its reason.
    Mistaken { named: Tag, held: Vec<Tag> },
}

fn run(mut arguments: Arguments, context: &mut Context<'_>) -> Result<Reply, Refusal> {
    if is_cancelled(&mut arguments) {
        context.require(unhold::COMMAND.role)?;
        return unhold::run(arguments, context);
    }
    let all_words = arguments.clone().reason();
    let named = arguments.version_or_reason();
    let reason = arguments.reason();
    if reason
        .as_ref()
        .is_some_and(|reason| reason.eq_ignore_ascii_case("cancel"))
    {
        let tag = context.version(named)?;
        return Err(Refusal::Unclear(format!(
            "To lift the hold, comment `/release unhold {tag}`."
        )));
    }

    Ok(match target(named, context)? {
        Target::Named(tag) => Reply::Done(hold(&[tag], reason, context)),
        Target::Implied(tags) => Reply::Done(hold(&tags, reason, context)),
        Target::Mistaken { named, held } => Reply::DoneBut(format!(
            "No release of {named} is under way. {}",
            hold(&held, all_words, context)
        )),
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
    let tags = match target(arguments.version_or_reason(), context)? {
        Target::Named(tag) => vec![tag],
        Target::Implied(tags) | Target::Mistaken { held: tags, .. } => tags,
    };
    Ok(hold(
        &tags,
        Some(format!("a `/release {command}` was meant to stop it")),
        context,
    ))
}

fn target(named: Option<Tag>, context: &Context<'_>) -> Result<Target, Refusal> {
    let mut implied = implied(context);
    match named {
        Some(named) if implied.is_empty() || was_under_way(&named, context) => {
            Ok(Target::Named(context.version(Some(named))?))
        }
        Some(named) => {
            if could_be_next(&named, context) && context.require_open(&named).is_ok() {
                implied.push(named.clone());
            }
            Ok(Target::Mistaken {
                named,
                held: implied,
            })
        }
        // This asks which version, or says that the place's own is over.
        None if implied.is_empty() => context.version(None).map(Target::Named),
        None => Ok(Target::Implied(implied)),
    }
}

fn implied(context: &Context<'_>) -> Vec<Tag> {
    let mut tags = context.open_here();
    tags.retain(|tag| is_subject_of_place(tag, context));
    // Anyone can put a version into the title of an issue.
    let is_certain = tags
        .iter()
        .any(|tag| context.place.is_pull_request || context.releases.contains_key(tag));
    // The command line reads comments that were about earlier releases too.
    let predates_the_tag = matches!(context.caller, Caller::CommandLine { tag_date, .. } if context.comment.written() < *tag_date);
    if !is_certain && !predates_the_tag {
        tags.extend(context.in_flight());
    }
    tags
}

/// A title such as "Breaks on Kubernetes release 1.33.0" names no version of this project.
fn is_subject_of_place(tag: &Tag, context: &Context<'_>) -> bool {
    let is_plausible = context.place.is_pull_request
        || context.tags.contains(tag)
        || context.releases.contains_key(tag)
        || could_be_next(tag, context);
    context.place.versions.contains(tag) && is_plausible
}

/// Whether the comment's author knew this version as an unfinished release.
fn was_under_way(tag: &Tag, context: &Context<'_>) -> bool {
    match (context.published.get(tag), context.releases.get(tag)) {
        (Some(published), _) => *published > context.comment.written(),
        (None, Some(release)) => release.is_open(),
        // The command line follows one release, and knows the others only by their tags.
        (None, None) if !context.caller.is_app() && context.tags.contains(tag) => true,
        (None, None) => is_subject_of_place(tag, context),
    }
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

/// Returns what to tell the author.
fn hold(tags: &[Tag], reason: Option<String>, context: &mut Context<'_>) -> String {
    let reason = reason.unwrap_or_else(|| "no reason given".into());
    let mut sentences = Vec::new();
    for tag in tags {
        context.record(
            tag,
            Decision::Hold {
                reason: reason.clone(),
            },
        );
        sentences.push(format!(
            "{tag} is held until an approver comments `/release unhold {tag}`."
        ));
    }
    sentences.join(" ")
}
