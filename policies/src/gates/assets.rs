use std::collections::{BTreeMap, BTreeSet};

use super::{Checked, Context, Gate, codes};
use crate::{
    Finding, Severity, Tag,
    content::{metadata, target::Target},
    facts::{Asset, Attachment, Content, DraftState, Files},
    layout,
    policy::Preset,
    prose::{closest, counted, joined, listed, quoted},
};

pub(super) const GATE: Gate = Gate {
    name: "assets",
    about: "There is one draft, and its files are complete. While uploads may still arrive, a missing file only waits.",
    codes: CODES,
    check,
};

codes! {
    NO_DRAFT = Wait "assets.no-draft"
        "The release has no draft yet.";
    RIVAL_DRAFTS = Error "assets.rival-drafts"
        "Several drafts for the tag have been filled.";
    NONE = Error "assets.none"
        "The release has no files, and the policy does not say `preset: plain`.";
    MISSING = Error "assets.missing"
        "A file that the policy or clusterctl requires is not there, or a required pattern has lost a platform.";
    COMPONENTS_MISSING = Error "assets.components-missing"
        "There is nothing to install, or a provider lacks a components file of the previous release's.";
    INCOMPLETE = Error "assets.incomplete"
        "An upload did not finish.";
    EMPTY = Error "assets.empty"
        "A required file is empty, or a YAML file holds no document.";
    EMPTY_EXTRA = Warning "assets.empty-extra"
        "Another file is empty.";
    TOO_LARGE = Error "assets.too-large"
        "A file that must be checked is past the size limit.";
    UNREAD = Unknown "assets.unread"
        "A file that must be checked could not be read.";
}

fn check(context: &Context) -> Checked {
    let mut findings = Vec::new();
    match context.facts.hosted.as_ref().map(|hosted| &hosted.draft) {
        Some(DraftState::None) => {
            let finding = NO_DRAFT.finding(
                "There is no draft release for this tag yet.",
                "Create one, or let the release workflow do it.",
            );
            return Checked::new(vec![finding], "no draft");
        }
        Some(DraftState::Rivals(addresses)) => {
            let drafts = joined(addresses.iter().cloned());
            let message = format!(
                "Several drafts for this tag have been filled, and only one can be published: {drafts}"
            );
            findings.push(RIVAL_DRAFTS.finding(message, "Delete all but the right one."));
            // Where the policy lets this pass, the chosen draft must still be complete.
            if context.is_error(&RIVAL_DRAFTS) {
                return Checked::new(findings, "several drafts");
            }
        }
        Some(DraftState::One) | None => {}
    }
    let assets = &context.facts.files.0;
    let unfinished = assets
        .iter()
        .filter(|asset| asset.digest.is_none())
        .map(|asset| {
            let message = format!(
                "The upload of {} has not finished, so users cannot download it.",
                quoted(&asset.name)
            );
            INCOMPLETE
                .finding(
                    message,
                    "If it stays so, delete the asset and upload it again.",
                )
                .in_file(&asset.name)
        });
    let severity = if context.is_uploading {
        Severity::Wait
    } else {
        Severity::Error
    };
    let absent = missing(context)
        .into_iter()
        .chain(unfinished)
        .map(|finding| finding.with_severity(severity));
    let finished = assets.iter().filter(|asset| asset.digest.is_some());
    findings.extend(absent.chain(finished.filter_map(|asset| unusable(context, asset))));
    Checked::new(findings, counted(assets.len(), "file"))
}

fn missing(context: &Context) -> Vec<Finding> {
    let Context { policy, facts, .. } = context;
    let names = || facts.files.0.iter().map(|asset| asset.name.as_str());
    let spare: Vec<_> = names().filter(|name| !is_required(context, name)).collect();
    let hint = |name: &str| match closest(name, spare.iter().copied()) {
        Some(similar) => format!(
            "Upload it under exactly that name. The release has {}.",
            quoted(similar)
        ),
        None => "Upload it under exactly that name.".into(),
    };
    let has_components = facts
        .files
        .0
        .iter()
        .any(|asset| layout::is_components(policy, context.preset, &facts.tag, asset));
    let mut findings = Vec::new();
    for pattern in &policy.assets.required {
        if !names().any(|name| layout::matches(pattern, &facts.tag, name)) {
            let name = facts.tag.fill(pattern);
            let message = format!("The required asset {} is missing.", quoted(&name));
            findings.push(MISSING.finding(message, hint(&name)).in_file(&name));
        }
    }
    findings.extend(lost_platforms(context));
    if context.preset == Preset::ClusterApi {
        let is_unreported = |name: &str| {
            facts.files.get(name).is_none()
                && !policy.assets.required.iter().any(|each| each == name)
        };
        if is_unreported(metadata::NAME) {
            let message = "`metadata.yaml` is missing. Without it clusterctl can install no version of this provider.";
            findings.push(
                MISSING
                    .finding(message, hint(metadata::NAME))
                    .in_file(metadata::NAME),
            );
        }
        let inherited = inherited(context);
        for name in inherited.iter().filter(|name| is_unreported(name)) {
            let message = format!(
                "{} is missing. The previous release had it, and clusterctl asks for it by name.",
                quoted(name)
            );
            findings.push(
                COMPONENTS_MISSING
                    .finding(message, hint(name))
                    .in_file(name),
            );
        }
        let is_reported = findings
            .iter()
            .filter_map(|each| each.file.as_deref())
            .any(layout::is_conventional);
        if inherited.is_empty() && !is_reported && !has_components {
            findings.push(COMPONENTS_MISSING.finding(
                "The release has no components file, so there is nothing for clusterctl to install.",
                "Upload one, such as `infrastructure-components.yaml`, or name yours under `assets.components`.",
            ));
        }
    } else if context.preset == Preset::Kubernetes && !has_components && !facts.files.0.is_empty() {
        let wanted = policy
            .assets
            .components
            .iter()
            .map(|pattern| facts.tag.fill(pattern));
        let wanted = Some(listed(wanted)).filter(|names| !names.is_empty());
        findings.push(COMPONENTS_MISSING.finding(
            format!(
                "The release lacks {}, so there is nothing to install.",
                wanted.as_deref().unwrap_or("a manifest")
            ),
            "Upload it, or correct `preset` and `assets.components` in the policy.",
        ));
    }
    if facts.files.0.is_empty() && policy.preset != Some(Preset::Plain) {
        let hint =
            "Upload its files. If this project releases none, set `preset: plain` in the policy.";
        findings.insert(0, NONE.finding("The release has no assets.", hint));
    }
    findings
}

