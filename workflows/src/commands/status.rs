//! `/release status`

use super::{Arguments, Command, Outcome, Refusal, Role, Scene};

pub(super) const COMMAND: Command = Command {
    name: "status",
    arguments: "[VERSION]",
    role: Role::Anyone,
    summary: "Say what each release waits for",
    run,
};

pub(super) fn run(mut arguments: Arguments, scene: &mut Scene<'_>) -> Result<Outcome, Refusal> {
    let named = arguments.version()?;
    arguments.end()?;
    let asked = named.map_or_else(|| scene.place.versions.clone(), |tag| vec![tag]);
    let asked = if asked.is_empty() {
        scene.in_flight()
    } else {
        asked
    };
    let (known, unknown): (Vec<_>, Vec<_>) = asked
        .into_iter()
        .partition(|tag| scene.records.contains_key(tag));
    Ok(match unknown.first() {
        _ if !known.is_empty() => Outcome::Show(known),
        Some(tag) if scene.published.contains(tag) => Outcome::Say(format!("{tag} is published.")),
        Some(tag) => Outcome::Say(format!("No release of {tag} is under way.")),
        None => Outcome::Say("No release is under way.".into()),
    })
}
