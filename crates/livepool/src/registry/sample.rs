//! What a pool did between two observations.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::member::Observation;
use crate::settings::{Capacity, Growth, Kind};
use crate::stats::{Detail, Histogram, Stats};
use crate::sync::Nanos;

/// The part of an observation that the next is measured from.
#[derive(Clone, Default)]
pub(crate) struct Totals {
    pub(crate) at: Nanos,
    pub(crate) stats: Stats,
    pub(crate) busy: f64,
}

impl Totals {
    pub(crate) fn of(pool: &Observation) -> Self {
        Self {
            at: pool.at,
            stats: pool.stats.clone(),
            busy: pool.busy,
        }
    }
}

impl Observation {
    /// The mean capacity in use since the time `at`, when the total was `busy`.
    pub(crate) fn mean_use_since(&self, at: Nanos, busy: f64) -> f64 {
        let elapsed = self.at.saturating_sub(at).max(1) as f64 / 1e9;
        let mean = (self.busy - busy).max(0.0) / elapsed;
        match self.detail {
            // A task that runs inside another is timed twice, which could give more threads than
            // there were.
            Detail::Threads => mean.min(self.stats.peak_threads as f64),
            // The total goes on from the last reading, which says nothing of the use now.
            Detail::Nothing => 0.0,
            _ => mean,
        }
    }

    /// The most of its capacity that could ever be in use.
    pub(crate) fn reachable_size(&self) -> usize {
        match self.settings.kind() {
            Kind::External => self.stats.limit,
            _ => (self.settings.reachable_size()).min(self.share.unwrap_or(usize::MAX)),
        }
    }

    pub(crate) fn utilisation_of(&self, mean_use: f64) -> f64 {
        (mean_use / self.reachable_size().max(1) as f64).min(1.0)
    }
}

/// One interval of a pool's recent past, from [`Registry::samples`](crate::Registry::samples).
///
/// Sizes are those at the interval's end, and rates are for each second. For a limit or an external
/// pool, read [`in_use`](Self::in_use) and [`limit`](Self::limit): what they do not report is zero here.
///
/// ```
/// # let registry = livepool::Registry::new();
/// let samples = registry.samples("query");
/// let peak = samples.iter().map(|it| it.utilisation()).fold(0.0, f64::max);
/// ```
///
/// Needs the feature `config`.
#[derive(Clone, Copy)]
pub struct Sample {
    // The types are narrow because each pool keeps hundreds of samples.
    unix_millis: u64,
    seconds: f32,
    threads: u16,
    active: u16,
    core_size: u16,
    is_automatic: bool,
    pub(crate) detail: Detail,
    max_size: usize,
    in_use: usize,
    limit: usize,
    /// The share of a CPU that a task needs. Measured only while tasks wait, and otherwise NaN.
    pub(crate) cpu_share: f32,
    queued: u32,
    waiting: u32,
    queue_capacity: u32,
    busy_threads: f32,
    utilisation: f32,
    submitted: f32,
    completed: f32,
    pub(crate) failed: f32,
    rejected: f32,
    expired: f32,
    wait_time: Spread,
    run_time: Spread,
}

/// The mean, p50, p95 and p99, in seconds.
#[derive(Clone, Copy)]
struct Spread([f32; 4]);

/// How long the tasks that ended in an interval waited or ran. Percentiles are within 12.5%.
///
/// Needs the feature `config`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Latency {
    /// The mean.
    pub mean: Duration,
    /// The median.
    pub p50: Duration,
    /// The 95th percentile.
    pub p95: Duration,
    /// The 99th percentile.
    pub p99: Duration,
}

impl Spread {
    fn of(times: &Histogram) -> Self {
        let mean = times.sum().as_secs_f32() / times.count() as f32;
        let at = |fraction| (times.quantile(fraction)).map_or(f32::NAN, |it| it.as_secs_f32());
        Self([mean, at(0.5), at(0.95), at(0.99)])
    }

    fn latency(self) -> Option<Latency> {
        let [mean, p50, p95, p99] = self.0.map(|it| Duration::try_from_secs_f32(it).ok());
        Some(Latency {
            mean: mean?,
            p50: p50?,
            p95: p95?,
            p99: p99?,
        })
    }
}

