//! Which repository is due, and which process works on it.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use sqlx::AssertSqlSafe;
use undraft_workflows::RepositoryState;

use undraft_policies::ids::{InstallationId, RepositoryId};

use super::{Store, decode, encode};
use crate::github::{About, Fence};

/// A dead replica's work is taken over after this long.
const LEASE: Duration = Duration::from_secs(20);
/// The holder stops writing this much earlier, which covers clocks that differ a little.
const MARGIN: Duration = Duration::from_secs(5);
/// The due time of a repository that is being worked on, so that a wake meanwhile can be told apart.
const NEVER: i64 = i64::MAX;

/// The right to work on one repository, for as long as it is renewed.
pub(crate) struct Claim {
    pub(crate) about: About,
    pub(crate) installation: InstallationId,
    pub(crate) failures: u32,
    pub(super) token: String,
    state: String,
    safe_until: Arc<Mutex<Instant>>,
}

/// How a pass ended.
pub(crate) struct Ending {
    pub(crate) due: Timestamp,
    pub(crate) trouble: Option<String>,
}

impl Claim {
    pub(crate) const RENEWAL: Duration = Duration::from_secs(4);

    /// As it was when the claim was made. One that does not parse is this repository's trouble alone.
    pub(crate) fn state(&self) -> anyhow::Result<RepositoryState> {
        decode(&self.state)
    }

    pub(crate) fn fence(&self) -> Fence {
        let safe_until = self.safe_until.clone();
        Arc::new(move || {
            Instant::now() < *safe_until.lock().unwrap_or_else(PoisonError::into_inner)
        })
    }

    pub(super) fn repository(&self) -> i64 {
        self.about.id.0.cast_signed()
    }
}

impl Store {
    /// Takes a dead replica's repository, or else the one that has been due longest.
    /// Leases run on the wall clock, whatever `now` is.
    pub(crate) async fn claim(&self, now: Timestamp) -> anyhow::Result<Option<Claim>> {
        self.claim_except(&BTreeSet::new(), now).await
    }

