use undraft_policies::facts::{Asset, Content};

use crate::release::{COMPONENTS, COMPONENTS_TEXT, IMAGE, Release};

fn edited(from: &str, to: &str) -> Release {
    Release::good().edit(COMPONENTS, from, to)
}

#[test]
fn every_provider_type_is_checked() {
    for kind in [
        "core",
        "bootstrap",
        "control-plane",
        "infrastructure",
        "ipam",
        "runtime-extension",
        "addon",
    ] {
        let label = if kind == "core" {
            "cluster-api".into()
        } else {
            format!("{kind}-pond")
        };
        let name = format!("{kind}-components.yaml");
        let release = Release::good().without(COMPONENTS).file(
            &name,
            &COMPONENTS_TEXT.replace("infrastructure-pond", &label),
        );
        release.finds(&[]);
        release
            .edit(&name, "kind: Namespace", "kind: ConfigMap")
            .finds(&["error components.namespace-missing"]);
    }
}

#[test]
fn the_policy_can_name_an_unconventional_file() {
    let release = Release::good()
        .without(COMPONENTS)
        .file("pond.yaml", COMPONENTS_TEXT);
    release.finds(&["error assets.components-missing"]);
    release
        .policy("assets: {components: [pond.yaml]}")
        .finds(&[]);
}

#[test]
fn a_file_of_all_providers_may_have_several_namespaces() {
    let all = format!(
        "{COMPONENTS_TEXT}---\n{}",
        COMPONENTS_TEXT
            .replace("pond-", "lake-")
            .replace("pondclusters", "lakes")
    );
    Release::good()
        .file("cluster-api-components.yaml", &all)
        .finds(&[]);
}

#[test]
fn development_and_exempt_files_may_use_staging_images() {
    let staging = COMPONENTS_TEXT.replace(IMAGE, "gcr.io/k8s-staging-pond/controller:v1.2.0");
    Release::good()
        .file("infrastructure-components-development.yaml", &staging)
        .finds(&[]);
    let release = Release::good().file("infrastructure-components-ci.yaml", &staging);
    release.finds(&["error images.staging"]);
    release.policy("assets: {exempt: ['*-ci.yaml']}").finds(&[]);
}

#[test]
fn images_come_from_every_workload_and_nowhere_else() {
    let pod =
        |name: &str| format!("spec: {{containers: [{{name: c, image: 'other.test/{name}:1'}}]}}");
    let release = edited(
        "containers:",
        "initContainers: [{name: i, image: 'other.test/init:1'}]\n      containers:",
    )
    .object("v1", "Pod", "p", &pod("pod"))
    .object(
        "batch/v1",
        "Job",
        "j",
        &format!("spec: {{template: {{{}}}}}", pod("job")),
    )
    .object(
        "batch/v1",
        "CronJob",
        "c",
        &format!(
            "spec: {{jobTemplate: {{spec: {{template: {{{}}}}}}}}}",
            pod("cron")
        ),
    )
    .object(
        "apps/v1",
        "StatefulSet",
        "s",
        &format!("spec: {{selector: {{}}, template: {{{}}}}}", pod("set")),
    )
    .object(
        "pond.test/v1",
        "Deployment",
        "d",
        &format!("spec: {{image: vm, template: {{{}}}}}", pod("custom")),
    );
    let others = ["cron", "init", "job", "pod", "set"].map(|name| format!("other.test/{name}:1"));
    assert_eq!(
        release.report().images,
        [&others[..], &[IMAGE.into()]].concat()
    );
    release.finds(&["warning components.image-unlisted"]);
}

#[test]
fn what_clusterctl_or_the_api_server_rejects_is_an_error_at_its_line() {
    for (from, to, code, line) in [
        (
            "scope: Namespaced",
            "scope: Name: spaced",
            "invalid-yaml",
            22,
        ),
        (
            "---\napiVersion: apps/v1",
            "---\nmake: done\n---\napiVersion: apps/v1",
            "not-an-object",
            36,
        ),
        ("replicas: 1", "replicas: '1'", "wrong-type", 44),
        (
            "- --leader-elect",
            "- ${POND_LEADS:=true}",
            "wrong-type",
            57,
        ),
        (
            "matchLabels:\n      app: pond",
            "matchLabels:\n      app: lake",
            "rejected",
            47,
        ),
        (
            "apiextensions.k8s.io/v1",
            "apiextensions.k8s.io/v1beta1",
            "rejected",
            8,
        ),
        ("storage: false", "storage: true", "rejected", 8),
        (
            "pond-system/serving-cert",
            "serving-cert",
            "unsupported",
            12,
        ),
        (
            "a virtual machine",
            "${machine.name}",
            "variable-invalid",
            30,
        ),
        ("pondclusters", "ponds", "crd-name", 8),
    ] {
        let release = edited(from, to);
        let code = format!("components.{code}");
        release.finds(&[&format!("error {code}")]);
        assert_eq!(release.finding(&code).line, Some(line), "{to}");
    }
}

