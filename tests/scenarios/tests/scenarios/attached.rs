//! Binaries, archives and charts in the App.

use undraft_scenarios::{Story, minutes, provider};
use undraft_sim::{Layer, program};

const TAG: &str = "v1.0.0";
const ARCHIVE: &str = "tool-linux-arm64.tar.gz";

/// From GitHub's storage and from registries.
fn downloads(story: &Story) -> usize {
    let requests = story.sim.requests();
    let downloads = requests.iter().filter(|each| each.path.contains("/blobs/"));
    downloads.count()
}

#[test]
fn each_is_downloaded_once_and_holds_the_release_until_it_is_right() {
    let chart = "ghcr.io/example/charts/tool";
    let mut story = Story::new(&format!("draft: adopt\ncharts: [{{name: {chart}}}]"));
    story.sim.push_image(&provider::image(TAG));
    let agent = "ghcr.io/example/agent:v1.0.0";
    let pod = format!("containers:\n- image: {agent}");
    let templates = [("templates/pod.yaml", pod.as_str())];
    story
        .sim
        .push_chart(&format!("{chart}:1.0.0"), TAG, &templates);

    story.repository.push_tag(TAG, "main");
    let archive = |platform| Layer::new().program("tool", program(platform)).bytes();
    let draft = story.repository.create_draft(TAG);
    draft
        .set_notes("- A change")
        .upload_all(&provider::files(TAG));
    draft.upload("tool-linux-amd64", program("linux/amd64"));
    draft.upload(ARCHIVE, archive("linux/amd64"));
    story.held(TAG, minutes(10), "holds `tool` for `linux/amd64`");
    let before = downloads(&story);
    story.wait(minutes(10));
    assert_eq!(downloads(&story), before);

    draft.delete_asset(ARCHIVE);
    draft.upload(ARCHIVE, archive("linux/arm64"));
    story.held(
        TAG,
        minutes(10),
        &format!("The chart `{chart}:1.0.0` runs it"),
    );
    assert_eq!(downloads(&story), before + 1);

    story.sim.push_image(agent);
    story.published_within(TAG, minutes(1));
}
