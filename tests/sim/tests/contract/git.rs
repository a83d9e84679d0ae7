use serde_json::json;

use crate::client::provider;

#[tokio::test]
async fn tags_are_annotated_and_match_by_prefix() {
    let (_sim, repository, app) = provider().await;
    let commit = repository.push_tags(&["v1.2.1", "v1.2.10", "v1.3.0"], "main");
    assert_eq!(
        app.get("git/matching-refs/tags/v1.2.1").await.each("ref"),
        json!(["refs/tags/v1.2.1", "refs/tags/v1.2.10"])
    );
    let object = app.get("git/ref/tags/v1.2.1").await.json["object"]["sha"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(
        app.get(&format!("git/tags/{object}")).await.json["object"]["sha"],
        commit
    );
    assert_eq!(app.get(&format!("commits/{object}")).await.status, 422);
}

#[tokio::test]
async fn a_ruleset_refuses_the_ref_and_not_the_tag_object() {
    let (_sim, repository, app) = provider().await;
    repository.restrict_tags("refs/tags/v*", &[]);
    let ruleset = app
        .get(&format!(
            "rulesets/{}",
            app.get("rulesets").await.json[0]["id"]
        ))
        .await;
    assert_eq!(ruleset.json["current_user_can_bypass"], "never");
    let tag = json!({"tag": "v1.0.0", "message": "One", "object": repository.sha("main"), "type": "commit"});
    let reference =
        json!({"ref": "refs/tags/v1.0.0", "sha": app.post("git/tags", tag).await.json["sha"]});
    assert_eq!(app.post("git/refs", reference.clone()).await.status, 422);
    repository.remove_rulesets();
    assert_eq!(app.post("git/refs", reference.clone()).await.status, 201);
    assert_eq!(
        app.post("git/refs", reference).await.json["message"],
        "Reference already exists"
    );
    assert_eq!(repository.tag("v1.0.0").unwrap().message.unwrap(), "One");
}

#[tokio::test]
async fn files_are_read_and_replaced_by_blob() {
    let (_sim, repository, app) = provider().await;
    repository.commit("main", &[("notes/a.md", "hello\n"), ("notes/old/b.md", "")]);
    assert_eq!(
        app.get("contents/notes").await.each("type"),
        json!(["file", "dir"])
    );
    assert_eq!(
        app.with("accept", "application/vnd.github.raw+json")
            .get("contents/notes/a.md")
            .await
            .body,
        "hello\n"
    );
    let blob = "ce013625030ba8dba906f756967f9e9ca394464a";
    assert_eq!(app.get("contents/notes/a.md").await.json["sha"], blob);
    for (sha, status) in [(None, 422), (Some(blob), 200), (Some(blob), 409)] {
        let body = json!({"message": "Edit", "content": "Ynll", "sha": sha}).to_string();
        assert_eq!(
            app.send("PUT", "contents/notes/a.md", body).await.status,
            status
        );
    }
    assert_eq!(repository.file("main", "notes/a.md").unwrap(), "bye");
}

#[tokio::test]
async fn history_knows_merges() {
    let (_sim, repository, app) = provider().await;
    let pull = repository.propose("Add notes", "main", &[("notes.md", "text")]);
    let head = pull.snapshot().pull.unwrap().head_sha;
    repository.commit("main", &[("other", "")]);
    assert_eq!(
        app.get(&format!("compare/main...{head}")).await.json["status"],
        "diverged"
    );
    let merge = pull.merge();
    assert_eq!(
        app.get(&format!("compare/main...{head}")).await.json["status"],
        "behind"
    );
    assert_eq!(
        app.get("commits?path=notes.md").await.each("sha"),
        json!([head])
    );
    assert_eq!(
        app.get(&format!("commits/{merge}")).await.json["files"][0]["status"],
        "added"
    );
}
