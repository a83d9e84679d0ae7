//! `undraft bundle`

use std::path::{Path, PathBuf};

use anyhow::Context;
use undraft_policies::{
    Digest, Fact, Facts, ImageReference, Policy, Verdict,
    bundle::{self, Bundle, Label, Provider, ProviderType},
    evaluate,
};
use undraft_workflows::github::Release;

use super::{
    Exit,
    access::Access,
    subject::{Place, Subject},
    terminal::{self, BAD},
};
use crate::{
    observe::{self, Listing, folder, published},
    registry::{Destination, Registries},
    services::Project,
};

const EXAMPLES: &str = "\
Examples:
  undraft bundle example/provider --tag v1.2.0 --name pond --namespace pond-system | kubectl apply --server-side -f -
  undraft bundle --dir out --tag v1.2.0 --name pond --namespace pond-system --provider provider.yaml \\
      --images images.txt --push registry.example/pond/bundle > configmap.yaml

Exit codes: 0 bundled, 1 the release fails or cannot fit, 2 wrong usage or a malfunction, 3 not ready.";

/// Verify a published release or a folder, and print it as a ConfigMap for cluster-api-operator
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    #[command(flatten)]
    subject: Subject,
    /// The provider's name in the management cluster
    #[arg(long)]
    name: Label,
    /// The provider's namespace
    #[arg(long)]
    namespace: Label,
    /// The provider's type, such as infrastructure or addon [default: from the components file's name]
    #[arg(long = "type", value_name = "TYPE")]
    provider_type: Option<ProviderType>,
    /// The components file, when the release has several of one type
    #[arg(long, value_name = "NAME")]
    components: Option<String>,
    /// Also write the provider resource that installs the bundle
    #[arg(long, value_name = "FILE")]
    provider: Option<PathBuf>,
    /// Also write the images with their digests, one a line, for mirroring
    #[arg(long, value_name = "FILE", conflicts_with = "offline")]
    images: Option<PathBuf>,
    /// Also publish the OCI artifact, as HOST/PATH, with the version as its tag unless one is given
    #[arg(long, value_name = "REFERENCE")]
    push: Option<Destination>,
}

