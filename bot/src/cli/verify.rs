//! `undraft verify`

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use jiff::SignedDuration;
use undraft_policies::{Facts, Policy, Report, RepositoryName, Tag, Verdict, evaluate, facts::Files, wanted};
use url::Url;

use super::{
    Exit,
    access::{Access, parse_mirror},
    output::{self, Format},
    policy,
    progress::Patience,
};
use crate::{
    github::Error,
    observe::{self, Listing, companions, folder},
};

const EXAMPLES: &str = "\
Examples:
  undraft verify --dir out --tag v0.11.0 --offline
  undraft verify --dir out --tag v0.11.0 --previous v0.10.2 --policy .github/undraft.yaml
  undraft verify kubernetes-sigs/cluster-api-provider-openstack --tag v0.11.0 --wait 30m

Exit codes: 0 passes, 1 fails, 2 wrong usage or a malfunction, 3 not ready.
GitHub is read with GITHUB_TOKEN and GITHUB_API_URL, and private registries with Docker's credentials.";

/// Check a release, a draft or a folder of release files
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("release").required(true))]
pub(super) struct Arguments {
    /// The repository whose release or draft to check
    #[arg(value_name = "OWNER/REPO", group = "release")]
    repository: Option<RepositoryName>,
    /// Check a folder of release files, or of the operator's ConfigMaps, instead
    #[arg(long, group = "release")]
    dir: Option<PathBuf>,
    /// The release's tag, such as v1.2.3
    #[arg(long)]
    tag: Tag,
    /// The policy to apply [default: the repository's; none for a folder]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// A folder with the previous release's files, to compare with
    #[arg(long, value_name = "DIR")]
    previous: Option<PathBuf>,
    /// The previous release's tag [default: from the folder's name or its images]
    #[arg(long, value_name = "TAG", requires = "previous")]
    previous_tag: Option<Tag>,
    /// Look up no images, charts, signatures or companions. Their names are still checked
    #[arg(long)]
    offline: bool,
    /// Send a registry's requests to another address
    #[arg(long, value_name = "HOST=URL", value_parser = parse_mirror)]
    mirror: Vec<(String, Url)>,
    /// Keep looking for this long while the release is not ready
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    wait: Option<Duration>,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) async fn run(arguments: &Arguments) -> anyhow::Result<Exit> {
    let policy = arguments.policy.as_deref().map(policy::load).transpose()?;
    let previous = arguments.previous.as_deref().map(|path| previous(arguments, path)).transpose()?;
    let report = match (&arguments.repository, &arguments.dir) {
        (Some(name), _) => on_github(arguments, name, policy, previous).await?,
        (None, Some(path)) => in_folder(arguments, path, &policy.unwrap_or_default(), previous).await?,
        (None, None) => anyhow::bail!("give OWNER/REPO or --dir"),
    };
    output::print(arguments.format, &report, None)?;
    Ok(match report.verdict {
        Verdict::Pass => Exit::Passes,
        Verdict::Fail => Exit::Fails,
        Verdict::Wait => Exit::NotReady,
    })
}

async fn in_folder(
    arguments: &Arguments,
    path: &Path,
    policy: &Policy,
    previous: Option<(Tag, Files)>,
) -> anyhow::Result<Report> {
    let files = folder::files(path)?;
    let config_maps = folder::config_maps(path, &files)?;
    let tag = &arguments.tag;
    let mut facts = config_maps.as_ref().map_or_else(|| Facts::new(tag.clone(), files), |maps| maps.facts(tag));
    facts.previous = previous.or(facts.previous);
    let judge = |facts: &Facts| match &config_maps {
        Some(config_maps) => config_maps.evaluate(policy, facts),
        None => evaluate(policy, facts),
    };
    if arguments.offline {
        return Ok(judge(&facts));
    }
    let access = Access::new(&arguments.mirror)?;
    let (github, wanted) = (access.github()?, wanted(policy, &facts));
    until_ready(arguments, async || {
        let mut lookups = access.services.registries.look_up(&wanted).await;
        lookups.companions = companions::look_up(&github, None, &wanted).await;
        facts.lookups = Some(lookups);
        Ok(judge(&facts))
    })
    .await
}

async fn on_github(
    arguments: &Arguments,
    name: &RepositoryName,
    policy: Option<Policy>,
    previous: Option<(Tag, Files)>,
) -> anyhow::Result<Report> {
    let access = Access::new(&arguments.mirror)?;
    let (site, tag) = (access.site(name, policy).await?, &arguments.tag);
    until_ready(arguments, async || {
        let listing = Listing::read(&site.repository).await?;
        let facts = observe::hosted_facts(&site, &listing, tag).await?;
        let mut facts =
            facts.with_context(|| format!("{name} has no tag {tag}, and no draft of it that is aimed at a commit"))?;
        facts.previous = previous.clone().or(facts.previous);
        if !arguments.offline {
            observe::look_up(&site, &mut facts).await;
        }
        Ok(evaluate(&site.policy, &facts))
    })
    .await
}

/// Looks again while the release is not ready and `--wait` lasts. An outage at GitHub does not end the wait.
async fn until_ready(
    arguments: &Arguments,
    mut look: impl AsyncFnMut() -> anyhow::Result<Report>,
) -> anyhow::Result<Report> {
    let mut patience = Patience::new(arguments.wait);
    loop {
        let outcome = look().await;
        let obstacle = match &outcome {
            Ok(report) if report.verdict == Verdict::Wait => {
                report.obstacles().first().map(|first| first.message.clone())
            }
            Err(error) if matches!(error.downcast_ref(), Some(Error::Unclear(_) | Error::Limited { .. })) => {
                Some(error.to_string())
            }
            _ => None,
        };
        let Some(obstacle) = obstacle.filter(|_| !patience.is_spent()) else { return outcome };
        patience.pause(&obstacle, patience.interval()).await;
    }
}

fn previous(arguments: &Arguments, path: &Path) -> anyhow::Result<(Tag, Files)> {
    let files = folder::files(path)?;
    let tag =
        arguments.previous_tag.clone().or_else(|| folder::version(path, &files, &arguments.tag)).unwrap_or_else(|| {
            eprintln!(
                "note: {} does not show its version. Give --previous-tag to compare more than its files.",
                path.display()
            );
            arguments.tag.clone()
        });
    Ok((tag, files))
}

pub(super) fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<SignedDuration>().ok().and_then(|duration| duration.try_into().ok());
    duration.ok_or("give a duration such as 90s, 30m or 2h")
}
