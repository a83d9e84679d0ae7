//! The checks that need no tag, run while a fault is still free to fix.

pub mod triggers;

use std::collections::BTreeSet;

use jiff::Timestamp;
use wildmatch::WildMatch;

use crate::{
    CommitSha, Digest, Fact, Facts, Finding, ImageReference, Policy, Report, Tag,
    facts::{Check, CopyState, DraftState, Files, Hosted, Source, TagState},
    gates::{self, Checked, Context, codes},
    policy::Tagger,
    prose::{counted, listed, quoted},
};

pub(crate) const ABOUT: &str = "A pull request that adds a notes file, and `/release start`, run these, the `metadata` \
    gate on the tree's `metadata.yaml`, the `branch` and `modules` gates, and the required checks of the `build` gate.";

codes! {
    USED = Error "version.used" "The tag exists.";
    BEHIND = Error "version.behind" "Its series already has a higher version.";
    SKIPS = Error "version.skips" "It does not follow the last version.";
    BRANCH_MISSING = Error "branch.missing" "A patch release has no release branch, in a project that uses them.";
    NOTES_BASE = Error "branch.notes-elsewhere" "The notes file would not land on the default branch.";
    NOT_ALONE = Warning "branch.notes-not-alone" "The pull request changes more than the notes file.";
    SPENT = Error "production.taken" "The production registry already has this version's image.";
    UNKNOWN = Unknown "production.unknown" "The production registry did not answer.";
    RULESET = Error "tagging.ruleset" "A ruleset would refuse a tag that the bot must make.";
    RULESETS_UNKNOWN = Unknown "tagging.rulesets-unknown" "GitHub did not show the rulesets, and one may refuse the tag.";
    PERMISSION = Error "tagging.permission" "Tag-last needs a permission that the App lacks.";
    RIVAL = Error "tagging.rival-workflow" "In tag-last, a workflow would run on the final tag, or make the tag itself.";
    STAGING_TAKEN = Error "tagging.staging-branch-taken" "Somebody else's branch has the staging branch's name.";
}

/// A version that somebody wants to release from a commit.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub tag: Tag,
    pub commit: CommitSha,
    pub now: Timestamp,
    /// All release tags of the repository.
    pub tags: BTreeSet<Tag>,
    /// The tree's `metadata.yaml`, if it has one.
    pub files: Files,
    pub previous: Option<(Tag, Files)>,
    pub source: Source,
    pub checks: Vec<Check>,
    pub branch: String,
    pub is_on_branch: bool,
    /// Other series have release branches, and this one has none.
    pub lacks_its_branch: bool,
    pub pull: Option<NotesPull>,
    pub production: Vec<(ImageReference, Fact<Digest>)>,
    /// Whether the promoter's `images.yaml` has this version already.
    pub promoted: Fact<()>,
    /// Read only when the bot would make the tag.
    /// Or why GitHub did not show them.
    pub rulesets: Result<Vec<Ruleset>, String>,
    pub tag_last: Option<TagLast>,
}

#[derive(Clone, Debug)]
pub struct NotesPull {
    pub targets_default_branch: bool,
    pub other_files: usize,
}

#[derive(Clone, Debug)]
pub struct Ruleset {
    pub name: String,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// It restricts creation, and the App may not bypass it.
    pub stops_the_bot: bool,
}

#[derive(Clone, Debug)]
pub struct TagLast {
    pub missing_permissions: Vec<&'static str>,
    pub default_branch: String,
    /// As file name and text.
    pub workflows_at_commit: Vec<(String, String)>,
    pub workflows_on_default_branch: Vec<(String, String)>,
    pub staging_branch_is_foreign: bool,
}

