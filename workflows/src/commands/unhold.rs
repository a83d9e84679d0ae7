//! `/release unhold`

use super::{Arguments, Command, Outcome, Refusal, Role, Scene};

pub(super) const COMMAND: Command = Command {
    name: "unhold",
    arguments: "[VERSION]",
    role: Role::Approver,
    summary: "Lift the hold, as `/release hold cancel` does",
    run,
};

pub(super) fn run(mut arguments: Arguments, scene: &mut Scene<'_>) -> Result<Outcome, Refusal> {
    let tag = scene.version(arguments.version()?)?;
    arguments.end()?;
    if scene.decisions(&tag).hold.take().is_none() {
        return Ok(Outcome::Say(format!("{tag} is not held.")));
    }
    scene.decide(&tag, "lifted the hold".into());
    Ok(Outcome::Done(format!("{tag} is no longer held.")))
}
