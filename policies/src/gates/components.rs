use std::collections::BTreeMap;

use super::{Checked, Code, Context, Gate, codes, references};
use crate::{
    Finding, ImageReference, Severity,
    content::{FlawKind, crd::Crd, manifest::Shipped, variables::Unparsable},
    layout::{self, Components},
    plural,
    policy::Preset,
    prose::{counted, joined, listed, quoted},
};

pub(super) const GATE: Gate = Gate {
    name: "components",
    about: "The files that users install are ones that clusterctl, the operator and the API server accept.",
    codes: CODES,
    check,
};

codes! {
    INVALID_YAML = Error "components.invalid-yaml"
        "A document does not parse as Kubernetes reads YAML.";
    LIMIT = Error "components.limit"
        "The file is past one of the limits.";
    NOT_AN_OBJECT = Error "components.not-an-object"
        "A document is not a mapping with `apiVersion`, `kind` and a name.";
    WRONG_TYPE = Error "components.wrong-type"
        "A common field has a value of the wrong type.";
    REJECTED = Error "components.rejected"
        "The API server would refuse an object, for its API version, names, labels, selector, containers, volumes, subjects or CRD versions.";
    TOO_LARGE = Warning "components.too-large-to-apply"
        "An object has outgrown a client-side `kubectl apply`.";
    UNSUPPORTED = Error "components.unsupported"
        "clusterctl cannot process an object: a `List`, or a malformed `inject-ca-from`.";
    DUPLICATE = Warning "components.duplicate"
        "An object is defined twice.";
    NO_WORKLOAD = Error "components.no-workload"
        "A components file runs nothing.";
    VARIABLE_INVALID = Error "components.variable-invalid"
        "A `${...}` expression does not parse.";
    VARIABLE_PITFALL = Warning "components.variable-pitfall"
        "An expression does not do what it would in a shell.";
    VARIABLE_UNEXPANDED = Warning "components.variable-unexpanded"
        "A manifest has `${NAME:=default}`, which kubectl leaves as it is.";
    NAMESPACE_MISSING = Error "components.namespace-missing"
        "There is no Namespace object.";
    NAMESPACE_MULTIPLE = Error "components.namespace-multiple"
        "There is more than one Namespace object.";
    NAMESPACE_FOREIGN = Warning "components.namespace-foreign"
        "An object is written for another namespace, and will be moved.";
    IMAGE_NOT_CANONICAL = Error "components.image-not-canonical"
        "An image is not written with its full name.";
    IMAGE_UNLISTED = Warning "components.image-unlisted"
        "A workload is of a kind whose images clusterctl cannot list or override.";
    CRD_NAME = Error "components.crd-name"
        "A CRD is not named after the plural of its kind. A warning when that plural may be irregular.";
    CONTRACT_LABEL_MISSING = Warning "components.contract-label-missing"
        "No CRD of a provider that Cluster API refers to has a contract label.";
    CONTRACT_LABEL_VERSION = Warning "components.contract-label-version"
        "A contract label names an API version that its CRD does not serve.";
    NO_MANAGER = Warning "components.no-manager"
        "No Deployment has a container named `manager`.";
    PROVIDER_LABEL = Warning "components.provider-label"
        "The label `cluster.x-k8s.io/provider` is missing or unconventional.";
    ROLE_NOT_AGGREGATED = Warning "components.role-not-aggregated"
        "A provider with its own API group gives Cluster API no access to it.";
    REFERENCE_MISSING = Warning "components.reference-missing"
        "A ServiceAccount, role, Service, Secret, ConfigMap, Certificate or Issuer is named and not shipped.";
    WEBHOOK_UNREACHABLE = Warning "components.webhook-unreachable"
        "A webhook's Service lacks the port or selects no pod, or its Certificate is for another name.";
    CRD_NOT_GRANTED = Warning "components.crd-not-granted"
        "A CRD is new, and no role of a workload covers it.";
    CRD_NOT_SHIPPED = Warning "components.crd-not-shipped"
        "A workload may watch a resource of the project's own API group, and no CRD defines it.";
}

