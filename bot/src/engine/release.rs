//! Moving one release on: observe, judge, plan and execute, until nothing is left to do.

use jiff::SignedDuration;
use undraft_policies::Tag;
use undraft_workflows::{
    Action, Plan, Publication, Record, drafts, markdown, record::Refusal, wording::checks,
};

use super::{errand::Mandate, pass::Pass};
use crate::{
    execute::{self, Effect},
    github,
    observe::{self, Listing, Workbench, last_look, rulings::Rulings},
};

/// More than any release needs. A plan that never settles must not hold the repository for ever.
const MOST_ROUNDS: usize = 16;
/// How soon to look again when the world changed under a plan.
const SHORTLY: SignedDuration = SignedDuration::from_secs(3);
/// That is two minutes, which is no lag any more.
const MOST_OVERTAKEN: u8 = 8;
/// With the backoff, that is about four minutes of failed passes.
const FAILURES_UNTOLD: u32 = 7;

/// How the rounds on one release ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rounds {
    Settled,
    /// The world changed under a plan, or the process is stopping.
    CutShort,
}

impl Pass<'_> {
    pub(super) async fn advance(&mut self, tag: &Tag) -> anyhow::Result<()> {
        let Some(mut record) = self.records.remove(tag) else {
            return Ok(());
        };
        let was_timed = record.is_open() && !record.is_dormant();
        let result = self.reconcile(&mut record).await.map(drop);
        if let Some(window) = record
            .window(self.project.now())
            .filter(|_| was_timed && record.published.is_some())
        {
            self.engine.metrics.window_closed(window);
        }
        if let Some(error) = result
            .as_ref()
            .err()
            .filter(|_| self.claim.failures >= FAILURES_UNTOLD)
        {
            // This may well fail for the same reason, and the first error is the one to return.
            self.confess(&mut record, error).await.ok();
        }
        self.records.insert(tag.clone(), record);
        result
    }

    pub(super) async fn draft_at_once(
        &mut self,
        record: &mut Record,
        listing: &Listing,
    ) -> anyhow::Result<()> {
        if let Some(create @ Action::CreateDraft { .. }) =
            drafts::next(&self.project.policy, record, &listing.releases, true)
        {
            self.execute(record, &mut Workbench::default(), &create)
                .await?;
        }
        Ok(())
    }

    /// Observes, judges and plans, and writes nothing.
    pub(super) async fn look(
        &mut self,
        record: &mut Record,
        workbench: &mut Workbench,
    ) -> anyhow::Result<Plan> {
        let listing = self.listing().await?;
        let mut situation = observe::situation(&self.project, &listing, record, workbench).await?;
        self.mandate.narrow(&mut situation);
        undraft_workflows::remember(record, &mut situation);
        let report = situation
            .facts
            .as_ref()
            .map(|facts| undraft_policies::evaluate(&self.project.policy, facts));
        let mut plan = undraft_workflows::plan(&self.project.policy, record, &situation, report);
        plan.actions.retain(|action| self.mandate.covers(action));
        Ok(plan)
    }

    /// Tells the maintainers that the status they see is no longer kept current.
    async fn confess(&self, record: &mut Record, error: &anyhow::Error) -> anyhow::Result<()> {
        let check = checks::trouble(&record.tag, &format!("{error:#}"));
        record.shown.check_run = None;
        self.save(Some(record)).await?;
        if let Some(issue) = record.shown.checklist {
            self.project
                .repository
                .comment_once(
                    issue,
                    &markdown::marker(&format!("trouble {}", record.tag)),
                    &check.summary,
                )
                .await?;
        }
        Ok(execute::ensure_check(&self.project, &record.commit, &check)
            .await
            .map(drop)?)
    }

    pub(super) async fn reconcile(&mut self, record: &mut Record) -> anyhow::Result<Rounds> {
        let mut workbench = Workbench::default();
        for _ in 0..MOST_ROUNDS {
            let plan = self.look(record, &mut workbench).await?;
            record.looked = plan.actions.is_empty().then(|| self.project.now());
            self.save(Some(record)).await?;

            if plan.actions.is_empty() {
                self.wake_at(plan.wake.unwrap_or(self.wake));
                self.watches.extend(plan.watches);
                return Ok(Rounds::Settled);
            }
            self.listing = None;
            for action in &plan.actions {
                if self.engine.stopping.is_cancelled()
                    || self.execute(record, &mut workbench, action).await? == Effect::Overtaken
                {
                    self.wake_at(self.project.now() + SHORTLY * i32::from(record.overtaken));
                    return Ok(Rounds::CutShort);
                }
            }
        }
        anyhow::bail!("{} did not settle in {MOST_ROUNDS} rounds", record.tag)
    }

    /// Carries one action out, and decides what its failure means.
    async fn execute(
        &mut self,
        record: &mut Record,
        workbench: &mut Workbench,
        action: &Action,
    ) -> anyhow::Result<Effect> {
        tracing::info!(tag = %record.tag, "about to {action}");
        let result = self.attempt(record, workbench, action).await;
        self.settle(result.as_ref().err());
        let result = match result {
            Ok(effect) => {
                record.refusals.remove(&action.to_string());
                Ok(effect)
            }
            Err(error) => match error.downcast_ref::<github::Error>() {
                Some(refusal) if refusal.is_redundant() => Ok(Effect::Overtaken),
                // The next plan leaves it alone for a while, and says so.
                Some(refusal)
                    if matches!(refusal, github::Error::Refused { .. })
                        || action.is_elsewhere() && refusal.is_lasting() =>
                {
                    tracing::warn!(tag = %record.tag, "GitHub refused to {action}: {refusal}");
                    record.refusals.insert(
                        action.to_string(),
                        Refusal {
                            at: self.project.now(),
                            message: refusal.to_string(),
                        },
                    );
                    Ok(Effect::Done)
                }
                _ => Err(error.context(format!("cannot {action} for {}", record.tag))),
            },
        };
        record.overtaken = if matches!(result, Ok(Effect::Overtaken)) {
            record.overtaken + 1
        } else {
            0
        };
        if record.overtaken > MOST_OVERTAKEN {
            let message = "what it shows keeps differing from what the step needs".into();
            record.refusals.insert(
                action.to_string(),
                Refusal {
                    at: self.project.now(),
                    message,
                },
            );
            record.overtaken = 1;
        }
        self.save(Some(record)).await?;
        result
    }

    async fn attempt(
        &mut self,
        record: &mut Record,
        workbench: &mut Workbench,
        action: &Action,
    ) -> anyhow::Result<Effect> {
        if action.creates(record) {
            self.unsettle();
        }
        let prepared = execute::prepare(&self.project, record, action).await?;
        self.save(Some(record)).await?;
        match action {
            Action::Publish(publication) => self.publish(record, publication).await,
            _ => execute::perform(&self.project, record, workbench, action, prepared).await,
        }
    }

    /// Whether nobody has given a command that the plan did not know of.
    async fn is_quiet(&self, record: &Record) -> anyhow::Result<bool> {
        match self.mandate {
            Mandate::App => self.has_heard_every_maintainer().await,
            Mandate::Errand => {
                Ok(Box::pin(Rulings::read(&self.project, record)).await? == Rulings::of(record))
            }
        }
    }

    /// Reads everything that the verdict rests on once more, and publishes with the very next call.
    async fn publish(
        &mut self,
        record: &mut Record,
        publication: &Publication,
    ) -> anyhow::Result<Effect> {
        let project = &self.project;
        let images_hold = last_look::images_hold(project, publication).await;
        let published = last_look::other_releases(project, publication).await?;
        let holds = images_hold
            && self.is_quiet(record).await?
            && last_look::draft_holds(project, publication).await?
            && last_look::tag_holds(project, publication).await?;
        let Some(published) = published.filter(|_| holds) else {
            record.draft.publishing = false;
            return Ok(Effect::Overtaken);
        };
        // GitHub's list may not yet show what this very pass has published.
        let ours = self
            .records
            .values()
            .filter(|other| other.published.is_some())
            .map(|other| &other.tag);
        let latest = drafts::becomes_latest(&record.tag, published.iter().chain(ours));
        execute::publish(&self.project, record, publication, latest).await
    }
}
