//! Histograms of durations, with four buckets to each doubling.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::sync::Nanos;

/// The last bucket starts near four hours, and takes everything longer.
const BUCKETS: usize = 172;

#[inline]
fn bucket_of(time: Nanos) -> usize {
    let dropped_bits = (time | 4).ilog2() - 2;
    (dropped_bits as usize * 4 + (time >> dropped_bits) as usize).min(BUCKETS - 1)
}

fn start_of(bucket: usize) -> Nanos {
    let dropped_bits = (bucket / 4).saturating_sub(1);
    ((bucket - dropped_bits * 4) as Nanos) << dropped_bits
}

/// A distribution of durations over a pool's lifetime.
///
/// Every task is timed up to about a million tasks a second. Above that, short tasks are timed in
/// batches: the count stays exact, and the distribution is an estimate.
///
/// ```
/// # let pool = livepool::Pool::builder("query").build()?;
/// if let Some(p99) = pool.stats().wait_time.quantile(0.99) {
///     println!("One task in a hundred waits for over {p99:?}");
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Histogram {
    counts: Box<[u64; BUCKETS]>,
    sum: Duration,
}

impl Histogram {
    /// How many durations it holds.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// Their sum.
    pub fn sum(&self) -> Duration {
        self.sum
    }

    /// The duration that the given fraction of tasks did not exceed, to within 12.5%: 0.5 is the
    /// median and 1.0 the longest. A fraction outside 0 to 1 counts as the nearer end, so the p99 is
    /// 0.99 and not 99. `None` if the histogram is empty.
    pub fn quantile(&self, fraction: f64) -> Option<Duration> {
        let count = self.count();
        let rank = ((fraction * count as f64).ceil() as u64).min(count).max(1);
        let mut seen = 0;
        let bucket = self.counts.iter().position(|count| {
            seen += count;
            seen >= rank
        })?;
        let middle = start_of(bucket).midpoint(start_of(bucket + 1));
        Some(Duration::from_nanos(middle))
    }
}

#[cfg(feature = "config")]
impl Histogram {
    /// The durations that were added after `earlier` was taken.
    pub(crate) fn since(&self, earlier: &Self) -> Self {
        let added = |bucket: usize| self.counts[bucket].saturating_sub(earlier.counts[bucket]);
        Self {
            counts: Box::new(std::array::from_fn(added)),
            sum: self.sum.saturating_sub(earlier.sum),
        }
    }

    /// How many durations are certainly at least `limit`. That is exact for a power of two
    /// nanoseconds, and otherwise leaves out some that are up to a quarter longer.
    #[allow(dead_code, reason = "alerts and exporters are features")]
    pub(crate) fn count_from(&self, limit: Nanos) -> u64 {
        let first = bucket_of(limit) + usize::from(start_of(bucket_of(limit)) < limit);
        self.counts[first..].iter().sum()
    }
}

#[cfg(feature = "console")]
impl Histogram {
    /// Each bucket that is not empty, by number. Consoles add them up, so the numbers never change.
    pub(crate) fn buckets(&self) -> Vec<(u8, u64)> {
        let numbered = (0..).zip(self.counts.iter().copied());
        numbered.filter(|(_, count)| *count > 0).collect()
    }

    #[cfg(feature = "__console_server")]
    pub(crate) fn of_buckets(buckets: impl IntoIterator<Item = (u8, u64)>) -> Self {
        let mut histogram = Self::default();
        for (bucket, count) in buckets {
            let total = &mut histogram.counts[usize::from(bucket).min(BUCKETS - 1)];
            // So that the counts can be summed, whatever was reported.
            *total = total.saturating_add(count).min(u64::MAX / BUCKETS as u64);
        }
        histogram
    }
}

impl Default for Histogram {
    fn default() -> Self {
        Self {
            counts: Box::new([0; BUCKETS]),
            sum: Duration::ZERO,
        }
    }
}

impl fmt::Debug for Histogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Histogram")
            .field("count", &self.count())
            .field("p50", &self.quantile(0.5))
            .field("p99", &self.quantile(0.99))
            .finish()
    }
}

/// A number that one thread adds to and any may read, so that adding needs no locked instruction.
#[derive(Default)]
pub(super) struct Counter(AtomicU64);

impl Counter {
    #[inline(always)]
    pub(super) fn add(&self, amount: u64) {
        let total = self.0.load(Ordering::Relaxed).wrapping_add(amount);
        self.0.store(total, Ordering::Release);
    }

    pub(super) fn get(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }
}

/// A histogram that one thread at a time writes.
pub(crate) struct LiveHistogram {
    counts: [Counter; BUCKETS],
    // Two sums, because a backlog of a million tasks waits 2^64 ns in all within hours.
    short_nanos: Counter,
    long_micros: Counter,
}

impl LiveHistogram {
    #[inline]
    pub(crate) fn record(&self, time: Nanos, tasks: u64) {
        self.counts[bucket_of(time)].add(tasks);
        if time < 1_000_000 {
            self.short_nanos.add(time * tasks);
        } else {
            self.long_micros.add(time.div_ceil(1000) * tasks);
        }
    }

    pub(crate) fn sum(&self) -> Duration {
        Duration::from_nanos(self.short_nanos.get()) + Duration::from_micros(self.long_micros.get())
    }

    pub(crate) fn add_to(&self, total: &mut Histogram) {
        for (total, count) in total.counts.iter_mut().zip(&self.counts) {
            *total += count.get();
        }
        total.sum += self.sum();
    }
}

impl Default for LiveHistogram {
    fn default() -> Self {
        Self {
            counts: std::array::from_fn(|_| Counter::default()),
            short_nanos: Counter::default(),
            long_micros: Counter::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn histogram_of(times: impl IntoIterator<Item = Nanos>) -> Histogram {
        let live = LiveHistogram::default();
        times.into_iter().for_each(|time| live.record(time, 1));
        let mut histogram = Histogram::default();
        live.add_to(&mut histogram);
        histogram
    }

    #[test]
    fn buckets_cover_every_duration_without_gaps() {
        for bucket in 0..BUCKETS {
            assert_eq!(bucket_of(start_of(bucket)), bucket);
            assert_eq!(bucket_of(start_of(bucket + 1) - 1), bucket);
        }
        assert_eq!(bucket_of(Nanos::MAX), BUCKETS - 1);
    }

    #[test]
    fn quantiles_are_within_an_eighth() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut times: Vec<Nanos> = (0..1000).map(|n| random.u64(8..16 << (n % 38))).collect();
        let histogram = histogram_of(times.iter().copied());
        times.sort_unstable();
        for (fraction, index) in [(0.0, 0), (0.5, 499), (0.99, 989), (1.0, 999)] {
            let estimate = histogram.quantile(fraction).unwrap().as_nanos() as Nanos;
            assert!(
                estimate.abs_diff(times[index]) <= times[index] / 8,
                "{fraction}"
            );
        }
    }

    #[test]
    fn an_empty_histogram_has_no_quantile() {
        assert_eq!(Histogram::default().quantile(0.5), None);
    }

    #[test]
    fn the_sum_outgrows_64_bits_of_nanoseconds() {
        let year = 365 * 24 * 3600;
        let histogram = histogram_of([year * 1_000_000_000; 1000]);
        assert_eq!(histogram.sum(), Duration::from_secs(1000 * year));
    }
}
