//! `undraft init`

mod checkout;
mod evidence;

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Context;
use undraft_policies::{
    Facts, Policy, Report, RepositoryName, Tag, Verdict, evaluate,
    policy::PATH,
    starter::{Evidence, Proposal},
};

use self::{checkout::Checkout, evidence::Source};
use super::{
    Exit,
    access::{Access, Mirrors},
    terminal,
};
use crate::{
    observe::{self, Listing, folder},
    services::Project,
};

const EXAMPLES: &str = "\
Examples:
  undraft init
  undraft init kubernetes-sigs/cluster-api-provider-openstack --output -
  undraft init --dir out --tag v0.11.0 --offline

GitHub is read with GITHUB_TOKEN and GITHUB_API_URL. No file is overwritten.";

/// Write a first policy from the last release and the workflows, and try it on that release
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// The repository to read from GitHub [default: this checkout, and the releases of its remote]
    #[arg(value_name = "OWNER/REPO", conflicts_with = "offline")]
    repository: Option<RepositoryName>,
    /// Learn from a folder of release files instead of a published release
    #[arg(long, requires = "tag")]
    dir: Option<PathBuf>,
    /// The release to learn from [default: the highest stable one]
    #[arg(long)]
    tag: Option<Tag>,
    /// Ask neither GitHub nor the registries
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    mirrors: Mirrors,
    /// Where to write it, or - for standard output [default: .github/undraft.yaml in a checkout
    /// of the repository, and standard output elsewhere]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// The repository on GitHub, when it is asked.
struct Hosted<'a> {
    project: Project<'a>,
    listing: Listing,
}

pub(super) async fn run(arguments: &Arguments) -> anyhow::Result<Exit> {
    let here = std::env::current_dir()?;
    let checkout = Checkout::around(&here);
    let output = destination(arguments, &checkout, &here);
    if let Some(path) = &output {
        anyhow::ensure!(
            !path.exists(),
            "{} exists and is left alone; give `--output -` to compare with a new one",
            path.display()
        );
    }

    let access = Access::new(&arguments.mirrors)?;
    let hosted = hosted(arguments, &access, &checkout).await?;
    let evidence = gather(arguments, &access, &checkout, hosted.as_ref()).await?;
    let proposal = evidence.proposal();
    let text = &proposal.policy;
    let policy = Policy::parse(text).with_context(|| {
        format!("what was found makes no valid policy; correct it by hand:\n{text}")
    })?;
    let report = match evidence.release {
        Some(facts) => Some(verify(arguments, &access, hosted, policy, facts).await?),
        None => None,
    };

    match &output {
        Some(path) => write(path, text)?,
        None => terminal::print(text)?,
    }
    explain(&proposal, report.as_ref());
    if let Some(path) = &output {
        let name = evidence.repository.as_ref();
        let command = next_command(arguments, name, report.as_ref(), path);
        eprintln!(
            "Wrote {}. Read it, and merge it to the default branch. After a change, run:\n  {command}",
            path.display()
        );
    } else if let (None, Some(name)) = (&arguments.output, &arguments.repository) {
        eprintln!(
            "This is no checkout of {name}, so no file was written. The policy belongs in {PATH} \
             on its default branch."
        );
    }
    Ok(Exit::Passes)
}

/// Nothing for standard output.
fn destination(arguments: &Arguments, checkout: &Checkout, here: &Path) -> Option<PathBuf> {
    match (&arguments.output, &arguments.repository) {
        (Some(path), _) if path == Path::new("-") => None,
        (Some(path), _) => Some(path.clone()),
        (None, Some(name)) if !checkout.is_of(name) => None,
        (None, _) if checkout.root == here => Some(PATH.into()),
        (None, _) => Some(checkout.root.join(PATH)),
    }
}

async fn hosted<'a>(
    arguments: &Arguments,
    access: &'a Access,
    checkout: &Checkout,
) -> anyhow::Result<Option<Hosted<'a>>> {
    let name = match &arguments.repository {
        Some(name) => Some(name.clone()),
        None if arguments.offline || arguments.dir.is_some() => None,
        None => checkout.followed(&access.api),
    };
    let Some(name) = name else {
        return Ok(None);
    };
    let project = access
        .project(&name, Some(Policy::default()))
        .await
        .context("cannot look for the last release")?;
    let listing = Listing::read(&project.repository).await?;
    Ok(Some(Hosted { project, listing }))
}

