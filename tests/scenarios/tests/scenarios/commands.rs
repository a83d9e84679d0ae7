//! Each command, allowed and refused.

use std::fmt::Write;

use insta::assert_snapshot;
use undraft_scenarios::{
    Setup, Story, hours, minutes,
    provider::{self, POLICY, image},
    seconds,
};
use undraft_sim::{APP_LOGIN, Access, IssueHandle, Moment, Role, Treatment};

const TAG: &str = "v1.0.0";

/// A release that lacks only its image, and its checklist.
fn in_flight(policy: &str) -> (Story, IssueHandle) {
    let mut story = Story::new(&[POLICY, policy].concat());
    story.tag_and_build(TAG);
    let checklist = story.checklist(TAG);
    (story, checklist)
}

/// What the bot answers to each `(author, comment)`.
fn conversation(story: &mut Story, issue: &IssueHandle, lines: &[(&str, &str)]) -> String {
    let mut transcript = String::new();
    for (author, text) in lines {
        let answer = story.say(&issue.by(author), text);
        writeln!(
            transcript,
            "{author}: {}\nundraft: {answer}\n",
            text.escape_debug()
        )
        .unwrap();
    }
    story.readable(&transcript)
}

#[test]
fn anyone_can_ask() {
    let (mut story, _) = in_flight("");
    let elsewhere = story.repository.open_issue("When is the next release?", "");
    let asked = [
        "/release",
        "/release status",
        "/release status 9.9.9",
        "/release check",
        "/release check v1.0.0",
    ];
    assert_snapshot!(conversation(
        &mut story,
        &elsewhere,
        &asked.map(|text| ("stranger", text))
    ));
}

#[test]
fn a_refusal_says_who_may() {
    let (mut story, checklist) = in_flight("waivable: [images]");
    // Write permission is not authority where there is an OWNERS file.
    story.repository.add_collaborator("stranger", Role::Admin);
    let for_approvers = [
        "start v1.1.0",
        "unhold",
        "hold cancel",
        "approve",
        "approve cancel",
        "promote",
        "waive images why",
        "publish",
        "abandon v1.0.0 why",
    ];
    for command in for_approvers {
        for author in ["stranger", "reviewer"] {
            let answer = story.say(&checklist.by(author), &format!("/release {command}"));
            let who = if author == "stranger" && command == "hold cancel" {
                "reviewers and approvers"
            } else {
                "approvers"
            };
            assert!(
                answer.starts_with(&format!("[-1] Only {who} may do that: `maintainer`")),
                "{author} {command}: {answer}"
            );
        }
    }
    assert_snapshot!(story.say(&checklist.by("stranger"), "/release hold mischief"), @"[-1] Only reviewers and approvers may do that: `maintainer`, `reviewer`.");
    assert!(story.status(TAG).contains("is not in its registry"));
}

#[test]
fn a_mistake_gets_help() {
    let (mut story, checklist) = in_flight("waivable: [signatures]");
    let mistakes = [
        "/release aprove",
        "/release ship it",
        "/release approve v1.0",
        "/release approve please",
        "/release abandon",
        "/release waive images",
        "/release waive images we know best",
        "/release promote",
        "/release unhold",
        "/release approve cancel",
        "/release hold v1.0.0 cancel",
        "/release start v1.1.0 main",
        "/release start v1.1.0 abcdef1",
    ];
    assert_snapshot!(conversation(
        &mut story,
        &checklist,
        &mistakes.map(|text| ("maintainer", text))
    ));
}

#[test]
fn a_hold_keeps_a_verified_release_until_an_approver_lifts_it() {
    for lift in [
        "/release unhold",
        "/release hold cancel",
        "/release publish",
    ] {
        let (mut story, checklist) = in_flight("");
        assert_eq!(
            story.say(
                &checklist.by("reviewer"),
                "/release hold the upgrade test flakes"
            ),
            "[+1]"
        );
        story.sim.push_image(&image(TAG));
        story.held(
            TAG,
            minutes(5),
            "`reviewer` holds it: the upgrade test flakes",
        );
        assert!(story.say(&checklist, lift).starts_with("[+1]"));
        assert!(story.repository.is_published(TAG));
    }
}

#[test]
fn publish_never_skips_a_gate() {
    let (mut story, checklist) = in_flight("");
    assert_snapshot!(story.say(&checklist, "/release publish"));
    story.held(TAG, minutes(5), "is not in its registry");
}

#[test]
fn an_approval_in_advance_lets_it_go_when_it_is_ready() {
    let (mut story, checklist) = in_flight("publish: approval");
    story.say(&checklist, "/release approve");
    story.say(&checklist, "/release approve cancel");
    assert_snapshot!(story.readable(&story.status(TAG)));
    story.say(&checklist, "/release approve");
    story.sim.push_image(&image(TAG));
    story.published_within(TAG, seconds(15));
}

