//! The warnings that become doubts when the previous release gave users no reason to expect them.

use super::{Context, Gate};
use crate::{Facts, Finding, Severity};

/// Some projects live with these for years. In a file that was free of them, they are a slip.
pub(crate) const IF_NEW: &[&str] = &[
    "assets.empty-extra",
    "checksums.not-attached",
    "components.contract-label-missing",
    "components.contract-label-version",
    "components.crd-not-shipped",
    "components.reference-missing",
    "components.role-not-aggregated",
    "components.variable-unexpanded",
    "components.webhook-unreachable",
    "metadata.contract-mismatch",
    "templates.class-missing",
    "templates.field-unknown",
    "templates.invalid-yaml",
    "templates.value-invalid",
];

/// Each breaks some users, who take a patch release without reading its notes.
pub(crate) const IN_A_PATCH: &[&str] = &[
    "metadata.series-dropped",
    "upgrade.contract-changed",
    "upgrade.conversion-removed",
    "upgrade.crd-removed",
    "upgrade.variable-required",
    "upgrade.version-removed",
];

pub(super) fn raise(gate: &Gate, context: &Context, findings: &mut [Finding]) {
    let Some((previous, files)) = &context.facts.previous else {
        return;
    };
    let is_among = |codes: &[&str], finding: &Finding| {
        finding.severity == Severity::Warning && codes.contains(&finding.code.as_str())
    };
    let mut earlier = Vec::new();
    if findings.iter().any(|finding| is_among(IF_NEW, finding)) {
        let facts = Facts::new(previous.clone(), files.clone());
        earlier = (gate.check)(&Context::new(context.policy, &facts)).into_findings();
    }
    let is_new = |finding: &Finding| {
        let was_there = |name: &String| files.get(name).is_some();
        let is_same = |old: &Finding| old.code == finding.code && old.file == finding.file;
        finding.file.as_ref().is_none_or(was_there) && !earlier.iter().any(is_same)
    };
    let is_patch = context.facts.tag.is_patch_of(previous);
    for finding in findings {
        if is_among(IF_NEW, finding) && is_new(finding) {
            finding.doubt = true;
            finding.message = format!("{} This is new since `{previous}`.", finding.message);
            if finding.subjects.is_empty() {
                finding.subjects.extend(finding.file.clone());
            }
        } else if is_among(IN_A_PATCH, finding) && is_patch {
            finding.doubt = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gates::GATES;

    #[test]
    fn each_name_is_a_warnings() {
        for name in IF_NEW.iter().chain(IN_A_PATCH) {
            let mut codes = GATES.iter().flat_map(|gate| gate.codes);
            let code = codes.find(|code| code.name == *name);
            assert!(
                code.is_some_and(|code| code.severity == Severity::Warning && !code.doubt),
                "{name}"
            );
        }
    }
}
