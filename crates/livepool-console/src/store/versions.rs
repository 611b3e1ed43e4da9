//! The tables of each document's versions and their texts.

use std::collections::HashMap;

use livepool_messages::console::{Difference, VersionState};
use serde::de::DeserializeOwned;
use sqlx::any::AnyRow;
use sqlx::{FromRow, Row};

use super::{Db, sql, to_json};
use crate::clock::{self, Millis};
use crate::document::digest;
use crate::error::Result;
use crate::evidence::Evidence;
use crate::stage::Stage;

#[derive(Default)]
pub struct Version {
    pub app: String,
    pub number: i64,
    /// The version that was released when this one was written.
    pub base: i64,
    pub state: VersionState,
    pub author: String,
    pub person: String,
    pub approver: String,
    pub time: Millis,
    /// When the version entered its state.
    pub decided: Millis,
    /// The version whose text this one brings back, or zero.
    pub restores: i64,
    pub reason: String,
    /// Why the version is in its state.
    pub outcome: String,
    pub digest: String,
    pub changes: Vec<Difference>,
    pub stage: Option<Stage>,
    pub evidence: Evidence,
}

fn json_in<T: DeserializeOwned>(row: &AnyRow, column: &str) -> sqlx::Result<T> {
    serde_json::from_str(&row.try_get::<String, _>(column)?).map_err(sqlx::Error::decode)
}

impl FromRow<'_, AnyRow> for Version {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let unknown = || sqlx::Error::Decode("a version's state is unknown".into());
        Ok(Self {
            app: row.try_get("app")?,
            number: row.try_get("number")?,
            base: row.try_get("base")?,
            state: VersionState::named(&row.try_get::<String, _>("state")?).ok_or_else(unknown)?,
            author: row.try_get("author")?,
            person: row.try_get("person")?,
            approver: row.try_get("approver")?,
            time: row.try_get("time")?,
            decided: row.try_get("decided")?,
            restores: row.try_get("restores")?,
            reason: row.try_get("reason")?,
            outcome: row.try_get("outcome")?,
            digest: row.try_get("digest")?,
            changes: json_in(row, "changes")?,
            stage: json_in(row, "stage")?,
            evidence: json_in(row, "evidence")?,
        })
    }
}

pub async fn find(db: &mut Db, app: &str, number: i64) -> Result<Option<Version>> {
    let find = "SELECT * FROM versions WHERE app = $1 AND number = $2";
    Ok(sql!(query_as, find, app, number).fetch_optional(db).await?)
}

/// The versions below the number `before`, the newest first.
pub async fn latest(db: &mut Db, app: &str, before: i64, most: i64) -> Result<Vec<Version>> {
    let find =
        "SELECT * FROM versions WHERE app = $1 AND number < $2 ORDER BY number DESC LIMIT $3";
    let query = sql!(query_as, find, app, before, most);
    Ok(query.fetch_all(db).await?)
}

pub async fn undecided(db: &mut Db, app: &str) -> Result<Vec<Version>> {
    let find = "SELECT * FROM versions WHERE state IN ('proposed', 'staging', 'held') AND app = $1 ORDER BY number";
    Ok(sql!(query_as, find, app).fetch_all(db).await?)
}

pub async fn rolling_out(db: &mut Db, app: &str) -> Result<Option<Version>> {
    let find = "SELECT * FROM versions WHERE state IN ('staging', 'held') AND app = $1";
    Ok(sql!(query_as, find, app).fetch_optional(db).await?)
}

/// For each digest, the newest version with it that any instance may have got.
pub async fn by_digest(db: &mut Db, app: &str) -> Result<HashMap<String, i64>> {
    let find = "SELECT digest, number FROM versions WHERE app = $1 AND state NOT IN ('proposed', 'rejected') ORDER BY number";
    let rows: Vec<(String, i64)> = sql!(query_as, find, app).fetch_all(db).await?;
    Ok(HashMap::from_iter(rows))
}

pub async fn text(db: &mut Db, app: &str, number: i64) -> Result<Option<String>> {
    let find = "SELECT body FROM texts WHERE app = $1 AND number = $2";
    let query = sql!(query_scalar, find, app, number);
    Ok(query.fetch_optional(db).await?)
}

/// Stores a new version, and fills in its number, its times and its digest.
pub async fn insert(db: &mut Db, new: &mut Version, text: &str) -> Result {
    let insert = "INSERT INTO texts SELECT $1, coalesce(max(number), 0) + 1, $2 FROM texts WHERE app = $1 RETURNING number";
    let query = sql!(query_scalar, insert, &new.app, text);
    new.number = query.fetch_one(&mut *db).await?;
    (new.time, new.decided, new.digest) = (clock::now(), clock::now(), digest(text));
    let insert = "INSERT INTO versions (number, base, time, restores, app, author, person, reason, \
        digest, changes, state, approver, decided, outcome, stage, evidence) \
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, '', '', 0, '', '', '')";
    let query = sql!(query, insert, new.number, new.base, new.time, new.restores);
    let query = query.bind(&new.app).bind(&new.author).bind(&new.person);
    let query = query.bind(&new.reason).bind(&new.digest);
    query.bind(to_json(&new.changes)).execute(&mut *db).await?;
    update(db, new).await
}

/// Stores the fields that can change after a version is written.
pub async fn update(db: &mut Db, version: &Version) -> Result {
    let update = "UPDATE versions SET state = $1, decided = $2, approver = $3, outcome = $4, \
        stage = $5, evidence = $6 WHERE app = $7 AND number = $8";
    let (stage, evidence) = (to_json(&version.stage), to_json(&version.evidence));
    let query = sql!(query, update, version.state.name(), version.decided);
    let query = query.bind(&version.approver).bind(&version.outcome);
    let query = query.bind(stage).bind(evidence).bind(&version.app);
    query.bind(version.number).execute(db).await?;
    Ok(())
}

pub async fn proposed_by(db: &mut Db, person: &str) -> Result<Vec<Version>> {
    let find = "SELECT * FROM versions WHERE state = 'proposed' AND person = $1";
    Ok(sql!(query_as, find, person).fetch_all(db).await?)
}
