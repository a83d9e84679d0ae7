//! Drawing the line between history and the bot's own time.

use std::collections::BTreeSet;

use jiff::Timestamp;
use undraft_policies::{Tag, policy};
use undraft_workflows::{
    checklist,
    github::{Maker, Release},
    handover::Handover,
    release::{Age, Origin},
    repository::Baseline,
};

use super::pass::Pass;
use crate::{
    github::{self, Optional, Repository, Tags},
    reconcile::Reconciler,
};

/// Does nothing unless this is the first time that a policy file is read.
pub(super) async fn draw_baseline(pass: &mut Pass<'_>, tags: &Tags) -> anyhow::Result<()> {
    let Pass {
        repository,
        claim,
        journal,
        ..
    } = pass;
    if journal.repository_state.baseline().is_some() {
        return Ok(());
    }
    let now = repository.now();
    let releases = repository.releases().await?;
    let baseline = match journal.repository_state.without_policy() {
        None => Baseline::new(now, tags.versions(), &releases, None),
        Some(last) => {
            // The policy arrived after the last look, and no later than the newest commit.
            let head = repository.head(&claim.about.default_branch).await?;
            let merged = repository.committed_at(&head).await?.min(now).max(last.at);
            let mut old = BTreeSet::new();
            for tag in tags.versions() {
                if last.tags.contains(&tag)
                    || !follows_the_policy(repository, tags, &tag, merged).await?
                {
                    old.insert(tag);
                }
            }
            Baseline::new(merged, old, &releases, Some(last.at))
        }
    };
    journal.repository_state.start_managing(baseline);
    journal.save().await
}

async fn follows_the_policy(
    repository: &Repository,
    tags: &Tags,
    tag: &Tag,
    merged: Timestamp,
) -> github::Result<bool> {
    if repository
        .tagged_at(tags, tag)
        .await?
        .is_some_and(|date| date > merged)
    {
        return Ok(true);
    }
    let Some(commit) = repository.commit_of(tags, tag).await? else {
        return Ok(false);
    };
    Ok(repository.file_at(policy::PATH, &commit).await?.is_some())
}

/// Begins, as dormant, the releases that were left unfinished before the bot's time.
pub(super) async fn list_unfinished(
    reconciler: &mut Reconciler<'_>,
    tags: &Tags,
) -> anyhow::Result<()> {
    let Reconciler {
        project, journal, ..
    } = reconciler;
    let Some(baseline) = journal
        .repository_state
        .baseline()
        .filter(|baseline| !baseline.history_listed)
    else {
        return Ok(());
    };
    let releases = project.repository.releases().await?;
    let mut found = Vec::new();
    for (tag, commit) in baseline.interrupted(&project.policy, &releases) {
        found.push((tag, commit, Origin::TagLast));
    }
    let mut unfinished = baseline.unfinished(&project.policy, &releases);
    let outdated = published_unnoticed(&project.repository, &releases).await;
    unfinished.extend(outdated.unless_refused()?.unwrap_or_default());
    for tag in unfinished {
        if let Some(commit) = project.repository.commit_of(tags, &tag).await? {
            found.push((tag, commit, Origin::Tag));
        }
    }

    for (tag, commit, origin) in found {
        if journal.find(&tag).await?.is_none() {
            let release =
                journal
                    .repository_state
                    .begin(tag, commit, origin, Age::OldRelease, project.now());
            journal.put(&release).await?;
        }
    }
    journal.repository_state.history_listed();
    journal.save().await
}

/// The published releases whose status still says that they wait, as a lost database can leave it.
async fn published_unnoticed(
    repository: &Repository,
    releases: &[Release],
) -> github::Result<Vec<Tag>> {
    let published: BTreeSet<_> = releases
        .iter()
        .filter(|release| !release.is_draft())
        .map(|release| &release.tag)
        .collect();
    if published.is_empty() {
        return Ok(Vec::new());
    }

    let mut unnoticed = Vec::new();
    for issue in repository.our_issues().await? {
        let Some(tag) = checklist::version_in(&issue.title) else {
            continue;
        };
        if !issue.open || !published.contains(&tag) {
            continue;
        }
        let comments = repository.comments_on(issue.number).await?;
        let status = comments
            .iter()
            .filter(|posted| posted.maker == Maker::Us)
            .find_map(|posted| Handover::read(&posted.comment.body, &tag));
        if status.is_some_and(|status| status.is_open()) {
            unnoticed.push(tag);
        }
    }
    Ok(unnoticed)
}
