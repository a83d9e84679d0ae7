//! The dashboard, its JSON and the metrics.

use axum::{body::Body, http::Request};
use serde_json::{Value, json};
use undraft_scenarios::{
    Setup, Story, hours, minutes,
    provider::{POLICY, image},
    seconds,
};

const RELEASE: &str = "/repositories/example/provider/v1.0.0";

fn get_as(story: &mut Story, path: &str, authorization: &str) -> (u16, String) {
    let request = Request::get(path)
        .header("authorization", authorization)
        .body(Body::empty());
    let (parts, body) = story.request(request.expect("a request")).into_parts();
    let body = story
        .block_on(axum::body::to_bytes(body, usize::MAX))
        .expect("a body");
    (
        parts.status.as_u16(),
        String::from_utf8_lossy(&body).into_owned(),
    )
}

fn get(story: &mut Story, path: &str) -> String {
    let (status, body) = get_as(story, path, "");
    assert_eq!(status, 200, "{path}: {body}");
    body
}

fn api(story: &mut Story, path: &str) -> Value {
    serde_json::from_str(&get(story, &format!("/api{path}"))).expect("JSON")
}

#[track_caller]
fn has(text: &str, wanted: &[&str]) {
    for wanted in wanted {
        assert!(text.contains(wanted), "no {wanted:?} in:\n{text}");
    }
}

#[test]
fn empty_pages_say_what_to_do() {
    let mut story = Story::with(Setup::default());
    has(
        &get(&mut story, "/"),
        &["No repositories yet", "Install the App"],
    );
    story.settle();
    has(&get(&mut story, "/"), &["Nothing is in flight"]);
    has(
        &get(&mut story, "/repositories/example/provider"),
        &["undraft init example/provider"],
    );
    has(
        &get(&mut story, "/repositories/example/provider/badge.svg"),
        &["nothing in flight"],
    );
}

#[test]
fn the_longest_open_window_comes_first_with_whom_it_waits_on() {
    let mut story = Story::new(POLICY);
    story.tag_and_build("v1.0.0");
    story.wait(minutes(30));
    story.sim.push_image(&image("v1.1.0"));
    story.repository.push_tag("v1.1.0", "main");
    story.settle();
    story.say(
        &story.checklist("v1.1.0"),
        "/release hold the upgrade test is red",
    );
    story.sim.take_requests();

    let overview = api(&mut story, "");
    let brief = |one: &Value| {
        json!([
            one["tag"],
            one["state"],
            one["window_seconds"],
            one["waiting"]["people"]
        ])
    };
    let in_flight: Vec<_> = overview["in_flight"]
        .as_array()
        .unwrap()
        .iter()
        .map(brief)
        .collect();
    assert_eq!(
        in_flight,
        [
            json!(["v1.0.0", "waiting", 1805, []]),
            json!(["v1.1.0", "held", 5, ["maintainer"]])
        ]
    );
    has(
        &get(&mut story, "/"),
        &[
            "30 min 5 s",
            "the upgrade test is red",
            "Over to an approver",
        ],
    );
    has(
        &get(&mut story, "/repositories/example/provider/badge.svg"),
        &["v1.0.0 waiting"],
    );
    has(
        &get(&mut story, "/metrics"),
        &[
            "undraft_open_window_age_seconds{repository=\"example/provider\",tag=\"v1.0.0\"} 1805\n",
            "undraft_releases{state=\"held\"} 1\n",
            "undraft_repositories{state=\"ok\"} 1\n",
            "undraft_passes_total{outcome=\"failed\"} 0\n",
        ],
    );
    assert_eq!(
        story.sim.requests().len(),
        0,
        "pages read only the database"
    );
}

#[test]
fn the_timeline_is_to_scale_and_the_window_is_counted_once() {
    let mut story = Story::new(POLICY);
    story.tag_and_build("v1.0.0");
    story.wait(minutes(15));
    story.sim.push_image(&image("v1.0.0"));
    story
        .checklist("v1.0.0")
        .by("reviewer")
        .comment("/release hold <b>wait</b>");
    story.wait(minutes(45));
    story.checklist("v1.0.0").comment("/release unhold");
    story.published_within("v1.0.0", seconds(5));
    story.wait(hours(1));

    let page = get(&mut story, RELEASE);
    has(
        &page,
        &[
            r#"class="machines" x="0%" width="25%""#,
            r#"class="approvers" x="25%" width="75%""#,
        ],
    );
    has(
        &page,
        &[
            "<strong>reviewer</strong> held it: &#60;b&#62;wait",
            "<strong>maintainer</strong> lifted the hold",
        ],
    );
    assert_eq!(api(&mut story, RELEASE)["report"]["verdict"], "pass");
    assert_eq!(
        api(&mut story, "/repositories/example/provider")["median_window_seconds"],
        3600
    );
    has(
        &get(&mut story, "/repositories/example/provider"),
        &["release-assets", "The median is <strong>1 h"],
    );

    let metrics = get(&mut story, "/metrics");
    has(
        &metrics,
        &[
            "undraft_window_seconds_sum 3600.0\n",
            "_count 1\n",
            "undraft_releases{state=\"published\"} 1\n",
        ],
    );
    assert!(!metrics.contains("undraft_open_window_age_seconds{"));

    story.wait_in_strides(hours(26), hours(13), |_| false);
    has(
        &get(&mut story, "/repositories/example/provider"),
        &["clusterctl v1.6</strong> gets v1.0.0"],
    );
}

