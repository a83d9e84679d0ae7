//! `/release help`

use std::fmt::Write;

use super::{Arguments, COMMANDS, Command, Context, Effect, Refusal, Reply, Role};

pub(super) const COMMAND: Command = Command {
    name: "help",
    arguments: "",
    role: Role::Anyone,
    effect: Effect::Question,
    summary: "Show this table",
    run,
};

#[expect(clippy::unnecessary_wraps, reason = "every command has this signature")]
fn run(_: Arguments, _: &mut Context<'_>) -> Result<Reply, Refusal> {
    let mut help = String::from("| Command | Who | What it does |\n| --- | --- | --- |\n");
    for command in COMMANDS {
        let who = match command.role {
            Role::Anyone => "anyone",
            Role::Reviewer => "reviewers and approvers",
            Role::Approver => "approvers",
        };
        let _ = writeln!(
            help,
            "| `{}` | {who} | {} |",
            command.usage(),
            command.summary
        );
    }
    Ok(Reply::Say(
        help + "\nOn a checklist or a release's pull request, the version can be left out.",
    ))
}
