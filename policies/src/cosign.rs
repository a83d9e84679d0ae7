//! Cosign signatures, and checking one against a public key.

use aws_lc_rs::signature::{self, ParsedPublicKey, VerificationAlgorithm};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::Digest;

/// Attestations come in the same bundles, with another predicate.
const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const STATEMENT_TYPE: &str = "application/vnd.in-toto+json";

/// A cosign signature as it was found. Whether it holds is for the gate to say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub layout: Layout,
    pub payload: Vec<u8>,
    pub signature: Vec<u8>,
    pub signer: Signer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Under the tag `sha256-<hex>.sig`. The payload is a "simple signing" document.
    Tag,
    /// A Sigstore bundle that refers to the image. The payload is an in-toto statement.
    Bundle,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Signer {
    /// Which key, only trying one can tell.
    Key,
    /// Sigstore confirms that this identity made it.
    Keyless(Identity),
    /// It has a certificate, and does not verify for this reason.
    Unproven(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// An email address, or a workflow's URL.
    pub name: String,
    pub issuer: String,
}

/// One key, ready for each algorithm that cosign may have used with it.
pub(crate) struct PublicKey(Vec<ParsedPublicKey>);

impl PublicKey {
    pub(crate) fn from_pem(pem: &str) -> Option<Self> {
        let body = pem
            .trim()
            .strip_prefix("-----BEGIN PUBLIC KEY-----")?
            .strip_suffix("-----END PUBLIC KEY-----")?;
        let der = BASE64_STANDARD
            .decode(body.split_whitespace().collect::<String>())
            .ok()?;
        let algorithms: [&'static dyn VerificationAlgorithm; 5] = [
            &signature::ECDSA_P256_SHA256_ASN1,
            &signature::ECDSA_P384_SHA384_ASN1,
            &signature::ECDSA_P384_SHA256_ASN1,
            &signature::RSA_PKCS1_2048_8192_SHA256,
            &signature::ED25519,
        ];
        let keys: Vec<_> = algorithms
            .into_iter()
            .filter_map(|each| ParsedPublicKey::new(each, &der).ok())
            .collect();
        (!keys.is_empty()).then_some(Self(keys))
    }

    pub(crate) fn made(&self, signature: &Signature) -> bool {
        // A bundle signs DSSE's encoding of the payload and its type.
        let prefix = match signature.layout {
            Layout::Tag => String::new(),
            Layout::Bundle => format!(
                "DSSEv1 {} {STATEMENT_TYPE} {} ",
                STATEMENT_TYPE.len(),
                signature.payload.len()
            ),
        };
        let message = [prefix.as_bytes(), &signature.payload].concat();
        self.0
            .iter()
            .any(|key| key.verify_sig(&message, &signature.signature).is_ok())
    }
}

impl Signature {
    /// Whether its payload says that it signs this image, so that it is neither an attestation nor another's copy.
    pub fn is_for(&self, digest: &Digest) -> bool {
        let Ok(payload) = serde_json::from_slice::<Value>(&self.payload) else {
            return false;
        };
        match self.layout {
            Layout::Tag => {
                payload["critical"]["image"]["docker-manifest-digest"] == digest.as_str()
            }
            Layout::Bundle => {
                let mut subjects = payload["subject"].as_array().into_iter().flatten();
                payload["predicateType"] == SIGNATURE_PREDICATE
                    && subjects.any(|subject| subject["digest"]["sha256"] == digest.hex())
            }
        }
    }
}
