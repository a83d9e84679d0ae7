//! Getting the promotion change to those who can merge it, in the best way that the installation allows.

pub mod change;

use undraft_policies::{
    Finding, RepositoryName, Severity, Tag,
    facts::TagState,
    promotion::{ImageList, Progress, Stage},
};

use self::change::Addition;
use crate::{Action, plan::Planner, waits::gate_of};

/// Where the change must go, and what the bot has there.
#[derive(Clone, Debug)]
pub struct Delivery {
    /// The manifest repository's page.
    pub url: String,
    pub base: String,
    pub path: String,
    /// That file on the base branch.
    pub images_yaml: String,
    pub means: Means,
    pub branch: Option<Branch>,
    /// Our open pull request.
    pub pull: Option<u64>,
    /// From the OWNERS beside `images.yaml`.
    pub approvers: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Means {
    /// The diff, the command and a link.
    Advice,
    /// A branch in this fork, and a link that opens the pull request.
    Fork(RepositoryName),
    PullRequest,
}

/// The branch that has the name that ours would have.
#[derive(Clone, Debug)]
pub struct Branch {
    /// Its head is our commit, so nobody else's work is on it.
    pub ours: bool,
    pub images_yaml: String,
}

#[derive(Clone, Debug)]
pub struct Proposal {
    pub branch: String,
    pub title: String,
    pub commit_message: String,
    pub description: String,
    pub additions: Vec<Addition>,
}

/// Named as kpromo names it.
pub fn branch_name(project: &str, tag: &Tag) -> String {
    format!("{project}-{tag}-image-promotion")
}

/// Titled as kpromo titles it. The second paragraph is how the bot knows its own commit.
pub fn commit_message(project: &str, tag: &Tag) -> String {
    format!("{}\n\nPrepared by undraft.", title(project, tag))
}

fn title(project: &str, tag: &Tag) -> String {
    format!("Image promotion for {project} {tag}")
}

impl Planner<'_> {
    pub(crate) fn progress(&self) -> Option<&Progress> {
        self.situation
            .facts
            .as_ref()?
            .promotion
            .as_ref()?
            .as_ref()
            .ok()
    }

    pub(crate) fn promotion_stage(&self) -> Option<Stage> {
        Some(
            self.progress()?
                .stage(self.policy.promotion.as_ref()?, self.situation.now),
        )
    }

    /// Promotion cannot be undone either. It needs the tag in its place, and without a tag, when a fault is still
    /// free to fix, it needs everything that does not itself wait for the images.
    fn may_promote(&self) -> bool {
        let is_in_the_way = |finding: &&Finding| match gate_of(finding) {
            "promotion" => false,
            "images" | "charts" | "signatures" | "companions" => {
                finding.severity == Severity::Error
            }
            _ => true,
        };
        match self.tag_state() {
            Some(TagState::At(commit)) => *commit == self.record.commit,
            Some(TagState::NotYet) => {
                self.record.decisions.hold.is_none()
                    && self
                        .report
                        .is_some_and(|report| !report.obstacles().iter().any(is_in_the_way))
            }
            Some(TagState::Gone) | None => false,
        }
    }

    /// The change, once every image that is still to be promoted has been pinned.
    pub(crate) fn proposal(&self) -> Option<Proposal> {
        let (project, tag) = (&self.policy.promotion.as_ref()?.project, &self.record.tag);
        let additions = self.progress()?.unlisted().map(|image| {
            Some(Addition {
                image: image.name.clone(),
                tag: image.tag.clone(),
                digest: image.pinned.clone()?,
            })
        });
        let additions = additions
            .collect::<Option<Vec<_>>>()
            .filter(|additions| !additions.is_empty() && self.may_promote())?;
        Some(Proposal {
            branch: branch_name(project, tag),
            title: title(project, tag),
            commit_message: commit_message(project, tag),
            description: crate::wording::promotion::description(self, project),
            additions,
        })
    }
}

pub(crate) fn actions(planner: &Planner<'_>) -> Vec<Action> {
    let Some(delivery) = planner
        .situation
        .delivery
        .as_ref()
        .filter(|delivery| delivery.means != Means::Advice)
    else {
        return Vec::new();
    };
    Vec::from_iter(match planner.proposal() {
        Some(proposal) => deliver(planner, delivery, proposal),
        None => withdraw(planner, delivery),
    })
}

fn deliver(planner: &Planner<'_>, delivery: &Delivery, proposal: Proposal) -> Option<Action> {
    let progress = planner.progress()?;
    let our_pull = progress.pulls.iter().find(|pull| pull.ours);
    let someone_else_has = progress.covering_pull().is_some_and(|pull| !pull.ours);
    let ours_was_closed = planner.record.promotion.pull.is_some();
    if delivery.pull.is_none() && (someone_else_has || ours_was_closed) {
        return None;
    }
    let current = change::apply(&delivery.images_yaml, &proposal.additions).ok()?;
    let Some(branch) = &delivery.branch else {
        return Some(Action::PushPromotion(proposal));
    };

    let says_the_same = ImageList::parse(&branch.images_yaml).is_ok_and(|list| {
        proposal
            .additions
            .iter()
            .all(|new| list.digest(&new.image, &new.tag) == Some(&new.digest))
    });
    // A push takes the `lgtm` away, so a pull request that is merely behind stays as it is.
    let needs_rebuild = !says_the_same || our_pull.is_none_or(|pull| pull.conflict);
    if branch.ours && needs_rebuild && branch.images_yaml != current {
        return Some(Action::PushPromotion(proposal));
    }
    (delivery.means == Means::PullRequest && delivery.pull.is_none() && branch.ours)
        .then_some(Action::OpenPromotion(proposal))
}

/// Removes our change once it is merged, given up, or made for a commit that is no longer being released.
fn withdraw(planner: &Planner<'_>, delivery: &Delivery) -> Option<Action> {
    let Planner { policy, record, .. } = planner;
    let discarded = record.build.restarted && record.promotion.pins.is_empty();
    let needless = record.abandoned || record.promotion.merged.is_some() || discarded;
    let branch = branch_name(&policy.promotion.as_ref()?.project, &record.tag);
    (needless && delivery.branch.as_ref()?.ours).then_some(Action::WithdrawPromotion {
        branch,
        pull: delivery.pull,
    })
}
