//! Finding cosign signatures, under their tag and among an image's referrers.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Method;
use oci_client::manifest::{OciDescriptor, OciImageIndex};
use serde_json::Value;
use undraft_policies::{
    Digest, Fact, ImageReference,
    facts::{Layout, Signature, Signer},
};

use super::{
    Answer, Miss, Registries, fact,
    keyless::{self, Sigstore},
    manifests::{MAX_SIZE, Manifest, parse, parse_digest},
    optional,
    transport::body,
};

const MAX_SIGNATURES: usize = 32;
const MAX_PAYLOAD: usize = 16 << 10;
const SIMPLE_SIGNING: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";

impl Registries {
    /// Whether the image has a `.sig` tag or any referrer. That tells that signing has begun, and verifies nothing.
    pub(crate) async fn is_signed(&self, reference: &ImageReference, digest: &Digest) -> Fact<()> {
        let under_tag = self
            .resolve(&tag_for(reference, digest, ".sig"))
            .await
            .map(drop);
        if under_tag.is_ok() {
            return Fact::Present(());
        }
        fact(match self.referrers(reference, digest).await {
            Err(Miss::Absent) => under_tag,
            referrers => referrers.map(drop),
        })
    }

    /// Those of the two tags where a signature may appear that are not there yet.
    pub(super) async fn absent_signature_tags(
        &self,
        reference: &ImageReference,
        digest: &Digest,
    ) -> Vec<ImageReference> {
        let mut absent = Vec::new();
        for tag in [".sig", ""].map(|suffix| tag_for(reference, digest, suffix)) {
            if self.resolve(&tag).await.is_err() {
                absent.push(tag);
            }
        }
        absent
    }

    pub(super) async fn signatures(
        &self,
        reference: &ImageReference,
        digest: &Digest,
    ) -> Answer<Vec<Signature>> {
        let under_tag = optional(self.resolve(&tag_for(reference, digest, ".sig")).await)?;
        let referrers = optional(self.referrers(reference, digest).await)?.unwrap_or_default();
        let mut signatures = Vec::new();
        for holder in under_tag
            .iter()
            .chain(referrers.iter().rev())
            .take(MAX_SIGNATURES)
        {
            signatures.extend(
                optional(self.signatures_in(reference, holder, digest).await)?
                    .into_iter()
                    .flatten(),
            );
        }
        signatures.retain(|signature| signature.is_for(digest));
        Ok(signatures)
    }

    /// The digests of the manifests that refer to an image. Absent when there are none.
    async fn referrers(&self, reference: &ImageReference, digest: &Digest) -> Answer<Vec<Digest>> {
        let path = format!("referrers/{digest}");
        let question = async {
            let index: OciImageIndex =
                match optional(self.request(Method::GET, reference, &path).await)? {
                    Some(response) => parse(&body(response, MAX_SIZE).await?)?,
                    // A registry without the referrers API has them in an index under a tag.
                    None => match self
                        .manifest(
                            reference,
                            &self.resolve(&tag_for(reference, digest, "")).await?,
                        )
                        .await?
                    {
                        Manifest::Index(index) => index,
                        Manifest::Single(_) => return Err(Miss::Absent),
                    },
                };
            if index.manifests.is_empty() {
                return Err(Miss::Absent);
            }
            index
                .manifests
                .iter()
                .map(|entry| parse_digest(&entry.digest))
                .collect()
        };
        self.sparingly(reference, &path, question).await
    }

    /// An index entry's artifact type does not tell a signature reliably, so the layers decide.
    async fn signatures_in(
        &self,
        reference: &ImageReference,
        holder: &Digest,
        image: &Digest,
    ) -> Answer<Vec<Signature>> {
        let key = (reference.with_digest(holder), image.clone());
        if let Some(signatures) = self.shared.signatures.get(&key) {
            return Ok(signatures);
        }
        let Manifest::Single(manifest) = self.manifest(reference, holder).await? else {
            return Ok(Vec::new());
        };
        // Anything larger is an attestation, such as a bill of materials.
        let candidates = manifest
            .layers
            .iter()
            .rev()
            .filter(|layer| layer.size < 256 << 10)
            .take(MAX_SIGNATURES);
        let sigstore = &self.shared.sigstore;
        let mut signatures = Vec::new();
        for layer in candidates.collect::<Vec<_>>() {
            if layer.media_type == SIMPLE_SIGNING {
                let payload = self.blob(reference, &layer.digest).await?;
                signatures.extend(from_layer(sigstore, layer, &payload));
            } else if layer.media_type.starts_with(BUNDLE) {
                let bundle = self.blob(reference, &layer.digest).await?;
                signatures.extend(from_bundle(sigstore, &bundle, image));
            }
        }
        signatures.retain(|found| found.payload.len() + found.signature.len() <= MAX_PAYLOAD);
        self.shared.signatures.insert(key, signatures.clone());
        Ok(signatures)
    }
}

fn tag_for(reference: &ImageReference, digest: &Digest, suffix: &str) -> ImageReference {
    reference
        .with_tag(&format!("sha256-{}{suffix}", digest.hex()))
        .expect("a digest and a short suffix make a valid tag")
}

fn from_layer(sigstore: &Sigstore, layer: &OciDescriptor, payload: &[u8]) -> Option<Signature> {
    let annotations = layer.annotations.as_ref()?;
    let signature = annotations.get(keyless::SIGNATURE)?;
    let signer = match annotations.get(keyless::CERTIFICATE) {
        Some(pem) if !pem.is_empty() => sigstore.signer_of_layer(annotations, payload),
        _ => Signer::Key,
    };
    Some(Signature {
        layout: Layout::Tag,
        payload: payload.into(),
        signature: BASE64_STANDARD.decode(signature).ok()?,
        signer,
    })
}

fn from_bundle(sigstore: &Sigstore, bytes: &[u8], image: &Digest) -> Option<Signature> {
    let bundle: Value = serde_json::from_slice(bytes).ok()?;
    let decoded = |pointer| {
        BASE64_STANDARD
            .decode(bundle.pointer(pointer)?.as_str()?)
            .ok()
    };
    Some(Signature {
        layout: Layout::Bundle,
        payload: decoded("/dsseEnvelope/payload")?,
        signature: decoded("/dsseEnvelope/signatures/0/sig")?,
        signer: match bundle.pointer("/verificationMaterial/publicKey") {
            Some(_) => Signer::Key,
            None => sigstore.signer_of_bundle(&bundle, image),
        },
    })
}