enum Source<'a> {
    Folder(&'a Path),
    Published(Box<(Project<'a>, Release)>),
}

pub(super) async fn run(arguments: &Arguments) -> anyhow::Result<Exit> {
    let subject = &arguments.subject;
    let access = Access::new(&subject.mirrors)?;
    let (source, policy, facts) = read(subject, &access).await?;
    let report = evaluate(&policy, &facts);
    if report.verdict != Verdict::Pass {
        anstream::eprint!("{}", terminal::report(&report));
        return Ok(report.verdict.into());
    }

    let choice = bundle::choose(
        &policy,
        &facts,
        arguments.components.as_deref(),
        arguments.provider_type,
    )
    .map_err(anyhow::Error::msg)?;
    let provider_type = choice.provider_type.with_context(|| {
        format!(
            "{} does not tell the provider's type. Give --type",
            choice.file
        )
    })?;
    let provider = Provider::new(
        provider_type,
        arguments.name.clone(),
        arguments.namespace.clone(),
    );
    let bundle = Bundle {
        provider: provider.map_err(anyhow::Error::msg)?,
        tag: subject.tag.clone(),
        metadata: source.verified_text(&facts, "metadata.yaml").await?,
        components: source.verified_text(&facts, &choice.file).await?,
    };
    // The operator keeps even an OCI artifact in a ConfigMap, so this holds for both forms.
    let config_map = match bundle.config_map() {
        Ok(config_map) => config_map,
        Err(reason) => {
            anstream::eprintln!(
                "{BAD}error{BAD:#}: {reason}, so cluster-api-operator cannot install it"
            );
            return Ok(Exit::Fails);
        }
    };

    let registries = &access.services.registries;
    let mut files = Vec::new();
    if let Some(path) = &arguments.images {
        match pinned(registries, &facts, &choice.images).await? {
            Ok(lines) => files.push((path, lines)),
            Err(reason) => {
                eprintln!(
                    "The images cannot be listed yet: {}.",
                    terminal::printable(&reason)
                );
                return Ok(Exit::NotReady);
            }
        }
    }
    let oci = arguments.push.as_ref().map(Destination::to_string);
    files.extend(
        arguments
            .provider
            .iter()
            .map(|path| (path, bundle.provider_resource(oci.as_deref()))),
    );
    // First, so that no provider resource is left that names an artifact which is not there.
    if let Some(destination) = &arguments.push {
        let pushed = registries
            .push(destination, &bundle.tag, &bundle.layers())
            .await;
        eprintln!(
            "Pushed {}",
            pushed.with_context(|| format!("cannot push to {destination}"))?
        );
    }
    for (path, text) in files {
        std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    terminal::print(&config_map)?;
    let unchecked = if subject.offline {
        " Offline, so no image was looked up."
    } else {
        ""
    };
    anstream::eprintln!("{}{unchecked}", terminal::verdict(&report));
    Ok(Exit::Passes)
}

async fn read<'a>(
    subject: &'a Subject,
    access: &'a Access,
) -> anyhow::Result<(Source<'a>, Policy, Facts)> {
    let tag = &subject.tag;
    let policy = subject.policy()?;
    let name = match subject.place() {
        Place::Repository(name) => name,
        Place::Folder(path) => {
            let policy = policy.unwrap_or_default();
            let mut facts = Facts::new(tag.clone(), folder::files(path)?);
            if !subject.offline {
                access.look_up(&policy, &mut facts).await;
            }
            return Ok((Source::Folder(path), policy, facts));
        }
    };
    let project = access.project(name, policy).await?;
    let listing = Listing::read(&project.repository).await?;
    let release = listing.published().find(|release| release.tag == *tag);
    let release = release.with_context(|| {
        format!("{name} has no published release {tag}. Bundle a draft's files with --dir")
    })?;
    let mut facts = published::facts(&project, &listing, release).await?;
    if !subject.offline {
        observe::look_up(&project, &mut facts).await;
    }
    let policy = project.policy.clone();
    Ok((
        Source::Published(Box::new((project, release.clone()))),
        policy,
        facts,
    ))
}

impl Source<'_> {
    /// The gates keep only a summary, so the file is read again and held to the digest that they saw.
    async fn verified_text(&self, facts: &Facts, name: &str) -> anyhow::Result<String> {
        let bytes = match self {
            Self::Folder(path) => {
                std::fs::read(path.join(name)).with_context(|| format!("cannot read {name}"))?
            }
            Self::Published(source) => {
                let (project, release) = &**source;
                let upload = published::upload(project, release, name).await?;
                observe::download_publicly(
                    project,
                    &upload.with_context(|| format!("the release has no {name}"))?,
                )
                .await?
                .into()
            }
        };
        let verified = facts
            .files
            .get(name)
            .and_then(|asset| asset.digest.as_ref());
        anyhow::ensure!(
            verified == Some(&Digest::of(&bytes)),
            "{name} changed while it was being checked"
        );
        String::from_utf8(bytes).with_context(|| format!("{name} is not UTF-8"))
    }
}

/// With the digests that the gates saw, where they looked. The inner error is an image that may yet turn up.
async fn pinned(
    registries: &Registries,
    facts: &Facts,
    images: &[String],
) -> anyhow::Result<Result<String, String>> {
    let mut lines = Vec::new();
    for image in images {
        let reference: ImageReference = image.parse().context("cannot list the images")?;
        let seen = facts
            .lookups
            .as_ref()
            .and_then(|lookups| lookups.images.get(&reference)?.present());
        let digest = match seen {
            Some(seen) => Fact::Present(seen.digest.clone()),
            None => registries.digest(&reference).await,
        };
        lines.push(match digest {
            Fact::Present(_) if reference.digest().is_some() => format!("{reference}\n"),
            Fact::Present(digest) => format!("{reference}@{digest}\n"),
            Fact::Absent => return Ok(Err(format!("{reference} is not in its registry"))),
            Fact::Unknown(reason) => {
                return Ok(Err(format!("{reference} could not be looked up: {reason}")));
            }
        });
    }
    Ok(Ok(lines.concat()))
}
