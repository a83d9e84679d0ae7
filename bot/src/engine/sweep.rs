//! Finding the repositories that the App is installed on, and parking those that it has lost.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, MutexGuard, PoisonError},
};

use jiff::{SignedDuration, Timestamp};

use super::Engine;
use crate::github::{Error, Installation};

const INTERVAL: SignedDuration = SignedDuration::from_mins(10);
const RETRY: SignedDuration = SignedDuration::from_secs(30);
/// Somebody who has just registered the App is about to install it, and may have no webhook.
const UNTIL_INSTALLED: SignedDuration = SignedDuration::from_secs(10);

pub(super) const NOT_ALLOWED: &str = "the operator does not allow this account";

pub(super) struct Sweeper(Mutex<Timestamp>);

impl Default for Sweeper {
    fn default() -> Self {
        Self(Mutex::new(Timestamp::MIN))
    }
}

impl Sweeper {
    pub(super) fn next_due(&self) -> Timestamp {
        *self.due()
    }

    pub(super) fn hasten(&self) {
        *self.due() = Timestamp::MIN;
    }

    pub(super) async fn run_if_due(&self, engine: &Engine) {
        if engine.now() < self.next_due() {
            return;
        }
        *self.due() = engine.now() + INTERVAL;
        if let Err(error) = sweep(engine).await {
            tracing::warn!("cannot list the App's repositories: {error:#}");
            self.bring_forward(engine.now() + RETRY);
        }
        engine.stirred.notify_one();
    }

    fn bring_forward(&self, to: Timestamp) {
        let mut due = self.due();
        *due = to.min(*due);
    }

    fn due(&self) -> MutexGuard<'_, Timestamp> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn sweep(engine: &Engine) -> anyhow::Result<()> {
    let (app, store) = (engine.app()?, &engine.store);
    store.prune_deliveries(engine.now()).await?;
    // Read first, so that a repository which a webhook adds meanwhile is not taken for a lost one.
    let known = store.repository_ids().await?;
    let installations = app.installations().await?;
    if installations.is_empty() && known.is_empty() {
        engine.sweeper.bring_forward(engine.now() + UNTIL_INSTALLED);
    }
    // Every pass needs it, and a tag should not wait for it.
    app.login().await?;

    let mut unanswered = store.paused_installations(engine.now()).await?;
    let (mut found, mut obstacles, mut failure) = (BTreeSet::new(), BTreeMap::new(), None);
    for installation in &installations {
        if let Some(obstacle) = obstacle(engine, installation) {
            obstacles.insert(installation.id, obstacle.to_owned());
            continue;
        }
        if unanswered.contains(&installation.id) {
            continue;
        }
        match app.repositories(installation.id).await {
            Ok(repositories) => {
                for about in repositories {
                    let parked = about.archived.then_some("the repository is archived");
                    store
                        .admit(installation.id, &about, parked, engine.now())
                        .await?;
                    found.insert(about.id);
                }
            }
            // Such as an IP allow list. Sweeping everyone again soon would not change it.
            Err(refusal @ Error::Refused { .. }) => {
                obstacles.insert(
                    installation.id,
                    format!("GitHub refuses the installation: {refusal}"),
                );
            }
            Err(error) => {
                if let Error::Limited { until } = error {
                    store.pause(installation.id, until).await?;
                }
                unanswered.insert(installation.id);
                failure = Some(error);
            }
        }
    }

    for (id, installation) in known.into_iter().filter(|(id, _)| !found.contains(id)) {
        let reason = match obstacles.get(&installation) {
            Some(obstacle) => obstacle,
            None if unanswered.contains(&installation) => continue,
            None => "the App is no longer installed on it",
        };
        if let Some(about) = store.park(id, reason).await? {
            tracing::warn!(repository = %about.name, "parked: {reason}");
        }
    }
    failure.map_or(Ok(()), |error| Err(error.into()))
}

fn obstacle(engine: &Engine, installation: &Installation) -> Option<&'static str> {
    if !engine.config.github.admits(&installation.account) {
        Some(NOT_ALLOWED)
    } else if installation.suspended_at.is_some() {
        Some("the installation is suspended")
    } else if !installation.may_write("contents") {
        // Without it GitHub hides drafts and says nothing.
        Some("the App lacks write access to contents")
    } else {
        None
    }
}
