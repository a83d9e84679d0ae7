//! Which workflow runs are trusted, and how their artifacts become assets.

use undraft_scenarios::{
    Story, minutes,
    provider::{self, Files, POLICY, image},
    seconds,
};
use undraft_sim::{Fault, Matching, Repeat};

const TAG: &str = "v1.0.0";

fn content(story: &Story, name: &str) -> Vec<u8> {
    story
        .repository
        .release(TAG)
        .snapshot()
        .asset(name)
        .unwrap()
        .content
        .to_vec()
}

/// A workflow on `main`, started by merging the notes file, tags the release branch and fills a draft of its own.
pub(crate) fn release_by_notes_file(story: &mut Story, tag: &str, files: &Files) {
    let repository = story.repository.clone();
    repository.create_branch("release-x", "main");
    repository.commit("release-x", &[("backport", "fix")]);
    repository
        .propose(
            "Release",
            "main",
            &[(format!("releasenotes/{tag}.md"), "The notes")],
        )
        .merge();
    let run = repository.start_run("release.yaml", "main");
    repository.commit("main", &[("later", "work")]);

    repository.by_workflow().push_tag(tag, "release-x");
    story.wait(minutes(3));
    let draft = repository.by_workflow().create_draft(tag);
    draft.set_notes("The notes").upload_all(files);
    story.held(tag, minutes(5), "still running");
    run.succeed();
    story.published_within(tag, seconds(15));
    assert_eq!(
        repository
            .releases()
            .iter()
            .map(|release| release.id)
            .collect::<Vec<_>>(),
        [draft.id()]
    );
}

#[test]
fn a_workflow_started_by_the_notes_file_counts() {
    let mut story = Story::new("build: {workflow: release.yaml}");
    story.sim.push_image(&image(TAG));
    release_by_notes_file(&mut story, TAG, &provider::files(TAG));
}

#[test]
fn the_tags_own_run_counts_before_the_notes_files() {
    let mut story = Story::new(POLICY);
    story.sim.push_image(&image(TAG));
    let workflow = "on: {push: {tags: ['v*'], branches: [main]}}";
    story
        .repository
        .commit("main", &[(".github/workflows/release.yaml", workflow)]);
    story.repository.create_branch("release-1.0", "main");
    story
        .repository
        .commit("main", &[("releasenotes/v1.0.0.md", "Notes")]);
    story
        .repository
        .start_run("release.yaml", "main")
        .add_artifact("release-assets", &provider::files(TAG))
        .succeed();
    story.repository.push_tag(TAG, "release-1.0");
    story.held(TAG, seconds(20), "has not run");
    story.repository.start_run("release.yaml", TAG);
    story.held(TAG, minutes(3), "still running");
}

#[test]
fn runs_that_only_look_like_the_releases_are_not_trusted() {
    let mut story = Story::tagged(TAG, POLICY);
    let (repository, commit) = (story.repository.clone(), story.repository.sha("main"));
    let fork = repository.fork("stranger/provider");
    let later = repository.commit("main", &[("later", "work")]);
    for run in [
        repository.start_run_from(&fork, "release.yaml", "push", TAG, &commit),
        repository.start_run_on("release.yaml", "pull_request", TAG, &commit),
        repository.start_run_on("other.yaml", "push", TAG, &commit),
        repository.start_run_on("release.yaml", "push", "main", &commit),
        repository.start_run_on("release.yaml", "push", TAG, &later),
        repository.start_run_on("release.yaml", "push", "main", &later),
    ] {
        run.add_artifact("release-assets", &provider::files(TAG))
            .succeed();
    }
    story.held(TAG, minutes(5), "has not run");
    assert_eq!(repository.release(TAG).snapshot().assets.len(), 0);
}

