//! The tables of samples: one for each pool in each round, and some for single instances.

use std::collections::{BTreeMap, HashMap};

use livepool_messages::console::{FleetSample, FleetTrend};

use super::rows::{Cell, inserts};
use super::{Db, from_json, hash, pack, sql, to_json, unpack};
use crate::clock::Millis;
use crate::error::Result;

/// Stands for a figure that was not reported, since the tables have no nulls.
const UNKNOWN: i64 = -1;

/// A sample of each pool, by its name.
pub type Samples = BTreeMap<String, FleetSample>;

/// One round's samples of an application, ready to be inserted.
pub struct Round {
    fleet: Vec<Vec<Cell>>,
    instances: Vec<Vec<Cell>>,
}

impl Round {
    pub fn new<'a>(
        app: &str,
        (number, time): (i64, Millis),
        fleet: Samples,
        instances: impl Iterator<Item = (&'a str, Samples)>,
    ) -> Self {
        use Cell::{Number, Text};
        let point = |value: Option<f64>| Number(value.map_or(UNKNOWN, |it| it.ceil() as i64));
        let of_pool = |(pool, sample): (String, FleetSample)| {
            vec![
                Text(app.into()),
                Text(hash(&pool)),
                Number(time),
                Number(number),
                point(sample.rates.completed_rate),
                point(sample.rates.utilisation.map(|it| it * 100.0)),
                Text(to_json(&sample)),
            ]
        };
        let of_instance = |(name, samples): (&str, Samples)| {
            vec![
                Text(app.into()),
                Text(name.into()),
                Number(time),
                Text(pack(&samples)),
            ]
        };
        Self {
            fleet: fleet.into_iter().map(of_pool).collect(),
            instances: instances.map(of_instance).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.fleet.is_empty()
    }

    pub async fn insert(self, db: &mut Db) -> Result {
        for (table, rows) in [
            ("history", self.fleet),
            ("instance_history", self.instances),
        ] {
            for insert in inserts(table.into(), rows, "ON CONFLICT DO NOTHING") {
                insert.execute(&mut *db).await?;
            }
        }
        Ok(())
    }
}

/// One instance's samples of a pool, the oldest first.
pub async fn of_instance(
    db: &mut Db,
    app: &str,
    instance: &str,
    pool: String,
    since: Millis,
) -> Result<Vec<FleetSample>> {
    let find = "SELECT samples FROM instance_history WHERE app = $1 AND instance = $2 AND time >= $3 ORDER BY time";
    let rows: Vec<String> = sql!(query_scalar, find, app, instance, since)
        .fetch_all(db)
        .await?;
    let read = move |row: String| {
        unpack::<Samples>(&row)
            .map(|mut it| it.remove(&pool))
            .transpose()
    };
    tokio::task::spawn_blocking(move || rows.into_iter().filter_map(read).collect()).await?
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
