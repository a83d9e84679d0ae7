//! Real projects' own processes, from the tag to publication, under the policy that `init` wrote.
//!
//! Nobody gives the bot a command. Each good release has a broken twin that must stay back.

mod projects;
mod real_registry;
mod stage;

use undraft_scenarios::minutes;
use undraft_sim::{ImageFormat, PlatformImage};

use self::{
    projects::Project,
    stage::{NOTES, PLATFORMS, Stage},
};

const PLACEHOLDER: &str = "TODO: Add release notes here.";

fn everything(_: &str) -> bool {
    true
}

fn openstack_goes_out(project: Project) {
    let mut stage = Stage::new(project);
    let run = stage.tag_by_notes("releasenotes");
    stage.draft(NOTES, everything);
    run.succeed();
    stage.build_images(everything);
    stage.promote_all();
    stage.goes_out_whole();
}

/// Its configs say amd64 on good days too, so only the programs show it.
fn openstack_compiled_for_one_platform_stays_back(project: Project) {
    let mut stage = Stage::new(project);
    let run = stage.tag_by_notes("releasenotes");
    stage.draft(NOTES, everything);
    run.succeed();
    let Project {
        staging,
        tag,
        images,
        ..
    } = stage.project;
    let image = format!("{staging}/{}:{tag}", images[0]);
    let platforms = PLATFORMS
        .map(|platform| PlatformImage::manager(platform, "linux/amd64").labelled("linux/amd64"));
    stage
        .story
        .sim
        .push_built_image(&image, &platforms, ImageFormat::DockerList);
    stage.stays_back("promotion.staging-unsound");
    assert!(!stage.is_proposed());
}

/// GoReleaser is still uploading when the image arrives.
fn aws_goes_out(project: Project) {
    let mut stage = Stage::new(project);
    let run = stage.tag_by_hand();
    let draft = stage.draft(NOTES, |name| !name.contains("windows"));
    stage.build_images(everything);
    stage.promote_all();
    stage.stays_back("still running");
    draft.upload_all(&stage.project.files(stage.project.tag));
    run.succeed();
    stage.goes_out_whole();
}

/// The second try brings the binaries. The one template that is left meets the policy's pattern.
fn aws_with_a_few_of_its_files_stays_back(project: Project) {
    let mut stage = Stage::new(project);
    let run = stage.tag_by_hand();
    let lost = ["arm64", "windows", "machinepool", "rosa"];
    let draft = stage.draft(NOTES, |name| !lost.iter().any(|part| name.contains(part)));
    run.finish("failure");
    stage.build_images(everything);
    stage.promote_all();
    stage.stays_back("build.failed");
    let mut files = stage.project.files(stage.project.tag);
    files.retain(|(name, _)| !name.starts_with("cluster-template"));
    draft.upload_all(&files);
    run.rerun().succeed();
    stage.stays_back("cluster-template-rosa.yaml");
}

fn cluster_api_goes_out(project: Project) {
    let mut stage = Stage::new(project);
    let run = stage.tag_by_notes("CHANGELOG");
    stage.draft(NOTES, everything);
    run.succeed();
    stage.build_images(|image| !image.starts_with("clusterctl"));
    assert!(!stage.is_proposed());
    stage.build_images(|image| image.starts_with("clusterctl"));
    stage.promote_all();
    stage.goes_out_whole();
}

fn cluster_api_without_the_clusterctl_image_stays_back(project: Project) {
    let mut stage = Stage::new(project);
    let run = stage.tag_by_notes("CHANGELOG");
    stage.draft(NOTES, everything);
    run.succeed();
    stage.build_images(|image| !image.starts_with("clusterctl"));
    stage.wait(minutes(65));
    assert_eq!(stage.promote().len(), 3);
    stage.stays_back("promotion.left-out");
}

/// Up to where a person writes the notes. The maintainer first does what `init` asked for.
fn operator_until_the_notes(project: Project) -> Stage {
    let mut stage = Stage::new(project);
    let advice = "set `release.draft: true` in `.goreleaser.yaml`";
    assert!(stage.init.stderr.contains(advice), "{}", stage.init.stderr);
    let mended = [(".goreleaser.yaml", "release: {draft: true}\n")];
    stage
        .story
        .repository
        .commit(&stage.project.branch(), &mended);
    let run = stage.tag_by_hand();
    stage.draft(PLACEHOLDER, everything);
    run.succeed();
    stage.build_images(everything);
    stage.promote_all();
    stage
}

