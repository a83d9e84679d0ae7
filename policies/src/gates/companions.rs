use super::{Checked, Context, Gate, answer, codes};
use crate::{Fact, facts::Companion, prose::counted};

pub(super) const GATE: Gate = Gate {
    name: "companions",
    about: "The releases of other repositories that this one needs are published.",
    codes: CODES,
    check,
};

codes! {
    UNPUBLISHED = Wait "companions.unpublished"
        "A companion release is not published.";
    CYCLE = Error "companions.cycle"
        "Releases wait for each other.";
    UNKNOWN = Unknown "companions.unknown"
        "GitHub did not say whether a companion is published.";
}

fn check(context: &Context) -> Checked {
    let companions = context.policy.companions_of(&context.facts.tag);
    if companions.is_empty() {
        return Checked::skipped("the policy names none for this version");
    }
    let Some(lookups) = &context.facts.lookups else {
        return Checked::skipped("offline");
    };
    let findings = companions.iter().filter_map(|companion| {
        let (repository, tag) = companion;
        Some(match answer(&lookups.companions, companion) {
            Fact::Present(Companion::Published) => return None,
            Fact::Present(Companion::Cycle(path)) => {
                let path: Vec<_> = path.iter().map(|(repository, tag)| format!("`{repository}` `{tag}`")).collect();
                let message =
                    format!("This release waits for {}. None of them can be first.", path.join(", which waits for "));
                CYCLE.finding(
                    message,
                    "Remove the companion from one of the policies, or waive this gate for one release.",
                )
            }
            Fact::Absent => UNPUBLISHED.finding(
                format!("`{repository}` has not published `{tag}`, which users of this release need."),
                "Publish that release first. If it is published, check that the repository can be read.",
            ),
            Fact::Unknown(reason) => UNKNOWN
                .finding(format!("`{tag}` of `{repository}` could not be looked up: {reason}."), "It is tried again."),
        })
    });
    Checked::new(findings.collect(), counted(companions.len(), "release"))
}
