//! The draft that is being worked on, and which of its notes are the bot's.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use undraft_policies::{Digest, ids::ReleaseId};

use super::ReleaseState;
use crate::github::Release;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    /// Lists lag, so the release is read by this id when they lack it.
    pub id: Option<ReleaseId>,
    pub url: Option<String>,
    /// The one that the bot made. With a person's token, its author does not show that.
    pub created: Option<ReleaseId>,
    /// Each text that the bot has put into a draft.
    pub notes_written: BTreeSet<Digest>,
    /// The draft that has been given notes.
    pub notes_for: Option<ReleaseId>,
    /// Notes that GitHub has generated, until they are in the draft.
    pub generated_notes: Option<String>,
}

impl ReleaseState {
    pub fn draft(&self) -> &Draft {
        &self.draft
    }

    pub(crate) fn saw_release(&mut self, release: &Release) {
        self.draft.id = Some(release.id);
        self.draft.url = Some(release.url.clone());
    }

    pub(crate) fn draft_created(&mut self, id: ReleaseId, now: Timestamp) {
        self.draft.id = Some(id);
        self.draft.created = Some(id);
        self.note(now, "Drafted");
    }

    pub(crate) fn notes_generated(&mut self, notes: String) {
        self.draft.generated_notes = Some(notes);
    }

    /// The answer may never come, so the text is known as ours before it is sent.
    pub(crate) fn writing_notes(&mut self, notes: &str) {
        self.draft
            .notes_written
            .insert(Digest::of(notes.as_bytes()));
    }

    pub(crate) fn notes_written(&mut self, draft: ReleaseId) {
        self.draft.notes_for = Some(draft);
        self.draft.generated_notes = None;
    }
}
