use std::time::Duration;

use aws_lc_rs::hmac;
use serde_json::Value;
use undraft_sim::{Options, Sim, Switches, Treatment};

use crate::client::{Client, provider};

fn events(sim: &Sim) -> Vec<&'static str> {
    sim.take_webhooks()
        .iter()
        .map(|webhook| webhook.event)
        .collect()
}

#[test]
fn a_tag_push_is_signed_and_names_the_tag_object() {
    let sim = Sim::start();
    let repository = sim.add_repository("example/provider");
    assert_eq!(events(&sim), ["installation"]);
    let commit = repository.push_tag("v1.0.0", "main");
    let push = sim.take_webhooks().remove(0);
    let payload: Value = serde_json::from_slice(&push.body).unwrap();
    assert_eq!(payload["head_commit"]["id"], commit);
    assert_ne!(payload["after"], commit);
    let signature = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, sim.webhook_secret().as_bytes()),
        &push.body,
    );
    assert!(push.headers.contains(&(
        "x-hub-signature-256",
        format!("sha256={}", hex::encode(signature))
    )));

    repository.push_tags(&["a", "b", "c", "d"], "main");
    assert!(events(&sim).is_empty());
}

#[tokio::test]
async fn deliveries_are_doubled_delayed_dropped_and_repeated() {
    let (sim, _, app) = provider().await;
    sim.take_webhooks();
    for (treatment, at_once, later) in [
        (Treatment::Double, 2, 0),
        (Treatment::Delay(Duration::from_mins(1)), 0, 1),
        (Treatment::Drop, 0, 0),
    ] {
        sim.treat_webhooks(treatment);
        app.draft("v1.0.0").await;
        assert_eq!(events(&sim).len(), at_once);
        sim.advance(Duration::from_mins(1));
        assert_eq!(events(&sim).len(), later);
    }
    sim.treat_webhooks(Treatment::Deliver);
    let jwt = Client::app(&sim, 540);
    let dropped = jwt.get("/app/hook/deliveries").await.json[0].clone();
    assert!(dropped["status_code"] == 0 && dropped["id"].as_u64().unwrap() > 1 << 53);
    jwt.post(
        &format!("/app/hook/deliveries/{}/attempts", dropped["id"]),
        Value::Null,
    )
    .await;
    assert_eq!(events(&sim), ["release"]);
}

#[test]
fn a_seed_replays_exactly() {
    let story = |seed| {
        let sim = Sim::start_with(Options {
            seed,
            switches: Switches::random(seed),
            ..Options::default()
        });
        sim.treat_webhooks(Treatment::Mixed);
        sim.add_repository("example/provider")
            .push_tags(&["a", "b", "c"], "main");
        sim.advance(Duration::from_mins(2));
        let guids = sim
            .take_webhooks()
            .into_iter()
            .flat_map(|webhook| webhook.headers);
        guids
            .filter(|(name, _)| *name == "x-github-delivery")
            .collect::<Vec<_>>()
    };
    assert_eq!(story(1), story(1));
    assert_ne!(story(1), story(2));
}
