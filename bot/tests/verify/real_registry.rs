//! Images, charts and signatures as crane, helm and cosign push them to docker-registry. `tests/peers/run` runs these.

use std::fs;

use undraft_peers::DockerRegistry;

use crate::workspace::{Run, Workspace};

const NONE: [&str; 0] = [];

pub(crate) struct Registry {
    pub(crate) workspace: Workspace,
    pub(crate) address: String,
    _server: DockerRegistry,
}

impl Registry {
    pub(crate) fn start() -> Self {
        let workspace = Workspace::new();
        let store = workspace.path("store").display().to_string();
        Self::new(workspace, DockerRegistry::start_with(&store, ""))
    }

    fn new(workspace: Workspace, server: DockerRegistry) -> Self {
        let registry = Self {
            workspace,
            address: server.address.clone(),
            _server: server,
        };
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
            command
                .args(words)
                .env("COSIGN_PASSWORD", "")
                .env("HTTPS_PROXY", format!("http://{}", self.address)),
        );
        assert_eq!(run.code, 0, "{line}: {}", run.stderr);
        run.stdout.trim().into()
    }

    /// Pushes an index as `pond/controller:TAG`, and gives its digest.
    fn push(&self, tag: &str, architectures: &[&str]) -> String {
        let mut children = Vec::new();
        for architecture in architectures {
            let child = format!("REGISTRY/pond/controller:{architecture}");
            self.run(&format!(
                "crane append --oci-empty-base -f layer.tar -t {child}"
            ));
            self.run(&format!(
                "crane mutate --set-platform linux/{architecture} {child}"
            ));
            children.push(format!("-m {child}"));
        }
        self.run(&format!(
            "crane index append {} -t REGISTRY/pond/controller:{tag}",
            children.join(" ")
        ));
        self.run(&format!("crane digest REGISTRY/pond/controller:{tag}"))
    }

    fn push_chart(&self, version: &str, app_version: &str) {
        self.workspace.write(
            "pond/Chart.yaml",
            &format!("apiVersion: v2\nname: pond\nversion: {version}\nappVersion: {app_version}"),
        );
        self.run("helm package pond");
        self.run(&format!(
            "helm push pond-{version}.tgz oci://REGISTRY/charts --plain-http"
        ));
    }

    fn findings(&self, arguments: &str) -> Vec<String> {
        self.workspace.findings(&format!(
            "--mirror registry.test=http://{} {arguments}",
            self.address
        ))
    }
}

#[test]
#[ignore = "needs docker-registry and crane"]
fn images() {
    let registry = Registry::start();
    let workspace = &registry.workspace;
    workspace.write(
        "policy.yaml",
        "images: [{name: registry.test/pond/controller, platforms: [linux/amd64, linux/arm64]}]",
    );
    assert_eq!(registry.findings(""), ["images.missing"]);

    let older = registry.push("v1.1.0", &["amd64", "arm64", "s390x"]);
    registry.run("crane tag REGISTRY/pond/controller:amd64 v1.2.0");
    assert_eq!(registry.findings(""), ["images.not-an-index"]);
    registry.push("v1.2.0", &["amd64", "s390x"]);
    assert_eq!(registry.findings(""), ["images.platform-missing"]);
    let digest = registry.push("v1.2.0", &["amd64", "arm64"]);
    assert_eq!(registry.findings(""), NONE);

    workspace.release("old", "registry.test/pond/controller:v1.1.0");
    assert_eq!(
        registry.findings("--previous old"),
        ["upgrade.platform-lost"]
    );

    workspace.release(
        "out",
        &format!("registry.test/pond/controller:v1.2.0@{older}"),
    );
    assert_eq!(registry.findings(""), ["images.digest-mismatch"]);
    workspace.release("out", &format!("registry.test/pond/controller@{digest}"));
    assert_eq!(registry.findings(""), NONE);

    let child = registry.run("crane digest REGISTRY/pond/controller:arm64");
    registry.run(&format!("crane delete REGISTRY/pond/controller@{child}"));
    assert!(
        registry
            .findings("")
            .contains(&"images.child-missing".into())
    );
}

