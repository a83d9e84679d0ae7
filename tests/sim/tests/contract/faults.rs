use std::time::Duration;

use undraft_sim::{Fault, Matching, Moment, Repeat};

use crate::client::provider;

#[tokio::test]
async fn a_failed_write_may_have_been_applied() {
    let (sim, repository, app) = provider().await;
    for (fault, status, releases) in [
        (Fault::ErrorBefore, 500, 0),
        (Fault::Outage, 503, 0),
        (Fault::ErrorAfter, 502, 1),
    ] {
        sim.inject(fault, Matching::request("POST", "/releases$"), Repeat::Once);
        assert_eq!(
            (
                app.draft("v1.0.0").await.status,
                repository.releases().len()
            ),
            (status, releases)
        );
    }
    assert_eq!(app.draft("v1.0.0").await.status, 201);
}

#[tokio::test]
async fn a_starter_asset_blocks_the_retry() {
    let (sim, repository, app) = provider().await;
    let id = repository.create_draft("v1.0.0").id();
    sim.inject(Fault::StarterAsset, Matching::any(), Repeat::Once);
    assert_eq!(app.upload(id, "file", "content").await.status, 502);
    assert_eq!(app.upload(id, "file", "content").await.status, 422);
    assert_eq!(
        app.get(&format!("releases/{id}/assets")).await.json[0]["state"],
        "starter"
    );
    assert!(app.get(&format!("releases/{id}")).await.json["assets"][0].is_null());
}

#[tokio::test]
async fn rate_limits_last_as_long_as_they_say() {
    for (fault, retry_after, remaining, seconds) in [
        (Fault::PrimaryLimit, "", "0", 600),
        (Fault::PrimaryLimitWithRetryAfter, "600", "0", 600),
        (Fault::SecondaryLimit, "", "5000", 60),
        (Fault::SecondaryLimitWithRetryAfter, "90", "5000", 90),
    ] {
        let (sim, _, app) = provider().await;
        sim.inject(fault, Matching::any(), Repeat::Once);
        let refused = app.get("releases").await;
        assert_eq!(
            (
                refused.header("retry-after"),
                refused.header("x-ratelimit-remaining")
            ),
            (retry_after, remaining)
        );
        sim.advance(Duration::from_secs(seconds - 1));
        assert_eq!(app.get("releases").await.status, 403);
        sim.advance(Duration::from_secs(1));
        assert_eq!(app.get("releases").await.status, 200);
    }
}

#[tokio::test]
async fn a_tripwire_leaves_a_write_unanswered() {
    for (moment, releases) in [(Moment::BeforeApplying, 1), (Moment::AfterApplying, 2)] {
        let (sim, repository, app) = provider().await;
        let tripped = sim.tripwire(2, moment);
        app.draft("v1.0.0").await;
        tokio::select! {
            () = tripped => assert_eq!(repository.releases().len(), releases),
            _ = app.draft("v1.0.1") => panic!("the write was answered"),
        }
        assert_eq!(app.draft("v1.0.2").await.status, 201);
    }
}

#[tokio::test]
async fn a_hook_wins_the_race() {
    let (sim, repository, app) = provider().await;
    let id = repository.create_draft("v1.0.0").id();
    sim.before(Matching::writes(), |sim| {
        sim.repository("example/provider")
            .release("v1.0.0")
            .delete()
    });
    assert_eq!(app.publish(id, "v1.0.0").await.status, 404);
}
