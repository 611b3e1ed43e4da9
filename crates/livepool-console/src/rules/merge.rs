//! Merging the instances' reports of one pool.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use livepool_messages::console::{FleetSizes, FleetStats, InstancePool};
use livepool_messages::pool::{Health, Kind, Level, Rates, SettingValue, Settings};

use crate::fleet::Member;
use crate::instance::Pool;
use crate::totals::{Totals, share};

/// An outlier has more than this many times the median, plus a margin.
const OUTLIER: f64 = 3.0;
/// A first report covers next to no time, so a rate is taken over at least this many seconds.
const SHORTEST_INTERVAL: f64 = 0.05;

/// Rates add up, and percentiles come from the merged histograms. What no instance reports is unknown.
pub fn rates(members: &[Member<'_>], totals: fn(&Pool) -> &Totals) -> Rates {
    let (mut all, mut is_measured) = (Totals::default(), false);
    let mut rates = [None; 5];
    for (_, pool) in members {
        let own = totals(pool);
        if pool.stats.in_use.is_some() {
            all.add(own);
            is_measured = true;
        }
        let failed = (!own.lacks_failures).then_some(own.failed);
        let counts = [
            Some(own.submitted),
            Some(own.completed),
            failed,
            Some(own.rejected),
            Some(own.expired),
        ];
        for (rate, count) in rates.iter_mut().zip(counts) {
            if let Some(count) = count.filter(|_| pool.counts_tasks()) {
                *rate.get_or_insert(0.0) += count / own.seconds.max(SHORTEST_INTERVAL);
            }
        }
    }
    let rounded = |value: f64| (value * 1e3).round() / 1e3;
    let [
        submitted_rate,
        completed_rate,
        failed_rate,
        rejected_rate,
        expired_rate,
    ] = rates.map(|it| it.map(rounded));
    Rates {
        busy_threads: is_measured.then(|| rounded(all.busy_threads)),
        utilisation: is_measured.then(|| rounded(share(all.busy_threads, all.reachable_threads))),
        submitted_rate,
        completed_rate,
        failed_rate,
        rejected_rate,
        expired_rate,
        wait_seconds: all.wait.latency(),
        run_seconds: all.run.latency(),
    }
}

/// The kind that most instances report.
pub fn kind(members: &[Member<'_>]) -> Kind {
    let mut counts = BTreeMap::<_, usize>::new();
    members
        .iter()
        .for_each(|(_, it)| *counts.entry(it.kind).or_default() += 1);
    let most = counts.into_iter().min_by_key(|(_, count)| Reverse(*count));
    most.unwrap_or_default().0
}

pub fn stats(members: &[Member<'_>]) -> FleetStats {
    let mut stats = FleetStats::default();
    members.iter().for_each(|(_, it)| stats.add(&it.stats));
    stats
}

/// Each distinct set of settings and how many instances have it, the most common first.
pub fn settings(members: &[Member<'_>]) -> Vec<(Settings, u64)> {
    let mut counts = HashMap::new();
    for (_, pool) in members {
        counts.entry(&pool.settings_text).or_insert((pool, 0)).1 += 1;
    }
    let mut variants = Vec::from_iter(counts.into_values());
    // The text breaks ties, so that every replica shows the same settings.
    variants.sort_by_key(|(it, count)| (Reverse(*count), it.settings_text.as_str()));
    variants
        .into_iter()
        .map(|(it, count)| (it.settings(), count))
        .collect()
}

/// Whether any key has two values. An older instance lacks some keys, which is no difference.
pub fn differ(variants: &[(Settings, u64)]) -> bool {
    let mut first_values = BTreeMap::new();
    let mut all = variants.iter().flat_map(|(settings, _)| settings);
    all.any(|(key, value)| *first_values.entry(key).or_insert(value) != value)
}

/// The sizes of all the instances together. A size has no total if any instance's is not a number.
pub fn sizes(variants: &[(Settings, u64)]) -> FleetSizes {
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
pub fn alone(name: &str, pool: &Pool) -> InstancePool {
    InstancePool {
        name: name.into(),
        kind: pool.kind,
        settings: pool.settings(),
        has_fixed_size: pool.has_fixed_size,
        warnings: pool.warnings.to_vec(),
        stats: pool.stats.clone(),
        recent: rates(&[(name, pool)], Pool::latest),
        health: pool.health.clone(),
        budget: None,
        running: None,
        outlier: None,
    }
}

/// For each instance, the measures in which it is far worse than most.
pub fn outliers(members: &[Member<'_>]) -> Vec<Vec<String>> {
    type Measure = fn(&Pool) -> Option<f64>;
    let rejected: Measure =
        |it| (it.counts_tasks()).then(|| share(it.interval.rejected, it.interval.submitted));
    let failed: Measure = |it| {
        let is_known = it.counts_tasks() && !it.interval.lacks_failures;
        is_known.then(|| share(it.interval.failed, it.interval.submitted))
    };
    let measures: [(_, Measure, _); 6] = [
        ("queued", |it| Some(it.stats.queued? as f64), 20.0),
        ("waiting", |it| Some(it.stats.waiting? as f64), 20.0),
        ("rejected", rejected, 0.01),
        ("failed", failed, 0.01),
        ("wait", |it| it.interval.wait.p95(), 0.010),
        ("run", |it| it.interval.run.p95(), 0.010),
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
