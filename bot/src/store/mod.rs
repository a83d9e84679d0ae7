//! The database: decisions, the queue and the history. One narrow set of SQL serves SQLite and Postgres.

mod comments;
mod intake;
mod queue;
mod records;
mod survey;

use std::{fs::File, path::Path, sync::Arc, time::Duration};

use anyhow::Context;
pub(crate) use comments::Pending;
pub(crate) use intake::{Delivery, Intake};
pub(crate) use queue::{Claim, Ending};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    AnyPool, Executor, SqlSafeStr,
    any::AnyPoolOptions,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
};
pub(crate) use survey::Known;

/// Never change one that has been released. Add another.
const MIGRATIONS: &[(&str, &str)] = &[("start", include_str!("../../migrations/0001_start.sql"))];

#[derive(Clone)]
pub(crate) struct Store {
    pool: AnyPool,
    /// Keeps a second process off a SQLite file.
    _lock: Option<Arc<File>>,
}

impl Store {
    pub(crate) async fn open(url: &str) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        let store = match url.strip_prefix("sqlite://").or_else(|| url.strip_prefix("sqlite:")) {
            Some(path) => Self::open_sqlite(path).await?,
            None if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
                let options = AnyPoolOptions::new().max_connections(10).acquire_timeout(Duration::from_secs(5));
                Self { pool: options.connect(url).await.context("cannot connect to Postgres")?, _lock: None }
            }
            None => anyhow::bail!("`database` must start with sqlite:// or postgres://"),
        };
        store.migrate().await?;
        if url.starts_with("sqlite:") {
            store.release_all_claims().await?;
        }
        Ok(store)
    }

    pub(crate) async fn ping(&self) -> anyhow::Result<()> {
        Ok(self.pool.execute("SELECT 1").await.map(drop)?)
    }

    async fn open_sqlite(path: &str) -> anyhow::Result<Self> {
        let lock = (path != ":memory:").then(|| lock(Path::new(path))).transpose()?;
        // SQLite has one writer anyway, and a single connection never finds the file busy.
        let pool = AnyPoolOptions::new()
            .max_connections(1)
            .idle_timeout(None)
            .max_lifetime(None)
            .test_before_acquire(false)
            .after_connect(|connection, _| {
                Box::pin(async {
                    connection.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL").await.map(drop)
                })
            })
            .connect(&format!("sqlite:{path}?mode=rwc"))
            .await
            .with_context(|| format!("cannot open the database {path}"))?;
        Ok(Self { pool, _lock: lock })
    }

    async fn migrate(&self) -> anyhow::Result<()> {
        let migrations = (1..).zip(MIGRATIONS).map(|(version, (name, sql))| {
            Migration::new(version, (*name).into(), MigrationType::Simple, sql.into_sql_str(), false)
        });
        match Migrator::with_migrations(migrations.collect()).run(&self.pool).await {
            Err(MigrateError::VersionMissing(version)) => anyhow::bail!(
                "the database has schema version {version}, which a newer undraft wrote; run that one, or restore a backup"
            ),
            other => other.context("cannot bring the database up to date"),
        }
    }
}

fn lock(database: &Path) -> anyhow::Result<Arc<File>> {
    let path = database.with_added_extension("lock");
    let file =
        File::create(&path).with_context(|| format!("cannot create {}; does its folder exist?", path.display()))?;
    file.try_lock().ok().with_context(|| {
        format!("another undraft is using {}; stop it, or use Postgres to run several replicas", database.display())
    })?;
    Ok(Arc::new(file))
}

fn encode(value: &impl Serialize) -> anyhow::Result<String> {
    Ok(serde_json::to_string(value)?)
}

fn decode<T: DeserializeOwned>(text: &str) -> anyhow::Result<T> {
    serde_json::from_str(text).context("a row of the database does not parse")
}