pub fn check(policy: &Policy, proposal: &Proposal) -> Report {
    let tag = &proposal.tag;
    let hosted = &Hosted {
        now: proposal.now,
        pinned: proposal.commit.clone(),
        tag: TagState::NotYet,
        draft: DraftState::None,
        run: None,
        other_runs: Vec::new(),
        unlike_artifact: Vec::new(),
        checks: proposal.checks.clone(),
        copy: CopyState::Done,
        assets_changed: None,
    };
    let facts = Facts::new(tag.clone(), proposal.files.clone());
    let facts = &Facts {
        tags: proposal.tags.clone(),
        hosted: Some(hosted.clone()),
        source: Some(proposal.source.clone()),
        previous: proposal.previous.clone(),
        ..facts
    };
    let context = Context::new(policy, facts);
    let checks = policy
        .build
        .checks
        .iter()
        .filter_map(|name| gates::build::required_check(name, hosted))
        .collect();
    let checks = match policy.build.checks.len() {
        0 => Checked::skipped("the policy requires no checks"),
        count => Checked::new(checks, counted(count, "required check")),
    };
    let reports = vec![
        version(tag, &proposal.tags).into_report("version", policy),
        branch(policy, proposal, hosted).into_report("branch", policy),
        gates::modules::GATE.run(&context),
        gates::metadata::GATE.run(&context),
        checks.into_report("build", policy),
        production(proposal).into_report("production", policy),
        tagging(policy, proposal).into_report("tagging", policy),
    ];
    Report::from_gates(tag.clone(), reports)
}

fn version(tag: &Tag, tags: &BTreeSet<Tag>) -> Checked {
    let highest_in_series = tags.iter().rfind(|other| other.series() == tag.series());
    let previous = tags.iter().rfind(|other| *other < tag);
    let finding = match (highest_in_series, previous) {
        _ if tags.contains(tag) => Some(USED.finding(
            format!("`{tag}` exists, and the Go proxy remembers a tag for good."),
            "Choose the next version.",
        )),
        (Some(highest), _) if highest > tag => Some(BEHIND.finding(
            format!("`{highest}` exists, so no client would ever choose `{tag}`."),
            format!("Choose a version after `{highest}`."),
        )),
        (_, Some(previous)) if !follows(tag, previous) => Some(SKIPS.finding(
            format!("`{tag}` does not follow `{previous}`, and a tag that is too high stays the highest for good."),
            "Correct the version. To skip one on purpose, lower `version.skips` under `findings` in the policy.",
        )),
        _ => None,
    };
    let summary = previous.map_or_else(
        || "the first".into(),
        |previous| format!("follows {previous}"),
    );
    Checked::new(finding.into_iter().collect(), summary)
}

fn follows(tag: &Tag, previous: &Tag) -> bool {
    let new = tag.version();
    let old = previous.version();
    let next = |number: u64| number.saturating_add(1);
    let successors = [
        (old.major, old.minor, old.patch),
        (old.major, old.minor, next(old.patch)),
        (old.major, next(old.minor), 0),
        (next(old.major), 0, 0),
    ];
    successors.contains(&(new.major, new.minor, new.patch))
}

fn branch(policy: &Policy, proposal: &Proposal, hosted: &Hosted) -> Checked {
    let tag = &proposal.tag;
    let branch = quoted(&proposal.branch);
    let commit = hosted.pinned.short();
    let mut findings = Vec::new();
    if proposal.lacks_its_branch && tag.version().patch > 0 {
        let series = quoted(tag.fill(&policy.branch.name));
        let message = format!(
            "There is no {series}, so this patch release would carry everything on {branch}."
        );
        findings.push(BRANCH_MISSING.finding(
            message,
            format!("Create {series} from the series' last tag."),
        ));
    }
    if !proposal.is_on_branch {
        findings.push(gates::branch::off_branch_before_the_tag(
            commit,
            &proposal.branch,
        ));
    }
    if let Some(pull) = &proposal.pull {
        if !pull.targets_default_branch {
            findings.push(NOTES_BASE.finding(
                "Notes are read from the default branch only.",
                "Change the pull request's base.",
            ));
        }
        if pull.other_files > 0 {
            let message = format!(
                "It also changes {}, and many release workflows then abort.",
                counted(pull.other_files, "other file")
            );
            findings.push(NOT_ALONE.finding(
                message,
                "Merge those changes first, in a pull request of their own.",
            ));
        }
    }
    Checked::new(findings, format!("{branch} at {commit}"))
}

fn production(proposal: &Proposal) -> Checked {
    if proposal.production.is_empty() && proposal.promoted == Fact::Absent {
        return Checked::skipped("no image is known yet");
    }
    let images = proposal
        .production
        .iter()
        .filter_map(|(image, fact)| taken(&quoted(image), fact));
    let promotion = taken(
        &format!("The promotion of {}", proposal.tag),
        &proposal.promoted,
    );
    Checked::new(images.chain(promotion).collect(), "the image tag is free")
}

