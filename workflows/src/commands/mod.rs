//! `/release` commands. Each has a file that says who may give it and what it decides.

mod answer;
mod context;
mod parse;
mod selection;
mod stops;

use undraft_policies::Tag;

use self::parse::Arguments;
pub use self::{
    answer::{Answer, Reaction},
    context::{Context, Place},
    parse::{Invocation, parse},
    selection::Selection,
    start::{Preflight, start_request},
};
use crate::owners::Role;

/// Declares each command's file, and lists the commands.
macro_rules! commands {
    ($($name:ident,)*) => {
        $(mod $name;)*
        const COMMANDS: &[Command] = &[$($name::COMMAND),*];
    };
}

// In the order of `/release help`.
commands! {
    status,
    check,
    start,
    hold,
    unhold,
    approve,
    promote,
    waive,
    publish,
    abandon,
    help,
}

struct Command {
    name: &'static str,
    arguments: &'static str,
    role: Role,
    effect: Effect,
    summary: &'static str,
    run: fn(Arguments, &mut Context<'_>) -> Result<Reply, Refusal>,
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    /// It decides nothing.
    Question,
    /// It counts however it is written, also in an edited comment.
    Stop,
    /// It counts only as GitHub has it, unedited.
    Go,
}

enum Reply {
    /// Plain text. On the checklist the status comment says it, and no reply is needed.
    Done(String),
    /// Plain text with a consequence that must be read, wherever the command was given.
    DoneBut(String),
    /// Markdown.
    Say(String),
    /// The status of these releases, once they have been looked at again.
    Show(Vec<Tag>),
}

enum Refusal {
    /// The arguments do not fit the command.
    Usage,
    Unclear(String),
    NeedsRole(Role),
    /// Understood, and not possible. Plain text.
    No(String),
    /// The same, with Markdown after it.
    NoBecause(String, String),
}

impl Command {
    fn named(name: &str) -> Option<&'static Self> {
        COMMANDS.iter().find(|command| command.name == name)
    }

    fn usage(&self) -> String {
        format!("/release {} {}", self.name, self.arguments)
            .trim_end()
            .into()
    }
}
