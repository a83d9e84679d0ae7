//! A small infrastructure provider, as its release files and workflows.

use std::path::Path;

use undraft_sim::{Access, Repository, Sim};

pub const REPOSITORY: &str = "example/provider";
pub const IMAGE: &str = "registry.k8s.io/example/controller";
pub const OWNERS: &str = "approvers: [maintainer]\nreviewers: [reviewer]\n";

/// Has the bot copy the files from the workflow's artifact.
pub const POLICY: &str = "build: {workflow: release.yaml, artifacts: [release-assets]}\n";

pub type Files = Vec<(String, Vec<u8>)>;

pub fn image(tag: &str) -> String {
    format!("{IMAGE}:{tag}")
}

pub fn files(tag: &str) -> Files {
    vec![
        (
            "infrastructure-components.yaml".into(),
            components(&image(tag)).into(),
        ),
        ("metadata.yaml".into(), metadata(tag).into()),
    ]
}

/// Tags the head of `main`, and finishes the workflow with the provider's files as its artifact.
pub fn tag_and_build(repository: &Repository, tag: &str) {
    repository.push_tag(tag, "main");
    repository
        .start_run("release.yaml", tag)
        .add_artifact("release-assets", &files(tag))
        .succeed();
}

/// The files of a folder, without the corpus's own description of it.
pub fn files_in(folder: &Path) -> std::io::Result<Files> {
    let mut files = Files::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.path().is_file() && name != "expected.json" && !name.starts_with('.') {
            files.push((name, std::fs::read(entry.path())?));
        }
    }
    files.sort();
    Ok(files)
}

/// Lists every series of the tag's major version up to its own.
pub fn metadata(tag: &str) -> String {
    let (major, minor) = tag
        .parse::<undraft_policies::Tag>()
        .expect("a release tag")
        .series();
    let series = (0..=minor)
        .rev()
        .map(|minor| format!("  - {{major: {major}, minor: {minor}, contract: v1beta1}}\n"));
    series.fold(
        "apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3\nkind: Metadata\nreleaseSeries:\n".into(),
        |text, line| text + &line,
    )
}

pub fn components(image: &str) -> String {
    format!(
        "\
apiVersion: v1
kind: Namespace
metadata:
  name: example-system
  labels: {{cluster.x-k8s.io/provider: infrastructure-example}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: example-controller-manager
  namespace: example-system
  labels: {{cluster.x-k8s.io/provider: infrastructure-example}}
spec:
  selector:
    matchLabels: {{control-plane: controller-manager}}
  template:
    metadata:
      labels: {{control-plane: controller-manager}}
    spec:
      containers:
        - name: manager
          image: {image}
"
    )
}

/// Lets the App write workflows, and commits the one that it dispatches. Returns that commit.
pub fn prepare_for_tag_last(sim: &Sim) -> String {
    sim.installation("example")
        .grant("workflows", Access::Write);
    let workflow = (".github/workflows/release.yaml", DISPATCHED_WORKFLOW);
    sim.repository(REPOSITORY).commit("main", &[workflow])
}

/// The assets workflow of a tag-last project.
const DISPATCHED_WORKFLOW: &str = "\
on:
  workflow_dispatch:
    inputs:
      tag: {required: true}
jobs: {}
";
