//! `/release waive`

use super::{Arguments, Command, Outcome, Refusal, Role, Scene};
use crate::wording::handles;

pub(super) const COMMAND: Command = Command {
    name: "waive",
    arguments: "GATE [VERSION] REASON",
    role: Role::Approver,
    summary: "Let one gate pass for one release, if the policy allows it",
    run,
};

fn run(mut arguments: Arguments, scene: &mut Scene<'_>) -> Result<Outcome, Refusal> {
    let gate = arguments.word().ok_or(Refusal::Usage)?.to_lowercase();
    let named = arguments.version()?;
    let reason = arguments.reason().ok_or(Refusal::Usage)?;
    let tag = scene.version(named)?;
    let waivable = &scene.policy.waivable;
    if !waivable.contains(&gate) {
        let allowed = if waivable.is_empty() {
            "no gate".into()
        } else {
            format!("only {}", handles(waivable))
        };
        return Err(Refusal::No(format!(
            "`{gate}` cannot be waived: the policy's `waivable` lists {allowed}."
        )));
    }
    let waiver = scene.decision(reason);
    scene
        .decide(&tag, format!("waived `{gate}`: {}", waiver.reason))
        .waivers
        .insert(gate.clone(), waiver);
    Ok(Outcome::Done(format!(
        "The `{gate}` gate is waived for {tag}."
    )))
}
