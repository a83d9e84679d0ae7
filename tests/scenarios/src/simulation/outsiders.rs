//! Strangers and neighbours, who must not be able to stall the release.

use fastrand::Rng;
use undraft_sim::{APP_LOGIN, Fault, Matching, Meaning, Origin, Repeat, Repository, Sim};

use super::{
    project::{Project, TAG},
    wording,
};
use crate::{provider, seconds};

const STRANGER: &str = "stranger";
const FLOOD: u32 = 25;
/// Twenty an hour are promised, and a flood is shorter than that.
const MOST_REPLIES: usize = 20;

pub(super) fn heckle(project: &mut Project) {
    let text = wording::STRANGERS[project.random.usize(..wording::STRANGERS.len())];
    project.note(&format!("a stranger writes {text:?}"));
    project.thread.by(STRANGER).say(Meaning::Nothing, TAG, text);
}

/// Once the bot has asked for the image again, there is a stranger's new command each time that the bot looks for comments.
pub(super) fn flood(project: &mut Project) {
    project.note("a stranger begins to flood");
    let issue = project
        .story
        .repository
        .by(STRANGER)
        .open_issue("Hello", "");
    project.flooded = Some(issue.number());
    let number = issue.number();
    let random = project.random.fork();
    // Any earlier, and it could be over while the bot still believes its last miss.
    let image = Matching::path("/v2/example/controller/manifests/");
    project.story.sim.before(image, move |sim| {
        comment_before_each_list(sim, number, random, FLOOD);
    });
}

fn comment_before_each_list(sim: &Sim, issue: u64, mut random: Rng, count: u32) {
    let repository = sim.repository(provider::REPOSITORY);
    if count == 0 || repository.is_published(TAG) {
        return;
    }
    let list = format!("/repositories/{}/issues/comments$", repository.id());
    sim.before(Matching::request("GET", &list), move |sim| {
        let text = wording::STRANGERS[random.usize(..wording::STRANGERS.len())];
        let place = sim.repository(provider::REPOSITORY).issue(issue);
        place.by(STRANGER).say(Meaning::Nothing, TAG, text);
        comment_before_each_list(sim, issue, random, count - 1);
    });
}

/// The flood is endless for all that the bot knows, so it must not have outlasted it to publish.
pub(super) fn judge_the_flood(project: &mut Project) {
    let Some(issue) = project.flooded else {
        return;
    };
    let comments = project.story.repository.issue(issue).comments();
    let count = |login| comments.iter().filter(|it| it.author == login).count();
    if count(STRANGER) == FLOOD as usize {
        project.fail("it was published only when the stranger had stopped");
    }
    if count(APP_LOGIN) > MOST_REPLIES {
        project.fail("the replies to a stranger are not bounded");
    }
}

/// Other repositories begin releases whose downloads or images hang, or get 429 from the host that ours uses too.
pub(super) fn add_neighbours(project: &mut Project) {
    let sim = project.story.sim.clone();
    let owner = ["example", "neighbour"][project.random.usize(..2)];
    let trouble = project.random.u8(..3);
    let count = if trouble == 0 { 2 } else { 1 };
    for index in 0..count {
        let neighbour = sim.add_repository(&format!("{owner}/other-{index}"));
        neighbour.set_policy("");
        project.story.wait(seconds(1));
        fill_a_draft(&neighbour);
        project.neighbours.push(neighbour);
    }
    // The list must show that draft, or the bot makes a second one and hangs before it can tidy up.
    project.story.wait(seconds(4));

    let images = Matching::path("/v2/neighbour/").on(Origin::Registry("registry.k8s.io".into()));
    for neighbour in project.neighbours.clone() {
        let downloads = format!("/repositories/{}/releases/assets/", neighbour.id());
        let (fault, matching) = match trouble {
            0 => (Fault::Hang, Matching::request("GET", &downloads)),
            1 => (Fault::Hang, images.clone()),
            _ => (Fault::RegistryLimit, images.clone()),
        };
        project.note(&format!(
            "{} meets {fault:?} at {matching:?}",
            neighbour.full_name()
        ));
        sim.inject(fault, matching, Repeat::UntilCleared);
        neighbour.push_tag("v9.0.0", "main");
    }
    project.story.wait(seconds(5));
}

fn fill_a_draft(neighbour: &Repository) {
    let image = format!("registry.k8s.io/neighbour/r{}:v9.0.0", neighbour.id());
    let draft = neighbour.create_draft("v9.0.0");
    draft.upload(
        "infrastructure-components.yaml",
        provider::components(&image),
    );
    draft.upload("metadata.yaml", provider::metadata("v9.0.0"));
}
