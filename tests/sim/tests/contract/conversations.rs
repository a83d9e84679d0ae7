use std::time::Duration;

use serde_json::json;
use undraft_sim::Notifications;

use crate::client::provider;

#[tokio::test]
async fn comments_are_listed_since_a_time_and_take_reactions() {
    let (sim, repository, app) = provider().await;
    let issue = repository.open_issue("Release", "");
    issue.comment("old");
    sim.advance(Duration::from_mins(1));
    let comment = issue.by("stranger").comment("new");
    assert_eq!(
        app.get("issues/comments?since=2040-05-04T15:01:00Z")
            .await
            .each("body"),
        json!(["new"])
    );
    assert_eq!(
        app.get("issues/comments?sort=updated&direction=asc")
            .await
            .each("body"),
        json!(["old", "new"])
    );
    for status in [201, 200] {
        let path = format!("issues/comments/{}/reactions", comment.id());
        assert_eq!(
            app.post(&path, json!({"content": "eyes"})).await.status,
            status
        );
    }
    assert_eq!(comment.reactions(), ["eyes"]);
    app.post("issues/1/comments", json!({"body": "reply"}))
        .await;
    assert_eq!(
        sim.notifications(),
        Notifications {
            comments: 1,
            ..Notifications::default()
        }
    );
    repository.disable_issues();
    assert_eq!(app.post("issues", json!({"title": "x"})).await.status, 410);
}

#[tokio::test]
async fn a_user_proposes_from_a_fork_and_meets_a_conflict() {
    let (sim, repository, app) = provider().await;
    let fork = repository.fork("promoter/provider");
    let base = repository.commit("main", &[("images.yaml", "a\n")]);
    let user = app.with_token(&sim.user_token("promoter"));
    let synced = user
        .post(
            "/repos/promoter/provider/merge-upstream",
            json!({"branch": "main"}),
        )
        .await;
    assert_eq!(synced.json["merge_type"], "fast-forward");
    user.post(
        "/repos/promoter/provider/git/refs",
        json!({"ref": "refs/heads/promote", "sha": base}),
    )
    .await;
    let head = fork.commit("promote", &[("images.yaml", "a\nb\n")]);

    let proposal = json!({"title": "Promote", "head": "promoter:promote", "base": "main"});
    assert_eq!(
        user.post("pulls", proposal.clone()).await.json["mergeable"],
        true
    );
    assert_eq!(user.post("pulls", proposal).await.status, 422);
    assert_eq!(
        app.get("pulls?head=promoter:promote").await.each("number"),
        json!([1])
    );
    assert_eq!(
        app.get("pulls/1/files").await.json[0]["patch"],
        "@@ -1 +1,2 @@\n a\n+b"
    );
    assert_eq!(
        app.get(&format!("contents/images.yaml?ref={head}"))
            .await
            .status,
        200
    );
    assert!(app.get("issues").await.json[0]["pull_request"].is_object());

    repository
        .issue(1)
        .by("reviewer")
        .review("APPROVED", "")
        .review_comment("images.yaml", "Why?");
    assert_eq!(
        app.get("pulls/1/reviews").await.each("state"),
        json!(["APPROVED"])
    );
    assert_eq!(
        app.get("pulls/comments").await.each("body"),
        json!(["Why?"])
    );
    repository.commit("main", &[("images.yaml", "a\nc\n")]);
    assert_eq!(app.get("pulls/1").await.json["mergeable"], false);
}
