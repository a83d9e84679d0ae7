//! `POST /webhook`, as GitHub and others use it.

use axum::{
    body::Body,
    http::{Request, StatusCode},
};
use undraft_scenarios::{
    Setup, Story, hours, minutes,
    provider::{POLICY, image},
    seconds,
    webhook::{signed, with_header},
};
use undraft_sim::{Fault, Matching, Repeat, Webhook};

const LIMIT: usize = 25 << 20;

/// Pushes a tag, and keeps its webhooks from the bot.
fn push_event(story: &Story, tag: &str) -> Webhook {
    story.repository.push_tag(tag, "main");
    story
        .sim
        .take_webhooks()
        .into_iter()
        .find(|webhook| webhook.event == "push")
        .expect("a push event")
}

#[test]
fn without_the_right_signature_a_delivery_gets_401_and_does_nothing() {
    let mut story = Story::new("");
    let push = push_event(&story, "v1.0.0");
    let mut forged = vec![
        signed("another secret", "push", push.body.clone()),
        signed("another secret", "push", "not even JSON"),
        Webhook {
            body: [&push.body[..], b" "].concat().into(),
            ..push.clone()
        },
    ];
    let malformed = [
        None,
        Some(""),
        Some("sha256="),
        Some("sha256=zz"),
        Some("sha1=00"),
    ];
    forged.extend(malformed.map(|signature| with_header(&push, "x-hub-signature-256", signature)));
    for webhook in &forged {
        assert_eq!(
            story.post(webhook),
            StatusCode::UNAUTHORIZED,
            "{:?}",
            webhook.headers
        );
    }
    story.settle();
    assert!(story.repository.releases().is_empty());

    // The forgeries have not used up its id.
    assert_eq!(story.post(&push), StatusCode::ACCEPTED);
    story.settle();
    assert_eq!(story.repository.releases().len(), 1);
}

#[test]
fn a_signed_body_that_does_not_parse_gets_400() {
    let mut story = Story::new("");
    let secret = story.sim.webhook_secret();
    for body in [
        &b""[..],
        b"{",
        b"[]",
        b"null",
        b"{} {}",
        b"{\"a\": \"\xff\"}",
    ] {
        assert_eq!(
            story.post(&signed(&secret, "push", body)),
            StatusCode::BAD_REQUEST,
            "{body:?}"
        );
    }
    let form = with_header(
        &signed(&secret, "push", "other=%7B%7D"),
        "content-type",
        Some("application/x-www-form-urlencoded"),
    );
    assert_eq!(story.post(&form), StatusCode::BAD_REQUEST);
}

#[test]
fn a_body_past_25_mb_gets_413_whether_or_not_it_says_its_length() {
    let mut story = Story::new("");
    let mut body = push_event(&story, "api/v1.0.0").body.to_vec();
    body.resize(LIMIT, b' ');
    assert_eq!(
        story.post(&signed(&story.sim.webhook_secret(), "push", body.clone())),
        StatusCode::ACCEPTED
    );

    body.push(b' ');
    assert_eq!(
        story.post(&signed(&story.sim.webhook_secret(), "push", body.clone())),
        StatusCode::PAYLOAD_TOO_LARGE
    );
    let of_unknown_length = Body::from_stream(Body::from(body).into_data_stream());
    let response = story.request(Request::post("/webhook").body(of_unknown_length).unwrap());
    assert_eq!(response.status(), StatusCode::PAYLOAD_TOO_LARGE);
}

#[test]
fn unknown_events_actions_and_shapes_are_acknowledged() {
    let mut story = Story::new("");
    let mut payload: serde_json::Value =
        serde_json::from_slice(&push_event(&story, "api/v1.0.0").body).unwrap();
    payload["action"] = "teleported".into();
    for (event, body) in [
        (
            "ping",
            r#"{"zen": "Keep it logically awesome."}"#.to_owned(),
        ),
        ("", "{}".into()),
        ("future_event", payload.to_string()),
        ("issue_comment", payload.to_string()),
        (
            "push",
            r#"{"action": 5, "repository": "odd", "installation": [], "comment": 1}"#.into(),
        ),
    ] {
        assert!(
            story
                .post(&signed(&story.sim.webhook_secret(), event, body))
                .is_success(),
            "{event}"
        );
    }
}

