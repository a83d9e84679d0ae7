//! A release is promoted with all that the previous one was.

use undraft_scenarios::{
    Setup, Story, minutes,
    promoter::{self, GRANT, IMAGES, MANIFEST, Promoter},
    provider, seconds,
};

const TAG: &str = "v1.0.0";
const STAGING: &str = "us-central1-docker.pkg.dev/k8s-staging-images/example";
const WHOLE: [&str; 4] = [
    "charts/example:1.0.0",
    "controller:v1.0.0",
    "tool:v1.0.0",
    "tool:v1.0.0-debug",
];

/// The previous version promoted a chart and a tool too, and an older one an `-amd64` image.
fn tagged(config: &str) -> (Story, Promoter) {
    let mut story = Story::with(Setup {
        config: config.into(),
        registries: vec!["us-central1-docker.pkg.dev".into()],
        ..Setup::default()
    });
    let promoter = Promoter::new(&story.sim, provider::IMAGE).with_app();
    let entry = |digit: &str, tag| format!("    \"sha256:{}\": [\"{tag}\"]\n", digit.repeat(64));
    let images = [
        "- name: charts/example\n  dmap:\n".into(),
        entry("1", "0.9.0"),
        "- name: controller\n  dmap:\n".into(),
        "    \"sha256:123\": [\"v0.8.0\"]\n".into(),
        entry("2", "v0.9.0"),
        "- name: controller-amd64\n  dmap:\n".into(),
        entry("3", "v0.8.0"),
        "- name: tool\n  dmap:\n".into(),
        entry("4", "v0.9.0"),
        entry("5", "v0.9.0-debug"),
    ];
    let manifest = promoter.repository.file("main", MANIFEST).unwrap();
    let manifest = manifest.replace("gcr.io/k8s-staging-example", STAGING);
    let files = [(IMAGES, images.concat()), (MANIFEST, manifest)];
    promoter.repository.commit("main", &files);
    story.adopt(&[provider::POLICY, promoter::POLICY].concat());
    story.tag_and_build(TAG);
    (story, promoter)
}

fn build(story: &Story, images: &[&str]) -> Vec<String> {
    let push = |image| story.sim.push_image(&format!("{STAGING}/{image}")).digest;
    images.iter().map(push).collect()
}

fn copy(story: &Story, images: &[&str]) {
    for image in images {
        let destination = format!("registry.k8s.io/example/{image}");
        let source = format!("{STAGING}/{image}");
        story.sim.copy_image(&source, &destination);
        story.sim.sign_image(&destination);
    }
}

#[test]
fn the_change_has_every_member_and_nothing_else() {
    let (mut story, promoter) = tagged(GRANT);
    let stray = build(&story, &["controller-amd64:v1.0.0"]);
    story.wait(minutes(5));
    let mut digests = build(&story, &WHOLE[..3]);
    story.held(TAG, minutes(5), "tool:v1.0.0-debug` yet");
    assert!(promoter.repository.pull_requests().is_empty());
    assert!(story.status(TAG).contains("`sha256:123` is not a digest"));

    digests.extend(build(&story, &WHOLE[3..]));
    story.wait(seconds(15));
    promoter.pull().merge();
    let merged = promoter.images_yaml();
    assert!(digests.iter().all(|digest| merged.contains(digest)));
    assert!(!merged.contains(&stray[0]));

    copy(&story, &WHOLE[1..]);
    story.held(TAG, minutes(5), "has not copied");
    copy(&story, &WHOLE[..1]);
    story.published_within(TAG, seconds(15));
}

#[test]
fn kpromo_is_told_the_same_set() {
    let (mut story, _promoter) = tagged("");
    let digests = build(&story, &WHOLE);
    story.held(TAG, minutes(1), "nobody has proposed");
    let status = story.status(TAG);
    let command = status.split("kpromo pr ").nth(1).unwrap();
    let command = command.split("```").next().unwrap();
    let words: Vec<_> = command.split_whitespace().collect();
    let values = |flag: &str| -> Vec<&str> {
        let pairs = words.windows(2).filter(|pair| pair[0] == flag);
        pairs.map(|pair| pair[1]).collect()
    };
    assert_eq!(values("--staging-repo"), [STAGING]);
    assert_eq!(values("--tag"), ["v1.0.0", "v1.0.0-debug", "1.0.0"]);
    assert_eq!(values("--image"), ["charts/example", "controller", "tool"]);
    let mut digests = digests;
    digests.sort();
    assert_eq!(values("--digests"), digests);
}

#[test]
fn a_member_that_is_never_built_becomes_a_doubt() {
    let (mut story, promoter) = tagged(GRANT);
    build(&story, &WHOLE[1..]);
    story.held(TAG, minutes(55), "charts/example:1.0.0` yet");
    story.wait(minutes(6));
    promoter.pull().merge();
    copy(&story, &WHOLE[1..]);
    story.held(
        TAG,
        minutes(5),
        "`charts/example` was promoted with `v0.9.0`",
    );
    story.say(&story.checklist(TAG), "/release approve");
    story.published_within(TAG, seconds(15));
}

#[test]
fn a_persons_promotion_that_leaves_a_member_out_is_a_doubt_until_it_is_added() {
    let (mut story, promoter) = tagged("");
    let digests = build(&story, &WHOLE);
    story.wait(minutes(1));
    let promote = |index: usize| {
        let (name, tag) = WHOLE[index].split_once(':').unwrap();
        let start = format!("- name: {name}\n  dmap:\n");
        let longer = format!("{start}    \"{}\": [\"{tag}\"]\n", digests[index]);
        let text = promoter.images_yaml().replace(&start, &longer);
        promoter.repository.commit("main", &[(IMAGES, text)]);
    };
    (1..4).for_each(promote);
    copy(&story, &WHOLE[1..]);
    story.held(TAG, minutes(5), "The promotion left out");

    promote(0);
    copy(&story, &WHOLE[..1]);
    story.published_within(TAG, minutes(2));
}
