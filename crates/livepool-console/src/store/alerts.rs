//! The tables of the alerts that wait to be sent, and of each channel's turn.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Db, from_json, sql, to_json};
use crate::clock::Millis;
use crate::error::Result;

/// The channel of a notice that has yet to be copied to each channel that takes it.
pub const EVERY_CHANNEL: &str = "";
/// An instance's alert that has not been sent yet.
pub const FIRING: &str = "firing";
pub const RESOLVED: &str = "resolved";
/// An instance whose trouble has been told, and its end not yet.
pub const OPEN: &str = "open";
/// An instance whose trouble has been told lately. The row's time is the end of the quiet period.
pub const QUIET: &str = "quiet";
/// The sample of a message is chosen from this many of its alerts.
const SAMPLES: i64 = 100;

#[derive(Clone)]
pub struct Outbox {
    pub app: String,
    pub channel: String,
}

/// The rows of one outbox that have the same topic and status.
#[derive(Clone, sqlx::FromRow)]
pub struct Group {
    pub topic: String,
    pub status: String,
    pub first: Millis,
    pub last: Millis,
    pub count: i64,
}

impl Outbox {
    /// A second alert of an instance replaces its first, and keeps that one's place.
    pub async fn add(
        &self,
        db: &mut Db,
        [topic, status, instance]: [&str; 3],
        time: Millis,
        message: &impl Serialize,
    ) -> Result {
        let insert = "INSERT INTO alerts VALUES ($1, $2, $3, $4, $5, $6, $7) \
            ON CONFLICT (app, channel, topic, status, instance) DO UPDATE SET message = $7";
        let query = sql!(
            query,
            insert,
            &self.app,
            &self.channel,
            topic,
            status,
            instance
        );
        query.bind(time).bind(to_json(message)).execute(db).await?;
        Ok(())
    }

    pub async fn groups(&self, db: &mut Db) -> Result<Vec<Group>> {
        let find = "SELECT topic, status, min(time) AS first, max(time) AS last, count(*) AS count FROM alerts \
            WHERE app = $1 AND channel = $2 GROUP BY topic, status";
        Ok(sql!(query_as, find, &self.app, &self.channel)
            .fetch_all(db)
            .await?)
    }

    pub async fn instances(&self, db: &mut Db, topic: &str, status: &str) -> Result<Vec<String>> {
        let find = "SELECT instance FROM alerts WHERE app = $1 AND channel = $2 AND topic = $3 AND status = $4";
        Ok(
            sql!(query_scalar, find, &self.app, &self.channel, topic, status)
                .fetch_all(db)
                .await?,
        )
    }

    /// The latest messages of that topic and status.
    pub async fn samples<T: DeserializeOwned>(
        &self,
        db: &mut Db,
        topic: &str,
        status: &str,
    ) -> Result<Vec<T>> {
        let find = "SELECT message FROM alerts WHERE app = $1 AND channel = $2 AND topic = $3 AND status = $4 \
            ORDER BY time DESC, instance LIMIT $5";
        let query = sql!(
            query_scalar,
            find,
            &self.app,
            &self.channel,
            topic,
            status,
            SAMPLES
        );
        let messages: Vec<String> = query.fetch_all(db).await?;
        messages.iter().map(|it| from_json(it)).collect()
    }

    pub async fn has(&self, db: &mut Db, [topic, status, instance]: [&str; 3]) -> Result<bool> {
        let find = "SELECT 1 FROM alerts WHERE app = $1 AND channel = $2 AND topic = $3 AND status = $4 AND instance = $5";
        let query = sql!(
            query,
            find,
            &self.app,
            &self.channel,
            topic,
            status,
            instance
        );
        Ok(query.fetch_optional(db).await?.is_some())
    }

    pub async fn remove_one(&self, db: &mut Db, [topic, status, instance]: [&str; 3]) -> Result {
        let delete = "DELETE FROM alerts WHERE app = $1 AND channel = $2 AND topic = $3 AND status = $4 AND instance = $5";
        sql!(
            query,
            delete,
            &self.app,
            &self.channel,
            topic,
            status,
            instance
        )
        .execute(db)
        .await?;
        Ok(())
    }

    /// Copies the topic's firing rows up to `until`, with another status and time.
    pub async fn copy_firing(
        &self,
        db: &mut Db,
        topic: &str,
        until: Millis,
        status: &str,
        time: Millis,
    ) -> Result {
        let copy = "INSERT INTO alerts SELECT app, channel, topic, $6, instance, $7, message FROM alerts \
            WHERE app = $1 AND channel = $2 AND topic = $3 AND status = $4 AND time <= $5 \
            ON CONFLICT (app, channel, topic, status, instance) DO UPDATE SET time = $7";
        sql!(
            query,
            copy,
            &self.app,
            &self.channel,
            topic,
            FIRING,
            until,
            status,
            time
        )
        .execute(db)
        .await?;
        Ok(())
    }