#[test]
fn a_crd_can_opt_out_of_the_name_check() {
    let skip = "annotations:\n    clusterctl.cluster.x-k8s.io/skip-crd-name-preflight-check: ''";
    edited("pondclusters", "ponds")
        .edit(COMPONENTS, "annotations:", skip)
        .finds(&[]);
}

#[test]
fn a_file_cut_at_a_document_boundary_fails() {
    let (cut, _) = COMPONENTS_TEXT.rsplit_once("---\n").unwrap();
    Release::good()
        .file(COMPONENTS, cut)
        .finds(&["error components.no-workload"]);
}

#[test]
fn conventions_are_warnings() {
    for (from, to, code) in [
        ("name: manager", "name: controller", "no-manager"),
        (
            "provider: infrastructure-pond",
            "provider: pond",
            "provider-label",
        ),
        (
            "namespace: pond-system",
            "namespace: kube-system",
            "namespace-foreign",
        ),
        (
            "    cluster.x-k8s.io/v1beta2: v1alpha1_v1beta1\n",
            "",
            "contract-label-missing",
        ),
        (
            "v1alpha1_v1beta1",
            "v1beta2_v1alpha1",
            "contract-label-version",
        ),
        (
            "infrastructure.cluster.x-k8s.io",
            "pond.test",
            "role-not-aggregated",
        ),
        (
            "${POND_LOG_LEVEL:=2}",
            "${POND_LOG_LEVEL:?required}",
            "variable-pitfall",
        ),
    ] {
        edited(from, to).finds(&[&format!("warning components.{code}")]);
    }
    Release::good()
        .object("v1", "Secret", "s", "")
        .object("v1", "Secret", "s", "")
        .finds(&["warning components.duplicate"]);
}

#[test]
fn a_required_variable_fits_any_field() {
    edited("replicas: 1", "replicas: ${POND_REPLICAS}")
        .object("v1", "Secret", "s", "data: {key: ${POND_KEY}}")
        .finds(&[]);
}

#[test]
fn an_image_in_a_variable_is_checked_by_its_default() {
    assert_eq!(
        edited(IMAGE, &format!("${{POND_IMAGE:={IMAGE}}}"))
            .report()
            .images,
        [IMAGE]
    );
    edited(IMAGE, "${POND_IMAGE}").finds(&["warning images.variable"]);
}

#[test]
fn templates_need_not_be_yaml_before_substitution() {
    let cluster = "apiVersion: cluster.x-k8s.io/v1beta2\nkind: Cluster\nmetadata: {name: ${CLUSTER_NAME}}\n\
                   spec:\n  paused: false\n${EXTRA}\n";
    let with = |text: &str| Release::good().file("cluster-template.yaml", text);
    with(cluster).finds(&[]);
    with(&format!("{cluster}# ${{a.b}}\n")).finds(&["error templates.variable-invalid"]);
    with(&format!("{cluster}  ]\n")).finds(&["warning templates.invalid-yaml"]);

    let topology = with(&format!(
        "{cluster}  topology: {{classRef: {{name: quick}}}}\n"
    ));
    topology.finds(&["warning templates.class-missing"]);
    topology
        .file("clusterclass-quick.yaml", "kind: ClusterClass")
        .finds(&[]);
}

#[test]
fn components_must_fit_the_operators_config_map_once_gzipped() {
    let with = |data: String| {
        Release::good().object("v1", "ConfigMap", "data", &format!("data: {{a: x{data}}}"))
    };
    with("a".repeat(3 << 20)).finds(&[]);
    let noise = (0..40_000_u32).map(|seed| {
        undraft_policies::Digest::of(&seed.to_le_bytes())
            .hex()
            .to_owned()
    });
    with(noise.collect()).finds(&["error operator.too-large"]);
}

#[test]
fn files_past_the_limits_are_refused() {
    let levels = (1..12).map(|level| {
        format!(
            "a{level}: &a{level} [{}]",
            format!("*a{},", level - 1).repeat(9)
        )
    });
    let bomb = format!("a0: &a0 x\n{}", levels.collect::<Vec<_>>().join("\n"));
    for text in [
        bomb,
        "[".repeat(100_000),
        "- ".repeat(100_000),
        "#\n---\nnull\n".repeat(25_000),
    ] {
        Release::good()
            .file(COMPONENTS, &format!("{COMPONENTS_TEXT}---\n{text}"))
            .finds(&["error components.limit"]);
    }

    let unread = |size| {
        let mut release = Release::good();
        release.facts.files.0[1] = Asset {
            size,
            content: None,
            ..release.facts.files.0[1].clone()
        };
        release
    };
    unread(Content::MAX_SIZE + 1).finds(&["error assets.too-large"]);
    unread(100).finds(&["unknown assets.unread"]);
}

