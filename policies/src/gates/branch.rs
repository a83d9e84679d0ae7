use super::{Checked, Context, Gate, codes};
use crate::{Finding, Severity, facts::SeriesBranch, prose::quoted};

pub(super) const GATE: Gate = Gate {
    name: "branch",
    about: "The commit is on its series' release branch, if the series has one.",
    codes: CODES,
    check,
};

codes! {
    OFF_BRANCH = Doubt "branch.commit-elsewhere"
        "The commit is not on the branch that this version is cut from. An error before the tag.";
}

/// Before the tag, another commit can still be chosen.
pub(crate) fn off_branch_before_the_tag(commit: &str, branch: &str) -> Finding {
    let branch = quoted(branch);
    let finding = OFF_BRANCH.finding(
        format!(
            "`{commit}` is not on {branch}, so it may never have been reviewed for this series."
        ),
        format!("Name a commit of {branch}, or none for its head."),
    );
    finding.with_severity(Severity::Error)
}

fn check(context: &Context) -> Checked {
    let facts = context.facts;
    let (Some(hosted), Some(source)) = (&facts.hosted, &facts.source) else {
        return Checked::skipped("a folder has no commit");
    };
    let name = facts.tag.fill(&context.policy.branch.name);
    match source.branch {
        SeriesBranch::None => Checked::skipped(format!("there is no {name}")),
        SeriesBranch::HasCommit => Checked::new(Vec::new(), format!("on {name}")),
        SeriesBranch::LacksCommit => {
            let commit = hosted.pinned.short();
            let branch = quoted(&name);
            let finding = OFF_BRANCH.finding(
                format!(
                    "`{commit}` is not on {branch}, so users may get changes that were not meant \
                     for this series, or miss its fixes."
                ),
                format!(
                    "If the commit is right, bring {branch} up to it. If not, abandon this version \
                     and release the next one from {branch}."
                ),
            );
            let findings = vec![finding.about([&hosted.pinned])];
            Checked::new(findings, format!("not on {name}"))
        }
    }
}
