//! `/release start`

use undraft_policies::{
    CommitSha, Report, Severity, Tag, Verdict,
    policy::{Flow, Publish, Tagger},
};

use super::{Arguments, Command, Invocation, Outcome, Place, Refusal, Role, Scene};
use crate::{markdown, pulls::Cut, record::Origin};

pub(super) const COMMAND: Command = Command {
    name: "start",
    arguments: "VERSION [COMMIT]",
    role: Role::Approver,
    summary: "Run the checks that need no tag, and begin if the policy lets the bot",
    run,
};

/// The checks before the tag, and the commit that they were run for.
#[derive(Clone, Debug)]
pub struct Preflight {
    pub cut: Cut,
    pub commit: CommitSha,
    pub report: Report,
}

/// The version and the commit to check, if this is a well-formed start.
pub fn request(invocation: &Invocation, place: &Place) -> Option<(Tag, Option<String>)> {
    (invocation.name == COMMAND.name).then(|| read(invocation.arguments.clone(), place).ok())?
}

fn read(mut arguments: Arguments, place: &Place) -> Result<(Tag, Option<String>), Refusal> {
    let inferred = place
        .versions
        .first()
        .filter(|_| place.versions.len() == 1)
        .cloned();
    let tag = arguments.version()?.or(inferred).ok_or(Refusal::Usage)?;
    let commit = arguments
        .word()
        .map(|commit| commit.trim_matches('`').to_lowercase());
    arguments.end()?;
    let is_id = |commit: &String| {
        (7..=64).contains(&commit.len()) && commit.bytes().all(|b| b.is_ascii_hexdigit())
    };
    if commit.as_ref().is_none_or(is_id) {
        Ok((tag, commit))
    } else {
        Err(Refusal::Usage)
    }
}

fn run(arguments: Arguments, scene: &mut Scene<'_>) -> Result<Outcome, Refusal> {
    let (tag, commit) = read(arguments, scene.place)?;
    let Some(Preflight {
        cut,
        commit,
        report,
    }) = scene.preflight.take()
    else {
        return Err(Refusal::No(format!(
            "This repository has no commit `{}`.",
            commit.unwrap_or_default()
        )));
    };
    if scene.policy.ignores(&tag) {
        return Err(Refusal::No(format!("The policy ignores {tag}.")));
    }
    let source = format!("`{}` on `{}`", commit.short(), cut.branch);
    let details = format!(
        "{}\n{}",
        markdown::gates(&report),
        markdown::findings(&report)
    );
    let origin = match (scene.policy.flow, scene.policy.tagger()) {
        _ if scene.policy.publish == Publish::Never => None,
        (Flow::TagLast, _) => Some(Origin::TagLast),
        (Flow::TagFirst, Tagger::Bot) => Some(Origin::TagFirst),
        (Flow::TagFirst, Tagger::Project) => None,
    };
    // Checks that are still running can finish during a tag-last build, but a tag cannot be taken back.
    let can_wait = origin == Some(Origin::TagLast)
        && report
            .obstacles()
            .iter()
            .all(|f| f.severity == Severity::Wait);
    if report.verdict != Verdict::Pass && !can_wait {
        let again = format!("comment `/release start {tag}` again");
        return Err(Refusal::NoBecause(
            format!("{tag} cannot start from {source}. Once this is settled, {again}."),
            details,
        ));
    }
    let Some(origin) = origin else {
        let verdict = markdown::text(&format!(
            "{tag} can be tagged at {source}. The project makes its own tags."
        ));
        return Ok(Outcome::Say(format!("{verdict}\n\n{details}")));
    };

    if let Some(record) = scene.records.get_mut(&tag) {
        if record.tagged.is_some() {
            return Err(Refusal::No(format!(
                "{tag} is spent: it has had a tag, which the Go proxy may remember. Release a higher version."
            )));
        }
        record.restart(commit, origin, scene.now);
    } else {
        scene.records.insert(
            tag.clone(),
            scene.ledger.begin(tag.clone(), commit, origin, scene.now),
        );
    }
    scene.record(&tag)?.build.release_branch = cut.creates;
    scene.decide(&tag, format!("started it from {source}"));
    Ok(Outcome::Show(vec![tag]))
}
