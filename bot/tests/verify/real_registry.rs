//! Images, charts and signatures as crane, helm and cosign push them to docker-registry. `tests/peers/run` runs these.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Stdio},
};

use crate::workspace::{Run, Workspace};

const NONE: [&str; 0] = [];

pub(crate) struct Registry {
    pub(crate) workspace: Workspace,
    process: Child,
    pub(crate) address: String,
}

impl Registry {
    pub(crate) fn start() -> Self {
        let workspace = Workspace::new();
        let config = "version: 0.1\nstorage: {filesystem: {rootdirectory: store}, delete: {enabled: true}}\n\
                      http: {addr: '127.0.0.1:0'}";
        workspace.write("registry.yaml", config);
        let mut command = workspace.command("docker-registry");
        let process =
            command.args(["serve", "registry.yaml"]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut registry = Self { workspace, process, address: String::new() };
        let mut log = BufReader::new(registry.process.stderr.take().unwrap()).lines().map_while(Result::ok);
        registry.address =
            log.find_map(|line| Some(line.split_once("listening on ")?.1.split('"').next()?.into())).unwrap();
        // It would block on a full pipe.
        std::thread::spawn(move || log.count());
        registry.run("tar -cf layer.tar policy.yaml");
        registry
    }

    /// Runs a command line, in which `REGISTRY` stands for the address, and gives its output.
    pub(crate) fn run(&self, line: &str) -> String {
        let line = line.replace("REGISTRY", &self.address);
        let mut words = line.split_whitespace();
        let mut command = self.workspace.command(words.next().unwrap());
        // Should cosign ever reach for a public service, it meets our registry instead.
        let run = Run::of(
            command.args(words).env("COSIGN_PASSWORD", "").env("HTTPS_PROXY", format!("http://{}", self.address)),
        );
        assert_eq!(run.code, 0, "{line}: {}", run.stderr);
        run.stdout.trim().into()
    }

    /// Pushes an index as `pond/controller:TAG`, and gives its digest.
    fn push(&self, tag: &str, architectures: &[&str]) -> String {
        let mut children = Vec::new();
        for architecture in architectures {
            let child = format!("REGISTRY/pond/controller:{architecture}");
            self.run(&format!("crane append --oci-empty-base -f layer.tar -t {child}"));
            self.run(&format!("crane mutate --set-platform linux/{architecture} {child}"));
            children.push(format!("-m {child}"));
        }
        self.run(&format!("crane index append {} -t REGISTRY/pond/controller:{tag}", children.join(" ")));
        self.run(&format!("crane digest REGISTRY/pond/controller:{tag}"))
    }

    fn push_chart(&self, version: &str, app_version: &str) {
        self.workspace.write(
            "pond/Chart.yaml",
            &format!("apiVersion: v2\nname: pond\nversion: {version}\nappVersion: {app_version}"),
        );
        self.run("helm package pond");
        self.run(&format!("helm push pond-{version}.tgz oci://REGISTRY/charts --plain-http"));
    }

    fn findings(&self, arguments: &str) -> Vec<String> {
        self.workspace.findings(&format!("--mirror registry.test=http://{} {arguments}", self.address))
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

#[test]
#[ignore = "needs docker-registry and crane"]
fn images() {
    let registry = Registry::start();
    let workspace = &registry.workspace;
    workspace
        .write("policy.yaml", "images: [{name: registry.test/pond/controller, platforms: [linux/amd64, linux/arm64]}]");
    assert_eq!(registry.findings(""), ["images.missing"]);

    let older = registry.push("v1.1.0", &["amd64", "arm64", "s390x"]);
    registry.run("crane tag REGISTRY/pond/controller:amd64 v1.2.0");
    assert_eq!(registry.findings(""), ["images.not-an-index"]);
    registry.push("v1.2.0", &["amd64", "s390x"]);
    assert_eq!(registry.findings(""), ["images.platform-missing"]);
    let digest = registry.push("v1.2.0", &["amd64", "arm64"]);
    assert_eq!(registry.findings(""), NONE);

    workspace.release("old", "registry.test/pond/controller:v1.1.0");
    assert_eq!(registry.findings("--previous old"), ["upgrade.platform-lost"]);

    workspace.release("out", &format!("registry.test/pond/controller:v1.2.0@{older}"));
    assert_eq!(registry.findings(""), ["images.digest-mismatch"]);
    workspace.release("out", &format!("registry.test/pond/controller@{digest}"));
    assert_eq!(registry.findings(""), NONE);

    let child = registry.run("crane digest REGISTRY/pond/controller:arm64");
    registry.run(&format!("crane delete REGISTRY/pond/controller@{child}"));
    assert!(registry.findings("").contains(&"images.child-missing".into()));
}

#[test]
#[ignore = "needs docker-registry, crane and helm"]
fn charts() {
    let registry = Registry::start();
    registry.push("v1.2.0", &["amd64"]);
    registry.workspace.write("policy.yaml", "charts: [{name: 'oci://registry.test/charts/pond', tag: '{version}+b1'}]");
    assert_eq!(registry.findings(""), ["charts.missing"]);
    registry.run("crane copy REGISTRY/pond/controller:amd64 REGISTRY/charts/pond:1.2.0_b1");
    assert_eq!(registry.findings(""), ["charts.not-a-chart"]);
    registry.push_chart("1.2.0+b1", "v1.1.0");
    assert_eq!(registry.findings(""), ["charts.app-version"]);
    registry.push_chart("1.2.0+b1", "v1.2.0");
    assert_eq!(registry.findings(""), NONE);
}

#[test]
#[ignore = "needs docker-registry, crane and cosign"]
fn signatures_in_both_layouts() {
    for is_bundle in [true, false] {
        let registry = Registry::start();
        let image = format!("REGISTRY/pond/controller@{}", registry.push("v1.2.0", &["amd64"]));
        let cosign = |action: &str, key: &str| {
            let offline = "--use-signing-config=false --tlog-upload=false --allow-http-registry";
            registry.run(&format!(
                "cosign {action} --yes --key {key}.key {offline} --new-bundle-format={is_bundle} {image}"
            ));
        };
        registry.run("cosign generate-key-pair --output-key-prefix ours");
        registry.run("cosign generate-key-pair --output-key-prefix theirs");
        let key = fs::read_to_string(registry.workspace.path("ours.pub")).unwrap();
        registry.workspace.write("policy.yaml", &format!("signatures: {{required: true, key: {key:?}}}"));

        registry.workspace.write("predicate.json", "{}");
        cosign("attest --type https://pond.test/built --predicate predicate.json", "ours");
        assert_eq!(registry.findings(""), ["signatures.missing"], "an attestation is no signature");
        cosign("sign", "theirs");
        assert_eq!(registry.findings(""), ["signatures.invalid"]);
        cosign("sign", "ours");
        assert_eq!(registry.findings(""), NONE);
    }
}
