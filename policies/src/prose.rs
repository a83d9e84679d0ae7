//! Names and numbers as messages show them.

use std::fmt::Display;

pub(crate) const MOST_LISTED: usize = 10;

/// A name in backticks, on one line and of bounded length, whatever the file held.
pub(crate) fn quoted(name: impl Display) -> String {
    const LONGEST: usize = 240;
    let name = name.to_string();
    let shown: String = name
        .chars()
        .take(LONGEST)
        .map(|c| if c.is_control() || c == '`' { '?' } else { c })
        .collect();
    format!(
        "`{shown}{}`",
        if name.chars().nth(LONGEST).is_some() {
            "…"
        } else {
            ""
        }
    )
}

/// Quoted names as one phrase.
pub(crate) fn listed(names: impl IntoIterator<Item = impl Display>) -> String {
    joined(names.into_iter().map(quoted))
}

/// "a, b and c", cut short after the first few.
pub(crate) fn joined(phrases: impl IntoIterator<Item = String>) -> String {
    let mut phrases = phrases.into_iter();
    let mut shown: Vec<_> = phrases.by_ref().take(MOST_LISTED).collect();
    match phrases.count() {
        0 => {}
        more => shown.push(format!("{more} more")),
    }
    match shown.pop() {
        Some(last) if shown.is_empty() => last,
        Some(last) => format!("{} and {last}", shown.join(", ")),
        None => String::new(),
    }
}

/// Series as one phrase, each as `1.2`.
pub(crate) fn numbered(series: impl IntoIterator<Item = (u64, u64)>) -> String {
    joined(
        series
            .into_iter()
            .map(|(major, minor)| format!("{major}.{minor}")),
    )
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The candidate that `name` is most likely a misspelling of.
pub(crate) fn closest<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let name: String = name.chars().take(100).collect::<String>().to_lowercase();
    let scored = candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&name, candidate), candidate));
    scored
        .filter(|(score, _)| *score > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}
