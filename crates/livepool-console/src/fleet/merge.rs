//! One pool across instances, in the shapes that a service's admin API uses for one.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::report::{Interval, Level, PoolReport, Stats};

/// An outlier has this many times the median, and more than it by a margin.
const OUTLIER: f64 = 3.0;

type Members<'a> = [(&'a str, &'a PoolReport)];

/// Rates add up, and percentiles come from the merged histograms.
pub fn recent(members: &Members<'_>) -> Value {
    let mut all = Interval::default();
    members.iter().for_each(|(_, it)| all.add(&it.interval));
    let rounded = |value: f64| (value * 1e3).round() / 1e3;
    let rate = |count: fn(&Interval) -> f64| {
        rounded(
            members
                .iter()
                .map(|(_, it)| it.interval.rate(count(&it.interval)))
                .sum::<f64>()
                + 0.0,
        )
    };
    json!({
        "busy_threads": rounded(all.busy_threads),
        "utilisation": rounded((all.busy_threads / all.reachable_threads.max(1.0)).min(1.0)),
        "submitted_rate": rate(|it| it.submitted),
        "completed_rate": rate(|it| it.completed),
        "rejected_rate": rate(|it| it.rejected),
        "expired_rate": rate(|it| it.expired),
        "wait_seconds": all.wait.view(),
        "run_seconds": all.run.view(),
    })
}

pub fn stats(members: &Members<'_>) -> Stats {
    let mut stats = Stats::default();
    members.iter().for_each(|(_, it)| stats.add(&it.stats));
    stats
}

/// Each set of settings and how many instances have it, the most common first.
pub fn settings(members: &Members<'_>) -> Vec<(Value, u64)> {
    let mut counts = BTreeMap::new();
    for (_, pool) in members {
        counts.entry(pool.settings.get()).or_insert((pool, 0)).1 += 1;
    }
    let mut kinds = Vec::from_iter(
        counts
            .into_values()
            .map(|(pool, count)| (pool.settings(), count)),
    );
    kinds.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    kinds
}

/// The sizes of all the instances together.
pub fn sizes(settings: &[(Value, u64)]) -> Value {
    let total = |key: &str| {
        let each = settings
            .iter()
            .map(|(it, count)| Some(it[key].as_u64()?.saturating_mul(*count)));
        let total = each.collect::<Option<Vec<_>>>();
        total.map(|it| it.into_iter().fold(0, u64::saturating_add))
    };
    json!({
        "instances": settings.iter().map(|(_, count)| count).sum::<u64>(),
        "core_size": total("core_size"),
        "max_size": total("max_size"),
        "queue_capacity": total("queue_capacity").map_or(json!("unbounded"), Value::from),
    })
}

/// That of the instance that is worst off.
pub fn health(members: &Members<'_>) -> Value {
    let Some(worst) = members
        .iter()
        .map(|(_, it)| &it.health)
        .max_by_key(|it| it.level)
    else {
        return json!({"level": Level::Idle, "reason": "no instance"});
    };
    let (alike, all) = (
        members
            .iter()
            .filter(|(_, it)| it.health.level == worst.level)
            .count(),
        members.len(),
    );
    let reason = worst.reason.as_ref().map(|it| match all {
        1 => it.clone(),
        _ => format!("{it} on {alike} of {all}"),
    });
    json!({"level": worst.level, "reason": reason})
}

/// For each instance, the measures in which it is far worse than most.
pub fn outliers(members: &Members<'_>) -> Vec<Vec<&'static str>> {
    type Measure = fn(&PoolReport) -> Option<f64>;
    let measures: [(_, Measure, _); 5] = [
        ("queued", |it| Some(it.stats.queued as f64), 20.0),
        ("waiting", |it| Some(it.stats.waiting as f64), 20.0),
        (
            "rejected",
            |it| Some(it.interval.share(it.interval.rejected)),
            0.01,
        ),
        ("wait", |it| it.interval.wait.quantile(0.95), 0.010),
        ("run", |it| it.interval.run.quantile(0.95), 0.010),
    ];
    let mut found = vec![Vec::new(); members.len()];
    for (name, measure, margin) in measures {
        let values = Vec::from_iter(members.iter().map(|(_, it)| measure(it)));
        let mut sorted = Vec::from_iter(values.iter().flatten());
        sorted.sort_by(|a, b| a.total_cmp(b));
        let median = sorted.get(sorted.len().saturating_sub(1) / 2);
        let bar = median.map_or(f64::INFINITY, |it| OUTLIER * **it + margin);
        let far_off = found
            .iter_mut()
            .zip(&values)
            .filter(|(_, it)| **it > Some(bar));
        far_off.for_each(|(names, _)| names.push(name));
    }
    found
}