#[test]
fn a_failed_run_is_reported_and_its_rerun_is_used() {
    let mut story = Story::tagged(TAG, POLICY);
    let run = story.repository.start_run("release.yaml", TAG);
    run.add_artifact("release-assets", &[("metadata.yaml", "half")])
        .finish("failure");
    story.held(TAG, minutes(1), "ended as `failure`");

    run.rerun_failed_jobs()
        .add_artifact("release-assets", &provider::files(TAG))
        .succeed();
    story.published_within(TAG, seconds(15));
    assert_eq!(
        content(&story, "metadata.yaml"),
        provider::metadata(TAG).as_bytes()
    );
}

#[test]
fn a_rerun_replaces_our_uploads_and_leaves_a_persons() {
    let mut story = Story::tagged(TAG, POLICY);
    let run = story.repository.start_run("release.yaml", TAG);
    run.add_artifact(
        "release-assets",
        &[
            ("infrastructure-components.yaml", "["),
            ("stale.txt", "old"),
        ],
    )
    .succeed();
    story.wait(minutes(1));
    story.repository.release(TAG).upload("extra.txt", "by hand");

    let mut files = provider::files(TAG);
    files.push(("extra.txt".into(), "by the workflow".into()));
    run.rerun().add_artifact("release-assets", &files).succeed();
    story.held(
        TAG,
        minutes(1),
        "`extra.txt` is not the file of that name that the workflow made",
    );
    story.say(&story.checklist(TAG), "/release approve");
    story.published_within(TAG, seconds(15));
    assert_eq!(
        story.repository.release(TAG).snapshot().asset_names(),
        [
            "extra.txt",
            "infrastructure-components.yaml",
            "metadata.yaml"
        ]
    );
    assert_eq!(content(&story, "extra.txt"), b"by hand");
}

#[test]
fn raw_artifacts_are_copied_too() {
    let mut story = Story::tagged(
        TAG,
        "build: {workflow: release.yaml, artifacts: [release-assets, sbom.json]}",
    );
    let run = story.repository.start_run("release.yaml", TAG);
    run.add_artifact("release-assets", &provider::files(TAG))
        .add_raw_artifact("sbom.json", "{}")
        .succeed();
    story.published_within(TAG, seconds(15));
    assert_eq!(content(&story, "sbom.json"), b"{}");
}

#[test]
fn artifacts_that_cannot_be_copied_say_why() {
    let mut story = Story::tagged(TAG, POLICY);
    let run = story.repository.start_run("release.yaml", TAG);
    run.succeed();
    story.held(TAG, minutes(1), "has no artifact `release-assets`");
    run.rerun()
        .add_zip_artifact("release-assets", "not a zip")
        .succeed();
    story.held(TAG, minutes(1), "the zip is damaged");
    run.rerun()
        .add_artifact("release-assets", &provider::files(TAG))
        .expire_artifacts()
        .succeed();
    story.held(TAG, minutes(1), "has expired");
}

#[test]
fn our_own_broken_upload_is_replaced() {
    let mut story = Story::tagged(TAG, POLICY);
    story
        .sim
        .inject(Fault::StarterAsset, Matching::any(), Repeat::Times(2));
    story
        .repository
        .start_run("release.yaml", TAG)
        .add_artifact("release-assets", &provider::files(TAG))
        .succeed();
    story.published_within(TAG, minutes(1));
}

#[test]
fn required_checks_must_be_green_on_the_release_commit() {
    let mut story = Story::tagged(TAG, "build: {checks: [prow/e2e, lint]}");
    story
        .repository
        .release(TAG)
        .upload_all(&provider::files(TAG));
    story.repository.add_check_run(TAG, "lint", Some("success"));
    story.held(TAG, minutes(5), "`prow/e2e` has not reported");
    story.repository.set_status(TAG, "prow/e2e", "failure");
    story.held(TAG, minutes(2), "ended as `failure`");
    story.repository.set_status(TAG, "prow/e2e", "success");
    story.published_within(TAG, minutes(2));
}