    /// Notes that the channel has lost a message.
    pub async fn give_up(&self, db: &mut Db, now: Millis) -> Result {
        let update = "UPDATE channels SET gave_up = $3 WHERE app = $1 AND name = $2";
        sql!(query, update, &self.app, &self.channel, now)
            .execute(db)
            .await?;
        Ok(())
    }

    pub async fn has_given_up_since(&self, db: &mut Db, time: Millis) -> Result<bool> {
        let find = "SELECT 1 FROM channels WHERE app = $1 AND name = $2 AND gave_up > $3";
        Ok(sql!(query, find, &self.app, &self.channel, time)
            .fetch_optional(db)
            .await?
            .is_some())
    }

    /// Deletes the topic's rows of that status up to that time.
    pub async fn remove(&self, db: &mut Db, topic: &str, status: &str, until: Millis) -> Result {
        let delete = "DELETE FROM alerts WHERE app = $1 AND channel = $2 AND topic = $3 AND status = $4 AND time <= $5";
        sql!(
            query,
            delete,
            &self.app,
            &self.channel,
            topic,
            status,
            until
        )
        .execute(db)
        .await?;
        Ok(())
    }

    /// Deletes every row, and returns their messages.
    pub async fn take<T: DeserializeOwned>(&self, db: &mut Db) -> Result<Vec<T>> {
        let delete = "DELETE FROM alerts WHERE app = $1 AND channel = $2 RETURNING message";
        let messages: Vec<String> = sql!(query_scalar, delete, &self.app, &self.channel)
            .fetch_all(db)
            .await?;
        messages.iter().map(|it| from_json(it)).collect()
    }

    /// Takes the channel's turn if that has come, until `lease`. Returns since when it has been failing.
    pub async fn claim(&self, db: &mut Db, now: Millis, lease: Millis) -> Result<Option<Millis>> {
        let claim = "INSERT INTO channels VALUES ($1, $2, $4, 0, 0, '') ON CONFLICT (app, name) \
            DO UPDATE SET turn = $4 WHERE channels.turn <= $3 RETURNING failing_since";
        Ok(
            sql!(query_scalar, claim, &self.app, &self.channel, now, lease)
                .fetch_optional(db)
                .await?,
        )
    }

    /// Gives the turn back. With no `error`, the last one stays.
    pub async fn release(
        &self,
        db: &mut Db,
        turn: Millis,
        failing_since: Millis,
        error: Option<&str>,
    ) -> Result {
        let update = "UPDATE channels SET turn = $3, failing_since = $4, \
            error = CASE WHEN $5 = 1 THEN $6 ELSE error END WHERE app = $1 AND name = $2";
        let query = sql!(query, update, &self.app, &self.channel, turn, failing_since);
        query
            .bind(i64::from(error.is_some()))
            .bind(error.unwrap_or_default())
            .execute(db)
            .await?;
        Ok(())
    }
}

/// The outboxes that have alerts, and whose turn has come.
pub async fn ready(db: &mut Db, now: Millis) -> Result<Vec<Outbox>> {
    let find = "SELECT DISTINCT app, channel FROM alerts WHERE status <> $1 AND NOT EXISTS \
        (SELECT name FROM channels WHERE channels.app = alerts.app AND name = channel AND turn > $2)";
    let found: Vec<(String, String)> = sql!(query_as, find, QUIET, now).fetch_all(db).await?;
    Ok(found
        .into_iter()
        .map(|(app, channel)| Outbox { app, channel })
        .collect())
}

/// Counts the alerts that wait to be sent.
pub async fn count(db: &mut Db, app: &str) -> Result<i64> {
    let count = "SELECT count(*) FROM alerts WHERE app = $1 AND status IN ($2, $3)";
    Ok(sql!(query_scalar, count, app, FIRING, RESOLVED)
        .fetch_one(db)
        .await?)
}

/// Each channel whose last attempt failed, and why.
pub async fn errors(db: &mut Db, app: &str) -> Result<Vec<(String, String)>> {
    let find = "SELECT name, error FROM channels WHERE app = $1 AND error <> '' ORDER BY name";
    Ok(sql!(query_as, find, app).fetch_all(db).await?)
}

/// Deletes the quiet periods that have ended.
pub async fn purge(db: &mut Db, now: Millis) -> Result {
    let delete = "DELETE FROM alerts WHERE status = $1 AND time < $2";
    sql!(query, delete, QUIET, now).execute(db).await?;
    Ok(())
}
