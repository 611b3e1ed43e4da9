//! What a pool did, in counts that add up across instances and across time.

use livepool::Histogram;
use livepool_messages::pool::Latency;
use livepool_messages::report::{self, IntervalCounts};
use serde::{Deserialize, Serialize};

/// What one pool did over one or more reports. These fields are stored by name.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Totals {
    #[serde(default)]
    pub seconds: f64,
    pub busy_threads: f64,
    pub reachable_threads: f64,
    pub submitted: f64,
    pub completed: f64,
    #[serde(default)]
    pub failed: f64,
    #[serde(default)]
    pub panicked: f64,
    /// True if some report came from a release that does not count failures.
    #[serde(default)]
    pub lacks_failures: bool,
    pub rejected: f64,
    pub expired: f64,
    pub run_timeouts: f64,
    pub wait: Times,
    pub run: Times,
}

impl From<&IntervalCounts> for Totals {
    fn from(counts: &IntervalCounts) -> Self {
        Self {
            seconds: finite(counts.seconds),
            busy_threads: finite(counts.busy_threads),
            reachable_threads: counts.reachable_threads as f64,
            submitted: counts.submitted as f64,
            completed: counts.completed as f64,
            failed: counts.failed.unwrap_or(0) as f64,
            panicked: counts.panicked as f64,
            lacks_failures: counts.failed.is_none(),
            rejected: counts.rejected as f64,
            expired: counts.expired as f64,
            run_timeouts: counts.run_timeouts as f64,
            wait: Times::from(&counts.wait),
            run: Times::from(&counts.run),
        }
    }
}

impl Totals {
    /// Adds what the pool did on another instance.
    pub fn add(&mut self, more: &Self) {
        self.busy_threads = finite(self.busy_threads + more.busy_threads);
        self.reachable_threads = finite(self.reachable_threads + more.reachable_threads);
        self.count(more, 1.0);
    }

    /// These totals together with those of the time just before, on the same instance.
    pub fn with_earlier(&self, earlier: &Self) -> Self {
        self.over_time(earlier, 1.0)
    }

    /// These totals without their beginning.
    pub fn without_earlier(&self, earlier: &Self) -> Self {
        self.over_time(earlier, -1.0)
    }

    fn over_time(&self, earlier: &Self, sign: f64) -> Self {
        let mut totals = self.clone();
        totals.count(earlier, sign);
        let busy = self.busy_threads * self.seconds + sign * earlier.busy_threads * earlier.seconds;
        if totals.seconds > 0.0 {
            totals.busy_threads = finite(busy / totals.seconds);
        }
        totals
    }

    /// Adds the other's counts if the sign is 1, and subtracts them if it is -1.
    fn count(&mut self, other: &Self, sign: f64) {
        for (ours, theirs) in [
            (&mut self.seconds, other.seconds),
            (&mut self.submitted, other.submitted),
            (&mut self.completed, other.completed),
            (&mut self.failed, other.failed),
            (&mut self.panicked, other.panicked),
            (&mut self.rejected, other.rejected),
            (&mut self.expired, other.expired),
            (&mut self.run_timeouts, other.run_timeouts),
        ] {
            *ours = finite(*ours + sign * theirs);
        }
        self.lacks_failures |= other.lacks_failures;
        self.wait.count(&other.wait, sign);
        self.run.count(&other.run, sign);
    }
}

/// JSON has no infinity, and no figure is negative.
fn finite(figure: f64) -> f64 {
    figure.clamp(0.0, 1e30)
}

/// The share of the submitted tasks that `tasks` are, from 0 to 1.
pub fn share(tasks: f64, submitted: f64) -> f64 {
    (tasks / submitted.max(1.0)).clamp(0.0, 1.0)
}

/// A histogram of durations, from its first bucket that is not empty to its last.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "StoredTimes")]
pub struct Times {
    /// In seconds.
    sum: f64,
    first: u8,
    counts: Box<[u32]>,
}

