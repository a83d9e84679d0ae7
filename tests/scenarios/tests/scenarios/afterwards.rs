//! The look at a release once it is public.

use insta::assert_snapshot;
use undraft_scenarios::{
    Story, minutes,
    provider::{self, POLICY, image},
    seconds,
};
use undraft_sim::{Consumer, Fault, Matching, Origin, Repeat};

const TAG: &str = "v1.0.0";

#[test]
fn it_downloads_the_files_as_a_user_and_tells_the_go_proxy() {
    let mut story = Story::new(POLICY);
    story
        .sim
        .set_switches(|switches| switches.go_proxy_lag = minutes(30));
    story.sim.push_image(&image(TAG));
    story.tag_and_build(TAG);
    story.published_within(TAG, seconds(15));

    let downloads: Vec<_> = story
        .sim
        .requests()
        .into_iter()
        .filter(|request| request.origin == Origin::Web)
        .collect();
    assert!(downloads.len() == 2 && downloads.iter().all(|request| request.actor.is_none()));
    story.wait(minutes(1));
    assert_eq!(story.repository.consume(&Consumer::Init), Ok(TAG.into()));
}

#[test]
fn downloads_that_keep_failing_raise_the_alarm() {
    let mut story = Story::new(POLICY);
    story.sim.inject(
        Fault::Outage,
        Matching::any().on(Origin::Web),
        Repeat::UntilCleared,
    );
    story.sim.push_image(&image(TAG));
    story.tag_and_build(TAG);
    story.wait(minutes(3));
    assert_snapshot!(story.checklist(TAG).comments().pop().unwrap().body);
    story.sim.clear_faults();
    story.wait(minutes(10));
    assert!(story.status(TAG).starts_with("🎉"));
}

#[test]
fn a_release_published_too_early_raises_the_alarm_at_once() {
    let mut story = Story::new(POLICY);
    story.tag_and_build(TAG);
    story.repository.release(TAG).publish();
    story.settle();
    assert_snapshot!(story.checklist(TAG).comments().pop().unwrap().body);
    assert_eq!(
        story.check_run(TAG).unwrap().conclusion.as_deref(),
        Some("failure")
    );

    story.sim.push_image(&image(TAG));
    story.wait(seconds(15));
    assert_eq!(
        story.check_run(TAG).unwrap().conclusion.as_deref(),
        Some("success")
    );
}

#[test]
fn a_release_made_wholly_by_hand_gets_a_checklist_only_if_it_is_broken() {
    let mut story = Story::new("");
    story.released_earlier(TAG);
    story.wait(minutes(1));
    assert_eq!(
        (
            story.repository.issues().len(),
            story.check_run(TAG).unwrap().conclusion.as_deref()
        ),
        (0, Some("success"))
    );

    story.sim.push_image(&image("v1.0.1"));
    story
        .repository
        .create_draft("v1.0.1")
        .upload_all(&provider::files("v1.0.1")[..1])
        .publish();
    story.wait(minutes(1));
    assert!(
        story
            .status("v1.0.1")
            .lines()
            .next()
            .unwrap()
            .contains("metadata.yaml")
    );
}
