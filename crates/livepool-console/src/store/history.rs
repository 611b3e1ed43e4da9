//! The table of samples: one for each pool in each round.

use std::collections::HashMap;

use livepool_messages::console::{FleetSample, FleetTrend};

use super::{Db, from_json, hash, sql, to_json};
use crate::clock::Millis;
use crate::error::Result;

/// Stands for a figure that was not reported, since the tables have no nulls.
const UNKNOWN: i64 = -1;

pub async fn insert(
    db: &mut Db,
    app: &str,
    pool: &str,
    time: Millis,
    round: i64,
    sample: &FleetSample,
) -> Result {
    let insert = "INSERT INTO history VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING";
    let query = sql!(query, insert, app, hash(pool), time, round);
    let point = |value: Option<f64>| value.map_or(UNKNOWN, |it| it.ceil() as i64);
    let query = query.bind(point(sample.rates.completed_rate));
    let query = query.bind(point(sample.rates.utilisation.map(|it| it * 100.0)));
    query.bind(to_json(sample)).execute(db).await?;
    Ok(())
}

/// The samples of every `stride`th round, the oldest first.
pub async fn samples(
    db: &mut Db,
    app: &str,
    pool: &str,
    since: Millis,
    stride: i64,
) -> Result<Vec<FleetSample>> {
    let find = "SELECT sample FROM history WHERE app = $1 AND pool = $2 AND time >= $3 AND round % $4 = 0 ORDER BY time";
    let query = sql!(query_scalar, find, app, hash(pool), since, stride);
    let samples: Vec<String> = query.fetch_all(db).await?;
    samples.iter().map(|it| from_json(it)).collect()
}

/// The keys are the [`hash`] of each pool's name.
pub async fn trends(db: &mut Db, app: &str, since: Millis) -> Result<HashMap<String, FleetTrend>> {
    // The `||` keeps SQLite from reading all of the application's history by its primary key.
    let find = "SELECT pool, completed_rate, utilisation_percent FROM history WHERE time >= $1 AND app || '' = $2 ORDER BY time";
    let rows: Vec<(String, i64, i64)> = sql!(query_as, find, since, app).fetch_all(db).await?;
    let mut trends = HashMap::<_, FleetTrend>::new();
    for (pool, completed, utilisation) in rows {
        let trend = trends.entry(pool).or_default();
        let known = |point| Some(point).filter(|it| *it != UNKNOWN);
        trend.completed_rate.extend(known(completed));
        trend.utilisation_percent.extend(known(utilisation));
    }
    Ok(trends)
}