async fn gather(
    arguments: &Arguments,
    access: &Access,
    checkout: &Checkout,
    hosted: Option<&Hosted<'_>>,
) -> anyhow::Result<Evidence> {
    let mut evidence = Evidence::default();
    let mut source = Source::Checkout(checkout);
    if let (Some(path), Some(tag)) = (&arguments.dir, &arguments.tag) {
        evidence.release = Some(Facts::new(tag.clone(), folder::files(path)?));
    }
    if let Some(Hosted { project, listing }) = hosted {
        evidence.repository = Some(project.about.name.clone());
        evidence.tags = listing.tags.versions();
        evidence.released = Some(listing.published().map(|it| it.tag.clone()).collect());
        if evidence.release.is_none()
            && let Some(tag) = arguments.tag.as_ref().or(evidence::last_release(listing))
        {
            evidence.release = Some(evidence::hosted_release(project, listing, tag).await?);
        }
        if arguments.repository.is_some() {
            let repository = &project.repository;
            let head = repository.head(&project.about.default_branch).await?;
            source = Source::Hosted(repository, head);
        }
    } else {
        evidence.repository = checkout.followed(&access.api);
        evidence.tags = checkout.tags();
    }
    source.read_into(&mut evidence).await?;
    if !arguments.offline {
        evidence::ask_registries(access, &mut evidence).await;
        evidence.promoter_project = evidence::promoter_project(access, &evidence).await;
    }
    Ok(evidence)
}

/// What `undraft verify` says of the release under the new policy.
async fn verify(
    arguments: &Arguments,
    access: &Access,
    hosted: Option<Hosted<'_>>,
    policy: Policy,
    mut facts: Facts,
) -> anyhow::Result<Report> {
    if let (None, Some(mut hosted)) = (&arguments.dir, hosted) {
        // The policy decides which workflow run is looked for.
        hosted.project.policy = policy.clone();
        facts = evidence::hosted_release(&hosted.project, &hosted.listing, &facts.tag).await?;
        // Whether more uploads are coming says nothing about the policy.
        if let Some(state) = &mut facts.hosted {
            state.assets_changed = None;
        }
        observe::look_up(&hosted.project, &mut facts).await;
    } else if !arguments.offline {
        access.look_up(&policy, &mut facts).await;
    }
    Ok(evaluate(&policy, &facts))
}

fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| fs::File::create_new(path)?.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn explain(proposal: &Proposal, report: Option<&Report>) {
    if let Some(report) = report {
        let shown = terminal::report(report);
        anstream::eprintln!("The release {} under this policy:\n\n{shown}", report.tag);
        if report.verdict != Verdict::Pass {
            eprintln!(
                "warning: A release like this one would not be published. Mend the fault, or \
                 the policy if that is wrong."
            );
        }
    } else {
        eprintln!(
            "note: found no release to learn from; name one with OWNER/REPO, or with --dir and --tag"
        );
    }
    for warning in &proposal.warnings {
        eprintln!("warning: {}", terminal::printable(warning));
    }
    if let Some(reason) = &proposal.approval {
        eprintln!(
            "note: Each release will wait for an approver, because {}.",
            terminal::printable(reason)
        );
    }
}

/// The command that tries the policy in `path` again, as it was tried here.
fn next_command(
    arguments: &Arguments,
    name: Option<&RepositoryName>,
    report: Option<&Report>,
    path: &Path,
) -> String {
    let policy = path_word(path);
    let (place, tag) = match (&arguments.dir, name, report) {
        (Some(folder), _, Some(report)) => (format!("--dir {}", path_word(folder)), &report.tag),
        (None, Some(name), Some(report)) => (name.to_string(), &report.tag),
        _ => return format!("undraft policy check {policy}"),
    };
    let mut words = vec![format!(
        "undraft verify {place} --tag {tag} --policy {policy}"
    )];
    if arguments.offline {
        words.push("--offline".into());
    }
    for mirror in arguments.mirrors.as_written() {
        words.push(format!("--mirror {}", shell_word(&mirror)));
    }
    words.join(" ")
}

fn path_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.starts_with('-') {
        shell_word(&format!("./{text}"))
    } else {
        shell_word(&text)
    }
}

fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=+".contains(c);
    if text.chars().all(is_plain) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
