//! Looking up what a first policy is made from.

use anyhow::Context;
use futures_util::{StreamExt, future::try_join_all, stream};
use undraft_policies::{
    CommitSha, Fact, Facts, Policy, Tag,
    promotion::Route,
    starter::{Evidence, Tree},
};

use super::checkout::Checkout;
use crate::{
    cli::access::Access,
    github::Repository,
    observe::{self, Listing},
    services::Project,
};

const LOOKUPS_AT_ONCE: usize = 8;

/// Where a project's files are read.
pub(super) enum Source<'a> {
    Checkout(&'a Checkout),
    Hosted(&'a Repository, CommitSha),
}

impl Source<'_> {
    /// Reads the files that the evidence asks for, until it asks for no more.
    pub(super) async fn read_into(&self, evidence: &mut Evidence) -> anyhow::Result<()> {
        evidence.tree = Tree::new(self.paths().await?);
        loop {
            let unread = evidence.unread();
            if unread.is_empty() {
                return Ok(());
            }
            let texts = try_join_all(unread.iter().map(|path| self.text(path))).await?;
            for (path, text) in unread.into_iter().zip(texts) {
                evidence.tree.insert(path, text);
            }
        }
    }

    async fn paths(&self) -> anyhow::Result<Vec<String>> {
        match self {
            Self::Checkout(checkout) => Ok(checkout.paths()),
            Self::Hosted(repository, commit) => repository.paths_at(commit).await?.context(
                "GitHub does not list so many files; run `undraft init` in a checkout instead",
            ),
        }
    }

    async fn text(&self, path: &str) -> anyhow::Result<String> {
        match self {
            Self::Checkout(checkout) => checkout.text(path),
            Self::Hosted(repository, commit) => {
                let text = repository.file_at(path, commit).await?;
                Ok(text.unwrap_or_default().to_string())
            }
        }
    }
}

/// The highest stable release, or else the highest pre-release.
pub(super) fn last_release(listing: &Listing) -> Option<&Tag> {
    listing
        .published()
        .map(|release| &release.tag)
        .max_by_key(|tag| (!tag.is_prerelease(), *tag))
}

pub(super) async fn hosted_release(
    project: &Project<'_>,
    listing: &Listing,
    tag: &Tag,
) -> anyhow::Result<Facts> {
    observe::hosted_facts(project, listing, tag)
        .await?
        .with_context(|| format!("{} has no tag {tag}", project.about.name))
}

/// Asks the registries for the images' platforms, and for the charts that there may be.
pub(super) async fn ask_registries(access: &Access, evidence: &mut Evidence) {
    let images = evidence.images();
    let references = images.iter().cloned().chain(evidence.possible_charts());
    let registries = &access.services.registries;
    let answers: Vec<_> = stream::iter(references)
        .map(async |reference| (registries.image(&reference).await, reference))
        .buffered(LOOKUPS_AT_ONCE)
        .collect()
        .await;
    for (answer, reference) in answers {
        if let Fact::Present(found) = answer {
            evidence.found.insert(reference, found);
        } else if images.contains(&reference) {
            eprintln!(
                "note: cannot read {reference}, so its platforms are left for you to fill in"
            );
        }
    }
}

/// The project whose manifest leads to the promoted image. The policy says so when none was found.
pub(super) async fn promoter_project(access: &Access, evidence: &Evidence) -> Option<String> {
    let image = evidence.promoted_image()?.name();
    for project in evidence.possible_projects() {
        let policy = Policy::parse(&format!("promotion: {{project: \"{project}\"}}")).ok()?;
        let promotion = policy.promotion?;
        let (manifests, _) = access.repository(&promotion.repository()).await.ok()?;
        let manifest = manifests.file(&promotion.manifest_path()).await.ok()?;
        let route = Route::parse(&manifest.unwrap_or_default());
        if route.is_ok_and(|route| route.name_of(&image).is_some()) {
            return Some(project);
        }
    }
    None
}
