//! The pieces of JSON that the log lines, the admin API and reports share.

use serde_json::{Value, json};

use crate::config::timestamp;
use crate::registry::{Health, Latency, Monitor, PoolView, Sample};

/// Null if the registry has no source.
pub(crate) fn source(monitor: &Monitor, health: &Health) -> Value {
    json!(monitor.source.as_ref().map(|name| {
        json!({
            "name": name,
            "healthy": health.error.is_none(),
            "error": health.error.as_ref().map(ToString::to_string),
            "loaded": health.loaded.map(timestamp),
            "failures": health.failures,
        })
    }))
}

/// Each firing rule, and its pool.
#[cfg_attr(not(feature = "alerts"), allow(unused_variables))]
pub(crate) fn firing(monitor: &Monitor) -> Vec<(Option<String>, &'static str)> {
    #[cfg(feature = "alerts")]
    return {
        let firing = crate::alert::Alerter::of(monitor).firing().into_iter();
        firing.map(|it| (it.pool.clone(), it.rule.name())).collect()
    };
    #[cfg(not(feature = "alerts"))]
    Vec::new()
}

#[cfg_attr(not(feature = "alerts"), allow(unused_variables))]
pub(crate) fn channels(monitor: &Monitor) -> Vec<Value> {
    #[cfg(feature = "alerts")]
    return Vec::from_iter(
        crate::alert::Alerter::of(monitor)
            .channels(monitor)
            .into_iter()
            .map(|it| {
                json!({
                    "name": it.name,
                    "sent": it.sent,
                    "failed": it.failed,
                    "dropped": it.dropped,
                    "queued": it.queued,
                    "retries": it.retries,
                    "last_error": it.last_error,
                })
            }),
    );
    #[cfg(not(feature = "alerts"))]
    Vec::new()
}

#[cfg(any(feature = "admin", feature = "console"))]
pub(crate) fn firing_by_pool(
    monitor: &Monitor,
) -> std::collections::HashMap<String, Vec<&'static str>> {
    let mut rules = std::collections::HashMap::<_, Vec<_>>::new();
    for (pool, rule) in firing(monitor) {
        rules
            .entry(pool.unwrap_or_default())
            .or_default()
            .push(rule);
    }
    rules
}

/// What is the matter now, which does not wait for a rule's `for`, and does not depend on muting.
#[cfg(any(feature = "admin", feature = "console"))]
pub(crate) fn health(pool: &PoolView, firing: &[&str]) -> Value {
    use crate::member::State;
    use crate::settings::Capacity;
    /// A pool that lost a task this few samples ago still shows as in trouble.
    const LATELY: usize = 3;
    let (stats, lately) = (&pool.now.stats, pool.tracked.samples(LATELY));
    let has = |rate: fn(&Sample) -> f64| lately.iter().any(|it| rate(it) > 0.0);
    let is_nearly_full = match pool.now.settings.queue_capacity {
        Capacity::Bounded(room @ 1..) => stats.queued as f64 > room as f64 * 0.8,
        _ => false,
    };
    let trouble = [
        (firing.contains(&"stalled"), "stalled"),
        (has(Sample::rejected_rate), "rejecting tasks"),
        (has(Sample::expired_rate), "tasks are expiring"),
        (stats.waiting > 0, "waiting for room"),
        (is_nearly_full, "queue nearly full"),
    ];
    let (level, reason): (_, Option<String>) =
        if let Some((_, reason)) = trouble.into_iter().find(|(holds, _)| *holds) {
            ("trouble", Some(reason.into()))
        } else if pool.now.state != State::Running {
            ("stopped", Some(pool.now.state.to_string()))
        } else if !firing.is_empty() {
            ("warning", Some(format!("alert: {}", firing.join(", "))))
        } else if lately.last().is_some_and(|it| it.utilisation() > 0.9) {
            ("warning", Some("all threads busy".into()))
        } else if stats.active > 0 || has(Sample::completed_rate) {
            ("ok", None)
        } else {
            ("idle", None)
        };
    json!({"level": level, "reason": reason})
}

pub(crate) fn stats(pool: &PoolView) -> Value {
    let stats = &pool.now.stats;
    let longest = pool.now.longest.first();
    json!({
        "threads": stats.threads,
        "active": stats.active,
        "thread_limit": stats.thread_limit,
        "peak_threads": stats.peak_threads,
        "recent_peak_threads": pool.recent_peak_threads(),
        "queued": stats.queued,
        "waiting": stats.waiting,
        "longest_running_seconds": longest.map_or(0.0, |it| it.running_for.as_secs_f64()),
        "submitted": stats.submitted,
        "completed": stats.completed,
        "panicked": stats.panicked,
        "refused": stats.refused,
        "caller_ran": stats.caller_ran,
        "discarded": stats.discarded,
        "rejected": stats.rejected,
        "cancelled": stats.cancelled,
        "expired": stats.expired,
        "run_timeouts": stats.run_timeouts,
        "thread_failures": stats.thread_failures,
    })
}

pub(crate) fn interval(sample: &Sample) -> Value {
    let latency = |it: Latency| {
        let [mean, p50, p95, p99] = [it.mean, it.p50, it.p95, it.p99].map(|it| it.as_secs_f64());
        json!({"mean": mean, "p50": p50, "p95": p95, "p99": p99})
    };
    json!({
        "seconds": rounded(sample.interval().as_secs_f64()),
        "busy_threads": rounded(sample.busy_threads()),
        "utilisation": rounded(sample.utilisation()),
        "submitted_rate": rounded(sample.submitted_rate()),
        "completed_rate": rounded(sample.completed_rate()),
        "rejected_rate": rounded(sample.rejected_rate()),
        "expired_rate": rounded(sample.expired_rate()),
        "wait_seconds": sample.wait_time().map(latency),
        "run_seconds": sample.run_time().map(latency),
    })
}

pub(crate) fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}
