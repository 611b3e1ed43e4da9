//! The schema's versions. A released file is never edited: a change is the next file.

use sqlx::AnyPool;

use crate::error::{Error, Result};

const MIGRATIONS: &[&str] = &[include_str!("1.sql"), include_str!("2.sql")];

pub(super) async fn migrate(pool: &AnyPool, is_postgres: bool) -> Result {
    apply(pool, is_postgres, MIGRATIONS).await
}

/// Applies every missing migration in one transaction. Replicas that start together take turns.
async fn apply(pool: &AnyPool, is_postgres: bool, migrations: &[&'static str]) -> Result {
    let begin = if is_postgres {
        "BEGIN"
    } else {
        "BEGIN IMMEDIATE"
    };
    let mut db = pool.begin_with(begin).await?;
    if is_postgres {
        let lock = "SET LOCAL statement_timeout = 0; SELECT 1 FROM pg_advisory_xact_lock(98999899)";
        sqlx::raw_sql(lock).execute(&mut *db).await?;
    }
    let create = "CREATE TABLE IF NOT EXISTS livepool_schema (version bigint PRIMARY KEY)";
    sqlx::raw_sql(create).execute(&mut *db).await?;
    let latest = sqlx::query_scalar("SELECT coalesce(max(version), 0) FROM livepool_schema");
    let (stored, known): (i64, _) = (latest.fetch_one(&mut *db).await?, migrations.len() as i64);
    if stored > known {
        return Err(Error::Internal(format!(
            "its schema has version {stored}, and this livepool-console knows only {known}; \
             run a newer one"
        )));
    }
    for (version, migration) in (1_i64..).zip(migrations).skip(stored as usize) {
        sqlx::raw_sql(*migration).execute(&mut *db).await?;
        let note = sqlx::query("INSERT INTO livepool_schema VALUES ($1)").bind(version);
        note.execute(&mut *db).await?;
    }
    Ok(db.commit().await?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Store;

    #[tokio::test]
    async fn a_migration_keeps_the_data_runs_once_and_is_whole_or_undone() {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("sqlite://{}/a.db", folder.path().display());
        let store = Store::open(&url).await.unwrap();
        store.write().await.unwrap().commit().await.unwrap();
        let raise = "UPDATE console SET revision = revision + 10";

        let broken = [MIGRATIONS, &[raise, "not SQL"]].concat();
        assert!(apply(&store.pool, false, &broken).await.is_err());
        assert_eq!(store.revision().await.unwrap(), 1);
        for _ in 0..2 {
            let next = [MIGRATIONS, &[raise]].concat();
            apply(&store.pool, false, &next).await.unwrap();
            assert_eq!(store.revision().await.unwrap(), 11);
        }
    }
}
