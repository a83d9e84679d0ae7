use std::collections::{BTreeMap, BTreeSet};

use super::{Checked, Context, Gate, codes};
use crate::{
    Finding, Severity,
    content::checksums::{self, Checksums, Entry},
    facts::{Asset, Attachment, Files},
    prose::{counted, listed, quoted},
};

pub(super) const GATE: Gate = Gate {
    name: "checksums",
    about: "The SHA-256 and SHA-512 checksums that are attached agree with the assets.",
    codes: CODES,
    check,
};

codes! {
    MISMATCH = Error "checksums.mismatch"
        "An asset has another checksum than a checksum file gives it.";
    STALE = Error "checksums.stale"
        "A checksum file lists the previous release's files in place of this one's.";
    NOT_ATTACHED = Warning "checksums.not-attached"
        "A checksum file lists a file that the release does not have.";
    UNREADABLE = Warning "checksums.unreadable"
        "A checksum file, or its line about an asset, is in no known form.";
}

const WRITE_AGAIN: &str = "Write the checksums after the last build step, and upload them again.";

/// A release's assets, by name.
struct Assets<'a>(BTreeMap<&'a str, &'a Asset>);

impl<'a> Assets<'a> {
    fn new(files: &'a Files) -> Self {
        Self(files.0.iter().map(|asset| (&*asset.name, asset)).collect())
    }

    /// The asset that an entry is about.
    fn subject(&self, file: &Asset, checksums: &Checksums, entry: &Entry) -> Option<&'a Asset> {
        if let Some(name) = entry.name()
            && let Some(asset) = self.0.get(&*uploaded_name(name)).or(self.0.get(name))
        {
            return Some(asset);
        }
        // A sidecar may have the name that its file had in the build.
        let asset = self.0.get(checksums::subject(&file.name)?)?;
        let may_be_inside = entry.name().is_some()
            && Attachment::of(&asset.name, asset.size) == Some(Attachment::Archive);
        (checksums.entries.len() == 1 && !may_be_inside).then_some(*asset)
    }
}

/// The assets that a checksum file gives a SHA-512, which must be put in [`Asset::sha512`].
pub fn sha512_wanted(files: &Files) -> BTreeSet<String> {
    let assets = Assets::new(files);
    let mut names = BTreeSet::new();
    for file in &files.0 {
        if let Some(Ok(checksums)) = file.checksums() {
            let entries = checksums.entries.iter().filter(|entry| entry.is_sha512());
            let subjects = entries.filter_map(|entry| assets.subject(file, checksums, entry));
            names.extend(subjects.map(|asset| asset.name.clone()));
        }
    }
    names
}

fn check(context: &Context) -> Checked {
    let assets = Assets::new(&context.facts.files);
    let mut findings = Vec::new();
    let mut count = 0;
    for file in &context.facts.files.0 {
        match file.checksums() {
            Some(Ok(checksums)) => {
                findings.extend(mismatches(&assets, file, checksums));
                findings.extend(unattached(context, &assets, file, checksums));
                findings.extend(unreadable_lines(&assets, file, checksums));
            }
            Some(Err(flaw)) => findings.push(unreadable(file, flaw.line, &flaw.detail)),
            None if file.content.is_none()
                && file.size > Checksums::MAX_SIZE
                && Checksums::is_named(&file.name) =>
            {
                let limit = Checksums::MAX_SIZE >> 20;
                let reason = format!("it is larger than the limit of {limit} MiB");
                findings.push(unreadable(file, 1, &reason));
            }
            None => continue,
        }
        count += 1;
    }
    if count == 0 {
        return Checked::skipped("no checksum files");
    }
    if context.is_uploading {
        // A build that runs again replaces the files one by one.
        findings.retain(|finding| finding.severity == Severity::Error);
        for finding in &mut findings {
            finding.severity = Severity::Wait;
        }
    }
    Checked::new(findings, counted(count, "checksum file"))
}

