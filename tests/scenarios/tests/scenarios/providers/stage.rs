//! A project with one release behind it, and the policy that `undraft init` wrote from that.

use std::{fmt::Write, process::Command, time::Duration};

use undraft_scenarios::{Server, Setup, Story, hours, minutes, provider};
use undraft_sim::{MAINTAINER, ReleaseHandle, Repository, RunHandle, Sim};

use super::projects::Project;
use crate::shell::Run;

pub(super) const PLATFORMS: [&str; 5] = [
    "linux/amd64",
    "linux/arm",
    "linux/arm64",
    "linux/ppc64le",
    "linux/s390x",
];
pub(super) const NOTES: &str = "## Fixes\n- Wait for the load balancer before the first machine.\n";

pub(super) struct Stage {
    pub(super) story: Story,
    pub(super) project: Project,
    /// What `undraft init` printed.
    pub(super) init: Run,
    /// kubernetes/k8s.io
    manifests: Repository,
}

impl Stage {
    pub(super) fn new(project: Project) -> Self {
        let (staging_host, _) = project.staging.split_once('/').unwrap();
        let mut story = Story::with(Setup {
            config: format!(
                "[[promotion]]\nrepositories = ['{}']\nprojects = ['{}']\n",
                provider::REPOSITORY,
                project.name
            ),
            registries: vec![staging_host.into()],
            ..Setup::default()
        });
        let sim = &story.sim;
        let mut digests = Vec::new();
        for member in project.promoted(project.previous) {
            digests.push(push(sim, &format!("{}/{member}", project.production())));
        }
        let manifests = add_manifests(sim, &project, &digests);
        // The simulator knows a manifest repository, which needs no policy, by its forks.
        manifests.fork("contributor/k8s.io");
        manifests.install_app();
        release_previous(&story.repository, &project);
        sim.advance(hours(24));

        let init = init(sim, &project);
        story.adopt(&init.stdout);
        Self {
            story,
            project,
            init,
            manifests,
        }
    }

    /// In a few steps, since the polls in between cost time and show nothing new.
    pub(super) fn wait(&mut self, duration: Duration) {
        self.story
            .wait_in_strides(duration, duration / 3, |_| false);
    }

    /// Pushes the tag and those of the modules as `actor`, on a new commit of the release branch.
    pub(super) fn tag_as(&mut self, actor: &Repository) {
        let branch = self.project.branch();
        self.story.repository.commit(&branch, &[("fix.go", "")]);
        push_tags(actor, &self.project, self.project.tag);
        self.story.settle();
    }

    pub(super) fn tag_by_hand(&mut self) -> RunHandle {
        self.tag_as(&self.story.repository.clone());
        self.story
            .repository
            .start_run("release.yaml", self.project.tag)
    }

    /// Merges the notes file, whose run makes the tag.
    pub(super) fn tag_by_notes(&mut self, folder: &str) -> RunHandle {
        let repository = self.story.repository.clone();
        let path = format!("{folder}/{}.md", self.project.tag);
        let pull = repository.propose("Add the notes", "main", &[(path, NOTES)]);
        self.wait(minutes(10));
        pull.merge();
        let run = repository.start_run("release.yaml", "main");
        self.wait(minutes(1));
        self.tag_as(&repository.by_workflow());
        run
    }

    /// The workflow builds for a while, and then makes its draft with the files that `keep` picks.
    pub(super) fn draft(&mut self, notes: &str, keep: impl Fn(&str) -> bool) -> ReleaseHandle {
        self.wait(minutes(8));
        let mut files = self.project.files(self.project.tag);
        files.retain(|(name, _)| keep(name));
        let draft = self
            .story
            .repository
            .by_workflow()
            .create_draft(self.project.tag);
        draft.set_notes(notes).upload_all(&files);
        self.story.settle();
        draft
    }

    /// Builds in staging, as Prow does, what `keep` picks. Each image has a twin for one platform.
    pub(super) fn build_images(&mut self, keep: impl Fn(&str) -> bool) {
        let Project { staging, tag, .. } = self.project;
        for member in self.project.promoted(tag) {
            if keep(&member) {
                push(&self.story.sim, &format!("{staging}/{member}"));
            }
        }
        for image in self.project.images {
            let twin = format!("{staging}/{image}-amd64:{tag}");
            self.story.sim.push_image_for(&twin, &["linux/amd64"]);
        }
        self.wait(minutes(2));
    }

    pub(super) fn is_proposed(&self) -> bool {
        !self.manifests.pull_requests().is_empty()
    }

    /// Merges the bot's pull request, and copies and signs what it lists. Returns that as `NAME:TAG`.
    #[track_caller]
    pub(super) fn promote(&mut self) -> Vec<String> {
        assert!(
            self.is_proposed(),
            "{}",
            self.story.summary(self.project.tag)
        );
        let number = self.manifests.pull_requests()[0].number;
        self.manifests.issue(number).merge();
        self.wait(minutes(5));
        let mut members = Vec::new();
        for (name, tag, digest) in listed(&self.manifests, &self.project) {
            let destination = format!("{}/{name}:{tag}", self.project.production());
            let source = format!("{}/{name}@{digest}", self.project.staging);
            self.story.sim.copy_image(&source, &destination);
            self.story.sim.sign_image(&destination);
            members.push(format!("{name}:{tag}"));
        }
        members
    }

