//! The rules of the `images` gate about what an image holds for each platform.

use super::{
    Context,
    images::{
        CHILD_MISSING, MISLABELLED, NOT_AN_INDEX, PLATFORM_MISSING, UNCHECKED, WRONG_PROGRAM,
    },
};
use crate::{
    Finding, ImageReference,
    facts::Image,
    prose::{joined, listed, quoted},
};

/// Other projects' images run beside ours, so they are held to the platforms that all of ours have.
pub(super) fn wanted(context: &Context, own: Option<&ImageReference>) -> Vec<String> {
    let declared = &context.policy.images;
    if own.is_some() {
        let mut entries = declared.iter();
        let entry = entries.find(|entry| entry.reference(&context.facts.tag).as_ref() == own);
        return entry.map_or_else(Vec::new, |entry| entry.platforms.clone());
    }
    let Some(first) = declared.first() else {
        return Vec::new();
    };
    let mut shared = first.platforms.clone();
    shared.retain(|platform| declared.iter().all(|own| own.platforms.contains(platform)));
    shared
}

pub(super) fn missing(
    reference: &ImageReference,
    image: &Image,
    wanted: &[String],
    own: Option<&ImageReference>,
) -> Option<Finding> {
    let missing = image.missing_platforms(wanted);
    if missing.is_empty() {
        return None;
    }
    let missing = listed(missing);
    let found = listed(image.platforms());
    Some(if own.is_some() && !image.is_index && wanted.len() > 1 {
        NOT_AN_INDEX.finding(
            format!("`{reference}` is a single image for {found}, so it cannot run on {missing}."),
            "Push or promote the index of all platforms, not one of its images.",
        )
    } else {
        PLATFORM_MISSING.finding(
            format!("`{reference}` lacks {missing}, so it cannot run there. It has {found}."),
            "Build it for every platform, or correct `platforms` in the policy.",
        )
    })
}

pub(super) fn missing_children(reference: &ImageReference, image: &Image) -> Option<Finding> {
    let lost = image.lost_platforms();
    if lost.is_empty() {
        return None;
    }
    Some(CHILD_MISSING.finding(
        format!(
            "The registry lacks the manifest or config of `{reference}` for {}, so pulls fail there.",
            listed(lost)
        ),
        "Push the image again, and check the registry's clean-up rules.",
    ).about([reference]))
}

/// The program decides. Only where it is right or unknown is the label worth a word.
pub(super) fn programs(
    reference: &ImageReference,
    image: &Image,
    wanted: &[String],
) -> Vec<Finding> {
    let wrong = image.wrong_programs(reference, wanted);
    if wrong.is_empty() {
        let findings = [mislabelled(reference, image), unchecked(reference, image)];
        return findings.into_iter().flatten().collect();
    }
    vec![WRONG_PROGRAM.finding(
        format!(
            "`{reference}` has {}. It stops with \"exec format error\" there.",
            joined(wrong)
        ),
        "Compile for each target platform, as with `GOARCH=$TARGETARCH`, \
         and use a base image for that platform.",
    )]
}

fn mislabelled(reference: &ImageReference, image: &Image) -> Option<Finding> {
    let mut labels = Vec::new();
    let mut are_programs_right = true;
    for child in image.children.iter().filter(|child| child.is_mislabelled()) {
        labels.push(format!(
            "{} says {}",
            quoted(&child.platform),
            listed(&child.label)
        ));
        are_programs_right &= child.is_checked();
    }
    if labels.is_empty() {
        return None;
    }
    let consequence = if are_programs_right {
        "The entrypoint is right, so only tools that go by the config are misled."
    } else {
        "Its programs may not start there."
    };
    Some(MISLABELLED.finding(
        format!(
            "In `{reference}`, the config for {}. {consequence}",
            joined(labels)
        ),
        "Pass the target platform to each build, and use a base image for it.",
    ))
}

fn unchecked(reference: &ImageReference, image: &Image) -> Option<Finding> {
    let mut platforms = Vec::new();
    let mut first = None;
    for child in &image.children {
        let mut programs = child.programs.iter();
        let unread = programs.find_map(|each| Some((&each.path, each.header.as_ref().err()?)));
        if unread.is_some() {
            platforms.push(&child.platform);
            first = first.or(unread);
        }
    }
    let (path, reason) = first?;
    Some(UNCHECKED.finding(
        format!(
            "`{reference}` is unchecked for {}. It starts {}, and {reason}.",
            listed(platforms),
            quoted(path)
        ),
        "Run the image once on each platform, or make the compiled program its entrypoint.",
    ))
}
