//! The table of instances, each with what is kept of its latest report.
//!
//! Every write is a batch, with the next number. An instance that has left keeps a row with no
//! report for a while, so that the other replicas learn of that too.

use livepool_messages::report::Report;
use tokio::task::spawn_blocking;

use super::rows::{Cell, inserts};
use super::{Db, from_json, pack, sql, unpack};
use crate::clock::{self, Millis};
use crate::error::Result;
use crate::instance::Instance;

/// What has become of one instance.
pub struct Update {
    pub app: String,
    pub name: String,
    /// This is `None` if the instance has left.
    pub instance: Option<Instance>,
}

pub async fn latest_batch(db: &mut Db) -> Result<i64> {
    let query = sql!(query_scalar, "SELECT batch FROM rounds");
    Ok(query.fetch_one(db).await?)
}

/// Takes the lock on reports. Returns the new batch's number, and the latest round's.
pub async fn begin_batch(db: &mut Db) -> Result<(i64, i64)> {
    let begin = "UPDATE rounds SET batch = batch + 1 RETURNING batch, number";
    Ok(sql!(query_as, begin).fetch_all(db).await?.remove(0))
}

pub async fn updates_after(db: &mut Db, batch: i64) -> Result<Vec<Update>> {
    let find = "SELECT app, name, seen, round, report FROM instances WHERE batch > $1";
    let rows = sql!(query_as, find, batch).fetch_all(db).await?;
    let read = |(app, name, seen, round, report): (String, String, Millis, i64, String)| {
        let instance = match report.chars().next() {
            None => None,
            // The first release stored a report as it was sent.
            Some('{' | ' ' | '\t' | '\r' | '\n') => {
                let mut instance = Instance::of(from_json::<Report>(&report)?);
                instance.follow(None);
                Some(instance)
            }
            Some(_) => Some(unpack(&report)?),
        };
        let instance = instance.map(|it| Instance {
            name: name.clone(),
            seen,
            round,
            ..it
        });
        Result::<_>::Ok(Update {
            app,
            name,
            instance,
        })
    };
    // A row that cannot be read must not stop the others. The instance's next report replaces it.
    let read = move |row| read(row).ok();
    Ok(spawn_blocking(move || rows.into_iter().filter_map(read).collect()).await?)
}

/// Returns the updates, once they are written. No two may be of the same instance.
pub async fn save(db: &mut Db, batch: i64, updates: Vec<Update>) -> Result<Vec<Update>> {
    let row = move |Update {
                        app,
                        name,
                        instance,
                    }: &Update| {
        let (seen, round) = (instance.as_ref()).map_or((clock::now(), 0), |it| (it.seen, it.round));
        let report = instance.as_ref().map(pack).unwrap_or_default();
        let texts = [app.clone(), name.clone(), report].map(Cell::Text);
        Vec::from_iter(
            texts
                .into_iter()
                .chain([seen, round, batch].map(Cell::Number)),
        )
    };
    let (rows, updates) =
        spawn_blocking(move || (updates.iter().map(row).collect(), updates)).await?;
    let into = "instances (app, name, report, seen, round, batch)";
    let replace = "ON CONFLICT (app, name) DO UPDATE SET report = excluded.report, \
        seen = excluded.seen, round = excluded.round, batch = excluded.batch";
    for insert in inserts(into.into(), rows, replace) {
        insert.execute(&mut *db).await?;
    }
    Ok(updates)
}

pub async fn remove_all(db: &mut Db, app: &str) -> Result {
    let (batch, _) = begin_batch(db).await?;
    let update = "UPDATE instances SET report = '', batch = $1 WHERE app = $2";
    sql!(query, update, batch, app).execute(db).await?;
    Ok(())
}

/// Each replica forgets the same instances by itself, so this is no batch.
pub async fn forget(db: &mut Db, before: Millis) -> Result {
    let delete = "DELETE FROM instances WHERE seen < $1";
    sql!(query, delete, before).execute(db).await?;
    Ok(())
}
