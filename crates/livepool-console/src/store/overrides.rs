//! The table of overrides: settings that one instance has for a time.

use livepool_messages::pool::{Kind, SettingValue};
use serde::{Deserialize, Serialize};

use super::{Db, apps, from_json, sql, to_json};
use crate::clock::{self, Millis};
use crate::document::Edits;
use crate::error::Result;

#[derive(Clone)]
pub struct Override {
    pub app: String,
    pub instance: String,
    /// The one that was edited last comes last.
    pub values: Vec<Value>,
}

/// The fields are stored by name.
#[derive(Clone, Serialize, Deserialize)]
pub struct Value {
    pub pool: String,
    /// The document need not declare the pool.
    pub kind: Kind,
    pub key: String,
    pub value: SettingValue,
    pub expires: Millis,
    pub author: String,
    pub reason: String,
}

impl Override {
    /// The values that have not ended by that time.
    pub fn at(&self, time: Millis) -> impl Iterator<Item = &Value> + Clone {
        self.values.iter().filter(move |it| it.expires > time)
    }
}

pub async fn all(db: &mut Db, app: &str) -> Result<Vec<Override>> {
    let find = "SELECT app, instance, author, reason, expires, pools, settings FROM overrides \
        WHERE app = $1 ORDER BY instance";
    let rows = sql!(query_as, find, app).fetch_all(db).await?;
    type Row = (String, String, String, String, Millis, String, String);
    let read = |(app, instance, author, reason, expires, pools, settings): Row| {
        let mut values: Vec<Value> = from_json(&settings)?;
        // The first release had one end, author and reason for all of an instance's values.
        for (pool, edits) in from_json::<Edits>(&pools)? {
            values.extend(edits.into_iter().filter_map(|(key, value)| {
                Some(Value {
                    pool: pool.clone(),
                    kind: Kind::Threads,
                    key,
                    value: value?,
                    expires,
                    author: author.clone(),
                    reason: reason.clone(),
                })
            }));
        }
        Ok(Override {
            app,
            instance,
            values,
        })
    };
    rows.into_iter().map(read).collect()
}

/// Replaces the instance's override, and tells the replicas. An override with no values is deleted.
pub async fn save(db: &mut Db, new: &Override) -> Result {
    let delete = "DELETE FROM overrides WHERE app = $1 AND instance = $2";
    let query = sql!(query, delete, &new.app, &new.instance);
    query.execute(&mut *db).await?;
    if let Some(first_end) = new.values.iter().map(|it| it.expires).min() {
        let insert = "INSERT INTO overrides VALUES ($1, $2, '', '', $3, '{}', $4)";
        let query = sql!(query, insert, &new.app, &new.instance, first_end);
        query.bind(to_json(&new.values)).execute(&mut *db).await?;
    }
    apps::mark_changed(db, &new.app).await
}

pub async fn apps_with_expired(db: &mut Db) -> Result<Vec<String>> {
    let find = "SELECT DISTINCT app FROM overrides WHERE expires <= $1";
    Ok(sql!(query_scalar, find, clock::now()).fetch_all(db).await?)
}
