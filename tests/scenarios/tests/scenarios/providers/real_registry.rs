//! The real `undraft serve` releases the OpenStack provider's real files, with its images in a real
//! registry. GitHub is the simulator.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use undraft_peers::DockerRegistry;
use undraft_scenarios::Deployment;
use undraft_sim::{Layer, program};

use super::{
    projects,
    stage::{self, NOTES, PLATFORMS},
};
use crate::shell::Run;

const STAGING: &str = "k8s-staging-capi-openstack/capi-openstack-controller";
const PRODUCTION: &str = "capi-openstack/capi-openstack-controller";

struct Builder {
    registry: DockerRegistry,
    folder: TempDir,
}

impl Builder {
    /// Runs a command line, in which `REGISTRY` stands for the address, and gives its output.
    fn run(&self, line: &str) -> String {
        let address = &self.registry.address;
        let line = line.replace("REGISTRY", address);
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command
            .args(words)
            .current_dir(self.folder.path())
            .env("HOME", self.folder.path())
            .env("COSIGN_PASSWORD", "")
            // Should cosign ever reach for a public service, it meets our registry instead.
            .env("HTTPS_PROXY", format!("http://{address}"));
        Run::of(&mut command).ends(0, &[]).stdout.trim().into()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.folder.path().join(name), content).unwrap();
    }

    /// As the provider's Makefile does: each program goes onto an amd64 base, and only the list
    /// says what it is for. Returns the list's digest.
    fn push(&self, repository: &str, tag: &str) -> String {
        let image = format!("REGISTRY/{repository}:{tag}");
        let part = format!("REGISTRY/{repository}:part");
        let mut entries = Vec::new();
        for platform in PLATFORMS {
            let layer = Layer::new().program("manager", program(platform));
            self.write("layer.tgz", layer.file("version", tag).bytes());
            self.run(&format!("crane append -f layer.tgz -t {part}"));
            self.run(&format!(
                "crane mutate --set-platform linux/amd64 --entrypoint /manager {part}"
            ));
            let entry = self.run(&format!(
                "oras manifest fetch --plain-http --descriptor {part}"
            ));
            let mut entry: Value = serde_json::from_str(&entry).unwrap();
            let (os, architecture) = platform.split_once('/').unwrap();
            entry["platform"] = json!({"os": os, "architecture": architecture});
            entries.push(entry);
        }
        let list = json!({
            "schemaVersion": 2,
            "mediaType": "application/vnd.docker.distribution.manifest.list.v2+json",
            "manifests": entries,
        });
        self.write("list.json", list.to_string());
        self.run(&format!(
            "oras manifest push --plain-http {image} list.json"
        ));
        self.run(&format!("crane digest {image}"))
    }

    fn promote(&self, digest: &str, tag: &str) {
        self.run(&format!(
            "crane copy REGISTRY/{STAGING}@{digest} REGISTRY/{PRODUCTION}:{tag}"
        ));
        self.run("cosign generate-key-pair");
        self.run(&format!(
            "cosign sign --yes --key cosign.key --use-signing-config=false --tlog-upload=false \
             --allow-http-registry --new-bundle-format=false REGISTRY/{PRODUCTION}@{digest}"
        ));
    }
}

pub(super) fn openstack_is_released() {
    let project = projects::openstack().with_real_files(&["openstack-v0.14.4"]);
    let tag = project.tag;
    let builder = Builder {
        registry: DockerRegistry::start(),
        folder: TempDir::new().unwrap(),
    };
    let deployment = Deployment::default();
    let Deployment {
        sim, repository, ..
    } = &deployment;
    sim.set_switches(|switches| switches.list_lag = std::time::Duration::ZERO);
    for host in ["gcr.io", "registry.k8s.io"] {
        sim.redirect_registry(host, &format!("http://{}", builder.registry.address));
    }
    let previous_digest = builder.push(PRODUCTION, project.previous);
    stage::release_previous(repository, &project);
    let init = stage::init(sim, &project).stdout;
    assert!(init.contains(&PLATFORMS.join(", ")), "{init}");
    repository.set_policy(&init);
    let server = deployment.start();
    deployment.await_adoption(&server);
    let manifests = stage::add_manifests(sim, &project, &[previous_digest]);

    repository.commit("main", &[(format!("releasenotes/{tag}.md"), NOTES)]);
    let run = repository.start_run("release.yaml", "main");
    let workflow = repository.by_workflow();
    stage::push_tags(&workflow, &project, tag);
    let draft = workflow.create_draft(tag);
    draft.set_notes(NOTES).upload_all(&project.files(tag));
    run.succeed();
    let digest = builder.push(STAGING, tag);
    let line = format!("    \"{digest}\": [\"{tag}\"]\n");
    let says = |text: &str| {
        repository
            .comments()
            .iter()
            .any(|it| it.body.contains(text))
    };
    deployment.serve_until(&server, "it gives the promotion's diff", || says(&line));
    assert!(!repository.is_published(tag));

    let path = stage::images_path(&project);
    let before = manifests.file("main", &path).unwrap();
    let after = before.replacen("  dmap:\n", &format!("  dmap:\n{line}"), 1);
    manifests.commit("main", &[(path, after)]);
    builder.promote(&digest, tag);
    deployment.serve_until(&server, "it is published", || repository.is_published(tag));

    let label = builder.run(&format!(
        "crane config --platform linux/s390x REGISTRY/{PRODUCTION}:{tag}"
    ));
    assert!(label.contains(r#""architecture":"amd64""#), "{label}");
    assert_eq!(sim.broken_promises(), [""; 0]);
}
