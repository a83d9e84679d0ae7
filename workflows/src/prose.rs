//! Sentences, times and names as plain text.

use jiff::{SignedDuration, Timestamp};

/// Gives plain text a capital and a full stop.
pub fn sentence(plain: &str) -> String {
    let mut characters = plain.trim().chars();
    let Some(first) = characters.next() else {
        return String::new();
    };
    // A name keeps its spelling even at the start.
    let word = plain.split_whitespace().next().unwrap_or_default();
    let is_name =
        word.contains(|c: char| c.is_ascii_digit() || ".:/".contains(c)) || word == "clusterctl";
    let first = if is_name {
        first
    } else {
        first.to_ascii_uppercase()
    };
    let rest = characters.as_str();
    format!(
        "{first}{rest}{}",
        if rest.ends_with(['.', '?', '!']) {
            ""
        } else {
            "."
        }
    )
}

pub fn time(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

/// In its two largest units, such as `2 h 5 min`.
pub fn duration(duration: SignedDuration) -> String {
    let seconds = duration.as_secs().max(0);
    let (large, small) = match seconds {
        0 => return "under 1 s".into(),
        1..60 => return format!("{seconds} s"),
        60..3600 => ((seconds / 60, "min"), (seconds % 60, "s")),
        3600..259_200 => ((seconds / 3600, "h"), (seconds % 3600 / 60, "min")),
        _ => ((seconds / 86_400, "days"), (seconds % 86_400 / 3600, "h")),
    };
    if small.0 == 0 {
        format!("{} {}", large.0, large.1)
    } else {
        format!("{} {} {} {}", large.0, large.1, small.0, small.1)
    }
}

/// An age that changes ever more seldom, so that time alone causes few edits.
pub(crate) fn age(since: Timestamp, now: Timestamp) -> String {
    match now.duration_since(since).as_hours() {
        ..1 => "less than an hour ago".into(),
        1..8 => "over an hour ago".into(),
        8..24 => "over 8 hours ago".into(),
        24..48 => "over a day ago".into(),
        hours => format!("over {} days ago", hours / 24),
    }
}

/// Handles as code, which notifies nobody.
pub(crate) fn handles(people: &[String]) -> String {
    const SHOWN: usize = 8;
    let names: Vec<_> = people
        .iter()
        .take(SHOWN)
        .map(|handle| format!("`{}`", handle.replace('`', "")))
        .collect();
    let more = people
        .len()
        .checked_sub(SHOWN)
        .filter(|more| *more > 0)
        .map(|more| format!(" and {more} more"));
    names.join(", ") + &more.unwrap_or_default()
}
