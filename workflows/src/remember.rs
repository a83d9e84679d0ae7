//! Brings the record up to date with what was observed, and completes the facts with what only the record knows:
//! since when things have been as they are, and which digests are pinned.

use std::fmt::Write;

use jiff::Timestamp;
use undraft_policies::{
    Digest, Fact,
    facts::{Hosted, TagState},
    promotion::Progress,
};

use crate::{
    Record, Situation,
    situation::{Release, Upload},
};

pub fn remember(record: &mut Record, situation: &mut Situation) {
    let now = situation.now;
    if let Some(issue) = situation.issue() {
        record.shown.checklist = Some(issue.number);
    }
    if let Some(release) = &situation.release {
        record.draft.id = Some(release.id);
        record.draft.url = Some(release.url.clone());
        match release.published {
            Some(at) if record.published.is_none() => record.mark_published(at, &release.url),
            Some(_) => {}
            None => record.draft.publishing = false,
        }
    }
    if situation.staging_branch.is_none() {
        record.build.stale_branch = None;
        record.build.branch_removed = record.build.staged.is_some();
    }
    let staged = situation.staging_branch.as_ref() == Some(&record.commit)
        && record.build.stale_branch.is_none();

    let Some(facts) = &mut situation.facts else {
        return;
    };
    facts.waived = record.decisions.waivers.keys().cloned().collect();
    if let Some(hosted) = &mut facts.hosted {
        remember_tag(record, hosted);
        let first_seen = |release: &Release| release.published.unwrap_or(now);
        hosted.assets_changed = situation
            .release
            .as_ref()
            .map(|release| assets_changed(record, &situation.uploads, first_seen(release), now));
        record.build.run = hosted.run.as_ref().map(|run| run.id);
        if staged || record.build.run.is_some() {
            record.build.staged.get_or_insert(now);
        }
    }
    if let Some(Ok(progress)) = &mut facts.promotion {
        remember_promotion(record, progress, now);
    }
}

fn remember_tag(record: &mut Record, hosted: &Hosted) {
    // Prow builds whatever a tag is moved to, under the same staging tag.
    let has_moved = matches!(&hosted.tag, TagState::At(commit) if *commit != record.commit);
    record.promotion.staging_in_doubt |= has_moved && record.promotion.merged.is_none();
    if record.tagged.is_none() && matches!(hosted.tag, TagState::At(_)) {
        record.tagged = Some(hosted.now);
        // If there is still no run, the tag is a new ref to try it on.
        record.build.dispatches.clear();
        record.decisions.note(hosted.now, "Tagged");
    }
}

/// A draft that has been empty since `empty_since` gets its quiet period too, since its first upload may be coming.
fn assets_changed(
    record: &mut Record,
    uploads: &[Upload],
    empty_since: Timestamp,
    now: Timestamp,
) -> Timestamp {
    let listing = uploads.iter().fold(String::new(), |mut listing, upload| {
        let _ = writeln!(listing, "{} {} {}", upload.id, upload.finished, upload.name);
        listing
    });
    let listing = Digest::of(listing.as_bytes());
    let since = match &record.draft.assets_seen {
        Some((seen, since)) if *seen == listing => *since,
        // A deletion leaves no date on GitHub, so only the first look can go by the uploads' own.
        Some(_) => now,
        None => uploads
            .iter()
            .map(|upload| upload.updated)
            .max()
            .unwrap_or(empty_since),
    };
    record.draft.assets_seen = Some((listing, since));
    since
}

fn remember_promotion(record: &mut Record, progress: &mut Progress, now: Timestamp) {
    let unpushed = record.awaits_tag() && record.build.staged.is_none();
    let memory = &mut record.promotion;
    memory.staging_in_doubt |= unpushed
        && progress
            .images
            .iter()
            .any(|image| image.staging.present().is_some());

    let unanswered = |image: &undraft_policies::promotion::Candidate| {
        matches!(image.staging, Fact::Unknown(_)) || matches!(image.production, Fact::Unknown(_))
    };
    let repin = memory.repin && !progress.images.iter().any(unanswered);
    if repin {
        memory.repin = false;
        memory.pins.clear();
        memory.pull = memory
            .pull
            .filter(|number| progress.pulls.iter().any(|pull| pull.number == *number));
    }
    for image in &mut progress.images {
        let built = image.sound_staging_digest();
        let promoted = image.production.present().or(image.listed.as_ref());
        let pin = match (repin, memory.staging_in_doubt) {
            (true, _) => promoted.or(built),
            (false, true) => built
                .filter(|built| image.tied && promoted.is_none_or(|promoted| promoted == *built)),
            (false, false) => built.filter(|_| promoted.is_none()),
        };
        if let Some(digest) = pin.filter(|_| !memory.pins.contains_key(&image.key)) {
            memory.pins.insert(image.key.clone(), digest.clone());
            record.decisions.note(
                now,
                format!("Pinned `{}` to `{}`", image.key, digest.short()),
            );
        }
        image.pinned = memory.pins.get(&image.key).cloned();
    }

    if progress.is_merged() && memory.merged.is_none() {
        memory.merged = Some(now);
        record.decisions.note(now, "The promotion was merged");
    }
    if progress.has_arrived() && memory.arrived.is_none() {
        memory.arrived = Some(now);
        record.decisions.note(now, "The images reached production");
    }
    (progress.merged, progress.arrived) = (memory.merged, memory.arrived);
    progress.in_doubt = memory.staging_in_doubt;
}
