//! `verify OWNER/REPO`, against the simulator.

use std::{fs, time::Duration};

use undraft_policies::Report;
use undraft_sim::{MAINTAINER, ReleaseHandle, Repository, Sim};

use crate::workspace::{Run, Workspace};

const NONE: [&str; 0] = [];

struct Pond {
    sim: Sim,
    repository: Repository,
    workspace: Workspace,
}

impl Pond {
    fn new() -> Self {
        let sim = Sim::start();
        let repository = sim.add_repository("frogs/pond");
        repository.set_policy("build: {quiet_period: 0s}");
        Self { sim, repository, workspace: Workspace::new() }
    }

    fn draft(&self, tag: &str) -> ReleaseHandle {
        self.workspace.release("out", &image(tag));
        self.repository.push_tag(tag, "main");
        let draft = self.repository.create_draft(tag);
        for name in ["metadata.yaml", "infrastructure-components.yaml"] {
            draft.upload(name, fs::read(self.workspace.path("out").join(name)).unwrap());
        }
        draft
    }

    fn verify(&self, arguments: &str) -> Run {
        // A new draft is listed only after a while.
        self.sim.advance(Duration::from_mins(1));
        let line = format!("verify {arguments} --format json --mirror ghcr.io={}", self.sim.registry_url("ghcr.io"));
        let mut command = self.workspace.command(env!("CARGO_BIN_EXE_undraft"));
        command.env("GITHUB_API_URL", self.sim.api_url()).env("GITHUB_TOKEN", self.sim.user_token(MAINTAINER));
        Run::of(command.args(line.split_whitespace()))
    }

    fn findings(&self, arguments: &str) -> Vec<String> {
        let run = self.verify(&format!("frogs/pond --tag v1.2.0 {arguments}"));
        let report: Report = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("no report: {}", run.stderr));
        report.findings().map(|finding| finding.code.clone()).collect()
    }
}

fn image(tag: &str) -> String {
    format!("ghcr.io/frogs/controller:{tag}")
}

#[test]
fn a_draft_is_compared_with_the_previous_release() {
    let pond = Pond::new();
    pond.draft("v1.1.0").upload("pondctl", "binary").publish();
    pond.draft("v1.2.0");
    assert_eq!(pond.findings(""), ["images.missing", "upgrade.asset-removed"]);
    assert_eq!(pond.findings("--offline"), ["upgrade.asset-removed"]);

    pond.sim.push_image(&image("v1.2.0"));
    pond.workspace.release("v1.1.0", &image("v1.1.0"));
    assert_eq!(pond.findings("--previous v1.1.0"), NONE);
}

#[test]
fn what_is_not_there_is_told_apart() {
    let pond = Pond::new();
    for (arguments, complaint) in
        [("frogs/lake --tag v1.2.0", "does not exist"), ("frogs/pond --tag v1.2.0", "has no tag")]
    {
        let run = pond.verify(arguments);
        assert!(run.code == 2 && run.stderr.contains(complaint), "{}", run.stderr);
    }
    pond.repository.push_tag("v1.2.0", "main");
    assert_eq!(pond.findings(""), ["assets.no-draft"]);
}

#[test]
fn the_repositorys_policy_applies_unless_another_is_given() {
    let pond = Pond::new();
    pond.draft("v1.2.0");
    pond.repository.set_policy("pubish: auto");
    assert!(pond.verify("frogs/pond --tag v1.2.0").stderr.contains(".github/undraft.yaml:1:1"));
    pond.workspace.write("policy.yaml", "build: {quiet_period: 0s, checks: [e2e]}");
    assert_eq!(pond.findings("--offline --policy policy.yaml"), ["build.check-pending"]);
    pond.repository.set_status("v1.2.0", "e2e", "success");
    assert_eq!(pond.findings("--offline --policy policy.yaml"), NONE);
}

#[test]
fn a_companion_is_awaited_and_a_cycle_is_reported() {
    let pond = Pond::new();
    pond.draft("v1.2.0");
    pond.sim.push_image(&image("v1.2.0"));
    pond.repository.set_policy("build: {quiet_period: 0s}\ncompanions: [{repository: frogs/lily, tag: v2.0.0}]");
    let lily = pond.sim.add_repository("frogs/lily");
    lily.push_tag("v2.0.0", "main");
    let draft = lily.create_draft("v2.0.0");
    assert_eq!(pond.findings(""), ["companions.unpublished"]);

    lily.set_policy("companions: [{repository: Frogs/Pond, tag: v1.2.0}]");
    assert_eq!(pond.findings(""), ["companions.cycle"]);
    draft.publish();
    assert_eq!(pond.findings(""), NONE);
}
