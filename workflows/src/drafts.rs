//! Which of a tag's releases is the one, given that most projects' workflows make a draft too.

use undraft_policies::{Digest, Tag, facts::DraftState};

use crate::{
    github::{Maker, Release},
    release::ReleaseState,
};

/// GitHub takes 125,000 characters.
const NOTES_LIMIT: usize = 124_000;

/// The release to work on: a published one, else the draft with assets, else somebody's draft,
/// else ours.
pub fn choose<'a>(state: &ReleaseState, releases: &'a [Release]) -> Option<&'a Release> {
    of_tag(state.tag(), releases).min_by_key(|release| {
        (
            release.is_draft(),
            release.uploads.is_empty(),
            is_untouched(state, release),
            release.id,
        )
    })
}

pub fn count(tag: &Tag, releases: &[Release]) -> DraftState {
    if of_tag(tag, releases).any(|release| !release.is_draft()) {
        return DraftState::One;
    }
    let filled = of_tag(tag, releases).filter(|draft| !draft.uploads.is_empty());
    let mut filled: Vec<_> = filled.map(|draft| draft.url.clone()).collect();
    filled.sort();
    match (of_tag(tag, releases).next(), filled.len()) {
        (None, _) => DraftState::None,
        (_, 0 | 1) => DraftState::One,
        _ => DraftState::Rivals(filled),
    }
}

/// Our own empty draft, once another has turned out to be the one.
pub(crate) fn spare<'a>(state: &ReleaseState, releases: &'a [Release]) -> Option<&'a Release> {
    let chosen = choose(state, releases)?;
    // While both are empty, a workflow may yet adopt ours and delete its own.
    if chosen.is_draft() && chosen.uploads.is_empty() && chosen.maker != Maker::Us {
        return None;
    }
    of_tag(state.tag(), releases).find(|spare| spare.id != chosen.id && is_untouched(state, spare))
}

/// Whether it is our draft, with no assets and exactly the text that we gave it.
fn is_untouched(state: &ReleaseState, release: &Release) -> bool {
    (release.maker == Maker::Us || state.draft().created == Some(release.id))
        && release.is_draft()
        && release.uploads.is_empty()
        && release.title == state.tag().to_string()
        && (release.notes.is_empty() || has_our_notes(state, release))
}

pub(crate) fn has_our_notes(state: &ReleaseState, release: &Release) -> bool {
    state
        .draft()
        .notes_written
        .contains(&Digest::of(release.notes.as_bytes()))
}

/// Notes as GitHub will store them.
pub fn fit_notes(notes: &str) -> String {
    let notes = notes.trim_start_matches('\u{feff}').trim();
    match notes.char_indices().nth(NOTES_LIMIT) {
        Some((end, _)) => format!("{}\n\n(cut short)", &notes[..end]),
        None => notes.into(),
    }
}

fn of_tag<'a>(tag: &Tag, releases: &'a [Release]) -> impl Iterator<Item = &'a Release> {
    releases.iter().filter(move |release| release.tag == *tag)
}
