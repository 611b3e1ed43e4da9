//! Each pool's past: a sample of the fleet in each round, and of single instances for a shorter time.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use livepool_messages::console::{FleetSample, FleetSamples};
use tokio::task::spawn_blocking;

use super::context::Context;
use super::merge;
use crate::clock;
use crate::error::Result;
use crate::fleet::{Fleet, Member};
use crate::instance::{Instance, Pool};
use crate::store::Store;
use crate::store::history::{self, Round};

/// How long a single instance's samples are kept.
pub const OF_AN_INSTANCE: Duration = Duration::from_secs(30 * 60);
/// In each round, this many instances are sampled in turn, and as many again of those that are worst off.
const INSTANCES_SAMPLED: usize = 100;
/// A longer span is thinned to about this many samples.
const MOST_SAMPLES: u32 = 360;
const USUAL_SAMPLES: u32 = 180;

pub async fn record(store: &Store, app: String, fleet: Fleet, round: i64) -> Result {
    let samples = spawn_blocking(move || take_samples(&app, &fleet, round)).await?;
    if samples.is_empty() {
        return Ok(());
    }
    let mut db = store.record().await?;
    samples.insert(&mut db).await?;
    db.commit().await
}

fn take_samples(app: &str, fleet: &Fleet, round: i64) -> Round {
    let (now, pools) = (clock::now(), fleet.pools());
    let time = clock::text(now);
    let named = |pool: &str, members: &[Member<'_>]| (pool.to_owned(), sample(&time, members));
    let of_fleet = pools.iter().map(|(pool, members)| named(pool, members));
    let chosen = instances_to_sample(fleet, pools.values(), round);
    let of_instances = chosen.into_iter().map(|Instance { name, pools, .. }| {
        let samples = pools.iter().map(|it| named(&it.name, &[(name, it)]));
        (name.as_str(), samples.collect())
    });
    Round::new(app, (round, now), of_fleet.collect(), of_instances)
}

/// A large fleet would fill the database, so its instances take turns. Outliers need not wait for theirs.
fn instances_to_sample<'a>(
    fleet: &'a Fleet,
    pools: impl Iterator<Item = &'a Vec<Member<'a>>>,
    round: i64,
) -> Vec<&'a Instance> {
    let mut live = Vec::from_iter(fleet.live());
    if live.len() <= 2 * INSTANCES_SAMPLED {
        return live;
    }
    let mut outlying = HashMap::<_, usize>::new();
    for members in pools {
        for ((name, _), measures) in members.iter().zip(merge::outliers(members)) {
            if !measures.is_empty() {
                *outlying.entry(*name).or_default() += measures.len();
            }
        }
    }
    let turn = round as usize * INSTANCES_SAMPLED % live.len();
    live.rotate_left(turn);
    let how_bad =
        |it: &&Instance| Reverse((outlying.get(it.name.as_str()).copied(), it.troubled()));
    live[INSTANCES_SAMPLED..].sort_by_cached_key(how_bad);
    live.truncate(2 * INSTANCES_SAMPLED);
    live
}

fn sample(time: &str, members: &[Member<'_>]) -> FleetSample {
    let (stats, settings) = (merge::stats(members), merge::settings(members));
    let mut growths = settings.iter().filter_map(|(it, _)| it.get("growth"));
    let mut budgets = settings
        .iter()
        .filter_map(|(it, _)| it.get("fleet_max_size")?.count());
    let may_be_below_max = growths.any(|it| it.to_string() == "auto") || budgets.next().is_some();
    FleetSample {
        time: time.into(),
        rates: merge::rates(members, Pool::since_round),
        sizes: merge::sizes(&settings),
        in_use: stats.in_use,
        limit: stats.limit,
        threads: stats.threads,
        active: stats.active,
        queued: stats.queued,
        waiting: stats.waiting,
        thread_limit: stats.thread_limit.filter(|_| may_be_below_max),
    }
}

/// The samples of the whole fleet, or of one instance.
pub async fn samples(
    cx: &Context,
    pool: String,
    instance: Option<String>,
    within: Option<Duration>,
) -> Result<FleetSamples> {
    let period = cx.console.report_every;
    let within = (within.unwrap_or(USUAL_SAMPLES * period)).min(cx.console.retention);
    let stride = within.div_duration_f64(MOST_SAMPLES * period).ceil() as i64;
    let since = clock::now() - clock::millis(within);
    let mut db = cx.read().await?;
    let samples = match instance {
        Some(instance) => history::of_instance(&mut db, &cx.app, &instance, pool, since).await?,
        None => history::samples(&mut db, &cx.app, &pool, since, stride).await?,
    };
    Ok(FleetSamples { samples })
}
