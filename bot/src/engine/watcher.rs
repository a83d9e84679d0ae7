//! Registries send no events, so this stands in for their webhooks: it probes the images that releases wait for, and
//! marks a repository as due when one appears.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use tokio::{task::JoinSet, time::Instant};
use undraft_policies::ImageReference;

use super::{Engine, TICK, log_failure};
use crate::github::About;

const PROBES_OF_ONE_OWNER: usize = 32;
/// For all probes that were due together. A slower registry is left to the passes.
const PATIENCE: Duration = Duration::from_secs(5);

/// Never returns. Rounds overlap, so that a registry which hangs puts off nobody's next probe.
pub(super) async fn keep_probing(engine: &Arc<Engine>) {
    let mut rounds = JoinSet::new();
    loop {
        let engine = engine.clone();
        rounds.spawn(async move { log_failure("probe the registries", probe(&engine).await) });
        tokio::time::sleep(TICK).await;
        while rounds.try_join_next().is_some() {}
    }
}

pub(super) async fn probe(engine: &Engine) -> anyhow::Result<()> {
    let due = engine.store.take_probes(engine.now()).await?;
    let deadline = Instant::now() + PATIENCE;
    let mut by_owner = BTreeMap::<_, Vec<_>>::new();
    for (about, images) in &due {
        let probe = async move {
            any_is_present(engine, about, images)
                .await
                .then_some(about.id)
        };
        by_owner.entry(about.name.owner()).or_default().push(probe);
    }
    let mut probes = stream::SelectAll::new();
    for of_owner in by_owner.into_values() {
        probes.push(stream::iter(of_owner).buffer_unordered(PROBES_OF_ONE_OWNER));
    }
    while let Ok(Some(appeared)) = tokio::time::timeout_at(deadline, probes.next()).await {
        if let Some(repository) = appeared {
            engine.store.end_watch(repository, engine.now()).await?;
            engine.stirred.notify_one();
        }
    }
    Ok(())
}

async fn any_is_present(engine: &Engine, about: &About, images: &[ImageReference]) -> bool {
    let registries = engine.services.registries_for(about);
    for image in images {
        if registries.digest(image).await.present().is_some() {
            return true;
        }
    }
    false
}
