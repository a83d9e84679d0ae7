//! A folder is checked under the policy of its checkout.

use crate::workspace::Workspace;

const STRICT: &str = "assets: {required: [cluster-template.yaml]}";
const VERIFY: &str = "verify --tag v1.2.0 --offline --dir";

#[test]
fn the_checkouts_policy_applies_unless_another_is_given() {
    let workspace = Workspace::new();
    let verify = |rest: &str| workspace.undraft(&format!("{VERIFY} out {rest}"));
    assert_eq!(verify("").code, 0);

    workspace.write(".git/HEAD", "");
    workspace.write(".github/undraft.yaml", STRICT);
    let run = verify("");
    assert_eq!(run.code, 1);
    assert_eq!(run.stderr, "Using the policy .github/undraft.yaml.\n");
    assert_eq!(verify("--policy policy.yaml").code, 0);

    workspace.write(".github/undraft.yaml", "asets: {}");
    assert_eq!(verify("").code, 2);
}

#[test]
fn a_folder_in_another_checkout_follows_that_one() {
    let workspace = Workspace::new();
    workspace.write(".github/undraft.yaml", STRICT);
    workspace.release("other/build/out", crate::workspace::IMAGE);
    workspace.write("other/.git", "gitdir: elsewhere");
    let verify = || workspace.undraft(&format!("{VERIFY} other/build/out"));
    assert_eq!(verify().code, 0);

    workspace.write("other/.github/undraft.yaml", STRICT);
    assert!(verify().stderr.contains("other/.github/undraft.yaml"));
}

#[test]
fn a_folder_in_no_checkout_follows_the_current_one() {
    let workspace = Workspace::new();
    workspace.write(".github/undraft.yaml", STRICT);
    let elsewhere = Workspace::new();
    let folder = elsewhere.path("out");
    let run = workspace.undraft(&format!("{VERIFY} {}", folder.display()));
    assert_eq!(run.code, 1);
}
