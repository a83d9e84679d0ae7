//! `undraft promote`

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use undraft_policies::{
    Fact, Policy, Tag,
    promotion::{Candidate, ImageList, Reason, Route, Set},
};
use undraft_workflows::promotion::change::{self, Addition, ChangeError};

use super::{
    Exit,
    access::{Access, Mirrors},
    policy,
    terminal::printable,
};
use crate::registry::Registries;

/// Print the change to the image promoter's images.yaml that promotes a version
#[derive(clap::Args)]
#[command(after_help = "Example, in a checkout of kubernetes/k8s.io:
  undraft promote --tag v0.10.2 --write \\
    --images registry.k8s.io/images/k8s-staging-capi-openstack/images.yaml \\
    --manifest registry.k8s.io/manifests/k8s-staging-capi-openstack/promoter-manifest.yaml")]
pub(super) struct Arguments {
    /// The version to promote. Give it several times for several versions in one change
    #[arg(long = "tag", value_name = "TAG", required = true)]
    tags: Vec<Tag>,
    /// The project's images.yaml
    #[arg(long, value_name = "FILE")]
    images: PathBuf,
    /// The project's promoter-manifest.yaml
    #[arg(long, value_name = "FILE")]
    manifest: PathBuf,
    /// Promote this policy's images and charts too, and check their platforms
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    #[command(flatten)]
    mirrors: Mirrors,
    /// Change the file too
    #[arg(long)]
    write: bool,
}

pub(super) async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let before = read(&arguments.images)?;
    let list = ImageList::parse(&before)
        .map_err(|fault| anyhow!("{}: {fault}", arguments.images.display()))?;
    let route = Route::parse(&read(&arguments.manifest)?)
        .map_err(|fault| anyhow!("{}: {fault}", arguments.manifest.display()))?;
    let policy = arguments
        .policy
        .as_deref()
        .map(policy::load)
        .transpose()?
        .unwrap_or_default();
    anyhow::ensure!(
        policy.images.is_empty()
            || policy
                .images
                .iter()
                .any(|own| route.name_of(&own.name).is_some()),
        "none of the policy's images is under {}, where this manifest promotes to",
        printable(&route.production)
    );
    let registries = Access::new(&arguments.mirrors)?.services.registries;

    let mut additions = Vec::new();
    for tag in &arguments.tags {
        match pin(&registries, &policy, &route, &list, tag).await {
            Ok(pinned) => additions.extend(pinned),
            Err((exit, reason)) => return Ok(stop(exit, &reason)),
        }
    }
    let after = match change::apply(&before, &additions) {
        Err(spent @ ChangeError::Spent { .. }) => return Ok(stop(Exit::Fails, &spent.to_string())),
        after => after?,
    };
    for line in &list.malformed {
        warn(&format!("{}: {line}", arguments.images.display()));
    }
    if after == before {
        return Ok(stop(
            Exit::Passes,
            "images.yaml already promotes these digests",
        ));
    }
    if arguments.write {
        replace(&arguments.images, &after)
            .with_context(|| format!("cannot write {}", arguments.images.display()))?;
    }
    let path = arguments.images.to_string_lossy();
    std::io::stdout().write_all(
        change::diff(
            path.trim_start_matches("./").trim_start_matches('/'),
            &before,
            &after,
        )
        .as_bytes(),
    )?;
    Ok(Exit::Passes)
}

/// Why there is no change to print.
type Refusal = (Exit, String);

async fn pin(
    registries: &Registries,
    policy: &Policy,
    route: &Route,
    list: &ImageList,
    tag: &Tag,
) -> Result<Vec<Addition>, Refusal> {
    let mut set = Set::of(policy, route, list, tag, &[]);
    look_up(registries, &mut set.members).await?;
    if set.needs_others() {
        look_up(registries, &mut set.others).await?;
        set.members.append(&mut set.others);
    }
    let images = set.members;

    // No release works without the policy's images, so their absence is no mere warning.
    let is_required = |image: &Candidate| {
        let mut own = policy.images.iter();
        own.any(|own| own.reference(tag).as_ref() == Some(&image.destination))
    };
    let absent: Vec<_> = images.iter().filter(|image| image.is_absent()).collect();
    if let Some(image) = absent.iter().find(|image| is_required(image)) {
        let reason = format!("{} is not in staging yet", image.source);
        return Err((Exit::NotReady, reason));
    }
    if absent.len() == images.len() {
        let mut reason = format!("{} has no image of {tag} yet", route.staging);
        if list.images.is_empty() {
            reason.push_str("; images.yaml names none, so name them with --policy");
        }
        return Err((Exit::NotReady, reason));
    }

    let additions = images.iter().filter_map(addition).collect();
    for image in absent {
        let why = match &image.reason {
            Reason::Named => "the policy names it".into(),
            Reason::Like(_) if image.has_twin_in(&images) => continue,
            Reason::Like(previous) => format!("it was promoted with {previous}"),
            Reason::Listed => continue,
        };
        let source = &image.source;
        warn(&format!(
            "{source} is not in staging and is left out, although {why}"
        ));
    }
    Ok(additions)
}

async fn look_up(registries: &Registries, images: &mut [Candidate]) -> Result<(), Refusal> {
    for image in images {
        image.staging = registries.image(&image.source).await;
        let source = &image.source;
        if let Some(flaw) = image.staging_flaw() {
            let reason = format!("{source} {flaw}; fix the image build first");
            return Err((Exit::Fails, reason));
        }
        if let Fact::Unknown(reason) = &image.staging {
            return Err((Exit::NotReady, format!("cannot look up {source}: {reason}")));
        }
    }
    Ok(())
}

/// Says what is promoted, if staging has the image.
fn addition(image: &Candidate) -> Option<Addition> {
    let built = image.staging.present()?;
    let kind = match built.chart {
        Some(_) => "chart".into(),
        None => built.platforms().join(", "),
    };
    eprintln!(
        "{} ({}) -> {}",
        image.source,
        printable(&kind),
        image.destination
    );
    Some(Addition {
        image: image.name.clone(),
        tag: image.tag.clone(),
        digest: built.digest.clone(),
    })
}

fn warn(warning: &str) {
    eprintln!("warning: {}", printable(warning));
}

fn stop(exit: Exit, reason: &str) -> Exit {
    eprintln!("{}", printable(reason));
    exit
}

fn read(path: &Path) -> anyhow::Result<String> {
    std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// A failure halfway leaves the old file whole.
fn replace(path: &Path, text: &str) -> anyhow::Result<()> {
    let path = path.canonicalize()?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().context("it has no folder")?)?;
    file.write_all(text.as_bytes())?;
    file.as_file()
        .set_permissions(path.metadata()?.permissions())?;
    file.persist(path)?;
    Ok(())
}
