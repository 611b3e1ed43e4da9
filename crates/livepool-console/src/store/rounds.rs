//! The counter by which replicas agree who does each round of maintenance, and the deleting of old rows.

use super::{Db, sql};
use crate::clock::Millis;
use crate::error::Result;

/// The latest round's number, and when it began.
pub async fn latest(db: &mut Db) -> Result<(i64, Millis)> {
    let query = sql!(query_as, "SELECT number, began FROM rounds");
    Ok(query.fetch_one(db).await?)
}

/// Begins the round after `latest`, with the lock on reports. Returns false if another replica has begun it already.
pub async fn claim_next(db: &mut Db, latest: i64, began: Millis) -> Result<bool> {
    let claim = "UPDATE rounds SET number = number + 1, began = $1 WHERE number = $2";
    let done = sql!(query, claim, began, latest).execute(db).await?;
    Ok(done.rows_affected() > 0)
}

/// Deletes the fleets' history, the instances' history and the tokens that ended before the three times.
pub async fn purge(db: &mut Db, fleets: Millis, instances: Millis, tokens: Millis) -> Result {
    // Ten minutes go at a time, so that a retention that was shortened by days misses no deadline.
    for (delete, before) in [
        (
            "DELETE FROM history WHERE time < $1 AND time < (SELECT min(time) + 600000 FROM history)",
            fleets,
        ),
        (
            "DELETE FROM instance_history WHERE time < $1 AND time < (SELECT min(time) + 600000 FROM instance_history)",
            instances,
        ),
        (
            "DELETE FROM tokens WHERE expires > 0 AND expires < $1",
            tokens,
        ),
    ] {
        sql!(query, delete, before).execute(&mut *db).await?;
    }
    Ok(())
}
