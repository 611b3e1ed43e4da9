//! What a pool that has a `fleet_max_size` tells the console, so as to get its share.

use livepool_messages::report::{Claim, IntervalCounts};

use super::demand::Load;
use crate::member::Observation;
use crate::registry::PoolView;
use crate::settings::{Kind, MAX_WEIGHT};
use crate::stats::Detail;

pub(super) fn claim(pool: &PoolView, interval: &IntervalCounts) -> Option<Claim> {
    let (budgeted, held) = pool.tracked.probe.budgeted()?;
    let (settings, share, stats) = (&budgeted.settings, budgeted.share(), &pool.now.stats);
    let budget = settings.fleet_max_size?;
    let size = match settings.kind() {
        Kind::Threads => stats.threads,
        _ => stats.limit,
    };
    let load = Load {
        share: share as f64,
        has_reached_share: size >= share,
        mean_use: interval.busy_threads,
        in_use: stats.in_use as f64,
        backlog: backlog(&pool.now) as f64,
        completed: interval.completed as f64,
        turned_away: (interval.rejected + interval.expired) as f64,
        // The requests that wait are taken to weigh what the holders do.
        weight: pool
            .now
            .longest
            .iter()
            .map(|it| it.weight)
            .max()
            .unwrap_or(1) as f64,
    };
    Some(Claim {
        budget: budget as u64,
        floor: settings.least_share() as u64,
        most: settings.reachable_size().min(MAX_WEIGHT) as u64,
        share: share as u64,
        is_granted: budgeted.is_granted,
        holding: share.max(held) as u64,
        demand: load.demand(),
    })
}

fn backlog(pool: &Observation) -> usize {
    let stats = &pool.stats;
    match pool.detail {
        // An external pool that does not say how many wait may have any number while it is full.
        Detail::Use if stats.in_use >= stats.limit => stats.limit,
        Detail::Queue => stats.queued,
        _ if pool.has_work_due => stats.waiting + stats.queued,
        _ => stats.waiting,
    }
}
