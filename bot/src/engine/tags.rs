//! Taking in tags: those from before the bot's time once, and each new one as a release.

use undraft_workflows::{Baseline, Record, record::Origin};

use super::pass::Pass;
use crate::{github::Tags, observe::Listing};

impl Pass<'_> {
    /// Draws the line between history and the bot's own time, the first time that the policy is read.
    pub(super) async fn take_in_history(&mut self, tags: &Tags) -> anyhow::Result<()> {
        if self.ledger.baseline.is_some() {
            return Ok(());
        }
        let (now, releases) = (
            self.project.now(),
            self.project.repository.releases().await?,
        );
        let baseline = Baseline::new(now, tags.versions(), &releases);
        let mut found: Vec<_> = baseline
            .interrupted(&self.project.policy, &releases)
            .into_iter()
            .map(|(tag, commit)| (tag, commit, Origin::TagLast))
            .collect();
        for tag in baseline.unfinished(&self.project.policy, &releases) {
            found.extend(
                self.project
                    .repository
                    .commit_of(tags, &tag)
                    .await?
                    .map(|commit| (tag, commit, Origin::Tag)),
            );
        }
        let known = self.engine.store.all_records(self.claim.about.id).await?;
        for (tag, commit, origin) in found
            .into_iter()
            .filter(|(tag, ..)| !known.contains_key(tag))
        {
            self.records
                .insert(tag.clone(), Record::inherited(tag, commit, origin, now));
        }
        self.ledger.baseline = Some(baseline);
        self.engine
            .store
            .save(
                self.claim,
                &self.ledger,
                &self.records.values().collect::<Vec<_>>(),
            )
            .await
    }

    /// Pins the commit of each new tag, and gives it its draft before anything else is read.
    pub(super) async fn take_in_tags(&mut self, tags: Tags) -> anyhow::Result<()> {
        let Some(baseline) = &self.ledger.baseline else {
            return Ok(());
        };
        let new: Vec<_> = tags
            .versions()
            .difference(&baseline.tags)
            .cloned()
            .collect();
        let mut begun = Vec::new();
        for tag in new {
            let is_known = self
                .engine
                .store
                .has_record(self.claim.about.id, &tag)
                .await?;
            let is_release = !is_known && !self.project.policy.ignores(&tag);
            let commit = if is_release {
                self.project.repository.commit_of(&tags, &tag).await?
            } else {
                None
            };
            let record = commit.map(|commit| {
                self.ledger
                    .begin(tag.clone(), commit, Origin::Tag, self.project.now())
            });
            self.ledger
                .baseline
                .iter_mut()
                .for_each(|baseline| _ = baseline.tags.insert(tag.clone()));
            self.save(record.as_ref()).await?;
            begun.extend(record);
        }

        if !begun.is_empty()
            || self
                .records
                .values()
                .any(|record| record.needs_look(self.project.now()))
        {
            let listing = Listing {
                releases: self.project.repository.releases().await?,
                tags,
            };
            for record in &mut begun {
                self.draft_at_once(record, &listing).await?;
            }
            self.listing = Some(listing);
        }
        self.records
            .extend(begun.into_iter().map(|record| (record.tag.clone(), record)));
        Ok(())
    }
}
