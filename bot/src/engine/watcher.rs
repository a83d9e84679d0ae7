//! Registries send no events, so this stands in for their webhooks: it probes the images that releases wait for, and
//! marks a repository as due when one appears. It keeps nothing on disk, since every pass renews its watches.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use futures_util::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use undraft_policies::{ImageReference, RepositoryName};

use super::Engine;
use crate::github::About;

const INTERVAL: SignedDuration = SignedDuration::from_secs(8);
/// Passes come every minute. If none has, another replica has the repository, and the watch.
const LIFETIME: SignedDuration = SignedDuration::from_mins(5);
const CONCURRENCY: usize = 32;

#[derive(Default)]
pub(super) struct Watcher(Mutex<BTreeMap<u64, Watch>>);

#[derive(Clone)]
struct Watch {
    repository: RepositoryName,
    images: Vec<ImageReference>,
    next: Timestamp,
    expires: Timestamp,
}

impl Watcher {
    pub(super) fn set(&self, about: &About, images: Vec<ImageReference>, now: Timestamp) {
        let mut watches = self.watches();
        // Frequent passes must not put the next probe off again and again.
        let next = watches.remove(&about.id).map_or(now + INTERVAL, |earlier| earlier.next);
        if !images.is_empty() {
            watches.insert(about.id, Watch { repository: about.name.clone(), images, next, expires: now + LIFETIME });
        }
    }

    pub(super) fn next_due(&self) -> Option<Timestamp> {
        self.watches().values().map(|watch| watch.next).min()
    }

    pub(super) async fn probe(&self, engine: &Engine) -> anyhow::Result<()> {
        let probes = self.take_due(engine.now()).into_iter().map(|(id, watch)| async move {
            let registries = engine.services.registries.for_repository(&watch.repository);
            for image in &watch.images {
                if registries.digest(image).await.present().is_some() {
                    return Some(id);
                }
            }
            None
        });
        let mut appeared = stream::iter(probes.collect::<Vec<_>>()).buffer_unordered(CONCURRENCY);
        while let Some(id) = appeared.next().await {
            if let Some(id) = id {
                engine.store.wake(id, engine.now()).await?;
                engine.stirred.notify_one();
            }
        }
        Ok(())
    }

    fn take_due(&self, now: Timestamp) -> Vec<(u64, Watch)> {
        let mut watches = self.watches();
        watches.retain(|_, watch| now < watch.expires);
        let due = watches.iter_mut().filter(|(_, watch)| watch.next <= now).map(|(id, watch)| {
            watch.next = now + INTERVAL;
            (*id, watch.clone())
        });
        due.collect()
    }

    fn watches(&self) -> MutexGuard<'_, BTreeMap<u64, Watch>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
