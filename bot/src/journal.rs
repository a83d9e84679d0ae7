//! The states that a pass works on and the comments that wait for it, with where they are kept.

use std::collections::{BTreeMap, BTreeSet};

use undraft_policies::Tag;
use undraft_workflows::{ReleaseState, RepositoryState, commands::Answer, github::Comment};

use crate::{
    github::{self, Repository},
    store::{Claim, Pending, Store},
};

pub(crate) struct Journal<'a> {
    pub(crate) repository_state: RepositoryState,
    /// At first, only those that are not finished.
    pub(crate) releases: BTreeMap<Tag, ReleaseState>,
    storage: Storage<'a>,
}

enum Storage<'a> {
    Database {
        store: &'a Store,
        claim: &'a Claim,
    },
    /// For one run of the command line, which answers no comments.
    Memory {
        seen: BTreeSet<String>,
        undecided: Vec<Comment>,
    },
}

impl<'a> Journal<'a> {
    pub(crate) async fn open(store: &'a Store, claim: &'a Claim) -> anyhow::Result<Self> {
        Ok(Self {
            repository_state: claim.state()?,
            releases: store.unfinished_releases(claim.about.id).await?,
            storage: Storage::Database { store, claim },
        })
    }

    pub(crate) fn in_memory(repository_state: RepositoryState, release: ReleaseState) -> Self {
        Self {
            repository_state,
            releases: BTreeMap::from([(release.tag().clone(), release)]),
            storage: Storage::Memory {
                seen: BTreeSet::new(),
                undecided: Vec::new(),
            },
        }
    }

    /// Adds the finished releases.
    pub(crate) async fn load_all(&mut self) -> anyhow::Result<()> {
        if let Storage::Database { store, claim } = &self.storage {
            for (tag, release) in store.all_releases(claim.about.id).await? {
                self.releases.entry(tag).or_insert(release);
            }
        }
        Ok(())
    }

    /// Finds a finished release too.
    pub(crate) async fn find(&self, tag: &Tag) -> anyhow::Result<Option<ReleaseState>> {
        match (self.releases.get(tag), &self.storage) {
            (None, Storage::Database { store, claim }) => store.release(claim.about.id, tag).await,
            (release, _) => Ok(release.cloned()),
        }
    }

    /// Saves a release together with the repository's state.
    pub(crate) async fn put(&mut self, release: &ReleaseState) -> anyhow::Result<()> {
        self.releases.insert(release.tag().clone(), release.clone());
        self.write(&[release]).await
    }

    /// Saves the repository's state.
    pub(crate) async fn save(&self) -> anyhow::Result<()> {
        self.write(&[]).await
    }

    pub(crate) async fn save_all(&self) -> anyhow::Result<()> {
        self.write(&self.releases.values().collect::<Vec<_>>())
            .await
    }

    /// Sends a write that must not be sent twice. After a crash or an unclear answer, the next pass
    /// waits until GitHub's lists can show whether it took effect.
    pub(crate) async fn write_once<T>(
        &mut self,
        repository: &Repository,
        write: impl Future<Output = github::Result<T>>,
    ) -> anyhow::Result<T> {
        self.repository_state.write_pending(repository.now());
        self.save().await?;
        let result = write.await;
        match result {
            Err(github::Error::Unclear(_)) => self.repository_state.write_pending(repository.now()),
            _ => self.repository_state.write_answered(),
        }
        self.save().await?;
        Ok(result?)
    }

    /// Says whether it is new.
    pub(crate) async fn add_comment(&mut self, comment: Comment) -> anyhow::Result<bool> {
        match &mut self.storage {
            Storage::Database { store, claim } => store.add_comment(claim.about.id, &comment).await,
            Storage::Memory { seen, undecided } => {
                let is_new = seen.insert(comment.key());
                if is_new {
                    undecided.push(comment);
                    undecided.sort_by_key(Comment::position);
                }
                Ok(is_new)
            }
        }
    }

    /// The comments whose commands have not run, oldest first.
    pub(crate) async fn undecided(&self) -> anyhow::Result<Vec<Comment>> {
        if let Storage::Memory { undecided, .. } = &self.storage {
            return Ok(undecided.clone());
        }
        let pending = self.unanswered().await?.into_iter();
        Ok(pending
            .filter(|pending| pending.answer.is_none())
            .map(|pending| pending.comment)
            .collect())
    }

    /// Oldest first.
    pub(crate) async fn unanswered(&self) -> anyhow::Result<Vec<Pending>> {
        match &self.storage {
            Storage::Database { store, claim } => store.pending_comments(claim.about.id).await,
            Storage::Memory { .. } => Ok(Vec::new()),
        }
    }

    /// Saves what a comment's commands decided together with the fact that they ran.
    pub(crate) async fn decided(
        &mut self,
        comment: &Comment,
        answer: &Answer,
        changed: &[Tag],
    ) -> anyhow::Result<()> {
        let Storage::Database { store, claim } = &self.storage else {
            return self.close(comment).await;
        };
        let changed: Vec<_> = changed
            .iter()
            .filter_map(|tag| self.releases.get(tag))
            .collect();
        store
            .save_decision(claim, &self.repository_state, &changed, (comment, answer))
            .await
    }

    /// A comment has been answered, or needs no answer.
    pub(crate) async fn close(&mut self, comment: &Comment) -> anyhow::Result<()> {
        match &mut self.storage {
            Storage::Database { store, claim } => {
                store.mark_answered(claim.about.id, comment).await
            }
            Storage::Memory { undecided, .. } => {
                undecided.retain(|other| other != comment);
                Ok(())
            }
        }
    }

    /// Drops a webhook's comment that GitHub does not confirm. If GitHub has one under its id, that
    /// is found by the next scan.
    pub(crate) async fn forget(&mut self, comment: &Comment) -> anyhow::Result<()> {
        match &self.storage {
            Storage::Database { store, claim } => {
                store.forget_comment(claim.about.id, comment).await
            }
            Storage::Memory { .. } => self.close(comment).await,
        }
    }

    async fn write(&self, releases: &[&ReleaseState]) -> anyhow::Result<()> {
        match &self.storage {
            Storage::Database { store, claim } => {
                store.save(claim, &self.repository_state, releases).await
            }
            Storage::Memory { .. } => Ok(()),
        }
    }
}
