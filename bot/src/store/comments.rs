//! Comments with commands, on their way from stored to decided to answered. Each takes each step once.

use sqlx::{Any, Executor};
use undraft_workflows::{ReleaseState, RepositoryState, commands::Answer, github::Comment};

use undraft_policies::ids::RepositoryId;

use super::{Claim, Store, decode, encode};

/// A comment that has not been answered.
pub(crate) struct Pending {
    pub(crate) comment: Comment,
    /// Nothing until its commands have run.
    pub(crate) answer: Option<Answer>,
}

impl Store {
    /// Says whether it is new.
    pub(crate) async fn add_comment(
        &self,
        repository: RepositoryId,
        comment: &Comment,
    ) -> anyhow::Result<bool> {
        insert(&self.pool, repository, comment).await
    }

    /// Oldest first.
    pub(crate) async fn pending_comments(
        &self,
        repository: RepositoryId,
    ) -> anyhow::Result<Vec<Pending>> {
        let query = sqlx::query_as(
            "SELECT comment, COALESCE(answer, 'null') FROM comments WHERE repository = $1 AND answered = 0",
        );
        let rows: Vec<(String, String)> = query
            .bind(repository.0.cast_signed())
            .fetch_all(&self.pool)
            .await?;
        let pending = rows.iter().map(|(comment, answer)| {
            Ok(Pending {
                comment: decode(comment)?,
                answer: decode(answer)?,
            })
        });
        let mut pending = pending.collect::<anyhow::Result<Vec<_>>>()?;
        pending.sort_by_key(|pending| pending.comment.position());
        Ok(pending)
    }

    /// Saves what a comment's commands decided together with the fact that they ran.
    pub(crate) async fn save_decision(
        &self,
        claim: &Claim,
        state: &RepositoryState,
        releases: &[&ReleaseState],
        (comment, answer): (&Comment, &Answer),
    ) -> anyhow::Result<()> {
        let mut transaction = self.begin_save(claim, state, releases).await?;
        let update =
            sqlx::query("UPDATE comments SET answer = $1 WHERE repository = $2 AND name = $3");
        update
            .bind(encode(answer)?)
            .bind(claim.repository())
            .bind(comment.key())
            .execute(&mut transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    pub(crate) async fn forget_comment(
        &self,
        repository: RepositoryId,
        comment: &Comment,
    ) -> anyhow::Result<()> {
        let delete = sqlx::query("DELETE FROM comments WHERE repository = $1 AND name = $2");
        delete
            .bind(repository.0.cast_signed())
            .bind(comment.key())
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Keeps only the comment's name.
    pub(crate) async fn mark_answered(
        &self,
        repository: RepositoryId,
        comment: &Comment,
    ) -> anyhow::Result<()> {
        let update = sqlx::query(
            "UPDATE comments SET answered = 1, comment = '', answer = NULL WHERE repository = $1 AND name = $2",
        );
        Ok(update
            .bind(repository.0.cast_signed())
            .bind(comment.key())
            .execute(&self.pool)
            .await
            .map(drop)?)
    }
}

pub(super) async fn insert(
    connection: impl Executor<'_, Database = Any>,
    repository: RepositoryId,
    comment: &Comment,
) -> anyhow::Result<bool> {
    let insert = sqlx::query(
        "INSERT INTO comments (repository, name, comment) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
    );
    let insert = insert
        .bind(repository.0.cast_signed())
        .bind(comment.key())
        .bind(encode(comment)?);
    Ok(insert.execute(connection).await?.rows_affected() > 0)
}
