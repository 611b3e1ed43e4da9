//! Copying a whole database to a file, and back.
//!
//! A backup is a SQLite database with the schema version of its source, whichever kind that is.
//! So a console can run on it as it is, and it can be restored to either kind.

use std::path::Path;

use futures_util::TryStreamExt;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Column, Connection, Row};

use super::location::Location;
use super::rows::{Cell, inserts};
use super::schema::{self, MIGRATIONS};
use crate::error::{Error, Result};
use crate::input::quoted;

const ROWS_IN_MEMORY: usize = 200;

/// The file appears only once it is whole.
pub async fn save(database: &Location, file: &Path) -> Result<(), String> {
    let name = quoted(&file.to_string_lossy());
    let unwritten = |error: std::io::Error| format!("cannot write {name}: {error}");
    if file.symlink_metadata().is_ok() {
        return Err(format!(
            "{name} exists already, and a backup replaces nothing"
        ));
    }
    let whole = std::path::absolute(file).map_err(unwritten)?;
    let folder = whole.parent().unwrap_or(&whole);
    let partial = tempfile::NamedTempFile::new_in(folder).map_err(unwritten)?;
    let mut target = Location::of_file(partial.path())?;
    target.name.clone_from(&name);
    copy(database, &target).await?;
    let kept = partial.persist_noclobber(file);
    kept.map(drop).map_err(|it| unwritten(it.error))
}

pub async fn restore(file: &Path, database: &Location) -> Result<(), String> {
    let was_missing = !database.is_postgres && !Path::new(&database.name).exists();
    let source = Location::of_file(file)?;
    database.create_if_missing()?;
    let copied = copy(&source, database).await;
    if copied.is_err() && was_missing {
        let _ = std::fs::remove_file(&database.name);
    }
    copied
}

/// Reads one snapshot of the source, and writes it in one transaction.
async fn copy(source: &Location, target: &Location) -> Result<(), String> {
    let (from, to) = (|it| source.blame(it), |it| target.blame(it));
    let (mut reader, version) = open_snapshot(source).await.map_err(from)?;
    let mut writer = open_empty(target, version).await.map_err(to)?;
    for table in tables(version) {
        // Two tables begin with a row.
        let clear = sqlx::raw_sql(AssertSqlSafe(format!("DELETE FROM {table}")));
        (clear.execute(&mut writer).await).map_err(|it| to(it.into()))?;
        let all = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}")));
        let mut chunks = all.fetch(&mut reader).try_chunks(ROWS_IN_MEMORY);
        while let Some(rows) = chunks.try_next().await.map_err(|it| from(it.1.into()))? {
            insert(&mut writer, table, &rows).await.map_err(to)?;
        }
    }
    let finish = async {
        sqlx::raw_sql("COMMIT").execute(&mut writer).await?;
        writer.close().await
    };
    finish.await.map_err(|it| to(it.into()))?;
    let _ = reader.close().await;
    Ok(())
}

async fn open_snapshot(source: &Location) -> Result<(AnyConnection, usize)> {
    let begin = match source.is_postgres {
        true => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        false => "BEGIN",
    };
    let mut db = source.connect_with(begin).await?;
    let foreign =
        |error| Error::Internal(format!("cannot read a console's schema from it: {error}"));
    let version = schema::version(&mut db).await.map_err(foreign)?;
    schema::check_known(version, MIGRATIONS.len())?;
    Ok((db, version))
}

/// Returns a connection with the tables made, in a transaction.
async fn open_empty(target: &Location, version: usize) -> Result<AnyConnection> {
    let mut db = target.connect_with("SELECT 1").await?;
    if schema::version(&mut db).await.is_ok() {
        let cause = "it holds a console's data already; restore to a new database";
        return Err(Error::Internal(cause.into()));
    }
    sqlx::raw_sql("BEGIN").execute(&mut db).await?;
    schema::apply_in_transaction(&mut db, &MIGRATIONS[..version]).await?;
    Ok(db)
}

/// The names come from the migrations, so that a new table cannot be forgotten.
fn tables(version: usize) -> impl Iterator<Item = &'static str> {
    let lines = MIGRATIONS[..version].iter().flat_map(|it| it.lines());
    lines.filter_map(|it| it.strip_prefix("CREATE TABLE ")?.split(' ').next())
}

async fn insert(db: &mut AnyConnection, table: &str, rows: &[AnyRow]) -> Result {
    let cells = |row: &AnyRow| {
        let cell = |index| {
            (row.try_get(index).map(Cell::Number)).or_else(|_| row.try_get(index).map(Cell::Text))
        };
        row.columns().iter().map(|it| cell(it.ordinal())).collect()
    };
    let rows = rows.iter().map(cells).collect::<sqlx::Result<_>>()?;
    for insert in inserts(table.into(), rows, "") {
        insert.execute(&mut *db).await?;
    }
    Ok(())
}
