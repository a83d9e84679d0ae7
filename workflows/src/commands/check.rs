//! `/release check`

use super::{Arguments, Command, Context, Effect, Refusal, Reply, Role, status};

pub(super) const COMMAND: Command = Command {
    name: "check",
    arguments: "[VERSION]",
    role: Role::Anyone,
    effect: Effect::Question,
    summary: "Look again now, at most once a minute",
    run,
};

fn run(arguments: Arguments, context: &mut Context<'_>) -> Result<Reply, Refusal> {
    let reply = status::run(arguments, context)?;
    let Reply::Show(tags) = &reply else {
        return Ok(reply);
    };
    if !context.repository.take_turn_for_check(context.now) {
        return Err(Refusal::No(
            "The last check was less than a minute ago. The bot keeps looking by itself.".into(),
        ));
    }
    for tag in tags {
        context.release(tag)?.check_requested();
    }
    Ok(reply)
}
