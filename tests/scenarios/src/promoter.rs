//! The manifest repository, and the promoter that copies what it lists.

use undraft_sim::{IssueHandle, Repository, Sim};

pub const IMAGES: &str = "registry.k8s.io/images/k8s-staging-example/images.yaml";
pub const MANIFEST: &str = "registry.k8s.io/manifests/k8s-staging-example/promoter-manifest.yaml";
const OWNERS: &str = "registry.k8s.io/images/k8s-staging-example/OWNERS";
const STAGING: &str = "gcr.io/k8s-staging-example";

/// The lines of a policy that has the provider's image promoted.
pub const POLICY: &str = "promotion: {project: example}\n";

/// The operator's permission for the provider to write its promotions.
pub const GRANT: &str =
    "[[promotion]]\nrepositories = ['example/provider']\nprojects = ['example']\n";

/// kubernetes/k8s.io, with one earlier version of one image promoted.
#[derive(Clone)]
pub struct Promoter {
    sim: Sim,
    pub repository: Repository,
    /// As `images.yaml` names it.
    image: String,
    production: String,
}

impl Promoter {
    /// `image` is its production name.
    pub fn new(sim: &Sim, image: &str) -> Self {
        let (production, name) = image.rsplit_once('/').expect("an image with a registry");
        let copy = production.replace(
            "registry.k8s.io",
            "us-west1-docker.pkg.dev/k8s-artifacts-prod/images",
        );
        let repository = sim.add_repository_without_app("kubernetes/k8s.io");
        repository.commit(
            "main",
            &[
                (
                    MANIFEST,
                    format!("registries:\n- name: {STAGING}\n  src: true\n- name: {copy}\n"),
                ),
                (
                    IMAGES,
                    format!(
                        "- name: {name}\n  dmap:\n    \"sha256:{}\": [\"v0.0.1\"]\n",
                        "0".repeat(64)
                    ),
                ),
                (OWNERS, "approvers: [promotion-approver]\n".into()),
            ],
        );
        Self {
            sim: sim.clone(),
            repository,
            image: name.into(),
            production: production.into(),
        }
    }

    /// Installs the App on the manifest repository.
    pub fn with_app(self) -> Self {
        // The simulator knows a manifest repository, which needs no policy, by its forks.
        self.repository.fork("contributor/k8s.io");
        self.repository.install_app();
        self
    }

    pub fn staging(&self, tag: &str) -> String {
        format!("{STAGING}/{}:{tag}", self.image)
    }

    /// Builds the image as Prow does, also under a tag that names the commit. Returns the index's digest.
    pub fn build(&self, tag: &str, commit: &str) -> String {
        let digest = self.sim.push_image(&self.staging(tag)).digest;
        self.sim.tag_image(
            &self.staging(tag),
            &format!("v20400504-v0.0.1-12-g{}", &commit[..9]),
        );
        digest
    }

    pub fn images_yaml(&self) -> String {
        self.repository
            .file("main", IMAGES)
            .expect("the project's images.yaml")
    }

    /// A person's own pull request.
    pub fn propose(&self, tag: &str, digest: &str) -> IssueHandle {
        let text = format!("{}    \"{digest}\": [\"{tag}\"]\n", self.images_yaml());
        self.repository.by("contributor").propose(
            &format!("Promote the provider {tag}"),
            "main",
            &[(IMAGES, text)],
        )
    }

    /// The newest pull request.
    pub fn pull(&self) -> IssueHandle {
        self.repository.issue(
            self.repository
                .pull_requests()
                .last()
                .expect("a promotion pull request")
                .number,
        )
    }

    /// Copies by digest what `images.yaml` has for the tag.
    pub fn copy(&self, tag: &str) {
        let text = self.images_yaml();
        let line = text
            .lines()
            .find(|line| line.contains(&format!("\"{tag}\"")))
            .expect("the tag in images.yaml");
        let digest = line.split('"').nth(1).expect("a quoted digest");
        self.sim.copy_image(
            &format!("{STAGING}/{}@{digest}", self.image),
            &self.destination(tag),
        );
    }

    pub fn copy_and_sign(&self, tag: &str) {
        self.copy(tag);
        self.sim.sign_image(&self.destination(tag));
    }

    fn destination(&self, tag: &str) -> String {
        format!("{}/{}:{tag}", self.production, self.image)
    }
}
