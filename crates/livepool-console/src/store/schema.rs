//! The schema's versions. A released file is never edited: a change is the next file.

use sqlx::{AnyConnection, Connection};

use super::location::Location;
use crate::error::{Error, Result};

pub(super) const MIGRATIONS: &[&str] = &[include_str!("1.sql"), include_str!("2.sql")];

/// A migration may take long, so it has a connection of its own with no deadline.
pub(super) async fn migrate(location: &Location) -> Result {
    let mut db = location.connect().await?;
    // A database that is up to date needs no write, so a replica can start on one that is read-only.
    if version(&mut db).await.ok() != Some(MIGRATIONS.len()) {
        apply(&mut db, location.is_postgres, MIGRATIONS).await?;
    }
    Ok(db.close().await?)
}

/// Fails if the database is not a console's.
pub(super) async fn version(db: &mut AnyConnection) -> Result<usize> {
    let latest = sqlx::query_scalar("SELECT coalesce(max(version), 0) FROM livepool_schema");
    let stored: i64 = latest.fetch_one(db).await?;
    Ok(stored as usize)
}

pub(super) fn check_known(stored: usize, known: usize) -> Result {
    if stored <= known {
        return Ok(());
    }
    Err(Error::Internal(format!(
        "its schema has version {stored}, and this livepool-console knows only {known}; \
         run a newer one"
    )))
}

/// Applies every missing migration in one transaction. Replicas that start together take turns.
async fn apply(db: &mut AnyConnection, is_postgres: bool, migrations: &[&'static str]) -> Result {
    let mut db = match is_postgres {
        true => db.begin().await?,
        false => db.begin_with("BEGIN IMMEDIATE").await?,
    };
    if is_postgres {
        let lock = "SET LOCAL statement_timeout = 0; SELECT 1 FROM pg_advisory_xact_lock(98999899)";
        sqlx::raw_sql(lock).execute(&mut *db).await?;
    }
    apply_in_transaction(&mut db, migrations).await?;
    Ok(db.commit().await?)
}

pub(super) async fn apply_in_transaction(
    db: &mut AnyConnection,
    migrations: &[&'static str],
) -> Result {
    let create = "CREATE TABLE IF NOT EXISTS livepool_schema (version bigint PRIMARY KEY)";
    sqlx::raw_sql(create).execute(&mut *db).await?;
    let stored = version(db).await?;
    check_known(stored, migrations.len())?;
    for (version, migration) in (1_i64..).zip(migrations).skip(stored) {
        sqlx::raw_sql(*migration).execute(&mut *db).await?;
        let note = sqlx::query("INSERT INTO livepool_schema VALUES ($1)").bind(version);
        note.execute(&mut *db).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Store;

    #[tokio::test]
    async fn a_migration_keeps_the_data_runs_once_and_is_whole_or_undone() {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("sqlite://{}/a.db", folder.path().display());
        let store = Store::open(Location::parse(&url).unwrap()).await.unwrap();
        let mut db = store.location().connect().await.unwrap();
        store.write().await.unwrap().commit().await.unwrap();
        let raise = "UPDATE console SET revision = revision + 10";

        let broken = [MIGRATIONS, &[raise, "not SQL"]].concat();
        assert!(apply(&mut db, false, &broken).await.is_err());
        assert_eq!(store.revision().await.unwrap(), 1);
        for _ in 0..2 {
            let next = [MIGRATIONS, &[raise]].concat();
            apply(&mut db, false, &next).await.unwrap();
            assert_eq!(store.revision().await.unwrap(), 11);
        }
    }
}
