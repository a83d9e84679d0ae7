use super::{Checked, Context, Gate, codes, components::unparsable_variable};
use crate::{
    content::FlawKind,
    layout,
    policy::Preset,
    prose::{counted, listed},
};

pub(super) const GATE: Gate = Gate {
    name: "templates",
    about: "`clusterctl generate cluster` can use the cluster templates. They need not be YAML before substitution.",
    codes: CODES,
    check,
};

codes! {
    VARIABLE_INVALID = Error "templates.variable-invalid"
        "A `${...}` expression does not parse.";
    INVALID_YAML = Warning "templates.invalid-yaml"
        "A template is not YAML once its variables have plain values.";
    CLASS_MISSING = Warning "templates.class-missing"
        "A Cluster's topology names a ClusterClass that has no asset.";
}

fn check(context: &Context) -> Checked {
    let files = &context.facts.files;
    let named = files
        .0
        .iter()
        .filter(|asset| layout::is_template(&asset.name));
    let mut templates: Vec<_> = named
        .filter_map(|asset| Some((asset.name.as_str(), asset.manifest()?)))
        .collect();
    if context.preset != Preset::ClusterApi || templates.is_empty() {
        return Checked::skipped("no cluster templates");
    }
    templates.sort_by_key(|(name, _)| *name);
    let mut findings = Vec::new();
    let mut classless = std::collections::BTreeMap::new();
    for (name, manifest) in &templates {
        if let Some(unparsable) = &manifest.unparsable_variable {
            findings.push(unparsable_variable(&VARIABLE_INVALID, name, unparsable));
        } else if let Some(flaw) = manifest
            .flaws
            .iter()
            .find(|flaw| matches!(flaw.kind, FlawKind::Syntax | FlawKind::Limit))
        {
            let message = format!(
                "Unless a variable's value mends it, clusterctl cannot read the template: {}.",
                flaw.detail
            );
            findings.push(
                INVALID_YAML
                    .finding(message, "Try it with `clusterctl generate yaml`.")
                    .at(name, flaw.line),
            );
        }
        for class in manifest
            .classes
            .iter()
            .filter(|class| !class.text.contains("${"))
        {
            let asset = format!("clusterclass-{}.yaml", class.text);
            if files.get(&asset).is_none() && !context.is_uploading {
                classless.entry(asset).or_insert((*name, class.line));
            }
        }
    }
    if let Some((name, line)) = classless.values().next() {
        let assets = listed(classless.keys());
        let message = format!(
            "The release lacks {assets}, so `clusterctl generate cluster` fails unless the class is installed already."
        );
        let hint = "Upload each ClusterClass as an asset of its own. Having it inside the template is not enough.";
        findings.push(CLASS_MISSING.finding(message, hint).at(name, *line));
    }
    Checked::new(findings, counted(templates.len(), "template"))
}
