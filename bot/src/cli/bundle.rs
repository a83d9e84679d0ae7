//! `undraft bundle`

use std::path::{Path, PathBuf};

use anyhow::Context;
use undraft_policies::{
    Digest, Fact, Facts, ImageReference, Policy, RepositoryName, Tag, Verdict,
    bundle::{self, Bundle, Label, Provider, ProviderType},
    evaluate, wanted,
};
use undraft_workflows::situation::Release;
use url::Url;

use super::{
    Exit,
    access::{Access, parse_mirror},
    policy,
    terminal::{self, BAD},
};
use crate::{
    observe::{self, Listing, companions, folder, published},
    registry::{Destination, Registries},
    services::Site,
};

const EXAMPLES: &str = "\
Examples:
  undraft bundle example/provider --tag v1.2.0 --name pond --namespace pond-system | kubectl apply --server-side -f -
  undraft bundle --dir out --tag v1.2.0 --name pond --namespace pond-system --provider provider.yaml \\
      --images images.txt --push registry.example/pond/bundle > configmap.yaml

Exit codes: 0 bundled, 1 the release fails or cannot fit, 2 wrong usage or a malfunction, 3 not ready.";

/// Print a verified release as a ConfigMap for cluster-api-operator
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("release").required(true))]
pub(super) struct Arguments {
    /// The repository whose published release to bundle
    #[arg(value_name = "OWNER/REPO", group = "release")]
    repository: Option<RepositoryName>,
    /// Bundle a folder of release files instead
    #[arg(long, group = "release")]
    dir: Option<PathBuf>,
    /// The release's tag, such as v1.2.3
    #[arg(long)]
    tag: Tag,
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
    /// The policy to apply [default: the repository's; none for a folder]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Look up no images, charts, signatures or companions. Their names are still checked
    #[arg(long)]
    offline: bool,
    /// Send a registry's requests to another address
    #[arg(long, value_name = "HOST=URL", value_parser = parse_mirror)]
    mirror: Vec<(String, Url)>,
}

enum Source<'a> {
    Folder(&'a Path),
    Published(Box<(Site<'a>, Release)>),
}

pub(super) async fn run(arguments: &Arguments) -> anyhow::Result<Exit> {
    let access = Access::new(&arguments.mirror)?;
    let (source, policy, facts) = read(arguments, &access).await?;
    let report = evaluate(&policy, &facts);
    if report.verdict != Verdict::Pass {
        anstream::eprint!("{}", terminal::report(&report));
        return Ok(if report.verdict == Verdict::Fail { Exit::Fails } else { Exit::NotReady });
    }

    let choice = bundle::choose(&policy, &facts, arguments.components.as_deref(), arguments.provider_type)
        .map_err(anyhow::Error::msg)?;
    let provider_type = choice
        .provider_type
        .with_context(|| format!("{} does not tell the provider's type. Give --type", choice.file))?;
    let provider = Provider::new(provider_type, arguments.name.clone(), arguments.namespace.clone());
    let bundle = Bundle {
        provider: provider.map_err(anyhow::Error::msg)?,
        tag: arguments.tag.clone(),
        metadata: source.verified_text(&facts, "metadata.yaml").await?,
        components: source.verified_text(&facts, &choice.file).await?,
    };
    // The operator keeps even an OCI artifact in a ConfigMap, so this holds for both forms.
    let config_map = match bundle.config_map() {
        Ok(config_map) => config_map,
        Err(reason) => {
            anstream::eprintln!("{BAD}error{BAD:#}: {reason}, so cluster-api-operator cannot install it");
            return Ok(Exit::Fails);
        }
    };

    let registries = &access.services.registries;
    if let Some(path) = &arguments.images {
        write(path, &pinned(registries, &facts, &choice.images).await?)?;
    }
    if let Some(path) = &arguments.provider {
        write(path, &bundle.provider_resource(arguments.push.as_ref().map(Destination::to_string).as_deref()))?;
    }
    if let Some(destination) = &arguments.push {
        let pushed = registries.push(destination, &bundle.tag, &bundle.layers()).await;
        eprintln!("Pushed {}", pushed.with_context(|| format!("cannot push to {destination}"))?);
    }
    terminal::print(&config_map)?;
    let unchecked = if arguments.offline { " Offline, so no image was looked up." } else { "" };
    anstream::eprintln!("{}{unchecked}", terminal::verdict(&report));
    Ok(Exit::Passes)
}

async fn read<'a>(arguments: &'a Arguments, access: &'a Access) -> anyhow::Result<(Source<'a>, Policy, Facts)> {
    let (tag, policy) = (&arguments.tag, arguments.policy.as_deref().map(policy::load).transpose()?);
    if let Some(path) = &arguments.dir {
        let (policy, mut facts) = (policy.unwrap_or_default(), Facts::new(tag.clone(), folder::files(path)?));
        if !arguments.offline {
            let wanted = wanted(&policy, &facts);
            let mut lookups = access.services.registries.look_up(&wanted).await;
            lookups.companions = companions::look_up(&access.github()?, None, &wanted).await;
            facts.lookups = Some(lookups);
        }
        return Ok((Source::Folder(path), policy, facts));
    }
    let name = arguments.repository.as_ref().context("give OWNER/REPO or --dir")?;
    let site = access.site(name, policy).await?;
    let listing = Listing::read(&site.repository).await?;
    let release = listing.published().find(|release| release.tag == *tag);
    let release =
        release.with_context(|| format!("{name} has no published release {tag}. Bundle a draft's files with --dir"))?;
    let mut facts = published::facts(&site, &listing, release).await?;
    if !arguments.offline {
        observe::look_up(&site, &mut facts).await;
    }
    let policy = site.policy.clone();
    Ok((Source::Published(Box::new((site, release.clone()))), policy, facts))
}

impl Source<'_> {
    /// The gates keep only a summary, so the file is read again and held to the digest that they saw.
    async fn verified_text(&self, facts: &Facts, name: &str) -> anyhow::Result<String> {
        let bytes = match self {
            Self::Folder(path) => std::fs::read(path.join(name)).with_context(|| format!("cannot read {name}"))?,
            Self::Published(source) => {
                let (site, release) = &**source;
                let upload = published::upload(site, release, name).await?;
                published::download(site, &upload.with_context(|| format!("the release has no {name}"))?).await?.into()
            }
        };
        let verified = facts.files.get(name).and_then(|asset| asset.digest.as_ref());
        anyhow::ensure!(verified == Some(&Digest::of(&bytes)), "{name} changed while it was being checked");
        String::from_utf8(bytes).with_context(|| format!("{name} is not UTF-8"))
    }
}

/// With the digests that the gates saw, where they looked.
async fn pinned(registries: &Registries, facts: &Facts, images: &[String]) -> anyhow::Result<String> {
    let mut lines = Vec::new();
    for image in images {
        let reference: ImageReference = image.parse().context("cannot list the images")?;
        let seen = facts.lookups.as_ref().and_then(|lookups| lookups.images.get(&reference)?.present());
        let digest = match seen {
            Some(seen) => Fact::Present(seen.digest.clone()),
            None => registries.digest(&reference).await,
        };
        lines.push(match digest {
            Fact::Present(_) if reference.digest().is_some() => format!("{reference}\n"),
            Fact::Present(digest) => format!("{reference}@{digest}\n"),
            Fact::Absent => anyhow::bail!("cannot list the images: {reference} is not in its registry"),
            Fact::Unknown(reason) => anyhow::bail!("cannot look up {reference}: {reason}"),
        });
    }
    Ok(lines.concat())
}

fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}
