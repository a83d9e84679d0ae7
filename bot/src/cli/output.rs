//! A report in each of the formats that `--format` offers.

use std::{fs::OpenOptions, io::Write};

use anyhow::Context;
use serde::Serialize;
use undraft_policies::{Finding, Report, Severity};
use undraft_workflows::{ReleaseStatus, markdown};

use super::terminal;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    /// For GitHub Actions: text, with annotations and a job summary
    Github,
}

/// What became of a release, beyond what the gates say of it.
#[derive(Serialize)]
pub(super) struct Outcome {
    pub(super) state: ReleaseStatus,
    pub(super) url: Option<String>,
    /// Plain text.
    pub(super) message: String,
    /// The writes that a dry run left out.
    pub(super) plan: Vec<String>,
}

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    release: Option<&'a Outcome>,
}

pub(super) fn print(
    format: Format,
    report: &Report,
    release: Option<&Outcome>,
) -> anyhow::Result<()> {
    let postscript = |escape: fn(&str) -> String| {
        let Some(Outcome { message, plan, .. }) = release else {
            return String::new();
        };
        plan.iter()
            .fold(format!("\n{}\n", escape(message)), |text, step| {
                text + "- " + &escape(step) + "\n"
            })
    };
    let text = || terminal::report(report) + &postscript(terminal::printable);
    let markdown =
        || markdown::report(report).trim_end().to_owned() + "\n" + &postscript(markdown::text);
    terminal::print(&match format {
        Format::Text => text(),
        Format::Json => serde_json::to_string_pretty(&Document { report, release })? + "\n",
        Format::Markdown => markdown(),
        Format::Github => {
            if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") {
                let file = OpenOptions::new().append(true).create(true).open(path);
                file.and_then(|mut file| writeln!(file, "{}", markdown()))
                    .context("cannot write the job summary")?;
            }
            // The runner must not take a line of the report for a command.
            let token = format!("{:032x}", fastrand::u128(..));
            let annotations: String = report.findings().map(annotation).collect();
            format!(
                "::stop-commands::{token}\n{}::{token}::\n{annotations}",
                text()
            )
        }
    })
}

/// Release files are not in the repository, so the place goes into the text.
fn annotation(finding: &Finding) -> String {
    let level = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Wait | Severity::Unknown => "notice",
    };
    let place = finding
        .place()
        .map(|place| format!("{place}: "))
        .unwrap_or_default();
    let text = terminal::printable(&format!("{place}{} {}", finding.message, finding.hint))
        .replace('%', "%25");
    format!("::{level} title={}::{text}\n", finding.code)
}