#[test]
#[ignore = "needs docker-registry and crane"]
fn entrypoints() {
    let registry = Registry::start();
    let workspace = &registry.workspace;
    // A program from a real linker, reached through `PATH`, a linked folder and a hard link.
    workspace.write("base/usr/bin/.keep", "");
    fs::copy("/bin/sh", workspace.path("base/usr/bin/a-first-name")).unwrap();
    registry.run("ln base/usr/bin/a-first-name base/usr/bin/manager");
    registry.run("ln -s usr/bin base/bin");
    registry.run("tar --sort=name -C base -cf base.tar .");
    let push = |architecture: &str| {
        let child = "REGISTRY/pond/controller:child";
        registry.run(&format!(
            "crane append --oci-empty-base -f base.tar -f layer.tar -t {child}"
        ));
        registry.run(&format!(
            "crane mutate --set-platform linux/{architecture} --cmd manager --env PATH=/bin {child}"
        ));
        registry.run(&format!(
            "crane index append -m {child} -t REGISTRY/pond/controller:v1.2.0"
        ));
    };
    push(std::env::consts::ARCH);
    assert_eq!(registry.findings(""), NONE);
    push("s390x");
    assert_eq!(registry.findings(""), ["images.wrong-program"]);
}

#[test]
#[ignore = "needs docker-registry and crane"]
fn an_image_that_needs_the_publishers_login_is_refused_until_it_is_public() {
    let public = Registry::start();
    public.push("v1.2.0", &["amd64"]);
    // The same store, behind the login `ci:ci`.
    let users = "ci:$2b$04$sEFAgiQX8m/dG9sL7hCLVOtJQI3vn21sW8rTtXZj7HJnj4ELL1H3S";
    public.workspace.write("users", users);
    let path = |name| public.workspace.path(name).display().to_string();
    let auth = format!(
        "auth: {{htpasswd: {{realm: test, path: '{}'}}}}",
        path("users")
    );
    let server = DockerRegistry::start_with(&path("store"), &auth);
    let private = Registry::new(Workspace::new(), server);

    let world = crate::world::World::new();
    let repository = world.provider("pond/provider");
    repository.set_policy("build: {quiet_period: 0s}");
    let logins = r#"{"auths": {"registry.k8s.io": {"username": "ci", "password": "ci"}}}"#;
    world.workspace.write(".docker/config.json", logins);
    let verify = |registry: &Registry| {
        let mut command = world.workspace.command(env!("CARGO_BIN_EXE_undraft"));
        command.env("GITHUB_API_URL", world.sim.api_url());
        command.args(["verify", &repository.full_name(), "--tag", "v1.2.0"]);
        Run::of(command.arg(format!(
            "--mirror=registry.k8s.io=http://{}",
            registry.address
        )))
    };
    let refused = verify(&private);
    assert!(
        refused.stdout.contains("wait[images.private]"),
        "{}",
        refused.stdout
    );
    assert_eq!(refused.code, 3);
    assert_eq!(verify(&public).code, 0);
}

#[test]
#[ignore = "needs docker-registry, crane and helm"]
fn charts() {
    let registry = Registry::start();
    registry.push("v1.2.0", &["amd64"]);
    registry.workspace.write(
        "policy.yaml",
        "charts: [{name: 'oci://registry.test/charts/pond', tag: '{version}+b1'}]",
    );
    assert_eq!(registry.findings(""), ["charts.missing"]);
    registry.run("crane copy REGISTRY/pond/controller:amd64 REGISTRY/charts/pond:1.2.0_b1");
    assert_eq!(registry.findings(""), ["charts.not-a-chart"]);
    registry.push_chart("1.2.0+b1", "v1.1.0");
    assert_eq!(registry.findings(""), ["charts.app-version"]);
    registry.push_chart("1.2.0+b1", "v1.2.0");
    assert_eq!(registry.findings(""), NONE);

    registry.run("helm create pond");
    let values = fs::read_to_string(registry.workspace.path("pond/values.yaml")).unwrap();
    for (name, expected) in [("controller", &NONE[..]), ("agent", &["images.missing"])] {
        let repository = format!("repository: registry.test/pond/{name}");
        let values = values.replace("repository: nginx", &repository);
        registry.workspace.write("pond/values.yaml", &values);
        registry.push_chart("1.2.0+b1", "v1.2.0");
        assert_eq!(registry.findings(""), expected);
    }
}

