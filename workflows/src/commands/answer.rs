//! Running the commands of one comment, and the bot's one response to it.

use serde::{Deserialize, Serialize};
use undraft_policies::Tag;

use super::{COMMANDS, Command, Context, Effect, Invocation, Refusal, Reply, hold, parse::Form};
use crate::markdown::{self, text};

/// It is stored until it has been sent.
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

    /// Runs one command, and adds what there is to say about it.
    pub fn run(&mut self, invocation: &Invocation, context: &mut Context<'_>) {
        let Some(command) = Command::named(&invocation.name) else {
            return self.add(Reaction::Unclear, text(&unknown(&invocation.name)));
        };
        let arguments = invocation.arguments.clone();
        let result = context
            .require(command.role)
            .and_then(|()| (command.run)(arguments, context));
        let is_failed_stop =
            result.is_err() && invocation.is_stop() && command.name != hold::COMMAND.name;
        match result {
            Ok(Reply::Done(what)) if invocation.form != Form::Exact => {
                self.add(
                    Reaction::Done,
                    text(&format!(
                        "This was read as `/release {}`. {what}",
                        command.name
                    )),
                );
            }
            Ok(reply) => self.add_reply(command, reply, context),
            Err(refusal) => self.add_refusal(command, refusal, context),
        }

        // Whoever tried to stop a release and got it wrong still wants it stopped.
        if is_failed_stop
            && context.require(hold::COMMAND.role).is_ok()
            && let Ok(held) = hold::instead_of(command.name, invocation.arguments.clone(), context)
        {
            self.add(Reaction::Done, text(&held));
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

    fn add_reply(&mut self, command: &Command, reply: Reply, context: &Context<'_>) {
        match reply {
            Reply::Done(_) if context.place.shows_status => self.react(Reaction::Done),
            Reply::Done(what) | Reply::DoneBut(what) => self.add(Reaction::Done, text(&what)),
            Reply::Say(markdown) => self.add(Reaction::Seen, markdown),
            Reply::Show(tags) => {
                if command.effect != Effect::Question {
                    self.react(Reaction::Done);
                }
                self.status_of.retain(|tag| !tags.contains(tag));
                self.status_of.extend(tags);
            }
        }
    }

    fn add_refusal(&mut self, command: &Command, refusal: Refusal, context: &Context<'_>) {
        match refusal {
            Refusal::Usage => self.add(
                Reaction::Unclear,
                format!("Write it as `{}`.", command.usage()),
            ),
            Refusal::Unclear(why) => self.add(Reaction::Unclear, text(&why)),
            Refusal::NeedsRole(role) => self.add(Reaction::Refused, text(&context.who_may(role))),
            Refusal::No(why) => self.add(Reaction::Refused, text(&why)),
            Refusal::NoBecause(why, details) => {
                self.add(Reaction::Refused, format!("{}\n\n{details}", text(&why)))
            }
        }
    }

    fn add(&mut self, reaction: Reaction, paragraph: String) {
        self.react(reaction);
        if !self.paragraphs.contains(&paragraph) {
            self.paragraphs.push(paragraph);
        }
    }

    fn react(&mut self, reaction: Reaction) {
        self.reaction = self.reaction.max(reaction);
    }
}

fn unknown(name: &str) -> String {
    let name: String = name.chars().take(40).collect();
    let distance = |command: &Command| strsim::damerau_levenshtein(command.name, &name);
    match COMMANDS.iter().min_by_key(|command| distance(command)) {
        Some(nearest) if distance(nearest) <= 2 => {
            format!(
                "There is no command `{name}`. Did you mean `{}`?",
                nearest.usage()
            )
        }
        _ => format!("There is no command `{name}`. Comment `/release help` for the list."),
    }
}
