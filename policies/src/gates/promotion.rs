use super::{Checked, Context, Gate, codes};
use crate::{
    Fact, Finding, Tag,
    policy::Promotion,
    promotion::{Candidate, Malformed, Progress, Pull, Reason, Stage, Unreadable},
    prose::{joined, listed, quoted},
};

pub(super) const GATE: Gate = Gate {
    name: "promotion",
    about: "Production holds the digests that were pinned in staging. Only the App runs it, and only with `promotion` in the policy.",
    codes: CODES,
    check,
};

codes! {
    MANIFEST = Error "promotion.manifest-unusable" "The promoter's files for the project are missing or do not parse.";
    MALFORMED = Warning "promotion.malformed-line" "An entry of another version in `images.yaml` is malformed.";
    UNKNOWN = Unknown "promotion.unknown" "A registry or the manifest repository did not answer.";
    BUILDING = Wait "promotion.building" "The images are not in staging yet.";
    BUILD_LATE = Wait "promotion.build-late" "The images have not reached staging in the usual time.";
    STAGING_UNSOUND = Error "promotion.staging-unsound" "A staging image lacks a platform or has a wrong program for one, so it is not proposed.";
    LEFT_OUT = Doubt "promotion.left-out" "The previous version promoted an image or a chart that this one goes without.";
    UNTIED = Wait "promotion.untied" "After a restart or a moved tag, nothing ties a staging image to the release's commit.";
    UNPROPOSED = Wait "promotion.unproposed" "The change is ready, and no pull request has it.";
    IN_REVIEW = Wait "promotion.in-review" "A pull request waits to be merged.";
    PULL_DIGEST = Error "promotion.pull-wrong-digest" "An open pull request would promote another digest than the pinned one.";
    COPYING = Wait "promotion.copying" "The change is merged, and the images are not in production yet.";
    COPY_LATE = Wait "promotion.not-arrived" "The change was merged longer ago than the promoter usually takes.";
    SETTLING = Wait "promotion.settling" "The images are in one region, and the others may lag.";
    MISMATCH = Error "promotion.digest-mismatch" "Another digest than the pinned one was promoted.";
}

const PROW: &str = "https://prow.k8s.io";

fn check(context: &Context) -> Checked {
    let facts = context.facts;
    let (Some(policy), Some(progress), Some(hosted)) =
        (&context.policy.promotion, &facts.promotion, &facts.hosted)
    else {
        return Checked::skipped("no promotion to follow");
    };
    let progress = match progress {
        Ok(progress) => progress,
        Err(Unreadable::Unknown(reason)) => {
            return Checked::new(vec![unknown("The promoter's files", reason)], "unknown");
        }
        Err(Unreadable::Broken(reason)) => {
            let message = format!("The promotion cannot be followed: {reason}.");
            return Checked::new(
                vec![MANIFEST.finding(message, "Check `promotion` in the policy.")],
                "unusable",
            );
        }
    };

    let mut findings: Vec<_> = progress
        .images
        .iter()
        .flat_map(|image| faults(&facts.tag, progress, image))
        .collect();
    let lines = progress.malformed.iter();
    findings.extend(lines.map(|line| malformed(policy, progress, line)));
    findings.extend(progress.left_out.iter().map(left_out));
    findings.extend(next_step(
        &facts.tag,
        policy,
        progress,
        progress.stage(policy, hosted.now),
    ));
    let digests = progress
        .images
        .iter()
        .filter_map(|image| Some(quoted(image.production.present()?.short())));
    let arrived = Some(joined(digests)).filter(|digests| !digests.is_empty());
    Checked::new(
        findings,
        format!(
            "production has {}",
            arrived.as_deref().unwrap_or("nothing yet")
        ),
    )
}

fn malformed(policy: &Promotion, progress: &Progress, line: &Malformed) -> Finding {
    let message = format!("In `{}`, {line}.", policy.images_path());
    let mut unlisted = progress.unlisted();
    if unlisted.any(|image| line.is_about(&image.name, &image.tag)) {
        MANIFEST.finding(message, "It is this version's entry, so correct it.")
    } else {
        MALFORMED.finding(
            message,
            "Correct it or remove it. This release does not need it.",
        )
    }
}

fn left_out(image: &Candidate) -> Finding {
    let previous = match &image.reason {
        Reason::Like(version) => quoted(version),
        Reason::Named | Reason::Listed => "the previous version".into(),
    };
    let name = quoted(&image.name);
    let finding = if image.is_absent() {
        let source = quoted(&image.source);
        LEFT_OUT.finding(
            format!("Staging lacks {source}, although {name} was promoted with {previous}."),
            "Unless it is retired, run the image build again and have it promoted.",
        )
    } else {
        let destination = quoted(&image.destination);
        LEFT_OUT.finding(
            format!(
                "The promotion left out {destination}, although {name} was promoted with {previous}."
            ),
            "Unless it is retired, promote it too. `undraft promote` prints the change.",
        )
    };
    finding.about([&image.key])
}

fn faults(tag: &Tag, progress: &Progress, image: &Candidate) -> Vec<Finding> {
    let mut findings = Vec::from_iter(mismatch(tag, progress, image));
    if let Fact::Unknown(reason) = &image.production {
        findings.push(unknown(&quoted(&image.destination), reason));
    }
    if image.listed.is_some() || image.production.present().is_some() {
        return findings;
    }
    findings.extend(
        progress
            .pulls
            .iter()
            .filter_map(|pull| wrong_digest(tag, progress, image, pull)),
    );
    if let Fact::Unknown(reason) = &image.staging {
        findings.push(unknown(&quoted(&image.source), reason));
    }
    if image.pinned.is_none()
        && let Some(flaw) = image.staging_flaw()
    {
        let message = format!(
            "{} {flaw}, and promoting it would burn the version.",
            quoted(&image.source)
        );
        findings.push(STAGING_UNSOUND.finding(message, "Fix the image build and run it again."));
    }
    findings
}

