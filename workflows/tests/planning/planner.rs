//! The planner and the decision to publish, case by case.

use undraft_policies::facts::Outcome as Run;
use undraft_workflows::{
    Action, Blocker, Caller, Change, Plan,
    checklist::Checklist,
    outcome::{Next, Outcome},
    owners::Role,
    release::{Age, Write},
};

use crate::world::{World, checklist, commit};

type Event = fn(&mut World);

/// What a settled plan comes to, in a word for each blocker.
fn verdict(plan: &Plan) -> String {
    if plan.clearance.is_some() {
        return "publish".into();
    }
    let word = |blocker: &Blocker| match blocker {
        Blocker::Finding(finding) => finding.code.clone(),
        other => format!("{other:?}")
            .chars()
            .take_while(char::is_ascii_alphabetic)
            .collect(),
    };
    plan.blockers.iter().map(word).collect::<Vec<_>>().join(" ")
}

fn red_run(world: &mut World) {
    world
        .runs
        .insert("charts.yml", (1, Run::Failed("failure".into())));
}

fn command_line(world: &mut World, accepted: &[&str]) {
    let accepted = accepted.iter().map(ToString::to_string).collect();
    world.caller = Caller::CommandLine {
        accepted,
        tag_date: world.now,
        started: world.now,
    };
}

#[test]
fn a_new_tag_gets_its_draft_notes_and_checklist_before_anything_is_shown() {
    let mut world = World::tagged("", Age::New);
    let writes: Vec<_> = world.step().actions.iter().map(Action::write).collect();
    assert_eq!(writes, [Write::CreateDraft, Write::OpenChecklist]);
    assert_eq!(verdict(&world.settle()), "build.not-started");
    assert_eq!(world.release.unwrap().notes, "What changed");
}

#[test]
fn the_policy_and_the_age_decide_whether_an_approval_is_needed() {
    for (policy, age, expected) in [
        ("", Age::New, "publish"),
        ("", Age::OldDraft, "NeedsApproval"),
        ("", Age::OldRelease, "NeedsApproval"),
        ("publish: approval", Age::New, "NeedsApproval"),
        ("publish: never", Age::New, "ReportOnly"),
        ("tag: {ignore: [v1.*]}", Age::New, "Ignored"),
    ] {
        let mut world = World::built(policy, age);
        assert_eq!(verdict(&world.settle()), expected, "{policy} {age:?}");
        world.say("/release approve");
        let approved = if expected == "NeedsApproval" {
            "publish"
        } else {
            expected
        };
        assert_eq!(verdict(&world.settle()), approved, "{policy} {age:?}");
    }
}

#[test]
fn each_thing_in_the_way_is_a_blocker() {
    let cases: [(Event, &str); 11] = [
        (|world| world.say("/release hold"), "Hold"),
        (
            |world| world.say("/release hold 1.33.0 breaks conversion"),
            "Hold",
        ),
        (|world| world.say("/release abandon v1.0.0 broken"), ""),
        (
            |world| world.checklist = checklist("", &["do-not-merge/hold"]),
            "Label",
        ),
        (
            |world| world.checklist = checklist("- [ ] Sign (blocking)", &[]),
            "Task",
        ),
        (
            |world| world.checklist = checklist("- [x] Sign (blocking)\n- [ ] Announce", &[]),
            "publish",
        ),
        (
            |world| world.checklist = Checklist::Unreadable("403".into()),
            "ChecklistUnknown",
        ),
        (|world| world.tag_commit = Some(commit("b")), "tag.moved"),
        (|world| world.tag_commit = None, "tag.gone"),
        (
            |world| _ = world.runs.insert("charts.yml", (1, Run::Running)),
            "build.other-running",
        ),
        (red_run, "Doubts"),
    ];
    for (event, expected) in cases {
        let mut world = World::built("", Age::New);
        event(&mut world);
        assert_eq!(verdict(&world.settle()), expected);
    }
}