    /// Requires that everything is promoted, and nothing else.
    #[track_caller]
    pub(super) fn promote_all(&mut self) {
        assert_eq!(self.promote(), self.project.promoted(self.project.tag));
    }

    #[track_caller]
    pub(super) fn goes_out_whole(&mut self) {
        let tag = self.project.tag;
        self.story.published_within(tag, minutes(3));
        let release = self.story.repository.release(tag).snapshot();
        assert_eq!(release.assets.len(), self.project.files(tag).len());
        assert!(release.notes.unwrap().lines().eq(NOTES.lines()));
    }

    /// Requires that it is still a draft after some hours, and that its status says `why`.
    #[track_caller]
    pub(super) fn stays_back(&mut self, why: &str) {
        let tag = self.project.tag;
        self.wait(hours(3));
        assert!(!self.story.repository.is_published(tag), "{tag} went out");
        let status = self.story.status(tag);
        assert!(status.contains(why), "no {why:?} in:\n{status}");
    }
}

fn push(sim: &Sim, reference: &str) -> String {
    match reference.rsplit_once(':') {
        Some((name, version)) if name.contains("/charts/") => {
            sim.push_chart(reference, &format!("v{version}"), &[])
        }
        _ => sim.push_cross_compiled_image(reference, &PLATFORMS).digest,
    }
}

pub(super) fn push_tags(actor: &Repository, project: &Project, tag: &str) {
    actor.push_tag(tag, &project.branch());
    for module in project.modules {
        actor.push_lightweight_tag(&format!("{module}/{tag}"), &project.branch());
    }
}

/// Commits the project's files, and publishes the previous release by hand.
pub(super) fn release_previous(repository: &Repository, project: &Project) {
    repository.commit("main", project.tree);
    repository.create_branch(&project.branch(), "main");
    push_tags(repository, project, project.previous);
    let notes = project
        .tree
        .iter()
        .any(|(path, _)| path.contains(project.previous));
    let pushed = if notes { "main" } else { project.previous };
    repository.start_run("release.yaml", pushed).succeed();
    repository
        .create_draft(project.previous)
        .set_notes(NOTES)
        .upload_all(&project.files(project.previous))
        .publish();
    for marker in project.markers {
        repository.push_lightweight_tag(marker, "main");
    }
}

/// Requires that the previous release passes under the policy.
pub(super) fn init(sim: &Sim, project: &Project) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(Server::program());
    command
        .current_dir(folder.path())
        .env_clear()
        .env("HOME", folder.path())
        .env("GITHUB_API_URL", sim.api_url())
        .env("GITHUB_TOKEN", sim.user_token(MAINTAINER))
        .args(["init", provider::REPOSITORY, "--output", "-"]);
    for (host, url) in sim.mirrors() {
        command.args(["--mirror", &format!("{host}={url}")]);
    }
    let passes = format!("{} passes", project.previous);
    Run::of(&mut command).ends(0, &[&passes, "\npublish: auto\n"])
}

pub(super) fn images_path(project: &Project) -> String {
    format!(
        "registry.k8s.io/images/k8s-staging-{}/images.yaml",
        project.name
    )
}

/// Adds kubernetes/k8s.io, where the previous version has these digests.
pub(super) fn add_manifests(sim: &Sim, project: &Project, digests: &[String]) -> Repository {
    let Project { name, staging, .. } = project;
    let mut images = String::new();
    let mut add = |image: &str, tag: &str, digest: &str| {
        writeln!(
            images,
            "- name: {image}\n  dmap:\n    \"{digest}\": [\"{tag}\"]"
        )
        .unwrap();
    };
    for (member, digest) in project.promoted(project.previous).iter().zip(digests) {
        let (image, tag) = member.split_once(':').unwrap();
        add(image, tag, digest);
    }
    // Long ago, each platform's image was promoted too.
    let old_digest = format!("sha256:{}", "0".repeat(64));
    add(
        &format!("{}-amd64", project.images[0]),
        "v0.1.0",
        &old_digest,
    );
    let manifest = format!(
        "registries:\n- name: {staging}\n  src: true\n\
         - name: us-west1-docker.pkg.dev/k8s-artifacts-prod/images/{name}\n"
    );
    let manifest_path =
        format!("registry.k8s.io/manifests/k8s-staging-{name}/promoter-manifest.yaml");
    let repository = sim.add_repository_without_app("kubernetes/k8s.io");
    repository.commit(
        "main",
        &[(images_path(project), images), (manifest_path, manifest)],
    );
    repository
}

/// The name, tag and digest of each entry that `images.yaml` has for the new version.
fn listed(manifests: &Repository, project: &Project) -> Vec<(String, String, String)> {
    let text = manifests.file("main", &images_path(project)).unwrap();
    let mut entries = Vec::new();
    let mut name = "";
    for line in text.lines() {
        name = line.strip_prefix("- name: ").unwrap_or(name);
        if let [_, digest, _, tag, _] = line.split('"').collect::<Vec<_>>()[..]
            && tag.ends_with(&project.tag[1..])
        {
            entries.push((name.into(), tag.into(), digest.into()));
        }
    }
    entries
}