fn operator_goes_out(project: Project) {
    let mut stage = operator_until_the_notes(project);
    stage.wait(minutes(20));
    stage
        .story
        .repository
        .release(stage.project.tag)
        .set_notes(NOTES);
    stage.goes_out_whole();
}

fn operator_without_notes_stays_back(project: Project) {
    operator_until_the_notes(project).stays_back("TODO");
}

#[test]
fn openstack() {
    openstack_goes_out(projects::openstack());
}

#[test]
fn openstack_broken() {
    openstack_compiled_for_one_platform_stays_back(projects::openstack());
}

#[test]
fn aws() {
    aws_goes_out(projects::aws());
}

#[test]
fn aws_broken() {
    aws_with_a_few_of_its_files_stays_back(projects::aws());
}

#[test]
fn cluster_api() {
    cluster_api_goes_out(projects::cluster_api());
}

#[test]
fn cluster_api_broken() {
    cluster_api_without_the_clusterctl_image_stays_back(projects::cluster_api());
}

#[test]
fn cluster_api_without_the_tag_of_a_module_stays_back() {
    let mut stage = Stage::new(projects::cluster_api());
    stage.project.modules = &["test"];
    let run = stage.tag_by_notes("CHANGELOG");
    stage.draft(NOTES, everything);
    run.succeed();
    stage.build_images(everything);
    stage.promote_all();
    stage.stays_back("api/v1.13.2");
}

#[test]
fn operator() {
    operator_goes_out(projects::operator());
}

#[test]
fn operator_broken() {
    operator_without_notes_stays_back(projects::operator());
}

/// Up to the draft. Its SBOM comes some minutes after the other files.
fn kueue_until_the_images() -> Stage {
    let mut stage = Stage::new(projects::kueue());
    let repository = stage.story.repository.clone();
    let command = || repository.start_run_on("release-utils.yml", "issue_comment", "main", "main");
    let run = command();
    stage.tag_as(&repository.by_workflow());
    run.succeed();
    let run = command();
    let draft = stage.draft(NOTES, |name| !name.contains("spdx"));
    stage.wait(minutes(5));
    draft.upload_all(&stage.project.files(stage.project.tag));
    run.succeed();
    stage
}

#[test]
fn kueue() {
    let mut stage = kueue_until_the_images();
    insta::assert_snapshot!("kueue_policy", stage.init.stdout);
    stage.build_images(everything);
    stage.promote_all();
    stage.goes_out_whole();

    let repository = stage.story.repository.clone();
    let issues = repository.issues().len();
    repository.push_lightweight_tag("v0.21.0-devel", "main");
    stage.wait(minutes(5));
    assert_eq!(repository.issues().len(), issues);
}

#[test]
fn kueue_broken() {
    let mut stage = kueue_until_the_images();
    stage.build_images(|member| !member.contains("kueue-populator"));
    stage.stays_back("charts/kueue-populator");
}

/// The corpus has no release of Kueue.
mod corpus {
    use super::projects;

    #[test]
    #[ignore = "needs the corpus"]
    fn openstack() {
        let project = || projects::openstack().with_real_files(&["openstack-v0.14.4"]);
        super::openstack_goes_out(project());
        super::openstack_compiled_for_one_platform_stays_back(project());
    }

    #[test]
    #[ignore = "needs the corpus"]
    fn aws() {
        let project = || projects::aws().with_real_files(&["aws-v2.11.1"]);
        super::aws_goes_out(project());
        super::aws_with_a_few_of_its_files_stays_back(project());
    }

    #[test]
    #[ignore = "needs the corpus"]
    fn cluster_api() {
        let releases = [
            "cluster-api-v1.13.2",
            "bootstrap-kubeadm-v1.13.2",
            "control-plane-kubeadm-v1.13.2",
        ];
        let project = || projects::cluster_api().with_real_files(&releases);
        super::cluster_api_goes_out(project());
        super::cluster_api_without_the_clusterctl_image_stays_back(project());
    }

    #[test]
    #[ignore = "needs the corpus"]
    fn operator() {
        let project = || projects::operator().with_real_files(&["operator-v0.28.0"]);
        super::operator_goes_out(project());
        super::operator_without_notes_stays_back(project());
    }

    #[test]
    #[ignore = "needs the corpus, docker-registry, crane, oras and cosign"]
    fn openstack_with_the_real_server_and_a_real_registry() {
        super::real_registry::openstack_is_released();
    }
}
