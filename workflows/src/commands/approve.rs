//! `/release approve`

use undraft_policies::{Tag, policy::Publish};

use super::{Arguments, Command, Outcome, Refusal, Role, Scene};
use crate::Approval;

pub(super) const COMMAND: Command = Command {
    name: "approve",
    arguments: "[cancel] [VERSION]",
    role: Role::Approver,
    summary: "Approve it as it is now, or in advance",
    run,
};

fn run(mut arguments: Arguments, scene: &mut Scene<'_>) -> Result<Outcome, Refusal> {
    let cancel = arguments.keyword("cancel");
    let tag = scene.version(arguments.version()?)?;
    let cancel = cancel || arguments.keyword("cancel");
    arguments.end()?;
    if !cancel {
        approve(scene, &tag)?;
        return Ok(Outcome::Done(format!(
            "{tag} is approved, and will be published once every gate passes."
        )));
    }
    if scene.decisions(&tag).approval.take().is_none() {
        return Ok(Outcome::Say(format!(
            "{tag} has no approval. To stop it, comment `/release hold {tag}`."
        )));
    }
    scene.decide(&tag, "withdrew the approval".into());
    if scene.policy.publish == Publish::Auto {
        let warning =
            format!("The policy needs none, so to stop {tag}, comment `/release hold {tag}`.");
        return Ok(Outcome::DoneBut(format!(
            "The approval is withdrawn. {warning}"
        )));
    }
    Ok(Outcome::Done(format!(
        "The approval of {tag} is withdrawn."
    )))
}

pub(super) fn approve(scene: &mut Scene<'_>, tag: &Tag) -> Result<(), Refusal> {
    if scene.policy.publish == Publish::Never {
        return Err(Refusal::No(
            "The policy says `publish: never`, so publish it by hand.".into(),
        ));
    }
    // The last look came before the comment was read, so this is no newer than what the approver saw.
    let covers = scene
        .records
        .get(tag)
        .and_then(|record| record.fingerprint.clone());
    let report = scene
        .records
        .get(tag)
        .and_then(|record| record.report.as_ref());
    let doubts = report
        .iter()
        .flat_map(|report| report.doubts())
        .flat_map(undraft_policies::Finding::ids)
        .collect();
    let approval = Approval {
        by: scene.author.into(),
        covers,
        doubts,
    };
    scene.decide(tag, "approved it".into()).approval = Some(approval);
    Ok(())
}
