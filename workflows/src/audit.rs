//! An audit in Markdown, and what the App's one issue about it should say.

use undraft_policies::{
    Digest, Finding, Severity, Tag, Verdict,
    audit::{Audit, Outcome},
};

use crate::{
    markdown::{self, cell, finish, list, marker},
    prose,
};

pub const TITLE: &str = "Users cannot install or upgrade a published version";

const MARKER_START: &str = "<!-- undraft:audit ";
const FINDINGS_SHOWN: usize = 40;

/// What to write, and whether the issue is open afterwards.
#[derive(Debug, PartialEq, Eq)]
pub struct Notice {
    pub open: bool,
    pub text: String,
}

/// Whether the bot wrote this as a [`Notice`], given that the bot wrote it.
pub fn is_notice(text: &str) -> bool {
    key(text).is_some()
}

/// What there is to say after the `last` notice. All that it needs is on GitHub, so no crash repeats a notice, and
/// an issue that a person closed stays closed until the causes change.
pub fn notice(audit: &Audit, last: Option<&str>) -> Option<Notice> {
    const RESOLVED: &str = "resolved";
    let causes = audit.decay();
    let told = last.and_then(key).unwrap_or(RESOLVED);
    if audit.may_hide_decay() && told != RESOLVED {
        return None;
    }
    let time = prose::time(audit.at);
    let (key, text) = if causes.is_empty() {
        (
            RESOLVED.into(),
            format!("The audit of {time} no longer finds this, so the issue is closed.\n"),
        )
    } else {
        let text = format!(
            "The daily audit of {time} found this:\n\n{}\n{}The bot changes no published release. It closes this \
             issue once an audit finds the cause gone. To check sooner, run `undraft audit {}`.\n",
            findings(causes.clone()),
            consumers(audit),
            audit.repository
        );
        (key_of(&causes), text)
    };
    let text = format!("{}\n{}", finish(&text), marker(&format!("audit {key}")));
    (key != told).then_some(Notice {
        open: !causes.is_empty(),
        text,
    })
}

/// A whole audit, as `undraft audit --format markdown` prints it.
pub fn report(audit: &Audit) -> String {
    let heading = format!(
        "## {} {}",
        markdown::text(audit.repository.as_str()),
        verdict(audit)
    );
    finish(&format!(
        "{heading}\n\n{}{}",
        consumers(audit),
        findings(audit.all_findings().collect())
    ))
}

/// The words that follow the repository's name.
pub fn verdict(audit: &Audit) -> &'static str {
    match audit.verdict {
        Verdict::Pass => "passes",
        Verdict::Wait => "could not be fully checked",
        Verdict::Fail => "fails",
    }
}

/// Tells one set of causes from another. Open issues hold these keys, so a change here repeats every notice.
fn key_of(causes: &[(Option<&Tag>, &Finding)]) -> String {
    let subjects: Vec<_> = causes
        .iter()
        .map(|(_, finding)| finding.subjects.first().unwrap_or(&finding.code).as_str())
        .collect();
    Digest::of(subjects.join(" ").as_bytes()).hex()[..16].to_owned()
}

fn key(text: &str) -> Option<&str> {
    text.trim_end()
        .lines()
        .next_back()?
        .strip_prefix(MARKER_START)?
        .strip_suffix(" -->")
}

fn consumers(audit: &Audit) -> String {
    if audit.consumers.is_empty() {
        return String::new();
    }
    let rows = audit.consumers.iter().map(|each| {
        let icon = match each.outcome {
            Outcome::Gets { .. } => "✅",
            Outcome::Fails { .. } => "❌",
            Outcome::Unsupported { .. } => "➖",
            Outcome::Unknown { .. } => "❔",
        };
        format!(
            "| {icon} | {} | {} |\n",
            each.consumer,
            cell(&each.outcome.to_string())
        )
    });
    rows.fold(
        String::from("| | Consumer | Result |\n| --- | --- | --- |\n"),
        |table, row| table + &row,
    ) + "\n"
}

fn findings(mut all: Vec<(Option<&Tag>, &Finding)>) -> String {
    all.sort_by_key(|(_, finding)| {
        (
            finding.severity == Severity::Warning,
            finding.severity != Severity::Error,
        )
    });
    let more =
        (all.len() > FINDINGS_SHOWN).then(|| format!("and {} more", all.len() - FINDINGS_SHOWN));
    let lines = all
        .into_iter()
        .take(FINDINGS_SHOWN)
        .map(|(release, finding)| markdown::finding(&placed(release, finding)));
    list(lines.chain(more))
}

/// The finding with its release in front of its file, as in `v1.2.0/metadata.yaml`.
pub fn placed(release: Option<&Tag>, finding: &Finding) -> Finding {
    let parts: Vec<_> = release
        .map(Tag::to_string)
        .into_iter()
        .chain(finding.file.clone())
        .collect();
    Finding {
        file: (!parts.is_empty()).then(|| parts.join("/")),
        ..finding.clone()
    }
}
