//! Turns snapshots into the parts of messages that the JSON lines, the admin API and reports share.

use std::collections::BTreeMap;

use livepool_messages::admin::Source;
use livepool_messages::alert::Channel;
use livepool_messages::lines::FiringRule;
use livepool_messages::pool::{self, Interval, Rates, Stats};

use crate::config::timestamp;
use crate::registry::{Health, Latency, Monitor, PoolView, Sample};
use crate::stats::{Detail, FIGURES};

/// Returns `None` if the registry has no source.
pub(crate) fn source(monitor: &Monitor, health: &Health) -> Option<Source> {
    Some(Source {
        name: monitor.source.clone()?,
        healthy: health.error.is_none(),
        error: health.error.as_ref().map(ToString::to_string),
        loaded: health.loaded.map(timestamp),
        failures: health.failures,
    })
}

#[cfg_attr(not(feature = "alerts"), allow(unused_variables))]
pub(crate) fn firing(monitor: &Monitor) -> Vec<FiringRule> {
    #[cfg(feature = "alerts")]
    return {
        let firing = crate::alert::Alerter::of(monitor).firing().into_iter();
        Vec::from_iter(firing.map(|it| FiringRule {
            pool: it.pool.clone(),
            rule: it.rule.name(),
        }))
    };
    #[cfg(not(feature = "alerts"))]
    Vec::new()
}

#[cfg_attr(not(feature = "alerts"), allow(unused_variables))]
pub(crate) fn channels(monitor: &Monitor) -> Vec<Channel> {
    #[cfg(feature = "alerts")]
    return {
        let channels = crate::alert::Alerter::of(monitor).channels(monitor);
        Vec::from_iter(channels.into_iter().map(|it| Channel {
            name: it.name,
            sent: it.sent,
            failed: it.failed,
            dropped: it.dropped,
            queued: it.queued as u64,
            retries: it.retries,
            last_error: it.last_error,
        }))
    };
    #[cfg(not(feature = "alerts"))]
    Vec::new()
}

#[cfg(any(feature = "admin", feature = "console"))]
pub(crate) fn firing_by_pool(monitor: &Monitor) -> BTreeMap<String, Vec<&'static str>> {
    let mut rules = BTreeMap::<_, Vec<_>>::new();
    for FiringRule { pool, rule } in firing(monitor) {
        let pool = pool.unwrap_or_default();
        rules.entry(pool).or_default().push(rule);
    }
    rules
}

/// Says what is the matter with the pool now. Unlike an alert, health ignores a rule's `for` and muting.
#[cfg(any(feature = "admin", feature = "console"))]
pub(crate) fn health(pool: &PoolView, firing: &[&str]) -> pool::Health {
    use livepool_messages::pool::Level;

    use crate::member::State;
    use crate::settings::{Capacity, Kind};
    /// A pool that lost a task this few samples ago still shows as in trouble.
    const RECENT_SAMPLES: usize = 3;
    let (stats, recent) = (&pool.now.stats, pool.tracked.samples(RECENT_SAMPLES));
    let has = |rate: fn(&Sample) -> f64| recent.iter().any(|it| rate(it) > 0.0);
    let is_nearly_full = match pool.now.settings.queue_capacity {
        Capacity::Bounded(room @ 1..) => stats.queued as f64 > room as f64 * 0.8,
        _ => false,
    };
    let trouble = [
        (firing.contains(&"stalled"), "stalled"),
        (has(Sample::rejected_rate), "rejecting tasks"),
        (has(Sample::expired_rate), "tasks are expiring"),
        (is_failing(pool), "tasks are failing"),
        (stats.waiting > 0, "waiting for room"),
        (is_nearly_full, "queue nearly full"),
    ];
    let (level, reason) = if let Some((_, reason)) = trouble.into_iter().find(|(holds, _)| *holds) {
        (Level::Trouble, Some(reason.into()))
    } else if pool.now.state != State::Running {
        (Level::Stopped, Some(pool.now.state.to_string()))
    } else if pool.now.detail == Detail::Nothing {
        (Level::Warning, Some("figures unknown".into()))
    } else if pool.tracked.kind == Kind::External && pool.tracked.probe.is_in_trouble() {
        (Level::Warning, Some("callback in trouble".into()))
    } else if !firing.is_empty() {
        (
            Level::Warning,
            Some(format!("alert: {}", firing.join(", "))),
        )
    } else if recent.last().is_some_and(|it| it.utilisation() > 0.9) {
        (
            Level::Warning,
            Some(format!("all {}s busy", pool.now.settings.kind().unit())),
        )
    } else if stats.in_use > 0 || has(Sample::completed_rate) || has(Sample::busy_threads) {
        (Level::Ok, None)
    } else {
        (Level::Idle, None)
    };
    pool::Health { level, reason }
}

#[cfg(any(feature = "admin", feature = "console"))]
fn is_failing(pool: &PoolView) -> bool {
    use crate::config::alerts::{FAILING_PERCENT, FEWEST_FAILURES};
    /// A share needs more tasks than a quiet pool ends in a second or two.
    const SAMPLES: usize = 10;
    let samples = pool.tracked.samples(SAMPLES);
    let total = |rate: fn(&Sample) -> f64| {
        let counts = samples
            .iter()
            .map(|it| rate(it) * it.interval().as_secs_f64());
        counts.sum::<f64>().round()
    };
    let (failed, completed) = (total(|it| it.failed.into()), total(Sample::completed_rate));
    failed >= FEWEST_FAILURES as f64 && failed * 100.0 > completed * FAILING_PERCENT
}

pub(crate) fn stats(pool: &PoolView) -> Stats {
    let (stats, detail) = (&pool.now.stats, pool.now.detail);
    let figures = FIGURES.iter().map(|it| (it.key, it.of(stats, detail)));
    let recent_peak = ("recent_peak_threads", recent_peak_threads(pool));
    let figures = BTreeMap::from_iter(figures.chain([recent_peak]));
    Stats::from_figures(longest_running_seconds(pool), figures)
        .expect("`FIGURES` has every released key")
}

pub(super) fn recent_peak_threads(pool: &PoolView) -> Option<u64> {
    (pool.now.detail).shows(Detail::Threads, pool.recent_peak_threads() as u64)
}

pub(super) fn longest_running_seconds(pool: &PoolView) -> Option<f64> {
    let age = (pool.now.longest.first()).map_or(0.0, |it| it.running_for.as_secs_f64());
    pool.now.detail.shows(Detail::Tasks, age)
}

pub(crate) fn interval(sample: &Sample) -> Interval {
    let latency = |it: Latency| {
        let [mean, p50, p95, p99] = [it.mean, it.p50, it.p95, it.p99].map(|it| it.as_secs_f64());
        pool::Latency {
            mean,
            p50,
            p95,
            p99,
        }
    };
    let known = |level, value| sample.detail.shows(level, rounded(value));
    Interval {
        seconds: rounded(sample.interval().as_secs_f64()),
        rates: Rates {
            busy_threads: known(Detail::Use, sample.busy_threads()),
            utilisation: known(Detail::Use, sample.utilisation()),
            submitted_rate: known(Detail::Tasks, sample.submitted_rate()),
            completed_rate: known(Detail::Tasks, sample.completed_rate()),
            failed_rate: known(Detail::Tasks, sample.failed.into()),
            rejected_rate: known(Detail::Tasks, sample.rejected_rate()),
            expired_rate: known(Detail::Tasks, sample.expired_rate()),
            wait_seconds: sample.wait_time().map(latency),
            run_seconds: sample.run_time().map(latency),
        },
    }
}

pub(crate) fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}
