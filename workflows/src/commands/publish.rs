//! `/release publish`

use super::{Arguments, Command, Context, Effect, Refusal, Reply, Role, approve, unhold};

pub(super) const COMMAND: Command = Command {
    name: "publish",
    arguments: "[VERSION]",
    role: Role::Approver,
    effect: Effect::Go,
    summary: "Approve it and lift the hold. No gate is skipped",
    run,
};

fn run(mut arguments: Arguments, context: &mut Context<'_>) -> Result<Reply, Refusal> {
    let tag = context.version(arguments.version()?)?;
    arguments.end()?;
    approve::require_possible(context)?;
    unhold::lift(&tag, context)?;
    approve::approve(&tag, None, context)?;
    Ok(Reply::Show(vec![tag]))
}
