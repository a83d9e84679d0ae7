//! The script behind the GitHub Action, run as a runner would run it.

use std::path::Path;

use undraft_scenarios::{
    Server,
    provider::{self, POLICY, REPOSITORY, image},
};

use crate::shell::{Run, Shell};

fn action(shell: &Shell, inputs: &[(&str, &str)]) -> Run {
    let mut command =
        shell.command(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy/action/run"));
    command
        .env("UNDRAFT", Server::program())
        .env("GITHUB_STEP_SUMMARY", "summary")
        .env("GITHUB_OUTPUT", "outputs");
    command
        .env("INPUT_REPOSITORY", REPOSITORY)
        .env("INPUT_TAG", "v1.0.0");
    Run::of(
        command
            .env("INPUT_MIRRORS", shell.mirrors().join("\n"))
            .envs(inputs.iter().copied()),
    )
}

#[test]
fn a_fault_becomes_an_annotation_and_a_file_name_stays_text() {
    let shell = Shell::new();
    for (name, content) in provider::files("v0.9.0") {
        shell.write(&format!("my files/{name}"), content);
    }
    shell.write("my files/a%0A##[error]\n::error::<img src=x>.txt", "");
    let inputs = [
        ("INPUT_COMMAND", "verify"),
        ("INPUT_DIR", "my files"),
        ("INPUT_OFFLINE", "true"),
    ];
    let run = action(&shell, &inputs).ends(
        1,
        &["\n::error title=metadata.series-missing::metadata.yaml:"],
    );
    let run = run.ends(
        1,
        &["\n::warning title=assets.empty-extra::a%250A## [error]?::error::"],
    );
    assert!(!run.stdout.contains("\n::error::") && !run.stdout.contains("##["));
    assert!(shell.read("summary").starts_with("## v1.0.0 fails"));
    assert_eq!(shell.read("outputs"), "result=fail\n");
}

#[test]
fn it_publishes_and_takes_no_input_for_a_command() {
    let shell = Shell::new();
    shell.repository.set_policy(POLICY);
    shell.tag_and_build("v1.0.0");
    shell.sim.push_image(&image("v1.0.0"));
    action(
        &shell,
        &[("INPUT_COMMAND", "publish"), ("INPUT_TAG", "$(touch ran)")],
    )
    .ends(2, &["a release tag"]);
    action(
        &shell,
        &[("INPUT_COMMAND", "publish"), ("INPUT_DRY_RUN", "yes")],
    )
    .ends(2, &["true or false"]);
    action(&shell, &[("INPUT_COMMAND", "serve")]).ends(2, &["verify or publish"]);
    assert!(!shell.path("ran").exists() && shell.sim.writes().is_empty());
    assert_eq!(shell.read("outputs"), "result=error\n".repeat(3));

    action(
        &shell,
        &[("INPUT_COMMAND", "publish"), ("INPUT_WAIT", "1m")],
    )
    .ends(0, &[]);
    assert!(
        shell.repository.is_published("v1.0.0")
            && shell.read("summary").contains("v1.0.0 is published")
    );
}
