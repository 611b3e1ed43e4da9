//! The log of who changed what. An entry is written in the same transaction as its change.

use std::ops::RangeInclusive;

use livepool_messages::console::{AuditEntry, Difference};

use super::{Db, from_json, sql, to_json};
use crate::clock::{self, Millis};
use crate::error::Result;

/// The actor of what the console does by itself. No user's name has a space.
pub const THE_CONSOLE: &str = "the console";
/// The action that ends an application's log. One that is added under its name begins a new log.
pub const REMOVED_APP: &str = "removed the application";

/// The actions that are about signing in, which can be listed apart.
pub const SIGNED_IN: &str = "signed in from";
pub const LOCKED_OUT: &str = "was locked out of";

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

/// Which entries to list. An empty text matches every entry.
pub struct Filter {
    /// A part of the actor's name.
    pub actor: String,
    /// A part of the application, the action, the subject, the reason or the changes.
    pub text: String,
    pub times: RangeInclusive<Millis>,
    /// Only the sign-ins, or only the rest.
    pub sign_ins: Option<bool>,
}

/// Returns the newest entries below the number `before`, and how many match in all. An empty `app`
/// selects those of every application.
pub async fn latest(
    db: &mut Db,
    app: &str,
    filter: &Filter,
    before: i64,
    most: i64,
) -> Result<(Vec<AuditEntry>, i64)> {
    type Row = (i64, Millis, String, String, String, String, String, String);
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
    // The application is compared in a way that lets the database use its index.
    macro_rules! matching {
        ($kind:ident, $columns:literal, $rest:literal) => {{
            let text = match app {
                "" => matching!(@text $columns, "$1 = ''", $rest),
                _ => matching!(@text $columns, "app = $1", $rest),
            };
            let [actor, words] = [&filter.actor, &filter.text].map(|it| containing(it));
            let unwanted = filter.sign_ins.map_or(2, |it| i64::from(!it));
            let (since, until) = (*filter.times.start(), *filter.times.end());
            sql!($kind, text, app, removal, since, until, actor, words, SIGNED_IN, LOCKED_OUT, unwanted)
        }};
        (@text $columns:literal, $app:literal, $rest:literal) => {
            concat!(
                "SELECT ", $columns, " FROM audit WHERE ", $app, " AND number > $2 AND time BETWEEN $3 AND $4 \
                AND ($5 = '%%' OR lower(actor) LIKE lower($5) ESCAPE '!') \
                AND ($6 = '%%' OR lower(app || ' ' || action || ' ' || subject || ' ' || reason || ' ' || changes) LIKE lower($6) ESCAPE '!') \
                AND CASE WHEN action IN ($7, $8) THEN 1 ELSE 0 END <> $9 ", $rest
            )
        };
    }
    let total = matching!(query_scalar, "count(*)", "")
        .fetch_one(&mut *db)
        .await?;
    let page = matching!(
        query_as,
        "*",
        "AND number < $10 ORDER BY number DESC LIMIT $11"
    );
    let rows = page.bind(before).bind(most).fetch_all(db).await?;
    Ok((rows.into_iter().map(entry).collect::<Result<_>>()?, total))
}

/// The pattern by which `LIKE` finds that text anywhere.
fn containing(text: &str) -> String {
    let escaped = text
        .replace('!', "!!")
        .replace('%', "!%")
        .replace('_', "!_");
    format!("%{escaped}%")
}
