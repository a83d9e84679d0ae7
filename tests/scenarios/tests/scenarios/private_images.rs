//! A release is judged as its users will get it: without the bot's login.

use undraft_scenarios::{Setup, Story, minutes, provider};

const TAG: &str = "v1.0.0";
const IMAGE: &str = "ghcr.io/example/controller:v1.0.0";

fn with_login(policy: &str) -> Story {
    let config = r#"registries.credentials."ghcr.io" = { username = "robot", password = "pull-only", repositories = ["example"] }"#;
    let mut story = Story::with(Setup {
        config: config.into(),
        ..Setup::default()
    });
    story.adopt(&[provider::POLICY, policy].concat());
    story.sim.push_image(IMAGE);
    story
}

fn build(story: &mut Story) {
    let mut files = provider::files(TAG);
    files[0].1 = provider::components(IMAGE).into();
    story.repository.push_tag(TAG, "main");
    let run = story.repository.start_run("release.yaml", TAG);
    run.add_artifact("release-assets", &files).succeed();
}

#[test]
fn a_private_image_waits_until_the_policy_says_that_it_is_meant() {
    let mut story = with_login("");
    story.sim.make_image_private(IMAGE, "robot", "pull-only");
    build(&mut story);
    story.held(TAG, minutes(5), "opens only with a login");

    story.adopt(&[provider::POLICY, "private_images: [ghcr.io/example/*]"].concat());
    story.published_within(TAG, minutes(2));
}

#[test]
fn a_private_chart_waits_too() {
    let chart = "ghcr.io/example/charts/example:1.0.0";
    let mut story = with_login("charts: [{name: ghcr.io/example/charts/example}]");
    story.sim.push_chart(chart, TAG, &[]);
    story.sim.make_image_private(chart, "robot", "pull-only");
    build(&mut story);
    story.held(TAG, minutes(5), "example:1.0.0` opens only with a login");
}

#[test]
fn a_private_repository_may_have_private_images() {
    let mut story = with_login("");
    story.repository.make_private();
    story.sim.make_image_private(IMAGE, "robot", "pull-only");
    build(&mut story);
    story.published_within(TAG, minutes(2));
}
