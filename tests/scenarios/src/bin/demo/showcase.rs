//! The dashboard, left running over releases in several states.

use anstream::println;
use tokio::net::TcpListener;
use undraft_scenarios::{
    Setup, Story, minutes,
    promoter::{self, Promoter},
    provider::{self, POLICY},
    seconds,
};
use undraft_sim::Repository;

/// Each version, and how many minutes its promotion waited for a review.
const PAST: [(&str, u64); 4] = [
    ("v1.0.0", 95),
    ("v1.0.1", 20),
    ("v1.1.0", 180),
    ("v1.1.1", 45),
];

/// Returns at Ctrl-C.
pub(crate) fn run() -> anyhow::Result<()> {
    println!("\nFilling the dashboard with releases…");
    let mut story = Story::with(Setup {
        config: promoter::GRANT.into(),
        ..Setup::default()
    });
    story.checks_at_end = false;
    fill(&mut story);

    let router = story.bot().router();
    let (address, serving) = story.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let serve = async {
            tokio::select! {
                result = axum::serve(listener, router).into_future() => result,
                result = tokio::signal::ctrl_c() => result,
            }
        };
        anyhow::Ok((address, tokio::spawn(serve)))
    })?;
    println!("The dashboard is at http://{address}/ until you press Ctrl-C.");
    while !serving.is_finished() {
        story.block_on(async { tokio::time::sleep(seconds(1)).await });
        story.wait(seconds(1));
        story.sim.take_requests();
    }
    Ok(story.block_on(serving)??)
}

fn fill(story: &mut Story) {
    let promoter = Promoter::new(&story.sim, provider::IMAGE).with_app();
    story.adopt(&format!("{POLICY}{}", promoter::POLICY));
    for (tag, review) in PAST {
        propose(story, &promoter, tag);
        pass(story, review);
        promoter.pull().label("lgtm").label("approved").merge();
        pass(story, 6);
        promoter.copy_and_sign(tag);
        story.wait(seconds(20));
    }
    // The daily audit comes round.
    pass(story, 24 * 60);
    let [bootstrap, ipam, addon] = ["bootstrap", "ipam", "addon"].map(|kind| {
        let repository = story
            .sim
            .add_repository(&format!("example/{kind}-provider"));
        repository.commit("main", &[("OWNERS", provider::OWNERS)]);
        repository.set_policy(POLICY);
        repository
    });
    propose(story, &promoter, "v1.2.0");
    pass(story, 70);

    build(story, &ipam, "v0.4.2", "v0.4.2");
    pass(story, 15);
    if let Some(checklist) = ipam.issues().first() {
        ipam.issue(checklist.number)
            .by("reviewer")
            .comment("/release hold the upgrade test is red");
    }
    pass(story, 25);
    build(story, &bootstrap, "v0.9.0", "v0.8.0");
    pass(story, 10);
    addon.push_tag("v2.0.0-rc.1", "main");
    addon.start_run("release.yaml", "v2.0.0-rc.1");
    pass(story, 4);
}

/// From the tag to the promotion's pull request.
fn propose(story: &mut Story, promoter: &Promoter, tag: &str) {
    let repository = story.repository.clone();
    build(story, &repository, tag, tag);
    pass(story, 14);
    promoter.build(tag, &repository.sha("main"));
    story.wait(seconds(20));
}

/// Tags and builds a release whose `metadata.yaml` was last updated for `listed`.
fn build(story: &mut Story, repository: &Repository, tag: &str, listed: &str) {
    repository.push_tag(tag, "main");
    let run = repository.start_run("release.yaml", tag);
    pass(story, 8);
    let files = [
        (
            "infrastructure-components.yaml",
            provider::components(&provider::image(tag)),
        ),
        ("metadata.yaml", provider::metadata(listed)),
    ];
    run.add_artifact("release-assets", &files).succeed();
}

fn pass(story: &mut Story, count: u64) {
    story.wait_in_strides(minutes(count), minutes(count) / 2, |_| false);
}
