//! Starting a pass for each repository that is due, as far as the shares allow.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::task::{Id, JoinError, JoinSet};

use undraft_policies::ids::InstallationId;

use super::{Engine, TICK, log_failure};
use crate::{
    shares::{self, Running},
    store::Claim,
};

/// The rest after finding nothing due. A burst of webhooks then shares a pass, and has the database to itself.
const GATHERING: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Workers {
    passes: JoinSet<()>,
    /// For each of them, its installation and when it began.
    begun: HashMap<Id, (InstallationId, Instant)>,
}

impl Workers {
    /// Never returns.
    pub(super) async fn dispatch(&mut self, engine: &Arc<Engine>) {
        loop {
            log_failure("look for work", self.start_passes(engine).await);
            tokio::select! {
                () = engine.stirred.notified() => {}
                () = tokio::time::sleep(TICK) => {}
                Some(ended) = self.passes.join_next_with_id() => self.forget(ended),
            }
        }
    }

    pub(super) async fn finish(self) {
        self.passes.join_all().await;
    }

    async fn start_passes(&mut self, engine: &Arc<Engine>) -> anyhow::Result<()> {
        'next: loop {
            while let Some(ended) = self.passes.try_join_next_with_id() {
                self.forget(ended);
            }
            let attempts = shares::left_out(&self.running());
            for left_out in &attempts {
                if let Some(claim) = engine.store.claim_except(left_out, engine.now()).await? {
                    self.start(engine.clone(), claim);
                    continue 'next;
                }
            }
            if !attempts.is_empty() {
                tokio::time::sleep(GATHERING).await;
            }
            return Ok(());
        }
    }

    fn start(&mut self, engine: Arc<Engine>, claim: Claim) {
        let installation = claim.installation;
        let task = self.passes.spawn(async move { engine.attend(claim).await });
        self.begun.insert(task.id(), (installation, Instant::now()));
    }

    fn forget(&mut self, ended: Result<(Id, ()), JoinError>) {
        let id = ended.map_or_else(|error| error.id(), |(id, ())| id);
        self.begun.remove(&id);
    }

    fn running(&self) -> Vec<Running> {
        let running = self.begun.values().map(|&(installation, began)| Running {
            installation,
            age: began.elapsed(),
        });
        running.collect()
    }
}
