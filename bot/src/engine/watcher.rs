//! Registries send no events, so this stands in for their webhooks: it probes the images that releases wait for, and
//! marks a repository as due when one appears.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use undraft_policies::ImageReference;

use super::Engine;
use crate::github::About;

const CONCURRENCY: usize = 32;
/// A slower registry is left to the passes, so that it does not put off the next probes of everyone else.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) async fn probe(engine: &Engine) -> anyhow::Result<()> {
    let probes = engine
        .store
        .take_probes(engine.now())
        .await?
        .into_iter()
        .map(|(about, images)| async move {
            let appeared =
                tokio::time::timeout(PATIENCE, any_is_present(engine, &about, &images)).await;
            appeared.unwrap_or(false).then_some(about.id)
        });
    let mut probes = stream::iter(probes.collect::<Vec<_>>()).buffer_unordered(CONCURRENCY);
    while let Some(appeared) = probes.next().await {
        if let Some(repository) = appeared {
            engine.store.end_watch(repository, engine.now()).await?;
            engine.stirred.notify_one();
        }
    }
    Ok(())
}

async fn any_is_present(engine: &Engine, about: &About, images: &[ImageReference]) -> bool {
    let registries = engine.services.registries.for_repository(&about.name);
    for image in images {
        if registries.digest(image).await.present().is_some() {
            return true;
        }
    }
    false
}