fn mismatches(assets: &Assets, file: &Asset, checksums: &Checksums) -> Vec<Finding> {
    let mut matched = BTreeSet::new();
    let mut differing = Vec::new();
    for entry in &checksums.entries {
        // `sha256sum * > checksums.txt` lists the file itself, half written.
        if let Some(asset) = assets.subject(file, checksums, entry)
            && asset.name != file.name
            && let Some(actual) = actual_sum(asset, entry)
        {
            if actual == entry.sum {
                matched.insert(&asset.name);
            } else {
                differing.push((entry, asset, actual));
            }
        }
    }
    // Several folders of the build may have a file of one name, of which one was attached.
    differing.retain(|(entry, asset, _)| !(entry.has_folder() && matched.contains(&asset.name)));
    let finding = |(entry, asset, actual): (&Entry, &Asset, &str)| {
        let message = format!(
            "{} has the checksum `{actual:.12}…`, and {} says `{:.12}…`. Whoever checks the download refuses it.",
            quoted(&asset.name),
            quoted(&file.name),
            entry.sum,
        );
        let finding = MISMATCH.finding(message, WRITE_AGAIN);
        finding.at(&file.name, entry.line)
    };
    differing.into_iter().map(finding).collect()
}

/// Nothing while its upload is unfinished.
fn actual_sum<'a>(asset: &'a Asset, entry: &Entry) -> Option<&'a str> {
    if entry.is_sha512() {
        asset.sha512.as_deref()
    } else {
        Some(asset.digest.as_ref()?.hex())
    }
}

fn unattached(
    context: &Context,
    assets: &Assets,
    file: &Asset,
    checksums: &Checksums,
) -> Option<Finding> {
    let digests = assets.0.values().filter_map(|asset| asset.digest.as_ref());
    let sums: BTreeSet<_> = digests.map(crate::Digest::hex).collect();
    let entries = checksums.entries.iter().filter(|entry| {
        let is_renamed = sums.contains(&*entry.sum);
        !is_renamed && assets.subject(file, checksums, entry).is_none()
    });
    let lost: Vec<_> = entries
        .filter_map(|entry| Some((entry.name()?, entry.line)))
        .collect();
    let (_, line) = lost.first()?;
    let names = listed(lost.iter().map(|(name, _)| name));
    let is_stale = context
        .facts
        .previous
        .as_ref()
        .is_some_and(|(previous, _)| {
            let old = previous.version().to_string();
            let new = context.facts.tag.version().to_string();
            let is_attached = |name: &str| assets.0.contains_key(&*name.replace(&old, &new));
            lost.iter().any(|(name, _)| is_attached(name))
        });
    let file_name = quoted(&file.name);
    let finding = if is_stale {
        STALE.finding(
            format!(
                "{file_name} lists the previous release's {names}, so it is of no use for this one."
            ),
            WRITE_AGAIN,
        )
    } else {
        NOT_ATTACHED.finding(
            format!("{file_name} lists {names}, which the release does not have."),
            "Upload what is missing, or leave it out of the checksums.",
        )
    };
    Some(finding.at(&file.name, *line))
}

/// Other text is let be, such as a signature around the checksums.
fn unreadable_lines(assets: &Assets, file: &Asset, checksums: &Checksums) -> Option<Finding> {
    let names_asset = |line: &str| {
        let mut words = line.split(|c: char| c.is_whitespace() || "*/()".contains(c));
        words.any(|word| assets.0.contains_key(word))
    };
    let mut lines = checksums.other_lines.iter();
    if let Some((line, _)) = lines.find(|(_, text)| names_asset(text)) {
        let reason = format!("line {line} names an asset, and is not a checksum and that name");
        return Some(unreadable(file, *line, &reason));
    }
    let is_empty = checksums.entries.is_empty() && !checksums.has_other_algorithm;
    is_empty.then(|| unreadable(file, 1, "it holds no checksum"))
}

fn unreadable(file: &Asset, line: u64, reason: &str) -> Finding {
    let message = format!("{} cannot be checked: {reason}.", quoted(&file.name));
    let finding = UNREADABLE.finding(message, "Write it with `sha256sum`.");
    finding.at(&file.name, line)
}

/// GitHub puts a dot for each character that it does not allow in a name.
fn uploaded_name(name: &str) -> String {
    name.replace(
        |c: char| !c.is_ascii_alphanumeric() && !"-_+@".contains(c),
        ".",
    )
}
