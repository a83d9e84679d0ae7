//! `/release` commands. Each has a file that says who may give it and what it decides.

mod abandon;
mod approve;
mod check;
mod help;
mod hold;
mod parse;
mod promote;
mod publish;
mod scene;
pub mod start;
mod status;
mod unhold;
mod waive;

use parse::Arguments;
pub use parse::{Invocation, parse};
pub use scene::{Place, Scene};
use serde::{Deserialize, Serialize};
use undraft_policies::Tag;

use crate::{
    markdown::{self, text},
    owners::Role,
};

const COMMANDS: &[Command] = &[
    status::COMMAND,
    check::COMMAND,
    start::COMMAND,
    hold::COMMAND,
    unhold::COMMAND,
    approve::COMMAND,
    promote::COMMAND,
    waive::COMMAND,
    publish::COMMAND,
    abandon::COMMAND,
    help::COMMAND,
];

struct Command {
    name: &'static str,
    arguments: &'static str,
    role: Role,
    summary: &'static str,
    run: fn(Arguments, &mut Scene<'_>) -> Result<Outcome, Refusal>,
}

enum Outcome {
    /// Plain text. On the checklist the status comment says it, and no reply is needed.
    Done(String),
    /// Plain text with a consequence that must be read, wherever the command was given.
    DoneBut(String),
    /// Markdown.
    Say(String),
    /// Reply with the status of these releases, once they have been looked at again.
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

/// The bot's one response to a comment. It is stored until it has been sent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub reaction: Reaction,
    paragraphs: Vec<String>,
    pub status_of: Vec<Tag>,
}

/// With several commands in a comment, the last in this order wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reaction {
    #[default]
    #[serde(rename = "eyes")]
    Seen,
    #[serde(rename = "+1")]
    Done,
    #[serde(rename = "confused")]
    Unclear,
    #[serde(rename = "-1")]
    Refused,
}

impl Answer {
    /// For a comment whose commands cannot be considered at all.
    pub fn impossible(why: &str) -> Self {
        Self {
            reaction: Reaction::Unclear,
            paragraphs: vec![markdown::sentence(why)],
            status_of: Vec::new(),
        }
    }

    /// Runs one command and adds what there is to say about it.
    pub fn run(&mut self, invocation: &Invocation, scene: &mut Scene<'_>) {
        let name = if invocation.name.is_empty() {
            "help"
        } else {
            &invocation.name
        };
        let Some(command) = COMMANDS.iter().find(|command| command.name == name) else {
            return self.add(Reaction::Unclear, Some(text(&unknown(name))));
        };
        let outcome = scene
            .require(command.role)
            .and_then(|()| (command.run)(invocation.arguments.clone(), scene));
        match outcome {
            Ok(Outcome::Done(what)) => self.add(
                Reaction::Done,
                (!scene.place.shows_status).then(|| text(&what)),
            ),
            Ok(Outcome::DoneBut(what)) => self.add(Reaction::Done, Some(text(&what))),
            Ok(Outcome::Say(markdown)) => self.add(Reaction::Seen, Some(markdown)),
            Ok(Outcome::Show(tags)) => {
                self.add(
                    if command.role == Role::Anyone {
                        Reaction::Seen
                    } else {
                        Reaction::Done
                    },
                    None,
                );
                self.status_of.retain(|tag| !tags.contains(tag));
                self.status_of.extend(tags);
            }
            Err(Refusal::Usage) => self.add(
                Reaction::Unclear,
                Some(format!("Write it as `{}`.", command.usage())),
            ),
            Err(Refusal::Unclear(why)) => self.add(Reaction::Unclear, Some(text(&why))),
            Err(Refusal::NeedsRole(role)) => {
                self.add(Reaction::Refused, Some(text(&scene.who_may(role))))
            }
            Err(Refusal::No(why)) => self.add(Reaction::Refused, Some(text(&why))),
            Err(Refusal::NoBecause(why, details)) => self.add(
                Reaction::Refused,
                Some(format!("{}\n\n{details}", text(&why))),
            ),
        }
    }

    /// The reply, if there is anything to say, given the headline of each release in `status_of`.
    pub fn reply(&self, headlines: &[String]) -> Option<String> {
        let paragraphs: Vec<_> = self
            .paragraphs
            .iter()
            .chain(headlines)
            .map(|paragraph| paragraph.trim_end())
            .collect();
        (!paragraphs.is_empty()).then(|| markdown::finish(&paragraphs.join("\n\n")))
    }

    fn add(&mut self, reaction: Reaction, paragraph: Option<String>) {
        self.reaction = self.reaction.max(reaction);
        self.paragraphs
            .extend(paragraph.filter(|paragraph| !self.paragraphs.contains(paragraph)));
    }
}

impl Command {
    fn usage(&self) -> String {
        format!("/release {} {}", self.name, self.arguments)
            .trim_end()
            .into()
    }
}

fn unknown(name: &str) -> String {
    let name: String = name.chars().take(40).collect();
    let distance = |command: &&Command| strsim::damerau_levenshtein(command.name, &name);
    match COMMANDS
        .iter()
        .min_by_key(distance)
        .filter(|nearest| distance(nearest) <= 2)
    {
        Some(nearest) => format!(
            "There is no command `{name}`. Did you mean `{}`?",
            nearest.usage()
        ),
        None => format!("There is no command `{name}`. Comment `/release help` for the list."),
    }
}
