//! Measuring a pool at one size.

use crate::stats::Scheduling;

const SHORTEST: f64 = 0.1;
/// Run times are assumed to vary by at least this share of their mean.
const LEAST_VARIATION: f64 = 0.25;

/// A pool at one moment. Times are in seconds, and counters are totals since the pool's start.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reading {
    pub(crate) time: f64,
    pub(crate) submitted: u64,
    pub(crate) completed: u64,
    pub(crate) panicked: u64,
    /// The tasks that were rejected or expired.
    pub(crate) lost: u64,
    /// The total run time of completed tasks.
    pub(crate) run_time: f64,
    /// The total run time of completed and running tasks.
    pub(crate) busy_time: f64,
    pub(crate) scheduling: Scheduling,
    pub(crate) threads: usize,
    /// Running tasks that have submitted to their own pool.
    pub(crate) parents: usize,
    pub(crate) has_idle_thread: bool,
    /// Tasks that wait only for a thread.
    pub(crate) waiting: usize,
    /// True if submitters are being held back, so that arrivals understate the demand.
    pub(crate) is_throttled: bool,
}

/// What the pool did over a window.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub(super) limit: usize,
    pub(super) seconds: f64,
    pub(super) completed: f64,
    /// The mean number of threads with a task.
    pub(super) busy: f64,
    /// The mean run time of the tasks that ended.
    pub(super) run_time: f64,
    /// The share of the tasks that did not panic.
    pub(super) good: f64,
    /// The tasks submitted a second. It is `None` while submitters are held back.
    pub(super) arrival_rate: Option<f64>,
    /// The tasks that were waiting for a thread at the window's end.
    pub(super) waiting: f64,
    /// The share of busy time that threads waited for a CPU.
    pub(super) cpu_wait: f64,
    /// True if tasks waited, or were lost, for want of a thread.
    pub(super) is_saturated: bool,
    pub(super) has_lost: bool,
}

impl Window {
    /// Uses Little's law, which unlike a count does not depend on where the window cuts tasks off.
    pub(super) fn throughput(&self) -> f64 {
        self.busy / self.cost()
    }

    /// Returns the thread time that one successful task takes.
    pub(super) fn cost(&self) -> f64 {
        self.run_time / self.good
    }

    pub(super) fn is_catching_up(&self) -> bool {
        self.arrival_rate
            .is_some_and(|it| it < 0.85 * self.completed / self.seconds)
    }

    /// Whether the tasks have changed, so that this window may be half old and half new.
    pub(super) fn has_shifted_from(&self, before: &Self) -> bool {
        self.limit == before.limit && self.run_time > 1.5 * before.run_time
    }

    /// Whether the tasks themselves have become slower, by more than any crowding explains.
    pub(super) fn has_slower_tasks_than(&self, before: &Self) -> bool {
        let growth = (self.limit as f64 / before.limit as f64).max(1.0);
        self.has_shifted_from(before) || self.run_time > 4.0 * growth.powi(2) * before.run_time
    }

    /// Returns the least relative error of the window's run time.
    pub(super) fn sampling_error(&self) -> f64 {
        LEAST_VARIATION / self.completed.sqrt()
    }
}

/// A window that is being measured.
#[derive(Default)]
pub(super) struct Meter {
    start: Reading,
    /// The window starts after this many tasks have ended, since they began at another size.
    unsettled: u64,
    readings: f64,
    waiting: f64,
    was_throttled: bool,
}

impl Meter {
    pub(super) fn starting(start: &Reading, unsettled: usize) -> Self {
        Self {
            start: *start,
            unsettled: unsettled as u64,
            ..Self::default()
        }
    }

    /// Returns a window once it is long enough, and starts the next. `patience` is how long a pool
    /// with nothing waiting takes to settle.
    pub(super) fn add(&mut self, now: &Reading, limit: usize, patience: f64) -> Option<Window> {
        let start = self.start;
        let (seconds, completed) = (now.time - start.time, now.completed - start.completed);
        if self.unsettled > 0 {
            if completed >= self.unsettled || now.waiting == 0 && seconds >= patience {
                *self = Self::starting(now, 0);
            }
            return None;
        }
        self.readings += 1.0;
        self.waiting += now.waiting as f64;
        self.was_throttled |= now.is_throttled;

        let completed = completed as f64;
        let run_time = ((now.run_time - start.run_time) / completed).max(1e-9);
        let lengths = if completed >= 50.0 { 1.5 } else { 4.0 };
        if completed == 0.0 || seconds < SHORTEST.max(lengths * run_time) {
            return None;
        }
        let busy = ((now.busy_time - start.busy_time) / seconds).clamp(1e-9, limit as f64);
        // In a flood of tiny tasks, much of the threads' time is not in any task.
        let (waiting, all) = (self.waiting / self.readings, limit as f64);
        let is_flooded = run_time < 0.001 && waiting > all && now.threads >= limit;
        let is_queueing = is_flooded || waiting > 0.1 * busy && busy > 0.85 * all;
        let arrival_rate = (now.submitted - start.submitted) as f64 / seconds;
        let window = Window {
            limit,
            seconds,
            completed,
            busy,
            run_time,
            good: (1.0 - (now.panicked - start.panicked) as f64 / completed).max(0.01),
            arrival_rate: (!self.was_throttled).then_some(arrival_rate),
            waiting: now.waiting as f64,
            cpu_wait: now.scheduling.since(start.scheduling).waiting_share(),
            has_lost: now.lost > start.lost,
            is_saturated: is_queueing || now.lost > start.lost && now.threads >= limit,
        };
        *self = Self::starting(now, 0);
        Some(window)
    }
}