fn mismatch(tag: &Tag, progress: &Progress, image: &Candidate) -> Option<Finding> {
    let promoted = image.production.present().or(image.listed.as_ref())?;
    let expected = if progress.in_doubt {
        image.pinned.as_ref()
    } else {
        image.pinned.as_ref().or(image.listed.as_ref())
    };
    let difference = match expected {
        Some(expected) if expected == promoted => return None,
        Some(expected) => format!("not as {}", quoted(expected.short())),
        None => "and nothing ties that to this commit".into(),
    };
    Some(MISMATCH.finding(
        format!("{} was promoted as {}, {difference}.", quoted(&image.destination), quoted(promoted.short())),
        format!(
            "A promoted tag cannot move. If it is a good build of this commit, accept it with `/release promote {tag}`. \
             Otherwise release a higher version."
        ),
    ))
}

fn wrong_digest(tag: &Tag, progress: &Progress, image: &Candidate, pull: &Pull) -> Option<Finding> {
    let proposed = pull.proposes.get(&image.key)?;
    let fault = match &image.pinned {
        Some(pinned) if *pinned == proposed.digest => return None,
        Some(pinned) if proposed.single_platform => {
            format!("one platform's image, in place of the index `{pinned}`")
        }
        Some(pinned) => format!("not the pinned `{pinned}`"),
        None if proposed.single_platform && image.platforms.len() > 1 => {
            "one platform's image".into()
        }
        None if progress.in_doubt => "which may have been built from another commit".into(),
        None => return None,
    };
    Some(PULL_DIGEST.finding(
        format!(
            "{} would promote {} as {}, {fault}.",
            pull.url,
            quoted(&image.name),
            quoted(proposed.digest.short())
        ),
        format!(
            "Hold it and correct it before it merges: a wrong digest burns the version. \
             If staging was rebuilt on purpose, comment `/release promote {tag}`."
        ),
    ))
}

fn next_step(tag: &Tag, policy: &Promotion, progress: &Progress, stage: Stage) -> Option<Finding> {
    let unpinned = progress.unlisted().filter(|image| image.pinned.is_none());
    let sources =
        Some(listed(unpinned.map(|image| &image.source))).filter(|names| !names.is_empty());
    let sources = sources.unwrap_or_else(|| format!("the image of {tag}"));
    let absent = progress
        .images
        .iter()
        .filter(|image| image.production.present().is_none());
    let destinations = listed(absent.map(|image| &image.destination));
    let build_jobs = format!("{PROW}/?job=post-*-push-images");
    let promoter_job = format!("{PROW}/?job=post-k8sio-image-promo");
    Some(match stage {
        Stage::Building => BUILDING.finding(format!("Staging does not have {sources} yet."), "Prow builds it."),
        Stage::BuildLate => BUILD_LATE.finding(
            format!("Staging still lacks {sources} after {:#}, so the build probably failed.", policy.staging_within),
            format!("Find the project's image job and run it again: `{build_jobs}`."),
        ),
        Stage::Untied => UNTIED.finding(
            format!("No other staging tag of {sources} names the release's commit, so it may be another's build."),
            format!("Wait for the new build. If this is it, comment `/release promote {tag}`."),
        ),
        Stage::Unproposed => UNPROPOSED.finding(
            "The images are built, and nobody has proposed their promotion.",
            format!("Open a pull request with the prepared change to `{}`.", policy.repository()),
        ),
        Stage::InReview => {
            let pull = progress.covering_pull()?;
            IN_REVIEW.finding(format!("{} waits for {}.", pull.url, needs(pull)), "The images are copied once it merges.")
        }
        Stage::Copying => COPYING.finding(format!("The promoter has not copied {destinations} yet."), "It runs after each merge."),
        Stage::CopyLate => COPY_LATE.finding(
            format!("The promotion merged over {:#} ago, and production still lacks {destinations}.", policy.arrival_within),
            format!("A green job proves nothing, so read its log, and ask Release Engineering to run it again: {promoter_job}"),
        ),
        Stage::Settling => SETTLING.finding(
            "The images are in production, and other regions may still lack them.",
            format!("The release goes on with the promoter's signature, or after {:#}.", policy.settle),
        ),
        Stage::Done => return None,
    })
}

/// What Tide wants before it merges.
fn needs(pull: &Pull) -> String {
    let has = |label: &str| pull.labels.iter().any(|own| own == label);
    let needs = [
        (
            pull.conflict || has("needs-rebase"),
            "a conflict to be resolved",
        ),
        (has("cncf-cla: no"), "the CLA"),
        (has("needs-ok-to-test"), "`ok-to-test`"),
        (!has("lgtm"), "`lgtm`"),
        (!has("approved"), "`approved`"),
        (
            pull.labels
                .iter()
                .any(|label| label.starts_with("do-not-merge/")),
            "its hold to be lifted",
        ),
    ];
    let needs = joined(
        needs
            .into_iter()
            .filter(|(needed, _)| *needed)
            .map(|(_, what)| what.to_owned()),
    );
    if needs.is_empty() {
        "its tests and the merge".into()
    } else {
        needs
    }
}

fn unknown(subject: &str, reason: &str) -> Finding {
    UNKNOWN.finding(
        format!(
            "{subject} could not be read: {}.",
            reason.trim_end_matches('.')
        ),
        "The bot keeps trying.",
    )
}
