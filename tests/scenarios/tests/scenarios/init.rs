//! `undraft init`, and the example policies.

use std::path::Path;

use undraft_policies::{Policy, policy::PATH};
use undraft_scenarios::provider::{self, image};

use crate::shell::{Run, Shell};

const NOTES_WORKFLOW: &str = "\
on: {push: {branches: [main], paths: ['releasenotes/*.md']}}
jobs: {release: {steps: [{run: git tag $TAG && gh release create --draft $TAG out/*}]}}
";
const TREE: [(&str, &str); 4] = [
    (".github/workflows/lint.yaml", "on: push\njobs: {}\n"),
    (".github/workflows/release.yaml", NOTES_WORKFLOW),
    ("releasenotes/v1.1.0.md", "Notes"),
    (
        "Makefile",
        "TOOL = gcr.io/k8s-staging-tools/lint\nSTAGING_REGISTRY := gcr.io/k8s-staging-capi-example\n",
    ),
];

fn with_releases() -> Shell {
    let shell = Shell::new();
    shell.without_list_lag();
    for tag in ["v1.1.0", "v1.2.0-rc.0"] {
        shell.repository.push_tag(tag, "main");
        shell
            .sim
            .push_image_for(&image(tag), &["linux/amd64", "linux/s390x"]);
        let draft = shell.repository.create_draft(tag);
        for name in [
            "tool-linux-amd64",
            "tool-darwin-arm64",
            &format!("sbom-{tag}.json"),
        ] {
            draft.upload(name, "content");
        }
        draft.upload_all(&provider::files(tag)).publish();
    }
    shell
}

#[test]
fn it_learns_the_same_from_github_and_from_a_checkout() {
    let shell = with_releases();
    shell.repository.commit("main", &TREE);
    let policy = shell
        .undraft("init example/provider --output -")
        .ends(0, &[])
        .stdout;
    insta::assert_snapshot!("policy", policy);

    for (path, text) in TREE {
        shell.write(path, text);
    }
    let git = "git init -q && git remote add origin git@127.0.0.1:someone/fork.git \
               && git remote add upstream https://127.0.0.1/example/provider";
    Run::of(shell.command("sh").args(["-c", git])).ends(0, &[]);
    shell
        .undraft("init")
        .ends(0, &["Wrote .github/undraft.yaml"]);
    assert_eq!((shell.read(PATH), shell.sim.writes().len()), (policy, 0));
}

#[test]
fn what_it_writes_passes_verify_and_is_never_overwritten() {
    let shell = with_releases();
    shell.undraft("init example/provider").ends(0, &[]);
    for asset in shell.repository.release("v1.2.0-rc.0").snapshot().assets {
        shell.write(&format!("out/{}", asset.name), asset.content);
    }
    shell
        .undraft(&format!(
            "verify --dir out --tag v1.2.0-rc.0 --policy {PATH}"
        ))
        .ends(0, &["passes"]);
    shell.write(PATH, "# Mine");
    shell
        .undraft("init example/provider")
        .ends(2, &["exists and is left alone"]);
    assert_eq!(shell.read(PATH), "# Mine");
}

#[test]
fn a_project_with_nothing_yet_gets_a_valid_policy() {
    let shell = Shell::new();
    shell.undraft("init").ends(0, &["found no release"]);
    shell.undraft("policy check").ends(0, &[]);
}

#[test]
fn every_example_is_a_valid_policy() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../policies/examples");
    for name in ["openstack", "cluster-api", "ghcr", "charts"] {
        let text = std::fs::read_to_string(examples.join(name).with_extension("yaml")).unwrap();
        assert_eq!(
            Policy::parse(&text).err().map(|error| error.message),
            None,
            "{name}"
        );
    }
}

mod corpus {
    use undraft_scenarios::corpus;

    use super::{PATH, Shell, provider};

    #[test]
    #[ignore = "needs the corpus"]
    fn each_good_release_passes_the_policy_that_it_gives() {
        let folders = corpus("releases")
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let good: Vec<_> = folders
            .filter(|folder| !folder.ends_with("azure-v1.13.5-openshift"))
            .collect();
        assert!(good.len() >= 20);
        for folder in good {
            let shell = Shell::new();
            shell.without_list_lag();
            let expected: serde_json::Value =
                serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap())
                    .unwrap();
            let tag = expected["tag"].as_str().unwrap();
            for image in expected["images"].as_array().unwrap() {
                shell.sim.push_image(image.as_str().unwrap());
            }
            shell.repository.push_tag(tag, "main");
            shell
                .repository
                .create_draft(tag)
                .upload_all(&provider::files_in(&folder).unwrap())
                .publish();

            shell.undraft("init example/provider").ends(0, &[]);
            assert!(
                shell
                    .read(PATH)
                    .contains("    platforms: [linux/amd64, linux/arm64]"),
                "{}",
                folder.display()
            );
            std::os::unix::fs::symlink(&folder, shell.path("out")).unwrap();
            shell
                .undraft(&format!("verify --dir out --tag {tag} --policy {PATH}"))
                .ends(0, &["passes"]);
        }
    }
}
