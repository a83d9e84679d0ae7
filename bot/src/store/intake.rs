//! Storing webhooks before they are acknowledged. All that arrive during one commit share the next.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use anyhow::Context;
use jiff::{SignedDuration, Timestamp};
use sqlx::AssertSqlSafe;
use tokio::sync::{mpsc, oneshot};

use undraft_workflows::github::Comment;

use super::{Store, comments, encode};
use crate::{Clock, github::About};

const BATCH: usize = 128;
/// GitHub gives up after 10 s, and a connection that has gone silent must not hold up the next batch.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(8);
/// GitHub redelivers for at most seven days.
const DELIVERIES_KEPT: SignedDuration = SignedDuration::from_hours(8 * 24);

/// All that is kept of a webhook: the repository is due, and a comment may hold commands.
pub(crate) struct Delivery {
    pub(crate) id: String,
    pub(crate) installation: u64,
    pub(crate) about: About,
    pub(crate) comment: Option<Comment>,
}

type Queued = (Delivery, oneshot::Sender<bool>);

pub(crate) struct Intake(mpsc::Sender<Queued>);

impl Intake {
    /// Starts the task that commits. It ends when the intake is dropped.
    pub(crate) fn start(store: &Store, clock: Clock) -> Self {
        let (queue, mut receiver) = mpsc::channel(BATCH);
        let store = Store {
            _lock: None,
            ..store.clone()
        };
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while receiver.recv_many(&mut batch, BATCH).await > 0 {
                let commit = tokio::time::timeout(
                    COMMIT_TIMEOUT,
                    store.commit(std::mem::take(&mut batch), clock.now()),
                );
                if let Err(error) = commit
                    .await
                    .context("the database does not answer")
                    .flatten()
                {
                    tracing::error!("cannot store webhooks: {error:#}");
                }
            }
        });
        Self(queue)
    }

    /// Returns once the delivery is on disk, and says whether it is new.
    pub(crate) async fn accept(&self, delivery: Delivery) -> anyhow::Result<bool> {
        let (done, stored) = oneshot::channel();
        self.0
            .send((delivery, done))
            .await
            .ok()
            .context("the intake has stopped")?;
        stored.await.context("the delivery could not be stored")
    }
}

impl Store {
    pub(crate) async fn prune_deliveries(&self, now: Timestamp) -> anyhow::Result<()> {
        let delete = sqlx::query("DELETE FROM deliveries WHERE received_at < $1");
        Ok(delete
            .bind((now - DELIVERIES_KEPT).as_millisecond())
            .execute(&self.pool)
            .await
            .map(drop)?)
    }

    async fn commit(&self, mut batch: Vec<Queued>, now: Timestamp) -> anyhow::Result<()> {
        // Rows are written in order of id, so that two replicas lock them in the same order.
        batch.sort_by(|(a, _), (b, _)| a.id.cmp(&b.id));
        let mut transaction = self.pool.begin().await?;
        let rows: Vec<_> = (0..batch.len())
            .map(|index| format!("(${}, $1)", index + 2))
            .collect();
        let insert = format!(
            "INSERT INTO deliveries (id, received_at) VALUES {} ON CONFLICT DO NOTHING RETURNING id",
            rows.join(",")
        );
        let insert = sqlx::query_scalar(AssertSqlSafe(insert)).bind(now.as_millisecond());
        let insert = batch
            .iter()
            .fold(insert, |insert, (delivery, _)| insert.bind(&delivery.id));
        let mut new: HashSet<String> = insert
            .fetch_all(&mut *transaction)
            .await?
            .into_iter()
            .collect();
        let is_new: Vec<_> = batch
            .iter()
            .map(|(delivery, _)| new.remove(&delivery.id))
            .collect();

        let mut due = BTreeMap::new();
        for ((delivery, _), _) in batch.iter().zip(&is_new).filter(|(_, is_new)| **is_new) {
            due.insert(delivery.about.id, delivery);
            if let Some(comment) = &delivery.comment {
                comments::insert(&mut transaction, delivery.about.id, comment).await?;
            }
        }
        for (id, delivery) in due {
            // A webhook can be late or replayed, so only the sweep changes what is known about a repository.
            sqlx::query(
                "INSERT INTO repositories (id, installation, about, due_at) VALUES ($1, $2, $3, $4)
                 ON CONFLICT (id) DO UPDATE SET due_at = $4 WHERE repositories.due_at > $4",
            )
            .bind(id.cast_signed())
            .bind(delivery.installation.cast_signed())
            .bind(encode(&delivery.about)?)
            .bind(now.as_millisecond())
            .execute(&mut *transaction)
            .await?;
        }
        transaction.commit().await?;
        for ((_, done), is_new) in batch.into_iter().zip(is_new) {
            // The sender may have hung up, and what it sent is stored all the same.
            let _ = done.send(is_new);
        }
        Ok(())
    }
}
