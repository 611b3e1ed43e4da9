//! Sums of the intervals that instances report, and percentiles of their times.

use std::collections::BTreeMap;

use livepool::Histogram;
use livepool_messages::pool::Latency;
use livepool_messages::report::{IntervalCounts, Times};
use serde::{Deserialize, Serialize};

/// What one pool did over several reports. A rollout's evidence stores these fields by name.
#[derive(Default, Serialize, Deserialize)]
pub struct Totals {
    pub busy_threads: f64,
    pub reachable_threads: f64,
    pub submitted: f64,
    pub completed: f64,
    #[serde(default)]
    pub failed: f64,
    /// True if some report came from a release that does not count failures.
    #[serde(default)]
    pub lacks_failures: bool,
    pub rejected: f64,
    pub expired: f64,
    pub run_timeouts: f64,
    pub wait: Times,
    pub run: Times,
}

impl Totals {
    pub fn add(&mut self, more: &IntervalCounts) {
        add(&mut self.busy_threads, more.busy_threads);
        add(&mut self.reachable_threads, more.reachable_threads as f64);
        add(&mut self.submitted, more.submitted as f64);
        add(&mut self.completed, more.completed as f64);
        add(&mut self.failed, more.failed.unwrap_or(0) as f64);
        self.lacks_failures |= more.failed.is_none();
        add(&mut self.rejected, more.rejected as f64);
        add(&mut self.expired, more.expired as f64);
        add(&mut self.run_timeouts, more.run_timeouts as f64);
        add_times(&mut self.wait, &more.wait);
        add_times(&mut self.run, &more.run);
    }
}

/// The sum stays finite, because JSON has no infinity.
fn add(total: &mut f64, more: f64) {
    *total = (*total + more.max(0.0)).min(1e30);
}

fn add_times(times: &mut Times, more: &Times) {
    add(&mut times.sum, more.sum);
    let mut buckets = BTreeMap::<u8, u64>::from_iter(times.buckets.drain(..));
    for &(bucket, count) in &more.buckets {
        let total = buckets.entry(bucket).or_default();
        *total = total.saturating_add(count);
    }
    times.buckets.extend(buckets);
}

/// The share of the submitted tasks that `tasks` are, from 0 to 1.
pub fn share(tasks: f64, submitted: f64) -> f64 {
    (tasks / submitted.max(1.0)).clamp(0.0, 1.0)
}

fn histogram(times: &Times) -> Histogram {
    livepool::for_console::histogram(times.buckets.iter().copied())
}

/// The 95th percentile in seconds, unless the histogram is empty.
pub fn p95(times: &Times) -> Option<f64> {
    Some(histogram(times).quantile(0.95)?.as_secs_f64())
}

/// Returns `None` if the histogram is empty.
pub fn latency(times: &Times) -> Option<Latency> {
    let histogram = histogram(times);
    let seconds = |fraction| Some(histogram.quantile(fraction)?.as_secs_f64());
    Some(Latency {
        mean: (times.sum / histogram.count() as f64 * 1e9).round() / 1e9,
        p50: seconds(0.5)?,
        p95: seconds(0.95)?,
        p99: seconds(0.99)?,
    })
}
