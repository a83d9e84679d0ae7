//! The database: decisions, the queue and the history. One narrow set of SQL serves SQLite and Postgres.

mod comments;
mod format_1;
mod intake;
mod overview;
mod queue;
mod records;
#[cfg(test)]
mod tests;
mod watches;

use std::{fs::File, path::Path, sync::Arc, time::Duration};

use anyhow::Context;
pub(crate) use comments::Pending;
pub(crate) use intake::{Delivery, Intake};
pub(crate) use overview::Known;
pub(crate) use queue::{Claim, Ending};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    AnyPool, Executor, SqlSafeStr,
    any::AnyPoolOptions,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
};

/// Never change one that has been released. Add another.
const MIGRATIONS: &[(&str, &str)] = &[
    ("start", include_str!("../../migrations/0001_start.sql")),
    ("phases", include_str!("../../migrations/0002_phases.sql")),
];

#[derive(Clone)]
pub(crate) struct Store {
    pool: AnyPool,
    dialect: Dialect,
    /// Keeps a second process off a SQLite file.
    _lock: Option<Arc<File>>,
}

#[derive(Clone, Copy)]
enum Dialect {
    Sqlite,
    Postgres,
}

impl Dialect {
    /// Also returns the file's path, or the server's address.
    fn of(url: &str) -> anyhow::Result<(Self, &str)> {
        match url.split_once(':') {
            Some(("sqlite", path)) => Ok((Self::Sqlite, path.strip_prefix("//").unwrap_or(path))),
            Some(("postgres" | "postgresql", _)) => Ok((Self::Postgres, url)),
            _ => anyhow::bail!("`database` must start with sqlite:// or postgres://"),
        }
    }

    /// Ends a `SELECT` whose rows are about to be changed.
    fn for_update(self) -> &'static str {
        match self {
            Self::Sqlite => "",
            Self::Postgres => "FOR UPDATE",
        }
    }

    /// The same, leaving out the rows that another replica is changing.
    fn for_update_if_free(self) -> &'static str {
        match self {
            Self::Sqlite => "",
            Self::Postgres => "FOR UPDATE SKIP LOCKED",
        }
    }
}

impl Store {
    pub(crate) async fn open(url: &str) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        let store = match Dialect::of(url)? {
            (Dialect::Sqlite, path) => Self::open_sqlite(path).await?,
            (Dialect::Postgres, url) => Self::open_postgres(url).await?,
        };
        store.migrate().await?;
        store
            .convert_format_1()
            .await
            .context("cannot bring the database up to date")?;
        if matches!(store.dialect, Dialect::Sqlite) {
            store.release_all_claims().await?;
        }
        Ok(store)
    }

    pub(crate) async fn ping(&self) -> anyhow::Result<()> {
        Ok(self.pool.execute("SELECT 1").await.map(drop)?)
    }

    async fn open_postgres(url: &str) -> anyhow::Result<Self> {
        // A replica that freezes inside a transaction would otherwise keep its rows from all others.
        const SETTINGS: &str = "SET idle_in_transaction_session_timeout = '5s'";
        let options = AnyPoolOptions::new()
            .max_connections(10)
            .acquire_timeout(Duration::from_secs(5))
            .after_connect(|connection, _| {
                Box::pin(async { connection.execute(SETTINGS).await.map(drop) })
            });
        let pool = options
            .connect(url)
            .await
            .context("cannot connect to Postgres; check `database`")?;
        Ok(Self {
            pool,
            dialect: Dialect::Postgres,
            _lock: None,
        })
    }

    async fn open_sqlite(path: &str) -> anyhow::Result<Self> {
        // A checkpoint stalls every webhook, so it comes after 64 MB of log and not after 4.
        const SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 16000";
        let lock = (path != ":memory:")
            .then(|| lock(Path::new(path)))
            .transpose()?;
        // SQLite has one writer anyway, and a single connection never finds the file busy.
        let pool = AnyPoolOptions::new()
            .max_connections(1)
            .idle_timeout(None)
            .max_lifetime(None)
            .test_before_acquire(false)
            .after_connect(|connection, _| {
                Box::pin(async { connection.execute(SETTINGS).await.map(drop) })
            })
            .connect(&format!("sqlite:{path}?mode=rwc"))
            .await
            .with_context(|| format!("cannot open the database {path}"))?;
        Ok(Self {
            pool,
            dialect: Dialect::Sqlite,
            _lock: lock,
        })
    }

    async fn migrate(&self) -> anyhow::Result<()> {
        match migrator(MIGRATIONS).run(&self.pool).await {
            Err(MigrateError::VersionMissing(version)) => anyhow::bail!(
                "the database has schema version {version}, which a newer undraft wrote; run that one, or restore a backup"
            ),
            other => other.context("cannot bring the database up to date"),
        }
    }
}

fn migrator(migrations: &[(&'static str, &'static str)]) -> Migrator {
    let migrations = (1..).zip(migrations).map(|(version, (name, sql))| {
        Migration::new(
            version,
            (*name).into(),
            MigrationType::Simple,
            sql.into_sql_str(),
            false,
        )
    });
    Migrator::with_migrations(migrations.collect())
}

fn lock(database: &Path) -> anyhow::Result<Arc<File>> {
    let path = database.with_added_extension("lock");
    let file = File::create(&path)
        .with_context(|| format!("cannot create {}; does its folder exist?", path.display()))?;
    file.try_lock().ok().with_context(|| {
        format!(
            "another undraft is using {}; stop it, or use Postgres to run several replicas",
            database.display()
        )
    })?;
    Ok(Arc::new(file))
}

fn encode(value: &impl Serialize) -> anyhow::Result<String> {
    Ok(serde_json::to_string(value)?)
}

fn decode<T: DeserializeOwned>(text: &str) -> anyhow::Result<T> {
    serde_json::from_str(text).context("a row of the database does not parse")
}
