//! Finding the commands in a comment.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag as Element};
use undraft_policies::Tag;

use super::Refusal;

/// More than this in one comment is not a person at work.
const MOST_COMMANDS: usize = 10;
const LONGEST_REASON: usize = 300;

/// One `/release` line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invocation {
    /// In lower case, and empty for a bare `/release`.
    pub(super) name: String,
    pub(super) arguments: Arguments,
}

/// The words after a command's name, taken from the front.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Arguments(Vec<String>);

/// The commands in a comment, leaving out what is code, quoted or HTML.
pub fn parse(body: &str) -> Vec<Invocation> {
    if !body.to_ascii_lowercase().contains("/release") {
        return Vec::new();
    }
    let body = body.replace("\r\n", "\n").replace('\r', "\n");
    let inert = inert_ranges(&body);
    let mut offset = 0;
    let lines = body.split_inclusive('\n').filter_map(|line| {
        let start = offset + line.len() - line.trim_start().len();
        offset += line.len();
        let invocation = invocation(line)?;
        (!inert.iter().any(|range| range.contains(&start))).then_some(invocation)
    });
    lines.take(MOST_COMMANDS).collect()
}

fn inert_ranges(body: &str) -> Vec<Range<usize>> {
    let events = Parser::new(body).into_offset_iter().filter(|(event, _)| {
        matches!(
            event,
            Event::Start(Element::CodeBlock(_) | Element::BlockQuote(_) | Element::HtmlBlock)
                | Event::Code(_)
                | Event::InlineHtml(_)
        )
    });
    events.map(|(_, range)| range).collect()
}

fn invocation(line: &str) -> Option<Invocation> {
    let mut words = line.split("<!--").next()?.split_whitespace();
    words
        .next()
        .filter(|first| first.eq_ignore_ascii_case("/release"))?;
    let name = words.next().unwrap_or_default().to_lowercase();
    Some(Invocation {
        name,
        arguments: Arguments(words.map(String::from).collect()),
    })
}

impl Arguments {
    pub(super) fn word(&mut self) -> Option<String> {
        (!self.0.is_empty()).then(|| self.0.remove(0))
    }

    pub(super) fn keyword(&mut self, keyword: &str) -> bool {
        self.0
            .first()
            .is_some_and(|word| word.eq_ignore_ascii_case(keyword))
            && self.word().is_some()
    }

    /// Takes the next word if it looks like a version. A near miss is refused rather than read as a reason.
    pub(super) fn version(&mut self) -> Result<Option<Tag>, Refusal> {
        let Some(word) = self.0.first() else {
            return Ok(None);
        };
        let lower = word.to_lowercase();
        let number = lower
            .trim_matches('`')
            .trim_end_matches([',', ':', '.'])
            .trim_start_matches('v');
        if !number.starts_with(|first: char| first.is_ascii_digit()) || !number.contains('.') {
            return Ok(None);
        }
        let unclear = || {
            Refusal::Unclear(format!(
                "`{word}` is not a version. Write it like `v1.2.3` or `v1.2.3-rc.0`."
            ))
        };
        let tag = format!("v{number}").parse().map_err(|_| unclear())?;
        self.word();
        Ok(Some(tag))
    }

    pub(super) fn reason(self) -> Option<String> {
        Some(self.0.join(" ").chars().take(LONGEST_REASON).collect())
            .filter(|reason: &String| !reason.is_empty())
    }

    /// Refuses words that are left over, since they may have been meant to change what the command does.
    pub(super) fn end(self) -> Result<(), Refusal> {
        if self.0.is_empty() {
            Ok(())
        } else {
            Err(Refusal::Usage)
        }
    }
}
