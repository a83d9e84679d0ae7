//! One pass over one repository: read the policy, take in new tags and commands, and move each release on.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use undraft_policies::{ImageReference, Policy, Tag, policy};
use undraft_workflows::{Ledger, Record};

use super::{Engine, errand::Mandate};
use crate::{
    github::{self, Repository},
    observe::Listing,
    services::Project,
    store::Claim,
};

/// How soon a repository with nothing under way is looked at again, for the webhooks that never came.
const IDLE: SignedDuration = SignedDuration::from_mins(5);
/// How long GitHub's lists may take to show a write.
const LIST_LAG: SignedDuration = SignedDuration::from_secs(20);

pub(super) struct Pass<'a> {
    pub(super) engine: &'a Engine,
    pub(super) claim: &'a Claim,
    pub(super) mandate: Mandate,
    pub(super) project: Project<'a>,
    pub(super) ledger: Ledger,
    pub(super) records: BTreeMap<Tag, Record>,
    /// Nothing before it is needed, and after a write has outdated it.
    pub(super) listing: Option<Listing>,
    /// When the next pass is due.
    pub(super) wake: Timestamp,
    pub(super) watches: Vec<ImageReference>,
}

/// Returns when the next pass is due.
pub(super) async fn run(engine: &Engine, claim: &Claim) -> anyhow::Result<Timestamp> {
    let ledger = claim.ledger()?;
    if let Some(until) = ledger.unsettled_until.filter(|until| engine.now() < *until) {
        return Ok(until);
    }
    let app = engine.app()?;
    let github = app.client(claim.installation)?.fenced(claim.fence());
    let project = Project {
        services: &engine.services,
        repository: Repository::by_id(github, claim.about.id, &app.login().await?),
        about: claim.about.clone(),
        policy: Policy::default(),
        fence: Some(claim.fence()),
    };
    let records = engine.store.unfinished_records(claim.about.id).await?;
    let mut pass = Pass {
        records,
        ..Pass::new(engine, claim, project, ledger)
    };

    let before = pass.ledger.clone();
    pass.ledger.unsettled_until = None;
    pass.run().await?;
    if pass.ledger != before {
        pass.save(None).await?;
    }
    engine
        .store
        .watch(claim, &pass.watches, engine.now())
        .await?;
    Ok(pass.wake)
}

impl<'a> Pass<'a> {
    pub(super) fn new(
        engine: &'a Engine,
        claim: &'a Claim,
        project: Project<'a>,
        ledger: Ledger,
    ) -> Self {
        let (records, wake) = (BTreeMap::new(), engine.now() + IDLE);
        Self {
            engine,
            claim,
            mandate: Mandate::App,
            project,
            ledger,
            records,
            listing: None,
            wake,
            watches: Vec::new(),
        }
    }

    async fn run(&mut self) -> anyhow::Result<()> {
        let Some(text) = self.project.repository.file(policy::PATH).await? else {
            return self.without_policy().await;
        };
        self.ledger.policy = Some(text.to_string());
        match Policy::parse(&text) {
            Ok(policy) => self.project.policy = policy,
            Err(error) => return self.with_broken_policy(&text, &error).await,
        }

        let tags = self.project.repository.tags().await?;
        self.take_in_history(&tags).await?;
        self.take_in_tags(tags).await?;
        self.take_in_comments().await?;
        self.decide_commands().await?;

        // A release that was cut off between its tag and its publication goes first.
        let now = self.project.now();
        let due = self
            .records
            .values()
            .filter(|record| record.needs_look(now));
        let mut due: Vec<_> = due
            .map(|record| (!record.draft.publishing, record.tag.clone()))
            .collect();
        due.sort();
        let mut outcome = Ok(());
        for (_, tag) in due {
            // One release's trouble does not hold up the next, unless a write of unknown outcome is in the air.
            if self.ledger.unsettled_until.is_none() {
                outcome = outcome.and(self.advance(&tag).await);
            }
        }
        if self.ledger.unsettled_until.is_none() {
            outcome = outcome.and(self.answer_commands().await);
        }
        outcome?;
        self.check_pulls().await?;
        self.audit_if_due().await;
        Ok(())
    }

    pub(super) async fn listing(&mut self) -> github::Result<Listing> {
        let listing = match self.listing.take() {
            Some(listing) => listing,
            None => Listing::read(&self.project.repository).await?,
        };
        Ok(self.listing.insert(listing).clone())
    }

    pub(super) fn wake_at(&mut self, at: Timestamp) {
        self.wake = self.wake.min(at);
    }

    /// Call before a write that must not be sent twice. Until [`Self::settle`], a crash or a failure makes the next
    /// pass wait for GitHub's lists to show whether it took effect.
    pub(super) fn unsettle(&mut self) {
        self.ledger.unsettled_until = Some(self.project.now() + LIST_LAG);
    }

    /// Call after that write, with its error if it failed.
    pub(super) fn settle(&mut self, error: Option<&anyhow::Error>) {
        let is_unclear = matches!(
            error.and_then(|error| error.downcast_ref()),
            Some(github::Error::Unclear(_))
        );
        if is_unclear && self.ledger.unsettled_until.is_some() {
            self.unsettle();
        } else {
            self.ledger.unsettled_until = None;
        }
    }

    pub(super) async fn save(&self, record: Option<&Record>) -> anyhow::Result<()> {
        self.engine
            .store
            .save(self.claim, &self.ledger, record.as_slice())
            .await
    }
}
