//! Writes to a draft. Each reads it again first, because a person may have edited or published it meanwhile.

use http::StatusCode;
use serde_json::{Value, json};
use undraft_policies::{CommitSha, Digest, Tag};
use undraft_workflows::{
    Record, drafts,
    situation::{Release, Upload},
};

use super::Effect;
use crate::{github::Error, observe::Workbench, services::Project};

/// GitHub takes 125,000 characters.
const NOTES_LIMIT: usize = 124_000;

pub(super) async fn create(
    project: &Project<'_>,
    record: &mut Record,
    target: Option<&CommitSha>,
) -> anyhow::Result<()> {
    let draft = project.repository.create_draft(&record.tag, target).await?;
    (record.draft.id, record.draft.created) = (Some(draft.id), Some(draft.id));
    record.decisions.note(project.now(), "Drafted");
    Ok(())
}

pub(super) async fn delete(
    project: &Project<'_>,
    record: &Record,
    spare: &Release,
) -> anyhow::Result<Effect> {
    let Some(current) = project.repository.release(spare.id).await? else {
        return Ok(Effect::Overtaken);
    };
    if !drafts::is_untouched(record, &current) {
        return Ok(Effect::Overtaken);
    }
    // The list of releases never shows an unfinished upload, so looking again would not help.
    if !project.repository.uploads(spare.id).await?.is_empty() {
        return Err(Error::Refused {
            status: StatusCode::CONFLICT,
            message: "somebody is uploading to it".into(),
        }
        .into());
    }
    project.repository.delete_release(spare.id).await?;
    Ok(Effect::Done)
}

pub(super) async fn edit(
    project: &Project<'_>,
    draft: &Release,
    fields: Value,
) -> anyhow::Result<Effect> {
    if !is_unchanged(project, draft).await? {
        return Ok(Effect::Overtaken);
    }
    project.repository.edit_release(draft, fields).await?;
    Ok(Effect::Done)
}

pub(super) async fn choose_notes(
    project: &Project<'_>,
    record: &mut Record,
    previous: Option<&Tag>,
) -> anyhow::Result<Option<String>> {
    let from_file = notes_file(project, record).await?;
    record.draft.notes_generated = from_file.is_none();
    if from_file.is_some() {
        return Ok(from_file);
    }
    let target = record.tagged.is_none().then_some(&record.commit);
    let generated = project
        .repository
        .generate_notes(&record.tag, previous, target)
        .await?;
    Ok(Some(own(record, &generated)))
}

pub(super) async fn notes_file(
    project: &Project<'_>,
    record: &mut Record,
) -> anyhow::Result<Option<String>> {
    for pattern in project.policy.notes.patterns() {
        if let Some(text) = project
            .repository
            .file(&record.tag.fill(pattern))
            .await?
            .filter(|text| !text.trim().is_empty())
        {
            return Ok(Some(own(record, &text)));
        }
    }
    Ok(None)
}

pub(super) async fn write_notes(
    project: &Project<'_>,
    record: &mut Record,
    draft: &Release,
    notes: Option<String>,
    is_final: bool,
) -> anyhow::Result<Effect> {
    if let Some(notes) = notes.filter(|notes| *notes != draft.notes)
        && edit(project, draft, json!({ "body": notes })).await? == Effect::Overtaken
    {
        return Ok(Effect::Overtaken);
    }
    record.draft.notes_for = Some(draft.id);
    record.draft.notes_generated &= !is_final;
    Ok(Effect::Done)
}

pub(super) async fn upload(
    project: &Project<'_>,
    record: &mut Record,
    workbench: &mut Workbench,
    draft: &Release,
    name: &str,
) -> anyhow::Result<Effect> {
    let Some(file) = workbench.path(project, record, name).await? else {
        record.build.unpacked = None;
        return Ok(Effect::Overtaken);
    };
    project.services.contents.learn(name, &file).await?;
    if !is_draft(project, draft).await? {
        return Ok(Effect::Overtaken);
    }
    project.repository.upload_asset(draft, name, &file).await?;
    Ok(Effect::Done)
}

pub(super) async fn delete_asset(
    project: &Project<'_>,
    draft: &Release,
    upload: &Upload,
) -> anyhow::Result<Effect> {
    if !is_draft(project, draft).await? {
        return Ok(Effect::Overtaken);
    }
    project.repository.delete_asset(upload.id).await?;
    Ok(Effect::Done)
}

async fn is_draft(project: &Project<'_>, draft: &Release) -> Result<bool, Error> {
    Ok(project
        .repository
        .release(draft.id)
        .await?
        .is_some_and(|current| current.published.is_none()))
}

async fn is_unchanged(project: &Project<'_>, draft: &Release) -> Result<bool, Error> {
    let current = project.repository.release(draft.id).await?;
    Ok(current.is_some_and(|current| {
        current.published.is_none() && current.tag == draft.tag && current.notes == draft.notes
    }))
}

/// Fits notes to GitHub's limit, and remembers them as ours.
fn own(record: &mut Record, notes: &str) -> String {
    let notes = notes.trim_start_matches('\u{feff}').trim();
    let notes = match notes.char_indices().nth(NOTES_LIMIT) {
        Some((end, _)) => format!("{}\n\n(cut short)", &notes[..end]),
        None => notes.into(),
    };
    record
        .draft
        .notes_written
        .insert(Digest::of(notes.as_bytes()));
    notes
}
