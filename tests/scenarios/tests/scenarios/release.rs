//! From a tag to a published release.

use std::time::Duration;

use undraft_scenarios::{
    Setup, Story, hours, minutes,
    provider::{self, POLICY, image},
    seconds,
};
use undraft_sim::{APP_LOGIN, Fault, Matching, Options, Origin, Repeat, Treatment};

#[test]
fn a_tag_is_drafted_filled_held_and_published() {
    let mut story = Story::new(POLICY);
    story.repository.push_tag("v1.0.0", "main");
    story.settle();
    let draft = story.repository.release("v1.0.0").snapshot();
    assert_eq!(
        (draft.draft, draft.name.as_deref(), draft.author.as_str()),
        (true, Some("v1.0.0"), APP_LOGIN)
    );

    let run = story.repository.start_run("release.yaml", "v1.0.0");
    story.held("v1.0.0", minutes(5), "still running");
    run.add_artifact("release-assets", &provider::files("v1.0.0"))
        .succeed();
    story.held("v1.0.0", minutes(20), "is not in its registry");
    insta::assert_snapshot!(
        "waiting_for_the_image",
        story.readable(&story.status("v1.0.0"))
    );

    story.sim.push_image(&image("v1.0.0"));
    story.published_within("v1.0.0", seconds(15));
    let release = story.repository.release("v1.0.0").snapshot();
    assert_eq!(
        release.asset_names(),
        ["infrastructure-components.yaml", "metadata.yaml"]
    );
    assert_eq!(story.repository.latest().as_deref(), Some("v1.0.0"));
    assert_eq!(
        story.check_run("v1.0.0").unwrap().conclusion.as_deref(),
        Some("success")
    );
    insta::assert_snapshot!("published", story.readable(&story.status("v1.0.0")));
}

#[test]
fn it_works_on_an_enterprise_server() {
    let mut story = Story::with(Setup {
        options: Options {
            enterprise: true,
            ..Options::default()
        },
        ..Setup::default()
    });
    story.adopt(POLICY);
    story.sim.push_image(&image("v1.0.0"));
    story.tag_and_build("v1.0.0");
    story.published_within("v1.0.0", seconds(15));
}

#[test]
fn each_installation_releases_by_itself() {
    let mut story = Story::new(POLICY);
    let other = story.sim.add_repository("elsewhere/provider");
    other.set_policy("");
    story.wait(minutes(1));

    story.sim.push_image(&image("v1.0.0"));
    other.push_lightweight_tag("v1.0.0", "main");
    other
        .by_workflow()
        .create_draft("v1.0.0")
        .upload_all(&provider::files("v1.0.0"));
    story.tag_and_build("v1.0.0");
    story.wait(minutes(3));
    assert!(story.repository.is_published("v1.0.0") && other.is_published("v1.0.0"));
}

#[test]
fn only_release_tags_get_drafts() {
    let mut story = Story::new("tag: {ignore: ['*-alpha.0']}");
    for tag in [
        "api/v1.2.3",
        "v1.2",
        "1.2.3",
        "v1.2.3+build",
        "v1.3.0-alpha.0",
        "v1.2.3",
    ] {
        story.repository.push_tag(tag, "main");
    }
    story.wait(minutes(1));
    let drafted: Vec<_> = story
        .repository
        .releases()
        .into_iter()
        .map(|release| release.tag)
        .collect();
    assert_eq!(drafted, ["v1.2.3"]);
}

#[test]
fn four_tags_pushed_together_send_no_webhook_and_are_found() {
    let mut story = Story::new("");
    story
        .repository
        .push_tags(&["v1.0.1", "v1.1.1", "v1.2.1", "v1.3.1"], "main");
    story.wait(minutes(6));
    assert_eq!(story.repository.releases().len(), 4);
}

#[test]
fn a_backport_and_a_prerelease_never_become_latest() {
    let mut story = Story::new(POLICY);
    let tags = ["v1.2.0", "v1.1.5", "v1.3.0-rc.0"];
    for tag in tags {
        story.tag_and_build(tag);
    }
    // All three become ready in the same pass.
    for tag in tags {
        story.sim.push_image(&image(tag));
    }
    story.wait(seconds(15));
    assert!(tags.iter().all(|tag| story.repository.is_published(tag)));
    story.tag_and_build("v1.1.6");
    story.sim.push_image(&image("v1.1.6"));
    story.published_within("v1.1.6", seconds(15));

    assert_eq!(story.repository.latest().as_deref(), Some("v1.2.0"));
    assert!(
        story
            .repository
            .release("v1.3.0-rc.0")
            .snapshot()
            .prerelease
    );
}

