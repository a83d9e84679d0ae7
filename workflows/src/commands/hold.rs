//! `/release hold`

use super::{Arguments, Command, Outcome, Refusal, Role, Scene, unhold};

pub(super) const COMMAND: Command = Command {
    name: "hold",
    arguments: "[VERSION] REASON",
    role: Role::Reviewer,
    summary: "Keep the release from being published",
    run,
};

fn run(mut arguments: Arguments, scene: &mut Scene<'_>) -> Result<Outcome, Refusal> {
    if arguments.keyword("cancel") {
        scene.require(unhold::COMMAND.role)?;
        return unhold::run(arguments, scene);
    }
    // Someone who holds is in a hurry and does no harm, so a hold needs no place or reason, and `1.33` is a reason.
    let only = <[_; 1]>::try_from(scene.in_flight())
        .ok()
        .filter(|_| scene.place.versions.is_empty());
    let tag = scene.version(
        arguments
            .version()
            .unwrap_or_default()
            .or(only.map(|[tag]| tag)),
    )?;
    let reason = arguments
        .reason()
        .unwrap_or_else(|| "no reason given".into());
    if reason.eq_ignore_ascii_case("cancel") {
        return Err(Refusal::Unclear(format!(
            "To lift the hold, comment `/release unhold {tag}`."
        )));
    }
    let hold = scene.decision(reason);
    scene.decide(&tag, format!("held it: {}", hold.reason)).hold = Some(hold.clone());
    Ok(Outcome::Done(format!(
        "{tag} is held until an approver comments `/release unhold {tag}`."
    )))
}
