//! Looking into the bot's database, as an operator would with `sqlite3` or `psql`.

use sqlx::{AnyConnection, AssertSqlSafe, Connection};

use crate::Story;

/// Runs a statement that returns one column of text, or nothing.
pub async fn query(url: &str, statement: &str) -> Vec<String> {
    sqlx::any::install_default_drivers();
    let mut connection = AnyConnection::connect(url)
        .await
        .expect("the database is there");
    let rows = sqlx::query_scalar(AssertSqlSafe(statement))
        .fetch_all(&mut connection)
        .await
        .expect(statement);
    connection.close().await.expect("the database is there");
    rows
}

impl Story {
    /// See [`query`].
    pub fn query(&self, statement: &str) -> Vec<String> {
        self.block_on(query(
            &format!("sqlite://{}/undraft.db", self.folder().display()),
            statement,
        ))
    }
}
