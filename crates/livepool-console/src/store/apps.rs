//! The table of applications.

use super::{Db, execute_each, sql};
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
    let insert = "INSERT INTO apps SELECT $1, '', '', 0, 0, revision FROM console";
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

pub async fn set_released(db: &mut Db, name: &str, version: i64) -> Result {
    let update = "UPDATE apps SET version = $1 WHERE name = $2";
    sql!(query, update, version, name).execute(db).await?;
    Ok(())
}

/// Tells every replica that the texts which the application's instances should get have changed.
pub async fn mark_changed(db: &mut Db, name: &str) -> Result {
    let update = "UPDATE apps SET revision = (SELECT revision FROM console) WHERE name = $1";
    execute_each(db, &[update], name).await
}

/// Deletes everything of the application's except its audit log.
pub async fn delete(db: &mut Db, name: &str) -> Result {
    let deletes = [
        "DELETE FROM apps WHERE name = $1",
        "DELETE FROM versions WHERE app = $1",
        "DELETE FROM texts WHERE app = $1",
        "DELETE FROM overrides WHERE app = $1",
        "DELETE FROM instances WHERE app = $1",
        "DELETE FROM history WHERE app = $1",
        "DELETE FROM grants WHERE app = $1",
        "DELETE FROM tokens WHERE app = $1",
    ];
    execute_each(db, &deletes, name).await
}
