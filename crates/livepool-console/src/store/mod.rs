//! The database, and all of the console's SQL. The same SQL runs on SQLite and PostgreSQL.
//!
//! Changes are rare, so each one locks the same row, and none can interleave with another on any
//! replica. Reports take turns on another row, so that they never wait for a change. A transaction
//! that holds either lock must use only its own connection.

pub mod alerts;
pub mod apps;
pub mod audit;
pub mod backup;
mod connection;
pub mod history;
pub mod instances;
mod location;
pub mod overrides;
pub mod rounds;
mod rows;
mod schema;
pub mod tokens;
pub mod users;
pub mod versions;

use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use connection::Connections;
pub use connection::Db;
use livepool_messages::to_json;
pub use location::Location;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

use crate::clock::Millis;
use crate::error::{Error, Result};

/// Makes a query, and binds the values to `$1`, `$2` and so on.
macro_rules! sql {
    ($kind:ident, $text:expr $(, $value:expr)* $(,)?) => { sqlx::$kind($text)$(.bind($value))* };
}
use sql;

pub struct Store {
    connections: Connections,
    /// Writers wait here, and not on a connection that a reader could use.
    changing: Arc<Mutex<()>>,
    /// On SQLite, which has one writer at a time, this is the same mutex.
    recording: Arc<Mutex<()>>,
}

impl Store {
    pub async fn open(location: Location) -> Result<Self, String> {
        location.create_if_missing()?;
        let migrated = schema::migrate(&location).await;
        migrated.map_err(|error| location.blame(error))?;
        let changing = Arc::default();
        Ok(Self {
            recording: match location.is_postgres {
                true => Arc::default(),
                false => Arc::clone(&changing),
            },
            changing,
            connections: Connections::to(location),
        })
    }

    pub fn location(&self) -> &Location {
        self.connections.location()
    }

    pub async fn read(&self) -> Result<Db> {
        self.connections.get().await
    }

    /// Begins a change: takes the lock, and raises the revision.
    pub async fn write(&self) -> Result<Db> {
        let begin = "BEGIN; UPDATE console SET revision = revision + 1";
        self.connections.begin(&self.changing, begin).await
    }

    /// Begins a transaction without that lock, for reports and their history.
    /// The transaction's first statement must be a write.
    pub async fn record(&self) -> Result<Db> {
        let begin = match self.location().is_postgres {
            // If this replica freezes, the others' reports wait no longer than this.
            true => "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5s'",
            false => "BEGIN",
        };
        self.connections.begin(&self.recording, begin).await
    }

    /// The time by the database's clock.
    pub async fn now(&self) -> Result<Millis> {
        let now = sqlx::query_scalar(match self.location().is_postgres {
            true => "SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000 AS bigint)",
            false => "SELECT CAST(unixepoch('subsec') * 1000 AS bigint)",
        });
        Ok(now.fetch_one(&mut self.read().await?).await?)
    }

    /// The revision rises with every change.
    pub async fn revision(&self) -> Result<i64> {
        let revision = sqlx::query_scalar("SELECT revision FROM console");
        Ok(revision.fetch_one(&mut self.read().await?).await?)
    }

    /// Whether some query has been waiting for seconds, as it does on a connection that went silent.
    pub fn has_overdue_query(&self) -> bool {
        self.connections.has_overdue_query()
    }

    pub async fn close(&self) {
        self.connections.close().await;
    }

    pub fn is_closed(&self) -> bool {
        self.connections.is_closed()
    }
}

/// What is stored in place of a token, or of a key that may be any text.
pub fn hash(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(text))
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Internal(format!(
        "the database holds a value that cannot be read: {cause}"
    ))
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(unreadable)
}

/// JSON, compressed with LZ4 and then written in base64, for what is stored at every report.
fn pack(value: &impl serde::Serialize) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(lz4_flex::block::compress_prepend_size(
        to_json(value).as_bytes(),
    ))
}

fn unpack<T: DeserializeOwned>(text: &str) -> Result<T> {
    let packed = BASE64_URL_SAFE_NO_PAD.decode(text).map_err(unreadable)?;
    let json = lz4_flex::block::decompress_size_prepended(&packed).map_err(unreadable)?;
    from_json(str::from_utf8(&json).map_err(unreadable)?)
}

/// Runs each statement with the same value for `$1`.
async fn execute_each(db: &mut Db, statements: &[&'static str], value: &str) -> Result {
    for statement in statements {
        let query = sqlx::query(*statement).bind(value);
        query.execute(&mut *db).await?;
    }
    Ok(())
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error.to_string())
    }
}
