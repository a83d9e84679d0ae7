//! The ids that the names in the configuration are bound to.

use std::collections::{BTreeMap, BTreeSet};

use super::Store;

impl Store {
    pub(crate) async fn bound_names(&self) -> anyhow::Result<BTreeMap<String, u64>> {
        let query = sqlx::query_as("SELECT name, id FROM names");
        let rows: Vec<(String, i64)> = query.fetch_all(&self.pool).await?;
        let bound = rows
            .into_iter()
            .map(|(name, id)| (name, id.cast_unsigned()));
        Ok(bound.collect())
    }

    /// A name that is bound already stays as it is.
    pub(crate) async fn bind_name(&self, name: &str, id: u64) -> anyhow::Result<()> {
        let insert =
            sqlx::query("INSERT INTO names (name, id) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        insert
            .bind(name)
            .bind(id.cast_signed())
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Taking a name out of the configuration is how the operator frees it for another id.
    pub(crate) async fn forget_names_except(&self, kept: &BTreeSet<String>) -> anyhow::Result<()> {
        for name in self.bound_names().await?.into_keys() {
            if !kept.contains(&name) {
                let delete = sqlx::query("DELETE FROM names WHERE name = $1");
                delete.bind(name).execute(&self.pool).await?;
            }
        }
        Ok(())
    }
}
