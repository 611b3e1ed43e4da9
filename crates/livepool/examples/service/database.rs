//! SQLite connections in a deadpool.

use std::error::Error;

use deadpool::managed::{Manager, Metrics, RecycleResult};
use livepool::{External, Usage};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, SqliteConnection};

pub type Database = deadpool::managed::Pool<Connector>;

pub struct Connector(SqliteConnectOptions);

impl Manager for Connector {
    type Type = SqliteConnection;
    type Error = sqlx::Error;

    async fn create(&self) -> sqlx::Result<SqliteConnection> {
        SqliteConnection::connect_with(&self.0).await
    }

    async fn recycle(&self, db: &mut SqliteConnection, _: &Metrics) -> RecycleResult<sqlx::Error> {
        Ok(db.ping().await?)
    }
}

pub async fn open(url: &str) -> Result<Database, Box<dyn Error>> {
    let db = Database::builder(Connector(url.parse()?)).build()?;
    let schema = "CREATE TABLE IF NOT EXISTS files (hash text PRIMARY KEY, length integer)";
    sqlx::query(schema).execute(&mut *db.get().await?).await?;
    Ok(db)
}

pub fn as_external(db: &Database) -> External {
    let (watched, resized) = (db.clone(), db.clone());
    let usage = move || {
        let status = watched.status();
        Usage::new(status.max_size, status.size - status.available).waiting(status.waiting)
    };
    External::new(usage).on_resize(move |max| resized.resize(max))
}