/// Upgrades and the operator supply a namespace, and do not check the names of CRDs.
pub(crate) const ONLY_INIT_MINDS: [&str; 2] = [CRD_NAME.name, NAMESPACE_MISSING.name];

/// Whether a finding of this code means that no working provider comes of the file, whatever level a policy gives it.
pub(crate) fn stops_installation(code: &str) -> bool {
    code != LIMIT.name
        && CODES
            .iter()
            .any(|each| each.name == code && each.severity == Severity::Error)
}

fn check(context: &Context) -> Checked {
    if context.components.is_empty() {
        return Checked::skipped("no components to check");
    }
    let mut findings = Vec::new();
    // The assets gate reports a file without documents.
    for file in context
        .components
        .iter()
        .filter(|file| file.manifest.documents > 0)
    {
        findings.extend(flaws(file));
        findings.extend(unserved(file));
        findings.extend(too_large(context, file));
        findings.extend(workload(file));
        if file.is_provider {
            findings.extend(variables(file));
            findings.extend(namespaces(file));
            findings.extend(images(file));
            findings.extend(
                file.manifest
                    .crds
                    .iter()
                    .filter_map(|crd| crd_name(file, crd)),
            );
            let conventions = [
                contract_labels(file),
                manager(file),
                provider_label(file),
                aggregation(file),
            ];
            if file.manifest.is_whole() {
                findings.extend(conventions.into_iter().flatten());
            }
        } else if context.preset == Preset::Kubernetes {
            findings.extend(unexpanded(file));
        }
    }
    findings.extend(references::check(context));
    let objects = context
        .components
        .iter()
        .map(|file| file.manifest.objects.len())
        .sum();
    Checked::new(
        findings,
        format!(
            "{} in {}",
            counted(objects, "object"),
            counted(context.components.len(), "file")
        ),
    )
}

fn flaws(file: &Components) -> Vec<Finding> {
    let flaws = &file.manifest.flaws;
    let mut findings = Vec::new();
    for flaw in flaws {
        let (code, consequence, hint) = match flaw.kind {
            FlawKind::Syntax => (
                INVALID_YAML,
                "The file cannot be installed",
                "Correct the YAML, and check that the file is whole.",
            ),
            FlawKind::Limit => (
                LIMIT,
                "The file cannot be checked",
                "Simplify or split it. docs/checks.md lists the limits.",
            ),
            FlawKind::NotAnObject => (
                NOT_AN_OBJECT,
                "The file cannot be installed",
                "Check that no build output got into the file, and that it is whole.",
            ),
            FlawKind::Conversion => (
                WRONG_TYPE,
                "Installation fails",
                "Quote a string that looks like a number or a boolean, and nothing else.",
            ),
            FlawKind::Rejected => (
                REJECTED,
                "Installation stops half-way",
                "Correct the object; `kubectl apply --dry-run=server` shows the same.",
            ),
            FlawKind::Unsupported if file.is_provider => (
                UNSUPPORTED,
                "clusterctl rejects the file",
                "Write the object as described.",
            ),
            FlawKind::Unsupported | FlawKind::Duplicate => continue,
        };
        findings.push(
            code.finding(format!("{consequence}: {}.", flaw.detail), hint)
                .at(file.name, flaw.line),
        );
    }
    let duplicates = || flaws.iter().filter(|flaw| flaw.kind == FlawKind::Duplicate);
    if let Some(first) = duplicates().next() {
        let message = format!(
            "The file defines {} again, and the last definition wins.",
            joined(duplicates().map(|flaw| flaw.detail.clone()))
        );
        findings.push(
            DUPLICATE
                .finding(message, "Keep one definition of each object.")
                .at(file.name, first.line),
        );
    }
    findings
}

