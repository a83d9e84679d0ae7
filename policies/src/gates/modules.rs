use super::{Checked, Context, Gate, codes};
use crate::{
    Finding, Severity,
    facts::{GoModule, Source, TagState},
    policy::{Preset, Tagger},
    prose::{counted, listed, quoted},
};

pub(crate) const GATE: Gate = Gate {
    name: "modules",
    about: "Go can fetch the repository's modules at this version.",
    codes: CODES,
    check,
};

codes! {
    MAJOR = Error "modules.major-version"
        "The path in `go.mod` does not end in the tag's major version. A warning unless Go could fetch the previous release.";
    UNTAGGED = Doubt "modules.tag-missing"
        "A nested module has no tag of this version, although the previous release tagged it or `tag.modules` names it.";
}

fn check(context: &Context) -> Checked {
    let Some(source) = &context.facts.source else {
        return Checked::skipped("a folder has no commit");
    };
    if source.modules.is_empty() {
        return Checked::skipped("no go.mod");
    }
    let modules = source.modules.iter();
    let mut findings: Vec<_> = modules
        .filter_map(|module| wrong_major(context, module))
        .collect();
    findings.extend(untagged(context, source));
    Checked::new(findings, counted(source.modules.len(), "Go module"))
}

fn wrong_major(context: &Context, module: &GoModule) -> Option<Finding> {
    let tag = &context.facts.tag;
    if module.path.fits(tag) {
        return None;
    }
    let is_root = module.prefix.is_empty();
    let victims = if is_root && context.preset == Preset::ClusterApi {
        "The Go proxy will not list it, and that is where clusterctl looks for versions"
    } else {
        "Nobody can import it at this version"
    };
    let finding = MAJOR.finding(
        format!(
            "Go refuses {} for the module {}. {victims}.",
            quoted(format!("{}{tag}", module.prefix)),
            quoted(&module.path.0)
        ),
        format!(
            "Name the module {}, and release a commit that has this change.",
            quoted(module.path.for_version(tag))
        ),
    );
    let file = format!("{}go.mod", module.prefix);
    let finding = finding.in_file(&file).about([&file]);
    match (&module.previous_path, &context.facts.previous) {
        (Some(path), Some((previous, _))) if path.fits(previous) => Some(finding),
        _ => Some(finding.with_severity(Severity::Warning)),
    }
}

fn untagged(context: &Context, source: &Source) -> Option<Finding> {
    let hosted = context.facts.hosted.as_ref()?;
    // The project may push them together with the release's tag, or from its workflow.
    let may_still_come = hosted.tag == TagState::NotYet || context.is_uploading;
    if source.tagger == Tagger::Project && may_still_come {
        return None;
    }
    let bot_will_tag = |module: &GoModule| {
        let mut named = context.policy.tag.modules.iter();
        source.tagger == Tagger::Bot && named.any(|folder| module.prefix == format!("{folder}/"))
    };
    let modules = source.modules.iter();
    let missing: Vec<_> = modules
        .filter(|module| !module.prefix.is_empty() && !module.is_tagged && !bot_will_tag(module))
        .map(|module| format!("{}{}", module.prefix, context.facts.tag))
        .collect();
    if missing.is_empty() {
        return None;
    }
    let hint = match source.tagger {
        Tagger::Bot => "Add each module's folder to `tag.modules` in the policy.".into(),
        Tagger::Project => format!("Push each tag on `{}`.", hosted.pinned.short()),
    };
    let message = format!(
        "The release lacks {}, {}, so Go cannot fetch every module at this version.",
        counted(missing.len(), "module tag"),
        listed(&missing)
    );
    Some(UNTAGGED.finding(message, hint).about(missing))
}
