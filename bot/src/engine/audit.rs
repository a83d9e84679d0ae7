//! The daily audit, and the one issue that tells of a good release that has gone bad.

use jiff::SignedDuration;
use undraft_policies::{audit::Audit, policy::Publish};
use undraft_workflows::audit::{self, Notice};

use super::pass::Pass;
use crate::observe;

/// From when the policy is first read, so that the audit never delays a first draft.
const FIRST: SignedDuration = SignedDuration::from_hours(1);
const DAILY: SignedDuration = SignedDuration::from_hours(24);
/// While something is broken or unknown.
const SOONER: SignedDuration = SignedDuration::from_hours(6);
/// After a failure or a crash.
const RETRY: SignedDuration = SignedDuration::from_hours(1);

impl Pass<'_> {
    /// An audit's failure is no reason to repeat the pass.
    pub(super) async fn audit_if_due(&mut self) {
        let first = self
            .ledger
            .baseline
            .as_ref()
            .map(|baseline| baseline.since + FIRST);
        let is_due = first
            .max(self.ledger.next_audit)
            .is_some_and(|due| due <= self.project.now());
        if is_due
            && self.ledger.unsettled_until.is_none()
            && let Err(error) = Box::pin(self.audit()).await
        {
            tracing::warn!("the audit stopped: {error:#}");
        }
    }

    async fn audit(&mut self) -> anyhow::Result<()> {
        self.ledger.next_audit = Some(self.project.now() + RETRY);
        self.save(None).await?;
        let mut versions = observe::versions(&self.project).await?;
        let worked_on = self
            .records
            .values()
            .filter(|record| !record.abandoned && !record.is_dormant());
        let is_new = |tag: &&_| {
            self.ledger
                .baseline
                .as_ref()
                .is_some_and(|baseline| !baseline.tags.contains(tag))
        };
        versions.in_flight = worked_on
            .map(|record| &record.tag)
            .chain(versions.tags.iter().filter(is_new))
            .cloned()
            .collect();

        let audit = versions.audit(&self.project.policy);
        self.ledger.audit = Some(audit.clone());
        let may_tell =
            self.project.about.has_issues && self.project.policy.publish != Publish::Never;
        let has_open_issue = may_tell && self.tell(&audit).await?;
        let is_well = !has_open_issue && audit.decay().is_empty() && !audit.has_unknowns();
        self.ledger.next_audit = Some(audit.at + if is_well { DAILY } else { SOONER });
        Ok(())
    }

    /// Returns whether the issue is open afterwards.
    async fn tell(&mut self, audit: &Audit) -> anyhow::Result<bool> {
        let repository = self.project.repository.clone();
        let issues = repository.our_issues().await?;
        let ours = issues
            .into_iter()
            .filter(|issue| issue.title == audit::TITLE || audit::is_notice(&issue.body));
        let issue = ours.min_by_key(|issue| issue.number);
        let mut written = Vec::new();
        if let Some(issue) = &issue {
            written.push(issue.body.clone());
            written.extend(repository.our_comments(issue.number).await?);
        }
        let last = written.iter().rfind(|text| audit::is_notice(text));
        let Some(Notice { open, text }) = audit::notice(audit, last.map(String::as_str)) else {
            return Ok(issue.is_some_and(|issue| issue.open));
        };

        self.unsettle();
        self.save(None).await?;
        let write = async {
            let Some(issue) = issue else {
                return repository.open_issue(audit::TITLE, &text).await.map(drop);
            };
            // The comment comes last, because it is what marks the notice as given.
            match (issue.open, open) {
                (true, false) => repository.close_issue(issue.number).await?,
                (false, true) => repository.reopen_issue(issue.number).await?,
                _ => {}
            }
            repository.comment(issue.number, &text).await.map(drop)
        };
        let result = write.await.map_err(anyhow::Error::from);
        self.settle(result.as_ref().err());
        result.map(|()| open)
    }
}
