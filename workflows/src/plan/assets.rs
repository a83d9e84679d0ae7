//! Filling the draft: notes, and the files of the trusted run. What others put there stays.

use super::Planner;
use crate::{
    Action, drafts,
    situation::{Release, Upload},
};
use undraft_policies::facts::{DraftState, TagState};

pub(super) fn actions(planner: &Planner<'_>) -> Vec<Action> {
    let Planner {
        record, situation, ..
    } = planner;
    let hosted = situation
        .facts
        .as_ref()
        .and_then(|facts| Some((facts, facts.hosted.as_ref()?)));
    let (Some(draft), Some((facts, hosted))) =
        (situation.draft().filter(|_| record.is_open()), hosted)
    else {
        return Vec::new();
    };
    let tag_holds =
        hosted.tag == TagState::NotYet || hosted.tag == TagState::At(record.commit.clone());
    if hosted.draft != DraftState::One || !tag_holds {
        return Vec::new();
    }

    let mut actions = Vec::new();
    let replaceable = draft.notes.trim().is_empty() || drafts::has_our_notes(record, draft);
    if replaceable && record.draft.notes_for != Some(draft.id) {
        let released = facts.previous.as_ref().map(|(tag, _)| tag);
        let previous = released
            .or_else(|| record.tag.previous(&facts.tags))
            .cloned();
        actions.push(Action::WriteNotes {
            draft: draft.clone(),
            previous,
        });
    }
    actions.extend(copies(planner, draft));
    actions
}

fn copies(planner: &Planner<'_>, draft: &Release) -> Vec<Action> {
    let Planner {
        record, situation, ..
    } = planner;
    let is_spoilt = |upload: &Upload| match &situation.artifact_files {
        Some(files) => !upload.finished || files.get(&upload.name) != upload.digest.as_ref(),
        None => record.build.restarted && record.build.unpacked.is_none(),
    };
    let (spoilt, kept): (Vec<_>, Vec<_>) = situation
        .uploads
        .iter()
        .partition(|upload| upload.ours && is_spoilt(upload));
    let deletions = spoilt.into_iter().map(|upload| Action::DeleteAsset {
        draft: draft.clone(),
        upload: upload.clone(),
    });
    let names = situation
        .artifact_files
        .iter()
        .flat_map(|files| files.keys());
    let uploads = names
        .filter(|name| {
            !kept
                .iter()
                .any(|upload| upload.name.eq_ignore_ascii_case(name))
        })
        .map(|name| Action::UploadAsset {
            draft: draft.clone(),
            name: name.clone(),
        });
    deletions.chain(uploads).collect()
}
