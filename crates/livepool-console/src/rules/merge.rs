//! Merging the instances' reports of one pool.

use std::cmp::Reverse;
use std::collections::HashMap;

use livepool_messages::console::{FleetSizes, FleetStats, InstancePool};
use livepool_messages::pool::{Health, Kind, Level, Rates, SettingValue, Settings};
use livepool_messages::report::{IntervalCounts, PoolReport};

use crate::fleet::Member;
use crate::totals::{Totals, latency, p95, share};

/// An outlier has more than this many times the median, plus a margin.
const OUTLIER: f64 = 3.0;
/// A first report covers next to no time, so a rate is taken over at least this many seconds.
const SHORTEST_INTERVAL: f64 = 0.05;

/// Rates add up, and percentiles come from the merged histograms. What no instance reports is unknown.
pub fn rates(members: &[Member<'_>]) -> Rates {
    let pools = members.iter().map(|(_, it)| it);
    let measured = pools.clone().filter(|it| it.stats.in_use().is_some());
    let (is_measured, mut all) = (measured.clone().next().is_some(), Totals::default());
    measured.for_each(|it| all.add(&it.interval));
    let rounded = |value: f64| (value * 1e3).round() / 1e3;
    let rate = |count: fn(&IntervalCounts) -> Option<u64>| {
        let rate =
            |it: &IntervalCounts| Some(count(it)? as f64 / it.seconds.max(SHORTEST_INTERVAL));
        let rates = pools.clone().filter_map(|it| rate(it.task_counts()?));
        rates.reduce(|a, b| a + b).map(rounded)
    };
    Rates {
        busy_threads: is_measured.then(|| rounded(all.busy_threads)),
        utilisation: is_measured.then(|| rounded(share(all.busy_threads, all.reachable_threads))),
        submitted_rate: rate(|it| Some(it.submitted)),
        completed_rate: rate(|it| Some(it.completed)),
        failed_rate: rate(|it| it.failed),
        rejected_rate: rate(|it| Some(it.rejected)),
        expired_rate: rate(|it| Some(it.expired)),
        wait_seconds: latency(&all.wait),
        run_seconds: latency(&all.run),
    }
}

/// The kind that most instances report.
pub fn kind(members: &[Member<'_>]) -> Kind {
    let count = |kind: &Kind| members.iter().filter(|(_, it)| it.kind == *kind).count();
    let most = Kind::ALL.into_iter().min_by_key(|it| Reverse(count(it)));
    most.unwrap_or_default()
}

pub fn stats(members: &[Member<'_>]) -> FleetStats {
    let mut stats = FleetStats::default();
    members.iter().for_each(|(_, it)| stats.add(&it.stats));
    stats
}

/// Each distinct set of settings and how many instances have it, the most common first.
pub fn settings<'a>(members: &[Member<'a>]) -> Vec<(&'a Settings, u64)> {
    let mut counts = HashMap::new();
    for (_, pool) in members {
        *counts.entry(&pool.settings).or_insert(0) += 1;
    }
    let mut variants = Vec::from_iter(counts);
    // The text breaks ties, so that every replica shows the same settings.
    variants.sort_by_cached_key(|(it, count)| (Reverse(*count), livepool_messages::to_json(it)));
    variants
}

/// The sizes of all the instances together. A size has no total if any instance's is not a number.
pub fn sizes(variants: &[(&Settings, u64)]) -> FleetSizes {
    let total = |key: &str| {
        variants.iter().try_fold(0_u64, |sum, (settings, count)| {
            Some(sum.saturating_add(settings.get(key)?.count()?.saturating_mul(*count)))
        })
    };
    let unbounded = SettingValue::Text("unbounded".into());
    let has_queue = (variants.iter()).any(|(it, _)| it.contains_key("queue_capacity"));
    FleetSizes {
        instances: variants.iter().map(|(_, count)| count).sum(),
        core_size: total("core_size"),
        max_size: total("max_size"),
        queue_capacity: (total("queue_capacity").map(Into::into))
            .or(has_queue.then_some(unbounded)),
    }
}

/// The health of the instance that is worst off.
pub fn health(members: &[Member<'_>]) -> Health {
    let healths = members.iter().map(|(_, it)| &it.health);
    let Some(Health { level, reason }) = healths.clone().max_by_key(|it| it.level) else {
        let (level, reason) = (Level::Idle, Some("no instance".into()));
        return Health { level, reason };
    };
    let alike = healths.filter(|it| it.level == *level).count();
    let reason = reason.as_ref().map(|it| match members.len() {
        1 => it.clone(),
        all => format!("{it} on {alike} of {all}"),
    });
    Health {
        level: *level,
        reason,
    }
}

/// One instance's report, in the shapes that the whole fleet's figures have.
pub fn alone(name: &str, pool: &PoolReport) -> InstancePool {
    InstancePool {
        name: name.into(),
        kind: pool.kind,
        settings: pool.settings.clone(),
        has_fixed_size: pool.has_fixed_size,
        warnings: pool.warnings.clone(),
        stats: stats(&[(name, pool)]),
        recent: rates(&[(name, pool)]),
        health: pool.health.clone(),
        running: None,
        outlier: None,
    }
}

/// For each instance, the measures in which it is far worse than most.
pub fn outliers(members: &[Member<'_>]) -> Vec<Vec<String>> {
    type Measure = fn(&PoolReport) -> Option<f64>;
    let rejected: Measure = |pool| {
        let counts = pool.task_counts()?;
        Some(share(counts.rejected as f64, counts.submitted as f64))
    };
    let failed: Measure = |pool| {
        let counts = pool.task_counts()?;
        Some(share(counts.failed? as f64, counts.submitted as f64))
    };
    let measures: [(_, Measure, _); 6] = [
        ("queued", |it| Some(it.stats.queued? as f64), 20.0),
        ("waiting", |it| Some(it.stats.waiting? as f64), 20.0),
        ("rejected", rejected, 0.01),
        ("failed", failed, 0.01),
        ("wait", |it| p95(&it.interval.wait), 0.010),
        ("run", |it| p95(&it.interval.run), 0.010),
    ];
    let mut found = vec![Vec::new(); members.len()];
    for (name, measure, margin) in measures {
        let values = Vec::from_iter(members.iter().map(|(_, it)| measure(it)));
        let mut sorted = Vec::from_iter(values.iter().flatten());
        sorted.sort_by(|a, b| a.total_cmp(b));
        let median = sorted.get(sorted.len().saturating_sub(1) / 2);
        let threshold = median.map_or(f64::INFINITY, |it| OUTLIER * **it + margin);
        let far_off = found
            .iter_mut()
            .zip(&values)
            .filter(|(_, it)| **it > Some(threshold));
        far_off.for_each(|(names, _)| names.push(name.into()));
    }
    found
}