    /// The same, leaving out the repositories of some installations.
    pub(crate) async fn claim_except(
        &self,
        installations: &BTreeSet<InstallationId>,
        now: Timestamp,
    ) -> anyhow::Result<Option<Claim>> {
        let token = format!("{:032x}", fastrand::u128(..));
        let started = Instant::now();
        let lock = self.dialect.for_update_if_free();
        // Postgres refuses an empty list, and no id is negative.
        let mut left_out = vec!["-1".to_owned()];
        left_out.extend(installations.iter().map(ToString::to_string));
        let may_run = format!(
            "parked IS NULL AND paused_until <= $4 AND installation NOT IN ({})",
            left_out.join(",")
        );
        // Two searches, because each has an index and one over both would read every row.
        let row: Option<(i64, String, String, i64)> = sqlx::query_as(AssertSqlSafe(format!(
            "UPDATE repositories SET claimed_by = $1, claimed_until = $2, due_at = $5 WHERE id = COALESCE(
                 (SELECT id FROM repositories WHERE claimed_by IS NOT NULL AND claimed_until < $3 AND {may_run}
                  ORDER BY claimed_until LIMIT 1 {lock}),
                 (SELECT id FROM repositories WHERE claimed_by IS NULL AND due_at <= $4 AND {may_run}
                  ORDER BY due_at, id LIMIT 1 {lock}))
             RETURNING installation, about, ledger, failed_passes"
        )))
        .bind(&token)
        .bind(lease_end())
        .bind(Timestamp::now().as_millisecond())
        .bind(now.as_millisecond())
        .bind(NEVER)
        .fetch_optional(&self.pool)
        .await?;
        let Some((installation, about, state, failures)) = row else {
            return Ok(None);
        };
        Ok(Some(Claim {
            about: decode(&about)?,
            installation: InstallationId(installation.cast_unsigned()),
            failures: failures.try_into().unwrap_or(u32::MAX),
            token,
            state,
            safe_until: Arc::new(Mutex::new(safe_until(started))),
        }))
    }

    /// Says whether the claim still holds.
    pub(crate) async fn renew(&self, claim: &Claim) -> anyhow::Result<bool> {
        let started = Instant::now();
        let query = sqlx::query(
            "UPDATE repositories SET claimed_until = $1 WHERE id = $2 AND claimed_by = $3",
        );
        let result = query
            .bind(lease_end())
            .bind(claim.repository())
            .bind(&claim.token)
            .execute(&self.pool)
            .await?;
        let holds = result.rows_affected() == 1;
        *claim
            .safe_until
            .lock()
            .unwrap_or_else(PoisonError::into_inner) =
            if holds { safe_until(started) } else { started };
        Ok(holds)
    }

    /// Says whether the claim held to the end.
    pub(crate) async fn finish(&self, claim: &Claim, ending: Ending) -> anyhow::Result<bool> {
        let result = sqlx::query(
            "UPDATE repositories SET claimed_by = NULL, claimed_until = 0, trouble = NULLIF($1, ''), failed_passes = $2,
                 due_at = CASE WHEN due_at < $3 THEN due_at ELSE $3 END
             WHERE id = $4 AND claimed_by = $5",
        )
        // Postgres refuses text with a NUL.
        .bind(ending.trouble.as_deref().unwrap_or_default().replace('\0', " "))
        .bind(if ending.trouble.is_some() { i64::from(claim.failures) + 1 } else { 0 })
        .bind(not_before(ending.due))
        .bind(claim.repository())
        .bind(&claim.token)
        .execute(&self.pool)
        .await?;
        Ok(result.rows_affected() == 1)
    }

    /// A rate limit holds for a whole installation, on every replica and across a restart.
    pub(crate) async fn pause(
        &self,
        installation: InstallationId,
        until: Timestamp,
    ) -> anyhow::Result<()> {
        let query = sqlx::query(AssertSqlSafe(format!(
            "UPDATE repositories SET paused_until = $1
             WHERE id IN (SELECT id FROM repositories WHERE installation = $2 ORDER BY id {})",
            self.dialect.for_update()
        )));
        Ok(query
            .bind(not_before(until))
            .bind(installation.0.cast_signed())
            .execute(&self.pool)
            .await
            .map(drop)?)
    }

    pub(crate) async fn paused_installations(
        &self,
        now: Timestamp,
    ) -> anyhow::Result<BTreeSet<InstallationId>> {
        let query = sqlx::query_scalar(
            "SELECT DISTINCT installation FROM repositories WHERE paused_until > $1",
        );
        let ids: Vec<i64> = query
            .bind(now.as_millisecond())
            .fetch_all(&self.pool)
            .await?;
        Ok(ids
            .into_iter()
            .map(i64::cast_unsigned)
            .map(InstallationId)
            .collect())
    }

    pub(crate) async fn next_due(&self) -> anyhow::Result<Option<Timestamp>> {
        let next: i64 = sqlx::query_scalar(
            "SELECT COALESCE(MIN(CASE WHEN due_at > paused_until THEN due_at ELSE paused_until END), $1)
             FROM repositories WHERE parked IS NULL AND claimed_by IS NULL",
        )
        .bind(NEVER)
        .fetch_one(&self.pool)
        .await?;
        Ok(Timestamp::from_millisecond(next).ok())
    }

    /// Each known repository's id and installation.
    pub(crate) async fn repository_ids(
        &self,
    ) -> anyhow::Result<Vec<(RepositoryId, InstallationId)>> {
        let rows: Vec<(i64, i64)> = sqlx::query_as("SELECT id, installation FROM repositories")
            .fetch_all(&self.pool)
            .await?;
        Ok(rows
            .into_iter()
            .map(|(id, installation)| {
                (
                    RepositoryId(id.cast_unsigned()),
                    InstallationId(installation.cast_unsigned()),
                )
            })
            .collect())
    }

    /// Notes a repository that the App is installed on. One that is new, moved or no longer parked is due at once.
    pub(crate) async fn admit(
        &self,
        installation: InstallationId,
        about: &About,
        parked: Option<&str>,
        now: Timestamp,
    ) -> anyhow::Result<()> {
        sqlx::query(
            "INSERT INTO repositories (id, installation, about, parked, due_at) VALUES ($1, $2, $3, NULLIF($4, ''), $5)
             ON CONFLICT (id) DO UPDATE SET installation = $2, about = $3, parked = NULLIF($4, ''), due_at = $5
             WHERE repositories.installation <> $2 OR repositories.about <> $3 OR COALESCE(repositories.parked, '') <> $4",
        )
        .bind(about.id.0.cast_signed())
        .bind(installation.0.cast_signed())
        .bind(encode(about)?)
        .bind(parked.unwrap_or_default())
        .bind(now.as_millisecond())
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Returns the repository, unless it was parked for this reason already.
    pub(crate) async fn park(
        &self,
        repository: RepositoryId,
        reason: &str,
    ) -> anyhow::Result<Option<About>> {
        let query = sqlx::query_scalar(
            "UPDATE repositories SET parked = $1 WHERE id = $2 AND COALESCE(parked, '') <> $1 RETURNING about",
        );
        let about: Option<String> = query
            .bind(reason)
            .bind(repository.0.cast_signed())
            .fetch_optional(&self.pool)
            .await?;
        about.as_deref().map(decode).transpose()
    }

    /// With SQLite there is one process, so any claim at its start is a dead one's.
    pub(super) async fn release_all_claims(&self) -> anyhow::Result<()> {
        let query = "UPDATE repositories SET claimed_by = NULL, claimed_until = 0, due_at = 0 WHERE claimed_by IS NOT NULL";
        Ok(sqlx::query(query).execute(&self.pool).await.map(drop)?)
    }
}

/// Rounds up to the database's milliseconds. A pass that began a moment early would only find that it must wait.
fn not_before(time: Timestamp) -> i64 {
    time.as_millisecond() + i64::from(time.subsec_nanosecond() % 1_000_000 > 0)
}

fn lease_end() -> i64 {
    (Timestamp::now() + LEASE).as_millisecond()
}

fn safe_until(started: Instant) -> Instant {
    started + LEASE.saturating_sub(MARGIN)
}
