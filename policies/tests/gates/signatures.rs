//! Whose signature counts.

use aws_lc_rs::{
    encoding::AsDer,
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use undraft_policies::{
    Digest, Fact, Policy,
    facts::{Identity, Layout, Signature, Signer},
};

use crate::release::{COMPONENTS, IMAGE, Release, index, present};

const WORKFLOW: &str = "https://github.com/pond/pond/.github/workflows/release.yaml";
const ACTIONS: &str = "https://token.actions.githubusercontent.com";
const GOOGLE: &str = "https://accounts.google.com";
const PROMOTER: &str = "krel-trust@k8s-releng-prod.iam.gserviceaccount.com";
const PROMOTED: &str = "registry.k8s.io/pond/controller:v1.2.0";

fn key() -> EcdsaKeyPair {
    EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).unwrap()
}

fn signature(key: &EcdsaKeyPair, digest: &Digest) -> Signature {
    let payload = format!(r#"{{"critical":{{"image":{{"docker-manifest-digest":"{digest}"}}}}}}"#)
        .into_bytes();
    let signature = key
        .sign(&SystemRandom::new(), &payload)
        .unwrap()
        .as_ref()
        .into();
    Signature {
        layout: Layout::Tag,
        payload,
        signature,
        signer: Signer::Key,
    }
}

fn digest() -> Digest {
    index(&["linux/amd64"]).digest
}

fn by(signer: Signer) -> Fact<Vec<Signature>> {
    Fact::Present(vec![Signature {
        signer,
        ..signature(&key(), &digest())
    }])
}

fn keyless(name: &str, issuer: &str) -> Fact<Vec<Signature>> {
    by(Signer::Keyless(Identity {
        name: name.into(),
        issuer: issuer.into(),
    }))
}

/// Each finding's level and code.
fn outcome(image: &str, policy: &str, signatures: &Fact<Vec<Signature>>) -> String {
    let mut release = Release::good()
        .edit(COMPONENTS, IMAGE, image)
        .policy(policy)
        .registry(&[(image, present(&["linux/amd64"]))]);
    let lookups = release.facts.lookups.as_mut().unwrap();
    lookups
        .signatures
        .insert(image.parse().unwrap(), signatures.clone());
    let report = release.report();
    let words = report.findings().map(|finding| {
        let code = finding.code.trim_start_matches("signatures.");
        if finding.doubt {
            format!("Doubt {code}")
        } else {
            format!("{:?} {code}", finding.severity)
        }
    });
    words.collect::<Vec<_>>().join(", ")
}

#[track_caller]
fn check(signer: &str, signatures: &Fact<Vec<Signature>>, advisory: &str, required: &str) {
    for (is_required, expected) in [(false, advisory), (true, required)] {
        let policy = format!("signatures: {{required: {is_required}, {signer}}}");
        assert_eq!(outcome(IMAGE, &policy, signatures), expected);
    }
}

#[test]
fn only_the_policys_key_counts() {
    let ours = key();
    let der = BASE64_STANDARD.encode(ours.public_key().as_der().unwrap().as_ref());
    let pem = format!("key: \"-----BEGIN PUBLIC KEY-----\\n{der}\\n-----END PUBLIC KEY-----\"");
    let of = |digest| Fact::Present(vec![signature(&ours, &digest)]);

    check(&pem, &of(digest()), "", "");
    check(&pem, &Fact::Absent, "Warning missing", "Wait missing");
    check(
        &pem,
        &of(Digest::of(b"other")),
        "Warning missing",
        "Wait missing",
    );
    check(&pem, &by(Signer::Key), "Doubt invalid", "Error invalid");
    check(
        &pem,
        &keyless(WORKFLOW, ACTIONS),
        "Doubt missing",
        "Wait missing",
    );
    check(
        &pem,
        &Fact::Unknown("429".into()),
        "Warning unknown",
        "Unknown unknown",
    );
}

#[test]
fn only_the_policys_identity_counts() {
    let from_branch = format!("{WORKFLOW}@refs/heads/main");
    let on_tag = format!("{WORKFLOW}@refs/tags/v1.2.0");
    let any_ref = format!("identity: '{WORKFLOW}'");
    check(&any_ref, &keyless(&from_branch, ACTIONS), "", "");
    for other in [
        keyless(&from_branch, GOOGLE),
        keyless(&format!("{WORKFLOW}.old.yaml@refs/heads/main"), ACTIONS),
        by(Signer::Unproven("the log entry is another's".into())),
    ] {
        check(&any_ref, &other, "Doubt invalid", "Error invalid");
    }
    check(&any_ref, &by(Signer::Key), "Doubt missing", "Wait missing");

    let only_this_tag = format!("identity: '{WORKFLOW}@refs/tags/{{tag}}'");
    check(&only_this_tag, &keyless(&on_tag, ACTIONS), "", "");
    for other in [from_branch, format!("{on_tag}-rc.0"), format!("{on_tag}@x")] {
        check(
            &only_this_tag,
            &keyless(&other, ACTIONS),
            "Doubt invalid",
            "Error invalid",
        );
    }
}

#[test]
fn the_promoter_counts_on_its_own_registry_unless_the_policy_names_another() {
    let policy = "{promotion: {project: pond}, signatures: {required: true}}";
    let promoters = keyless(PROMOTER, GOOGLE);
    assert_eq!(outcome(PROMOTED, policy, &promoters), "");
    let strangers = keyless("frog@pond.test", GOOGLE);
    assert_eq!(outcome(PROMOTED, policy, &strangers), "Error invalid");
    assert_eq!(outcome(IMAGE, policy, &promoters), "Error unverified");

    let policy = format!("signatures: {{identity: '{WORKFLOW}'}}");
    assert_eq!(outcome(PROMOTED, &policy, &promoters), "Doubt invalid");
    let policy = "signatures: {required: false}";
    assert_eq!(outcome(IMAGE, policy, &promoters), "Warning unverified");
}

#[test]
fn a_policy_must_say_whose_signature_it_requires() {
    for (policy, to_add) in [
        ("signatures: {required: true}", "signatures.key"),
        (
            "{images: [{name: ghcr.io/pond/a}], signatures: {required: true}}",
            "signatures.identity",
        ),
        (
            "signatures: {identity: frog@pond.test}",
            "signatures.issuer",
        ),
        (
            "signatures: {issuer: 'https://pond.test'}",
            "signatures.identity",
        ),
        (
            "signatures: {identity: 'https://github.com/pond/.*'}",
            "without a pattern",
        ),
    ] {
        let error = Policy::parse(policy).unwrap_err();
        assert!(error.hint.contains(to_add), "{policy}: {error}");
    }
    let promoted = "{images: [{name: registry.k8s.io/pond/a}], signatures: {required: true}}";
    assert!(Policy::parse(promoted).is_ok());
}

#[test]
fn an_unknown_image_is_not_called_unsigned() {
    let policy = format!("signatures: {{required: true, identity: '{WORKFLOW}'}}");
    Release::good()
        .policy(&policy)
        .registry(&[(IMAGE, Fact::Unknown("503".into()))])
        .finds(&["unknown images.unknown", "unknown signatures.unknown"]);
}
