//! `undraft promote` on local files.

use std::process::Command;

use undraft_scenarios::{
    Server,
    promoter::{IMAGES, MANIFEST, Promoter},
    provider,
};
use undraft_sim::Sim;

struct Checkout {
    sim: Sim,
    promoter: Promoter,
    folder: tempfile::TempDir,
}

impl Checkout {
    fn new() -> Self {
        let sim = Sim::start();
        let (promoter, folder) = (
            Promoter::new(&sim, provider::IMAGE),
            tempfile::tempdir().unwrap(),
        );
        for (name, path) in [("images.yaml", IMAGES), ("manifest.yaml", MANIFEST)] {
            std::fs::write(
                folder.path().join(name),
                promoter.repository.file("main", path).unwrap(),
            )
            .unwrap();
        }
        let policy =
            "images: [{name: registry.k8s.io/example/controller, platforms: [linux/s390x]}]";
        std::fs::write(folder.path().join("policy.yaml"), policy).unwrap();
        Self {
            sim,
            promoter,
            folder,
        }
    }

    /// The exit code, then stderr and stdout.
    fn promote(&self, arguments: &str) -> String {
        let mirror = format!("--mirror=gcr.io={}", self.sim.registry_url("gcr.io"));
        let mut command = Command::new(Server::program());
        command.current_dir(&self.folder).env_clear().args([
            "promote",
            "--images=images.yaml",
            "--manifest=manifest.yaml",
            &mirror,
        ]);
        let output = command.args(arguments.split(' ')).output().unwrap();
        format!(
            "{}: {}",
            output.status.code().unwrap(),
            String::from_utf8([output.stderr, output.stdout].concat()).unwrap()
        )
    }

    fn images_yaml(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("images.yaml")).unwrap()
    }
}

#[test]
fn it_waits_prints_writes_and_refuses() {
    let checkout = Checkout::new();
    let before = checkout.images_yaml();
    let mut runs = vec![checkout.promote("--tag v1.0.0")];

    let digests = ["v1.0.0", "v1.1.0"].map(|tag| {
        checkout
            .sim
            .push_image(&checkout.promoter.staging(tag))
            .digest
    });
    runs.push(checkout.promote("--tag v1.0.0 --write --policy policy.yaml"));
    runs.push(checkout.promote("--tag v1.0.0"));
    assert_eq!(checkout.images_yaml(), before);

    runs.push(checkout.promote("--tag v1.1.0 --tag v1.0.0 --write"));
    runs.push(checkout.promote("--tag v1.0.0 --write"));
    checkout
        .sim
        .push_image(&checkout.promoter.staging("v1.0.0"));
    runs.push(checkout.promote("--tag v1.0.0 --write"));
    assert_eq!(
        checkout.images_yaml(),
        format!(
            "{before}    \"{}\": [\"v1.0.0\"]\n    \"{}\": [\"v1.1.0\"]\n",
            digests[0], digests[1]
        )
    );
    insta::assert_snapshot!(runs.join("\n"));
}

#[test]
fn it_promotes_what_the_previous_version_did_and_names_what_staging_lacks() {
    let checkout = Checkout::new();
    let entry = |name: &str, digest: &str, tags: &str| {
        format!("- name: {name}\n  dmap:\n    \"sha256:{digest}\": [{tags}]\n")
    };
    let digest = "a".repeat(64);
    let images = [
        entry("agent", &digest, "v1.0.0"),
        entry("charts/example", &digest, "v1.0.0, 1.0.0"),
        entry("controller", &digest, "v1.0.0"),
        entry("controller-amd64", &digest[1..], "v0.9.0"),
    ];
    std::fs::write(checkout.folder.path().join("images.yaml"), images.concat()).unwrap();
    let push = |image: &str| {
        let image = format!("gcr.io/k8s-staging-example/{image}");
        checkout.sim.push_image(&image);
    };
    push("charts/example:1.1.0");
    push("controller:v1.1.0");
    push("controller-amd64:v1.1.0");
    push("controller-amd64:v1.2.0");
    push("controller-amd64:v0.9.0");

    let runs = ["v1.1.0", "v1.2.0", "v0.9.0"].map(|tag| checkout.promote(&format!("--tag {tag}")));
    insta::assert_snapshot!(runs.join("\n"));
}