#[test]
fn a_tag_that_moves_or_vanishes_stops_the_release() {
    let mut story = Story::new(POLICY);
    let pinned = story.repository.sha("main");
    story.tag_and_build("v1.0.0");
    story
        .repository
        .push_tag("v1.0.0", &story.repository.commit("main", &[("fix", "it")]));
    story.sim.push_image(&image("v1.0.0"));
    story.held("v1.0.0", minutes(2), "moved from");
    assert_eq!(
        story.check_run("v1.0.0").unwrap().conclusion.as_deref(),
        Some("failure")
    );

    story.repository.delete_tag("v1.0.0");
    story.held("v1.0.0", minutes(2), "was deleted");
    story.repository.push_tag("v1.0.0", &pinned);
    story.published_within("v1.0.0", seconds(15));
}

#[test]
fn what_changes_after_the_verdict_is_caught_by_the_last_look() {
    type Change = fn(&undraft_sim::Sim);
    let changes: [(&str, Change); 5] = [
        ("was deleted", |sim| {
            sim.repository(provider::REPOSITORY).delete_tag("v1.0.0")
        }),
        ("cannot decode", |sim| {
            _ = sim
                .repository(provider::REPOSITORY)
                .release("v1.0.0")
                .upload("metadata.yaml", "[")
        }),
        ("is not in its registry", |sim| {
            sim.delete_image(&image("v1.0.0"))
        }),
        ("holds it", |sim| {
            _ = sim
                .repository(provider::REPOSITORY)
                .issue(1)
                .comment("/release hold wait")
        }),
        ("drafts", |sim| {
            _ = sim
                .repository(provider::REPOSITORY)
                .create_draft("v1.0.0")
                .upload("other.txt", "text")
        }),
    ];
    for (why, change) in changes {
        let mut story = Story::new(POLICY);
        story
            .sim
            .set_switches(|switches| switches.list_lag = Duration::ZERO);
        story
            .repository
            .commit("main", &[("releasenotes/v1.0.0.md", "Notes")]);
        story.tag_and_build("v1.0.0");
        story.sim.treat_webhooks(Treatment::Drop);
        story.sim.push_image(&image("v1.0.0"));
        // An image's config is the last thing that is read before the verdict.
        story.sim.before(
            Matching::path("/blobs/").on(Origin::RegistryBackend("registry.k8s.io".into())),
            change,
        );
        story.held("v1.0.0", minutes(2), why);
    }
}

#[test]
fn a_stranger_who_keeps_commenting_does_not_put_the_publication_off() {
    fn heckle_at_each_last_look(sim: &undraft_sim::Sim) {
        sim.before(Matching::path("/releases/latest"), |sim| {
            sim.repository(provider::REPOSITORY)
                .issue(1)
                .by("stranger")
                .comment("/release hold mischief");
            heckle_at_each_last_look(sim);
        });
    }
    let mut story = Story::new(POLICY);
    story
        .sim
        .set_switches(|switches| switches.list_lag = Duration::ZERO);
    story.tag_and_build("v1.0.0");
    heckle_at_each_last_look(&story.sim);
    story.sim.push_image(&image("v1.0.0"));
    story.published_within("v1.0.0", seconds(30));
    assert!(
        story
            .checklist("v1.0.0")
            .comments()
            .iter()
            .any(|comment| comment.author == "stranger")
    );
}

#[test]
fn a_crowd_of_strangers_cannot_stretch_the_last_look_past_a_hold() {
    let mut story = Story::new(POLICY);
    story
        .sim
        .set_switches(|switches| switches.list_lag = Duration::ZERO);
    // Without this file, each role is a call.
    story.repository.delete_file("main", "OWNERS");
    story.tag_and_build("v1.0.0");
    story.sim.before(Matching::path("/releases/latest"), |sim| {
        let checklist = sim.repository(provider::REPOSITORY).issue(1);
        (0..5).for_each(|number| {
            _ = checklist
                .by(&format!("stranger-{number}"))
                .comment("/release hold")
        });
        sim.before(Matching::path("/stranger-4"), move |_| {
            _ = checklist.comment("/release hold wait")
        });
    });
    story.sim.push_image(&image("v1.0.0"));
    story.held("v1.0.0", minutes(2), "holds it");
}

#[test]
fn the_previous_releases_files_cost_no_quota() {
    let mut story = Story::with(Setup::default());
    story.released_earlier("v1.0.0");
    story.adopt(POLICY);
    story.tag_and_build("v1.1.0");
    assert!(
        story.summary("v1.1.0").contains("v1.0.0"),
        "{}",
        story.summary("v1.1.0")
    );
    assert!(
        !story
            .sim
            .requests()
            .iter()
            .any(|request| request.counted && request.path.contains("/releases/assets/"))
    );
}