#[derive(Deserialize)]
struct StoredTimes {
    sum: f64,
    #[serde(default)]
    first: u8,
    counts: Option<Box<[u32]>>,
    /// The first release stored the buckets as a report has them.
    #[serde(default)]
    buckets: Vec<(u8, u64)>,
}

impl From<StoredTimes> for Times {
    fn from(
        StoredTimes {
            sum,
            first,
            counts,
            buckets,
        }: StoredTimes,
    ) -> Self {
        match counts {
            Some(counts) => Self { sum, first, counts },
            None => Self::from(&report::Times { sum, buckets }),
        }
    }
}

impl From<&report::Times> for Times {
    fn from(report::Times { sum, buckets }: &report::Times) -> Self {
        let numbers = buckets.iter().map(|(number, _)| *number);
        let first = numbers.clone().min().unwrap_or(0);
        let length = numbers
            .max()
            .map_or(0, |last| usize::from(last - first) + 1);
        let mut counts = vec![0_u32; length].into_boxed_slice();
        for (number, count) in buckets {
            let total = &mut counts[usize::from(number - first)];
            *total = total.saturating_add(u32::try_from(*count).unwrap_or(u32::MAX));
        }
        let sum = finite(*sum);
        Self { sum, first, counts }
    }
}

impl Times {
    fn count(&mut self, other: &Self, sign: f64) {
        if other.counts.is_empty() {
            return;
        }
        // A sum over a long time is halved before it can overflow, which keeps its shape.
        if sign > 0.0 && self.counts.iter().max() > Some(&(u32::MAX / 2)) {
            self.counts.iter_mut().for_each(|it| *it = it.div_ceil(2));
            self.sum /= 2.0;
        }
        self.sum = finite(self.sum + sign * other.sum);
        self.widen_to(other);
        let ours = &mut self.counts[usize::from(other.first - self.first)..];
        for (ours, theirs) in ours.iter_mut().zip(&other.counts) {
            *ours = match sign > 0.0 {
                true => ours.saturating_add(*theirs),
                false => ours.saturating_sub(*theirs),
            };
        }
    }

    fn widen_to(&mut self, other: &Self) {
        if self.counts.is_empty() {
            self.first = other.first;
        }
        let end = |it: &Self| usize::from(it.first) + it.counts.len();
        let first = self.first.min(other.first);
        let length = end(self).max(end(other)) - usize::from(first);
        if length > self.counts.len() {
            let mut counts = vec![0; length].into_boxed_slice();
            counts[usize::from(self.first - first)..][..self.counts.len()]
                .copy_from_slice(&self.counts);
            (self.first, self.counts) = (first, counts);
        }
    }

    fn histogram(&self) -> Histogram {
        livepool::for_console::histogram(
            (self.first..=u8::MAX).zip(self.counts.iter().map(|it| u64::from(*it))),
        )
    }

    /// The 95th percentile in seconds, unless the histogram is empty.
    pub fn p95(&self) -> Option<f64> {
        Some(self.histogram().quantile(0.95)?.as_secs_f64())
    }

    pub fn mean(&self) -> Option<f64> {
        let count: f64 = self.counts.iter().map(|it| f64::from(*it)).sum();
        (count > 0.0).then(|| self.sum / count)
    }

    /// Returns `None` if the histogram is empty.
    pub fn latency(&self) -> Option<Latency> {
        let histogram = self.histogram();
        let seconds = |fraction| Some(histogram.quantile(fraction)?.as_secs_f64());
        Some(Latency {
            mean: (self.mean()? * 1e9).round() / 1e9,
            p50: seconds(0.5)?,
            p95: seconds(0.95)?,
            p99: seconds(0.99)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_of_more_tasks_than_a_bucket_holds_keeps_its_percentiles() {
        let buckets = vec![(60, 960_000_000), (100, 40_000_000)];
        let (one, mut all) = (
            Times::from(&report::Times { sum: 1e6, buckets }),
            Times::default(),
        );
        (0..1000).for_each(|_| all.count(&one, 1.0));
        let figures = |it: &Times| it.latency().map(|it| [it.mean, it.p95, it.p99]);
        assert_eq!(figures(&all), figures(&one));
    }
}
