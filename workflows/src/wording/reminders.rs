//! The only texts that mention people, and the messages for the operator's chat.

use jiff::Timestamp;
use undraft_policies::RepositoryName;

use super::{duration, sentence, status};
use crate::{Record, markdown, record::Stall};

const MENTIONS: usize = 12;

pub(crate) fn comment(record: &Record, stall: &Stall, now: Timestamp) -> String {
    let wait = &stall.wait;
    let (icon, state) = status::state(record, wait);
    let waited = now.duration_since(stall.since);
    let lasting = if waited.as_mins() > 0 {
        format!(", and has been for {}", duration(waited))
    } else {
        String::new()
    };
    let is_handle = |handle: &&String| {
        handle
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_/".contains(c))
    };
    let mut mentions: Vec<_> = wait
        .people
        .iter()
        .filter(is_handle)
        .take(MENTIONS)
        .map(|name| format!("@{name}"))
        .collect();
    mentions.sort();
    mentions.dedup();
    let (what, how) = (
        markdown::sentence(&wait.what),
        markdown::sentence(&wait.how),
    );
    let body = format!(
        "{icon} **{} {state}{lasting}.** {what} {how}\n\n{}",
        record.tag,
        mentions.join(" ")
    );
    markdown::finish(body.trim_end())
}

pub(crate) fn chat(repository: &RepositoryName, record: &Record, stall: &Stall) -> String {
    let wait = &stall.wait;
    let (_, state) = status::state(record, wait);
    escape(&format!(
        "{repository} {} {state}. {} {}",
        record.tag,
        sentence(&wait.what),
        sentence(&wait.how)
    ))
}

pub(crate) fn announcement(repository: &RepositoryName, record: &Record) -> String {
    let url = record
        .published
        .as_ref()
        .map_or("", |published| &published.url);
    escape(&format!(
        "{repository} {} is published. {} {url}",
        record.tag,
        status::window(record)
    ))
}

/// Slack reads `<!channel>` and `<@user>`, and its relatives a bare `@`.
fn escape(plain: &str) -> String {
    plain
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('@', "@\u{200b}")
}
