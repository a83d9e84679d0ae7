//! Everything about one release.

use undraft_policies::{
    Facts, Tag,
    facts::{CopyState, Files, Hosted, Run, TagState},
};
use undraft_workflows::{
    Record, Situation, drafts,
    record::Origin,
    situation::{Checklist, Release, Upload},
};

use super::{Workbench, build, checklist, companions, files, owners, promotion, published};
use crate::{
    github::{self, Repository, Tags},
    services::Project,
};

/// A repository's tags and releases.
#[derive(Clone, Default)]
pub(crate) struct Listing {
    pub(crate) tags: Tags,
    pub(crate) releases: Vec<Release>,
}

impl Listing {
    pub(crate) async fn read(repository: &Repository) -> github::Result<Self> {
        // In this order, because publishing by hand can make the tag.
        let releases = repository.releases().await?;
        Ok(Self {
            releases,
            tags: repository.tags().await?,
        })
    }

    pub(crate) fn published(&self) -> impl Iterator<Item = &Release> {
        self.releases
            .iter()
            .filter(|release| release.published.is_some())
    }

    /// The published release that users of `tag` come from.
    pub(super) fn before(&self, tag: &Tag) -> Option<&Release> {
        let previous = tag.previous(self.published().map(|release| &release.tag))?;
        self.published().find(|release| release.tag == *previous)
    }

    /// The tag and the files of [`Self::before`].
    pub(super) async fn previous(
        &self,
        project: &Project<'_>,
        tag: &Tag,
    ) -> anyhow::Result<Option<(Tag, Files)>> {
        let Some(release) = self.before(tag) else {
            return Ok(None);
        };
        // Its download counts change all day, and its files do not.
        let uploads = project
            .repository
            .within(jiff::SignedDuration::from_hours(24))
            .uploads(release.id)
            .await?;
        Ok(Some((
            release.tag.clone(),
            published::read(project, &uploads).await?,
        )))
    }
}

pub(crate) async fn situation(
    project: &Project<'_>,
    listing: &Listing,
    record: &mut Record,
    workbench: &mut Workbench,
) -> anyhow::Result<Situation> {
    let mut situation = on_github(project, listing, record).await?;
    situation.checklist = checklist::find(project, record).await?;
    situation.approvers = owners::authority(
        &project.repository.within(owners::NAMES_LIFETIME),
        &project.policy,
    )
    .await?
    .approvers();
    if record.origin == Origin::TagLast && !record.build.branch_removed {
        situation.staging_branch = project
            .repository
            .branch(&record.tag.fill(&project.policy.build.staging_branch))
            .await?;
    }
    if record.needs_gates() {
        let mut facts = facts(project, listing, record, workbench, &mut situation).await?;
        look_up(project, &mut facts).await;
        situation.facts = Some(facts);
    }
    promotion::observe(project, record, &mut situation).await;
    situation.now = project.now();
    Ok(situation)
}

/// Asks the registries and the companions' repositories what the other facts make it necessary to know.
pub(crate) async fn look_up(project: &Project<'_>, facts: &mut Facts) {
    let wanted = undraft_policies::wanted(&project.policy, facts);
    let mut lookups = project.registries().look_up(&wanted).await;
    let waiter = (project.about.name.clone(), facts.tag.clone());
    lookups.companions =
        companions::look_up(&project.repository.github, Some(&waiter), &wanted).await;
    facts.lookups = Some(lookups);
}

/// The facts of a release or draft that nobody keeps a record of, before [`look_up`]. Nothing when there is neither
/// it nor its tag.
pub(crate) async fn hosted_facts(
    project: &Project<'_>,
    listing: &Listing,
    tag: &Tag,
) -> anyhow::Result<Option<Facts>> {
    let aimed_at = listing
        .releases
        .iter()
        .filter(|draft| draft.tag == *tag)
        .find_map(|draft| draft.target.parse().ok());
    let (commit, origin) = match (
        project.repository.commit_of(&listing.tags, tag).await?,
        aimed_at,
    ) {
        (Some(commit), _) => (commit, Origin::Tag),
        (None, Some(commit)) => (commit, Origin::TagLast),
        (None, None) => return Ok(None),
    };
    let mut record = Record::inherited(tag.clone(), commit, origin, project.now());
    let mut situation = on_github(project, listing, &record).await?;
    situation.facts = Some(
        facts(
            project,
            listing,
            &mut record,
            &mut Workbench::default(),
            &mut situation,
        )
        .await?,
    );
    undraft_workflows::remember(&mut record, &mut situation);
    Ok(situation.facts)
}

