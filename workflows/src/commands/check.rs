//! `/release check`

use jiff::SignedDuration;

use super::{Arguments, Command, Outcome, Refusal, Role, Scene, status};

pub(super) const COMMAND: Command = Command {
    name: "check",
    arguments: "[VERSION]",
    role: Role::Anyone,
    summary: "Look again now, at most once a minute",
    run,
};

const PAUSE: SignedDuration = SignedDuration::from_mins(1);

fn run(arguments: Arguments, scene: &mut Scene<'_>) -> Result<Outcome, Refusal> {
    let outcome = status::run(arguments, scene)?;
    let Outcome::Show(tags) = &outcome else {
        return Ok(outcome);
    };
    if scene
        .ledger
        .checked
        .is_some_and(|last| scene.now < last + PAUSE)
    {
        return Err(Refusal::No(
            "The last check was less than a minute ago. The bot keeps looking by itself.".into(),
        ));
    }
    scene.ledger.checked = Some(scene.now);
    for tag in tags {
        let record = scene.record(tag)?;
        record.looked = None;
        record.refusals.clear();
    }
    Ok(outcome)
}
