use std::collections::{BTreeMap, BTreeSet};

use super::{Checked, Code, Context, Gate, codes, components::unparsable_variable};
use crate::{
    Finding,
    content::{FlawKind, Located, crd::Crd, manifest::Manifest, schema::Mismatches},
    facts::Files,
    layout,
    policy::Preset,
    prose::{counted, joined, listed, quoted},
};

pub(super) const GATE: Gate = Gate {
    name: "templates",
    about: "`clusterctl generate cluster` can use the cluster templates, and they fit the release's own CRDs. They need not be YAML before substitution.",
    codes: CODES,
    check,
};

codes! {
    NONE = Warning "templates.none"
        "An infrastructure provider defines a kind of cluster, and has no cluster template.";
    VARIABLE_INVALID = Error "templates.variable-invalid"
        "A `${...}` expression does not parse.";
    INVALID_YAML = Warning "templates.invalid-yaml"
        "A template is not YAML once its variables have plain values.";
    CLASS_MISSING = Warning "templates.class-missing"
        "A Cluster's topology names a ClusterClass that has no asset.";
    VERSION_UNSERVED = Error "templates.version-unserved"
        "An object has an API version that the release's CRD does not serve.";
    FIELD_UNKNOWN = Warning "templates.field-unknown"
        "An object has a field that the release's CRD lacks.";
    VALUE_INVALID = Warning "templates.value-invalid"
        "A value, or a variable's default, has the wrong type or is outside what the CRD allows.";
}

/// For where a release is held without its templates, as in the operator's ConfigMaps.
pub(crate) const NO_TEMPLATE: &str = NONE.name;

/// By group and kind. Alternative components files may each define one.
type Crds<'a> = BTreeMap<(&'a str, &'a str), Vec<&'a Crd>>;

fn check(context: &Context) -> Checked {
    let mut templates: Vec<_> = (context.facts.files.0.iter())
        .filter(|asset| layout::is_template(&asset.name))
        .filter_map(|asset| Some((asset.name.as_str(), asset.manifest()?)))
        .collect();
    if context.preset != Preset::ClusterApi || templates.is_empty() {
        return match none(context) {
            Some(finding) => Checked::new(vec![finding], "no cluster templates"),
            None => Checked::skipped("no cluster templates"),
        };
    }
    templates.sort_by_key(|(name, _)| *name);
    let mut crds = Crds::new();
    for crd in context
        .components
        .iter()
        .flat_map(|file| &file.manifest.crds)
    {
        crds.entry((&crd.group, &crd.kind)).or_default().push(crd);
    }

    let mut findings = Vec::new();
    for (name, template) in &templates {
        match unreadable(name, template) {
            Some(finding) => findings.push(finding),
            None => findings.extend(against_crds(name, template, &crds)),
        }
    }
    // A provider's flavours are made from one base, and so share a fault.
    let mut seen = BTreeSet::new();
    findings.retain(|each| {
        each.code == VERSION_UNSERVED.name
            || each.subjects.is_empty()
            || seen.insert(each.subjects.clone())
    });
    if !context.is_uploading {
        findings.extend(missing_classes(&context.facts.files, &templates));
    }
    Checked::new(findings, counted(templates.len(), "template"))
}

/// The upgrade gate tells of templates that the previous release had.
fn none(context: &Context) -> Option<Finding> {
    let has_templates = |files: &Files| files.0.iter().any(|it| layout::is_template(&it.name));
    let previous_has_any = (context.facts.previous.iter()).any(|(_, files)| has_templates(files));
    let defines_cluster = (context.components.iter())
        .filter(|file| file.is_provider)
        .filter(|file| layout::provider_type(file.name) == Some("infrastructure"))
        .flat_map(|file| &file.manifest.crds)
        .any(|crd| crd.kind.ends_with("Cluster"));
    if !defines_cluster
        || previous_has_any
        || has_templates(&context.facts.files)
        || context.is_uploading
    {
        return None;
    }
    Some(NONE.finding(
        "The release has no `cluster-template*.yaml`, so `clusterctl generate cluster` fails.",
        "Upload `cluster-template.yaml`, and any flavours as `cluster-template-NAME.yaml`.",
    ))
}

