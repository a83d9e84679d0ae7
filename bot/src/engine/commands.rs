//! Commands: found, decided and answered in separate steps, so that a crash between two repeats neither.

use jiff::SignedDuration;
use undraft_policies::policy::PolicyError;
use undraft_workflows::{
    Record, checklist,
    commands::{self, Answer, Place, Scene, start},
    markdown,
    owners::{Authority, Role},
    pulls,
    record::Origin,
    wording,
};

use super::pass::Pass;
use crate::{
    github::{self, Comment, CommentKind, Optional},
    observe::{
        activity::{self, Depth},
        owners,
        proposal::{self, Occasion},
    },
    store::Pending,
};

/// GitHub allows 80 writes a minute, and releases need some.
const REPLIES_PER_PASS: usize = 10;
/// Each can cost a call, during which the last look grows old.
const ROLES_AT_LAST_LOOK: usize = 2;

impl Pass<'_> {
    /// Stores the commands whose webhooks were lost, and notes the pull requests that have changed.
    pub(super) async fn take_in_comments(&mut self) -> anyhow::Result<()> {
        let now = self.project.now();
        let activity = self.store_new_comments(Depth::Routine).await?;
        // The cursor moves on whatever happens next, so the pull requests are noted until they have been checked.
        self.ledger.pulls_to_check.extend(activity.pulls);
        if let Some(baseline) = self.ledger.baseline.as_mut().filter(|_| activity.any) {
            baseline.scanned = now;
        }
        Ok(())
    }

    /// Whether no command that could stop a release waits to be decided, however it arrived. A stranger's cannot.
    pub(super) async fn has_heard_every_maintainer(&self) -> anyhow::Result<bool> {
        self.store_new_comments(Depth::Thorough).await?;
        let undecided = self.undecided().await?;
        if undecided.is_empty() || undecided.len() > ROLES_AT_LAST_LOOK {
            return Ok(undecided.is_empty());
        }
        let authority = owners::authority(&self.project.repository, &self.project.policy).await?;
        for comment in &undecided {
            if self.role_behind(comment, &authority).await? > Role::Anyone {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) async fn decide_commands(&mut self) -> anyhow::Result<()> {
        let undecided = self.undecided().await?;
        if undecided.is_empty() {
            return Ok(());
        }
        self.records = self.engine.store.all_records(self.claim.about.id).await?;
        for comment in undecided {
            let before = self.records.clone();
            let Some(answer) = self.decide(&comment).await? else {
                self.engine
                    .store
                    .mark_answered(self.claim.about.id, &comment)
                    .await?;
                continue;
            };
            self.begin_requested_history().await?;
            let changed: Vec<_> = self
                .records
                .values()
                .filter(|record| before.get(&record.tag) != Some(record))
                .collect();
            self.engine
                .store
                .save_decision(self.claim, &self.ledger, &changed, (&comment, &answer))
                .await?;
            tracing::info!(author = comment.author, issue = comment.issue, reaction = ?answer.reaction, "decided a command");
        }
        Ok(())
    }

    pub(super) async fn answer_commands(&mut self) -> anyhow::Result<()> {
        let pending = self.pending().await?;
        if pending.len() > REPLIES_PER_PASS {
            self.wake_at(self.project.now() + SignedDuration::from_mins(1));
        }
        for Pending { comment, answer } in pending.into_iter().take(REPLIES_PER_PASS) {
            if let Some(answer) = answer {
                self.send(&comment, &answer, "reply").await?;
                self.engine
                    .store
                    .mark_answered(self.claim.about.id, &comment)
                    .await?;
            }
        }
        Ok(())
    }

    /// Answers every command with why it cannot be considered.
    pub(super) async fn refuse_commands(&mut self, why: &str) -> anyhow::Result<()> {
        for comment in &self.undecided().await? {
            if self.ledger.take_turn_for_stranger(self.project.now()) {
                self.engine
                    .store
                    .save_decision(
                        self.claim,
                        &self.ledger,
                        &[],
                        (comment, &Answer::impossible(why)),
                    )
                    .await?;
            } else {
                self.engine
                    .store
                    .mark_answered(self.claim.about.id, comment)
                    .await?;
            }
        }
        self.answer_commands().await
    }

    /// Says that the commands will run once the policy parses, and leaves them undecided.
    pub(super) async fn put_commands_off(&mut self, error: &PolicyError) -> anyhow::Result<()> {
        let why = format!(
            "the policy does not parse at line {}, so this waits until it is mended. {}",
            error.line, error.message
        );
        for comment in &self.undecided().await? {
            if self.ledger.put_off.insert(comment.key())
                && self.ledger.take_turn_for_stranger(self.project.now())
            {
                self.send(comment, &Answer::impossible(&why), "notice")
                    .await?;
            }
        }
        Ok(())
    }

    async fn store_new_comments(&self, depth: Depth) -> anyhow::Result<activity::Activity> {
        let Some(baseline) = &self.ledger.baseline else {
            return Ok(activity::Activity::default());
        };
        let activity = activity::since(&self.project.repository, baseline, depth).await?;
        for comment in &activity.commands {
            self.engine
                .store
                .add_comment(self.claim.about.id, comment)
                .await?;
        }
        Ok(activity)
    }

    async fn pending(&self) -> anyhow::Result<Vec<Pending>> {
        self.engine
            .store
            .pending_comments(self.claim.about.id)
            .await
    }

    async fn undecided(&self) -> anyhow::Result<Vec<Comment>> {
        let pending = self.pending().await?.into_iter();
        Ok(pending
            .filter(|pending| pending.answer.is_none())
            .map(|pending| pending.comment)
            .collect())
    }

    async fn role_behind(&self, comment: &Comment, authority: &Authority) -> github::Result<Role> {
        match comment.kind {
            // The merge of a notes file has been through the project's own review.
            CommentKind::Merge => Ok(Role::Approver),
            _ => owners::role(&self.project.repository, authority, &comment.author).await,
        }
    }

    /// Nothing for a comment from before the bot's time, or for one stranger too many.
    async fn decide(&mut self, comment: &Comment) -> anyhow::Result<Option<Answer>> {
        self.ledger.put_off.remove(&comment.key());
        if !self
            .ledger
            .baseline
            .as_ref()
            .is_some_and(|baseline| baseline.admits(comment.created))
        {
            return Ok(None);
        }
        let authority = owners::authority(&self.project.repository, &self.project.policy).await?;
        let role = self.role_behind(comment, &authority).await?;
        if role == Role::Anyone && !self.ledger.take_turn_for_stranger(self.project.now()) {
            return Ok(None);
        }
        let (place, listing) = (self.place(comment).await?, self.listing().await?);
        let published = listing
            .published()
            .map(|release| release.tag.clone())
            .collect();

        let mut answer = Answer::default();
        for invocation in commands::parse(&comment.body) {
            let preflight =
                match start::request(&invocation, &place).filter(|_| role == Role::Approver) {
                    Some((tag, commit)) => {
                        proposal::check(
                            &self.project,
                            &listing,
                            &tag,
                            Occasion::Command(commit.as_deref()),
                            self.records.get(&tag),
                        )
                        .await?
                    }
                    None => None,
                };
            let mut scene = Scene {
                policy: &self.project.policy,
                now: self.project.now(),
                author: &comment.author,
                role,
                authority: &authority,
                place: &place,
                published: &published,
                records: &mut self.records,
                ledger: &mut self.ledger,
                preflight,
            };
            answer.run(&invocation, &mut scene);
        }
        Ok(Some(answer))
    }

    async fn place(&self, comment: &Comment) -> github::Result<Place> {
        let repository = &self.project.repository;
        let listed = self
            .records
            .values()
            .filter(|record| record.shown.checklist == Some(comment.issue));
        let versions: Vec<_> = listed.map(|record| record.tag.clone()).collect();
        if !versions.is_empty() {
            return Ok(Place {
                versions,
                shows_status: true,
            });
        }
        let versions = match repository.issue(comment.issue).await? {
            Some(issue) => checklist::version_in(&issue.title).into_iter().collect(),
            None => match repository.pull(comment.issue).await.optional()? {
                Some(pull) => {
                    let files = repository.changed_files(&pull).await?;
                    pulls::notes_files(&self.project.policy, &files)
                        .into_iter()
                        .filter_map(|notes| notes.tag)
                        .collect()
                }
                None => Vec::new(),
            },
        };
        Ok(Place {
            versions,
            shows_status: false,
        })
    }

    /// An old tag that nobody was following gets its record when an approver asks for it.
    async fn begin_requested_history(&mut self) -> anyhow::Result<()> {
        let known = self.ledger.baseline.as_ref().map(|baseline| &baseline.tags);
        let requested: Vec<_> = self
            .ledger
            .early
            .keys()
            .filter(|tag| known.is_some_and(|known| known.contains(tag)))
            .cloned()
            .collect();
        for tag in requested {
            let tags = self.listing().await?.tags;
            let Some(commit) = self.project.repository.commit_of(&tags, &tag).await? else {
                continue;
            };
            let mut record =
                Record::inherited(tag.clone(), commit, Origin::Tag, self.project.now());
            record.decisions = self.ledger.early.remove(&tag).unwrap_or_default();
            self.records.insert(tag, record);
        }
        Ok(())
    }

    async fn send(
        &mut self,
        comment: &Comment,
        answer: &Answer,
        purpose: &str,
    ) -> anyhow::Result<()> {
        let mut headlines = Vec::new();
        for tag in &answer.status_of {
            let record = self.engine.store.record(self.claim.about.id, tag).await?;
            let not_begun = || format!("{tag} has not begun yet.");
            headlines.push(record.map_or_else(not_begun, |record| {
                wording::status::reply(&record, comment.issue)
            }));
        }
        self.unsettle();
        self.save(None).await?;
        let repository = &self.project.repository;
        let sent = async {
            repository
                .react(comment, answer.reaction)
                .await
                .optional()?;
            let Some(reply) = answer.reply(&headlines) else {
                return Ok(());
            };
            repository
                .comment_once(
                    comment.issue,
                    &markdown::marker(&format!("{purpose} {}", comment.key())),
                    &reply,
                )
                .await
        };
        let result = match sent.await {
            // The issue is locked or gone. What was decided stands.
            Err(refusal @ github::Error::Refused { .. }) => {
                tracing::warn!("cannot answer a command: {refusal}");
                Ok(())
            }
            other => other.map_err(anyhow::Error::from),
        };
        self.settle(result.as_ref().err());
        self.save(None).await?;
        result
    }
}
