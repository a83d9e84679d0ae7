//! Finding the commands in a comment.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag as Element};
use undraft_policies::Tag;

use super::{Command, Effect, Refusal, approve, help, hold, stops};

/// More than this in one comment is not a person at work.
const MOST_COMMANDS: usize = 10;
const LONGEST_REASON: usize = 300;

/// One command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invocation {
    /// In lower case.
    pub(super) name: String,
    pub(super) arguments: Arguments,
    pub(super) form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// As the manual has it.
    Exact,
    /// A stop that addresses the bot, and is written some other way.
    Loose,
    /// A stop in Prow's words or in plain ones, which counts only where a release is the subject.
    Words,
}

/// The words after a command's name, taken from the front.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Arguments(Vec<String>);

/// The commands in a comment. What is quoted or hidden is left out. So is code, except for a stop
/// that stands alone.
pub fn parse(body: &str) -> Vec<Invocation> {
    let body = body.replace("\r\n", "\n").replace('\r', "\n");
    let mut found = Vec::new();
    let mut offset = 0;
    for line in body.split_inclusive('\n') {
        let start = offset + line.len() - line.trim_start().len();
        offset += line.len();
        found.extend(read_line(line).map(|invocation| (start..offset, invocation)));
    }
    if found.is_empty() {
        return Vec::new();
    }

    let is_fence = |line: &str| line.starts_with("```") || line.starts_with("~~~");
    let mut said = body
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !is_fence(line));
    let is_one_line = said.nth(1).is_none();
    let inert = inert_ranges(&body);
    let mut invocations = Vec::new();
    for (line, mut invocation) in found {
        let around: Vec<_> = inert
            .iter()
            .filter(|(range, _)| range.contains(&line.start))
            .collect();
        if !around.is_empty() {
            let hides_stop = |(range, markup): &&(Range<usize>, Markup)| match markup {
                Markup::Hidden => true,
                // The bot's own hints show commands as code, and people copy that.
                Markup::Code => {
                    let begins_line = line.start == range.start && range.end <= line.end;
                    !is_one_line && !begins_line
                }
                Markup::Adjoining => false,
            };
            if !invocation.is_stop() || around.iter().any(hides_stop) {
                continue;
            }
            if invocation.form == Form::Exact {
                invocation.form = Form::Loose;
            }
        }
        invocations.push(invocation);
    }

    // However long the comment, a stop is not dropped.
    let late_stop = invocations
        .iter()
        .skip(MOST_COMMANDS)
        .find(|invocation| invocation.is_stop())
        .cloned();
    invocations.truncate(MOST_COMMANDS);
    invocations.extend(late_stop);
    invocations
}

impl Invocation {
    /// Whether it can keep a release from being published.
    pub fn is_stop(&self) -> bool {
        self.effect() == Effect::Stop
    }

    /// Whether it can bring a release nearer to publication.
    pub fn is_go(&self) -> bool {
        self.effect() == Effect::Go
    }

    /// Prow's `cancel` turns a command round.
    fn effect(&self) -> Effect {
        let mut arguments = self.arguments.clone();
        if self.name == approve::COMMAND.name && approve::is_cancelled(&mut arguments) {
            Effect::Stop
        } else if self.name == hold::COMMAND.name && hold::is_cancelled(&mut arguments) {
            Effect::Go
        } else {
            Command::named(&self.name).map_or(Effect::Question, |command| command.effect)
        }
    }

    /// Whether it counts only where a release is the subject.
    pub fn needs_release_place(&self) -> bool {
        self.form == Form::Words
    }
}

/// A part of a comment in which a go does not count.
enum Markup {
    Code,
    /// An HTML comment, or preformatted text.
    Hidden,
    /// A quote or HTML. It takes in the next line too, unless an empty one comes between.
    Adjoining,
}

