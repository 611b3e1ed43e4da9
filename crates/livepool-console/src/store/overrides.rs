//! The table of overrides: settings that one instance has for a time.

use super::{Db, apps, from_json, sql, to_json};
use crate::clock::{self, Millis};
use crate::document::{Edits, Kinds};
use crate::error::Result;

pub struct Override {
    pub app: String,
    pub instance: String,
    pub author: String,
    pub reason: String,
    pub expires: Millis,
    pub pools: Edits,
    pub kinds: Kinds,
}

impl Override {
    pub fn has_expired(&self) -> bool {
        self.expires <= clock::now()
    }
}

pub async fn all(db: &mut Db, app: &str) -> Result<Vec<Override>> {
    let find =
        "SELECT app, instance, author, reason, expires, pools, kinds FROM overrides WHERE app = $1";
    let rows = sql!(query_as, find, app).fetch_all(db).await?;
    type Row = (String, String, String, String, Millis, String, String);
    let read = |(app, instance, author, reason, expires, pools, kinds): Row| {
        let (pools, kinds) = (from_json(&pools)?, from_json(&kinds)?);
        Ok(Override {
            app,
            instance,
            author,
            reason,
            expires,
            pools,
            kinds,
        })
    };
    rows.into_iter().map(read).collect()
}

/// Replaces the instance's override, and tells the replicas. An override with no values is deleted.
pub async fn save(db: &mut Db, new: &Override) -> Result {
    let delete = "DELETE FROM overrides WHERE app = $1 AND instance = $2";
    let query = sql!(query, delete, &new.app, &new.instance);
    query.execute(&mut *db).await?;
    if !new.pools.is_empty() {
        let insert = "INSERT INTO overrides VALUES ($1, $2, $3, $4, $5, $6, $7)";
        let query = sql!(query, insert, &new.app, &new.instance, &new.author);
        let query = query.bind(&new.reason).bind(new.expires);
        let query = query.bind(to_json(&new.pools));
        query.bind(to_json(&new.kinds)).execute(&mut *db).await?;
    }
    apps::mark_changed(db, &new.app).await
}

pub async fn apps_with_expired(db: &mut Db) -> Result<Vec<String>> {
    let find = "SELECT DISTINCT app FROM overrides WHERE expires <= $1";
    Ok(sql!(query_scalar, find, clock::now()).fetch_all(db).await?)
}
