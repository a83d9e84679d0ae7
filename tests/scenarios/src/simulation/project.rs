//! A project of a randomly drawn kind, which does its own part of a release in a random order.

use fastrand::Rng;
use undraft_sim::{Issue, IssueHandle, Options, Repository, RunHandle, Switches};

use super::{diary::Diary, people::People};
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
    /// Its own people leave it alone, and its image comes last. The time from then to the publication is judged.
    pub(super) is_timed: bool,
    pub(super) withholds_image: bool,
    pub(super) people: People,
    pub(super) neighbours: Vec<Repository>,
    /// The issue that a stranger floods.
    pub(super) flooded: Option<u64>,
    pub(super) may_lose_database: bool,
    /// Somebody did something that a person may have to put right.
    pub(super) was_disturbed: bool,
    pub(super) last_build: Option<RunHandle>,
    has_begun: bool,
    pub(super) diary: Diary,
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
            provider::prepare_for_tag_last(&story.sim);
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
        let is_timed = random.u8(..5) == 0;
        let mut one_in = |odds| !is_timed && random.u8(..odds) == 0;
        let needs_approval = one_in(4);
        let is_broken = one_in(12);
        let has_lost_files = one_in(8);
        let may_lose_database = one_in(4);
        policy += if needs_approval {
            "publish: approval\n"
        } else {
            ""
        };
        let mut files = provider::files(TAG);
        if is_broken {
            files[1].1 = provider::metadata("v1.0.0").into();
        }

        if has_lost_files {
            story.repository.push_tag("v1.0.0", "main");
            story.sim.push_image(&provider::image("v1.0.0"));
            let previous = story.repository.create_draft("v1.0.0");
            previous.upload_all(&provider::files("v1.0.0"));
            previous.upload_all(&[("guide-install.txt", "text"), ("guide-upgrade.txt", "text")]);
            previous.publish();
        }

        story.adopt(&policy);
        story.wait(crate::seconds(30));
        let diary = Diary::default();
        diary.note(
            &story.sim,
            &format!("{kind:?}, timed: {is_timed}, broken: {is_broken}, lost files: {has_lost_files}, policy: {policy:?}"),
        );
        let thread = story.repository.open_issue("The next version", "");
        let courier = story.courier.clone();
        Self {
            people: People::new(
                random.fork(),
                diary.clone(),
                courier,
                thread.number(),
                policy,
            ),
            commit: story.repository.sha("main"),
            was_disturbed: needs_approval || has_lost_files,
            withholds_image: is_timed,
            neighbours: Vec::new(),
            flooded: None,
            last_build: None,
            has_begun: false,
            faults: Vec::new(),
            thread,
            diary,
            may_lose_database,
            story,
            random,
            kind,
            promoter,
            files,
            is_broken,
            is_timed,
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
        // A start takes the head of the branch, which a change of the policy may have moved.
        if self.kind == Kind::TagLast
            && repository.tag(TAG).is_none()
            && let Some(check_run) = self.story.check_run(TAG)
        {
            self.commit = check_run.sha;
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
                self.last_build = Some(run);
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
        if self.withholds_image
            && self
                .promoter
                .as_ref()
                .is_none_or(|it| it.images_yaml().contains(TAG))
        {
            return;
        }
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

    /// An unpublished good release must have been disturbed, and must say that it waits for a person.
    pub(super) fn require_a_reason(&mut self) {
        let repository = &self.story.repository;
        // With neither a tag nor a draft, a lost database leaves nothing of a release, and users have seen nothing.
        let is_forgotten = self.may_lose_database && repository.tag(TAG).is_none();
        // So does a tag that was deleted before the bot could see it.
        let was_never_seen = self.kind != Kind::TagLast
            && repository.tag(TAG).is_none()
            && self.story.check_run(TAG).is_none();
        let people = self.people.state();
        let was_disturbed = self.was_disturbed || people.have_disturbed;
        // Then the status is not about the release's own state.
        let is_excused = is_forgotten || was_never_seen || people.policy_forbids;
        drop(people);
        if !was_disturbed {
            self.fail("an undisturbed release was not published");
        } else if !is_excused && !self.headline().contains("Over to") {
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

    pub(super) fn note(&self, what: &str) {
        self.diary.note(&self.story.sim, what);
    }

    pub(super) fn fail(&mut self, fault: &str) {
        self.faults.push(format!("{fault}: {}", self.headline()));
    }
}
