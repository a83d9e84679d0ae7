use std::time::Duration;

use undraft_sim::Consumer;

use crate::client::{COMPONENTS, Client, METADATA, provider};

#[tokio::test]
async fn an_unreleased_tag_breaks_old_init_and_every_upgrade() {
    let (_sim, repository, app) = provider().await;
    let upgrade = Consumer::Upgrade {
        from: "v1.0.0".to_owned(),
    };
    repository
        .create_draft("v1.0.0")
        .upload_all(&[COMPONENTS, METADATA])
        .publish();
    repository.push_tag("v1.0.1", "main");
    let draft = repository
        .create_draft("v1.0.1")
        .upload_all(&[COMPONENTS, METADATA])
        .id();
    assert_eq!(repository.consume(&Consumer::Init).unwrap(), "v1.0.0");
    assert_eq!(
        repository.consume(&Consumer::OldInit).unwrap_err(),
        "release v1.0.1 not found"
    );

    repository.watch(&upgrade);
    app.get("releases").await;
    app.publish(draft, "v1.0.1").await;
    let outcomes: Vec<_> = repository
        .probes(&upgrade)
        .into_iter()
        .map(|probe| probe.outcome.ok())
        .collect();
    assert_eq!(outcomes, [None, Some("v1.0.1".to_owned())]);

    repository.push_tag("v1.1.0-alpha.0", "main");
    assert!(
        repository.consume(&Consumer::OldInit).is_ok() && repository.consume(&upgrade).is_err()
    );
}

#[tokio::test]
async fn a_release_without_metadata_breaks_current_init() {
    let (_sim, repository, _) = provider().await;
    repository
        .create_draft("v1.0.0")
        .upload_all(&[COMPONENTS, METADATA])
        .publish();
    repository
        .create_draft("v1.0.1")
        .upload_all(&[COMPONENTS])
        .publish();
    assert_eq!(
        repository.consume(&Consumer::Init).unwrap_err(),
        "failed to get file metadata.yaml of v1.0.1"
    );
}

#[tokio::test]
async fn the_go_proxy_remembers_misses_and_deleted_tags() {
    let (sim, repository, _) = provider().await;
    let (client, module) = (
        Client::anonymous(&sim),
        format!("{}/github.com/example/provider", sim.go_proxy_url()),
    );
    let info = format!("{module}/@v/v1.0.0.info");
    assert_eq!(client.get(&info).await.status, 404);
    repository.push_tag("v1.0.0", "main");
    assert_eq!(client.get(&info).await.status, 404);
    sim.advance(Duration::from_mins(30));
    assert_eq!(client.get(&info).await.json["Version"], "v1.0.0");
    repository.delete_tag("v1.0.0");
    assert_eq!(
        client.get(&format!("{module}/@v/list")).await.body,
        "v1.0.0\n"
    );
    assert_eq!(
        client.get(&format!("{module}/v2/@v/list")).await.status,
        404
    );
    assert_eq!(
        sim.broken_promises(),
        ["example/provider: asked the Go proxy for v1.0.0 before its tag"]
    );
}