fn taken<T>(subject: &str, fact: &Fact<T>) -> Option<Finding> {
    match fact {
        Fact::Absent => None,
        Fact::Present(_) => Some(SPENT.finding(
            format!(
                "{subject} exists already, so this version is spent: users would get that image."
            ),
            "Choose the next version.",
        )),
        Fact::Unknown(reason) => Some(UNKNOWN.finding(
            format!(
                "{subject} could not be looked up: {}.",
                reason.trim_end_matches('.')
            ),
            "Try again later.",
        )),
    }
}

fn tagging(policy: &Policy, proposal: &Proposal) -> Checked {
    if proposal.tag_last.is_none() && policy.tagger() == Tagger::Project {
        return Checked::skipped("the project makes the tag");
    }
    let tag = &proposal.tag;
    let names: Vec<_> = [tag.to_string()]
        .into_iter()
        .chain(policy.tag.modules.iter().map(|m| format!("{m}/{tag}")))
        .collect();
    let refusing = proposal
        .rulesets
        .iter()
        .flatten()
        .filter(|ruleset| names.iter().any(|name| ruleset.refuses(name)));
    let mut findings: Vec<_> = refusing
        .map(|ruleset| {
            let message = format!(
                "The ruleset {} would not let the App create the tag.",
                quoted(&ruleset.name)
            );
            RULESET.finding(
                message,
                "Add the App to its bypass list, or set `tag.by: project`.",
            )
        })
        .collect();
    if let Err(reason) = &proposal.rulesets {
        let message =
            format!("GitHub did not show the rulesets, and one may refuse the tag: {reason}");
        findings.push(RULESETS_UNKNOWN.finding(
            message,
            "Run `undraft doctor` to check the App's permissions.",
        ));
    }
    findings.extend(
        proposal
            .tag_last
            .iter()
            .flat_map(|setup| tag_last(policy, tag, setup)),
    );
    Checked::new(findings, "nothing stands in the way")
}

fn tag_last(policy: &Policy, tag: &Tag, setup: &TagLast) -> Vec<Finding> {
    let mut findings = Vec::new();
    if !setup.missing_permissions.is_empty() {
        let message = format!(
            "Tag-last needs write access to {}, and would fail halfway without it.",
            listed(&setup.missing_permissions)
        );
        findings.push(PERMISSION.finding(
            message,
            "Add it to the App, and have an owner accept it for this installation.",
        ));
    }
    if setup.staging_branch_is_foreign {
        let message = format!(
            "The branch {} exists, and is not the bot's.",
            quoted(tag.fill(&policy.build.staging_branch))
        );
        findings
            .push(STAGING_TAKEN.finding(message, "Remove it, or change `build.staging_branch`."));
    }
    let is_suspect =
        |(name, _): &&(String, String)| !policy.build.harmless_workflows.contains(name);
    let rival = |name: &str, harm: &str| {
        let hint = "Change its trigger, or list it under `build.harmless_workflows` in the policy.";
        RIVAL
            .finding(format!("The workflow {} {harm}.", quoted(name)), hint)
            .in_file(&format!(".github/workflows/{name}"))
    };
    for (name, text) in setup.workflows_at_commit.iter().filter(is_suspect) {
        if triggers::runs_on_tag(text, &tag.to_string()) {
            findings.push(rival(
                name,
                "would run on the final tag, and could overwrite notes, assets or images",
            ));
        }
    }
    let notes: Vec<_> = policy
        .notes
        .patterns()
        .into_iter()
        .map(|pattern| tag.fill(pattern))
        .collect();
    for (name, text) in setup.workflows_on_default_branch.iter().filter(is_suspect) {
        if notes
            .iter()
            .any(|path| triggers::tags_on_notes(text, &setup.default_branch, path))
        {
            findings.push(rival(
                name,
                "runs on the notes file, and would push the tag itself",
            ));
        }
    }
    findings
}

impl Ruleset {
    fn refuses(&self, tag: &str) -> bool {
        let reference = format!("refs/tags/{tag}");
        let matches = |pattern: &String| {
            // Only `**` crosses a slash.
            let same_depth = pattern.contains("**")
                || pattern.matches('/').count() == reference.matches('/').count();
            pattern == "~ALL"
                || (same_depth && WildMatch::new(&pattern.replace("**/", "*")).matches(&reference))
        };
        self.stops_the_bot && self.include.iter().any(matches) && !self.exclude.iter().any(matches)
    }
}