#[test]
fn an_approval_is_void_once_what_it_covered_changes() {
    type Change = fn(&Story);
    let changes: [(&str, Change); 2] = [
        ("`metadata.yaml` changed", |story| {
            _ = story
                .repository
                .release(TAG)
                .upload("metadata.yaml", provider::metadata(TAG) + "# new")
        }),
        ("controller:v1.0.0` changed", |story| {
            _ = story.sim.push_image(&image(TAG))
        }),
    ];
    for (what, change) in changes {
        let (mut story, checklist) = in_flight("publish: approval");
        story.sim.push_image(&image(TAG));
        story.held(TAG, minutes(1), "needs an approval");
        story.say(&checklist, "/release hold soon\n/release approve");
        change(&story);
        story.say(&checklist, "/release unhold");
        story.held(TAG, minutes(2), "needs an approval");
        assert!(story.status(TAG).contains(what));
    }
}

#[test]
fn a_waiver_covers_one_gate_of_one_release() {
    let (mut story, checklist) =
        in_flight("waivable: [companions]\ncompanions: [{repository: example/other, tag: v2.0.0}]");
    story.sim.add_repository("example/other");
    story.tag_and_build("v1.0.1");
    story.sim.push_image(&image("v1.0.1"));
    story.say(&checklist, "/release waive companions it ships next week");
    story.held(TAG, minutes(1), "is not in its registry");
    story.sim.push_image(&image(TAG));
    story.published_within(TAG, seconds(15));
    assert!(
        story
            .status(TAG)
            .contains("`maintainer` waived `companions`: it ships next week")
    );
    story.held("v1.0.1", minutes(1), "example/other");
}

#[test]
fn abandon_stops_the_work_and_keeps_the_tag() {
    let (mut story, checklist) = in_flight("");
    let lines = [
        ("maintainer", "/release abandon 1.0.0 the build is broken"),
        ("maintainer", "/release publish"),
    ];
    assert_snapshot!(conversation(&mut story, &checklist, &lines));
    story.sim.push_image(&image(TAG));
    story.held(TAG, hours(2), "is abandoned");
    assert_snapshot!(story.readable(&story.status(TAG)));
    assert!(story.repository.tag(TAG).is_some() && !checklist.snapshot().is_open());
}

#[test]
fn the_version_is_inferred_or_asked_for() {
    let (mut story, _) = in_flight("");
    let elsewhere = story.repository.open_issue("A bug", "");
    let mut transcript = conversation(
        &mut story,
        &elsewhere,
        &[
            ("maintainer", "/release hold"),
            ("maintainer", "/release publish"),
        ],
    );
    story.tag_and_build("v1.1.0");
    transcript += &conversation(
        &mut story,
        &elsewhere,
        &[("maintainer", "/release hold which one?")],
    );
    let pull = story
        .repository
        .propose("Notes", "main", &[("releasenotes/v1.2.0.md", "Notes")]);
    transcript += &conversation(
        &mut story,
        &pull,
        &[("reviewer", "/release hold not before Monday")],
    );
    assert_snapshot!(transcript);

    story.sim.push_image(&image("v1.2.0"));
    story.tag_and_build("v1.2.0");
    story.held("v1.2.0", minutes(1), "not before Monday");
}

#[test]
fn commands_work_in_reviews_and_on_lines() {
    for treatment in [Treatment::Deliver, Treatment::Drop] {
        let (mut story, _) = in_flight("");
        story.sim.treat_webhooks(treatment);
        let pull =
            story
                .repository
                .propose("Notes", "main", &[("releasenotes/v1.0.0.md", "Notes")]);
        pull.by("reviewer")
            .review("COMMENTED", "Wait.\r\n/RELEASE  Hold   a typo");
        story.held(TAG, minutes(2), "holds it: a typo");
        let line = pull.review_comment("releasenotes/v1.0.0.md", "/release unhold");
        story.held(TAG, minutes(2), "is not in its registry");
        assert_eq!(line.reactions(), ["+1"]);
        assert_eq!(
            pull.comments()
                .iter()
                .filter(|comment| comment.author == APP_LOGIN)
                .count(),
            2
        );
    }
}

#[test]
fn an_edit_gives_no_go_and_a_bot_no_command() {
    for treatment in [Treatment::Deliver, Treatment::Drop] {
        let (mut story, checklist) = in_flight("");
        story.sim.treat_webhooks(treatment);
        let comment = checklist.comment("Looks good");
        story.sim.advance(seconds(2));
        comment.edit("/release status\n/release publish");
        let by_bot = checklist.by("robot[bot]").comment("/release status");
        story.held(TAG, minutes(3), "is not in its registry");
        assert_eq!(
            (comment.reactions().len(), by_bot.reactions().len()),
            (0, 0)
        );
    }
}