#[test]
#[ignore = "needs docker-registry, crane and cosign"]
fn signatures_in_both_layouts() {
    for is_bundle in [true, false] {
        let registry = Registry::start();
        let image = format!(
            "REGISTRY/pond/controller@{}",
            registry.push("v1.2.0", &["amd64"])
        );
        let cosign = |action: &str, key: &str| {
            let offline = "--use-signing-config=false --tlog-upload=false --allow-http-registry";
            registry.run(&format!(
                "cosign {action} --yes --key {key}.key {offline} --new-bundle-format={is_bundle} {image}"
            ));
        };
        registry.run("cosign generate-key-pair --output-key-prefix ours");
        registry.run("cosign generate-key-pair --output-key-prefix theirs");
        let key = fs::read_to_string(registry.workspace.path("ours.pub")).unwrap();
        registry.workspace.write(
            "policy.yaml",
            &format!("signatures: {{required: true, key: {key:?}}}"),
        );

        registry.workspace.write("predicate.json", "{}");
        cosign(
            "attest --type https://pond.test/built --predicate predicate.json",
            "ours",
        );
        assert_eq!(
            registry.findings(""),
            ["signatures.missing"],
            "an attestation is no signature"
        );
        cosign("sign", "theirs");
        assert_eq!(registry.findings(""), ["signatures.invalid"]);
        cosign("sign", "ours");
        assert_eq!(registry.findings(""), NONE);
    }
}

mod corpus {
    use undraft_scenarios::{Server, corpus, minutes, provider, seconds, write_config};
    use undraft_sim::{ClockMode, Options, Sim};

    use super::Registry;

    const IMAGE: &str = "capi-openstack/capi-openstack-controller";

    #[test]
    #[ignore = "needs the corpus, docker-registry and crane"]
    fn a_real_server_releases_openstack_v0_10_2_when_its_image_arrives_behind_a_redirect() {
        let registry = Registry::start();
        let sim = Sim::start_with(Options {
            clock: ClockMode::Real,
            ..Options::default()
        });
        sim.redirect_registry("registry.k8s.io", &format!("http://{}", registry.address));
        let repository = sim.add_repository("kubernetes-sigs/cluster-api-provider-openstack");
        let images = format!(
            "images: [{{name: registry.k8s.io/{IMAGE}, platforms: [linux/amd64, linux/arm64]}}]"
        );
        repository.set_policy(&[provider::POLICY, &images].concat());
        let config = write_config(&sim, &registry.workspace.path(""), "");
        let mut server =
            Server::start(env!("CARGO_BIN_EXE_undraft").as_ref(), &config, &[]).unwrap();
        sim.post_webhooks_to(&format!("{}/webhook", server.url));
        let has_read = |end: &str| {
            sim.requests()
                .iter()
                .any(|request| request.path.ends_with(end))
        };
        server.eventually("the policy is read", minutes(1), || has_read("/issues"));

        repository.push_tag("v0.10.2", "main");
        server.eventually("it is drafted", minutes(1), || {
            repository.releases().len() == 1
        });
        let files = provider::files_in(&corpus("releases/openstack-v0.10.2")).unwrap();
        repository
            .start_run("release.yaml", "v0.10.2")
            .add_artifact("release-assets", &files)
            .succeed();
        let says = |text: &str| {
            repository
                .comments()
                .iter()
                .any(|comment| comment.body.contains(text))
        };
        server.eventually("it waits for the image", minutes(1), || {
            says("is not in its registry")
        });
        assert!(!repository.is_published("v0.10.2"));

        registry.push("v0.10.2", &["amd64", "arm64"]);
        registry.run(&format!(
            "crane copy REGISTRY/pond/controller:v0.10.2 REGISTRY/{IMAGE}:v0.10.2"
        ));
        let took = server.eventually("it is published", seconds(15), || {
            repository.is_published("v0.10.2")
        });
        println!("published {took:?} after the image arrived");
        server.signal("TERM");
        assert!(server.wait().success());
        assert_eq!(
            (
                repository.release("v0.10.2").snapshot().assets.len(),
                sim.broken_promises()
            ),
            (4, Vec::new())
        );
    }
}
