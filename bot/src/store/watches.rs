//! The images that releases wait for. They are kept here so that whichever replica is alive probes them.

use jiff::{SignedDuration, Timestamp};
use sqlx::AssertSqlSafe;
use undraft_policies::ImageReference;

use undraft_policies::ids::RepositoryId;

use super::{Claim, Store, decode, encode};
use crate::github::About;

const INTERVAL: SignedDuration = SignedDuration::from_secs(8);
/// Passes come every minute and renew the watch. If none has, an image is not what the repository lacks.
const LIFETIME: SignedDuration = SignedDuration::from_mins(5);

impl Store {
    /// Replaces a repository's watch. Frequent passes do not put its next probe off.
    pub(crate) async fn watch(
        &self,
        claim: &Claim,
        images: &[ImageReference],
        now: Timestamp,
    ) -> anyhow::Result<()> {
        sqlx::query(
            "UPDATE repositories
             SET watched = $1, watched_until = $2, probe_at = CASE WHEN watched = '[]' THEN $3 ELSE probe_at END
             WHERE id = $4 AND claimed_by = $5 AND (watched <> '[]' OR $1 <> '[]')",
        )
        .bind(encode(&images)?)
        .bind(if images.is_empty() { 0 } else { (now + LIFETIME).as_millisecond() })
        .bind((now + INTERVAL).as_millisecond())
        .bind(claim.repository())
        .bind(&claim.token)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Each probe that is due goes to one caller.
    pub(crate) async fn take_probes(
        &self,
        now: Timestamp,
    ) -> anyhow::Result<Vec<(About, Vec<ImageReference>)>> {
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "UPDATE repositories SET probe_at = $2 WHERE id IN (
                 SELECT id FROM repositories WHERE watched_until > $1 AND probe_at <= $1 AND parked IS NULL {})
             RETURNING about, watched",
            self.dialect.for_update_if_free()
        )));
        let query = query
            .bind(now.as_millisecond())
            .bind((now + INTERVAL).as_millisecond());
        let rows: Vec<(String, String)> = query.fetch_all(&self.pool).await?;
        rows.iter()
            .map(|(about, images)| Ok((decode(about)?, decode(images)?)))
            .collect()
    }

    pub(crate) async fn next_probe(&self, now: Timestamp) -> anyhow::Result<Option<Timestamp>> {
        let query = sqlx::query_scalar(
            "SELECT probe_at FROM repositories WHERE watched_until > $1 AND parked IS NULL ORDER BY probe_at LIMIT 1",
        );
        let next: Option<i64> = query
            .bind(now.as_millisecond())
            .fetch_optional(&self.pool)
            .await?;
        Ok(next.map(Timestamp::from_millisecond).transpose()?)
    }

    /// An image has appeared, so the repository is due. Its pass says what to watch next.
    pub(crate) async fn end_watch(
        &self,
        repository: RepositoryId,
        now: Timestamp,
    ) -> anyhow::Result<()> {
        let query = sqlx::query(
            "UPDATE repositories
             SET watched = '[]', watched_until = 0, due_at = CASE WHEN due_at < $1 THEN due_at ELSE $1 END WHERE id = $2",
        );
        Ok(query
            .bind(now.as_millisecond())
            .bind(repository.0.cast_signed())
            .execute(&self.pool)
            .await
            .map(drop)?)
    }
}