#[test]
fn repeats_are_counted() {
    let release = Release::good().file(
        COMPONENTS,
        &format!("{COMPONENTS_TEXT}{}", "---\nstray: text\n".repeat(30)),
    );
    let report = release.report();
    assert_eq!(report.findings().count(), 20);
    assert!(
        report
            .findings()
            .last()
            .unwrap()
            .message
            .ends_with("10 more like this are not shown.")
    );
}

#[test]
fn a_release_without_the_manifests_that_its_policy_expects_fails() {
    let release = Release::empty("v1.2.0").file("checksums.txt", "0  install.yaml");
    release.finds(&[]);
    for policy in ["preset: kubernetes", "assets: {components: [install.yaml]}"] {
        release
            .clone()
            .policy(policy)
            .finds(&["error assets.components-missing"]);
    }
}

#[test]
fn kubectl_takes_a_list_of_one_kind() {
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: pond}}";
    let list = format!(
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleList\nitems: [{role}]\n---\n{role}"
    );
    Release::empty("v1.2.0")
        .file("roles.yaml", &list.replacen("pond", "lake", 1))
        .finds(&[]);
}

#[test]
fn nested_variables_count_towards_the_limit() {
    edited(
        "a virtual machine",
        &format!("${{A:={}}}", "${B}".repeat(100_000)),
    )
    .finds(&["error components.variable-invalid"]);
}

#[test]
fn an_api_that_kubernetes_has_removed_is_an_error() {
    for (api_version, kind) in [
        ("policy/v1beta1", "PodDisruptionBudget"),
        ("policy/v1beta1", "PodSecurityPolicy"),
        ("autoscaling/v2beta2", "HorizontalPodAutoscaler"),
        ("extensions/v1beta1", "Ingress"),
        ("cert-manager.io/v1alpha2", "Issuer"),
    ] {
        let with = |api_version| Release::good().object(api_version, kind, "pond", "");
        with(api_version).finds(&["error components.rejected"]);
        with("pond.test/v1beta1").finds(&[]);
    }
    let policy = "{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: pond}}";
    Release::empty("v1.2.0")
        .file("install.yaml", &COMPONENTS_TEXT.replace("${", "("))
        .file("psp.yaml", policy)
        .finds(&["warning components.rejected"]);
}

#[test]
fn names_and_labels_have_the_forms_that_kubernetes_demands() {
    let named = |kind, name: &str| Release::good().object("v1", kind, name, "");
    let long = "a".repeat(64);
    for release in [
        named("Service", &long),
        named("Service", "pond.metrics"),
        named("ConfigMap", "Pond"),
        edited("app: pond", "app: v1.2.0+build"),
        edited("app: pond", "a/b/c: pond"),
    ] {
        release.finds(&["error components.rejected"]);
    }
    named("ConfigMap", &long).finds(&[]);
    named("Service", "'${POND_SERVICE}'").finds(&[]);
    edited("app: pond", "app: ''").finds(&[]);
}

#[test]
fn an_object_that_outgrows_kubectl_apply_is_told_once() {
    let sized = |tag, words| {
        let text = COMPONENTS_TEXT
            .replace("${", "(")
            .replace("v1.2.0", tag)
            .replace("virtual ", &"frog ".repeat(words));
        Release::empty(tag).file("install.yaml", &text)
    };
    let warning = ["warning components.too-large-to-apply"];
    sized("v1.2.0", 52_000).finds(&[]);
    let large = sized("v1.2.0", 53_000);
    large.finds(&warning);
    large.clone().after(sized("v1.1.0", 1)).finds(&warning);
    large.after(sized("v1.1.0", 53_000)).finds(&[]);
}

#[test]
fn a_third_partys_manifest_need_not_carry_the_version() {
    let running = |image| COMPONENTS_TEXT.replace("${", "(").replace(IMAGE, image);
    let release = Release::empty("v1.2.0").file("install.yaml", &running(IMAGE));
    let with = |image| release.clone().file("extra.yaml", &running(image));
    let error = ["error images.wrong-version"];
    with("other.test/team/helper:v8.4.0").finds(&[]);
    with("other.test/team/helper:v8.4.0")
        .without("install.yaml")
        .finds(&error);
    with("registry.test/pond/controller:v1.1.0").finds(&error);

    with("registry.test/pond/agent:v8.4.0").finds(&[]);
    with("registry.test/pond/agent:v1.1.3").finds(&error);

    let stale = "other.test/team/agent:v1.1.0";
    let previous = Release::empty("v1.1.0").file("extra.yaml", &running(stale));
    with(stale).after(previous).finds(&error);
}
