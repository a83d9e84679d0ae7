//! `undraft audit`

use std::path::{Path, PathBuf};

use anyhow::Context;
use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use undraft_policies::{
    Policy, RepositoryName, Verdict,
    audit::{Audit, Outcome, configured_providers},
    policy,
};
use undraft_workflows::audit::{placed, report, verdict};
use url::Url;

use super::{
    Exit,
    access::{Access, Mirrors, explained, is_outage},
    terminal::{self, BAD, BOLD, FAINT, GOOD, PENDING, printable},
};
use crate::observe;

const EXAMPLES: &str = "\
Examples:
  undraft audit kubernetes-sigs/cluster-api-provider-openstack
  undraft audit --config ~/.config/cluster-api/clusterctl.yaml --format json

Exit codes: 0 passes, 1 fails, 2 wrong usage or a malfunction, 3 a service did not answer.
GOPROXY is read as clusterctl reads it. GITHUB_TOKEN is needed for private repositories, and for more than about
four an hour.";

const SIDE_BY_SIDE: usize = 4;

/// Check whether people can install and upgrade a provider right now
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// The repositories to audit
    #[arg(value_name = "OWNER/REPO", required_unless_present = "config")]
    repositories: Vec<RepositoryName>,
    /// Audit the providers that a clusterctl.yaml lists
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    mirrors: Mirrors,
    /// How to print the audits. JSON is always a list
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

pub(super) async fn run(arguments: &Arguments) -> anyhow::Result<Exit> {
    let names = repositories(arguments)?;
    let mut access = Access::new(&arguments.mirrors)?;
    access.services.go_proxy = go_proxy(
        &std::env::var("GOPROXY").unwrap_or_default(),
        access.services.go_proxy.take(),
    )?;

    let style = ProgressStyle::with_template("Auditing {bar:30} {pos}/{len} {elapsed}")?;
    let progress = ProgressBar::new(names.len() as u64).with_style(style);
    progress.enable_steady_tick(std::time::Duration::from_millis(250));
    let attempt = async |name| {
        let result = Box::pin(audit(&access, name, &progress)).await;
        progress.inc(1);
        result
            .inspect_err(|error| {
                progress.suspend(|| anstream::eprintln!("{BAD}error{BAD:#}: {error:#}"))
            })
            .ok()
    };
    let attempts: Vec<_> = stream::iter(&names)
        .map(attempt)
        .buffered(SIDE_BY_SIDE)
        .collect()
        .await;
    progress.finish_and_clear();

    let audits: Vec<_> = attempts.into_iter().flatten().collect();
    let each =
        |render: fn(&Audit) -> String| audits.iter().map(render).collect::<Vec<_>>().join("\n");
    terminal::print(&match arguments.format {
        Format::Text => each(text),
        Format::Json => serde_json::to_string_pretty(&audits)? + "\n",
        Format::Markdown => each(|audit| report(audit).trim_end().to_owned() + "\n"),
    })?;
    let has = |verdict| audits.iter().any(|audit| audit.verdict == verdict);
    Ok(match () {
        () if audits.len() < names.len() => Exit::Malfunction,
        () if has(Verdict::Fail) => Exit::Fails,
        () if has(Verdict::Wait) => Exit::NotReady,
        () => Exit::Passes,
    })
}

async fn audit(
    access: &Access,
    name: &RepositoryName,
    progress: &ProgressBar,
) -> anyhow::Result<Audit> {
    let look = async {
        let mut project = access.project(name, Some(Policy::default())).await?;
        // Whoever audits a provider that they depend on cannot mend its policy.
        match Policy::parse(
            &project
                .repository
                .file(policy::PATH)
                .await?
                .unwrap_or_default(),
        ) {
            Ok(policy) => project.policy = policy,
            Err(_) => progress
                .suspend(|| eprintln!("note: the policy of {name} is not valid, and is not used.")),
        }
        anyhow::Ok(observe::versions(&project).await?.audit(&project.policy))
    };
    look.await.or_else(|error| {
        if !is_outage(&error) {
            return Err(error);
        }
        Ok(Audit::unknown(
            name.clone(),
            access.services.clock.now(),
            &explained(&error),
        ))
    })
}

