//! `/release status`

use super::{Arguments, Command, Context, Effect, Refusal, Reply, Role};

pub(super) const COMMAND: Command = Command {
    name: "status",
    arguments: "[VERSION]",
    role: Role::Anyone,
    effect: Effect::Question,
    summary: "Say what each release waits for",
    run,
};

pub(super) fn run(mut arguments: Arguments, context: &mut Context<'_>) -> Result<Reply, Refusal> {
    let named = arguments.version()?;
    arguments.end()?;
    let asked = match named {
        Some(tag) => vec![tag],
        None if context.place.versions.is_empty() => context.in_flight(),
        None => context.place.versions.clone(),
    };
    let (known, unknown): (Vec<_>, Vec<_>) = asked
        .into_iter()
        .partition(|tag| context.releases.contains_key(tag));
    if !known.is_empty() {
        return Ok(Reply::Show(known));
    }
    Ok(Reply::Say(match unknown.first() {
        Some(tag) if context.published.contains_key(tag) => format!("{tag} is published."),
        Some(tag) => format!("No release of {tag} is under way."),
        None => "No release is under way.".into(),
    }))
}
