//! Who made a keyless signature, as Sigstore's certificate authority and logs attest.

use std::path::Path;

use anyhow::Context;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use sigstore_verify::{
    VerificationPolicy, Verifier,
    trust_root::{SIGSTORE_PRODUCTION_TRUSTED_ROOT, TrustedRoot},
    types::{Artifact, Bundle, Sha256Hash},
};
use undraft_policies::{
    Digest,
    facts::{Identity, Signer},
};

pub(super) const CERTIFICATE: &str = "dev.sigstore.cosign/certificate";
pub(super) const SIGNATURE: &str = "dev.cosignproject.cosign/signature";
const LOG_ENTRY: &str = "dev.sigstore.cosign/bundle";
const TIMESTAMP: &str = "dev.sigstore.cosign/rfc3161timestamp";

pub(super) type Annotations = std::collections::BTreeMap<String, String>;

/// It asks no service: a signature carries all its evidence.
pub(super) struct Sigstore(Verifier);

impl Sigstore {
    /// Trusts the public instance, unless it is given another `trusted_root.json`.
    pub(super) fn new(root_file: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = root_file else {
            let root = TrustedRoot::from_json(SIGSTORE_PRODUCTION_TRUSTED_ROOT)?;
            return Ok(Self(Verifier::new(&root)?));
        };
        let unusable = || format!("{} is not a usable Sigstore trusted root", path.display());
        let root = TrustedRoot::from_file(path).with_context(unusable)?;
        Ok(Self(Verifier::new(&root).with_context(unusable)?))
    }

    /// The new layout, in which a bundle speaks of the image's digest.
    pub(super) fn signer_of_bundle(&self, bundle: &Value, image: &Digest) -> Signer {
        match Sha256Hash::from_hex(image.hex()) {
            Ok(digest) => self.signer(bundle, digest.into()),
            Err(error) => Signer::Unproven(error.to_string()),
        }
    }

    /// The old layout, in which a layer is signed and its annotations hold the evidence.
    pub(super) fn signer_of_layer(&self, annotations: &Annotations, payload: &[u8]) -> Signer {
        match as_bundle(annotations, payload) {
            Some(bundle) => self.signer(&bundle, payload.into()),
            None => Signer::Unproven("it has no readable transparency log entry".into()),
        }
    }

    fn signer(&self, bundle: &Value, artifact: Artifact<'_>) -> Signer {
        match self.identity(bundle, artifact) {
            Ok(identity) => Signer::Keyless(identity),
            Err(error) => Signer::Unproven(error.to_string()),
        }
    }

    fn identity(&self, bundle: &Value, artifact: Artifact<'_>) -> anyhow::Result<Identity> {
        let bundle = Bundle::from_json(&bundle.to_string())?;
        // The answer is shared between repositories, and each one's gate compares the identity.
        let anybody = VerificationPolicy::any_identity();
        let verified = self.0.verify(artifact, &bundle, &anybody)?;
        let name = verified.identity().context("it names no signer")?;
        let issuer = verified.issuer().context("it names no issuer")?;
        Ok(Identity {
            name: name.as_str().into(),
            issuer: issuer.into(),
        })
    }
}

/// The same evidence as a bundle of version 0.1, which like the old layout needs no inclusion proof.
fn as_bundle(annotations: &Annotations, payload: &[u8]) -> Option<Value> {
    let json_at = |name| serde_json::from_str::<Value>(annotations.get(name)?).ok();
    let from_hex = |text: &str| Some(BASE64_STANDARD.encode(hex::decode(text).ok()?));

    let pem = annotations.get(CERTIFICATE)?.lines();
    let certificate: String = pem.filter(|line| !line.starts_with("-----")).collect();
    let promise = json_at(LOG_ENTRY)?;
    let entry = &promise["Payload"];
    let body = BASE64_STANDARD.decode(entry["body"].as_str()?).ok()?;
    let body: Value = serde_json::from_slice(&body).ok()?;
    let timestamps = json_at(TIMESTAMP)
        .map(|stamp| json!({ "signedTimestamp": stamp["SignedRFC3161Timestamp"] }));
    Some(json!({
        "mediaType": "application/vnd.dev.sigstore.bundle+json;version=0.1",
        "verificationMaterial": {
            "x509CertificateChain": { "certificates": [{ "rawBytes": certificate }] },
            "tlogEntries": [{
                "logIndex": entry["logIndex"].to_string(),
                "logId": { "keyId": from_hex(entry["logID"].as_str()?)? },
                "kindVersion": { "kind": body["kind"], "version": body["apiVersion"] },
                "integratedTime": entry["integratedTime"].to_string(),
                "inclusionPromise": { "signedEntryTimestamp": promise["SignedEntryTimestamp"] },
                "canonicalizedBody": entry["body"],
            }],
            "timestampVerificationData": { "rfc3161Timestamps": Vec::from_iter(timestamps) },
        },
        "messageSignature": {
            "messageDigest": {
                "algorithm": "SHA2_256",
                "digest": from_hex(Digest::of(payload).hex())?,
            },
            "signature": annotations.get(SIGNATURE)?,
        },
    }))
}

