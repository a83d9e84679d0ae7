//! `undraft publish`

use std::{path::PathBuf, time::Duration};

use anyhow::Context;
use jiff::Timestamp;
use undraft_policies::{
    Policy, RepositoryName, Tag, Verdict,
    policy::{PATH, Publish},
};
use undraft_workflows::{Action, Record, Standing, wording::sentence};

use super::{
    Exit,
    access::{Access, Mirrors, variable},
    output::{self, Format, Outcome},
    policy,
    progress::{self, Patience, parse_duration},
};
use crate::{
    engine::{Errand, Rounds},
    github::Error,
    services::Project,
};

const EXAMPLES: &str = "\
Examples:
  undraft publish kubernetes-sigs/cluster-api-provider-openstack --tag v0.11.0 --dry-run
  undraft publish kubernetes-sigs/cluster-api-provider-openstack --tag v0.11.0 --wait 3h

Running it is the approval. It skips no gate, and obeys a hold on the release's checklist.
Exit codes: 0 published, 1 fails, 2 wrong usage or a malfunction, 3 not ready.
GITHUB_TOKEN must be able to write the repository's contents, and to read its issues and workflow runs.";

/// How often a look that was cut short is repeated even without `--wait`.
const SECOND_LOOKS: usize = 2;

/// Draft, verify and publish one release, with a token and no server
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// The repository to release
    #[arg(value_name = "OWNER/REPO")]
    repository: RepositoryName,
    /// The release's tag, which must have been pushed
    #[arg(long)]
    tag: Tag,
    /// The policy for a repository that has none on its default branch
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Keep working for this long while the release is not ready
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    wait: Option<Duration>,
    /// Print the next steps, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    mirrors: Mirrors,
    /// The Go proxy to tell about the version, or "off" [default: the public one, for github.com only]
    #[arg(long, value_name = "URL", env = "UNDRAFT_GO_PROXY")]
    go_proxy: Option<String>,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) async fn run(arguments: &Arguments) -> anyhow::Result<Exit> {
    let has_token = variable("GITHUB_TOKEN").is_some();
    anyhow::ensure!(
        has_token,
        "GITHUB_TOKEN is not set, and GitHub shows drafts only to those who may write"
    );
    let mut access = Access::new(&arguments.mirrors)?;
    if let Some(address) = &arguments.go_proxy {
        let proxy = (address != "off").then(|| address.parse()).transpose();
        access.services.go_proxy = proxy.context("--go-proxy must be a URL or \"off\"")?;
    }
    let Project {
        repository, about, ..
    } = access
        .project(&arguments.repository, Some(Policy::default()))
        .await?;
    let policy = match (repository.file(PATH).await?, &arguments.policy) {
        (None, Some(path)) => policy::load(path)?,
        (_, unused) => {
            if let Some(path) = unused {
                eprintln!(
                    "note: the repository has a policy of its own, so {} is not used",
                    path.display()
                );
            }
            policy::fetch(&repository).await?
        }
    };
    if policy.ignores(&arguments.tag) || policy.publish == Publish::Never {
        eprintln!(
            "The policy rules out publishing {}: see its `publish` and `tag.ignore`.",
            arguments.tag
        );
        return Ok(Exit::Fails);
    }

    progress::narrate();
    let mut errand =
        Errand::begin(access.services, (repository, about, policy), &arguments.tag).await?;
    let plan = if arguments.dry_run {
        errand.preview().await?
    } else {
        see_through(&mut errand, Patience::new(arguments.wait)).await?;
        Vec::new()
    };
    let (exit, outcome) = conclude(&errand.record, &plan);
    match &errand.record.report {
        Some(report) => output::print(arguments.format, report, Some(&outcome))?,
        None => eprintln!("{}", outcome.message),
    }
    Ok(exit)
}

/// Goes on until the release is published or stopped, or the time is up. An outage at GitHub does not end the wait.
async fn see_through(errand: &mut Errand, mut patience: Patience) -> anyhow::Result<()> {
    let until = |time: Timestamp| {
        Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default()
    };
    let mut second_looks = 0..SECOND_LOOKS;
    loop {
        let result = errand.advance().await;
        let record = &errand.record;
        let (obstacle, pause) = match &result {
            _ if record
                .published
                .as_ref()
                .is_some_and(|published| published.verified) =>
            {
                return Ok(());
            }
            Ok((Rounds::CutShort, wake)) => ("The release has just changed.".into(), until(*wake)),
            Ok((Rounds::Settled, wake)) => match record.stall() {
                Some(stall)
                    if matches!(Standing::of(record), Standing::Waiting | Standing::Held) =>
                {
                    (
                        sentence(&stall.wait.what),
                        patience.interval().min(until(*wake)),
                    )
                }
                _ => return Ok(()),
            },
            Err(error) => match error.downcast_ref() {
                Some(Error::Unclear(_) | Error::Limited { .. }) => {
                    (format!("{error:#}"), patience.interval())
                }
                _ => return result.map(drop),
            },
        };
        let was_cut_short = !matches!(result, Ok((Rounds::Settled, _)));
        if patience.is_spent() && !(was_cut_short && second_looks.next().is_some()) {
            return result.map(drop);
        }
        patience
            .pause(&obstacle, errand.not_before().map_or(pause, until))
            .await;
    }
}

fn conclude(record: &Record, plan: &[Action]) -> (Exit, Outcome) {
    let (tag, state) = (&record.tag, Standing::of(record));
    let url = record
        .published
        .as_ref()
        .map(|published| published.url.clone())
        .or_else(|| record.draft.url.clone());
    let why = record.stall().map(|stall| {
        format!(
            " {} {}",
            sentence(&stall.wait.what),
            sentence(&stall.wait.how)
        )
    });
    let why = why.unwrap_or_default();
    let verdict = record.report.as_ref().map(|report| report.verdict);
    let (exit, message) = match state {
        Standing::Published => (
            Exit::Passes,
            format!(
                "{tag} is published: {}{why}",
                url.as_deref().unwrap_or_default()
            ),
        ),
        Standing::Broken => (
            Exit::Fails,
            format!("{tag} is published, and needs attention.{why}"),
        ),
        Standing::Abandoned => (
            Exit::Fails,
            format!("{tag} was abandoned on its checklist."),
        ),
        _ if plan.is_empty() => {
            let exit = if state == Standing::Stopped {
                Exit::Fails
            } else {
                Exit::NotReady
            };
            (exit, format!("{tag} is not published.{why}"))
        }
        _ => {
            let exit = match verdict {
                Some(Verdict::Fail) => Exit::Fails,
                Some(Verdict::Pass) if state != Standing::Held => Exit::Passes,
                _ => Exit::NotReady,
            };
            let held = if state == Standing::Held {
                " It is held, so it would not be published."
            } else {
                ""
            };
            (
                exit,
                format!("Nothing was written.{held} The next steps for {tag}:"),
            )
        }
    };
    let mut steps: Vec<_> = plan
        .iter()
        .filter(|_| record.is_open())
        .map(Action::to_string)
        .collect();
    if !steps.is_empty() && !matches!(plan.last(), Some(Action::Publish(_))) {
        steps.push("look again, and publish the release once nothing is waited for".into());
    }
    (
        exit,
        Outcome {
            state,
            url,
            message,
            plan: steps,
        },
    )
}
