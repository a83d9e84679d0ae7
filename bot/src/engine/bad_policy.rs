//! A pass over a repository whose policy is missing or does not parse. It moves no release on.

use jiff::SignedDuration;
use undraft_policies::{
    Digest,
    policy::{self, PolicyError},
};
use undraft_workflows::{record::History, wording::checks};

use super::pass::Pass;
use crate::execute;

/// A missing policy costs quota at each look, which an unchanged one does not.
const WITHOUT_POLICY: SignedDuration = SignedDuration::from_mins(15);

impl Pass<'_> {
    pub(super) async fn without_policy(&mut self) -> anyhow::Result<()> {
        if self.ledger.baseline.is_some() {
            // "Not found" is also what a repository that we may no longer see answers.
            self.project.repository.about().await?;
            // Nothing is in flight any more, and a policy that comes back must not pick up where it left off.
            for record in self.records.values_mut().filter(|record| record.is_open()) {
                (record.history, record.decisions.approval, record.looked) =
                    (History::Release, None, None);
            }
            self.ledger
                .early
                .values_mut()
                .for_each(|decisions| decisions.approval = None);
            self.engine
                .store
                .save(
                    self.claim,
                    &self.ledger,
                    &self.records.values().collect::<Vec<_>>(),
                )
                .await?;
        }
        (self.ledger.baseline, self.ledger.policy, self.ledger.audit) = (None, None, None);
        self.wake = self.project.now() + WITHOUT_POLICY;
        self.refuse_commands(&format!(
            "this repository has no `{}`, so undraft does nothing here",
            policy::PATH
        ))
        .await
    }

    /// Says why on the default branch and on each commit that waits to be released.
    pub(super) async fn with_broken_policy(
        &mut self,
        text: &str,
        error: &PolicyError,
    ) -> anyhow::Result<()> {
        let tags = self.project.repository.tags().await?;
        self.take_in_history(&tags).await?;
        let repository = &self.project.repository;
        let mut checks = Vec::new();
        for record in self.records.values_mut().filter(|record| record.is_open()) {
            checks.push((record.commit.clone(), checks::release_name(&record.tag)));
            if record.shown.check_run.take().is_some() {
                self.engine
                    .store
                    .save(self.claim, &self.ledger, &[record])
                    .await?;
            }
        }
        let known = self
            .ledger
            .baseline
            .as_ref()
            .map(|baseline| baseline.tags.clone())
            .unwrap_or_default();
        for tag in tags.versions().difference(&known) {
            checks.extend(
                repository
                    .commit_of(&tags, tag)
                    .await?
                    .map(|commit| (commit, checks::release_name(tag))),
            );
        }
        let digest = Digest::of(text.as_bytes());
        if self.ledger.policy_reported.as_ref() != Some(&digest) {
            checks.push((
                repository.head(&self.project.about.default_branch).await?,
                checks::POLICY_NAME.into(),
            ));
        }
        for (commit, name) in checks {
            execute::ensure_check(&self.project, &commit, &checks::policy(&name, Some(error)))
                .await?;
        }
        self.ledger.policy_reported = Some(digest);

        // Commands wait for a good policy, so that a hold is not lost, and the pull request that mends it is checked.
        self.take_in_comments().await?;
        self.put_commands_off(error).await?;
        self.check_pulls().await
    }
}
