//! Moving one release on: observe, step and execute, until nothing is left to do. The App and
//! `undraft publish` both drive this, and differ only in the [`Caller`] and the [`Journal`].

pub(crate) mod command_line;
mod commands;
pub(crate) mod comments;
mod publish;

use anyhow::Context;
use tokio_util::sync::CancellationToken;
use undraft_policies::Tag;
use undraft_workflows::{
    Action, Caller, Plan, ReleaseState,
    outcome::{self, Next, Outcome},
};

use crate::{
    execute, github,
    journal::Journal,
    observe::{self, ArtifactFolder, Listing, View},
    services::Project,
};

/// More than any release needs. A plan that never settles must not hold the repository for ever.
const MOST_ROUNDS: usize = 16;

pub(crate) struct Reconciler<'a> {
    pub(crate) project: Project<'a>,
    pub(crate) journal: Journal<'a>,
    caller: Caller,
    /// The policy file on the default branch, as it was when the project's policy was read.
    policy_text: Option<String>,
    /// Nothing before it is needed, and after a write has outdated it.
    pub(crate) listing: Option<Listing>,
    stopping: CancellationToken,
}

/// How the rounds on one release ended.
pub(crate) enum Rest {
    /// The last plan had nothing to write.
    Settled(Plan),
    /// The world changed under a plan, or the process is stopping. Look again then.
    CutShort(jiff::Timestamp),
}

impl<'a> Reconciler<'a> {
    pub(crate) fn new(
        project: Project<'a>,
        journal: Journal<'a>,
        caller: Caller,
        policy_text: Option<String>,
        stopping: CancellationToken,
    ) -> Self {
        Self {
            project,
            journal,
            caller,
            policy_text,
            listing: None,
            stopping,
        }
    }

    pub(crate) async fn advance(&mut self, tag: &Tag) -> anyhow::Result<Rest> {
        let mut artifacts = ArtifactFolder::default();
        for _ in 0..MOST_ROUNDS {
            let state = self.state(tag)?.clone();
            let listing = self.listing().await?;
            let observation = observe::release(
                &self.project,
                &listing,
                &state,
                &mut artifacts,
                View::AsItIs,
            )
            .await?;
            let (mut state, plan) =
                undraft_workflows::step(&self.project.policy, &self.caller, state, observation);
            self.journal.put(&state).await?;
            if plan.actions.is_empty() {
                return Ok(Rest::Settled(plan));
            }

            self.listing = None;
            for action in &plan.actions {
                if self.stopping.is_cancelled() {
                    return Ok(Rest::CutShort(self.project.now()));
                }
                if let Some(rest) = self.carry_out(&mut state, action, &mut artifacts).await? {
                    return Ok(rest);
                }
            }
        }
        anyhow::bail!("{tag} did not settle in {MOST_ROUNDS} rounds")
    }

    /// Returns something if the rest of the plan has to be dropped.
    pub(crate) async fn carry_out(
        &mut self,
        state: &mut ReleaseState,
        action: &Action,
        artifacts: &mut ArtifactFolder,
    ) -> anyhow::Result<Option<Rest>> {
        tracing::info!(tag = %state.tag(), "about to {}", action.write());
        outcome::before(state, action, self.project.now());
        if action.creates() {
            self.journal.repository.unsettle(self.project.now());
        }
        self.journal.put(state).await?;

        let result = match action {
            Action::Publish(clearance) => Box::pin(self.publish(state, clearance)).await,
            _ => execute::perform(&self.project, state, action, artifacts).await,
        };
        let (outcome, error) = match result {
            Ok(outcome) => (outcome, None),
            Err(error) => (execute::outcome_of(&error), Some(error)),
        };

        let now = self.project.now();
        match outcome {
            Outcome::Unanswered(_) if action.creates() => self.journal.repository.unsettle(now),
            _ => self.journal.repository.settle(),
        }
        let next = outcome::after(state, action, outcome, now);
        self.journal.put(state).await?;

        let error = error
            .map(|error| error.context(format!("cannot {} for {}", action.write(), state.tag())));
        match (next, error) {
            (Next::Fail, Some(error)) => Err(error),
            (Next::LookAgain(pause), _) => Ok(Some(Rest::CutShort(now + pause))),
            (_, Some(error)) => {
                tracing::warn!("{error:#}");
                Ok(None)
            }
            (_, None) => Ok(None),
        }
    }

    pub(crate) fn state(&self, tag: &Tag) -> anyhow::Result<&ReleaseState> {
        self.journal
            .releases
            .get(tag)
            .with_context(|| format!("{tag} has not begun"))
    }

    pub(crate) async fn listing(&mut self) -> github::Result<Listing> {
        let listing = match self.listing.take() {
            Some(listing) => listing,
            None => Listing::read(&self.project.repository).await?,
        };
        Ok(self.listing.insert(listing).clone())
    }
}