#[test]
fn a_private_repository_is_named_to_the_operator_alone() {
    let config = "dashboard.token_file = \"{dir}/dashboard-token\"\n".into();
    let mut story = Story::with(Setup {
        config,
        ..Setup::default()
    });
    std::fs::write(story.folder().join("dashboard-token"), "sesame\n").unwrap();
    story.repository.make_private();
    story.adopt(POLICY);
    story.tag_and_build("v1.0.0");

    for wrong in ["", "Bearer ", "Bearer sesam", "Basic c2VzYW1lOg=="] {
        for path in ["/", "/api", "/metrics"] {
            let (_, body) = get_as(&mut story, path, wrong);
            assert!(
                !body.contains("example/") && !body.contains("v1.0.0"),
                "{path}: {body}"
            );
        }
        for path in [
            "/repositories/example/provider",
            "/repositories/example/provider/badge.svg",
            RELEASE,
        ] {
            let unknown = get_as(&mut story, &path.replace("provider", "nothing"), wrong);
            assert_eq!((404, get_as(&mut story, path, wrong)), (unknown.0, unknown));
        }
        assert_eq!(get_as(&mut story, "/sign-in", wrong).0, 401);
    }
    has(
        &get(&mut story, "/metrics"),
        &["undraft_open_window_age_seconds{repository=\"private\",tag=\"private\"}"],
    );
    for right in ["Bearer sesame", "Basic bWU6c2VzYW1l"] {
        has(&get_as(&mut story, "/", right).1, &["example/provider"]);
        assert_eq!(get_as(&mut story, RELEASE, right).0, 200);
    }
}

#[test]
fn a_repository_that_the_app_has_lost_is_no_longer_shown() {
    let mut story = Story::new(POLICY);
    story.tag_and_build("v1.0.0");
    story.repository.uninstall_app();
    story.wait(minutes(11));
    assert_eq!(get_as(&mut story, RELEASE, "").0, 404);
    let metrics = get(&mut story, "/metrics");
    assert!(
        metrics.contains("undraft_repositories{state=\"parked\"} 1\n")
            && !metrics.contains("example/")
    );
}

#[test]
fn a_repository_is_hidden_once_it_turns_private_or_could_have_unseen() {
    let mut story = Story::new(POLICY);
    let archived = story.sim.add_repository("example/archived");
    story.settle();
    has(
        &get(&mut story, "/"),
        &["example/provider", "example/archived"],
    );
    archived.set_archived(true);
    story.settle();
    archived.uninstall_app();
    archived.make_private();
    story.repository.make_private();
    story.settle();
    assert_eq!(api(&mut story, "")["repositories"], json!([]));
}

#[test]
fn no_window_stays_open_once_the_policy_is_removed() {
    let mut story = Story::new(POLICY);
    story.tag_and_build("v1.0.0");
    story.repository.delete_file("main", ".github/undraft.yaml");
    story.settle();
    assert_eq!(api(&mut story, "")["in_flight"], json!([]));
    assert!(!get(&mut story, "/metrics").contains("undraft_open_window_age_seconds{"));
}

#[test]
fn a_damaged_row_takes_only_its_own_pages_away() {
    let mut story = Story::new(POLICY);
    story.sim.add_repository("example/damaged");
    story.tag_and_build("v1.0.0");
    story.tag_and_build("v1.1.0");
    story.query("UPDATE releases SET record = '!' || record WHERE tag = 'v1.0.0'");
    story.query("UPDATE repositories SET about = '!' || about WHERE about LIKE '%damaged%'");

    has(
        &get(&mut story, "/metrics"),
        &["undraft_releases{state=\"waiting\"} 1\n", "tag=\"v1.1.0\""],
    );
    assert_eq!(api(&mut story, "")["in_flight"][0]["tag"], "v1.1.0");
    assert_eq!(get_as(&mut story, RELEASE, "").0, 503);

    story.query("UPDATE releases SET record = LTRIM(record, '!')");
    story.query("UPDATE repositories SET about = LTRIM(about, '!')");
}

#[test]
fn a_webhook_with_a_bad_signature_is_counted() {
    let mut story = Story::new("");
    story.request(Request::post("/webhook").body(Body::from("{}")).unwrap());
    has(
        &get(&mut story, "/metrics"),
        &["undraft_webhooks_total{outcome=\"bad_signature\"} 1\n"],
    );
}
