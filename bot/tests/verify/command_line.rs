use crate::workspace::{IMAGE, Run, Workspace};

const OFFLINE: &str = "verify --dir out --tag v1.2.0 --offline";

#[test]
fn a_good_folder_passes_and_says_what_was_not_checked() {
    let run = Workspace::new().undraft(OFFLINE);
    assert_eq!(run.code, 0, "{}", run.stderr);
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn every_fault_is_reported_in_one_run() {
    let workspace = Workspace::new();
    workspace.release("out", "controller:latest");
    workspace.write(
        "out/metadata.yaml",
        "apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3\nreleaseSeries: []\n",
    );
    workspace.release("old", "registry.test/pond/controller:v1.1.0");
    workspace.write("old/pondctl", "binary");
    let run = workspace.undraft(&format!("{OFFLINE} --previous old"));
    assert_eq!(run.code, 1);
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn a_sidecars_version_is_not_taken_for_the_previous_releases() {
    let workspace = Workspace::new();
    let sidecar = "registry.test/pond/controller:v1.1.0\n      - name: proxy\n        image: other.test/proxy:v1.3.0";
    workspace.release("old", sidecar);
    assert!(
        workspace
            .undraft("verify --dir out --tag v1.4.0 --offline --previous old")
            .stdout
            .contains("from v1.1.0")
    );
}

#[test]
fn promote_refuses_a_policy_whose_images_take_another_route() {
    let workspace = Workspace::new();
    workspace.write("images.yaml", "");
    workspace.write(
        "manifest.yaml",
        "registries: [{name: a.test/staging, src: true}, {name: a.test/pond}]",
    );
    workspace.write("policy.yaml", "images: [{name: a.test/lake/controller}]");
    let run = workspace.undraft(
        "promote --tag v1.2.0 --images images.yaml --manifest manifest.yaml --policy policy.yaml",
    );
    assert!(
        run.code == 2 && run.stderr.contains("is under a.test/pond"),
        "{}",
        run.stderr
    );
}

#[test]
fn json_and_markdown_carry_the_same_report() {
    let workspace = Workspace::new();
    assert_eq!(workspace.report("--offline").images, [IMAGE]);
    workspace.write("out/metadata.yaml", "releaseSeries: 3");
    assert_eq!(workspace.findings("--offline"), ["metadata.invalid"]);
    assert!(
        workspace
            .undraft(&format!("{OFFLINE} --format markdown"))
            .stdout
            .contains("metadata.invalid")
    );
}

#[test]
fn colour_can_be_forced_and_refused() {
    let workspace = Workspace::new();
    let is_coloured = |variables: &[&str]| {
        let mut command = workspace.command(env!("CARGO_BIN_EXE_undraft"));
        Run::of(
            command
                .args(OFFLINE.split(' '))
                .envs(variables.iter().map(|name| (name, "1"))),
        )
        .stdout
        .contains('\u{1b}')
    };
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn wrong_usage_exits_with_2_and_prints_no_data() {
    let workspace = Workspace::new();
    workspace.write("bad.yaml", "pubish: auto");
    for (arguments, complaint) in [
        ("verify --tag v1.2.0", "--dir"),
        ("verify a/b --dir out --tag v1.2.0", "cannot be used with"),
        ("verify --dir out --tag 1.2", "a release tag such as"),
        (
            "verify --dir nowhere --tag v1.2.0",
            "cannot read the folder nowhere",
        ),
        (
            "verify --dir out --tag v1.2.0 --mirror registry.test",
            "HOST=URL",
        ),
        ("verify --dir out --tag v1.2.0 --wait soon", "such as 90s"),
        (
            "verify --dir out --tag v1.2.0 --policy bad.yaml",
            "Did you mean `publish`?",
        ),
        (
            "policy check absent.yaml",
            "cannot read the policy absent.yaml",
        ),
    ] {
        let run = workspace.undraft(arguments);
        assert_eq!((run.code, run.stdout.as_str()), (2, ""), "{arguments}");
        assert!(
            run.stderr.contains(complaint),
            "{arguments}: {}",
            run.stderr
        );
    }
}

#[test]
fn a_policy_error_is_shown_at_its_line() {
    let workspace = Workspace::new();
    assert_eq!(workspace.undraft("policy check policy.yaml").code, 0);
    workspace.write(
        ".github/undraft.yaml",
        "\u{feff}# Réglages\r\nbuild:\r\n  workflw: release.yaml\r\n",
    );
    let run = workspace.undraft("policy check");
    assert_eq!(run.code, 1);
    insta::assert_snapshot!(run.stderr);
}

#[test]
fn the_schema_is_the_published_one() {
    assert_eq!(
        Workspace::new().undraft("policy schema").stdout,
        include_str!("../../../docs/policy.schema.json")
    );
}
