//! Each pool's past across the fleet: a sample for each round, for as long as the retention.

use std::time::Duration;

use livepool_messages::console::{FleetSample, FleetSamples};

use super::context::Context;
use super::merge;
use crate::clock;
use crate::error::Result;
use crate::fleet::Fleet;
use crate::store::{Store, history};

/// A longer span is thinned to about this many samples.
const MOST_SAMPLES: u32 = 360;
const USUAL_SAMPLES: u32 = 180;

pub async fn record(store: &Store, app: &str, fleet: &Fleet, round: i64) -> Result {
    let (now, mut samples) = (clock::now(), Vec::new());
    for (name, members) in fleet.pools() {
        let (stats, settings) = (merge::stats(&members), merge::settings(&members));
        let mut growths = settings.iter().filter_map(|(it, _)| it.get("growth"));
        let is_automatic = growths.any(|it| it.to_string() == "auto");
        let sample = FleetSample {
            time: clock::text(now),
            rates: merge::rates(&members),
            sizes: merge::sizes(&settings),
            in_use: stats.in_use,
            limit: stats.limit,
            threads: stats.threads,
            active: stats.active,
            queued: stats.queued,
            waiting: stats.waiting,
            thread_limit: stats.thread_limit.filter(|_| is_automatic),
        };
        samples.push((name, sample));
    }
    if samples.is_empty() {
        return Ok(());
    }
    let mut db = store.write_unlocked().await?;
    for (pool, sample) in samples {
        history::insert(&mut db, app, pool, now, round, &sample).await?;
    }
    db.commit().await
}

pub async fn samples(cx: &Context, pool: &str, within: Option<Duration>) -> Result<FleetSamples> {
    let period = cx.console.report_every;
    let within = (within.unwrap_or(USUAL_SAMPLES * period)).min(cx.console.retention);
    let stride = within.div_duration_f64(MOST_SAMPLES * period).ceil() as i64;
    let since = clock::now() - clock::millis(within);
    let samples = history::samples(&mut *cx.read().await?, &cx.app, pool, since, stride).await?;
    Ok(FleetSamples { samples })
}