/// One file satisfies a required pattern, though each platform's build uploads its own. Other
/// members of a family come and go, so their loss is only a doubt of the `upgrade` gate.
fn lost_platforms(context: &Context) -> Vec<Finding> {
    let Some((previous, before)) = &context.facts.previous else {
        return Vec::new();
    };
    let tag = &context.facts.tag;
    let mut findings = BTreeMap::new();
    for pattern in &context.policy.assets.required {
        let kept = platform_files(&context.facts.files, pattern, tag);
        if kept.is_empty() {
            continue;
        }
        let platforms: BTreeSet<_> = kept.into_iter().map(|(_, platform)| platform).collect();
        for (name, platform) in platform_files(before, pattern, previous) {
            let name = name.replace(&previous.version().to_string(), &tag.version().to_string());
            if platforms.contains(&platform) || context.facts.files.get(&name).is_some() {
                continue;
            }
            let message = format!(
                "{} is missing. The policy requires {}, which `{previous}` had for `{platform}`.",
                quoted(&name),
                quoted(pattern)
            );
            let hint = "Check that platform's build. If it is dropped on purpose, require the others by name.";
            let finding = MISSING.finding(message, hint).in_file(&name);
            findings.insert(name, finding);
        }
    }
    findings.into_values().collect()
}

/// The binaries and archives that match, each with the platform that it is named for.
fn platform_files<'a>(files: &'a Files, pattern: &str, tag: &Tag) -> Vec<(&'a str, String)> {
    let is_program = |asset: &&Asset| {
        let kind = Attachment::of(&asset.name, asset.size.max(1));
        matches!(kind, Some(Attachment::Binary | Attachment::Archive))
    };
    let programs = files.0.iter().filter(is_program);
    programs
        .filter(|asset| layout::matches(pattern, tag, &asset.name))
        .filter_map(|asset| Some((asset.name.as_str(), Target::of(&asset.name)?.to_string())))
        .collect()
}

/// The previous release's components files that users' clusterctl is set to download.
pub(super) fn inherited<'a>(context: &Context<'a>) -> Vec<&'a str> {
    let Some((tag, files)) = &context.facts.previous else {
        return Vec::new();
    };
    let conventional: Vec<_> = files
        .0
        .iter()
        .map(|asset| asset.name.as_str())
        .filter(|name| layout::is_conventional(name))
        .collect();
    if !conventional.is_empty() {
        return conventional;
    }
    let version = tag.version().to_string();
    let providers = context
        .previous_components
        .iter()
        .filter(|file| file.is_provider);
    providers
        .map(|file| file.name)
        .filter(|name| !name.contains(&version))
        .collect()
}

fn is_required(context: &Context, name: &str) -> bool {
    layout::matches_any(&context.policy.assets.required, &context.facts.tag, name)
}

fn unusable(context: &Context, asset: &Asset) -> Option<Finding> {
    let name = quoted(&asset.name);
    let is_checked =
        layout::is_components(context.policy, context.preset, &context.facts.tag, asset)
            || (context.preset == Preset::ClusterApi
                && (asset.name == metadata::NAME || layout::is_template(&asset.name)));
    let hint = "Check the step that builds it, and upload it again.";
    let finding = if asset.size == 0 {
        let code = if is_required(context, &asset.name) || Content::is_wanted(&asset.name) {
            EMPTY
        } else {
            EMPTY_EXTRA
        };
        code.finding(format!("{name} is empty."), hint)
    } else if asset
        .manifest()
        .is_some_and(|manifest| manifest.documents == 0)
    {
        EMPTY.finding(
            format!("{name} holds no YAML document, so applying it does nothing."),
            hint,
        )
    } else if !is_checked || asset.content.is_some() {
        return None;
    } else if asset.size > Content::MAX_SIZE {
        let message = format!(
            "{name} is larger than the limit of {} MiB, and cannot be checked.",
            Content::MAX_SIZE >> 20
        );
        TOO_LARGE.finding(
            message,
            "Split it. If users do not install it, name the files that they do under `assets.components`.",
        )
    } else {
        UNREAD.finding(
            format!("{name} has not been read, so it is not checked."),
            "It is tried again.",
        )
    };
    Some(finding.in_file(&asset.name))
}
