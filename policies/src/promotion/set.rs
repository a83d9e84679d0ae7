//! Which images and charts are promoted with a version.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

use super::{Candidate, ImageList, Reason, Route};
use crate::{Fact, ImageReference, Policy, Tag};

/// A tag in `images.yaml` that names a version: `v1.2.3`, `1.2.3-rc.0` or `v1.2.3-minimal`.
static VERSIONED: LazyLock<Regex> = LazyLock::new(|| {
    let version = r"[0-9]+\.[0-9]+\.[0-9]+(?:-(?:alpha|beta|rc)(?:[.-]?[0-9]+)*)?";
    let variant = r"(?:[-_]+[a-z][a-z0-9]*)*";
    Regex::new(&format!("^(v?)({version})({variant})$")).expect("the pattern is valid")
});

/// What to look for in staging.
#[derive(Clone, Debug)]
pub struct Set {
    /// The release's own images and charts, and what the previous version promoted.
    pub members: Vec<Candidate>,
    /// The rest of `images.yaml`. Those that staging has go along only when the members say nothing
    /// about it, because staging also holds what nobody promotes, such as `-amd64` images.
    pub others: Vec<Candidate>,
    /// There is an earlier version to go by.
    pub has_precedent: bool,
}

/// One tag of one image in `images.yaml`, taken apart.
struct Promoted<'a> {
    image: &'a str,
    /// `v` or nothing.
    prefix: &'a str,
    version: Tag,
    variant: &'a str,
}

impl Set {
    /// `own` are the images that the release's manifests name, where those are known.
    pub fn of(
        policy: &Policy,
        route: &Route,
        list: &ImageList,
        tag: &Tag,
        own: &[ImageReference],
    ) -> Self {
        let images = policy.images.iter().filter_map(|own| own.reference(tag));
        let charts = policy.charts.iter().filter_map(|own| own.reference(tag));
        let named: Vec<_> = images.chain(charts).chain(own.iter().cloned()).collect();

        // The first reason for an image and a tag is the strongest.
        let mut wanted = BTreeMap::new();
        let mut want = |name: &str, image_tag: String, reason| {
            wanted.entry((name.to_owned(), image_tag)).or_insert(reason);
        };
        let mut own_names = Vec::new();
        for reference in &named {
            let full_name = reference.name();
            if let (Some(name), Some(image_tag)) = (route.name_of(&full_name), reference.tag()) {
                want(name, image_tag.into(), Reason::Named);
                own_names.push(name.to_owned());
            }
        }
        let history = history(list);
        let previous = previous_versions(&history, &own_names, tag);
        let has_precedent = !previous.is_empty();
        for version in previous {
            for old in history.iter().filter(|old| old.version == *version) {
                want(old.image, old.retagged(tag), Reason::Like(version.clone()));
            }
        }
        if policy.images.is_empty() {
            for old in history.iter().filter(|old| old.variant.is_empty()) {
                want(old.image, old.retagged(tag), Reason::Listed);
            }
            for image in &list.images {
                want(&image.name, tag.to_string(), Reason::Listed);
            }
        }

        let candidates = wanted
            .into_iter()
            .filter_map(|((name, image_tag), reason)| {
                let mut image = Candidate::new(route, tag, &name, &image_tag, reason)?;
                image.listed = list.digest(&name, &image_tag).cloned();
                image.platforms = platforms(policy, &image.destination);
                Some(image)
            });
        let (others, members) = candidates.partition(|image| image.reason == Reason::Listed);
        Self {
            members,
            others,
            has_precedent,
        }
    }

    /// Whether [`Self::others`] count, once the members have been looked up.
    pub fn needs_others(&self) -> bool {
        !self.has_precedent || self.members.iter().all(Candidate::is_absent)
    }
}

impl Promoted<'_> {
    fn retagged(&self, tag: &Tag) -> String {
        format!("{}{}{}", self.prefix, tag.version(), self.variant)
    }
}

fn history(list: &ImageList) -> Vec<Promoted<'_>> {
    let promoted = list.tags().filter_map(|(image, tag)| {
        let (_, [prefix, version, variant]) = VERSIONED.captures(tag)?.extract();
        Some(Promoted {
            image,
            prefix,
            version: format!("v{version}").parse().ok()?,
            variant,
        })
    });
    promoted.collect()
}

/// The version before this one and, if that is a prerelease of a stable one, the stable version
/// before: an image may have been added in a release candidate, or left out of one.
fn previous_versions<'a>(history: &'a [Promoted], own_names: &[String], tag: &Tag) -> Vec<&'a Tag> {
    // Repositories that share a staging project have versions of their own.
    let is_own = |old: &Promoted| own_names.iter().any(|name| name == old.image);
    let knows_own = history.iter().any(is_own);
    let earlier: Vec<_> = history
        .iter()
        .filter(|old| old.variant.is_empty() && old.version < *tag)
        .filter(|old| !knows_own || is_own(old))
        .map(|old| &old.version)
        .collect();
    let closest = earlier.iter().copied().max();
    tag.previous(earlier).into_iter().chain(closest).collect()
}

fn platforms(policy: &Policy, destination: &ImageReference) -> Vec<String> {
    let mut images = policy.images.iter();
    let own = images.find(|own| own.name == destination.name());
    own.map(|own| own.platforms.clone()).unwrap_or_default()
}

impl Candidate {
    /// Staging said that it lacks it, and it has come no further either.
    pub fn is_absent(&self) -> bool {
        self.staging == Fact::Absent && self.pinned.is_none() && self.is_unlisted()
    }

    /// Whether one of `images` is this one with or without the `v`. Charts often have both tags for
    /// a while, and one is enough.
    pub fn has_twin_in(&self, images: &[Self]) -> bool {
        images.iter().any(|other| {
            other.name == self.name
                && other.tag != self.tag
                && other.tag.trim_start_matches('v') == self.tag.trim_start_matches('v')
                && !other.is_absent()
        })
    }
}

/// Splits the images into those that the promotion waits for, and those of the previous version
/// that it goes on without. `is_overdue` says that the build has had its time.
pub fn awaited_and_left_out(
    images: &[Candidate],
    is_overdue: bool,
) -> (Vec<Candidate>, Vec<Candidate>) {
    let is_needless = |image: &Candidate| match image.reason {
        Reason::Named => false,
        Reason::Like(_) => image.is_absent() && image.has_twin_in(images),
        Reason::Listed => image.is_absent(),
    };
    let the_rest_is = |has_come: fn(&Candidate) -> bool| {
        let mut named = images.iter().filter(|image| image.reason == Reason::Named);
        named.all(has_come) && images.iter().any(has_come)
    };
    let is_built = is_overdue && the_rest_is(|image| !image.is_absent());
    // Whoever merged the change has chosen, and waiting longer would not alter that.
    let is_merged = the_rest_is(|image| !image.is_unlisted());
    let is_left_out = |image: &Candidate| {
        let is_given_up = (is_built && image.is_absent()) || (is_merged && image.is_unlisted());
        matches!(image.reason, Reason::Like(_)) && is_given_up
    };
    let needed = images.iter().filter(|image| !is_needless(image));
    needed.cloned().partition(|image| !is_left_out(image))
}