/// The cases of sigstore/sigstore-conformance. A name that ends in `_fail` must be refused.
#[cfg(test)]
mod corpus {
    use std::{fs, path::PathBuf};

    use super::*;

    const BEACON: &str = "https://github.com/sigstore-conformance/extremely-dangerous-public-oidc-beacon\
                          /.github/workflows/extremely-dangerous-oidc-beacon.yml@refs/heads/main";

    struct Case(PathBuf);

    impl Case {
        /// Without those that are signed with a key.
        fn all() -> Vec<Self> {
            let corpus = PathBuf::from(std::env::var_os("UNDRAFT_CORPUS").unwrap());
            let folders = corpus.join("sigstore").read_dir().unwrap();
            let folders = folders.map(|entry| entry.unwrap().path());
            let keyless = folders.filter(|path| path.is_dir() && !path.join("key.pub").exists());
            keyless.map(Self).collect()
        }

        fn text(&self, name: &str) -> Option<String> {
            let text = fs::read_to_string(self.0.join(name)).ok()?;
            Some(text.trim().into())
        }

        fn bundle(&self) -> Value {
            serde_json::from_str(&self.text("bundle.sigstore.json").unwrap()).unwrap_or_default()
        }

        fn artifact(&self) -> Vec<u8> {
            let usual = |_| fs::read(self.0.with_file_name("a.txt"));
            fs::read(self.0.join("artifact")).or_else(usual).unwrap()
        }

        fn is_good(&self) -> bool {
            !self.0.to_str().unwrap().ends_with("_fail")
        }

        fn is_accepted(&self, verify: impl Fn(&Sigstore) -> Signer) -> bool {
            let root = self.0.join("trusted_root.json");
            let issuer = "https://token.actions.githubusercontent.com";
            let expected = Signer::Keyless(Identity {
                name: self.text("identity").unwrap_or(BEACON.into()),
                issuer: self.text("issuer").unwrap_or(issuer.into()),
            });
            let sigstore = Sigstore::new(root.exists().then_some(&*root));
            sigstore.is_ok_and(|sigstore| verify(&sigstore) == expected)
        }

        /// What cosign would have written in the old layout, where that can hold the case.
        fn annotations(&self) -> Option<Annotations> {
            let bundle = self.bundle();
            let material = &bundle["verificationMaterial"];
            let certificate = material["certificate"]["rawBytes"].as_str();
            let leaf = material["x509CertificateChain"]["certificates"][0]["rawBytes"].as_str();
            let entry = &material["tlogEntries"][0];
            let number = |name: &str| entry[name].as_str()?.parse::<i64>().ok();
            let log = BASE64_STANDARD.decode(entry["logId"]["keyId"].as_str()?);
            let promise = json!({
                "SignedEntryTimestamp": entry["inclusionPromise"]["signedEntryTimestamp"].as_str()?,
                "Payload": {
                    "body": entry["canonicalizedBody"],
                    "integratedTime": number("integratedTime")?,
                    "logIndex": number("logIndex")?,
                    "logID": hex::encode(log.ok()?),
                },
            });
            let pem = format!(
                "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
                certificate.or(leaf)?
            );
            let signature = bundle["messageSignature"]["signature"].as_str()?;
            Some(Annotations::from([
                (CERTIFICATE.into(), pem),
                (SIGNATURE.into(), signature.into()),
                (LOG_ENTRY.into(), promise.to_string()),
            ]))
        }
    }

    #[test]
    #[ignore = "needs the corpus"]
    fn bundles_get_the_suites_verdicts() {
        let cases = Case::all();
        for case in &cases {
            let digest = Digest::of(&case.artifact());
            let verify = |sigstore: &Sigstore| sigstore.signer_of_bundle(&case.bundle(), &digest);
            assert_eq!(case.is_accepted(verify), case.is_good(), "{:?}", case.0);
        }
        assert!(cases.len() > 60, "{}", cases.len());
    }

    #[test]
    #[ignore = "needs the corpus"]
    fn the_old_layout_gets_them_too() {
        // Their faults are in parts that the old layout does not have.
        let elsewhere = [
            "checkpoint",
            "inclusion-proof",
            "unknown-version",
            "message-digest",
        ];
        let mut verdicts = Vec::new();
        for case in Case::all() {
            let name = case.0.file_name().unwrap().to_str().unwrap();
            let Some(annotations) = case.annotations() else {
                continue;
            };
            if elsewhere.iter().any(|part| name.contains(part)) {
                continue;
            }
            let accepts = |payload: &[u8]| {
                case.is_accepted(|sigstore| sigstore.signer_of_layer(&annotations, payload))
            };
            assert_eq!(accepts(&case.artifact()), case.is_good(), "{name}");
            assert!(!accepts(b"another payload"), "{name}");
            verdicts.push(case.is_good());
        }
        let good = verdicts.iter().filter(|is_good| **is_good).count();
        assert!(good >= 4 && verdicts.len() >= 12, "{verdicts:?}");
    }
}