fn unserved(file: &Components) -> Vec<Finding> {
    let manifest = file.manifest;
    let finding = |object: &Shipped| {
        let message = format!(
            "Installation stops half-way: {}.",
            object.unserved.as_ref()?
        );
        let hint = "Move the object to a version that is served, or remove it.";
        let finding = REJECTED.finding(message, hint).at(file.name, object.line);
        // Projects keep such a policy in a file of its own, for those with old clusters.
        if object.id.kind == "PodSecurityPolicy" && manifest.workloads.is_empty() {
            return Some(finding.with_severity(Severity::Warning));
        }
        Some(finding)
    };
    manifest.objects.iter().filter_map(finding).collect()
}

/// Those who installed the previous release have learnt of what was too large then. clusterctl
/// does not mind, so a provider's file is told only when an object crosses the limit.
fn too_large(context: &Context, file: &Components) -> Option<Finding> {
    let was_too_large: BTreeMap<_, _> = (context.previous_components.iter())
        .flat_map(|before| &before.manifest.objects)
        .map(|object| (&object.id, object.is_too_large_to_apply))
        .collect();
    let is_news = |object: &&Shipped| match was_too_large.get(&object.id) {
        Some(was) => !was,
        None => context.preset == Preset::Kubernetes,
    };
    let outgrown: Vec<_> = (file.manifest.objects.iter())
        .filter(|object| object.is_too_large_to_apply)
        .filter(is_news)
        .collect();
    let line = outgrown.first()?.line;
    let message = format!(
        "`kubectl apply` copies an object into an annotation of at most 256 KiB, and so refuses {}.",
        listed(outgrown.iter().map(|object| &object.id))
    );
    let hint = "Tell users to pass `--server-side`, or shorten the descriptions.";
    Some(TOO_LARGE.finding(message, hint).at(file.name, line))
}

fn workload(file: &Components) -> Option<Finding> {
    let needs_one = file.is_provider || file.name.ends_with("-components.yaml");
    if !needs_one || !file.manifest.workloads.is_empty() || !file.manifest.is_whole() {
        return None;
    }
    let message = "The file has no Deployment or other workload. It would install without an \
                   error and run nothing.";
    let hint = "Check that it was built in full and not cut short.";
    Some(NO_WORKLOAD.finding(message, hint).in_file(file.name))
}

pub(super) fn unparsable_variable(
    code: &Code,
    file: &str,
    Unparsable { expression, reason }: &Unparsable,
) -> Finding {
    let message = format!(
        "clusterctl stops at {} with \"{reason}\", whatever the user sets.",
        quoted(&expression.text)
    );
    let hint = "Write `${NAME}` or `${NAME:=default}`. Where no variable is meant, even in a comment, write `$${`.";
    code.finding(message, hint).at(file, expression.line)
}

fn variables(file: &Components) -> Option<Finding> {
    if let Some(unparsable) = &file.manifest.unparsable_variable {
        return Some(unparsable_variable(
            &VARIABLE_INVALID,
            file.name,
            unparsable,
        ));
    }
    let pitfalls = &file.manifest.variables.pitfalls;
    let each = pitfalls
        .iter()
        .map(|(expression, effect)| format!("{} {effect}", quoted(&expression.text)));
    let message = format!("In clusterctl, unlike in a shell, {}.", joined(each));
    let hint = "Write every use of a variable alike, as `${NAME}` or as `${NAME:=default}`.";
    Some(
        VARIABLE_PITFALL
            .finding(message, hint)
            .at(file.name, pitfalls.first()?.0.line),
    )
}

fn unexpanded(file: &Components) -> Option<Finding> {
    let expression = file.manifest.variables.first_default.as_ref()?;
    let message = format!(
        "kubectl does not substitute variables, so {} reaches the cluster as it is.",
        quoted(&expression.text)
    );
    let hint = "Unless a shell in the container is meant to read it, substitute it when the file is built.";
    Some(
        VARIABLE_UNEXPANDED
            .finding(message, hint)
            .at(file.name, expression.line),
    )
}

