//! What is in `deploy/`, given to the real programs that read it.

use std::process::Command;

use undraft_scenarios::Deployment;

use crate::{
    kubernetes::Cluster,
    workspace::{IMAGE, Run, Workspace},
};

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy");

/// `{deploy}` in `arguments` stands for that folder.
fn run(mut command: Command, arguments: &str) -> Run {
    Run::of(
        command.args(
            arguments
                .split_whitespace()
                .map(|argument| argument.replace("{deploy}", DEPLOY)),
        ),
    )
}

#[track_caller]
fn output(command: Command, arguments: &str) -> String {
    let run = run(command, arguments);
    assert_eq!(run.code, 0, "{arguments}:\n{}{}", run.stdout, run.stderr);
    run.stdout
}

#[test]
#[ignore = "needs helm, etcd, kube-apiserver and kubectl"]
fn the_chart_installs_and_its_pod_meets_the_restricted_standard() {
    let cluster = Cluster::start();
    let helm = || cluster.workspace.command("helm");
    output(helm(), "lint --strict {deploy}/chart");
    for (variant, kinds) in [
        ("sqlite", "persistentvolumeclaim"),
        ("postgres", "ingress,poddisruptionbudget"),
    ] {
        let chart = format!(
            "{{deploy}}/chart --values {{deploy}}/chart/ci/{variant}-values.yaml --namespace {variant}"
        );
        output(helm(), &format!("lint --strict {chart}"));
        cluster.kubectl(&format!("create namespace {variant}"));
        cluster.kubectl(&format!(
            "label namespace {variant} pod-security.kubernetes.io/enforce=restricted"
        ));
        output(helm(), &format!("install undraft {chart}"));
        output(
            helm(),
            &format!("upgrade undraft {chart} --set image.tag=v9.0.0"),
        );
        cluster.kubectl(&format!(
            "get service,{kinds} undraft --namespace {variant}"
        ));

        // The standard is enforced on pods, and this cluster has no controller to make one.
        let spec = cluster.kubectl(&format!(
            "get deployment undraft --namespace {variant} -o jsonpath={{.spec.template.spec}}"
        ));
        cluster.workspace.write(
            "pod.yaml",
            &format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: undraft}}\nspec: {spec}"),
        );
        cluster.kubectl(&format!(
            "create serviceaccount default --namespace {variant}"
        ));
        cluster.kubectl(&format!("create --filename pod.yaml --namespace {variant}"));
    }
}

#[test]
#[ignore = "needs helm"]
fn the_chart_refuses_values_that_cannot_work() {
    let workspace = Workspace::new();
    for (setting, message) in [
        ("replicas=2", "several replicas cannot share SQLite"),
        ("replica=2", "replica"),
        ("github.appId=mine", "appId"),
        ("github.existingSecret=", "set github.existingSecret"),
        ("ingress.enabled=true", "set ingress.host"),
    ] {
        let arguments = format!(
            "template {{deploy}}/chart --values {{deploy}}/chart/ci/sqlite-values.yaml --set {setting}"
        );
        let run = run(workspace.command("helm"), &arguments);
        assert!(
            run.code != 0 && run.stderr.contains(message),
            "{setting}: {}",
            run.stderr
        );
    }
}

#[test]
#[ignore = "needs promtool"]
fn the_alerts_fire_when_they_should() {
    let workspace = Workspace::new();
    output(
        workspace.command("promtool"),
        "check rules {deploy}/alerts.yaml",
    );
    output(
        workspace.command("promtool"),
        "test rules {deploy}/alerts.test.yaml",
    );
}

#[test]
fn each_alert_is_documented_and_reads_series_that_exist() {
    let deployment = Deployment::default();
    let server = deployment.start();
    deployment.prepare_release(&server, "v1.0.0");
    let (_, metrics) = deployment.get(&server, "/metrics");

    let words = include_str!("../../../deploy/alerts.yaml").split([' ', '\n', '(', ')', '[', '}']);
    let (mut alerts, mut series) = (0, 0);
    for word in words {
        if word.starts_with("Undraft") {
            assert!(
                include_str!("../../../docs/operations.md").contains(&format!("`{word}`")),
                "{word}"
            );
            alerts += 1;
        } else if word.starts_with("undraft_") && !word.contains(['~', '!']) {
            assert!(
                metrics.lines().any(|line| line.starts_with(word)),
                "{word} is not in:\n{metrics}"
            );
            series += 1;
        }
    }
    assert!(alerts > 0 && series >= alerts);
}

/// The program that was built for the tests stands in for the build stage, whose base image would have to be pulled.
#[test]
#[ignore = "needs buildah"]
fn the_final_stage_of_the_image_runs_the_program() {
    let workspace = Workspace::new();
    let mut make_rootfs = workspace.command(&format!("{DEPLOY}/make-rootfs"));
    make_rootfs.arg(env!("CARGO_BIN_EXE_undraft"));
    output(make_rootfs, "stage/rootfs");
    let buildah = |arguments: &str| {
        let mut buildah = workspace.command("buildah");
        buildah
            .env("BUILDAH_ISOLATION", "chroot")
            .arg("--root")
            .arg(workspace.path("images"));
        buildah
            .arg("--runroot")
            .arg(workspace.path("run"))
            .arg("--storage-driver=vfs");
        output(buildah, arguments)
    };
    let stage = workspace.path("stage");
    buildah(&format!(
        "build --pull=never --build-context build={} --file {{deploy}}/Containerfile --tag localhost/undraft stage",
        stage.display()
    ));
    assert_eq!(
        buildah("inspect --type image --format {{.OCIv1.Config.User}} localhost/undraft").trim(),
        "65532:65532"
    );

    // A look-up by name needs the resolver, and no HTTP client starts without CA certificates.
    let sim = undraft_sim::Sim::start();
    sim.push_image(IMAGE);
    let mirror = sim
        .registry_url("registry.test")
        .replace("127.0.0.1", "localhost");
    buildah("from --pull=never --name undraft localhost/undraft");
    buildah("copy undraft out /data/out");
    let report = buildah(&format!(
        "run undraft -- undraft verify --dir out --tag v1.2.0 --mirror registry.test={mirror} --format json"
    ));
    assert!(report.contains(r#""verdict": "pass""#), "{report}");
}
