//! Reading a stop generously. Whoever writes one is in a hurry, and a hold that was not meant
//! costs one comment, while a release that was not meant cannot be taken back.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    abandon, hold,
    parse::{Form, version_number},
};
use crate::markdown::pattern;

/// What people write in place of `hold`.
const VERBS: &[&str] = &[
    "hold",
    "holdoff",
    "onhold",
    "stop",
    "pause",
    "wait",
    "block",
    "halt",
    "freeze",
    "abort",
    "cancel",
    "suspend",
    "delay",
    "postpone",
    "defer",
    "veto",
    "nack",
    "nak",
    "reject",
    "deny",
    "withhold",
    "unapprove",
    "disapprove",
    "no",
    "nogo",
    "not",
    "dont",
    "don't",
    "don’t",
];
/// After these, a line explains a command and does not give it.
const EXPLANATION: &[&str] = &["is", "means", "works"];
/// The same, unless the line begins with the command as Prow takes it.
const TALK: &[&str] = &[
    "is", "isn't", "was", "will", "would", "can", "could", "should", "does", "doesn't", "did",
    "didn't", "has", "works", "worked", "means", "keeps", "holds", "stops", "needs", "takes",
    "only", "also", "and", "or", "command",
];

pub(super) struct Stop {
    /// The version and the reason, if there are any.
    pub(super) rest: String,
    pub(super) form: Form,
}

pub(super) fn read(line: &str) -> Option<Stop> {
    static LEAD_IN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^(?:</?(?:b|strong|em|i|code)>|[^\w/\\@`<>]+|\d+[.)]\s|[_`]|@[\w/\[\]-]+|(?:please|pls|plz|ok|okay|sorry|actually|oops|let'?s|edit|update)\b)*",
        )
    });
    static AFTER_SENTENCE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)(?:[.!?,;]|\s[-–—]|\bso|\bplease)\s+\**(/.*)"));

    // A quotation is somebody else's words.
    if line.starts_with('>') {
        return None;
    }
    let start = &line[LEAD_IN.find(line).map_or(0, |lead_in| lead_in.end())..];
    let mentions_bot = line[..line.len() - start.len()]
        .to_lowercase()
        .contains("@undraft");
    let later = AFTER_SENTENCE
        .captures(line)
        .and_then(|captures| captures.get(1));
    let talk = if line.starts_with('/') {
        EXPLANATION
    } else {
        TALK
    };
    command(start, mentions_bot, talk)
        .or_else(|| sentence(start))
        .or_else(|| command(later?.as_str(), false, TALK))
}

/// Such as `/release stop`, `/relase hold`, `/release-hold` and `/hold`.
fn command(text: &str, mentions_bot: bool, talk: &[&str]) -> Option<Stop> {
    let has_slash = text.starts_with(['/', '\\']);
    let (first, after_first) = next_word(text.trim_start_matches(['/', '\\']));
    let is_bots_name = first == "undraft" || strsim::damerau_levenshtein(&first, "release") <= 2;
    let joined = first
        .strip_prefix("release")
        .filter(|verb| !verb.is_empty() && !is_bots_name);

    let (verb, mut rest, form) = match joined {
        Some(verb) => (verb.to_owned(), after_first.to_owned(), Form::Loose),
        None if is_bots_name => {
            // The version may come before the verb.
            let mut words = after_first.split_whitespace();
            let version = words
                .next()
                .filter(|word| version_number(word).is_some())
                .unwrap_or_default();
            let (verb, rest) = next_word(&after_first.trim_start()[version.len()..]);
            (
                verb,
                format!("{version} {}", without_punctuation(rest)),
                Form::Loose,
            )
        }
        None if mentions_bot => (first, after_first.to_owned(), Form::Loose),
        None => (first, after_first.to_owned(), Form::Words),
    };
    // Without a slash, only "release hold" is a command.
    let form = match (has_slash || mentions_bot, form) {
        (true, form) => form,
        (false, Form::Loose) if verb == hold::COMMAND.name => Form::Words,
        (false, _) => return None,
    };

    let (second, after_second) = next_word(&rest);
    let is_phrase = matches!(
        (verb.as_str(), second.as_str()),
        ("do", "not")
            | ("on", "hold")
            | ("lgtm" | "approve", "cancel")
            | ("remove", "lgtm" | "approve")
    );
    let is_lift = second == "cancel"
        && without_punctuation(after_second)
            .split_whitespace()
            .all(|word| version_number(word).is_some());
    if is_phrase {
        rest = after_second.into();
    } else if talk.contains(&second.as_str()) || is_lift {
        return None;
    }

    (is_phrase || is_stop_word(&verb)).then(|| Stop {
        rest: without_punctuation(&rest).into(),
        form,
    })
}

/// Such as "Hold, the upgrade test is red" and "Do not publish this yet".
fn sentence(text: &str) -> Option<Stop> {
    static IMPERATIVE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?ix)^(?:
                (?:hold|holding|stop|pause|halt|block|abort)
                (?:\W*$ | [*_`]*\s*(?:[!:.,;]|\s[-–—]\s) | \s+(?:it|this|off|until|till|please|publishing|the\s+release|v\d+\.\d+)\b)
              | hold\s+(?:on|up|for)\b
              | (?:put(?:ting)?\s+(?:it|this|the\s+release|this\s+release)\s+)?on\s+hold\b
              | (?:do\s+not|don['’]?t)\s+(?:publish|release|ship)\b
            )",
        )
    });
    let is_question = text.trim_end().ends_with('?');
    (IMPERATIVE.is_match(text) && !is_question).then(|| Stop {
        rest: text.into(),
        form: Form::Words,
    })
}

fn is_stop_word(word: &str) -> bool {
    let allows_typo = |verb: &str| match verb {
        "hold" | "stop" => true,
        // One letter from "unhold".
        "onhold" => false,
        _ => verb.len() >= 5,
    };
    let is_typo_of = |verb: &str| allows_typo(verb) && strsim::damerau_levenshtein(verb, word) <= 1;
    VERBS.contains(&word)
        || VERBS
            .iter()
            .copied()
            .chain([abandon::COMMAND.name])
            .any(is_typo_of)
}

/// The next run of letters in lower case, and what follows it.
fn next_word(text: &str) -> (String, &str) {
    let text = without_punctuation(text);
    let end = text
        .find(|c: char| !c.is_alphabetic() && !"'’".contains(c))
        .unwrap_or(text.len());
    let (word, rest) = text.split_at(end);
    (
        word.chars().take(40).collect::<String>().to_lowercase(),
        rest,
    )
}

fn without_punctuation(text: &str) -> &str {
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || "*_`:,.;!=-–—".contains(c));
    text.trim_end_matches(|c: char| c.is_whitespace() || "*_".contains(c))
}