#[test]
fn the_command_line_is_the_approval_and_settles_no_doubt() {
    let mut world = World::built("publish: approval", Age::New);
    command_line(&mut world, &[]);
    assert_eq!(verdict(&world.settle()), "publish");
    red_run(&mut world);
    assert_eq!(verdict(&world.settle()), "Doubts");
    command_line(&mut world, &["build.other-failed"]);
    assert_eq!(verdict(&world.settle()), "publish");
    world.say("/release approve cancel");
    assert_eq!(verdict(&world.settle()), "NeedsApproval");
    world.say("/release hold");
    assert_eq!(verdict(&world.settle()), "Hold NeedsApproval");
}

#[test]
fn comments_count_in_the_order_in_which_they_were_written() {
    for (policy, go, stop, expected) in [
        ("", "/release unhold", "/release hold", "Hold"),
        ("", "/release publish", "/release hold", "Hold"),
        (
            "publish: approval",
            "/release approve",
            "/release approve cancel",
            "NeedsApproval",
        ),
    ] {
        let mut world = World::built(policy, Age::New);
        let go = world.write(go);
        world.say(stop);
        world.read(&go, Role::Approver);
        assert_eq!(verdict(&world.settle()), expected, "{stop}");
    }
}

#[test]
fn an_approval_covers_what_was_shown_when_it_was_written() {
    let changes: [(Event, &str); 3] = [
        (
            |world| _ = world.files.insert("tool.txt".into(), "second".into()),
            "NeedsApproval",
        ),
        (
            |world| _ = world.files.insert("more.txt".into(), "more".into()),
            "NeedsApproval",
        ),
        (red_run, "Doubts"),
    ];
    for (change, expected) in changes {
        let mut world = World::built("publish: approval", Age::New);
        world.settle();
        let approval = world.write("/release approve");
        change(&mut world);
        world.settle();
        world.read(&approval, Role::Approver);
        assert_eq!(verdict(&world.settle()), expected);
    }
}

#[test]
fn the_last_look_blocks_on_whatever_has_changed() {
    let cases: [(Event, Blocker); 5] = [
        (
            |world| _ = world.files.insert("tool.txt".into(), "second".into()),
            Blocker::Changed(Change::Assets),
        ),
        (
            |world| world.tag_commit = Some(commit("b")),
            Blocker::Changed(Change::Tag),
        ),
        (
            |world| world.release.as_mut().unwrap().notes.clear(),
            Blocker::Changed(Change::Draft),
        ),
        (red_run, Blocker::Changed(Change::Build)),
        (
            |world| world.checklist = checklist("", &["hold"]),
            Blocker::Label("hold".into()),
        ),
    ];
    for (change, expected) in cases {
        let mut world = World::built("", Age::New);
        let clearance = world.settle().clearance.unwrap();
        change(&mut world);
        assert_eq!(world.confirm(&clearance), Err(vec![expected]));
        assert!(!world.state.is_publishing());
    }
}

#[test]
fn only_the_files_that_the_bot_was_publishing_count_as_verified() {
    for (outcome, file, is_ours) in [
        (Outcome::Unanswered("502".into()), "first", true),
        (Outcome::Unanswered("502".into()), "second", false),
        (Outcome::Overtaken, "first", false),
    ] {
        let mut world = World::built("", Age::New);
        let clearance = world.settle().clearance.unwrap();
        world.confirm(&clearance).unwrap();
        undraft_workflows::outcome::after_publishing(
            &mut world.state,
            &clearance,
            outcome,
            world.now,
        );
        world.files.insert("tool.txt".into(), file.into());
        world.release.as_mut().unwrap().published = Some(world.now);
        world.settle();
        assert_eq!(
            world
                .state
                .events()
                .iter()
                .any(|event| event.what == "Published"),
            is_ours
        );
    }
}

#[test]
fn a_failed_write_is_retried_paused_or_a_blocker() {
    let mut world = World::tagged("", Age::New);
    let create = world.step().actions.remove(0);
    for _ in 0..2 {
        assert_eq!(
            world.finish(&create, Outcome::Unanswered("502".into())),
            Next::Fail
        );
        assert_eq!(world.step().actions[0].write(), Write::CreateDraft);
    }
    assert_eq!(
        world.finish(&create, Outcome::Refused("403".into())),
        Next::Continue
    );
    assert!(verdict(&world.settle()).starts_with("WriteFailed"));
    world.now += jiff::SignedDuration::from_mins(10);
    assert_eq!(world.step().actions[0].write(), Write::CreateDraft);
}