/// Each once, since one repository can serve several providers.
fn repositories(arguments: &Arguments) -> anyhow::Result<Vec<RepositoryName>> {
    let mut names = arguments.repositories.clone();
    if let Some(path) = &arguments.config {
        names.extend(configured(path).with_context(|| format!("cannot use {}", path.display()))?);
    }
    anyhow::ensure!(!names.is_empty(), "there is no provider on GitHub to audit");
    let mut seen = std::collections::BTreeSet::new();
    names.retain(|name| seen.insert(name.as_str().to_lowercase()));
    Ok(names)
}

fn configured(path: &Path) -> anyhow::Result<Vec<RepositoryName>> {
    let text = String::from_utf8(std::fs::read(path)?)
        .ok()
        .context("it is not saved as UTF-8")?;
    let providers =
        configured_providers(&text).map_err(|error| anyhow::anyhow!(printable(&error)))?;
    for provider in providers
        .iter()
        .filter(|provider| provider.repository.is_none())
    {
        eprintln!(
            "note: {} is not on https://github.com, and is left out.",
            printable(&provider.url)
        );
    }
    Ok(providers
        .into_iter()
        .filter_map(|provider| provider.repository)
        .collect())
}

/// Only the first of the list counts, and clusterctl drops its path.
fn go_proxy(variable: &str, default: Option<Url>) -> anyhow::Result<Option<Url>> {
    match variable
        .split([',', '|'])
        .map(str::trim)
        .find(|entry| !entry.is_empty())
    {
        None => Ok(default),
        Some("off" | "direct") => Ok(None),
        Some(entry) => {
            let scheme = if entry.contains("://") {
                ""
            } else {
                "https://"
            };
            let address = format!("{scheme}{entry}").parse::<Url>().ok();
            let address = address.filter(|address| matches!(address.scheme(), "http" | "https"));
            let mut address =
                address.context("GOPROXY must start with an HTTP address, `direct` or `off`")?;
            address.set_path("/");
            Ok(Some(address))
        }
    }
}

fn text(audit: &Audit) -> String {
    let mut table = vec![format!("{BOLD}{}{BOLD:#}", audit.repository)];
    table.extend(audit.consumers.iter().map(|each| {
        let style = match each.outcome {
            Outcome::Gets { .. } => GOOD,
            Outcome::Fails { .. } => BAD,
            Outcome::Unsupported { .. } => FAINT,
            Outcome::Unknown { .. } => PENDING,
        };
        format!(
            "  {:<38}{style}{}{style:#}",
            each.consumer,
            printable(&each.outcome.to_string())
        )
    }));
    table.extend(
        audit
            .releases
            .iter()
            .map(|report| format!("  {}", terminal::verdict(report))),
    );

    let mut sections = vec![table.join("\n")];
    sections.extend(
        audit
            .all_findings()
            .map(|(release, finding)| terminal::finding(&placed(release, finding))),
    );
    let style = match audit.verdict {
        Verdict::Pass => GOOD,
        Verdict::Wait => PENDING,
        Verdict::Fail => BAD,
    };
    sections.push(format!(
        "{style}{} {}{style:#}.\n",
        audit.repository,
        verdict(audit)
    ));
    sections.join("\n\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn goproxy_is_read_as_clusterctl_reads_it() {
        let read = |text| {
            super::go_proxy(text, "https://default.test".parse().ok())
                .map(|url| url.map(String::from))
        };
        assert_eq!(read("").unwrap().unwrap(), "https://default.test/");
        assert_eq!(
            read("one.test/go|https://two.test,direct")
                .unwrap()
                .unwrap(),
            "https://one.test/"
        );
        assert_eq!(read("direct,https://two.test").unwrap(), None);
        assert!(read("file:///modules").is_err());
    }
}
