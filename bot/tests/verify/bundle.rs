//! `undraft bundle`, and `undraft verify --dir` on what it writes.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use undraft_policies::Digest;

use crate::{workspace::Workspace, world::World};

const COMPONENTS: &str = "out/infrastructure-components.yaml";
pub(crate) const BUNDLE: &str =
    "bundle --dir out --tag v1.2.0 --name pond --namespace pond-system --offline";

pub(crate) fn append(workspace: &Workspace, text: &str) {
    workspace.write(
        COMPONENTS,
        &(fs::read_to_string(workspace.path(COMPONENTS)).unwrap() + text),
    );
}

/// Pads the components with a comment until they and the metadata have this size.
pub(crate) fn pad_to(workspace: &Workspace, size: u64) {
    let used: u64 = [COMPONENTS, "out/metadata.yaml"]
        .iter()
        .map(|name| workspace.path(name).metadata().unwrap().len())
        .sum();
    append(
        workspace,
        &"#".repeat(usize::try_from(size - used).unwrap()),
    );
}

/// Bundles these versions into `maps`.
fn config_maps(versions: &[&str]) -> Workspace {
    let workspace = Workspace::new();
    for version in versions {
        workspace.release("out", &format!("registry.test/pond/controller:{version}"));
        let run = workspace.undraft(&BUNDLE.replace("v1.2.0", version));
        assert_eq!(run.code, 0, "{}", run.stderr);
        workspace.write(&format!("maps/{version}.yaml"), &run.stdout);
    }
    workspace
}

fn edit(workspace: &Workspace, name: &str, from: &str, to: &str) {
    let text = fs::read_to_string(workspace.path(name)).unwrap();
    assert!(text.contains(from), "{name} has no {from:?}");
    workspace.write(name, &text.replace(from, to));
}

fn findings(workspace: &Workspace) -> Vec<String> {
    let run = workspace.undraft("verify --dir maps --tag v1.2.0 --offline --format json");
    let report: undraft_policies::Report = serde_json::from_str(&run.stdout).unwrap();
    report
        .findings()
        .map(|finding| finding.code.clone())
        .collect()
}

#[test]
fn a_published_release_becomes_a_config_map_a_provider_and_a_list_of_images() {
    let world = World::new();
    world.provider("frogs/pond");
    let run =
        world.undraft("bundle frogs/pond --tag v1.2.0 --name pond --namespace ponds --provider p.yaml --images images");
    assert_eq!(run.code, 0, "{}", run.stderr);
    let read = |name| fs::read_to_string(world.workspace.path(name)).unwrap();
    insta::assert_snapshot!(
        read("p.yaml")
            + "---\n"
            + run
                .stdout
                .split_inclusive("kind: Namespace\n")
                .next()
                .unwrap()
    );
    let image = "registry.k8s.io/pond/controller:v1.2.0";
    assert_eq!(
        read("images"),
        format!("{image}@{}\n", world.sim.image_digest(image).unwrap())
    );

    world.sim.delete_image(image);
    let run = world.undraft("bundle frogs/pond --tag v1.2.0 --name pond --namespace ponds");
    assert_eq!((run.code, run.stdout.as_str()), (3, ""));
}

#[test]
fn it_is_gzipped_from_one_byte_past_the_limit() {
    for (size, is_gzipped) in [(1 << 20, false), ((1 << 20) + 1, true)] {
        let workspace = Workspace::new();
        pad_to(&workspace, size);
        let config_map = workspace.undraft(BUNDLE).stdout;
        assert_eq!(config_map.contains("compressed: \"true\""), is_gzipped);
        workspace.write("maps/pond.yaml", &config_map);
        assert_eq!(findings(&workspace), [""; 0]);
    }
}

#[test]
fn a_release_that_fails_or_cannot_fit_is_refused() {
    let broken = Workspace::new();
    broken.write("out/metadata.yaml", "releaseSeries: 3");
    let (huge, lenient) = (Workspace::new(), "findings: {operator.too-large: ignore}");
    let noise =
        (0..40_000_u32).map(|seed| hex::decode(Digest::of(&seed.to_be_bytes()).hex()).unwrap());
    append(
        &huge,
        &format!(
            "# {}\n",
            BASE64_STANDARD.encode(noise.flatten().collect::<Vec<_>>())
        ),
    );
    huge.write("policy.yaml", lenient);
    for (workspace, complaint) in [(broken, "metadata.invalid"), (huge, "even gzipped")] {
        let run = workspace.undraft(&format!("{BUNDLE} --policy policy.yaml --provider p.yaml"));
        assert_eq!(
            (
                run.code,
                run.stdout.as_str(),
                workspace.path("p.yaml").exists()
            ),
            (1, "", false)
        );
        assert!(run.stderr.contains(complaint), "{}", run.stderr);
    }
}

