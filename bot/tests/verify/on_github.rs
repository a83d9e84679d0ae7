//! `verify OWNER/REPO`, against the simulator.

use undraft_policies::Report;
use undraft_sim::{Fault, MAINTAINER, Matching, Origin, Repeat, Repository};

use crate::world::{World, image};

const NONE: [&str; 0] = [];
const VERIFY: &str = "verify frogs/pond --tag v1.2.0 --format json";

/// As a maintainer, who sees drafts.
fn pond() -> (World, Repository) {
    let mut world = World::new();
    let repository = world.sim.add_repository("frogs/pond");
    world.token = world.sim.user_token(MAINTAINER);
    repository.set_policy("build: {quiet_period: 0s}");
    (world, repository)
}

fn findings(world: &World, arguments: &str) -> Vec<String> {
    let run = world.undraft(&format!("{VERIFY} {arguments}"));
    let report: Report =
        serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("no report: {}", run.stderr));
    report
        .findings()
        .map(|finding| finding.code.clone())
        .collect()
}

#[test]
fn a_draft_is_compared_with_the_previous_release() {
    let (world, repository) = pond();
    world
        .draft(&repository, "v1.1.0")
        .upload("pondctl", "binary")
        .publish();
    world.draft(&repository, "v1.2.0");
    world.sim.delete_image(&image("v1.2.0"));
    assert_eq!(
        findings(&world, ""),
        ["images.missing", "upgrade.asset-removed"]
    );
    assert_eq!(findings(&world, "--offline"), ["upgrade.asset-removed"]);

    world.sim.push_image(&image("v1.2.0"));
    world.workspace.release("v1.1.0", &image("v1.1.0"));
    assert_eq!(
        findings(&world, "--previous v1.1.0"),
        ["upgrade.contract-changed"]
    );
}

#[test]
fn what_is_not_there_is_told_apart() {
    let (world, repository) = pond();
    for (arguments, complaint) in [
        ("frogs/lake --tag v1.2.0", "does not exist"),
        ("frogs/pond --tag v1.2.0", "has no tag"),
    ] {
        let run = world.undraft(&format!("verify {arguments}"));
        assert!(
            run.code == 2 && run.stderr.contains(complaint),
            "{}",
            run.stderr
        );
    }
    repository.push_tag("v1.2.0", "main");
    assert_eq!(findings(&world, ""), ["assets.no-draft"]);
}

#[test]
fn the_repositorys_policy_applies_unless_another_is_given() {
    let (world, repository) = pond();
    world.draft(&repository, "v1.2.0");
    repository.set_policy("pubish: auto");
    assert!(
        world
            .undraft(VERIFY)
            .stderr
            .contains(".github/undraft.yaml:1:1")
    );
    world
        .workspace
        .write("policy.yaml", "build: {quiet_period: 0s, checks: [e2e]}");
    assert_eq!(
        findings(&world, "--offline --policy policy.yaml"),
        ["build.check-pending"]
    );
    repository.set_status("v1.2.0", "e2e", "success");
    assert_eq!(findings(&world, "--offline --policy policy.yaml"), NONE);
}

#[test]
fn a_companion_is_awaited_and_a_cycle_is_reported() {
    let (world, repository) = pond();
    world.draft(&repository, "v1.2.0");
    repository.set_policy(
        "build: {quiet_period: 0s}\ncompanions: [{repository: frogs/lily, tag: v2.0.0}]",
    );
    let lily = world.sim.add_repository("frogs/lily");
    lily.push_tag("v2.0.0", "main");
    let draft = lily.create_draft("v2.0.0");
    assert_eq!(findings(&world, ""), ["companions.unpublished"]);

    lily.set_policy("companions: [{repository: Frogs/Pond, tag: v1.2.0}]");
    assert_eq!(findings(&world, ""), ["companions.cycle"]);
    draft.publish();
    assert_eq!(findings(&world, ""), NONE);
}

#[test]
fn an_outage_is_not_ready() {
    let (world, repository) = pond();
    world.draft(&repository, "v1.2.0").publish();
    world.sim.inject(
        Fault::Outage,
        Matching::any().on(Origin::Api),
        Repeat::UntilCleared,
    );
    for command in [
        VERIFY,
        "bundle frogs/pond --tag v1.2.0 --name pond --namespace pond",
    ] {
        let run = world.undraft(command);
        assert_eq!((run.code, run.stdout.as_str()), (3, ""), "{}", run.stderr);
    }
}