fn namespaces(file: &Components) -> Option<Finding> {
    match &file.manifest.namespaces[..] {
        [] if !file.manifest.is_whole() => None,
        [] => {
            let message = "The file has no Namespace, so `clusterctl init` fails unless it is \
                           given `--target-namespace`.";
            let hint = "Add the Namespace that the provider runs in.";
            Some(NAMESPACE_MISSING.finding(message, hint).in_file(file.name))
        }
        [own] => foreign_namespaces(file, &own.text),
        all @ [_, second, ..] => {
            let message = format!(
                "clusterctl rejects a file with more than one Namespace, and this has {}.",
                listed(all.iter().map(|namespace| &namespace.text))
            );
            let finding = NAMESPACE_MULTIPLE.finding(message, "Keep only the provider's own.");
            Some(finding.at(file.name, second.line))
        }
    }
}

fn foreign_namespaces(file: &Components, own: &str) -> Option<Finding> {
    let mut first_objects = BTreeMap::new();
    for object in &file.manifest.objects {
        if let Some(namespace) = &object.id.namespace
            && namespace != own
        {
            first_objects.entry(namespace).or_insert(object);
        }
    }
    let line = first_objects.values().next()?.line;
    let moved = first_objects
        .iter()
        .map(|(namespace, object)| format!("{} from {}", quoted(&object.id), quoted(namespace)));
    let message = format!(
        "clusterctl puts every object into the provider's namespace, so it moves {}.",
        joined(moved)
    );
    let hint = "Check that they work there, or install them another way.";
    Some(NAMESPACE_FOREIGN.finding(message, hint).at(file.name, line))
}

fn images(file: &Components) -> Vec<Finding> {
    if file.is_exempt {
        return Vec::new();
    }
    let (seen, unseen): (Vec<_>, Vec<_>) = file
        .manifest
        .workloads
        .iter()
        .partition(|each| each.is_seen_by_clusterctl());
    let short = seen
        .iter()
        .flat_map(|workload| &workload.images)
        .filter_map(|image| {
            let full = image
                .text
                .parse::<ImageReference>()
                .ok()
                .filter(|full| full.to_string() != image.text)?;
            let message = format!(
                "clusterctl rejects the image {}: \"repository name must be canonical\".",
                quoted(&image.text)
            );
            Some(
                IMAGE_NOT_CANONICAL
                    .finding(message, format!("Write its full name, `{full}`."))
                    .at(file.name, image.line),
            )
        });
    let unlisted = unseen.first().map(|first| {
        let names = listed(unseen.iter().map(|workload| &workload.id));
        let message =
            format!("clusterctl neither lists nor overrides the images of {names}, so air-gapped installs miss them.");
        IMAGE_UNLISTED
            .finding(message, "Use a Deployment or a DaemonSet, or document the images.")
            .at(file.name, first.line)
    });
    short.chain(unlisted).collect()
}

fn crd_name(file: &Components, crd: &Crd) -> Option<Finding> {
    let plural = plural::of(&crd.kind);
    let expected = format!("{}.{}", plural.word, crd.group);
    (crd.name != expected && !crd.skips_name_check).then(|| {
        let (severity, verb) = if plural.is_certain {
            (Severity::Error, "rejects")
        } else {
            (Severity::Warning, "may reject")
        };
        let message = format!(
            "`clusterctl init` {verb} the CRD {}, as it expects {}.",
            quoted(&crd.name),
            quoted(expected)
        );
        let hint = "Rename it. If Cluster API never refers to it, annotate it with \
                    `clusterctl.cluster.x-k8s.io/skip-crd-name-preflight-check`.";
        CRD_NAME
            .finding(message, hint)
            .with_severity(severity)
            .at(file.name, crd.line)
    })
}

/// Core controllers follow references to the objects of these providers.
fn is_referred_to(file: &Components) -> bool {
    matches!(
        layout::provider_type(file.name),
        Some("infrastructure" | "bootstrap" | "control-plane")
    )
}

