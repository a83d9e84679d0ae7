//! `/release abandon`

use jiff::SignedDuration;

use super::{Arguments, Command, Context, Effect, Refusal, Reply, Role};

/// Time to tag a higher version, before the audit says that this one strands users.
const GRACE: SignedDuration = SignedDuration::from_hours(6);

pub(super) const COMMAND: Command = Command {
    name: "abandon",
    arguments: "VERSION REASON",
    role: Role::Approver,
    effect: Effect::Stop,
    summary: "Stop the work, and keep the tag",
    run,
};

fn run(mut arguments: Arguments, context: &mut Context<'_>) -> Result<Reply, Refusal> {
    let named = arguments.version()?.ok_or(Refusal::Usage)?;
    let reason = arguments.reason().ok_or(Refusal::Usage)?;
    let tag = context.version(Some(named))?;
    let given = context.given();
    let is_replay = !context.caller.is_app();
    let release = context.release(&tag)?;
    if is_replay
        && release.build().is_some_and(|build| build.restarted)
        && given.at < release.began()
    {
        return Ok(Reply::Say(format!("{tag} has been started again since.")));
    }
    release.abandon();
    release.note_decision(&given, format!("abandoned it: {reason}"));
    let consequence = if release.tagged().is_some() {
        "Its tag stays, and `clusterctl upgrade` fails for as long as it is the highest one, so release a higher version soon."
    } else {
        "It has no tag, so users never saw it."
    };
    context.repository.audit_no_later_than(context.now + GRACE);
    Ok(Reply::DoneBut(format!("{tag} is abandoned. {consequence}")))
}
