//! Pull requests: checking those that change the policy or propose a release, and starting a release from a merge.

use undraft_policies::{
    Policy,
    policy::{self, Flow},
};
use undraft_workflows::{
    CheckRun,
    pulls::{self, Change, ChangedFile, NotesFile},
    wording::checks,
};

use super::pass::Pass;
use crate::{
    execute,
    github::{Comment, CommentKind, Error, Pull},
    observe::proposal::{self, Occasion},
};

impl Pass<'_> {
    pub(super) async fn check_pulls(&mut self) -> anyhow::Result<()> {
        for number in self.ledger.pulls_to_check.clone() {
            let proposes_release = match self.check_pull(number).await {
                Ok(proposes_release) => proposes_release,
                // Anyone can open a pull request, so one that cannot be checked stops nothing else.
                Err(error) => match error.downcast_ref() {
                    Some(Error::Refused { .. } | Error::Unclear(_)) => {
                        tracing::warn!("cannot check pull request {number}: {error:#}");
                        matches!(error.downcast_ref(), Some(Error::Unclear(_)))
                    }
                    _ => return Err(error),
                },
            };
            // A release's check depends on other branches, so it stays on the list while it is open.
            if !proposes_release {
                self.ledger.pulls_to_check.remove(&number);
            }
        }
        Ok(())
    }

    /// Returns whether it is open and proposes a release.
    async fn check_pull(&mut self, number: u64) -> anyhow::Result<bool> {
        let pull = &self.project.repository.pull(number).await?;
        let may_start = pull.merged_at.is_some() && self.project.policy.flow == Flow::TagLast;
        if !pull.is_open() && !may_start {
            return Ok(false);
        }
        let files = self.project.repository.changed_files(pull).await?;
        let notes = pulls::notes_files(&self.project.policy, &files);
        if may_start {
            return self.start_from_merge(pull, &notes).await.map(|()| false);
        }

        if files
            .iter()
            .any(|file| file.path == policy::PATH && file.change != Change::Removed)
            && let Some(text) = self
                .project
                .repository
                .file_at(policy::PATH, &pull.head.sha)
                .await?
        {
            execute::ensure_check(
                &self.project,
                &pull.head.sha,
                &checks::policy(checks::POLICY_NAME, Policy::parse(&text).err().as_ref()),
            )
            .await?;
        }
        // Several notes files at once are old ones being moved, and no release.
        let [notes] = notes.as_slice() else {
            return Ok(false);
        };
        if let Some(check) = self.judge(pull, &files, notes).await? {
            execute::ensure_check(&self.project, &pull.head.sha, &check).await?;
        }
        Ok(notes.tag.is_some()
            && self
                .project
                .now()
                .duration_since(pull.updated_at)
                .as_hours()
                < 7 * 24)
    }

    async fn judge(
        &mut self,
        pull: &Pull,
        files: &[ChangedFile],
        notes: &NotesFile,
    ) -> anyhow::Result<Option<CheckRun>> {
        let Some(tag) = &notes.tag else {
            return Ok(Some(checks::misnamed_notes(&notes.path)));
        };
        // Notes that follow a release which has begun propose nothing.
        if self
            .records
            .get(tag)
            .is_some_and(undraft_workflows::Record::is_open)
        {
            return Ok(Some(checks::notes_for_release_under_way(tag)));
        }
        let listing = self.listing().await?;
        let preflight = proposal::check(
            &self.project,
            &listing,
            tag,
            Occasion::Pull(pull, files),
            self.records.get(tag),
        )
        .await?;
        Ok(preflight.map(|preflight| {
            checks::proposal(
                &preflight.report,
                &preflight.cut.branch,
                preflight.commit.short(),
            )
        }))
    }

    async fn start_from_merge(&mut self, pull: &Pull, notes: &[NotesFile]) -> anyhow::Result<()> {
        let (Some(merged), [NotesFile { tag: Some(tag), .. }]) = (pull.merged_at, notes) else {
            return Ok(());
        };
        let is_new = !self
            .engine
            .store
            .has_record(self.claim.about.id, tag)
            .await?;
        if is_new && pull.base.branch == self.project.about.default_branch {
            let author = pull
                .merged_by
                .clone()
                .or(pull.user.clone())
                .unwrap_or_default()
                .login;
            let body = format!("/release start {tag}");
            let start = Comment {
                kind: CommentKind::Merge,
                id: pull.number,
                issue: pull.number,
                author,
                body,
                created: merged,
            };
            if self
                .engine
                .store
                .add_comment(self.claim.about.id, &start)
                .await?
            {
                self.wake_at(self.project.now());
            }
        }
        Ok(())
    }
}
