//! The log of who changed what. An entry is written in the same transaction as its change.

use livepool_messages::console::{AuditEntry, Difference};

use super::{Db, from_json, sql, to_json};
use crate::clock::{self, Millis};
use crate::error::Result;

/// The actor of what the console does by itself. No user's name has a space.
pub const THE_CONSOLE: &str = "the console";
/// The action that ends an application's log. One that is added under its name begins a new log.
pub const REMOVED_APP: &str = "removed the application";

pub struct Entry<'a> {
    actor: &'a str,
    app: &'a str,
    action: &'a str,
    subject: &'a str,
    reason: &'a str,
    changes: &'a [Difference],
}

impl<'a> Entry<'a> {
    pub fn new(actor: &'a str, app: &'a str, action: &'a str, subject: &'a str) -> Self {
        Self {
            actor,
            app,
            action,
            subject,
            reason: "",
            changes: &[],
        }
    }

    pub fn with(self, changes: &'a [Difference]) -> Self {
        Self { changes, ..self }
    }

    pub fn because(self, reason: &'a str) -> Self {
        Self { reason, ..self }
    }

    pub async fn record(self, db: &mut Db) -> Result {
        let insert = "INSERT INTO audit SELECT coalesce(max(number), 0) + 1, $1, $2, $3, $4, $5, $6, $7 FROM audit";
        let query = sql!(query, insert, clock::now(), self.actor, self.app);
        let query = query.bind(self.action).bind(self.subject).bind(self.reason);
        query.bind(to_json(&self.changes)).execute(db).await?;
        Ok(())
    }
}

/// The newest entries below the number `before`. An empty `app` selects those of every application.
pub async fn latest(db: &mut Db, app: &str, before: i64, most: i64) -> Result<Vec<AuditEntry>> {
    type Row = (i64, Millis, String, String, String, String, String, String);
    let find = match app {
        "" => {
            "SELECT * FROM audit WHERE $1 = '' AND number < $2 AND number > $4 ORDER BY number DESC LIMIT $3"
        }
        _ => {
            "SELECT * FROM audit WHERE app = $1 AND number < $2 AND number > $4 ORDER BY number DESC LIMIT $3"
        }
    };
    let entry = |(number, time, actor, app, action, subject, reason, changes): Row| {
        let (time, changes) = (clock::text(time), from_json(&changes)?);
        Ok(AuditEntry {
            number,
            time,
            actor,
            app,
            action,
            subject,
            reason,
            changes,
        })
    };
    let removal = "SELECT coalesce(max(number), 0) FROM audit WHERE app = $1 AND action = $2 \
        AND EXISTS (SELECT name FROM apps WHERE name = $1)";
    let removal: i64 = sql!(query_scalar, removal, app, REMOVED_APP)
        .fetch_one(&mut *db)
        .await?;
    let query = sql!(query_as, find, app, before, most, removal);
    query.fetch_all(db).await?.into_iter().map(entry).collect()
}
