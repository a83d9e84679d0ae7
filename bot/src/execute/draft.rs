//! Writes to a draft. Each reads it again first, because a person may have edited or published it
//! meanwhile.

use std::path::Path;

use serde_json::Value;
use undraft_workflows::{
    github::{Release, Upload},
    outcome::Outcome,
};

use super::DONE;
use crate::{
    github::{Repository, Result},
    services::Project,
};

pub(super) async fn delete(repository: &Repository, spare: &Release) -> Result<Outcome> {
    let current = repository.release(spare.id).await?;
    if !current.is_some_and(|current| {
        is_same(&current, spare) && current.title == spare.title && current.uploads.is_empty()
    }) {
        return Ok(Outcome::Overtaken);
    }
    // The list of releases never shows an unfinished upload, so looking again would not help.
    if !repository.uploads(spare.id).await?.is_empty() {
        return Ok(Outcome::Refused("somebody is uploading to it".into()));
    }
    repository.delete_release(spare.id).await?;
    Ok(DONE)
}

pub(super) async fn edit(
    repository: &Repository,
    draft: &Release,
    fields: Value,
) -> Result<Outcome> {
    if !repository
        .release(draft.id)
        .await?
        .is_some_and(|current| is_same(&current, draft))
    {
        return Ok(Outcome::Overtaken);
    }
    repository.edit_release(draft, fields).await?;
    Ok(DONE)
}

pub(super) async fn upload(
    project: &Project<'_>,
    draft: &Release,
    name: &str,
    file: &Path,
) -> anyhow::Result<Outcome> {
    project.services.contents.learn(name, file).await?;
    if !is_still_draft(&project.repository, draft).await? {
        return Ok(Outcome::Overtaken);
    }
    project.repository.upload_asset(draft, name, file).await?;
    Ok(DONE)
}

pub(super) async fn delete_asset(
    repository: &Repository,
    draft: &Release,
    upload: &Upload,
) -> Result<Outcome> {
    if !is_still_draft(repository, draft).await? {
        return Ok(Outcome::Overtaken);
    }
    repository.delete_asset(upload.id).await?;
    Ok(DONE)
}

async fn is_still_draft(repository: &Repository, draft: &Release) -> Result<bool> {
    Ok(repository
        .release(draft.id)
        .await?
        .is_some_and(|current| current.is_draft()))
}

fn is_same(current: &Release, planned: &Release) -> bool {
    current.is_draft() && current.tag == planned.tag && current.notes == planned.notes
}
