//! Each pool's past across the fleet: a sample for each round, for as long as the retention.

use std::collections::HashMap;
use std::time::Duration;

use livepool::for_console::{Reply, digest, read_duration};
use serde::Serialize;

use super::{Fleet, merge};
use crate::call::{Call, Outcome};
use crate::clock;
use crate::store::Store;

/// A longer span is thinned to about this many.
const MOST_SAMPLES: u32 = 360;
const USUAL_SAMPLES: u32 = 180;
const TREND_SAMPLES: u32 = 30;

pub async fn record(store: &Store, app: &str, fleet: &Fleet, round: i64) -> Outcome<()> {
    let (now, mut rows) = (clock::now(), Vec::new());
    for (name, members) in fleet.pools() {
        let (stats, settings) = (merge::stats(&members), merge::settings(&members));
        let (mut sample, mut sizes) = (merge::recent(&members), merge::sizes(&settings));
        for key in ["instances", "core_size", "max_size", "queue_capacity"] {
            sample[key] = sizes[key].take();
        }
        let is_automatic = settings.iter().any(|(it, _)| it["growth"] == "auto");
        sample["time"] = clock::text(now).into();
        sample["threads"] = stats.threads.into();
        sample["active"] = stats.active.into();
        sample["queued"] = stats.queued.into();
        sample["waiting"] = stats.waiting.into();
        sample["thread_limit"] = is_automatic.then_some(stats.thread_limit).into();
        rows.push((digest(name), sample));
    }
    if rows.is_empty() {
        return Ok(());
    }
    let mut db = store.write_facts().await?;
    for (pool, sample) in rows {
        let whole =
            |key: &str, scale: f64| (sample[key].as_f64().unwrap_or(0.0) * scale).ceil() as i64;
        let insert = sqlx::query(
            "INSERT INTO history VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
        );
        let insert = insert.bind(app).bind(pool).bind(now).bind(round);
        let insert = insert
            .bind(whole("completed_rate", 1.0))
            .bind(whole("utilisation", 100.0));
        insert.bind(sample.to_string()).execute(&mut *db).await?;
    }
    db.commit().await
}

pub async fn samples(call: Call) -> Outcome {
    let period = call.console.report_every;
    let within = call.query.get("within", |it| {
        read_duration(it, Duration::from_secs(1)..=30 * clock::DAY)
    })?;
    let within = within
        .unwrap_or(USUAL_SAMPLES * period)
        .min(call.console.retention);
    let stride = within.div_duration_f64(MOST_SAMPLES * period).ceil() as i64;
    let find = "SELECT sample FROM history WHERE app = $1 AND pool = $2 AND time >= $3 AND round % $4 = 0 ORDER BY time";
    let find = sqlx::query_scalar(find)
        .bind(&call.app)
        .bind(digest(&call.name));
    let find = find.bind(clock::now() - clock::millis(within)).bind(stride);
    let samples: Vec<String> = find
        .fetch_all(&mut *call.console.store.read().await?)
        .await?;
    Ok(Reply::new(
        "application/json",
        format!("{{\"samples\":[{}]}}", samples.join(",")),
    ))
}

#[derive(Default, Serialize)]
pub(super) struct Trend {
    completed_rate: Vec<i64>,
    utilisation_percent: Vec<i64>,
}

/// By the digest of each pool's name.
pub(super) async fn trends(call: &Call) -> Outcome<HashMap<String, Trend>> {
    let since = clock::now() - clock::millis(TREND_SAMPLES * call.console.report_every);
    // The `||` keeps SQLite from reading all of the application's history by its primary key.
    let find = "SELECT pool, completed_rate, utilisation_percent FROM history WHERE time >= $1 AND app || '' = $2 ORDER BY time";
    let find = sqlx::query_as(find).bind(since).bind(&call.app);
    let rows: Vec<(String, i64, i64)> = find
        .fetch_all(&mut *call.console.store.read().await?)
        .await?;
    let mut trends = HashMap::<_, Trend>::new();
    for (pool, completed, utilisation) in rows {
        let trend = trends.entry(pool).or_default();
        trend.completed_rate.push(completed);
        trend.utilisation_percent.push(utilisation);
    }
    Ok(trends)
}
