//! Publishing, once nothing is waited for, and the look at the result as a user.

use jiff::SignedDuration;

use super::Planner;
use crate::{Action, Publication, drafts, record::Downloads};

const DOWNLOAD_RETRY: SignedDuration = SignedDuration::from_mins(1);

pub(super) fn actions(planner: &Planner<'_>) -> Vec<Action> {
    Vec::from_iter(publish(planner).filter(|_| planner.may_act()))
}

fn publish(
    Planner {
        record,
        situation,
        report,
        ..
    }: &Planner<'_>,
) -> Option<Action> {
    let verified = report.filter(|_| record.is_open())?.verified()?;
    let draft = situation.draft()?.clone();
    let better_notes = Action::PreferNotesFile(draft.clone());
    let was_refused = record.refusals.contains_key(&better_notes.to_string());
    if record.draft.notes_generated && drafts::has_our_notes(record, &draft) && !was_refused {
        return Some(better_notes);
    }
    let tag_object = match record.tagged {
        Some(_) => None,
        None => Some(
            record
                .build
                .tag_object
                .clone()
                .filter(|_| record.awaits_tag())?,
        ),
    };
    let (uploads, drafts) = (
        situation.uploads.clone(),
        drafts::state(&record.tag, &situation.releases),
    );
    Some(Action::Publish(Publication {
        verified,
        draft,
        uploads,
        drafts,
        tag_object,
    }))
}

pub(super) fn check_downloads(
    Planner {
        record, situation, ..
    }: &Planner<'_>,
) -> Option<Action> {
    let published = record
        .published
        .as_ref()
        .filter(|published| published.verified)?;
    let due = match &published.downloads {
        Downloads::Unchecked => true,
        Downloads::Good => false,
        // Ever less often: each try waits as long as the trouble has lasted.
        Downloads::Bad { at, .. } => {
            situation.now >= *at + at.duration_since(published.at).max(DOWNLOAD_RETRY)
        }
    };
    // The Go proxy remembers a miss for half an hour, so the tag must have been seen first.
    let visible = situation.tag_names.contains(&record.tag.to_string())
        && situation
            .release
            .as_ref()
            .is_some_and(|release| release.published.is_some());
    (due && visible).then(|| Action::CheckDownloads(situation.uploads.clone()))
}
