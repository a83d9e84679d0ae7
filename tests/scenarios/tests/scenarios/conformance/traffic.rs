//! One long story that uses as much of GitHub as the bot does.

use undraft_scenarios::{
    Setup, Story, minutes,
    promoter::{self, Promoter},
    provider, seconds,
};
use undraft_sim::{Fault, Matching, Options, Repeat, Role, Switches};

const TAG_LAST: &str = "\
flow: tag-last
build: {workflow: release.yaml, artifacts: [release-assets], checks: [tests, lint]}
";

/// The simulator of the story has the record, bodies included.
pub(super) fn record() -> Story {
    let options = Options {
        keep_bodies: true,
        switches: Switches {
            page_size: 3,
            ..Switches::default()
        },
        ..Options::default()
    };
    let mut story = Story::with(Setup {
        options,
        config: promoter::GRANT.into(),
        ..Setup::default()
    });
    let promoter = Promoter::new(&story.sim, provider::IMAGE);
    promoter.repository.fork("contributor/k8s.io");
    promoter.repository.install_app();
    provider::prepare_for_tag_last(&story.sim);
    story.repository.restrict_tags(
        "refs/tags/v*",
        &[undraft_sim::APP_LOGIN, undraft_sim::MAINTAINER],
    );
    story.released_earlier("v1.0.0");

    story.adopt(&[provider::POLICY, promoter::POLICY].concat());
    tag_first(&mut story, &promoter, "v1.1.0");
    story.adopt(&[TAG_LAST, promoter::POLICY].concat());
    tag_last(&mut story, &promoter, "v1.2.0");
    abandoned(&mut story, &promoter, "v1.3.0");
    administration(&mut story);
    story
}

fn tag_first(story: &mut Story, promoter: &Promoter, tag: &str) {
    story
        .repository
        .commit("main", &[("metadata.yaml", provider::metadata(tag))]);
    let pull = story.repository.propose(
        "Release notes",
        "main",
        &[(format!("releasenotes/{tag}.md"), "Notes")],
    );
    story.settle();
    pull.push(&[(format!("releasenotes/{tag}.md"), "Better notes")]);
    pull.review("APPROVED", "/release status")
        .review_comment("OWNERS", "/release help");
    story.wait(seconds(5));
    pull.label("lgtm")
        .unlabel("lgtm")
        .set_title("The notes")
        .merge();

    story.sim.inject(
        Fault::ErrorAfter,
        Matching::request("POST", "/releases$"),
        Repeat::Once,
    );
    story.repository.push_tag(tag, "main");
    story.wait(minutes(1));
    // The project's own draft wins, and the bot deletes its own.
    story
        .repository
        .by_workflow()
        .create_draft(tag)
        .upload("extra.txt", "more");
    story.wait(seconds(5));
    story
        .sim
        .inject(Fault::StarterAsset, Matching::any(), Repeat::Once);
    story
        .repository
        .start_run("release.yaml", tag)
        .add_artifact("release-assets", &provider::files(tag))
        .succeed();
    story.wait(minutes(1));

    let checklist = story.checklist(tag);
    for command in [
        "/release hold a moment",
        "/release check",
        "/release unhold",
        "/release approve",
    ] {
        story.say(&checklist, command);
    }
    let comment = checklist.comment("Thanks");
    comment.edit("Thank you");
    comment.delete();
    story
        .repository
        .rerequest_check_run(story.check_run(tag).expect("a check run").id);
    promoter.build(tag, &story.repository.sha(tag));
    promote_and_publish(story, promoter, tag);
}

fn tag_last(story: &mut Story, promoter: &Promoter, tag: &str) {
    begin(story, promoter, tag);
    promote_and_publish(story, promoter, tag);
}

fn abandoned(story: &mut Story, promoter: &Promoter, tag: &str) {
    story
        .sim
        .set_team("example/releasers", &[undraft_sim::MAINTAINER]);
    story.adopt(
        &[
            TAG_LAST,
            promoter::POLICY,
            "owners: {approvers: [example/releasers]}\n",
        ]
        .concat(),
    );
    begin(story, promoter, tag);
    story.wait(minutes(1));
    promoter.build(tag, &story.repository.sha("main"));
    story.say(&story.checklist(tag), "/release promote");

    story.repository.delete_file("main", "OWNERS");
    story.repository.add_collaborator("writer", Role::Write);
    story.adopt(&[TAG_LAST, promoter::POLICY].concat());
    story.say(
        &story.checklist(tag).by("writer"),
        &format!("/release abandon {tag} the wrong commit"),
    );
    story.wait(minutes(1));
}

fn begin(story: &mut Story, promoter: &Promoter, tag: &str) {
    let frozen = story
        .repository
        .commit("main", &[("metadata.yaml", provider::metadata(tag))]);
    story.repository.set_status(&frozen, "tests", "success");
    story
        .repository
        .add_check_run(&frozen, "lint", Some("success"));
    let answer = story.say(
        &story.repository.open_issue("Next", ""),
        &format!("/release start {tag} {}", &frozen[..9]),
    );
    story.wait(minutes(2));
    let [run] = &story.repository.unfinished_runs("release.yaml")[..] else {
        panic!("{answer}")
    };
    // The release before had it, so its loss would be a doubt.
    let mut files = provider::files(tag);
    files.push(("extra.txt".into(), "more".into()));
    run.add_artifact("release-assets", &files).succeed();
    promoter.build(tag, &frozen);
}

fn promote_and_publish(story: &mut Story, promoter: &Promoter, tag: &str) {
    story.wait(minutes(2));
    promoter.pull().merge();
    story.wait(minutes(2));
    promoter.copy_and_sign(tag);
    story.published_within(tag, minutes(5));
    story.wait(minutes(2));
}

fn administration(story: &mut Story) {
    let (repository, installation) = (story.repository.clone(), story.sim.installation("example"));
    repository
        .open_issue("A bug", "")
        .set_body("Details")
        .label("bug")
        .unlabel("bug")
        .close()
        .reopen();
    repository
        .propose("A change", "main", &[("change", "it")])
        .close()
        .reopen();
    installation.suspend();
    installation.unsuspend();
    repository.set_archived(true);
    repository.set_archived(false);
    repository.uninstall_app();
    repository.install_app();
    repository.move_to("example/renamed");
    repository.move_to("kubernetes/provider");
    installation.remove();
    story.wait(minutes(1));
}
