//! Carrying actions out. Each writes what the plan says, and notes in the record what it made.

mod downloads;
mod draft;
mod promotion;
mod show;

use serde_json::json;
pub(crate) use show::ensure_check;
use undraft_workflows::{Action, Publication, Record};

use crate::{github::Error, observe::Workbench, services::Project};

/// What came of an action that did not fail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect {
    Done,
    /// The plan was made for a world that has since changed, or that GitHub's lists do not show yet.
    Overtaken,
}

/// What [`prepare`] hands to [`perform`].
#[derive(Default)]
pub(crate) struct Prepared {
    notes: Option<String>,
    /// The comment or check run to edit.
    posted: Option<u64>,
}

/// Changes the record as it must be on disk before an action is sent, because the answer may never come.
pub(crate) async fn prepare(
    project: &Project<'_>,
    record: &mut Record,
    action: &Action,
) -> anyhow::Result<Prepared> {
    let mut prepared = Prepared::default();
    match action {
        Action::WriteNotes { previous, .. } => {
            prepared.notes = draft::choose_notes(project, record, previous.as_ref()).await?
        }
        Action::PreferNotesFile(_) => prepared.notes = draft::notes_file(project, record).await?,
        Action::Dispatch { .. } => record.build.dispatches.push(project.now()),
        Action::Publish(_) => record.draft.publishing = true,
        // These are forgotten until the write is known to be done, so that a second try looks first.
        Action::ShowStatus { .. } => {
            prepared.posted = record.shown.status_comment.take().map(|posted| posted.id)
        }
        Action::ShowCheck(_) => {
            prepared.posted = record
                .shown
                .check_run
                .take()
                .filter(|_| !record.shown.check_completed)
                .map(|run| run.id);
        }
        _ => {}
    }
    Ok(prepared)
}

/// Publication has its own entry, [`publish`].
pub(crate) async fn perform(
    project: &Project<'_>,
    record: &mut Record,
    workbench: &mut Workbench,
    action: &Action,
    Prepared { notes, posted }: Prepared,
) -> anyhow::Result<Effect> {
    let repository = &project.repository;
    match action {
        Action::CreateDraft { target } => draft::create(project, record, target.as_ref()).await?,
        Action::DeleteDraft(spare) => return draft::delete(project, record, spare).await,
        Action::AimDraft(draft) => {
            return draft::edit(project, draft, json!({ "target_commitish": record.commit })).await;
        }
        Action::WriteNotes { draft, .. } | Action::PreferNotesFile(draft) => {
            return draft::write_notes(
                project,
                record,
                draft,
                notes,
                matches!(action, Action::PreferNotesFile(_)),
            )
            .await;
        }
        Action::UploadAsset { draft, name } => {
            return draft::upload(project, record, workbench, draft, name).await;
        }
        Action::DeleteAsset { draft, upload } => {
            return draft::delete_asset(project, draft, upload).await;
        }
        Action::CreateBranch(name) => {
            let created = repository
                .create_ref(&format!("heads/{name}"), record.commit.as_str())
                .await;
            if created.as_ref().err().is_none_or(Error::is_redundant) {
                record.build.release_branch.take_if(|wanted| wanted == name);
            }
            created?;
        }
        Action::DeleteBranch(name) => repository.delete_branch(name).await?,
        Action::MakeTagObject => {
            record.build.tag_object = Some(
                repository
                    .create_tag_object(&record.tag, &record.commit)
                    .await?,
            );
        }
        Action::CreateTag { name, object } => {
            repository
                .create_ref(&format!("tags/{name}"), object)
                .await?
        }
        Action::Dispatch {
            workflow,
            reference,
        } => {
            let dispatched = repository.dispatch(workflow, reference, &record.tag).await;
            if matches!(
                dispatched,
                Err(Error::Refused { .. } | Error::Limited { .. })
            ) {
                record.build.dispatches.pop();
            }
            dispatched?;
        }
        Action::PushPromotion(proposal) => return promotion::push(project, proposal).await,
        Action::OpenPromotion(proposal) => promotion::open(project, record, proposal).await?,
        Action::WithdrawPromotion { branch, pull } => {
            promotion::withdraw(project, record, branch, *pull).await?
        }
        Action::Publish(_) => anyhow::bail!("a publication needs the last look"),
        Action::CheckDownloads(uploads) => downloads::check(project, record, uploads).await,
        Action::OpenChecklist { title, body } => {
            record.shown.checklist = Some(repository.open_issue(title, body).await?)
        }
        Action::CloseChecklist(number) => {
            repository.close_issue(*number).await?;
            record.shown.closed_checklist = true;
        }
        Action::ShowStatus { issue, body } => {
            show::status(project, record, *issue, body, posted).await?
        }
        Action::ShowCheck(check) => show::check(project, record, check, posted).await?,
        Action::Remind {
            checklist,
            marker,
            comment,
            chat,
        } => {
            if let Some(issue) = checklist {
                repository.comment_once(*issue, marker, comment).await?;
            }
            show::chat(project.services, chat).await;
            record.note_reminder(project.now());
        }
        Action::Announce(text) => {
            show::chat(project.services, text).await;
            record.shown.announced = true;
        }
    }
    Ok(Effect::Done)
}

/// In tag-last, the window is the time between these two calls.
pub(crate) async fn publish(
    project: &Project<'_>,
    record: &mut Record,
    publication: &Publication,
    latest: bool,
) -> anyhow::Result<Effect> {
    let Publication {
        draft, tag_object, ..
    } = publication;
    // GitHub forgets `make_latest` unless it comes with the publication itself, and wants it as a string.
    let mut fields = json!({ "draft": false, "prerelease": draft.tag.is_prerelease(), "make_latest": latest.to_string() });
    if draft.title.is_empty() {
        fields["name"] = json!(draft.tag);
    }
    let mut tagged = None;
    if let Some(object) = tag_object {
        project
            .repository
            .create_ref(&format!("tags/{}", draft.tag), object)
            .await?;
        tagged = Some(project.now());
    }
    let published = project.repository.edit_release(draft, fields).await?;
    anyhow::ensure!(
        published.published.is_some(),
        Error::Unclear("the release is still a draft".into())
    );
    record.tagged = record.tagged.or(tagged);
    record.mark_published(project.now(), &published.url);
    Ok(Effect::Done)
}
