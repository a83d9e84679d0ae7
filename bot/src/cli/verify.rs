//! `undraft verify`

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use undraft_policies::{
    Facts, Policy, Report, RepositoryName, Tag, Verdict, evaluate, facts::Files,
};

use super::{
    Exit,
    access::{Access, is_outage},
    output::{self, Format},
    progress::{Patience, parse_duration},
    subject::{Place, Subject},
};
use crate::observe::{self, Listing, folder};

const EXAMPLES: &str = "\
Examples:
  undraft verify --dir out --tag v0.11.0 --offline
  undraft verify --dir out --tag v0.11.0 --previous v0.10.2
  undraft verify kubernetes-sigs/cluster-api-provider-openstack --tag v0.11.0 --wait 30m

Exit codes: 0 passes, 1 fails, 2 wrong usage or a malfunction, 3 not ready.
GitHub is read with GITHUB_TOKEN and GITHUB_API_URL, and private registries with Docker's credentials.";

/// Check a release, a draft, or a folder of release files or of the operator's ConfigMaps
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    #[command(flatten)]
    subject: Subject,
    /// A folder with the previous release's files, to compare with
    #[arg(long, value_name = "DIR")]
    previous: Option<PathBuf>,
    /// The previous release's tag [default: from the folder's name or its images]
    #[arg(long, value_name = "TAG", requires = "previous")]
    previous_tag: Option<Tag>,
    /// Keep looking for this long while the release is not ready
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    wait: Option<Duration>,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) async fn run(arguments: &Arguments) -> anyhow::Result<Exit> {
    let policy = arguments.subject.policy()?;
    let previous = arguments
        .previous
        .as_deref()
        .map(|path| previous(arguments, path))
        .transpose()?;
    let report = match arguments.subject.place() {
        Place::Repository(name) => on_github(arguments, name, policy, previous).await?,
        Place::Folder(path) => {
            in_folder(arguments, path, &policy.unwrap_or_default(), previous).await?
        }
    };
    output::print(arguments.format, &report, None)?;
    Ok(report.verdict.into())
}

async fn in_folder(
    arguments: &Arguments,
    path: &Path,
    policy: &Policy,
    previous: Option<(Tag, Files)>,
) -> anyhow::Result<Report> {
    let files = folder::files(path)?;
    let config_maps = folder::config_maps(path, &files)?;
    let Subject {
        tag,
        offline,
        mirrors,
        ..
    } = &arguments.subject;
    let mut facts = config_maps
        .as_ref()
        .map_or_else(|| Facts::new(tag.clone(), files), |maps| maps.facts(tag));
    facts.previous = previous.or(facts.previous);
    let judge = |facts: &Facts| match &config_maps {
        Some(config_maps) => config_maps.evaluate(policy, facts),
        None => evaluate(policy, facts),
    };
    if *offline {
        return Ok(judge(&facts));
    }
    let access = Access::new(mirrors)?;
    until_ready(arguments, async || {
        access.look_up(policy, &mut facts).await;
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
    let Subject {
        tag,
        offline,
        mirrors,
        ..
    } = &arguments.subject;
    let access = Access::new(mirrors)?;
    let mut opened = None;
    until_ready(arguments, async || {
        // Kept between looks, because its repeated reads cost no quota.
        let project = match &opened {
            Some(project) => project,
            None => opened.insert(access.project(name, policy.clone()).await?),
        };
        let listing = Listing::read(&project.repository).await?;
        let facts = observe::hosted_facts(project, &listing, tag).await?;
        let mut facts = facts.with_context(|| {
            format!("{name} has no tag {tag}, and no draft of it that is aimed at a commit")
        })?;
        facts.previous = previous.clone().or(facts.previous);
        if !offline {
            observe::look_up(project, &mut facts).await;
        }
        Ok(evaluate(&project.policy, &facts))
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
            Ok(report) if report.verdict == Verdict::Wait => report
                .obstacles()
                .first()
                .map(|first| first.message.clone()),
            Err(error) if is_outage(error) => Some(format!("{error:#}")),
            _ => None,
        };
        if patience.is_spent() {
            return outcome;
        }
        let Some(obstacle) = obstacle else {
            return outcome;
        };
        patience.pause(&obstacle, patience.interval()).await;
    }
}

fn previous(arguments: &Arguments, path: &Path) -> anyhow::Result<(Tag, Files)> {
    let files = folder::files(path)?;
    let next = &arguments.subject.tag;
    let tag = arguments.previous_tag.clone().or_else(|| folder::version(path, &files, next)).unwrap_or_else(|| {
        eprintln!(
            "note: {} does not show its version. Give --previous-tag to compare more than its files.",
            path.display()
        );
        next.clone()
    });
    Ok((tag, files))
}