#[test]
fn no_command_is_lost_or_runs_twice() {
    for treatment in [Treatment::Drop, Treatment::Double] {
        let (mut story, _) = in_flight("");
        story.sim.treat_webhooks(treatment);
        (story.crash, story.keeps_crashing) = (Some((1, Moment::AfterApplying)), true);
        let elsewhere = story.repository.open_issue("A bug", "");
        elsewhere.comment("/release hold once");
        story.held(TAG, minutes(10), "holds it");
        assert_eq!(
            (
                story.status(TAG).matches("held it: once").count(),
                elsewhere.comments().len()
            ),
            (1, 2)
        );
    }
}

#[test]
fn a_hold_given_while_the_policy_is_broken_is_kept() {
    let (mut story, checklist) = in_flight("");
    story.adopt("publish: [");
    checklist.comment("/release hold careful");
    story.wait(minutes(10));
    assert_snapshot!(checklist.comments().pop().unwrap().body);
    story.sim.push_image(&image(TAG));
    story.adopt(POLICY);
    story.held(TAG, minutes(1), "holds it: careful");
}

#[test]
fn authority_comes_from_the_policy_or_else_from_write_permission() {
    let may_approve = |policy: &str, prepare: &dyn Fn(&Story), people: [&str; 2]| {
        let mut story = Story::with(Setup::default());
        prepare(&story);
        story.adopt(policy);
        let pull = story.repository.by("stranger").propose(
            "Me too",
            "main",
            &[("OWNERS", "approvers: [stranger]")],
        );
        people.map(|person| {
            story
                .say(&pull.by(person), "/release approve v1.0.0")
                .starts_with("[+1]")
        })
    };
    assert_eq!(
        may_approve("", &|_| {}, ["Maintainer", "stranger"]),
        [true, false]
    );
    assert_eq!(
        may_approve(
            "owners: {approvers: [lead]}",
            &|_| {},
            ["lead", "maintainer"]
        ),
        [true, false]
    );
    let team = |story: &Story| {
        story
            .sim
            .installation("example")
            .grant("members", Access::Read);
        story.sim.set_team("example/leads", &["lead"]);
    };
    assert_eq!(
        may_approve(
            "owners: {approvers: [example/leads]}",
            &team,
            ["lead", "stranger"]
        ),
        [true, false]
    );
    let nested = |story: &Story| {
        _ = story
            .repository
            .commit("main", &[("CHANGELOG/OWNERS", "approvers: [lead]")])
    };
    assert_eq!(
        may_approve(
            "owners: {file: CHANGELOG/OWNERS}",
            &nested,
            ["lead", "maintainer"]
        ),
        [true, true]
    );
    assert_eq!(
        may_approve(
            "owners: {file: CHANGELOG/OWNERS}",
            &|_| {},
            ["lead", "maintainer"]
        ),
        [false, false]
    );
    let no_owners = |story: &Story| {
        story.repository.delete_file("main", "OWNERS");
        story.repository.add_collaborator("writer", Role::Write);
        story.repository.add_collaborator("triager", Role::Triage);
    };
    assert_eq!(
        may_approve("", &no_owners, ["writer", "triager"]),
        [true, false]
    );
}

#[test]
fn peoples_text_stays_text() {
    let (mut story, checklist) = in_flight("");
    story.repository.release(TAG).start_upload("a@b.yaml");
    story.say(
        &checklist,
        "/release hold @everyone | `x` </details> [link](https://example.com) &#64;all ` /approve",
    );
    story.repository.release(TAG).delete_asset("a@b.yaml");
    story.wait(minutes(2));
    assert_snapshot!(
        story
            .status(TAG)
            .lines()
            .next()
            .unwrap()
            .replace('\u{200b}', "<zero width>")
    );

    // A stranger's copy of our marker is not our comment.
    checklist.by("stranger").comment(&story.status(TAG));
    story
        .repository
        .comment_by_id(checklist.comments()[0].id)
        .delete();
    story.say(&checklist, "/release unhold");
    assert!(story.status(TAG).contains("lifted the hold"));
}

#[test]
fn while_owners_is_broken_a_hold_works_and_nothing_else() {
    let (mut story, checklist) = in_flight("");
    story
        .repository
        .commit("main", &[("OWNERS", "approvers: [")]);
    let lines = [
        ("maintainer", "/release hold 1.33 upgrades break"),
        ("maintainer", "/release unhold"),
    ];
    assert_snapshot!(conversation(&mut story, &checklist, &lines));
    story.sim.push_image(&image(TAG));
    story.held(TAG, minutes(1), "holds it: 1.33 upgrades break");
}

#[test]
fn strangers_cannot_use_up_the_writes_that_releases_need() {
    let (mut story, checklist) = in_flight("");
    for _ in 0..25 {
        checklist.by("stranger").comment("/release help");
    }
    story.wait(minutes(3));
    assert_eq!(
        checklist
            .comments()
            .iter()
            .filter(|comment| comment.body.contains("undraft:reply"))
            .count(),
        20
    );
    assert_eq!(story.say(&checklist, "/release hold"), "[+1]");
}
