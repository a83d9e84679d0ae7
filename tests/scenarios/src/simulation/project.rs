//! A project of a randomly drawn kind, which does its own part of a release in a random order.

use fastrand::Rng;
use undraft_sim::{APP_LOGIN, Access, Issue, IssueHandle, Options, Switches};

use crate::{
    Setup, Story,
    promoter::{self, Promoter},
    provider,
};

pub(super) const TAG: &str = "v1.1.0";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// The bot copies the workflow's artifact.
    Artifact,
    /// The workflow makes a draft of its own.
    OwnDraft,
    TagLast,
}

#[expect(
    clippy::struct_excessive_bools,
    reason = "each is a coin that was tossed by itself"
)]
pub(super) struct Project {
    pub(super) story: Story,
    pub(super) random: Rng,
    pub(super) kind: Kind,
    pub(super) promoter: Option<Promoter>,
    /// Where people give commands.
    pub(super) thread: IssueHandle,
    pub(super) commit: String,
    pub(super) files: provider::Files,
    pub(super) is_broken: bool,
    pub(super) needs_approval: bool,
    pub(super) was_approved: bool,
    pub(super) is_held: bool,
    pub(super) may_lose_database: bool,
    /// Somebody did something that a person may have to put right.
    pub(super) was_disturbed: bool,
    has_begun: bool,
    pub(super) diary: Vec<String>,
    pub(super) faults: Vec<String>,
}

impl Project {
    pub(super) fn draw(seed: u64, mut random: Rng) -> Self {
        let options = Options {
            seed,
            switches: Switches::random(seed),
            ..Options::default()
        };
        let mut story = Story::with(Setup {
            options,
            config: promoter::GRANT.into(),
            ..Setup::default()
        });
        story.checks_at_end = false;

        let kind = [Kind::Artifact, Kind::OwnDraft, Kind::TagLast][random.usize(..3)];
        let mut policy = if kind == Kind::OwnDraft {
            "build: {workflow: release.yaml}\n"
        } else {
            provider::POLICY
        }
        .to_owned();
        policy += "assets: {required: [infrastructure-components.yaml, metadata.yaml]}\n";
        if kind == Kind::TagLast {
            story
                .sim
                .installation("example")
                .grant("workflows", Access::Write);
            story.repository.commit(
                "main",
                &[(
                    ".github/workflows/release.yaml",
                    provider::DISPATCHED_WORKFLOW,
                )],
            );
            policy += "flow: tag-last\ntag: {modules: [api]}\n";
        }
        let promoter = random
            .bool()
            .then(|| Promoter::new(&story.sim, provider::IMAGE).with_app());
        policy += if promoter.is_some() {
            promoter::POLICY
        } else {
            ""
        };
        let (needs_approval, is_broken) = (random.u8(..5) == 0, random.u8(..8) == 0);
        policy += if needs_approval {
            "publish: approval\n"
        } else {
            ""
        };
        let mut files = provider::files(TAG);
        if is_broken {
            files[1].1 = provider::metadata("v1.0.0").into();
        }

        story.adopt(&policy);
        story.wait(crate::seconds(30));
        Self {
            thread: story.repository.open_issue("The next version", ""),
            commit: story.repository.sha("main"),
            diary: vec![format!("{kind:?}, broken: {is_broken}, policy: {policy:?}")],
            may_lose_database: random.u8(..4) == 0,
            was_disturbed: needs_approval,
            was_approved: false,
            is_held: false,
            has_begun: false,
            faults: Vec::new(),
            story,
            random,
            kind,
            promoter,
            files,
            is_broken,
            needs_approval,
        }
    }

    /// Takes each step that is open to the project, with this likelihood.
    pub(super) fn work(&mut self, likelihood: f64) {
        let repository = self.story.repository.clone();
        if !std::mem::replace(&mut self.has_begun, true) {
            if self.kind == Kind::TagLast {
                return self.command("start v1.1.0");
            }
            self.note("the tag is pushed");
            repository.push_tag(TAG, "main");
            repository.start_run("release.yaml", TAG);
        }
        // A check that could not be made refuses the start, and the reply says to try again.
        let replies = self.thread.comments();
        let answers = |text: &str| {
            replies
                .iter()
                .filter(|reply| reply.body.contains(text))
                .count()
        };
        if answers("cannot start from")
            == replies
                .iter()
                .filter(|one| one.body == "/release start v1.1.0")
                .count()
            && answers("could not be looked up") > 0
        {
            self.command("start v1.1.0");
        }
        for run in repository.unfinished_runs("release.yaml") {
            if self.random.f64() < likelihood {
                self.note("the workflow finishes");
                match self.kind {
                    Kind::OwnDraft if repository.is_published(TAG) => {}
                    Kind::OwnDraft => {
                        _ = repository
                            .by_workflow()
                            .create_draft(TAG)
                            .upload_all(&self.files)
                    }
                    Kind::Artifact | Kind::TagLast => {
                        _ = run.add_artifact("release-assets", &self.files)
                    }
                }
                run.succeed();
            }
        }
        let is_built = self.kind != Kind::TagLast || !repository.dispatches().is_empty();
        if is_built
            && self.story.sim.image_digest(&provider::image(TAG)).is_none()
            && self.random.f64() < likelihood
        {
            self.move_the_image_on();
        }
    }

    fn move_the_image_on(&mut self) {
        let Some(promoter) = self.promoter.clone() else {
            self.note("the image is pushed");
            self.story.sim.push_image(&provider::image(TAG));
            return;
        };
        if self
            .story
            .sim
            .image_digest(&promoter.staging(TAG))
            .is_none()
        {
            self.note("the staging image is pushed");
            promoter.build(TAG, &self.commit);
        } else if promoter.images_yaml().contains(TAG) {
            self.note("the image is promoted");
            promoter.copy_and_sign(TAG);
        } else if promoter
            .repository
            .pull_requests()
            .last()
            .is_some_and(Issue::is_open)
        {
            self.note("the promotion is merged");
            promoter.pull().merge();
        }
    }

    pub(super) fn command(&mut self, command: &str) {
        self.note(&format!("/release {command}"));
        self.thread.comment(&format!("/release {command}"));
    }

    /// The simulator knows nothing of holds. A lost database forgets one by design, and asks for an approval instead.
    pub(super) fn watch_the_hold(&mut self) {
        let releases = self.story.repository.releases_for(TAG);
        let by_bot = releases
            .iter()
            .any(|release| release.published_by.as_deref() == Some(APP_LOGIN));
        if self.is_held && by_bot && !self.may_lose_database {
            self.is_held = false;
            self.fail("it was published during a hold");
        }
    }

    /// An unpublished good release must have been disturbed, and must say that it waits for a person.
    pub(super) fn require_a_reason(&mut self) {
        let repository = &self.story.repository;
        // With neither a tag nor a draft, a lost database leaves nothing of a release, and users have seen nothing.
        let is_forgotten = self.may_lose_database && repository.tag(TAG).is_none();
        if !self.was_disturbed {
            self.fail("an undisturbed release was not published");
        } else if !is_forgotten && !self.headline().contains("Over to") {
            self.fail("it does not say who has to act");
        }
    }

    pub(super) fn headline(&self) -> String {
        self.story
            .summary(TAG)
            .lines()
            .next()
            .unwrap_or_default()
            .into()
    }

    pub(super) fn note(&mut self, what: &str) {
        self.diary
            .push(format!("{} {what}", self.story.sim.now().strftime("%T")));
    }

    pub(super) fn fail(&mut self, fault: &str) {
        self.faults.push(format!("{fault}: {}", self.headline()));
    }
}
