//! The table of instances, each with its latest report.

use livepool_messages::report::Report;
use sqlx::any::AnyRow;
use sqlx::{FromRow, Row};
use tokio::task::spawn_blocking;

use super::{Db, from_json, sql};
use crate::clock::Millis;
use crate::error::Result;

#[derive(FromRow)]
pub struct Instance {
    pub name: String,
    /// When the latest report came.
    pub seen: Millis,
    /// One if the instance takes its document from the console, and otherwise zero.
    pub follows: i64,
    /// How many of the instance's pools are in trouble.
    pub troubled: i64,
    pub digest: String,
    pub error: String,
}

impl Instance {
    pub fn follows(&self) -> bool {
        self.follows != 0
    }
}

pub async fn all(db: &mut Db, app: &str) -> Result<Vec<Instance>> {
    let find = "SELECT name, seen, follows, troubled, digest, error FROM instances WHERE app = $1 ORDER BY name";
    Ok(sql!(query_as, find, app).fetch_all(db).await?)
}

pub async fn with_reports_since(
    db: &mut Db,
    app: &str,
    since: Millis,
) -> Result<Vec<(Instance, Report)>> {
    let find = "SELECT * FROM instances WHERE app = $1 AND seen >= $2";
    let rows = sql!(query, find, app, since).fetch_all(db).await?;
    let read = |row: AnyRow| {
        Ok((
            Instance::from_row(&row)?,
            from_json(row.try_get("report")?)?,
        ))
    };
    spawn_blocking(move || rows.into_iter().map(read).collect()).await?
}

pub async fn report(db: &mut Db, app: &str, name: &str) -> Result<Option<Report>> {
    let find = "SELECT report FROM instances WHERE app = $1 AND name = $2";
    let text: Option<String> = sql!(query_scalar, find, app, name)
        .fetch_optional(db)
        .await?;
    text.as_deref().map(from_json).transpose()
}

/// The report is stored as it was sent, with the fields that this release does not know.
pub async fn save(db: &mut Db, app: &str, instance: &Instance, report: &str) -> Result {
    let save = "INSERT INTO instances VALUES ($1, $2, $3, $4, $5, $6, $7, $8) \
        ON CONFLICT (app, name) DO UPDATE SET seen = $3, follows = $4, troubled = $5, \
        digest = $6, error = $7, report = $8";
    let query = sql!(query, save, app, &instance.name, instance.seen);
    let query = query.bind(instance.follows).bind(instance.troubled);
    let query = query.bind(&instance.digest).bind(&instance.error);
    query.bind(report).execute(db).await?;
    Ok(())
}

pub async fn delete(db: &mut Db, app: &str, name: &str) -> Result {
    let delete = "DELETE FROM instances WHERE app = $1 AND name = $2";
    sql!(query, delete, app, name).execute(db).await?;
    Ok(())
}