/// The release and its assets, and nothing else yet.
async fn on_github(
    project: &Project<'_>,
    listing: &Listing,
    record: &Record,
) -> github::Result<Situation> {
    let releases = releases_of(project, listing, record).await?;
    let release = drafts::choose(record, &releases).cloned();
    let uploads = match &release {
        Some(release) => project.repository.uploads(release.id).await?,
        None => Vec::new(),
    };
    Ok(Situation {
        now: project.now(),
        repository: project.about.name.clone(),
        facts: None,
        release,
        releases,
        uploads,
        artifact_files: None,
        tag_names: listing.tags.names(),
        staging_branch: None,
        delivery: None,
        checklist: Checklist::Unavailable,
        approvers: Vec::new(),
    })
}

/// The list lags behind writes, so the release that we know of is read by id whenever the list may be wrong.
async fn releases_of(
    project: &Project<'_>,
    listing: &Listing,
    record: &Record,
) -> github::Result<Vec<Release>> {
    let mut releases: Vec<_> = listing
        .releases
        .iter()
        .filter(|release| release.tag == record.tag)
        .cloned()
        .collect();
    if let Some(id) = record.draft.id {
        let listed = releases.iter().find(|release| release.id == id);
        let may_be_public = record.draft.publishing || record.published.is_some();
        if listed.is_none_or(|listed| may_be_public && listed.published.is_none()) {
            releases.retain(|release| release.id != id);
            releases.extend(
                project
                    .repository
                    .release(id)
                    .await?
                    .filter(|release| release.tag == record.tag),
            );
        }
    }
    Ok(releases)
}

async fn facts(
    project: &Project<'_>,
    listing: &Listing,
    record: &mut Record,
    workbench: &mut Workbench,
    situation: &mut Situation,
) -> anyhow::Result<Facts> {
    let Project {
        policy, repository, ..
    } = project;
    let mut facts = Facts::new(
        record.tag.clone(),
        files::read(project, &mut situation.uploads).await?,
    );
    facts.previous = listing.previous(project, &record.tag).await?;

    let run = build::trusted_run(project, record).await?;
    let is_draft = situation
        .release
        .as_ref()
        .is_none_or(|release| release.published.is_none());
    let artifact_files = match &run {
        Some(run) if is_draft && !record.is_dormant() => {
            workbench.files(project, record, run).await?
        }
        _ => None,
    };
    let copy = match &artifact_files {
        Some(Err(reason)) => CopyState::Impossible(reason.clone()),
        Some(Ok(files))
            if !files
                .keys()
                .all(|name| is_uploaded(name, &situation.uploads)) =>
        {
            CopyState::Pending
        }
        _ => CopyState::Done,
    };
    situation.artifact_files = artifact_files.and_then(Result::ok);

    facts.tags = listing.tags.versions();
    facts.hosted = Some(Hosted {
        now: project.now(),
        pinned: record.commit.clone(),
        tag: tag_state(repository, &listing.tags, record).await?,
        draft: drafts::state(&record.tag, &situation.releases),
        run: run.map(|run| Run {
            id: run.id,
            url: run.url,
            outcome: run.outcome,
        }),
        checks: if policy.build.checks.is_empty() {
            Vec::new()
        } else {
            repository.checks(&record.commit).await?
        },
        copy,
        assets_changed: None,
    });
    Ok(facts)
}

fn is_uploaded(name: &str, uploads: &[Upload]) -> bool {
    uploads
        .iter()
        .any(|upload| upload.finished && upload.name.eq_ignore_ascii_case(name))
}

async fn tag_state(
    repository: &Repository,
    tags: &Tags,
    record: &Record,
) -> github::Result<TagState> {
    Ok(match repository.commit_of(tags, &record.tag).await? {
        Some(commit) => TagState::At(commit),
        None if record.tagged.is_none() => TagState::NotYet,
        None => TagState::Gone,
    })
}
