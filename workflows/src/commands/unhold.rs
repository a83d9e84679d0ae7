//! `/release unhold`

use undraft_policies::Tag;

use super::{Arguments, Command, Context, Effect, Refusal, Reply, Role};
use crate::release::Decision;

pub(super) const COMMAND: Command = Command {
    name: "unhold",
    arguments: "[VERSION]",
    role: Role::Approver,
    effect: Effect::Go,
    summary: "Lift the hold, as `/release hold cancel` does",
    run,
};

pub(super) fn run(mut arguments: Arguments, context: &mut Context<'_>) -> Result<Reply, Refusal> {
    let tag = context.version(arguments.version()?)?;
    arguments.end()?;
    if context.hold_on(&tag).is_none() {
        return Ok(Reply::Say(format!("{tag} is not held.")));
    }
    lift(&tag, context)?;
    Ok(Reply::Done(format!("{tag} is no longer held.")))
}

pub(super) fn lift(tag: &Tag, context: &mut Context<'_>) -> Result<(), Refusal> {
    context.record(tag, Decision::Unhold);
    match context.hold_on(tag) {
        None => Ok(()),
        Some(hold) => Err(Refusal::No(format!(
            "`{}` has held {tag} since this was written, so it stays held.",
            hold.given.by
        ))),
    }
}
