use std::time::Duration;

use serde_json::json;
use undraft_sim::Access;

use crate::client::{Client, provider};

#[tokio::test]
async fn drafts_repeat_lag_and_hide() {
    let (sim, _, app) = provider().await;
    app.draft("v1.0.0").await;
    app.draft("v1.0.0").await;
    assert_eq!(app.get("releases").await.json, json!([]));
    sim.advance(Duration::from_secs(3));
    assert_eq!(
        app.get("releases").await.each("tag_name"),
        json!(["v1.0.0", "v1.0.0"])
    );
    assert_eq!(app.get("releases/tags/v1.0.0").await.status, 404);
    let reader = Client::mint(&sim, json!({"permissions": {"contents": "read"}})).await;
    assert_eq!(
        app.with_token(reader.json["token"].as_str().unwrap())
            .get("releases")
            .await
            .json,
        json!([])
    );
}

#[tokio::test]
async fn lists_are_shuffled_stable_and_paged_by_repository_id() {
    let (_sim, repository, app) = provider().await;
    let ids: Vec<u64> = (0..12)
        .map(|patch| {
            repository
                .create_draft(&format!("v1.0.{patch}"))
                .publish()
                .id()
        })
        .collect();
    let first = app.get("releases?per_page=100").await;
    assert_eq!(first.json, app.get("releases").await.json);
    assert_ne!(first.each("id"), json!(ids[..10]));
    assert_ne!(
        first.each("id"),
        ids.iter()
            .rev()
            .take(10)
            .copied()
            .collect::<serde_json::Value>()
    );
    let next = first
        .header("link")
        .trim_start_matches('<')
        .split_once(">; rel=\"next\"")
        .unwrap()
        .0;
    assert!(next.contains(&format!("/repositories/{}/releases?", repository.id())));
    assert_eq!(app.get(next).await.json.as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn a_patch_without_the_tag_loses_it() {
    let (_sim, repository, app) = provider().await;
    let path = format!("releases/{}", repository.create_draft("v1.0.0").id());
    assert!(
        app.patch(&path, json!({"body": "x"})).await.json["tag_name"]
            .as_str()
            .unwrap()
            .starts_with("untagged-")
    );
    assert_eq!(
        app.patch(&path, json!({"make_latest": true})).await.status,
        422
    );
}

#[tokio::test]
async fn publishing_forgets_make_latest_and_makes_the_tag() {
    let (_sim, repository, app) = provider().await;
    repository.create_draft("v2.0.0").publish();
    let draft = app
        .post(
            "releases",
            json!({"tag_name": "v1.0.0", "draft": true, "make_latest": "false"}),
        )
        .await;
    app.publish(draft.json["id"].as_u64().unwrap(), "v1.0.0")
        .await;
    assert_eq!(app.get("releases/latest").await.json["tag_name"], "v1.0.0");
    assert_eq!(
        repository.tag("v1.0.0").unwrap().commit,
        repository.sha("main")
    );
    let second = app
        .publish(repository.create_draft("v1.0.0").id(), "v1.0.0")
        .await;
    assert_eq!(second.json["errors"][0]["code"], "already_exists");
}

#[tokio::test]
async fn assets_pass_through_three_origins() {
    let (sim, repository, app) = provider().await;
    let draft = repository.create_draft("v1.0.0");
    let asset = app.upload(draft.id(), "my file.txt", "content").await.json;
    assert_eq!(asset["name"], "my.file.txt");
    assert_eq!(
        app.upload(draft.id(), "MY.file.txt", "content")
            .await
            .status,
        422
    );
    let redirect = app
        .with("accept", "application/octet-stream")
        .get(asset["url"].as_str().unwrap())
        .await;
    let anonymous = Client::anonymous(&sim);
    assert_eq!(
        anonymous.get(redirect.header("location")).await.body,
        "content"
    );
    sim.advance(Duration::from_mins(1));
    assert_eq!(anonymous.get(redirect.header("location")).await.status, 403);

    let public = format!(
        "{}/example/provider/releases/download/v1.0.0/my.file.txt",
        sim.web_url()
    );
    assert_eq!(anonymous.get(&public).await.status, 404);
    draft.publish();
    assert_eq!(anonymous.get(&public).await.status, 302);
}

#[tokio::test]
async fn a_target_with_other_workflows_needs_the_permission() {
    let (sim, repository, app) = provider().await;
    repository.create_branch("release-1.0", "main");
    repository.commit(
        "release-1.0",
        &[(".github/workflows/test.yaml", "on: push")],
    );
    let draft = json!({"tag_name": "v1.0.0", "draft": true, "target_commitish": "release-1.0"});
    assert_eq!(app.post("releases", draft.clone()).await.status, 404);
    sim.installation("example")
        .grant("workflows", Access::Write);
    assert_eq!(
        Client::installation(&sim)
            .await
            .post("releases", draft)
            .await
            .status,
        201
    );
}

#[tokio::test]
async fn generated_notes_start_at_the_previous_tag() {
    let (_sim, repository, app) = provider().await;
    repository.push_tag("v1.0.0", "main");
    repository.commit("main", &[("feature", "")]);
    let notes = app
        .post(
            "releases/generate-notes",
            json!({"tag_name": "v1.1.0", "previous_tag_name": "v1.0.0"}),
        )
        .await;
    assert!(
        notes.json["body"]
            .as_str()
            .unwrap()
            .starts_with("## What's Changed\n* Update feature\n\n")
    );
}
