//! What everybody but the bot does during the release.

use undraft_policies::{
    Facts, ImageReference, Policy, Tag,
    facts::{Asset, Files},
};
use undraft_scenarios::{
    Setup, Story, minutes,
    promoter::{self, Promoter},
    provider, seconds,
};
use undraft_sim::{ClockMode, Options};

use crate::{Flow, narrator::Narrator};

pub(crate) struct Play {
    pub(crate) story: Story,
    narrator: Narrator,
    tag: String,
    files: provider::Files,
    flow: Flow,
    own_images: Vec<ImageReference>,
    /// For a release whose one image lives on registry.k8s.io.
    promoter: Option<Promoter>,
}

impl Play {
    pub(crate) fn new(
        tag: &Tag,
        files: provider::Files,
        previous: Option<&str>,
        flow: Flow,
    ) -> Self {
        let assets = files.iter().map(|(name, bytes)| Asset::new(name, bytes));
        let facts = Facts::new(tag.clone(), Files(assets.collect()));
        let own_images = undraft_policies::own_images(&Policy::default(), &facts);
        let images = undraft_policies::wanted(&Policy::default(), &facts).images;

        let clock = ClockMode::Manual {
            latency: std::time::Duration::from_millis(100),
        };
        let registries = images
            .iter()
            .map(|image| image.registry().to_owned())
            .collect();
        let mut story = Story::with(Setup {
            options: Options {
                clock,
                ..Options::default()
            },
            config: promoter::GRANT.into(),
            registries,
        });
        story.checks_at_end = false;
        for sidecar in images
            .iter()
            .filter(|image| !own_images.contains(image) && image.digest().is_none())
        {
            story.sim.push_image(&sidecar.to_string());
        }
        if let Some(previous) = previous {
            story.released_earlier(previous);
        }

        let tag = tag.to_string();
        let is_promoted = |image: &&ImageReference| {
            own_images.len() == 1
                && image.registry() == "registry.k8s.io"
                && image.tag() == Some(&tag)
        };
        let promoter = own_images
            .iter()
            .find(is_promoted)
            .map(|image| Promoter::new(&story.sim, &image.name()).with_app());
        let mut policy = provider::POLICY.to_owned();
        if promoter.is_some() {
            policy += promoter::POLICY;
        }
        if flow == Flow::TagLast {
            provider::prepare_for_tag_last(&story.sim);
            policy += "flow: tag-last\n";
        }
        story.adopt(&policy);
        let narrator = Narrator::begin(&story, &tag, &policy, previous);
        Self {
            story,
            narrator,
            tag,
            files,
            flow,
            own_images,
            promoter,
        }
    }

    /// Returns whether the release was published.
    pub(crate) fn perform(&mut self) -> bool {
        let (repository, tag) = (self.story.repository.clone(), self.tag.clone());
        let commit = repository.sha("main");
        if self.flow == Flow::TagLast {
            repository
                .open_issue("The next release", "")
                .comment(&format!("/release start {tag}"));
            self.scene("maintainer", &format!("comments /release start {tag}"), 6);
        } else {
            repository.push_tag(&tag, "main");
            repository.start_run("release.yaml", &tag);
            self.scene("maintainer", &format!("pushes the tag {tag}"), 6);
        }
        for run in repository.unfinished_runs("release.yaml") {
            run.add_artifact("release-assets", &self.files).succeed();
        }
        self.scene(
            "workflow",
            &format!("finishes, with {} files in its artifact", self.files.len()),
            12,
        );

        if !repository.is_published(&tag) && !self.is_stopped() {
            self.deliver_images(&commit);
        }
        self.narrator.conclude(&self.story);
        repository.is_published(&tag) && self.story.sim.broken_promises().is_empty()
    }

    fn deliver_images(&mut self, commit: &str) {
        let tag = self.tag.clone();
        let checklist = self.story.checklist(&tag);
        checklist.comment("/release publish");
        self.scene(
            "maintainer",
            "is in a hurry, and comments /release publish",
            1,
        );

        let Some(promoter) = self.promoter.clone() else {
            for image in &self.own_images {
                self.story.sim.push_image(&image.to_string());
            }
            return self.scene("workflow", "pushes the images", 1);
        };
        promoter.build(&tag, commit);
        self.scene("Prow", &format!("pushes {}", promoter.staging(&tag)), 30);
        promoter.pull().label("lgtm").label("approved").merge();
        self.scene("reviewer", "merges the promotion", 5);
        promoter.copy_and_sign(&tag);
        self.scene(
            "promoter",
            "copies the image to registry.k8s.io and signs it",
            1,
        );
    }

    fn is_stopped(&self) -> bool {
        self.story
            .check_run(&self.tag)
            .is_none_or(|check| check.conclusion.is_some())
    }

    /// Tells what somebody has just done and how the bot answers, and lets `lasts` minutes pass.
    fn scene(&mut self, actor: &str, deed: &str, lasts: u64) {
        self.narrator.deed(&self.story, actor, deed);
        let (tag, before) = (self.tag.clone(), self.story.summary(&self.tag));
        self.story
            .wait_until(seconds(70), |story| story.summary(&tag) != before);
        self.story.wait(seconds(4));
        self.narrator.response(&self.story);
        self.story
            .wait_in_strides(minutes(lasts), minutes(1), |_| false);
    }
}
