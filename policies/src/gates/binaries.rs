use super::{Checked, Context, Gate, codes};
use crate::{
    Finding,
    content::{attached::Binary, target::Target},
    facts::{ArchiveFault, Asset, Binaries},
    prose::{counted, joined, quoted},
};

pub(super) const GATE: Gate = Gate {
    name: "binaries",
    about: "A binary, also inside an archive, is for the system and architecture that the asset's name says.",
    codes: CODES,
    check,
};

codes! {
    WRONG_PLATFORM = Error "binaries.wrong-platform"
        "A binary is compiled for another platform than its asset is named for.";
    DAMAGED = Error "binaries.damaged"
        "An archive that is named for a platform does not unpack.";
    TOO_LARGE = Error "binaries.too-large"
        "Such an archive unpacks to more than the limit.";
}

fn check(context: &Context) -> Checked {
    let mut findings = Vec::new();
    let mut count = 0;
    for asset in context.checked_assets() {
        let name = quoted(&asset.name);
        let finding = match asset.binaries() {
            None => continue,
            Some(Ok(Binaries(binaries))) if binaries.is_empty() => continue,
            Some(Ok(Binaries(binaries))) => wrong_platform(asset, binaries),
            Some(Err(ArchiveFault::Damaged)) => Some(DAMAGED.finding(
                format!("{name} is cut short or is no archive, so users cannot unpack it."),
                "Check the step that builds it, and upload it again.",
            )),
            Some(Err(ArchiveFault::TooLarge)) => Some(TOO_LARGE.finding(
                format!(
                    "{name} unpacks to more than the limit of {} GiB or has too many files, and cannot be checked.",
                    Binaries::MAX_UNPACKED >> 30
                ),
                "Split it, or list it under `assets.exempt`.",
            )),
        };
        count += 1;
        findings.extend(finding.map(|finding| finding.in_file(&asset.name)));
    }
    if count == 0 {
        return Checked::skipped("no binaries");
    }
    Checked::new(findings, counted(count, "file"))
}

fn wrong_platform(asset: &Asset, binaries: &[Binary]) -> Option<Finding> {
    let target = Target::of(&asset.name)?;
    let (right, mut wrong): (Vec<_>, Vec<_>) = binaries
        .iter()
        .partition(|binary| target.is_met_by(&binary.executable));
    // Beside its own programs, an archive may bring some for other machines. Those say so in their
    // names, or have a folder of their own.
    if !right.is_empty() {
        wrong.retain(|binary| {
            !is_named_right(binary) && right.iter().any(|other| folder(other) == folder(binary))
        });
    }
    let first = wrong.first()?;
    let phrase = |binary: &&Binary| {
        let path = quoted(binary.path.as_deref().unwrap_or_default());
        format!("{path} for `{}`", binary.executable)
    };
    let found = if first.path.is_some() {
        format!("holds {}", joined(wrong.iter().map(phrase)))
    } else {
        format!("is compiled for `{}`", first.executable)
    };
    Some(WRONG_PLATFORM.finding(
        format!(
            "{} is named for `{target}` and {found}, so it does not start there.",
            quoted(&asset.name)
        ),
        "Set the target, as with `GOOS` and `GOARCH`, for each build, and give each its own output file.",
    ))
}

fn is_named_right(binary: &Binary) -> bool {
    let path = binary.path.as_deref().unwrap_or_default();
    let name = path.rsplit('/').next().unwrap_or_default();
    Target::of(name).is_some_and(|target| target.is_met_by(&binary.executable))
}

fn folder(binary: &Binary) -> Option<&str> {
    Some(binary.path.as_deref()?.rsplit_once('/')?.0)
}
