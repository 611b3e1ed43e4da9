//! The table of applications.

use super::{Db, execute_each, instances, sql};
use crate::clock::{self, Millis};
use crate::error::Result;

#[derive(Clone, Default, sqlx::FromRow)]
pub struct App {
    pub name: String,
    pub team: String,
    pub environment: String,
    #[sqlx(try_from = "i64")]
    needs_approval: u8,
    /// The released version, or zero if there is none.
    pub version: i64,
    /// The console's revision when the instances' texts last changed, or zero if this is not stored.
    pub revision: i64,
    /// When what the instances should run was last decided. It never goes back.
    pub stamp: Millis,
    #[sqlx(try_from = "i64")]
    is_behind: u8,
    #[sqlx(try_from = "i64")]
    sends_alerts: u8,
}

impl App {
    pub fn new(name: &str) -> Self {
        let name = name.into();
        Self {
            name,
            ..Self::default()
        }
    }

    pub fn needs_approval(&self) -> bool {
        self.needs_approval != 0
    }

    /// Whether the console sends the instances' alerts.
    pub fn sends_alerts(&self) -> bool {
        self.sends_alerts != 0
    }

    /// Whether an instance has shown a change that this database does not have.
    pub fn is_behind(&self) -> bool {
        self.is_behind != 0
    }
}

pub async fn find(db: &mut Db, name: &str) -> Result<Option<App>> {
    let query = sql!(query_as, "SELECT * FROM apps WHERE name = $1", name);
    Ok(query.fetch_optional(db).await?)
}

pub async fn all(db: &mut Db) -> Result<Vec<App>> {
    let query = sql!(query_as, "SELECT * FROM apps ORDER BY name");
    Ok(query.fetch_all(db).await?)
}

pub async fn insert(db: &mut Db, name: &str) -> Result {
    let insert = "INSERT INTO apps SELECT $1, '', '', 0, 0, revision, 0, 0, 0 FROM console";
    execute_each(db, &[insert], name).await
}

pub async fn update(
    db: &mut Db,
    name: &str,
    team: &str,
    environment: &str,
    approval: bool,
) -> Result {
    let update = "UPDATE apps SET team = $1, environment = $2, needs_approval = $3 WHERE name = $4";
    let query = sql!(query, update, team, environment, i64::from(approval), name);
    query.execute(db).await?;
    Ok(())
}

pub async fn set_sends_alerts(db: &mut Db, name: &str, sends: bool) -> Result {
    let update = "UPDATE apps SET sends_alerts = $1 WHERE name = $2";
    sql!(query, update, i64::from(sends), name)
        .execute(&mut *db)
        .await?;
    mark_changed(db, name).await
}

pub async fn set_released(db: &mut Db, name: &str, version: i64) -> Result {
    let update = "UPDATE apps SET version = $1, is_behind = 0 WHERE name = $2";
    sql!(query, update, version, name).execute(db).await?;
    Ok(())
}

/// Tells every replica that the texts which the application's instances should get have changed.
pub async fn mark_changed(db: &mut Db, name: &str) -> Result {
    let update = "UPDATE apps SET revision = (SELECT revision FROM console) WHERE name = $1";
    execute_each(db, &[update], name).await
}

/// Notes that what the instances should run was decided now.
pub async fn stamp(db: &mut Db, name: &str) -> Result {
    let update =
        "UPDATE apps SET stamp = CASE WHEN stamp < $1 THEN $1 ELSE stamp + 1 END WHERE name = $2";
    sql!(query, update, clock::now(), name).execute(db).await?;
    Ok(())
}

/// Notes that an instance is ahead, and runs a text with that digest.
pub async fn mark_behind(db: &mut Db, name: &str, digest: &str) -> Result {
    let insert = "INSERT INTO lost_texts VALUES ($1, $2) ON CONFLICT DO NOTHING";
    sql!(query, insert, name, digest).execute(&mut *db).await?;
    execute_each(db, &["UPDATE apps SET is_behind = 1 WHERE name = $1"], name).await?;
    mark_changed(db, name).await
}

pub async fn lost_digests(db: &mut Db, name: &str) -> Result<Vec<String>> {
    let find = "SELECT digest FROM lost_texts WHERE app = $1";
    Ok(sql!(query_scalar, find, name).fetch_all(db).await?)
}

/// Deletes everything of the application's except its audit log.
pub async fn delete(db: &mut Db, name: &str) -> Result {
    let deletes = [
        "DELETE FROM apps WHERE name = $1",
        "DELETE FROM versions WHERE app = $1",
        "DELETE FROM texts WHERE app = $1",
        "DELETE FROM overrides WHERE app = $1",
        "DELETE FROM lost_texts WHERE app = $1",
        "DELETE FROM alerts WHERE app = $1",
        "DELETE FROM channels WHERE app = $1",
        // A round deletes from these two in the same order, so that the two cannot deadlock.
        "DELETE FROM history WHERE app = $1",
        "DELETE FROM instance_history WHERE app = $1",
        "DELETE FROM grants WHERE app = $1",
        "DELETE FROM tokens WHERE app = $1",
    ];
    execute_each(db, &deletes, name).await?;
    instances::remove_all(db, name).await
}
