use super::{Checked, Context, Gate, codes};
use crate::{
    notes,
    prose::{counted, listed},
};

pub(super) const GATE: Gate = Gate {
    name: "notes",
    about: "The release notes are written.",
    codes: CODES,
    check,
};

codes! {
    EMPTY = Doubt "notes.empty"
        "The notes have no text, or only headings.";
    PLACEHOLDER = Doubt "notes.placeholder"
        "The notes still have something that a workflow or a generator left for a person to fill in.";
}

const HINT: &str = "Edit the notes on the draft.";

fn check(context: &Context) -> Checked {
    let Some(text) = &context.facts.notes else {
        return Checked::skipped(match context.facts.hosted {
            Some(_) => "no draft has any",
            None => "a folder has no notes",
        });
    };
    let placeholders = notes::placeholders(text, &context.policy.notes.placeholders);
    if !placeholders.is_empty() {
        let message = format!(
            "The notes look unfinished: they still say {}.",
            listed(&placeholders)
        );
        let summary = counted(placeholders.len(), "placeholder");
        let finding = PLACEHOLDER.finding(message, HINT).about(placeholders);
        return Checked::new(vec![finding], summary);
    }
    if !notes::is_empty(text) {
        return Checked::new(Vec::new(), "no placeholders");
    }
    if context.is_uploading {
        return Checked::skipped("no draft has any");
    }
    let message = "The notes are empty, so users cannot tell what has changed.";
    Checked::new(vec![EMPTY.finding(message, HINT)], "empty")
}
