//! The behaviour of drafts that undraft relies on. These tests run against the simulator, and against github.com when
//! `UNDRAFT_SCRATCH_REPOSITORY` (`OWNER/NAME`) and `UNDRAFT_SCRATCH_TOKEN` are set. `docs/simulator.md` says how.

use std::time::Duration;

use serde_json::{Value, json};
use undraft_sim::Sim;

use crate::client::{Answer, Client};

/// What undraft allows for a write to show in a list.
const LIST_LAG: Duration = Duration::from_secs(20);

struct Scratch {
    github: Client,
    /// Nothing on github.com.
    sim: Option<Sim>,
    /// A name that no earlier run has used.
    tag: String,
}

impl Scratch {
    fn new() -> Self {
        let tag = format!("scratch-{:08x}", fastrand::u32(..));
        if let Ok(repository) = std::env::var("UNDRAFT_SCRATCH_REPOSITORY") {
            let token = std::env::var("UNDRAFT_SCRATCH_TOKEN")
                .expect("UNDRAFT_SCRATCH_TOKEN may write contents");
            return Self {
                github: Client::on_github(&repository, &token),
                sim: None,
                tag,
            };
        }
        let sim = Sim::start();
        sim.add_repository("example/provider");
        let github =
            Client::anonymous(&sim).with_token(&sim.bystander_token(undraft_sim::MAINTAINER));
        Self {
            github,
            sim: Some(sim),
            tag,
        }
    }

    async fn draft(&self) -> u64 {
        id_of(&self.github.draft(&self.tag).await)
    }

    async fn edit(&self, release: u64, fields: Value) -> Answer {
        self.github
            .patch(&format!("releases/{release}"), fields)
            .await
    }

    async fn let_lists_catch_up(&self) {
        match &self.sim {
            Some(sim) => sim.advance(LIST_LAG),
            None => tokio::time::sleep(LIST_LAG).await,
        }
    }

    async fn status_of_tag(&self) -> u16 {
        self.github
            .get(&format!("git/ref/tags/{}", self.tag))
            .await
            .status
    }

    async fn remove(&self, releases: &[u64]) {
        for release in releases {
            assert_eq!(
                self.github
                    .delete(&format!("releases/{release}"))
                    .await
                    .status,
                204
            );
        }
        self.github
            .delete(&format!("git/refs/tags/{}", self.tag))
            .await;
    }
}

fn id_of(answer: &Answer) -> u64 {
    answer.json["id"]
        .as_u64()
        .unwrap_or_else(|| panic!("HTTP {}: {}", answer.status, answer.json))
}

#[tokio::test]
async fn a_tag_can_have_two_drafts_which_only_the_list_finds() {
    let scratch = Scratch::new();
    let drafts = [scratch.draft().await, scratch.draft().await];
    scratch.let_lists_catch_up().await;
    let listed = scratch.github.get("releases?per_page=100").await.each("id");
    assert!(
        drafts
            .iter()
            .all(|draft| listed.as_array().unwrap().contains(&json!(draft)))
    );
    assert_eq!(
        scratch
            .github
            .get(&format!("releases/tags/{}", scratch.tag))
            .await
            .status,
        404
    );
    assert_eq!(scratch.status_of_tag().await, 404);
    scratch.remove(&drafts).await;
}

#[tokio::test]
async fn an_edit_keeps_the_tag_only_if_it_names_it() {
    let scratch = Scratch::new();
    let draft = scratch.draft().await;
    assert_eq!(
        scratch
            .edit(draft, json!({"body": "a", "tag_name": scratch.tag}))
            .await
            .json["tag_name"],
        scratch.tag
    );
    let renamed = scratch.edit(draft, json!({"body": "b"})).await;
    assert!(
        renamed.json["tag_name"]
            .as_str()
            .unwrap()
            .starts_with("untagged-")
    );
    scratch.remove(&[draft]).await;
}

#[tokio::test]
async fn an_asset_has_a_digest_and_cannot_be_overwritten() {
    let scratch = Scratch::new();
    let draft = scratch.draft().await;
    let asset = scratch
        .github
        .upload(draft, "my file.txt", "abc")
        .await
        .json;
    assert_eq!(
        [&asset["name"], &asset["state"]],
        ["my.file.txt", "uploaded"]
    );
    assert_eq!(
        asset["digest"],
        "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    );
    let again = scratch.github.upload(draft, "my.file.txt", "other").await;
    assert_eq!(
        (again.status, &again.json["errors"][0]["code"]),
        (422, &json!("already_exists"))
    );
    scratch.remove(&[draft]).await;
}

/// One test, since a repository has one latest release.
#[tokio::test]
async fn publishing_makes_the_tag_happens_once_and_decides_what_is_latest() {
    let scratch = Scratch::new();
    let Scratch { github, tag, .. } = &scratch;
    let first = id_of(
        &github
            .post(
                "releases",
                json!({"tag_name": tag, "draft": true, "make_latest": "false"}),
            )
            .await,
    );
    let second = scratch.draft().await;
    assert_eq!(github.publish(first, tag).await.json["draft"], false);
    scratch.let_lists_catch_up().await;
    assert_eq!(scratch.status_of_tag().await, 200);
    assert_eq!(
        id_of(&github.get("releases/latest").await),
        first,
        "a draft forgets make_latest"
    );
    assert_eq!(
        github.publish(second, tag).await.json["errors"][0]["code"],
        "already_exists"
    );

    let backport_tag = format!("{tag}-backport");
    let backport = id_of(&github.draft(&backport_tag).await);
    let published = scratch
        .edit(
            backport,
            json!({"tag_name": backport_tag, "draft": false, "make_latest": "false"}),
        )
        .await;
    assert_eq!(published.json["draft"], false);
    scratch.let_lists_catch_up().await;
    assert_eq!(id_of(&github.get("releases/latest").await), first);

    scratch.remove(&[first, second, backport]).await;
    github
        .delete(&format!("git/refs/tags/{backport_tag}"))
        .await;
}
