//! The counter by which replicas agree who does each round of maintenance, and the deleting of old rows.

use super::{Db, sql};
use crate::clock::Millis;
use crate::error::Result;

/// The latest round's number, and when it began.
pub async fn latest(db: &mut Db) -> Result<(i64, Millis)> {
    let query = sql!(query_as, "SELECT number, began FROM rounds");
    Ok(query.fetch_one(db).await?)
}

/// Begins the round after `latest`. Returns false if another replica has begun it already.
pub async fn claim_next(db: &mut Db, latest: i64, now: Millis) -> Result<bool> {
    let claim = "UPDATE rounds SET number = number + 1, began = $1 WHERE number = $2";
    let done = sql!(query, claim, now, latest).execute(db).await?;
    Ok(done.rows_affected() > 0)
}

/// Deletes the history, the instances and the tokens that ended before the three times.
pub async fn purge(db: &mut Db, history: Millis, instances: Millis, tokens: Millis) -> Result {
    for (delete, before) in [
        ("DELETE FROM history WHERE time < $1", history),
        ("DELETE FROM instances WHERE seen < $1", instances),
        (
            "DELETE FROM tokens WHERE expires > 0 AND expires < $1",
            tokens,
        ),
    ] {
        sql!(query, delete, before).execute(&mut *db).await?;
    }
    Ok(())
}
