//! Which of a tag's releases is the one, given that most projects' workflows make a draft too.

use undraft_policies::{
    Digest, Policy, Tag,
    facts::DraftState,
    policy::{Draft, Publish},
};

use crate::{Action, Record, situation::Release};

/// The release to work on: a published one, else the draft with assets, else somebody's draft, else ours.
pub fn choose<'a>(record: &Record, releases: &'a [Release]) -> Option<&'a Release> {
    of_tag(&record.tag, releases).min_by_key(|release| {
        (
            release.published.is_none(),
            release.uploads.is_empty(),
            is_untouched(record, release),
            release.id,
        )
    })
}

pub fn state(tag: &Tag, releases: &[Release]) -> DraftState {
    if of_tag(tag, releases).any(|release| release.published.is_some()) {
        return DraftState::One;
    }
    let mut filled: Vec<_> = of_tag(tag, releases)
        .filter(|draft| !draft.uploads.is_empty())
        .map(|draft| draft.url.clone())
        .collect();
    filled.sort();
    match (of_tag(tag, releases).next(), filled.len()) {
        (None, _) => DraftState::None,
        (_, 0 | 1) => DraftState::One,
        _ => DraftState::Rivals(filled),
    }
}

/// The next step towards exactly one draft. It needs so little that a draft can follow its tag at once.
pub fn next(
    policy: &Policy,
    record: &Record,
    releases: &[Release],
    tag_exists: bool,
) -> Option<Action> {
    if policy.publish == Publish::Never || record.is_dormant() {
        return None;
    }
    let Some(chosen) = choose(record, releases) else {
        let untagged = record.awaits_tag() && !tag_exists;
        let wanted = record.is_open() && policy.draft == Draft::Create && (tag_exists || untagged);
        return wanted.then(|| Action::CreateDraft {
            target: untagged.then(|| record.commit.clone()),
        });
    };
    // While both are empty, a workflow may yet adopt ours and delete its own.
    let settled = chosen.published.is_some() || !chosen.uploads.is_empty() || chosen.ours;
    of_tag(&record.tag, releases)
        .find(|spare| settled && spare.id != chosen.id && is_untouched(record, spare))
        .map(|spare| Action::DeleteDraft(spare.clone()))
}

/// Whether it is our draft, with no assets and exactly the text that we gave it.
pub fn is_untouched(record: &Record, release: &Release) -> bool {
    (release.ours || record.draft.created == Some(release.id))
        && release.published.is_none()
        && release.uploads.is_empty()
        && release.title == record.tag.to_string()
        && (release.notes.is_empty() || has_our_notes(record, release))
}

pub(crate) fn has_our_notes(record: &Record, release: &Release) -> bool {
    record
        .draft
        .notes_written
        .contains(&Digest::of(release.notes.as_bytes()))
}

/// Whether a version that is published now becomes GitHub's "latest". A backport never does.
pub fn becomes_latest<'a>(tag: &Tag, published: impl IntoIterator<Item = &'a Tag>) -> bool {
    !tag.is_prerelease()
        && published
            .into_iter()
            .all(|other| other.is_prerelease() || other <= tag)
}

fn of_tag<'a>(tag: &Tag, releases: &'a [Release]) -> impl Iterator<Item = &'a Release> {
    releases.iter().filter(move |release| release.tag == *tag)
}
