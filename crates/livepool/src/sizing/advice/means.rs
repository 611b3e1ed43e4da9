//! The samples that the advisor reads, and their averages.

use std::time::Duration;

pub(super) const LEAST_SECONDS: usize = 3;
pub(super) const LEAST_TASKS: f64 = 20.0;

/// One second's sample of a pool. Its counts of tasks are rates.
pub(crate) struct Second {
    pub(crate) submitted: f64,
    pub(crate) completed: f64,
    /// Those of the completed tasks that reported a failure.
    pub(crate) failed: f64,
    pub(crate) rejected: f64,
    pub(crate) expired: f64,
    pub(crate) busy: f64,
    /// The capacity that there was: a pool's threads, or the size of anything else.
    pub(crate) threads: f64,
    /// How much of it the mean task held.
    pub(crate) weight: f64,
    pub(crate) queued: f64,
    /// Submitters that wait for room.
    pub(crate) waiting: f64,
    /// The mean run time, in seconds.
    pub(crate) run_time: f64,
    /// The p99 of the run time.
    pub(crate) slowest: Duration,
    pub(crate) cpu_share: Option<f64>,
}

/// Averages the figures of some samples.
#[derive(Clone, Copy)]
pub(super) struct Means<'a>(pub(super) &'a [&'a Second]);

impl Means<'_> {
    pub(super) fn of(self, value: fn(&Second) -> f64) -> f64 {
        self.0.iter().map(|it| value(it)).sum::<f64>() / self.0.len() as f64
    }

    pub(super) fn busy(self) -> f64 {
        self.of(|it| it.busy)
    }

    pub(super) fn throughput(self) -> f64 {
        self.of(|it| it.completed)
    }

    pub(super) fn tasks(self) -> f64 {
        self.throughput() * self.0.len() as f64
    }

    pub(super) fn run_time(self) -> f64 {
        self.of(|it| it.run_time * it.completed) / self.throughput()
    }

    /// Returns the share of the completed tasks that reported a failure.
    pub(super) fn failing(self) -> f64 {
        self.of(|it| it.failed) / self.throughput()
    }

    pub(super) fn is_enough(self) -> bool {
        self.0.len() >= LEAST_SECONDS && self.tasks() >= LEAST_TASKS
    }

    pub(super) fn weight(self) -> f64 {
        (self.of(|it| it.weight * it.completed) / self.throughput()).max(1.0)
    }

    /// Returns the mean number of tasks that are in the queue or waiting for room in it.
    pub(super) fn backlog(self) -> f64 {
        self.of(|it| it.queued + it.waiting)
    }

    /// A submitter that waits only now and then does not count.
    pub(super) fn keeps_submitters_waiting(self) -> bool {
        self.of(|it| it.waiting) > 0.5
    }

    /// Leaves out the calm before an overload, which would make the overload look smaller.
    pub(super) fn since_saturated(self) -> Self {
        let onset = self.0.chunks(1).position(|it| Means(it).is_saturated());
        let since = Self(&self.0[onset.unwrap_or(0)..]);
        if since.throughput() > 0.0 {
            since
        } else {
            self
        }
    }

    /// A queue counts as saturation only if threads are busy, since tasks may wait for a delay or a key.
    pub(super) fn is_saturated(self) -> bool {
        let is_queueing =
            self.of(|it| it.queued) >= f64::max(1.0, 0.5 * self.busy() / self.weight());
        let is_losing = self.of(|it| it.rejected + it.expired) > 0.0;
        is_losing
            || self.keeps_submitters_waiting()
            || is_queueing && self.busy() >= 0.85 * self.of(|it| it.threads)
    }
}
