//! `/release promote`

use super::{Arguments, Command, Outcome, Refusal, Role, Scene};

pub(super) const COMMAND: Command = Command {
    name: "promote",
    arguments: "[VERSION]",
    role: Role::Approver,
    summary: "Pin the staging digests anew, or accept those in production",
    run,
};

fn run(mut arguments: Arguments, scene: &mut Scene<'_>) -> Result<Outcome, Refusal> {
    let tag = scene.version(arguments.version()?)?;
    arguments.end()?;
    if scene.policy.promotion.is_none() {
        return Err(Refusal::No(
            "The policy has no `promotion`, so there is nothing to promote.".into(),
        ));
    }
    scene.record(&tag)?.promotion.repin = true;
    scene.decide(&tag, "asked for the digests to be pinned anew".into());
    Ok(Outcome::Show(vec![tag]))
}
