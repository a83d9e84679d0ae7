//! What somebody without a login gets.

use std::collections::BTreeMap;

use undraft_policies::{
    ImageReference,
    facts::{Lookups, Stranger},
};

use super::{Asker, Miss, Registries, concurrently};

impl Registries {
    /// Asks again, with one `HEAD` each, for the images that a login may have opened.
    pub(crate) async fn shut_out(&self, lookups: &Lookups) -> BTreeMap<ImageReference, Stranger> {
        let stranger = Self {
            asker: Asker::Anonymous,
            ..self.clone()
        };
        let mut found = Vec::new();
        for (reference, image) in &lookups.images {
            if image.present().is_some() && self.may_log_in(reference.registry()) {
                found.push(reference);
            }
        }
        let questions = found.iter().map(|reference| stranger.resolve(reference));
        let answers = concurrently(questions.collect()).await;

        let mut shut_out = BTreeMap::new();
        for (reference, answer) in found.into_iter().zip(answers) {
            let outcome = match answer {
                Ok(_) => continue,
                Err(Miss::Absent | Miss::Refused(_)) => Stranger::Refused,
                Err(Miss::Unknown(reason)) => Stranger::Unanswered(reason),
            };
            shut_out.insert(reference.clone(), outcome);
        }
        shut_out
    }
}