impl Sample {
    pub(crate) fn between(before: &Totals, pool: &Observation, time: SystemTime) -> Self {
        let (old, new, settings) = (&before.stats, &pool.stats, &pool.settings);
        let seconds = pool.at.saturating_sub(before.at).max(1) as f32 / 1e9;
        let rate =
            |count: fn(&Stats) -> u64| count(new).saturating_sub(count(old)) as f32 / seconds;
        let threads = |count: usize| count.try_into().unwrap_or(u16::MAX);
        let tasks = |count: usize| count.try_into().unwrap_or(u32::MAX);
        let busy_threads = pool.mean_use_since(before.at, before.busy);
        Self {
            unix_millis: (time.duration_since(UNIX_EPOCH)).map_or(0, |it| it.as_millis() as u64),
            seconds,
            threads: threads(new.threads),
            active: threads(new.active),
            core_size: threads(settings.core_size),
            is_automatic: settings.growth == Growth::Auto,
            detail: pool.detail,
            max_size: match settings.kind() {
                Kind::External => new.limit,
                _ => settings.max_size,
            },
            in_use: new.in_use,
            limit: new.limit,
            cpu_share: f32::NAN,
            queued: tasks(new.queued),
            waiting: tasks(new.waiting),
            queue_capacity: tasks(settings.queue_capacity.limit()),
            busy_threads: busy_threads as f32,
            utilisation: pool.utilisation_of(busy_threads) as f32,
            submitted: rate(|it| it.submitted),
            completed: rate(|it| it.completed),
            failed: rate(|it| it.failed),
            rejected: rate(|it| it.rejected),
            expired: rate(|it| it.expired),
            wait_time: Spread::of(&new.wait_time.since(&old.wait_time)),
            run_time: Spread::of(&new.run_time.since(&old.run_time)),
        }
    }

    /// When the interval ended.
    pub fn time(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_millis(self.unix_millis)
    }

    /// How long it was.
    pub fn interval(&self) -> Duration {
        Duration::from_secs_f32(self.seconds)
    }

    /// [`Stats::in_use`]. `None` if an external pool did not report it.
    pub fn in_use(&self) -> Option<usize> {
        self.detail.shows(Detail::Use, self.in_use)
    }

    /// [`Stats::limit`]. `None` if an external pool did not report it.
    pub fn limit(&self) -> Option<usize> {
        self.detail.shows(Detail::Use, self.limit)
    }

    /// Worker threads.
    pub fn threads(&self) -> usize {
        self.threads.into()
    }

    /// Workers that had a task.
    pub fn active(&self) -> usize {
        self.active.into()
    }

    /// The core size in force.
    pub fn core_size(&self) -> usize {
        self.core_size.into()
    }

    /// The maximum size in force.
    pub fn max_size(&self) -> usize {
        self.max_size
    }

    /// The limit that the pool had chosen, if it was automatic.
    pub fn thread_limit(&self) -> Option<usize> {
        self.is_automatic.then_some(self.limit)
    }

    /// Tasks in the queue.
    pub fn queued(&self) -> usize {
        self.queued as usize
    }

    /// Submitters that were waiting for room in the queue.
    pub fn waiting(&self) -> usize {
        self.waiting as usize
    }

    /// The queue's capacity. One of 2³² - 1 or more shows as unbounded.
    pub fn queue_capacity(&self) -> Capacity {
        match self.queue_capacity {
            u32::MAX => Capacity::Unbounded,
            tasks => Capacity::Bounded(tasks as usize),
        }
    }

    /// The mean number of workers that had a task, or the mean of any other capacity in use.
    pub fn busy_threads(&self) -> f64 {
        self.busy_threads.into()
    }

    /// That mean as a fraction of the most threads that the settings let the pool reach.
    pub fn utilisation(&self) -> f64 {
        self.utilisation.into()
    }

    /// The rate of [`Stats::submitted`].
    pub fn submitted_rate(&self) -> f64 {
        self.submitted.into()
    }

    /// The rate of [`Stats::completed`].
    pub fn completed_rate(&self) -> f64 {
        self.completed.into()
    }

    /// The rate of [`Stats::rejected`].
    pub fn rejected_rate(&self) -> f64 {
        self.rejected.into()
    }

    /// The rate of [`Stats::expired`].
    pub fn expired_rate(&self) -> f64 {
        self.expired.into()
    }

    /// How long tasks waited to start, for room and in the queue. `None` if none ended.
    pub fn wait_time(&self) -> Option<Latency> {
        self.wait_time.latency()
    }

    /// How long tasks ran. `None` if none ended.
    pub fn run_time(&self) -> Option<Latency> {
        self.run_time.latency()
    }
}

impl fmt::Debug for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sample")
            .field("interval", &self.interval())
            .field("threads", &self.threads)
            .field("queued", &self.queued)
            .field("waiting", &self.waiting)
            .field("utilisation", &self.utilisation)
            .field("completed_rate", &self.completed)
            .field("rejected_rate", &self.rejected)
            .field("wait_time", &self.wait_time())
            .field("run_time", &self.run_time())
            .finish_non_exhaustive()
    }
}
