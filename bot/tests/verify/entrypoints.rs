//! A platform is judged by the program that its image starts.

use undraft_policies::Report;
use undraft_sim::{
    Compression, Fault, ImageFormat, Layer, Matching, PlatformImage, Repeat, Sim, program,
};

use crate::workspace::{IMAGE, Workspace};

const AMD64: &str = "linux/amd64";
const ARM64: &str = "linux/arm64";
const NONE: [&str; 0] = [];
const WRONG: [&str; 1] = ["images.wrong-program"];

struct Bench {
    sim: Sim,
    workspace: Workspace,
}

impl Bench {
    fn new() -> Self {
        Self {
            sim: Sim::start(),
            workspace: Workspace::new(),
        }
    }

    fn report(&self) -> Report {
        let url = self.sim.registry_url("registry.test");
        self.workspace
            .report(&format!("--mirror registry.test={url}"))
    }

    fn codes(&self) -> Vec<String> {
        let report = self.report();
        report.findings().map(|each| each.code.clone()).collect()
    }

    fn findings(&self, image: PlatformImage) -> Vec<String> {
        self.sim
            .push_built_image(IMAGE, &[image], ImageFormat::OciIndex);
        self.codes()
    }

    /// `build` gets a program for the place that counts, and the other one as a decoy.
    #[track_caller]
    fn finds_the_program(&self, build: impl Fn(Vec<u8>, Vec<u8>) -> PlatformImage) {
        assert_eq!(self.findings(build(program(ARM64), program(AMD64))), NONE);
        assert_eq!(self.findings(build(program(AMD64), program(ARM64))), WRONG);
    }

    #[track_caller]
    fn leaves_unchecked(&self, image: PlatformImage, reason: &str) {
        assert_eq!(self.findings(image), ["images.platform-unchecked"]);
        let report = self.report();
        assert_eq!(report.verdict, undraft_policies::Verdict::Pass);
        let message = &report.findings().next().unwrap().message;
        assert!(message.contains(reason), "{message}");
    }
}

fn starting(command: &[&str]) -> PlatformImage {
    PlatformImage::empty(ARM64).config("Entrypoint", command)
}

#[test]
fn a_wrong_program_fails_and_a_wrong_label_only_warns() {
    let bench = Bench::new();
    assert_eq!(bench.findings(PlatformImage::manager(ARM64, AMD64)), WRONG);
    insta::assert_snapshot!(
        bench.report().findings().next().unwrap().message,
        @r#"`registry.test/pond/controller:v1.2.0` has a `/manager` for `linux/amd64` under `linux/arm64`. It stops with "exec format error" there."#
    );
    let for_macos = PlatformImage::manager(ARM64, "darwin/arm64");
    assert_eq!(bench.findings(for_macos), WRONG);

    let platforms = [AMD64, ARM64, "linux/arm/v7", "linux/ppc64le", "linux/s390x"];
    bench.sim.push_cross_compiled_image(IMAGE, &platforms);
    assert_eq!(bench.codes(), ["images.platform-mislabelled"]);
    assert_eq!(bench.report().verdict, undraft_policies::Verdict::Pass);
}

#[test]
fn a_single_image_is_for_the_platform_of_its_program() {
    let bench = Bench::new();
    let image = [PlatformImage::manager(AMD64, ARM64)];
    bench
        .sim
        .push_built_image(IMAGE, &image, ImageFormat::SingleManifest);
    assert_eq!(bench.codes(), WRONG);
    let want = |platform: &str| {
        let policy = "images: [{name: registry.test/pond/controller, platforms: [PLATFORM]}]";
        let policy = policy.replace("PLATFORM", platform);
        bench.workspace.write("policy.yaml", &policy);
        bench.codes()
    };
    assert_eq!(want(ARM64), ["images.platform-mislabelled"]);
    assert_eq!(want(AMD64)[0], "images.platform-missing");
}

#[test]
fn the_command_is_found_as_a_runtime_finds_it() {
    let bench = Bench::new();
    bench.finds_the_program(|real, decoy| {
        let files = Layer::new()
            .program("manager", decoy.clone())
            .file("usr/local/sbin/manager", decoy.clone())
            .program("usr/bin/manager", decoy)
            .program("usr/local/bin/manager", real);
        PlatformImage::empty(ARM64)
            .config("Entrypoint", serde_json::Value::Null)
            .config("Cmd", ["manager", "--help"].as_slice())
            .layer(files)
    });
    bench.finds_the_program(|real, decoy| {
        starting(&["manager"])
            .config("Env", ["PATH=/ko-app:/usr/bin"].as_slice())
            .layer(Layer::new().program("ko-app/manager", real))
            .layer(Layer::new().program("usr/bin/manager", decoy))
    });
    bench.finds_the_program(|real, decoy| {
        let files = Layer::new()
            .program("manager", decoy)
            .program("./app/manager", real);
        starting(&["./manager"])
            .config("WorkingDir", "/app")
            .layer(files)
    });
}

