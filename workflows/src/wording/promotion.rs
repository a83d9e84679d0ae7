//! The promotion change, for a person to open and for a reviewer to check.

use undraft_policies::promotion::Stage;

use crate::{
    markdown::{self, fence},
    plan::Planner,
    promotion::{Means, change},
};

/// The ways to propose the change, best first, for as long as nobody has.
pub(super) fn advice(planner: &Planner<'_>) -> Option<String> {
    let (delivery, proposal) = (planner.situation.delivery.as_ref()?, planner.proposal()?);
    if planner.promotion_stage()? != Stage::Unproposed {
        return None;
    }
    let (url, base, path) = (&delivery.url, &delivery.base, &delivery.path);
    let diff = match change::apply(&delivery.images_yaml, &proposal.additions) {
        Ok(after) => fence("diff", &change::diff(path, &delivery.images_yaml, &after)),
        Err(error) => format!("{}\n", markdown::sentence(&error.to_string())),
    };
    let one_click = match (&delivery.means, &delivery.branch) {
        (Means::Fork(fork), Some(branch)) if branch.ours => {
            let head = format!("{}:{}:{}", fork.owner(), fork.name(), proposal.branch);
            format!(
                "**[Open the pull request]({url}/compare/{base}...{head}?expand=1)** from the prepared branch, or "
            )
        }
        _ => "To promote, ".into(),
    };
    let project = &planner.policy.promotion.as_ref()?.project;
    let tag = &proposal.additions.first()?.tag;
    Some(format!(
        "{one_click}[edit `images.yaml`]({url}/edit/{base}/{path}) like this:\n\n{diff}\nor run:\n\n{}\n",
        fence(
            "sh",
            &format!("kpromo pr --fork YOUR_HANDLE --project {project} --tag {tag}")
        )
    ))
}

pub(crate) fn description(planner: &Planner<'_>, project: &str) -> String {
    let Planner {
        record, situation, ..
    } = planner;
    let images = planner
        .progress()
        .into_iter()
        .flat_map(undraft_policies::promotion::Progress::unlisted);
    let checks = images
        .map(|image| format!("crane digest {}", image.source))
        .collect::<Vec<_>>()
        .join("\n");
    markdown::finish(&format!(
        "Image promotion for {project} {tag}\n\n\
         undraft prepared this for `{repository}` at commit `{commit}`. It never approves or merges. \
         A promoted tag cannot be changed, so compare the digests with staging:\n\n{}",
        fence("sh", &checks),
        tag = record.tag,
        repository = situation.repository,
        commit = record.commit.short(),
    ))
}
