//! Where a database is, and how to connect to it.

use std::fs::OpenOptions;
use std::path::{self, Path};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::{AnyConnection, Connection, Executor};
use tokio::time::timeout;

use crate::error::{Error, Result};
use crate::input::quoted;

const TIME_TO_CONNECT: Duration = Duration::from_secs(8);
const PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/');
/// `FULL` has a commit on the disk before it is acknowledged.
const SQLITE_SETTINGS: &str = "PRAGMA busy_timeout = 8000; PRAGMA synchronous = FULL";
/// A replica that freezes with the lock must not stop the others for long.
const POSTGRES_SETTINGS: &str =
    "SET idle_in_transaction_session_timeout = '15s'; SET statement_timeout = '10s'";

#[derive(Clone)]
pub struct Location {
    /// What messages call the database. It holds no secret.
    pub name: String,
    pub(super) is_postgres: bool,
    url: String,
}

impl Location {
    /// Reads the value of `--database`.
    pub fn parse(url: &str) -> Result<Self, String> {
        sqlx::any::install_default_drivers();
        match url.split_once("://") {
            Some(("sqlite", path)) => Self::of_file(path.as_ref()),
            Some(("postgres" | "postgresql", _)) => Ok(Self {
                name: "PostgreSQL".into(),
                is_postgres: true,
                url: url.into(),
            }),
            _ => Err("--database must start with sqlite:// or postgres://".into()),
        }
    }

    pub(super) fn of_file(path: &Path) -> Result<Self, String> {
        let path = path::absolute(path).map_err(|_| "--database has no path")?;
        let name = path.display().to_string();
        Ok(Self {
            url: format!("sqlite://{}", utf8_percent_encode(&name, PATH)),
            is_postgres: false,
            name,
        })
    }

    /// Makes a missing SQLite file, for its owner alone since documents may hold secrets.
    pub(super) fn create_if_missing(&self) -> Result<(), String> {
        if self.is_postgres || Path::new(&self.name).is_file() {
            return Ok(());
        }
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let opened = options.create(true).append(true).open(&self.name);
        (opened.map(drop)).map_err(|error| format!("cannot open {}: {error}", quoted(&self.name)))
    }

    pub(super) async fn connect(&self) -> Result<AnyConnection> {
        if self.is_postgres {
            return self.connect_with(POSTGRES_SETTINGS).await;
        }
        let mut connection = self.connect_with(SQLITE_SETTINGS).await?;
        // This fails on a disk that is full or read-only, where the file can still be read without it.
        let _ = connection.execute("PRAGMA journal_mode = WAL").await;
        Ok(connection)
    }

    pub(super) async fn connect_with(&self, settings: &'static str) -> Result<AnyConnection> {
        let connect = async {
            let mut connection = AnyConnection::connect(&self.url).await?;
            sqlx::raw_sql(settings).execute(&mut connection).await?;
            Ok(connection)
        };
        let late = |_| {
            Err(Error::Database(
                "it did not accept a connection in time".into(),
            ))
        };
        timeout(TIME_TO_CONNECT, connect).await.unwrap_or_else(late)
    }

    pub(super) fn blame(&self, error: Error) -> String {
        let is_of_disk = ["unable to open", "disk I/O"]
            .iter()
            .any(|it| error.to_string().contains(it));
        let hint = if is_of_disk {
            "; is it missing, or its disk full or read-only?"
        } else {
            ""
        };
        format!("cannot use {}: {error}{hint}", self.name)
    }
}
