//! Writes that only inform: the status comment, check runs and the operator's chat.

use std::time::Duration;

use secrecy::ExposeSecret;
use undraft_policies::{CommitSha, Digest};
use undraft_workflows::{CheckRun, Record, record::Posted, wording};

use crate::{
    github::{Optional, Result},
    network,
    services::{Project, Services},
};

pub(super) async fn status(
    project: &Project<'_>,
    record: &mut Record,
    issue: u64,
    body: &str,
    known: Option<u64>,
) -> Result<()> {
    let repository = &project.repository;
    let edited = match known {
        Some(id) => repository
            .edit_comment(id, body)
            .await
            .optional()?
            .map(|()| id),
        None => None,
    };
    let id = match edited {
        Some(id) => id,
        None => match repository
            .our_comment(issue, &wording::status::marker(record))
            .await?
        {
            Some((id, shown)) if shown == body => id,
            Some((id, _)) => repository.edit_comment(id, body).await.map(|()| id)?,
            None => repository.comment(issue, body).await?,
        },
    };
    record.shown.status_comment = Some(Posted {
        id,
        content: Digest::of(body.as_bytes()),
    });
    Ok(())
}

pub(super) async fn check(
    project: &Project<'_>,
    record: &mut Record,
    check: &CheckRun,
    running: Option<u64>,
) -> Result<()> {
    let id = match running {
        Some(_) => {
            project
                .repository
                .write_check(&record.commit, check, running)
                .await?
        }
        None => ensure_check(project, &record.commit, check).await?,
    };
    record.shown.check_run = Some(Posted {
        id,
        content: check.content(),
    });
    record.shown.check_completed = check.conclusion.is_some();
    Ok(())
}

/// Makes a commit show this check run, and writes nothing if it does already.
pub(crate) async fn ensure_check(
    project: &Project<'_>,
    commit: &CommitSha,
    check: &CheckRun,
) -> Result<u64> {
    // Only an App can write check runs.
    let Some(app) = &project.services.app else {
        return Ok(0);
    };
    match project
        .repository
        .our_check(app.id, commit, &check.name)
        .await?
    {
        Some(shown) if shown.content == check.content().as_str() => Ok(shown.id),
        shown => {
            project
                .repository
                .write_check(
                    commit,
                    check,
                    shown.filter(|shown| !shown.completed).map(|shown| shown.id),
                )
                .await
        }
    }
}

/// A chat that is down must not hold up a release, so this is tried once.
pub(super) async fn chat(services: &Services, text: &str) {
    let Some(url) = &services.chat else { return };
    let request = services
        .http
        .post(url.expose_secret())
        .timeout(Duration::from_secs(5))
        .json(&serde_json::json!({ "text": text }));
    if let Err(error) = request
        .send()
        .await
        .and_then(reqwest::Response::error_for_status)
    {
        tracing::warn!("the chat webhook failed: {}", network::describe(error));
    }
}
