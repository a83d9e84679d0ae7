//! Helm charts, as assets and in registries.

use undraft_sim::{Layer, Sim};

use crate::workspace::{IMAGE, Workspace};

const NONE: [&str; 0] = [];
const MISSING: [&str; 1] = ["images.missing"];
const WRONG_IMAGE: [&str; 1] = ["charts.wrong-image"];
const METADATA: &str = "apiVersion: v2\nname: pond\nversion: 1.2.0\nappVersion: v1.2.0\n";
const PLAIN: &str =
    "- image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}";
const BY_HELPER: &str =
    r#"- image: {{ include "pond.image" (list .Values.image .Chart.AppVersion) }}"#;

struct Bench {
    sim: Sim,
    workspace: Workspace,
}

impl Bench {
    fn new() -> Self {
        let sim = Sim::start();
        sim.push_image(IMAGE);
        Self {
            sim,
            workspace: Workspace::new(),
        }
    }

    fn findings(&self, arguments: &str) -> Vec<String> {
        let url = self.sim.registry_url("registry.test");
        let arguments = format!("--mirror registry.test={url} {arguments}");
        self.workspace.findings(&arguments)
    }

    fn attach(&self, path: &str, metadata: &str, values: &str, containers: &str) {
        let archive = Layer::new()
            .file("pond/Chart.yaml", metadata)
            .file("pond/values.yaml", values)
            .file("pond/templates/pod.yaml", pod(containers));
        std::fs::write(self.workspace.path(path), archive.bytes()).unwrap();
    }

    fn running(&self, values: &str, containers: &str) -> Vec<String> {
        self.attach("out/pond-1.2.0.tgz", METADATA, values, containers);
        self.findings("")
    }
}

fn pod(containers: &str) -> String {
    format!("kind: Pod\nspec:\n  containers:\n{containers}\n")
}

fn values(name: &str, tag: &str) -> String {
    format!("image:\n  repository: registry.test/{name}\n  tag: '{tag}'\n")
}

#[test]
fn the_projects_image_exists_and_is_this_releases() {
    let bench = Bench::new();
    bench.sim.push_image("registry.test/pond/controller:v1.1.0");
    for template in [PLAIN, BY_HELPER] {
        let with = |name, tag| bench.running(&values(name, tag), template);
        assert_eq!(with("pond/controller", "v1.2.0"), NONE);
        assert_eq!(with("pond/controller", ""), NONE);
        assert_eq!(with("pond/controller", "1.2.0"), MISSING);
        assert_eq!(with("pond/agent", ""), MISSING);
        assert_eq!(with("pond/controller", "v1.1.0"), WRONG_IMAGE);
        assert!(with("k8s-staging-pond/controller", "dev").contains(&WRONG_IMAGE[0].into()));
    }
}

#[test]
fn a_tag_that_was_never_filled_in_fails() {
    let bench = Bench::new();
    let template = "- image: '{{ .Values.image.repository }}:{{ .Values.image.tag }}'";
    for tag in ["", "${TAG}"] {
        assert_eq!(
            bench.running(&values("pond/controller", tag), template),
            WRONG_IMAGE
        );
    }
}

#[test]
fn a_template_may_add_the_v() {
    let bench = Bench::new();
    for template in [
        "- image: '{{ .Values.image.repository }}:v{{ .Values.image.tag }}'",
        r#"- image: {{ printf "%s:v%s" .Values.image.repository (default .Chart.Version .Values.image.tag) | quote }}"#,
        r#"- image: {{ include "name" . }}:{{ printf "v%s" .Values.image.tag }}"#,
    ] {
        assert_eq!(
            bench.running(&values("pond/controller", "1.2.0"), template),
            NONE
        );
    }
}

