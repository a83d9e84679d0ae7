//! `/release publish`

use super::{Arguments, Command, Outcome, Refusal, Role, Scene, approve::approve};

pub(super) const COMMAND: Command = Command {
    name: "publish",
    arguments: "[VERSION]",
    role: Role::Approver,
    summary: "Approve it and lift the hold. No gate is skipped",
    run,
};

fn run(mut arguments: Arguments, scene: &mut Scene<'_>) -> Result<Outcome, Refusal> {
    let tag = scene.version(arguments.version()?)?;
    arguments.end()?;
    approve(scene, &tag)?;
    if scene.decisions(&tag).hold.take().is_some() {
        scene.decide(&tag, "lifted the hold".into());
    }
    Ok(Outcome::Show(vec![tag]))
}
