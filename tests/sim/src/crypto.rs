//! Digests, signatures and the App's keys.

use std::sync::OnceLock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde_json::Value;

/// `sha256:` and the hex digest.
pub(crate) fn sha256(bytes: &[u8]) -> String {
    format!(
        "sha256:{}",
        hex::encode(digest::digest(&digest::SHA256, bytes))
    )
}

/// The name that git gives an object of this kind and content.
pub(crate) fn git_sha(kind: &str, content: &[u8]) -> String {
    let mut hasher = digest::Context::new(&digest::SHA1_FOR_LEGACY_USE_ONLY);
    hasher.update(format!("{kind} {}\0", content.len()).as_bytes());
    hasher.update(content);
    hex::encode(hasher.finish())
}

pub(crate) fn webhook_signature(secret: &str, body: &[u8]) -> String {
    format!(
        "sha256={}",
        hex::encode(hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
            body
        ))
    )
}

/// Base64 with a line break after every `width` characters and at the end.
pub(crate) fn wrapped_base64(bytes: &[u8], width: usize) -> String {
    let encoded = BASE64_STANDARD.encode(bytes);
    encoded
        .as_bytes()
        .chunks(width)
        .map(|line| String::from_utf8_lossy(line) + "\n")
        .collect()
}

pub(crate) struct AppKey {
    pub(crate) pem: String,
    public: Vec<u8>,
}

impl AppKey {
    /// Generating a key is slow, so all simulators of a process share two, and rotation alternates between them.
    pub(crate) fn after_rotations(rotations: usize) -> &'static Self {
        static KEYS: [OnceLock<AppKey>; 2] = [OnceLock::new(), OnceLock::new()];
        KEYS[rotations % 2].get_or_init(Self::generate)
    }

    fn generate() -> Self {
        // In the PKCS#8 form of a 2048-bit RSA key, the PKCS#1 form follows a header of fixed length.
        const PKCS8_HEADER: usize = 26;
        let pair = KeyPair::generate(KeySize::Rsa2048).expect("an RSA key can be generated");
        let pkcs8 = pair.as_der().expect("an RSA key can be encoded");
        let lines = wrapped_base64(&pkcs8.as_ref()[PKCS8_HEADER..], 64);
        Self {
            pem: format!("-----BEGIN RSA PRIVATE KEY-----\n{lines}-----END RSA PRIVATE KEY-----\n"),
            public: pair.public_key().as_ref().to_vec(),
        }
    }

    /// The claims of a JWT that this key signed with RS256.
    pub(crate) fn verified_claims(&self, jwt: &str) -> Option<Value> {
        let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
        let (signed, signature) = jwt.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let header: Value = serde_json::from_slice(&decode(header)?).ok()?;
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &self.public);
        key.verify(signed.as_bytes(), &decode(signature)?)
            .ok()
            .filter(|()| header["alg"] == "RS256")?;
        serde_json::from_slice(&decode(claims)?).ok()
    }
}
