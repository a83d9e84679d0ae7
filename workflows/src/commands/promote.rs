//! `/release promote`

use super::{Arguments, Command, Context, Effect, Refusal, Reply, Role};

pub(super) const COMMAND: Command = Command {
    name: "promote",
    arguments: "[VERSION]",
    role: Role::Approver,
    effect: Effect::Go,
    summary: "Pin the staging digests anew, or accept those in production",
    run,
};

fn run(mut arguments: Arguments, context: &mut Context<'_>) -> Result<Reply, Refusal> {
    let tag = context.version(arguments.version()?)?;
    arguments.end()?;
    if context.policy.promotion.is_none() {
        return Err(Refusal::No(
            "The policy has no `promotion`, so there is nothing to promote.".into(),
        ));
    }
    // It is about the digests of that moment, and the command line reads it much later.
    if context.caller.is_app() {
        let given = context.given();
        context.release(&tag)?.repin_requested(&given);
    }
    Ok(Reply::Show(vec![tag]))
}
