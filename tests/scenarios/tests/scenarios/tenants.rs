//! Who is served, and who has what the operator gave, when names change hands.

use undraft_scenarios::{
    Setup, Story, minutes,
    promoter::{self, Promoter},
    provider::{self, POLICY, image},
};
use undraft_sim::Repository;

const TAG: &str = "v1.0.0";

fn configured(config: &str) -> Story {
    Story::with(Setup {
        config: config.into(),
        ..Setup::default()
    })
}

/// Adds a repository with this policy, and lets a sweep find it.
fn newcomer(story: &mut Story, name: &str, policy: &str) -> Repository {
    let repository = story.sim.add_repository(name);
    repository.set_policy(policy);
    story.wait(minutes(11));
    repository
}

fn releases(story: &mut Story, repository: &Repository) -> bool {
    story.sim.push_image(&image(TAG));
    provider::tag_and_build(repository, TAG);
    story.wait(minutes(1));
    !repository.releases().is_empty()
}

#[test]
fn with_no_accounts_only_the_apps_owner_is_served() {
    let mut story = configured("github.accounts = []\n");
    story.sim.give_app_to("example");
    story.adopt(POLICY);
    let own = story.repository.clone();
    let stranger = newcomer(&mut story, "stranger/provider", POLICY);
    assert!(releases(&mut story, &own));
    assert!(!releases(&mut story, &stranger));
}

#[test]
fn an_account_stays_served_when_it_is_renamed_and_its_old_name_does_not() {
    let mut story = configured("github.accounts = ['Example']\n");
    story.adopt(POLICY);
    let renamed = story.repository.clone();
    story.sim.rename_account("example", "renamed");
    story.restart();
    let successor = newcomer(&mut story, "example/provider", POLICY);
    assert!(releases(&mut story, &renamed));
    assert!(!releases(&mut story, &successor));
}

#[test]
fn a_name_is_free_again_after_a_start_without_it() {
    let mut story = configured("github.accounts = ['example']\n");
    story.adopt(POLICY);
    story.sim.rename_account("example", "renamed");
    let path = story.folder().join("undraft.toml");
    let config = std::fs::read_to_string(&path).unwrap();
    for accounts in ["['renamed']", "['renamed', 'example']"] {
        std::fs::write(&path, config.replace("['example']", accounts)).unwrap();
        story.restart();
        story.settle();
    }
    let successor = newcomer(&mut story, "example/provider", POLICY);
    assert!(releases(&mut story, &successor));
}

#[test]
fn a_grant_does_not_pass_to_whoever_takes_the_name() {
    let mut story = configured(promoter::GRANT);
    let promoter = Promoter::new(&story.sim, provider::IMAGE).with_app();
    let policy = format!("{POLICY}{}", promoter::POLICY);
    story.adopt(&policy);
    let renamed = story.repository.clone();
    story.sim.rename_account("example", "renamed");
    let successor = newcomer(&mut story, "example/provider", &policy);

    for (repository, tag, pulls) in [(&successor, "v2.0.0", 0), (&renamed, TAG, 1)] {
        provider::tag_and_build(repository, tag);
        promoter.build(tag, &repository.sha("main"));
        story.wait(minutes(5));
        assert_eq!(promoter.repository.pull_requests().len(), pulls, "{tag}");
    }
}
