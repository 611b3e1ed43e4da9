//! Every metric's name, meaning and value. Those of the fields of `Stats` come from `stats/figures.rs`.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use super::messages::{longest_running_seconds, recent_peak_threads};
use crate::registry::{Monitor, PoolView, Snapshot};
use crate::settings::{self, Capacity, Setting, Settings, UNKNOWN_SIZE, Value};
use crate::stats::{Detail, FIGURES, Histogram, Metric};

/// The buckets end at 2^14 ns (16 µs) to 2^37 ns (137 s). Those are edges of the pool's own
/// buckets, so the counts are exact, and they are the same everywhere, so instances add up.
const BOUNDS: std::ops::RangeInclusive<u32> = 14..=37;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Counter,
    Gauge,
    Histogram,
}

pub(super) type Labels = Vec<(&'static str, Arc<str>)>;

pub(super) struct Family {
    pub(super) name: &'static str,
    pub(super) kind: Kind,
    pub(super) help: &'static str,
    pub(super) series: Vec<Series>,
}

pub(super) struct Series {
    pub(super) labels: Labels,
    /// The value of a histogram is the sum of its durations.
    pub(super) value: f64,
    /// Each bucket's upper bound in seconds, and its cumulative count. The last bound is infinite.
    pub(super) buckets: Vec<(f64, u64)>,
}

type Read = fn(&PoolView) -> Option<f64>;

#[rustfmt::skip]
const POOL_GAUGES: &[(&str, &str, Read)] = &[
    ("livepool_recent_peak_threads", "The most workers seen in the last minute.", |it| Some(recent_peak_threads(it)? as f64)),
    ("livepool_longest_running_task_seconds", "The age of the oldest running task.", longest_running_seconds),
];

/// Whether a setting is a label of `livepool_pool_info`, and not a gauge.
fn is_word(setting: &Setting) -> bool {
    matches!(
        setting.value(),
        Value::Rejection(_) | Value::Growth(_) | Value::Flag(_)
    )
}

/// A setting as a gauge, where no bound is an infinite one. `None` if it has no number.
fn gauge(setting: &Setting, pool: &PoolView) -> Option<f64> {
    match setting.value() {
        Value::Size(count)
        | Value::OptionalSize(Some(count))
        | Value::Capacity(Capacity::Bounded(count)) => Some(count as f64),
        Value::Duration(time) | Value::Timeout(Some(time)) => Some(time.as_secs_f64()),
        Value::Capacity(Capacity::Unbounded) | Value::Timeout(None) | Value::OptionalSize(None) => {
            Some(f64::INFINITY)
        }
        Value::Nice(nice) => (nice.or_else(|| pool.tracked.probe.usual_nice())).map(f64::from),
        Value::Rejection(_) | Value::Growth(_) | Value::Flag(_) | Value::ByCpus(_) => None,
    }
}

/// Returns the same families in the same order each time, though some may have no series.
pub(super) fn collect(monitor: &Monitor) -> Vec<Family> {
    let (snapshot, mut families) = (monitor.snapshot(), Families(Vec::new()));
    let label = |pool: &PoolView| vec![("pool", pool.tracked.name.as_str().into())];
    let pools = Vec::from_iter(snapshot.pools.iter().map(|pool| (label(pool), pool)));
    families.add_pools(&pools);
    families.add_source(monitor, &snapshot);
    #[cfg(feature = "alerts")]
    families.add_alerts(monitor, &pools);
    families.0
}

struct Families(Vec<Family>);

impl Families {
    fn add(
        &mut self,
        (name, kind, help): (&'static str, Kind, &'static str),
        series: impl IntoIterator<Item = Series>,
    ) {
        let series = series.into_iter().collect();
        self.0.push(Family {
            name,
            kind,
            help,
            series,
        });
    }

    fn add_settings(&mut self, pools: &[(Labels, &PoolView)]) {
        let settings = Vec::from_iter(pools.iter().map(|(_, it)| it.now.settings.fields()));
        let info = pools.iter().zip(&settings).map(|((labels, pool), fields)| {
            let mut words = Vec::from_iter(fields.iter().filter(|it| is_word(it)));
            words.sort_by_key(|it| matches!(it.value(), Value::Flag(_)));
            let series = Series::new(labels, 1.0).with("state", pool.now.state.to_string());
            (words.into_iter()).fold(series, |series, it| series.with(it.key(), it.text()))
        });
        let help = "Always 1. Its labels are the state, and the settings that are no numbers.";
        self.add(("livepool_pool_info", Kind::Gauge, help), info);
        let kinds = (pools.iter())
            .map(|(labels, it)| Series::new(labels, 1.0).with("kind", it.tracked.kind.to_string()));
        let help =
            "Always 1. Its label says whether this is a thread pool, a limit or an external pool.";
        self.add(("livepool_pool_kind", Kind::Gauge, help), kinds);

        let defaults = Settings::built_in(settings::Kind::Threads).all_fields();
        for default in defaults.iter().filter(|it| !is_word(it)) {
            let declaration = default.declaration();
            let metric_of = |pool: &PoolView| match pool.now.detail {
                Detail::Threads => declaration.metric,
                _ => declaration
                    .metric_without_threads
                    .unwrap_or(declaration.metric),
            };
            for metric in [declaration.metric]
                .into_iter()
                .chain(declaration.metric_without_threads)
            {
                let series = pools
                    .iter()
                    .zip(&settings)
                    .filter(|((_, it), _)| metric_of(it) == metric);
                let series = series.filter_map(|((labels, pool), fields)| {
                    let setting = fields.iter().find(|it| it.key() == default.key());
                    let known = setting.filter(|it| it.value() != Value::Size(UNKNOWN_SIZE))?;
                    Some(Series::new(labels, gauge(known, pool)?))
                });
                self.add((metric, Kind::Gauge, declaration.help), series);
            }
        }
    }

    fn add_pools(&mut self, pools: &[(Labels, &PoolView)]) {
        self.add_settings(pools);
        let moves = pools.iter().filter_map(|(labels, pool)| {
            let last = pool.now.stats.last_move?;
            Some(
                Series::new(labels, last.to as f64 - last.from as f64)
                    .with("reason", last.reason()),
            )
        });
        let help = "By how much an automatic pool's latest decision moved its limit, and why.";
        self.add(("livepool_last_move_threads", Kind::Gauge, help), moves);
        for &(name, help, read) in POOL_GAUGES {
            let series = pools
                .iter()
                .filter_map(|(labels, pool)| Some(Series::new(labels, read(pool)?)));
            self.add((name, Kind::Gauge, help), series);
        }

        for figure in FIGURES {
            let (name, kind) = match figure.metric {
                Metric::Gauge(name) => (name, Kind::Gauge),
                Metric::Counter(name) => (name, Kind::Counter),
                Metric::Outcome | Metric::Sum => continue,
            };
            let series = pools.iter().filter_map(|(labels, pool)| {
                let value = figure.of(&pool.now.stats, pool.now.detail)?;
                Some(Series::new(labels, value as f64))
            });
            self.add((name, kind, figure.help), series);
        }
        let outcomes = pools.iter().flat_map(|(labels, pool)| {
            let outcomes = FIGURES.iter().filter(|it| it.metric == Metric::Outcome);
            by_outcome(
                labels,
                outcomes.filter_map(|it| Some((it.key, it.of(&pool.now.stats, pool.now.detail)?))),
            )
        });
        let help = "Tasks by how they ended. At rest these add up to those submitted.";
        self.add(("livepool_tasks_total", Kind::Counter, help), outcomes);

        let timed = || {
            pools
                .iter()
                .filter(|(_, it)| it.now.detail >= Detail::Tasks)
        };
        let waits = timed().map(|(labels, it)| Series::of_times(labels, &it.now.stats.wait_time));
        let help = "How long completed tasks waited to start, for room and in the queue.";
        self.add(("livepool_task_wait_seconds", Kind::Histogram, help), waits);
        let runs = timed().map(|(labels, it)| Series::of_times(labels, &it.now.stats.run_time));
        let help = "How long completed tasks ran.";
        self.add(("livepool_task_run_seconds", Kind::Histogram, help), runs);
    }

    #[rustfmt::skip]
    fn add_source(&mut self, monitor: &Monitor, snapshot: &Snapshot) {
        let health = &snapshot.health;
        let loaded = health.loaded.and_then(|it| it.duration_since(UNIX_EPOCH).ok());
        let labels = monitor.source.as_deref().map(|name| vec![("source", name.into())]);
        let series = |value| labels.iter().map(move |labels| Series::new(labels, value));
        let help = "1 if the source's latest document is in force, else 0.";
        self.add(("livepool_source_healthy", Kind::Gauge, help), series(health.error.is_none().into()));
        let help = "When the document in force was applied.";
        let loaded = series(loaded.unwrap_or_default().as_secs() as f64);
        self.add(("livepool_source_loaded_timestamp_seconds", Kind::Gauge, help), loaded);
        let help = "Documents that were refused, and outages of the source.";
        self.add(("livepool_source_failures_total", Kind::Counter, help), series(health.failures as f64));
    }

    #[cfg(feature = "alerts")]
    fn add_alerts(&mut self, monitor: &Monitor, pools: &[(Labels, &PoolView)]) {
        let alerter = crate::alert::Alerter::of(monitor);
        let (firing, mut counts) = (alerter.firing(), std::collections::HashMap::new());
        for pool in firing.iter().filter_map(|alert| alert.pool.as_ref()) {
            *counts.entry(pool).or_insert(0.0) += 1.0;
        }
        let count = |pool: &PoolView| counts.get(&pool.tracked.name).copied().unwrap_or(0.0);
        let series = pools
            .iter()
            .map(|(labels, pool)| Series::new(labels, count(pool)));
        let help = "How many of the alert rules are firing for the pool.";
        self.add(("livepool_firing_alerts", Kind::Gauge, help), series);

        let channels = alerter.channels(monitor).into_iter();
        let channels =
            Vec::from_iter(channels.map(|it| (vec![("channel", it.name.as_str().into())], it)));
        let outcomes = channels.iter().flat_map(|(labels, it)| {
            by_outcome(
                labels,
                [
                    ("sent", it.sent),
                    ("failed", it.failed),
                    ("dropped", it.dropped),
                ],
            )
        });
        let help = "Alerts by how their delivery ended.";
        self.add(("livepool_alerts_total", Kind::Counter, help), outcomes);
        let retries = channels
            .iter()
            .map(|(labels, it)| Series::new(labels, it.retries as f64));
        let help = "Attempts after the first to send a message.";
        self.add(
            ("livepool_alert_retries_total", Kind::Counter, help),
            retries,
        );
        let queued = channels
            .iter()
            .map(|(labels, it)| Series::new(labels, it.queued as f64));
        let help = "Alerts that have yet to be delivered.";
        self.add(("livepool_queued_alerts", Kind::Gauge, help), queued);
    }
}

fn by_outcome(
    labels: &Labels,
    counts: impl IntoIterator<Item = (&'static str, u64)>,
) -> impl Iterator<Item = Series> {
    let series = |(outcome, count)| Series::new(labels, count as f64).with("outcome", outcome);
    counts.into_iter().map(series)
}

impl Series {
    fn new(labels: &Labels, value: f64) -> Self {
        Self {
            labels: labels.clone(),
            value,
            buckets: Vec::new(),
        }
    }

    fn with(mut self, key: &'static str, value: impl Into<Arc<str>>) -> Self {
        self.labels.push((key, value.into()));
        self
    }

    fn of_times(labels: &Labels, times: &Histogram) -> Self {
        let (count, bounds) = (times.count(), BOUNDS.map(|power| 1_u64 << power));
        let buckets = bounds.map(|nanos| (nanos as f64 / 1e9, count - times.count_from(nanos)));
        Self {
            buckets: buckets.chain([(f64::INFINITY, count)]).collect(),
            ..Self::new(labels, times.sum().as_secs_f64())
        }
    }
}

/// A family whose series are single numbers.
#[cfg(any(feature = "metrics", feature = "opentelemetry"))]
pub(super) struct Flat {
    pub(super) name: String,
    /// The kind `Histogram` marks a histogram's `_bucket`, `_count` or `_sum` family.
    pub(super) kind: Kind,
    pub(super) help: &'static str,
    pub(super) series: Vec<(Labels, f64)>,
}

/// Neither `metrics` nor OpenTelemetry takes a histogram that has been counted already, and
/// replaying each task would cost more than running it. So a histogram goes as three families.
#[cfg(any(feature = "metrics", feature = "opentelemetry"))]
pub(super) fn collect_flat(monitor: &Monitor) -> Vec<Flat> {
    let mut flat = Vec::new();
    for Family {
        name,
        kind,
        help,
        series,
    } in collect(monitor)
    {
        let mut add = |suffix, series: &mut dyn Iterator<Item = Series>| {
            flat.push(Flat {
                name: format!("{name}{suffix}"),
                kind,
                help,
                series: series.map(|it| (it.labels, it.value)).collect(),
            });
        };
        if kind != Kind::Histogram {
            add("", &mut series.into_iter());
            continue;
        }
        let bucket = |labels: &Labels, &(bound, count): &(f64, u64)| {
            let bound = if bound.is_finite() {
                bound.to_string()
            } else {
                "+Inf".into()
            };
            Series::new(labels, count as f64).with("le", bound)
        };
        let mut buckets = series
            .iter()
            .flat_map(|it| it.buckets.iter().map(|edge| bucket(&it.labels, edge)));
        add("_bucket", &mut buckets);
        let count = |it: &Series| it.buckets.last().map_or(0.0, |(_, count)| *count as f64);
        add(
            "_count",
            &mut series.iter().map(|it| Series::new(&it.labels, count(it))),
        );
        add(
            "_sum",
            &mut series.iter().map(|it| Series::new(&it.labels, it.value)),
        );
    }
    flat
}