fn unreadable(name: &str, template: &Manifest) -> Option<Finding> {
    if let Some(unparsable) = &template.unparsable_variable {
        return Some(unparsable_variable(&VARIABLE_INVALID, name, unparsable));
    }
    let flaw = template.flaws.iter().find(|flaw| flaw.hides_documents())?;
    let message = format!(
        "Unless a variable's value mends it, clusterctl cannot read the template: {}.",
        flaw.detail
    );
    let hint = "Try it with `clusterctl generate yaml`.";
    Some(INVALID_YAML.finding(message, hint).at(name, flaw.line))
}

fn against_crds(name: &str, template: &Manifest, crds: &Crds) -> Vec<Finding> {
    let mut unserved = Vec::new();
    let mut unknown = Vec::new();
    let mut invalid: Vec<_> = (template.flaws.iter())
        .filter(|flaw| flaw.kind == FlawKind::Conversion)
        .map(|flaw| Located {
            text: flaw.detail.clone(),
            line: flaw.line,
        })
        .collect();
    for resource in &template.resources {
        let Some(definitions) = crds.get(&(resource.group.as_str(), resource.kind.as_str())) else {
            continue;
        };
        let kind = quoted(&resource.kind);
        if !definitions
            .iter()
            .any(|crd| crd.served.contains(&resource.version))
        {
            let text = format!("{kind} as {}", quoted(&resource.version));
            unserved.push(Located {
                text,
                line: resource.line,
            });
        }
        let closest = (definitions.iter())
            .filter_map(|crd| crd.schemas.get(&resource.version))
            .map(|schema| schema.check(resource))
            .min_by_key(Mismatches::count)
            .unwrap_or_default();
        unknown.extend(closest.unknown.into_iter().map(|path| Located {
            text: format!("{} of {kind}", quoted(&path.text)),
            ..path
        }));
        invalid.extend(closest.invalid.into_iter().map(|fault| Located {
            text: format!("in {kind}, {}", fault.text),
            ..fault
        }));
    }
    let kinds = [
        (
            VERSION_UNSERVED,
            "No cluster can be made from the template, since the release's CRDs do not serve",
            unserved,
            "Move the template to an API version that is served.",
        ),
        (
            FIELD_UNKNOWN,
            "kubectl refuses the template, or the field is dropped, since the release's CRDs lack",
            unknown,
            "Correct the field's name or its indentation, or remove it.",
        ),
        (
            VALUE_INVALID,
            "With its defaults, the template is refused:",
            invalid,
            "Correct the value, or the variable's default.",
        ),
    ];
    let finding = |(code, lead, instances, hint): (Code, &str, Vec<Located>, &str)| {
        let line = instances.first()?.line;
        let phrases: BTreeSet<_> = instances.into_iter().map(|it| it.text).collect();
        let message = format!("{lead} {}.", joined(phrases.iter().cloned()));
        Some(code.finding(message, hint).at(name, line).about(phrases))
    };
    kinds.into_iter().filter_map(finding).collect()
}

fn missing_classes(files: &Files, templates: &[(&str, &Manifest)]) -> Option<Finding> {
    let mut missing = BTreeMap::new();
    for (name, template) in templates {
        for class in &template.classes {
            let asset = format!("clusterclass-{}.yaml", class.text);
            if !class.text.contains("${") && files.get(&asset).is_none() {
                missing.entry(asset).or_insert((*name, class.line));
            }
        }
    }
    let (name, line) = missing.values().next()?;
    let message = format!(
        "The release lacks {}, so `clusterctl generate cluster` fails unless the class is installed already.",
        listed(missing.keys())
    );
    let hint = "Upload each ClusterClass as an asset of its own. Having it inside the template is not enough.";
    Some(CLASS_MISSING.finding(message, hint).at(name, *line))
}
