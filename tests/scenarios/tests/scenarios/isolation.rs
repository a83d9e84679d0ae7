//! One repository's trouble never delays another's release.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use undraft::{Bot, Clock, Config};
use undraft_scenarios::{
    Deployment, Story, minutes,
    provider::{self, POLICY, image},
    seconds,
};
use undraft_sim::{Fault, Matching, Moment, Repeat, Repository};

const TAG: &str = "v1.0.0";

/// The story's repository, which is about to meet trouble, and another owner's.
fn neighbours() -> (Story, Repository) {
    let mut story = Story::new(POLICY);
    let neighbour = story.sim.add_repository("neighbour/provider");
    neighbour.set_policy(POLICY);
    story.wait(seconds(5));
    story.sim.push_image(&image(TAG));
    (story, neighbour)
}

fn requests_of(repository: &Repository) -> Matching {
    Matching::path(&format!("/repositories/{}/", repository.id()))
}

#[track_caller]
fn only_the_neighbour_releases(story: &mut Story, neighbour: &Repository) {
    provider::tag_and_build(&story.repository, TAG);
    provider::tag_and_build(neighbour, TAG);
    story.wait(seconds(5));
    assert!(neighbour.is_published(TAG) && !story.repository.is_published(TAG));
}

#[test]
fn errors_and_rate_limits_stay_with_their_repository() {
    for fault in [Fault::ErrorBefore, Fault::PrimaryLimit] {
        let (mut story, neighbour) = neighbours();
        story
            .sim
            .inject(fault, requests_of(&story.repository), Repeat::UntilCleared);
        only_the_neighbour_releases(&mut story, &neighbour);
        story.sim.clear_faults();
        story.published_within(TAG, minutes(11));
    }
}

#[test]
fn a_damaged_row_stays_with_its_repository() {
    let (mut story, neighbour) = neighbours();
    story.query(&format!(
        "UPDATE repositories SET ledger = '!' || ledger WHERE id = {}",
        story.repository.id()
    ));
    only_the_neighbour_releases(&mut story, &neighbour);
    let troubles = story.query("SELECT trouble FROM repositories WHERE trouble IS NOT NULL");
    assert!(
        matches!(&troubles[..], [trouble] if trouble.contains("does not parse")),
        "{troubles:?}"
    );

    story.query("UPDATE repositories SET ledger = LTRIM(ledger, '!')");
    story.published_within(TAG, minutes(1));
}

#[test]
fn a_panic_ends_only_its_own_pass() {
    let (mut story, neighbour) = neighbours();
    provider::tag_and_build(&story.repository, TAG);
    provider::tag_and_build(&neighbour, TAG);
    story.restart();

    // The clock is the one piece of foreign code that a pass calls.
    let (is_armed, sim) = (Arc::new(AtomicBool::new(false)), story.sim.clone());
    let trigger = is_armed.clone();
    story.sim.before(requests_of(&story.repository), move |_| {
        trigger.store(true, Ordering::SeqCst)
    });
    let clock = Clock::new(move || {
        assert!(!is_armed.swap(false, Ordering::SeqCst), "a bug");
        sim.now()
    });
    story.sim.advance(minutes(5));
    let config = Config::load(Some(&story.folder().join("undraft.toml"))).unwrap();
    story.block_on(async {
        Bot::start(config, clock)
            .await
            .unwrap()
            .work()
            .await
            .unwrap()
    });

    assert_eq!(
        (
            story.repository.releases().len(),
            neighbour.releases().len()
        ),
        (0, 1)
    );
    assert!(
        story
            .query("SELECT COALESCE(trouble, '') FROM repositories")
            .concat()
            .contains("panicked")
    );
    story.published_within(TAG, seconds(15));
}

#[test]
fn a_request_that_hangs_holds_up_only_its_own_repository() {
    let deployment = Deployment::default();
    let neighbour = deployment.sim.add_repository("neighbour/provider");
    neighbour.set_policy(POLICY);
    let server = deployment.start();
    deployment.await_adoption(&server);
    deployment.sim.push_image(&image(TAG));

    let _unanswered = deployment.sim.tripwire(1, Moment::BeforeApplying);
    provider::tag_and_build(&deployment.repository, TAG);
    deployment.serve_until(&server, "the first write hangs", || {
        !deployment.sim.writes().is_empty()
    });
    provider::tag_and_build(&neighbour, TAG);
    deployment.serve_until(&server, "the neighbour is published", || {
        neighbour.is_published(TAG)
    });
    assert!(
        !server.log().contains("the pass stopped"),
        "the neighbour waited for the timeout"
    );
}

#[test]
fn a_registrys_rate_limit_stays_with_the_repository_that_met_it() {
    let (mut story, neighbour) = neighbours();
    let limited = Matching::path("/manifests/v2.0.0");
    story
        .sim
        .inject(Fault::RegistryLimit, limited, Repeat::UntilCleared);
    provider::tag_and_build(&story.repository, "v2.0.0");
    story.held("v2.0.0", seconds(1), "429");

    provider::tag_and_build(&neighbour, TAG);
    story.wait(seconds(5));
    assert!(neighbour.is_published(TAG));
    story.sim.clear_faults();
    story.sim.push_image(&image("v2.0.0"));
    story.published_within("v2.0.0", minutes(1));
}

/// Has `count` repositories of one owner each wait for a request to `path`, which hangs.
/// The example provider is published before the first of those has been given up.
#[track_caller]
fn releases_beside(owner: &str, count: usize, path: &str, begin: impl Fn(&Repository)) {
    let deployment = Deployment::default();
    let sim = &deployment.sim;
    sim.set_switches(|switches| switches.list_lag = seconds(0));
    let stuck: Vec<_> = (0..count)
        .map(|index| sim.add_repository(&format!("{owner}/stuck-{index}")))
        .collect();
    for repository in &stuck {
        repository.set_policy("");
    }
    let server = deployment.start();
    deployment.await_adoption(&server);
    for repository in &stuck {
        let hanging = format!("/repositories/{}/{path}", repository.id());
        sim.inject(Fault::Hang, Matching::path(&hanging), Repeat::Once);
        begin(repository);
    }
    let hung = || sim.requests().iter().filter(|it| it.status == 0).count();
    deployment.serve_until(&server, "the neighbours hang", || hung() == count);

    sim.push_image(&image(TAG));
    provider::tag_and_build(&deployment.repository, TAG);
    deployment.serve_until(&server, "the release is published", || {
        deployment.repository.is_published(TAG)
    });
    let waiting = deployment.query(
        "SELECT about FROM repositories WHERE claimed_by IS NOT NULL AND about LIKE '%stuck%'",
    );
    assert_eq!(waiting.len(), count, "it waited for a timeout");
}

fn draft_by_hand(repository: &Repository) {
    // A version of its own, so that nothing is known about its files and its image.
    let tag = format!("v2.0.{}", repository.id() % 1000);
    repository
        .create_draft(&tag)
        .upload_all(&provider::files(&tag));
    repository.push_tag(&tag, "main");
}

#[test]
fn downloads_that_hang_hold_up_no_other_repository() {
    releases_beside("slow", 2, "releases/assets/", draft_by_hand);
}

#[test]
fn passes_that_hang_on_every_worker_hold_up_no_sibling() {
    releases_beside("example", 16, "", |repository| {
        repository.create_branch("topic", "main");
    });
}
