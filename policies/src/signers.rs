//! Whose signature an image must have.

use crate::{
    Digest, ImageReference, Tag,
    cosign::{Identity, PublicKey, Signature, Signer},
    policy::Signatures,
};

/// See `SignCheckIdentity` in kubernetes-sigs/promo-tools.
const PROMOTER: &str = "krel-trust@k8s-releng-prod.iam.gserviceaccount.com";
const PROMOTER_ISSUER: &str = "https://accounts.google.com";
pub(crate) const PROMOTED_REGISTRY: &str = "registry.k8s.io";
const GITHUB_ISSUER: &str = "https://token.actions.githubusercontent.com";

/// A signature by either is enough.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signers {
    /// In PEM form.
    pub(crate) key: Option<String>,
    pub(crate) identity: Option<Identity>,
}

impl Signatures {
    pub(crate) fn names_a_signer(&self) -> bool {
        self.key.is_some() || self.identity.is_some()
    }

    pub(crate) fn issuer(&self) -> Option<&str> {
        let is_workflow = self.identity.as_ref()?.starts_with("https://github.com/");
        let usual = is_workflow.then_some(GITHUB_ISSUER);
        self.issuer.as_deref().or(usual)
    }

    pub(crate) fn signers(&self, image: &ImageReference, tag: &Tag) -> Signers {
        if !self.names_a_signer() && image.registry() == PROMOTED_REGISTRY {
            let promoter = Identity {
                name: PROMOTER.into(),
                issuer: PROMOTER_ISSUER.into(),
            };
            return Signers {
                key: None,
                identity: Some(promoter),
            };
        }
        let named = self.identity.as_deref().zip(self.issuer());
        Signers {
            key: self.key.clone(),
            identity: named.map(|(name, issuer)| Identity {
                name: tag.fill(name),
                issuer: issuer.into(),
            }),
        }
    }
}

impl Signers {
    pub fn have_signed(&self, image: &Digest, signatures: &[Signature]) -> bool {
        let key = self.key.as_deref().and_then(PublicKey::from_pem);
        let is_ours = |signature: &Signature| {
            key.as_ref().is_some_and(|key| key.made(signature)) || self.is_named(&signature.signer)
        };
        let mut signatures = signatures.iter();
        signatures.any(|signature| signature.is_for(image) && is_ours(signature))
    }

    /// A workflow's certificate names the ref that it ran on after an `@`, which a policy may omit.
    fn is_named(&self, signer: &Signer) -> bool {
        let (Some(wanted), Signer::Keyless(found)) = (&self.identity, signer) else {
            return false;
        };
        let is_on_some_ref = |rest: &str| {
            rest.starts_with('@')
                && wanted.name.starts_with("https://")
                && !wanted.name.contains('@')
        };
        let rest = found.name.strip_prefix(&wanted.name);
        found.issuer == wanted.issuer
            && rest.is_some_and(|rest| rest.is_empty() || is_on_some_ref(rest))
    }
}
