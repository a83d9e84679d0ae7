use std::io::Cursor;

use serde_json::json;

use crate::client::{Client, provider};

#[tokio::test]
async fn a_fork_can_name_its_run_like_a_tag() {
    let (_sim, repository, app) = provider().await;
    repository.start_run_from(
        &repository.fork("stranger/provider"),
        "release.yaml",
        "pull_request",
        "v1.0.0",
        "main",
    );
    let runs = app
        .get("actions/workflows/release.yaml/runs?branch=v1.0.0")
        .await
        .json;
    assert_eq!(
        runs["workflow_runs"][0]["head_repository"]["full_name"],
        "stranger/provider"
    );
    assert_eq!(
        app.get("actions/runs?event=push").await.json["total_count"],
        0
    );
}

#[tokio::test]
async fn artifacts_repeat_download_and_expire() {
    let (sim, repository, app) = provider().await;
    let run = repository.start_run("release.yaml", "main");
    run.add_artifact("assets", &[("file", "old")])
        .finish("failure");
    run.rerun_failed_jobs()
        .add_artifact("assets", &[("file", "new")])
        .succeed();
    let listed = app
        .get(&format!("actions/runs/{}/artifacts?name=assets", run.id()))
        .await
        .json;
    assert_eq!(listed["total_count"], 2);
    let url = listed["artifacts"][0]["archive_download_url"]
        .as_str()
        .unwrap();
    let zip = Client::anonymous(&sim)
        .get(app.get(url).await.header("location"))
        .await
        .body;
    assert!(
        zip::ZipArchive::new(Cursor::new(zip))
            .unwrap()
            .by_name("file")
            .is_ok()
    );
    run.expire_artifacts();
    assert_eq!(app.get(url).await.status, 410);
}

#[tokio::test]
async fn a_dispatch_is_checked_against_the_workflow() {
    let (_sim, repository, app) = provider().await;
    let workflow = "on:\n  workflow_dispatch:\n    inputs:\n      version: {required: true}\n";
    repository.commit("main", &[(".github/workflows/assets.yaml", workflow)]);
    let path = "actions/workflows/assets.yaml/dispatches";
    assert_eq!(
        app.post(path, json!({"ref": "main"})).await.json["message"],
        "Required input 'version' not provided"
    );
    assert_eq!(
        app.post(
            path,
            json!({"ref": "main", "inputs": {"version": "v1.0.0"}})
        )
        .await
        .status,
        204
    );
    assert_eq!(
        repository.run(repository.dispatches()[0].run).branch(),
        "main"
    );
}

#[tokio::test]
async fn check_runs_pile_up_and_stay_completed() {
    let (_sim, repository, app) = provider().await;
    let check =
        json!({"name": "release", "head_sha": repository.sha("main"), "conclusion": "failure"});
    app.post("check-runs", check.clone()).await;
    let path = format!(
        "check-runs/{}",
        app.post("check-runs", check).await.json["id"]
    );
    assert_eq!(
        app.get("commits/main/check-runs").await.json["total_count"],
        1
    );
    assert_eq!(
        app.get("commits/main/check-runs?filter=all").await.json["total_count"],
        2
    );
    assert_eq!(
        app.patch(&path, json!({"status": "in_progress"}))
            .await
            .status,
        422
    );
    assert_eq!(
        app.patch(
            &path,
            json!({"output": {"title": "x", "summary": "é".repeat(40_000)}})
        )
        .await
        .status,
        422
    );
    repository.set_status("main", "build", "success");
    assert_eq!(
        app.get("commits/main/status").await.json["state"],
        "success"
    );
}
