//! The database, and all of the console's SQL. The same SQL runs on SQLite and PostgreSQL.
//!
//! Changes are rare, so each one locks the same row, and none can interleave with another on any
//! replica. A change that holds the lock must use only its own connection.

pub mod apps;
pub mod audit;
pub mod history;
pub mod instances;
pub mod overrides;
pub mod rounds;
mod schema;
pub mod tokens;
pub mod users;
pub mod versions;

use std::fs::OpenOptions;
use std::ops::{Deref, DerefMut};
use std::path::{self, Path};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use livepool_messages::to_json;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use sqlx::any::AnyPoolOptions;
use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyConnection, AnyPool, Connection, Transaction};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::clock::Millis;
use crate::error::{Error, Result};
use crate::input::quoted;

const CONNECTIONS: u32 = 8;
const TIME_TO_CONNECT: Duration = Duration::from_secs(10);
const PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/');
/// `FULL` has a commit on the disk before it is acknowledged.
const SQLITE_SETTINGS: &str =
    "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";
/// A replica that freezes with the lock must not stop the others for long.
const POSTGRES_SETTINGS: &str =
    "SET idle_in_transaction_session_timeout = '15s'; SET statement_timeout = '30s'";

pub type Db = AnyConnection;
pub type Read = PoolConnection<Any>;

/// Makes a query, and binds the values to `$1`, `$2` and so on.
macro_rules! sql {
    ($kind:ident, $text:expr $(, $value:expr)* $(,)?) => { sqlx::$kind($text)$(.bind($value))* };
}
use sql;

pub struct Store {
    /// What messages call the database. It holds no secret.
    pub name: String,
    pool: AnyPool,
    is_postgres: bool,
    /// Writers wait here, and not on a connection that a reader could use.
    writer: Arc<Mutex<()>>,
}

/// A transaction, which is rolled back unless it is committed.
pub struct Write {
    transaction: Transaction<'static, Any>,
    _writer: OwnedMutexGuard<()>,
}

impl Store {
    pub async fn open(url: &str) -> Result<Self, String> {
        let (name, url, is_postgres) = match url.split_once("://") {
            Some(("sqlite", path)) => {
                let path = path::absolute(path).map_err(|_| "--database has no path")?;
                (path.display().to_string(), prepare_file(&path)?, false)
            }
            Some(("postgres" | "postgresql", _)) => ("PostgreSQL".into(), url.into(), true),
            _ => return Err("--database must start with sqlite:// or postgres://".into()),
        };
        let settings = if is_postgres {
            POSTGRES_SETTINGS
        } else {
            SQLITE_SETTINGS
        };
        sqlx::any::install_default_drivers();
        let options = AnyPoolOptions::new()
            .max_connections(CONNECTIONS)
            .acquire_timeout(TIME_TO_CONNECT)
            .test_before_acquire(is_postgres)
            .after_connect(move |db, _| {
                Box::pin(async move { sqlx::raw_sql(settings).execute(db).await.map(drop) })
            });
        let opened = async {
            // A pool would try again until its time is up, and then not say why.
            let mut probe = Db::connect(&url).await?;
            sqlx::raw_sql(settings).execute(&mut probe).await?;
            probe.close().await?;
            let pool = options.connect(&url).await?;
            schema::migrate(&pool, is_postgres).await.map(|()| pool)
        };
        let pool = opened
            .await
            .map_err(|it| format!("cannot use {name}: {it}"))?;
        let writer = Arc::default();
        Ok(Self {
            name,
            pool,
            is_postgres,
            writer,
        })
    }

    pub async fn read(&self) -> Result<Read> {
        Ok(self.pool.acquire().await?)
    }

    /// Begins a change: takes the lock, and raises the revision.
    pub async fn write(&self) -> Result<Write> {
        let mut write = self.write_unlocked().await?;
        let lock = sqlx::query("UPDATE console SET revision = revision + 1");
        lock.execute(&mut *write).await?;
        Ok(write)
    }

    /// Begins a transaction without the lock, for data that no decision rests on, such as reports.
    /// The transaction's first statement must be a write.
    pub async fn write_unlocked(&self) -> Result<Write> {
        let _writer = Arc::clone(&self.writer).lock_owned().await;
        let transaction = self.pool.begin().await?;
        Ok(Write {
            transaction,
            _writer,
        })
    }

    /// The time by the database's clock.
    pub async fn now(&self) -> Result<Millis> {
        let now = sqlx::query_scalar(match self.is_postgres {
            true => "SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000 AS bigint)",
            false => "SELECT CAST(unixepoch('subsec') * 1000 AS bigint)",
        });
        Ok(now.fetch_one(&self.pool).await?)
    }

    /// The revision rises with every change.
    pub async fn revision(&self) -> Result<i64> {
        let revision = sqlx::query_scalar("SELECT revision FROM console");
        Ok(revision.fetch_one(&self.pool).await?)
    }
}

/// What is stored in place of a token, or of a key that may be any text.
pub fn hash(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(text))
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    let cause = |error| format!("the database holds JSON that cannot be read: {error}");
    serde_json::from_str(text).map_err(|error| Error::Internal(cause(error)))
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

/// Makes the file, for its owner alone since documents may hold secrets. Returns its URL.
fn prepare_file(path: &Path) -> Result<String, String> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let text = path.to_string_lossy();
    (options.create(true).append(true).open(path))
        .map_err(|error| format!("cannot open {}: {error}", quoted(&text)))?;
    Ok(format!("sqlite://{}", utf8_percent_encode(&text, PATH)))
}

impl Write {
    pub async fn commit(self) -> Result {
        Ok(self.transaction.commit().await?)
    }
}

impl Deref for Write {
    type Target = Db;

    fn deref(&self) -> &Db {
        &self.transaction
    }
}

impl DerefMut for Write {
    fn deref_mut(&mut self) -> &mut Db {
        &mut self.transaction
    }
}