#[test]
fn publish_never_only_reports() {
    let mut story = Story::new("publish: never");
    story.repository.push_tag("v1.0.0", "main");
    story
        .repository
        .by_workflow()
        .create_draft("v1.0.0")
        .upload_all(&provider::files("v1.0.0"));
    story.sim.push_image(&image("v1.0.0"));
    story.held("v1.0.0", hours(2), "the bot only reports");
    assert!(
        story
            .sim
            .writes()
            .iter()
            .all(|write| write.path.contains("/check-runs"))
    );

    story.repository.release("v1.0.0").publish();
    story.settle();
    assert_eq!(
        story.check_run("v1.0.0").unwrap().conclusion.as_deref(),
        Some("success")
    );
}

#[test]
fn a_broken_policy_stops_its_own_repository_and_says_why() {
    let mut story = Story::new(POLICY);
    let healthy = story.sim.add_repository("example/healthy");
    healthy.set_policy("");
    story.adopt("publish: auto\npublsh: never\n");
    story.repository.push_tag("v1.0.0", "main");
    healthy.push_tag("v1.0.0", "main");
    story.wait(minutes(1));
    assert_eq!(
        (story.repository.releases().len(), healthy.releases().len()),
        (0, 1)
    );
    insta::assert_snapshot!("broken_policy", story.summary("v1.0.0"));

    story.adopt(POLICY);
    story.held("v1.0.0", minutes(1), "has not run");
}

#[test]
fn a_repository_without_a_policy_gets_a_reply_and_nothing_else() {
    let mut story = Story::with(Setup::default());
    story.repository.push_tag("v1.0.0", "main");
    let issue = story.repository.open_issue("Anyone?", "");
    insta::assert_snapshot!(story.say(&issue, "/release status"), @"[confused] This repository has no `.github/undraft.yaml`, so undraft does nothing here.");
    story.wait(hours(1));
    assert_eq!(story.sim.writes().len(), 2);
}

#[test]
fn history_is_reported_and_published_only_on_approval() {
    let mut story = Story::with(Setup::default());
    story.released_earlier("v1.0.0");
    story.repository.push_tag("v1.1.0-alpha.0", "main");
    story.repository.push_tag("v1.1.0", "main");
    story
        .repository
        .create_draft("v1.1.0")
        .upload_all(&provider::files("v1.1.0"));
    story.sim.push_image(&image("v1.1.0"));
    let issue = story.repository.open_issue("An old thread", "");
    issue.comment("/release approve v1.1.0");
    story.sim.advance(minutes(1));

    story.adopt("");
    story.held("v1.1.0", hours(30), "needs an approval");
    assert!(
        story
            .sim
            .writes()
            .iter()
            .all(|write| write.path.contains("/check-runs") || write.path.contains("/issues"))
    );
    assert!(story.check_run("v1.1.0-alpha.0").is_none());

    story.say(&issue, "/release approve v1.1.0");
    story.published_within("v1.1.0", seconds(15));
}

#[test]
fn a_draft_from_before_needs_an_approval_even_if_its_tag_is_new() {
    let mut story = Story::with(Setup::default());
    story
        .repository
        .create_draft("v1.0.0")
        .upload_all(&provider::files("v1.0.0"));
    story.sim.advance(minutes(1));
    story.adopt("");
    story.sim.push_image(&image("v1.0.0"));
    story.repository.push_tag("v1.0.0", "main");
    story.held("v1.0.0", minutes(10), "draft is older");
}

#[test]
fn a_plain_release_without_files_still_gets_its_quiet_period() {
    let mut story = Story::new("preset: plain");
    story.repository.push_tag("v1.0.0", "main");
    story.held("v1.0.0", seconds(110), "may be on their way");
    story.published_within("v1.0.0", seconds(15));
}

#[test]
fn ignoring_a_tag_or_removing_the_policy_stops_a_release_under_way() {
    let mut story = Story::new(POLICY);
    story.tag_and_build("v1.0.0");
    story.adopt(&[POLICY, "tag: {ignore: [v1.0.0]}"].concat());
    story.sim.push_image(&image("v1.0.0"));
    story.held("v1.0.0", minutes(2), "now ignores it");
    insta::assert_snapshot!("ignored", story.status("v1.0.0").lines().next().unwrap());

    story.repository.delete_file("main", ".github/undraft.yaml");
    story.wait(minutes(1));
    story.adopt(POLICY);
    story.held("v1.0.0", minutes(2), "needs an approval");
}

#[test]
fn a_look_that_keeps_failing_is_told_on_the_checklist() {
    let mut story = Story::new(POLICY);
    story.tag_and_build("v1.0.0");
    story.sim.inject(
        Fault::ErrorBefore,
        Matching::path("/actions/runs"),
        Repeat::UntilCleared,
    );
    story.held("v1.0.0", minutes(30), "cannot go on");
    let comments = story.checklist("v1.0.0").comments();
    assert_eq!(comments.len(), 2);
    insta::assert_snapshot!("trouble", comments[1].body);
    story.sim.clear_faults();
    story.held("v1.0.0", minutes(6), "is not in its registry");
}
