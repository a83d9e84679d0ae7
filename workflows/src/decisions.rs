//! What people decided about a release, and the log of what happened to it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use undraft_policies::Fingerprint;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Decisions {
    pub hold: Option<Decision>,
    pub approval: Option<Approval>,
    /// By gate.
    pub waivers: BTreeMap<String, Decision>,
    pub log: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub(crate) by: String,
    pub(crate) at: Timestamp,
    pub(crate) reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub by: String,
    /// What existed when it was given. An approval in advance covers less, or nothing.
    pub covers: Option<Fingerprint>,
    #[serde(default)]
    pub doubts: std::collections::BTreeSet<undraft_policies::FindingId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub at: Timestamp,
    /// The person who decided it, if one did.
    pub by: Option<String>,
    /// Plain text, which may quote a person.
    pub what: String,
}

impl Decisions {
    pub fn note(&mut self, at: Timestamp, what: impl Into<String>) {
        self.log.push(Event {
            at,
            by: None,
            what: what.into(),
        });
    }

    /// Drops the approval if something that it covered is now different.
    pub(crate) fn review_approval(&mut self, current: &Fingerprint, now: Timestamp) {
        let Some(Approval {
            by,
            covers: Some(covered),
            ..
        }) = &self.approval
        else {
            return;
        };
        if let Some(changed) = first_change(covered, current) {
            let what = format!("The approval by `{by}` is void, because {changed} changed");
            self.approval = None;
            self.note(now, what);
        }
    }
}

fn first_change(covered: &Fingerprint, current: &Fingerprint) -> Option<String> {
    if covered.commit != current.commit {
        return Some("the commit".into());
    }
    let asset = covered
        .assets
        .iter()
        .find(|(name, digest)| current.assets.get(*name) != Some(digest));
    // An image that is missing here may only be unreachable, and its gate holds the release meanwhile.
    let image = covered
        .images
        .iter()
        .find(|(name, digest)| current.images.get(*name).is_some_and(|now| now != *digest));
    asset.or(image).map(|(name, _)| format!("`{name}`"))
}