fn inert_ranges(body: &str) -> Vec<(Range<usize>, Markup)> {
    let mut ranges = Vec::new();
    for (event, range) in Parser::new(body).into_offset_iter() {
        let text = body.get(range.clone()).unwrap_or_default().trim_start();
        let markup = match event {
            Event::Start(Element::CodeBlock(_)) | Event::Code(_) => Markup::Code,
            Event::Start(Element::HtmlBlock) | Event::InlineHtml(_)
                if text.starts_with("<!--") || text.starts_with("<pre") =>
            {
                Markup::Hidden
            }
            Event::Start(Element::BlockQuote(_) | Element::HtmlBlock) | Event::InlineHtml(_) => {
                Markup::Adjoining
            }
            _ => continue,
        };
        ranges.push((range, markup));
    }
    ranges
}

fn read_line(line: &str) -> Option<Invocation> {
    let line = line.split("<!--").next()?.trim();
    let exact = exact(line);
    if exact
        .as_ref()
        .is_some_and(|invocation| Command::named(&invocation.name).is_some())
    {
        return exact;
    }
    let stop = stops::read(line).map(|stop| Invocation {
        name: hold::COMMAND.name.into(),
        arguments: Arguments::of(&stop.rest),
        form: stop.form,
    });
    stop.or(exact)
}

fn exact(line: &str) -> Option<Invocation> {
    let mut words = line.split_whitespace();
    if !words.next()?.eq_ignore_ascii_case("/release") {
        return None;
    }
    let name = words.next().unwrap_or(help::COMMAND.name).to_lowercase();
    let arguments = Arguments(words.map(String::from).collect());
    Some(Invocation {
        name,
        arguments,
        form: Form::Exact,
    })
}

impl Arguments {
    fn of(text: &str) -> Self {
        Self(text.split_whitespace().map(String::from).collect())
    }

    pub(super) fn words(&self) -> &[String] {
        &self.0
    }

    pub(super) fn word(&mut self) -> Option<String> {
        (!self.0.is_empty()).then(|| self.0.remove(0))
    }

    pub(super) fn keyword(&mut self, keyword: &str) -> bool {
        let is_there = self
            .0
            .first()
            .is_some_and(|word| word.eq_ignore_ascii_case(keyword));
        if is_there {
            self.word();
        }
        is_there
    }

    /// Takes the next word if it looks like a version. A near miss is refused rather than read as
    /// a reason.
    pub(super) fn version(&mut self) -> Result<Option<Tag>, Refusal> {
        let Some(word) = self.0.first() else {
            return Ok(None);
        };
        let Some(number) = version_number(word) else {
            return Ok(None);
        };
        let Ok(tag) = format!("v{number}").parse() else {
            return Err(Refusal::Unclear(format!(
                "`{word}` is not a version. Write it like `v1.2.3` or `v1.2.3-rc.0`."
            )));
        };
        self.word();
        Ok(Some(tag))
    }

    /// Like [`Self::version`], but a near miss such as "1.33" stays, as the start of a reason.
    pub(super) fn version_or_reason(&mut self) -> Option<Tag> {
        self.version().unwrap_or_default()
    }

    pub(super) fn reason(self) -> Option<String> {
        let reason: String = self.0.join(" ").chars().take(LONGEST_REASON).collect();
        (!reason.is_empty()).then_some(reason)
    }

    /// Refuses words that are left over, since they may have been meant to change what the command
    /// does.
    pub(super) fn end(self) -> Result<(), Refusal> {
        if self.0.is_empty() {
            Ok(())
        } else {
            Err(Refusal::Usage)
        }
    }
}

/// A word that looks like a version, without its `v` and the punctuation around it.
pub(super) fn version_number(word: &str) -> Option<String> {
    let word = word.to_lowercase();
    let number = word
        .trim_matches(|c: char| !c.is_alphanumeric())
        .trim_start_matches('v');
    let looks_right =
        number.starts_with(|first: char| first.is_ascii_digit()) && number.contains('.');
    looks_right.then(|| number.into())
}
