//! What the controller is told.

/// The controller needs the ages of no more running tasks than this, if they are a fair sample.
pub(crate) const AGES_SAMPLED: usize = 128;

/// A pool at one moment. Its counters are totals since the pool's start.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reading {
    /// The time of day, on which all pools agree.
    pub(crate) time: f64,
    pub(crate) completed: u64,
    /// Those of the completed tasks that failed or panicked.
    pub(crate) failed: u64,
    /// The tasks that were rejected or expired.
    pub(crate) lost: u64,
    /// The total run time of completed tasks.
    pub(crate) run_time: f64,
    /// The total run time of completed and running tasks.
    pub(crate) busy_time: f64,
    /// The time that a sample of the busy threads has spent on a CPU.
    pub(crate) on_cpu: f64,
    /// The time that they have spent asleep. A wait for a CPU counts as neither.
    pub(crate) asleep: f64,
    pub(crate) threads: usize,
    pub(crate) running: usize,
    /// Running tasks that have submitted to their own pool.
    pub(crate) parents: usize,
    /// Tasks that wait only for a thread.
    pub(crate) waiting: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub(crate) core: usize,
    pub(crate) max: usize,
    /// `None` for a limit, whose permits take no CPU and cost nothing while they are idle.
    pub(crate) cpus: Option<usize>,
    pub(crate) target_run_time: Option<f64>,
}

impl Bounds {
    /// The limit stays at two or more if it may, so that one long task does not hold up the next.
    pub(super) fn clamp(self, limit: usize) -> usize {
        limit.max(self.core).max(2).min(self.max)
    }
}
