//! `/release help`

use super::{Arguments, COMMANDS, Command, Outcome, Refusal, Role, Scene};

pub(super) const COMMAND: Command = Command {
    name: "help",
    arguments: "",
    role: Role::Anyone,
    summary: "Show this table",
    run,
};

#[expect(clippy::unnecessary_wraps, reason = "every command has this signature")]
fn run(_: Arguments, _: &mut Scene<'_>) -> Result<Outcome, Refusal> {
    let rows = COMMANDS.iter().map(|command| {
        let who = match command.role {
            Role::Anyone => "anyone",
            Role::Reviewer => "reviewers and approvers",
            Role::Approver => "approvers",
        };
        format!("| `{}` | {who} | {} |\n", command.usage(), command.summary)
    });
    let table = rows.fold(
        "| Command | Who | What it does |\n| --- | --- | --- |\n".to_owned(),
        |table, row| table + &row,
    );
    Ok(Outcome::Say(
        table + "\nOn a checklist or a release's pull request, the version can be left out.",
    ))
}
