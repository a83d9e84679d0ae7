//! `undraft promote`

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use undraft_policies::{
    Fact, Policy, Tag,
    promotion::{Candidate, ImageList, Route},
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
    /// Promote this policy's images, and check their platforms [default: those of images.yaml that staging has]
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

async fn pin(
    registries: &Registries,
    policy: &Policy,
    route: &Route,
    list: &ImageList,
    tag: &Tag,
) -> Result<Vec<Addition>, (Exit, String)> {
    let named = policy.images.iter().filter_map(|own| {
        let candidate =
            Candidate::new(route, route.name_of(&own.name)?, own.reference(tag)?.tag()?)?;
        Some(Candidate {
            platforms: own.platforms.clone(),
            ..candidate
        })
    });
    let named: Vec<_> = named.collect();
    let all_required = !named.is_empty();
    let usual = || {
        list.images
            .iter()
            .filter_map(|image| Candidate::new(route, &image.name, &tag.to_string()))
            .collect()
    };

    let mut additions = Vec::new();
    for mut image in if all_required { named } else { usual() } {
        image.staging = registries.image(&image.source).await;
        if let Some(flaw) = image.staging_flaw() {
            return Err((
                Exit::Fails,
                format!("{} {flaw}; fix the image build first", image.source),
            ));
        }
        match image.staging {
            Fact::Present(built) => {
                eprintln!(
                    "{} ({}) -> {}",
                    image.source,
                    printable(&built.platforms().join(", ")),
                    image.destination
                );
                additions.push(Addition {
                    image: image.name,
                    tag: image.tag,
                    digest: built.digest.clone(),
                });
            }
            Fact::Absent if all_required => {
                return Err((
                    Exit::NotReady,
                    format!("{} is not in staging yet", image.source),
                ));
            }
            Fact::Absent => {}
            Fact::Unknown(reason) => {
                return Err((
                    Exit::NotReady,
                    format!("cannot look up {}: {reason}", image.source),
                ));
            }
        }
    }
    if additions.is_empty() {
        let hint = if list.images.is_empty() {
            "; images.yaml names none, so name them with --policy"
        } else {
            ""
        };
        return Err((
            Exit::NotReady,
            format!("{} has no image of {tag} yet{hint}", route.staging),
        ));
    }
    Ok(additions)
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