#[test]
fn links_are_followed() {
    let bench = Bench::new();
    bench.finds_the_program(|real, decoy| {
        let base = Layer::new()
            .symlink("bin", "usr/bin")
            .symlink("usr/bin/manager", "../../opt/current/manager")
            .program("opt/v1/manager", decoy);
        starting(&["/bin/manager"])
            .layer(Layer::new().program("opt/v2/manager", real))
            .layer(base)
            .layer(Layer::new().symlink("opt/current", "/opt/v2"))
    });
    bench.finds_the_program(|real, decoy| {
        let linked = Layer::new()
            .program("first", real)
            .hard_link("manager", "first");
        starting(&["/manager"])
            .layer(linked)
            .layer(Layer::new().program("first", decoy))
    });
    let circle = Layer::new().symlink("a", "b").symlink("b", "a");
    bench.leaves_unchecked(starting(&["/a"]).layer(circle), "no such file");
}

#[test]
fn later_layers_replace_and_remove() {
    let bench = Bench::new();
    for compression in [Compression::Gzip, Compression::Zstd, Compression::None] {
        bench.finds_the_program(|real, decoy| {
            starting(&["/manager"])
                .layer(Layer::new().program("manager", decoy))
                .layer(
                    Layer::new()
                        .program("manager", real)
                        .compressed(compression),
                )
                .layer(Layer::new().compressed(compression))
        });
    }
    for whiteout in [
        "usr/local/bin/.wh.manager",
        "usr/.wh.local",
        "usr/local/.wh..wh..opq",
    ] {
        bench.finds_the_program(|real, decoy| {
            let base = Layer::new()
                .program("usr/local/bin/manager", decoy)
                .program("usr/bin/manager", real);
            starting(&["manager"])
                .layer(base)
                .layer(Layer::new().file(whiteout, ""))
                .layer(Layer::new().file("usr/local/bin/other", ""))
        });
    }
}

#[test]
fn a_wrapper_and_the_program_behind_it_must_both_start() {
    let bench = Bench::new();
    for command in [
        ["/sbin/tini", "--", "/manager"],
        ["/bin/sh", "-c", "exec /manager --port $PORT"],
        ["/go-runner", "--log-file=/log", "/manager"],
    ] {
        let image = |wrapper: Vec<u8>, manager: Vec<u8>| {
            starting(&command)
                .layer(Layer::new().program(&command[0][1..], wrapper))
                .layer(Layer::new().program("manager", manager))
        };
        bench.finds_the_program(|real, _| image(program(ARM64), real));
        bench.finds_the_program(|real, _| image(real, program(ARM64)));
    }
}

#[test]
fn a_windows_image_keeps_its_files_in_a_folder_and_ignores_case() {
    let bench = Bench::new();
    let image = |compiled_for| {
        PlatformImage::empty("windows/amd64")
            .config("Entrypoint", [r"C:\App\manager.exe"].as_slice())
            .layer(Layer::new().file("Files/app/Manager.exe", program(compiled_for)))
    };
    assert_eq!(bench.findings(image("windows/amd64")), NONE);
    assert_eq!(bench.findings(image(AMD64)), WRONG);
}

#[test]
fn what_cannot_be_judged_is_said_to_be_unchecked() {
    let bench = Bench::new();
    let files = Layer::new()
        .program("bin/sh", program(AMD64))
        .program("start.sh", "#!/bin/sh\nexec /manager\n");
    let image = |command| starting(command).layer(files.clone());
    bench.leaves_unchecked(image(&["/start.sh"]), "it is a script");
    // A base image's default, which the workload's `command` replaces.
    bench.leaves_unchecked(image(&["/bin/sh"]), "it is a shell");
    bench.leaves_unchecked(image(&["sh", "-c", "cd /a && ./b"]), "it is a shell");
    bench.leaves_unchecked(image(&["/manager"]), "no such file");
}

#[test]
fn a_layer_that_the_registry_fails_to_send_is_unknown() {
    let bench = Bench::new();
    let layer = Layer::new().program("manager", program(AMD64));
    let digest = undraft_policies::Digest::of(&layer.bytes());
    let download = Matching::request("GET", &format!("/blobs/{digest}$"));
    bench
        .sim
        .inject(Fault::RegistryError, download, Repeat::Once);
    let image = starting(&["/manager"]).layer(layer);
    assert_eq!(bench.findings(image), ["images.unknown"]);
    assert_eq!(bench.codes(), WRONG);
}

#[test]
fn only_the_layers_that_are_needed_are_downloaded() {
    let bench = Bench::new();
    assert_eq!(bench.findings(PlatformImage::manager(ARM64, ARM64)), NONE);
    let requests = bench.sim.requests();
    let blobs = requests.iter().filter(|each| each.path.contains("/blobs/"));
    assert_eq!(blobs.count(), 2, "the config and the last layer");
}
