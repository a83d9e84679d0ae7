//! Making the draft and filling it with notes and the trusted run's files. What others put there
//! stays.

use jiff::SignedDuration;
use undraft_policies::{
    Policy,
    facts::{DraftState, TagState},
    policy::{Draft, Publish},
};

use crate::{
    action::Action,
    assessment::Assessment,
    drafts,
    github::{Maker, Release, Upload},
    observation::Artifacts,
    release::{Downloads, Failure, ReleaseState, Verification, Write},
};

const DOWNLOAD_RETRY: SignedDuration = SignedDuration::from_mins(1);

/// The next step towards exactly one draft.
pub(super) fn keep_one(assessment: &Assessment<'_>) -> Option<Action> {
    let Assessment {
        policy,
        state,
        observation,
        ..
    } = assessment;
    if let Some(spare) = drafts::spare(state, &observation.releases) {
        return Some(Action::DeleteDraft(spare.clone()));
    }
    if !is_missing(policy, state, &observation.releases) {
        return None;
    }
    if assessment.has_tag() {
        return Some(Action::CreateDraft { target: None });
    }
    state.awaits_tag().then(|| Action::CreateDraft {
        target: Some(state.commit().clone()),
    })
}

/// Whether there is no draft, and it is the bot's job to make one.
pub(super) fn is_missing(policy: &Policy, state: &ReleaseState, releases: &[Release]) -> bool {
    let may_create =
        policy.publish != Publish::Never && policy.draft == Draft::Create && state.is_in_flight();
    may_create && drafts::choose(state, releases).is_none()
}

pub(super) fn fill(assessment: &Assessment<'_>) -> Vec<Action> {
    let Assessment {
        state, observation, ..
    } = assessment;
    let Some(draft) = observation.draft() else {
        return Vec::new();
    };
    let is_alone = drafts::count(state.tag(), &observation.releases) == DraftState::One;
    let tag_holds = match assessment.tag_state() {
        Some(TagState::NotYet) => true,
        Some(TagState::At(commit)) => commit == state.commit(),
        Some(TagState::Gone) | None => false,
    };
    if !state.is_open() || !is_alone || !tag_holds {
        return Vec::new();
    }
    notes(assessment, draft)
        .into_iter()
        .chain(copies(assessment, draft))
        .collect()
}

/// The project's notes file is best, whenever it appears. Until then GitHub's notes will do.
fn notes(assessment: &Assessment<'_>, draft: &Release) -> Option<Action> {
    let Assessment {
        state, observation, ..
    } = assessment;
    let was_given_notes = state.draft().notes_for == Some(draft.id);
    let is_blank = draft.notes.trim().is_empty();
    if !is_blank && !drafts::has_our_notes(state, draft) {
        return None;
    }
    let write = |notes: &String| {
        (*notes != draft.notes).then(|| Action::WriteNotes {
            draft: draft.clone(),
            notes: notes.clone(),
        })
    };
    if let Some(notes) = &observation.notes_file {
        return write(notes);
    }
    if was_given_notes {
        return None;
    }
    if let Some(notes) = &state.draft().generated_notes {
        return write(notes);
    }

    let facts = observation.facts.as_ref()?;
    let released = facts.previous.as_ref().map(|(tag, _)| tag);
    let previous = released.or_else(|| state.tag().previous(&facts.tags));
    // GitHub gives up on a large range of commits.
    if state
        .failure_of(&Write::GenerateNotes)
        .is_some_and(Failure::is_lasting)
    {
        let changes = match previous {
            Some(previous) => format!("compare/{previous}...{}", state.tag()),
            None => format!("commits/{}", state.tag()),
        };
        return write(&format!(
            "**Full Changelog**: {}/{changes}",
            observation.repository_url
        ));
    }
    Some(Action::GenerateNotes {
        previous: previous.cloned(),
        target: state.tagged().is_none().then(|| state.commit().clone()),
    })
}

fn copies(assessment: &Assessment<'_>, draft: &Release) -> Vec<Action> {
    let Assessment {
        state, observation, ..
    } = assessment;
    let is_outdated = |upload: &Upload| match observation.artifacts.files() {
        Some(files) => !upload.finished || files.get(&upload.name) != upload.digest.as_ref(),
        None => state
            .build()
            .is_some_and(|build| build.restarted && build.unpacked.is_none()),
    };
    let (outdated, kept): (Vec<_>, Vec<_>) = observation
        .uploads
        .iter()
        .partition(|upload| upload.maker == Maker::Us && is_outdated(upload));

    let mut actions = Vec::new();
    for upload in outdated {
        actions.push(Action::DeleteAsset {
            draft: draft.clone(),
            upload: upload.clone(),
        });
    }
    if let Artifacts::Unpacked(unpacked) = &observation.artifacts
        && let Ok(files) = &unpacked.files
    {
        for name in files.keys() {
            if !kept
                .iter()
                .any(|upload| upload.name.eq_ignore_ascii_case(name))
            {
                actions.push(Action::UploadAsset {
                    draft: draft.clone(),
                    name: name.clone(),
                    from: unpacked.clone(),
                });
            }
        }
    }
    actions
}

/// Meets the published release as a user would.
pub(super) fn check_downloads(assessment: &Assessment<'_>) -> Option<Action> {
    let Assessment {
        state, observation, ..
    } = assessment;
    let published = state.published()?;
    let Verification::Passed { assets, downloads } = &published.verification else {
        return None;
    };
    let is_due = match downloads {
        Downloads::Unchecked => true,
        Downloads::Good => false,
        // Ever less often: each try waits as long as the trouble has lasted.
        Downloads::Bad { at, .. } => {
            observation.now >= *at + at.duration_since(published.at).max(DOWNLOAD_RETRY)
        }
    };
    // The Go proxy remembers a miss for half an hour, so the tag must have been seen first.
    let is_visible = assessment.has_tag()
        && observation
            .release
            .as_ref()
            .is_some_and(|release| !release.is_draft());
    (is_due && is_visible).then(|| Action::CheckDownloads {
        verified: assets.clone(),
        uploads: observation.uploads.clone(),
    })
}