#[test]
fn nothing_is_written_until_the_images_are_found_and_the_push_is_done() {
    let world = World::new();
    let image = "registry.k8s.io/pond/controller:v1.2.0";
    world.workspace.release("out", image);
    world
        .workspace
        .write("policy.yaml", "assets: {exempt: ['*']}");
    let bundle = BUNDLE.replace(
        "--offline",
        "--policy policy.yaml --provider p.yaml --images images",
    );
    assert_eq!(world.undraft(&bundle).code, 3);

    world.sim.push_image(image);
    let run = world.undraft(&format!("{bundle} --push registry.k8s.io/pond/controller"));
    assert!(
        run.code == 2 && run.stderr.contains("cannot push"),
        "{}",
        run.stderr
    );
    assert!(!world.workspace.path("p.yaml").exists() && !world.workspace.path("images").exists());
}

#[test]
fn one_of_several_providers_is_chosen_by_its_type() {
    let workspace = Workspace::new();
    fs::copy(
        workspace.path(COMPONENTS),
        workspace.path("out/runtime-extension-components.yaml"),
    )
    .unwrap();
    let run = workspace.undraft(&format!("{BUNDLE} --type runtime-extension"));
    assert!(
        run.stdout.contains("name: runtimeextension-pond-v1.2.0\n"),
        "{}",
        run.stderr
    );
    for (arguments, complaint) in [
        (BUNDLE.to_owned(), "Choose one with --type"),
        (BUNDLE.replace("name pond", "name Pond"), "lower-case"),
        (
            BUNDLE.replace("name pond", "type infrastructure --name cluster-api"),
            "core provider",
        ),
        (
            format!("{BUNDLE} --push oci://registry.test/pond"),
            "HOST/PATH",
        ),
        (format!("{BUNDLE} --images images"), "cannot be used with"),
    ] {
        let run = workspace.undraft(&arguments);
        assert!(
            run.code == 2 && run.stderr.contains(complaint),
            "{arguments}: {}",
            run.stderr
        );
    }
}

#[test]
fn what_would_break_an_upgrade_is_found_in_a_folder_of_config_maps() {
    let (old, new) = ("maps/v1.1.0.yaml", "maps/v1.2.0.yaml");
    assert_eq!(findings(&config_maps(&["v1.1.0", "v1.2.0"])), [""; 0]);
    assert_eq!(
        findings(&config_maps(&["v1.1.0"])),
        ["configmaps.version-missing"]
    );
    assert_eq!(
        findings(&config_maps(&["v1.2.0", "v1.2.1-rc.0"])),
        ["configmaps.prerelease-highest"]
    );
    for (file, from, to, code) in [
        (
            old,
            "version: v1.1.0",
            "version: stable",
            "configmaps.version-invalid",
        ),
        (
            old,
            "version: v1.1.0",
            "version: v1.2.0",
            "configmaps.version-duplicate",
        ),
        (
            old,
            "  components: |",
            "  component: |",
            "configmaps.unreadable",
        ),
        (
            old,
            "  labels:\n    managed",
            "  annotations: {provider.cluster.x-k8s.io/compressed: 'true'}\n  labels:\n    managed",
            "configmaps.unreadable",
        ),
        (old, "\ndata:", "\ndata: [", "configmaps.syntax"),
        (new, "minor: 1,", "minor: 0,", "configmaps.series-missing"),
        (
            new,
            "controller:v1.2.0",
            "controller:v1.1.0",
            "images.wrong-version",
        ),
    ] {
        let workspace = config_maps(&["v1.1.0", "v1.2.0"]);
        edit(&workspace, file, from, to);
        assert_eq!(
            findings(&workspace).first().map(String::as_str),
            Some(code),
            "{to}"
        );
    }
}

#[test]
fn providers_that_happen_to_share_a_version_keep_their_own_metadata() {
    let workspace = config_maps(&["v1.2.0"]);
    workspace.write(
        "maps/water.yaml",
        &workspace
            .undraft(&BUNDLE.replace("name pond", "name water"))
            .stdout,
    );
    assert_eq!(findings(&workspace), [""; 0]);
    edit(&workspace, "maps/water.yaml", "minor: 2,", "minor: 0,");
    assert_eq!(findings(&workspace), ["metadata.series-missing"]);
}

#[test]
fn a_provider_need_not_list_the_series_of_another() {
    let workspace = config_maps(&["v1.1.0", "v1.2.0"]);
    workspace.write(
        "maps/a-brook.yaml",
        &workspace
            .undraft(&BUNDLE.replace("name pond", "name brook"))
            .stdout,
    );
    edit(&workspace, "maps/a-brook.yaml", "minor: 1,", "minor: 0,");
    assert_eq!(findings(&workspace), [""; 0]);
}

#[test]
fn a_provider_s_selector_must_match_its_version_alone() {
    let workspace = config_maps(&["v1.1.0", "v1.2.0"]);
    workspace.undraft(&format!("{BUNDLE} --provider maps/provider.yaml"));
    assert_eq!(findings(&workspace), [""; 0]);
    edit(
        &workspace,
        "maps/provider.yaml",
        "        provider.cluster.x-k8s.io/version: v1.2.0\n",
        "",
    );
    insta::assert_snapshot!(
        workspace
            .undraft("verify --dir maps --tag v1.2.0 --offline")
            .stdout
    );
    edit(
        &workspace,
        "maps/provider.yaml",
        "version: v1.2.0",
        "version: 1.2.0",
    );
    assert_eq!(findings(&workspace), ["configmaps.selector-unmatched"]);
}
