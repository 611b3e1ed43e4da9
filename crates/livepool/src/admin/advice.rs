//! The route that gives the advisor its evidence.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use livepool_messages::admin::{Advice, AdvisedPool, AdvisedPools};

use super::call::Call;
use super::reply::{Refusal, Reply};
use crate::registry::{PoolView, Sample};
use crate::sizing::advice::{Evidence, Second, Slowdown, advise};
use crate::stats::Detail;
use crate::sync::cpus;

pub(super) fn advice(call: &Call<'_>) -> Result<Reply, Refusal> {
    let monitor = call.monitor();
    let slowdown = |it: &PoolView| {
        Slowdown::of(
            &it.tracked.name,
            &Vec::from_iter(samples(it).iter().map(second)),
        )
    };
    let pools = match call.query.get("pool", |it| Ok(it.to_owned()))? {
        None => monitor.snapshot().pools,
        Some(name) => {
            let pool = monitor.tracked(&name).and_then(PoolView::of);
            vec![pool.ok_or_else(|| call.none_named(&name))?]
        }
    };
    // Reading every pool's samples is costly, and tells nothing about pools that have not slowed down.
    let slowdowns = match pools.iter().any(|it| slowdown(it).is_some()) {
        true => Vec::from_iter(monitor.snapshot().pools.iter().filter_map(slowdown)),
        false => Vec::new(),
    };
    let changed = monitor.history.since(0).into_iter();
    let changed: HashMap<_, _> = changed.map(|it| (it.pool, it.time)).collect();
    let pools = pools
        .iter()
        .map(|it| for_pool(it, changed.get(&it.tracked.name).copied(), &slowdowns));
    Ok(Reply::json(&AdvisedPools {
        pools: pools.collect(),
    }))
}

fn samples(pool: &PoolView) -> Vec<Sample> {
    let mut samples = pool.tracked.samples(usize::MAX);
    samples.retain(|it| it.detail > Detail::Nothing);
    samples
}

fn for_pool(pool: &PoolView, changed: Option<SystemTime>, slowdowns: &[Slowdown]) -> AdvisedPool {
    let samples = samples(pool);
    let stale = samples.partition_point(|it| Some(it.time() - it.interval()) < changed);
    let is_unknown = pool.now.detail == Detail::Nothing;
    let warnings = is_unknown.then(|| pool.tracked.probe.warnings());
    let evidence = Evidence {
        why_unknown: warnings.and_then(|it| it.into_iter().next()),
        settings: &pool.now.settings,
        share: pool.now.share,
        seconds: &Vec::from_iter(samples.iter().map(second)),
        since_change: samples.len() - stale,
        longest: pool.now.longest.first(),
        cpus: cpus(),
        name: &pool.tracked.name,
        slowdowns,
    };
    let advice = advise(&evidence).into_iter().map(|it| Advice {
        kind: it.kind.into(),
        text: it.text,
        settings: (it.settings.iter().map(|it| (it.key().into(), it.text()))).collect(),
    });
    AdvisedPool {
        name: pool.tracked.name.clone(),
        advice: advice.collect(),
    }
}

fn second(sample: &Sample) -> Second {
    let run_time = sample.run_time();
    let mean = run_time.map_or(0.0, |it| it.mean.as_secs_f64());
    // Little's law gives the mean number of holders.
    let holders = sample.completed_rate() * mean;
    let (threads, weight) = match sample.limit() {
        Some(limit) if sample.detail < Detail::Threads => (
            limit,
            if holders > 0.0 {
                sample.busy_threads() / holders
            } else {
                1.0
            },
        ),
        _ => (sample.threads(), 1.0),
    };
    Second {
        submitted: sample.submitted_rate(),
        completed: sample.completed_rate(),
        failed: sample.failed.into(),
        rejected: sample.rejected_rate(),
        expired: sample.expired_rate(),
        busy: sample.busy_threads(),
        threads: threads as f64,
        weight,
        queued: sample.queued() as f64,
        waiting: sample.waiting() as f64,
        run_time: mean,
        slowest: run_time.map_or(Duration::ZERO, |it| it.p99),
        cpu_share: Some(sample.cpu_share.into()).filter(|it: &f64| it.is_finite()),
    }
}