#[test]
fn a_form_delivery_carries_a_command_intact() {
    let mut story = Story::new(POLICY);
    story
        .sim
        .set_switches(|switches| switches.form_webhooks = true);
    story.tag_and_build("v1.0.0");
    story
        .checklist("v1.0.0")
        .comment("/release hold 1+1 ≠ 3")
        .delete();
    story.held("v1.0.0", seconds(1), "1+1 ≠ 3");
}

#[test]
fn a_duplicate_costs_nothing_until_it_is_too_old_to_come() {
    let mut story = Story::new("");
    let push = push_event(&story, "api/v1.0.0");
    assert_eq!(story.post(&push), StatusCode::ACCEPTED);
    story.settle();
    story.sim.take_requests();
    assert_eq!(story.post(&push), StatusCode::OK);
    story.settle();
    assert!(story.sim.requests().is_empty());

    story.sim.advance(hours(9 * 24));
    story.settle();
    assert_eq!(story.query("SELECT id FROM deliveries"), [""; 0]);
}

#[test]
fn a_command_is_accepted_while_github_is_down_and_stored_before_the_answer() {
    let mut story = Story::new(POLICY);
    story.tag_and_build("v1.0.0");
    story
        .sim
        .inject(Fault::Outage, Matching::any(), Repeat::UntilCleared);
    story.restart();
    story.wait(minutes(1));
    assert_eq!(
        story
            .request(Request::get("/readyz").body(Body::empty()).unwrap())
            .status(),
        StatusCode::OK
    );

    // Once it is deleted, its delivery is the only trace of it.
    story
        .checklist("v1.0.0")
        .comment("/release hold not today")
        .delete();
    let created = story.sim.take_webhooks().remove(0);
    assert_eq!(story.post(&created), StatusCode::ACCEPTED);
    story.restart();

    story.sim.clear_faults();
    story.sim.push_image(&image("v1.0.0"));
    story.held("v1.0.0", minutes(2), "not today");
}

#[test]
fn an_old_and_a_new_secret_can_overlap() {
    let mut story = Story::new("");
    let old = story.sim.webhook_secret();
    let mut accepted_with = |file: &str| {
        std::fs::write(story.folder().join("webhook-secret"), file).unwrap();
        story.restart();
        [&old, "new", ""].map(|secret| story.post(&signed(secret, "ping", "{}")).is_success())
    };
    assert_eq!(accepted_with("new\n"), [false, true, false]);
    assert_eq!(
        accepted_with(&format!("new\r\n\r\n{old}\r\n")),
        [true, true, false]
    );
}

#[test]
fn only_the_accounts_that_the_operator_lists_are_served() {
    let mut story = Story::with(Setup {
        config: "github.accounts = ['Example']\n".into(),
        ..Setup::default()
    });
    let stranger = story.sim.add_repository("stranger/provider");
    stranger.set_policy("");
    story.adopt("");
    stranger.push_tag("v1.0.0", "main");
    stranger
        .open_issue("Release v1.0.0", "")
        .comment("/release help");
    story.repository.push_tag("v1.0.0", "main");
    story.wait(minutes(20));

    assert_eq!(story.repository.releases().len(), 1);
    let installation = story.sim.installation("stranger").id();
    let theirs = [
        format!("/repositories/{}", stranger.id()),
        format!("/app/installations/{installation}/"),
    ];
    let mut paths = story.sim.requests().into_iter().map(|request| request.path);
    assert_eq!(
        paths.find(|path| theirs.iter().any(|prefix| path.starts_with(prefix))),
        None
    );
    assert_eq!(story.query("SELECT about FROM repositories").len(), 1);
}
