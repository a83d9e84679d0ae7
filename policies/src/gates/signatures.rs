use std::collections::BTreeSet;

use super::{Checked, Context, Gate, answer, charts, codes, images};
use crate::{
    Digest, Fact, Finding, ImageReference, Severity,
    cosign::PublicKey,
    facts::Signature,
    prose::{listed, quoted},
};

pub(super) const GATE: Gate = Gate {
    name: "signatures",
    about: "The project's own images and charts have cosign signatures. Advisory unless `signatures.required` is set.",
    codes: CODES,
    check,
};

codes! {
    MISSING = Warning "signatures.missing"
        "There is no signature that could be the policy's key's. Waits when required.";
    INVALID = Warning "signatures.invalid"
        "There are key signatures, and none is by the policy's key. An error when required.";
    UNVERIFIED = Warning "signatures.unverified"
        "A signature is present and not verified: it is keyless, or the policy has no key.";
    UNKNOWN = Unknown "signatures.unknown"
        "The registry did not answer. A warning unless signatures are required.";
}

fn is_asked(context: &Context) -> bool {
    context.policy.signatures.key.is_some() || context.policy.signatures.required.is_some()
}

pub(super) fn subjects(context: &Context) -> BTreeSet<ImageReference> {
    if !is_asked(context) {
        return BTreeSet::new();
    }
    images::own(context)
        .into_iter()
        .chain(charts::own(context))
        .collect()
}

#[derive(PartialEq, Eq)]
enum State {
    Verified,
    /// Signed, and the policy has no key to check it with.
    Present,
    /// Signed, but only without a key, whereas the policy has one.
    Keyless,
    OtherKey,
    Unsigned,
    Unknown(String),
}

fn check(context: &Context) -> Checked {
    let subjects = subjects(context);
    if subjects.is_empty() {
        let reason = if is_asked(context) {
            "no image or chart of the project's own"
        } else {
            "the policy asks for none"
        };
        return Checked::skipped(reason);
    }
    let Some(lookups) = &context.facts.lookups else {
        return Checked::skipped("offline");
    };
    let key = context
        .policy
        .signatures
        .key
        .as_deref()
        .and_then(PublicKey::from_pem);
    // Until an image is there, its own gate says all there is to say. That gate may be waived, though.
    let is_required = context.policy.signatures.required == Some(true);
    let states: Vec<_> = subjects
        .iter()
        .filter_map(|subject| {
            match (
                answer(&lookups.images, subject),
                answer(&lookups.signatures, subject),
            ) {
                (Fact::Present(image), Fact::Present(found)) => {
                    Some((subject, state(&found, &image.digest, key.as_ref())))
                }
                (Fact::Present(_), Fact::Unknown(reason)) => {
                    Some((subject, State::Unknown(reason)))
                }
                (Fact::Present(_), Fact::Absent) => Some((subject, State::Unsigned)),
                (Fact::Absent, _) => is_required.then_some((subject, State::Unsigned)),
                (Fact::Unknown(reason), _) => {
                    blocks(context).then_some((subject, State::Unknown(reason)))
                }
            }
        })
        .collect();
    let verified = states
        .iter()
        .filter(|(_, state)| *state == State::Verified)
        .count();
    Checked::new(
        findings(context, &states),
        format!("{verified} of {} verified", subjects.len()),
    )
}

fn blocks(context: &Context) -> bool {
    context.policy.signatures.required == Some(true)
        || [MISSING, INVALID, UNVERIFIED]
            .iter()
            .any(|code| context.is_error(code))
}

fn state(found: &[Signature], digest: &Digest, key: Option<&PublicKey>) -> State {
    let signatures: Vec<_> = found
        .iter()
        .filter(|signature| signature.is_for(digest))
        .collect();
    match key {
        _ if signatures.is_empty() => State::Unsigned,
        None => State::Present,
        Some(key) if signatures.iter().any(|signature| key.made(signature)) => State::Verified,
        Some(_) if signatures.iter().all(|signature| signature.is_keyless) => State::Keyless,
        Some(_) => State::OtherKey,
    }
}

fn findings(context: &Context, states: &[(&ImageReference, State)]) -> Vec<Finding> {
    let is_required = context.policy.signatures.required == Some(true);
    let warning_or = |severity| {
        if is_required {
            severity
        } else {
            Severity::Warning
        }
    };
    let names_where = |wanted: State| {
        Some(listed(
            states
                .iter()
                .filter(|(_, state)| *state == wanted)
                .map(|(subject, _)| subject),
        ))
        .filter(|all| !all.is_empty())
    };
    let sign = "Sign it by digest with `cosign sign`.";
    let mut findings = Vec::new();
    if let Some(subjects) = names_where(State::Unsigned) {
        let message = format!(
            "No signature was found for {subjects}. Clusters that demand one would refuse it."
        );
        findings.push(
            MISSING
                .finding(message, sign)
                .with_severity(warning_or(Severity::Wait)),
        );
    }
    if let Some(subjects) = names_where(State::Keyless) {
        let message = format!(
            "A keyless signature is present, not verified, on {subjects}. There is none by the policy's key."
        );
        findings.push(
            MISSING
                .finding(message, sign)
                .with_severity(warning_or(Severity::Wait)),
        );
    }
    if let Some(subjects) = names_where(State::OtherKey) {
        let message = format!(
            "No signature on {subjects} is by the policy's key, so `cosign verify` fails for users."
        );
        let hint = "Sign with the matching private key, or update `signatures.key`.";
        findings.push(
            INVALID
                .finding(message, hint)
                .with_severity(warning_or(Severity::Error)),
        );
    }
    if let Some(subjects) = names_where(State::Present) {
        let message = format!("A signature is present, not verified, on {subjects}.");
        findings.push(UNVERIFIED.finding(
            message,
            "Set `signatures.key`. Check a keyless signature with `cosign verify`.",
        ));
    }
    for (subject, state) in states {
        if let State::Unknown(reason) = state {
            let finding = UNKNOWN.finding(
                format!(
                    "The signatures of {} could not be read: {reason}.",
                    quoted(subject)
                ),
                "It is tried again.",
            );
            findings.push(if blocks(context) {
                finding
            } else {
                finding.with_severity(Severity::Warning)
            });
        }
    }
    findings
}
