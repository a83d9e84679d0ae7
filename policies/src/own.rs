//! Telling the project's images from those of others, where nothing but their names can.

use std::collections::BTreeSet;

use crate::{ImageReference, Tag};

/// What is known to be the project's, at one release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Own {
    pub(crate) tag: Tag,
    pub(crate) images: BTreeSet<ImageReference>,
}

impl Own {
    pub(crate) fn has_name_of(&self, reference: &ImageReference) -> bool {
        self.images.iter().any(|own| own.has_name_of(reference))
    }

    /// Whether it is in the same registry as an image of the project, and of the same owner.
    pub(crate) fn is_beside(&self, reference: &ImageReference) -> bool {
        let mut images = self.images.iter();
        images.any(|own| own.registry() == reference.registry() && owner(own) == owner(reference))
    }

    /// Whether this release is what makes it, going by its tag and its place.
    pub(crate) fn is_released(&self, reference: &ImageReference) -> bool {
        self.has_version(reference) && (self.images.is_empty() || self.is_beside(reference))
    }

    /// Also with a variant, as in `v1.2.0-ubi`. `v1.2.0-rc.1` is another version.
    pub(crate) fn has_version(&self, reference: &ImageReference) -> bool {
        const PRERELEASES: [&str; 5] = ["alpha", "beta", "rc", "pre", "dev"];
        let found = reference.tag().unwrap_or_default();
        let rest = found
            .trim_start_matches('v')
            .strip_prefix(&self.tag.version().to_string());
        let is_variant = |rest: &str| {
            rest.strip_prefix(['-', '_'])
                .is_some_and(|variant| !PRERELEASES.iter().any(|word| variant.starts_with(word)))
        };
        rest.is_some_and(|rest| rest.is_empty() || is_variant(rest))
    }

    /// Whether it is an image of the project, at a tag that is not this release's.
    pub(crate) fn has_other_version(&self, reference: &ImageReference) -> bool {
        let is_declared = |own: &ImageReference| own.tag() == reference.tag();
        self.has_name_of(reference)
            && reference.tag().is_some()
            && !self.has_version(reference)
            && !self.images.iter().any(is_declared)
    }
}

/// Nothing for an image at the top of its registry.
fn owner(reference: &ImageReference) -> Option<&str> {
    Some(reference.repository().split_once('/')?.0)
}
