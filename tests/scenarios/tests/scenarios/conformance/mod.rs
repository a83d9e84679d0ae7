//! The bot and the simulator against GitHub's own material: its OpenAPI descriptions, its examples and its `gh`.

mod description;
mod schema;
mod traffic;

use std::{collections::BTreeSet, process::Command};

use serde_json::{Value, json};
use undraft_scenarios::{
    Story, minutes,
    provider::{self, image},
    seconds,
    webhook::signed,
};
use undraft_sim::{MAINTAINER, Origin};

use self::description::Description;

/// A file of the pinned npm packages.
fn package_file(path: &str) -> Value {
    let folder = std::env::var("UNDRAFT_OCTOKIT")
        .expect("UNDRAFT_OCTOKIT names the folder of the @octokit packages");
    serde_json::from_slice(&std::fs::read(format!("{folder}/{path}")).expect(path)).expect(path)
}

#[track_caller]
fn assert_none(faults: &BTreeSet<String>) {
    assert!(
        faults.is_empty(),
        "{}",
        faults
            .iter()
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join("\n")
    );
}

#[test]
#[ignore = "needs GitHub's OpenAPI packages"]
fn requests_and_responses_fit_the_description_of_the_api() {
    let mut api = package_file("openapi/generated/api.github.com.json");
    // It wants an account to be both a user and an enterprise, which its own examples are not.
    let account = &mut api["components"]["schemas"]["installation"]["properties"]["account"];
    account["anyOf"] = account["allOf"].take();
    // It has no paging here, and the bot is ready for a server that pages all the same.
    let refs =
        &mut api["paths"]["/repos/{owner}/{repo}/git/matching-refs/{ref}"]["get"]["parameters"];
    refs.as_array_mut()
        .unwrap()
        .push(json!({"$ref": "#/components/parameters/per-page"}));
    // Its own text on uploads names this state.
    let states = &mut api["components"]["schemas"]["release-asset"]["properties"]["state"]["enum"];
    states.as_array_mut().unwrap().push("starter".into());

    let description = Description(api);
    let (mut operations, mut faults) = (BTreeSet::new(), BTreeSet::new());
    for request in traffic::record()
        .sim
        .requests()
        .iter()
        .filter(|it| matches!(it.origin, Origin::Api | Origin::Uploads))
    {
        let (operation, found) = description.judge_exchange(request);
        faults.extend(
            found
                .into_iter()
                .map(|fault| format!("{operation}: {fault}")),
        );
        operations.insert(operation);
    }
    assert_none(&faults);
    assert!(
        operations.len() >= 55,
        "the story no longer covers the API: {operations:?}"
    );
}

#[test]
#[ignore = "needs GitHub's OpenAPI packages"]
fn webhooks_fit_their_description() {
    let description = Description(package_file(
        "openapi-webhooks/generated/api.github.com.json",
    ));
    let (mut events, mut faults) = (BTreeSet::new(), BTreeSet::new());
    for (event, payload) in traffic::record().sim.webhook_payloads() {
        let (name, found) =
            description.judge_webhook(event, &serde_json::from_slice(&payload).unwrap());
        faults.extend(found.into_iter().map(|fault| format!("{name}: {fault}")));
        events.insert(name);
    }
    assert_none(&faults);
    assert!(
        events.len() >= 40,
        "the story no longer covers the events: {events:?}"
    );
}

#[test]
#[ignore = "needs GitHub's OpenAPI packages"]
fn every_example_payload_is_acknowledged_and_those_of_releases_are_understood() {
    let mut story = Story::new("");
    // The examples name repositories that the simulator does not have.
    story.checks_at_end = false;
    let secret = story.sim.webhook_secret();
    let commands = [
        "issue_comment",
        "pull_request_review",
        "pull_request_review_comment",
    ];
    let others = [
        "check_run",
        "create",
        "delete",
        "issues",
        "pull_request",
        "push",
        "release",
        "status",
        "workflow_run",
    ];
    let mut count = 0;
    for group in package_file("webhooks-examples/api.github.com/index.json")
        .as_array()
        .unwrap()
    {
        let event = group["name"].as_str().unwrap();
        for example in group["examples"].as_array().unwrap() {
            assert!(
                story
                    .post(&signed(&secret, event, example.to_string()))
                    .is_success(),
                "{event}"
            );
            count += 1;

            // Most were recorded without an App.
            let mut example = example.clone();
            example["installation"] = json!({"id": 1});
            if commands.contains(&event) {
                example[if event == "pull_request_review" {
                    "review"
                } else {
                    "comment"
                }]["body"] = "/release help".into();
            }
            if commands.contains(&event) || others.contains(&event) {
                assert_eq!(
                    story.post(&signed(&secret, event, example.to_string())),
                    202,
                    "{event} {}",
                    example["action"]
                );
            }
        }
    }
    assert!(count > 300, "{count}");
    let kinds = story.query("SELECT DISTINCT RTRIM(name, '-0123456789') FROM comments ORDER BY 1");
    assert_eq!(kinds, ["issue", "line", "review"]);
}

#[test]
#[ignore = "needs gh"]
fn the_draft_that_real_gh_makes_is_adopted() {
    let mut story = Story::new("");
    story.repository.push_tag("v1.0.0", "main");
    story.sim.push_image(&image("v1.0.0"));
    story.wait(seconds(10));
    let ours = story.repository.release("v1.0.0").id();

    let mut gh = Command::new("gh");
    gh.args([
        "release",
        "create",
        "v1.0.0",
        "--draft",
        "--notes",
        "Written with gh.",
        "--repo",
        provider::REPOSITORY,
    ]);
    for (name, content) in provider::files("v1.0.0") {
        std::fs::write(story.folder().join(&name), content).unwrap();
        gh.arg(name);
    }
    // gh speaks plain HTTP only to this host, and the simulator stands in as its proxy.
    let (api, token) = (story.sim.api_url(), story.sim.bystander_token(MAINTAINER));
    gh.env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", story.folder())
        .current_dir(story.folder());
    gh.envs([
        ("GH_HOST", "github.localhost"),
        ("HTTP_PROXY", &api),
        ("HTTPS_PROXY", &api),
    ]);
    gh.envs([
        ("GH_TOKEN", &*token),
        ("GH_ENTERPRISE_TOKEN", &token),
        ("GH_TELEMETRY", "false"),
        ("GH_NO_UPDATE_NOTIFIER", "1"),
    ]);
    let output = gh.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );

    story.published_within("v1.0.0", minutes(5));
    let [release] = &story.repository.releases()[..] else {
        panic!("one release should be left")
    };
    assert_ne!(release.id, ours);
    assert_eq!(
        (release.notes.as_deref(), release.assets.len()),
        (Some("Written with gh."), 2)
    );
}
