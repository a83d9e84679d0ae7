//! One release, moved on from the command line by the App's own rounds. Its database is in memory.

use anyhow::Context;
use jiff::Timestamp;
use undraft_policies::{Policy, Tag};
use undraft_workflows::{
    Action, Approval, Ledger, Record, Situation, record::Origin, situation::Checklist,
};

use super::{Engine, Rounds, pass::Pass};
use crate::{
    Config,
    github::{About, Repository},
    observe::{Workbench, rulings::Rulings},
    services::{Project, Services},
    store::Claim,
};

/// Who a pass works for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mandate {
    App,
    /// `undraft publish`, which tells its own user and nobody else.
    Errand,
}

impl Mandate {
    pub(super) fn narrow(self, situation: &mut Situation) {
        if self == Self::Errand && matches!(situation.checklist, Checklist::Missing { .. }) {
            situation.checklist = Checklist::Unavailable;
        }
    }

    pub(super) fn covers(self, action: &Action) -> bool {
        self == Self::App || !action.is_telling()
    }
}

pub(crate) struct Errand {
    engine: Engine,
    claim: Claim,
    repository: Repository,
    policy: Policy,
    ledger: Ledger,
    pub(crate) record: Record,
}

impl Errand {
    pub(crate) async fn begin(
        services: Services,
        (repository, about, policy): (Repository, About, Policy),
        tag: &Tag,
    ) -> anyhow::Result<Self> {
        let commit = repository.resolve(&format!("tags/{tag}")).await?;
        let commit =
            commit.with_context(|| format!("{} has no tag {tag}; push it first", about.name))?;
        let engine = Engine::new(
            Config {
                database: "sqlite::memory:".into(),
                ..Config::default()
            },
            services,
        )
        .await?;
        let now = engine.now();
        engine.store.admit(0, &about, None, now).await?;
        let claim = engine
            .store
            .claim(now)
            .await?
            .context("the database in memory is empty")?;
        let mut ledger = Ledger::default();
        let mut record = ledger.begin(tag.clone(), commit, Origin::Tag, now);
        record.decisions.approval = Some(Approval {
            by: "undraft publish".into(),
            covers: None,
            doubts: std::collections::BTreeSet::new(),
        });
        Ok(Self {
            engine,
            claim,
            repository,
            policy,
            ledger,
            record,
        })
    }

    /// The writes that would come next. None is sent.
    pub(crate) async fn preview(&mut self) -> anyhow::Result<Vec<Action>> {
        let mut record = self.heed_checklist().await?;
        let plan = self
            .pass()
            .look(&mut record, &mut Workbench::default())
            .await?;
        self.record = record;
        Ok(plan.actions)
    }

    /// Does all that can be done now, and returns when more may be.
    pub(crate) async fn advance(&mut self) -> anyhow::Result<(Rounds, Timestamp)> {
        let mut record = self.heed_checklist().await?;
        let mut pass = self.pass();
        let result = pass.reconcile(&mut record).await;
        let Pass { ledger, wake, .. } = pass;
        (self.ledger, self.record) = (ledger, record);
        result.map(|rounds| (rounds, wake))
    }

    /// After a write whose outcome is unknown, nothing may be decided until GitHub's lists can show it.
    pub(crate) fn not_before(&mut self) -> Option<Timestamp> {
        self.ledger.unsettled_until.take()
    }

    async fn heed_checklist(&self) -> anyhow::Result<Record> {
        let mut record = self.record.clone();
        if record.published.is_none() {
            Rulings::read(&self.pass().project, &record)
                .await?
                .apply(&mut record);
        }
        Ok(record)
    }

    fn pass(&self) -> Pass<'_> {
        let project = Project {
            services: &self.engine.services,
            repository: self.repository.clone(),
            about: self.claim.about.clone(),
            policy: self.policy.clone(),
            fence: None,
        };
        Pass {
            mandate: Mandate::Errand,
            ..Pass::new(&self.engine, &self.claim, project, self.ledger.clone())
        }
    }
}