fn contract_labels(file: &Components) -> Option<Finding> {
    let crds = &file.manifest.crds;
    if is_referred_to(file) && crds.iter().all(|crd| crd.contracts.is_empty()) {
        let message = "No CRD has a contract label, so Cluster API cannot tell which API version to use for its objects.";
        let hint = "Label them as `cluster.x-k8s.io/v1beta2: v1beta1`: the contract, then your API versions joined by `_`.";
        return Some(
            CONTRACT_LABEL_MISSING
                .finding(message, hint)
                .at(file.name, crds.first()?.line),
        );
    }
    // Labels are often put on all CRDs at once, and matter only on the kinds that a Cluster or a Machine can name.
    let is_named = |crd: &&Crd| {
        let kind = crd.kind.trim_end_matches("Template");
        [
            "Cluster",
            "Machine",
            "MachinePool",
            "Config",
            "ControlPlane",
        ]
        .iter()
        .any(|role| kind.ends_with(role))
    };
    let is_stale = |crd: &&Crd| {
        let newest = crd
            .contracts
            .iter()
            .next_back()
            .and_then(|(_, versions)| versions.split('_').max_by_key(|each| maturity(each)));
        newest.is_some_and(|version| !crd.served.contains(version))
    };
    let stale: Vec<_> = crds.iter().filter(is_named).filter(is_stale).collect();
    let names = listed(stale.iter().map(|crd| &crd.name));
    let message = format!(
        "The contract label of {names} names an API version that is not served, and Cluster API would ask for it."
    );
    Some(
        CONTRACT_LABEL_VERSION
            .finding(message, "List only served versions in the label.")
            .at(file.name, stale.first()?.line),
    )
}

/// Kubernetes' order of API versions: stable above beta above alpha, and then by number.
fn maturity(version: &str) -> (bool, bool, Vec<u64>) {
    let numbers = version
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
        .collect();
    (
        !version.contains("alpha"),
        !version.contains("beta"),
        numbers,
    )
}

fn manager(file: &Components) -> Option<Finding> {
    let workloads = &file.manifest.workloads;
    let first = workloads.first()?;
    if workloads
        .iter()
        .any(|each| each.id.kind == "Deployment" && each.has_manager)
    {
        return None;
    }
    let message = "No Deployment has a container named `manager`, so `clusterctl init --wait-providers` does not wait for it.";
    Some(
        NO_MANAGER
            .finding(message, "Name the controller's container `manager`.")
            .at(file.name, first.line),
    )
}

fn provider_label(file: &Components) -> Option<Finding> {
    let prefix = layout::provider_type(file.name).map(|name| {
        if name == "core" {
            "cluster-api".into()
        } else {
            format!("{name}-")
        }
    });
    let is_conventional = |label: &String| {
        prefix
            .as_ref()
            .is_none_or(|prefix| label.starts_with(prefix))
    };
    let (label, line) = file
        .manifest
        .provider_labels
        .iter()
        .find(|(label, _)| !label.as_ref().is_some_and(is_conventional))?;
    let state = label.as_ref().map_or_else(
        || "is missing from some objects".into(),
        |label| format!("is {}", quoted(label)),
    );
    let message = format!(
        "The label `cluster.x-k8s.io/provider` {state}. clusterctl sets it, but other installers do not."
    );
    let hint =
        "Give every object the provider's type and name, such as `infrastructure-openstack`.";
    Some(PROVIDER_LABEL.finding(message, hint).at(file.name, *line))
}

fn aggregation(file: &Components) -> Option<Finding> {
    let labelled = || {
        file.manifest
            .crds
            .iter()
            .filter(|crd| !crd.contracts.is_empty())
    };
    let label = (
        "cluster.x-k8s.io/aggregate-to-manager".into(),
        "true".into(),
    );
    let is_aggregated = file
        .manifest
        .roles
        .iter()
        .any(|role| role.labels.contains(&label));
    if !is_referred_to(file) || is_aggregated || labelled().any(Crd::is_in_shared_group) {
        return None;
    }
    let crd = labelled().next()?;
    let message = format!(
        "Cluster API's controllers have no access to the API group {}.",
        quoted(&crd.group)
    );
    let hint = "Ship a ClusterRole for it with the label `cluster.x-k8s.io/aggregate-to-manager: \"true\"`.";
    Some(
        ROLE_NOT_AGGREGATED
            .finding(message, hint)
            .at(file.name, crd.line),
    )
}
