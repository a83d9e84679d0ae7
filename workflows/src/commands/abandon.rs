//! `/release abandon`

use jiff::SignedDuration;

use super::{Arguments, Command, Outcome, Refusal, Role, Scene};

/// Time to tag a higher version, before the audit says that this one strands users.
const GRACE: SignedDuration = SignedDuration::from_hours(6);

pub(super) const COMMAND: Command = Command {
    name: "abandon",
    arguments: "VERSION REASON",
    role: Role::Approver,
    summary: "Stop the work, and keep the tag",
    run,
};

fn run(mut arguments: Arguments, scene: &mut Scene<'_>) -> Result<Outcome, Refusal> {
    let named = arguments.version()?.ok_or(Refusal::Usage)?;
    let reason = arguments.reason().ok_or(Refusal::Usage)?;
    let tag = scene.version(Some(named))?;
    let record = scene.record(&tag)?;
    record.abandoned = true;
    let consequence = if record.tagged.is_some() {
        "Its tag stays, and `clusterctl upgrade` fails for as long as it is the highest one, so release a higher version soon."
    } else {
        "It has no tag, so users never saw it."
    };
    scene.ledger.next_audit = scene.ledger.next_audit.min(Some(scene.now + GRACE));
    scene.decide(&tag, format!("abandoned it: {reason}"));
    Ok(Outcome::DoneBut(format!(
        "{tag} is abandoned. {consequence}"
    )))
}