#[test]
fn another_projects_image_counts_only_where_it_surely_runs() {
    let bench = Bench::new();
    let values = "proxy: {enabled: true, image: 'registry.test/other/proxy:v0.1'}\nextra: false";
    let line = "- image: {{ .Values.proxy.image }}";
    for (template, expected) in [
        ("LINE", &MISSING[..]),
        (
            "{{- if .Values.proxy.enabled }}\nLINE\n{{- end }}",
            &MISSING,
        ),
        (
            "{{ if .Values.extra }}\n{{ else if not .Values.unset }}\nLINE\n{{ end }}",
            &MISSING,
        ),
        (
            "{{ with .Values.proxy }}\n- image: {{ .image }}\n{{ end }}",
            &MISSING,
        ),
        (
            "- image: {{ include \"p\" . | quote }}\n{{ define \"p\" -}}\n{{ tpl .Values.proxy.image . }}\n{{- end }}",
            &MISSING,
        ),
        (
            "- image: {{ if .Values.extra }}\n  {{- .Values.a }}\n{{- else }}\n  {{- .Values.proxy.image }}\n{{- end }}",
            &MISSING,
        ),
        (
            "LINE\n{{- if .Release.IsInstall }}\n  args: []\n{{- end }}",
            &MISSING,
        ),
        (
            "LINE{{ if .Release.IsInstall }}-a{{ else }}-b{{ end }}",
            &NONE,
        ),
        (
            "- image: {{ include \"p\" . }}\n{{ define \"p\" }}{{ include \"p\" . }}{{ end }}",
            &NONE,
        ),
        ("{{ if .Values.extra }}\nLINE\n{{ end }}", &NONE),
        ("{{ if .Values.proxy }}\n{{ else }}\nLINE\n{{ end }}", &NONE),
        (
            "{{ if .Capabilities.APIVersions.Has \"a/v1\" }}\nLINE\n{{ end }}",
            &NONE,
        ),
        ("{{/*\nLINE\n*/}}\n# LINE", &NONE),
        ("- image: {{ include \"proxy\" . }}", &NONE),
    ] {
        let found = bench.running(values, &template.replace("LINE", line));
        assert_eq!(found, expected, "{template}");
    }
    let off = "agent: {enabled: false, image: {repository: registry.test/pond/agent, tag: v1.2.0}}";
    assert_eq!(bench.running(off, BY_HELPER), NONE);
}

#[test]
fn an_attached_chart_has_the_releases_versions_unless_it_has_its_own() {
    let bench = Bench::new();
    bench
        .workspace
        .release("v1.1.0", "registry.test/pond/controller:v1.1.0");
    let attach = |path: &str, version: &str, app_version: &str| {
        let metadata = format!("name: pond\nversion: {version}\nappVersion: {app_version}");
        bench.attach(path, &metadata, "", "");
    };
    let compared = || bench.findings("--offline --previous v1.1.0");

    attach("out/pond-1.2.0.tgz", "1.1.0", "v1.2.0");
    assert_eq!(bench.findings("--offline"), ["charts.version"]);
    attach("v1.1.0/pond-1.1.0.tgz", "1.1.0", "v1.1.0");
    attach("out/pond-1.2.0.tgz", "1.2.0", "v1.1.0");
    assert_eq!(compared(), ["charts.app-version"]);
    attach("v1.1.0/pond-1.1.0.tgz", "1.1.0", "v7.0.0");
    assert_eq!(compared(), NONE);

    std::fs::remove_file(bench.workspace.path("out/pond-1.2.0.tgz")).unwrap();
    attach("out/pond-0.3.0.tgz", "0.3.0", "v1.2.0");
    assert_eq!(bench.findings("--offline"), NONE);
    assert!(compared().contains(&"charts.version".into()));
}

#[test]
fn an_asset_that_is_meant_as_a_chart_is_one() {
    let bench = Bench::new();
    for (metadata, values) in [
        ("name: pond", ""),
        ("name: pond\nversion: ${VERSION}", ""),
        (METADATA, "image: ["),
    ] {
        bench.attach("out/pond-1.2.0.tgz", metadata, values, "");
        assert_eq!(bench.findings("--offline"), ["charts.not-a-chart"]);
    }
    let npm = Layer::new().file("package/package.json", "{}").bytes();
    std::fs::write(bench.workspace.path("out/pond-1.2.0.tgz"), npm).unwrap();
    assert_eq!(bench.findings("--offline"), NONE);
    bench
        .workspace
        .release("v1.1.0", "registry.test/pond/controller:v1.1.0");
    bench.attach("v1.1.0/pond-1.1.0.tgz", METADATA, "", "");
    assert_eq!(
        bench.findings("--offline --previous v1.1.0"),
        ["charts.not-a-chart"]
    );
}

#[test]
fn a_chart_in_a_registry_is_opened() {
    let bench = Bench::new();
    let policy = "charts: [{name: 'oci://registry.test/pond/charts/pond'}]";
    bench.workspace.write("policy.yaml", policy);
    let with = |values: &str| {
        let files = [("values.yaml", values), ("templates/pod.yaml", &pod(PLAIN))];
        let chart = "registry.test/pond/charts/pond:1.2.0";
        bench.sim.push_chart(chart, "v1.2.0", &files);
        bench.findings("")
    };
    assert_eq!(with(&values("pond/controller", "")), NONE);
    assert_eq!(with(&values("pond/controller", "1.2.0")), MISSING);
    assert_eq!(with("image: ["), ["charts.not-a-chart"]);
    bench.sim.push_image("registry.test/pond/controller:latest");
    assert_eq!(with(&values("pond/controller", "latest")), WRONG_IMAGE);
    bench.sim.push_image("registry.test/pond/agent:v1.2.0");
    assert_eq!(with(&values("pond/agent", "")), NONE);
}
