//! How a worker counts and times its tasks.
//!
//! A *batch* is the tasks between two readings of the clock, where one batch's end is the next
//! one's start. It is a single task, except in a flood of short ones.

use std::cell::Cell;
use std::sync::Arc;

use super::stamp::TICK_EVERY;
use super::workers::WorkerStats;
use super::{Activity, Stamp, Stamper};
use crate::sync::{Nanos, now, tick};
use crate::task::{Ending, Site, current};

/// After a task longer than this, the next one is timed by itself.
const SHORT: Nanos = 1_500;
const LONGEST_BATCH: u64 = 16 * TICK_EVERY;
/// A batch that runs this much longer than expected is taken to hide one slow task.
const OUTLIER: Nanos = 10_000;

/// What the polls of one future add up to so far.
#[derive(Clone, Copy, Default)]
pub(crate) struct Polls {
    waited: Nanos,
    ran: Nanos,
    has_failed: bool,
}

pub(crate) struct Recorder {
    counters: Arc<WorkerStats>,
    /// When the batch began; `None` if the worker has waited since it last read the clock.
    began: Cell<Option<Nanos>>,
    tasks_in_batch: Cell<u64>,
    /// When the batch's latest tasks arrived. The waits of so many before them have been recorded.
    arrival: Cell<Nanos>,
    waits_booked: Cell<u64>,
    last_run_time: Cell<Nanos>,
    tick: Cell<u32>,
    /// Those of the future whose poll is ending.
    polls: Cell<Polls>,
}

impl Recorder {
    pub(crate) fn new(counters: Arc<WorkerStats>) -> Self {
        Self {
            counters,
            began: Cell::new(None),
            tasks_in_batch: Cell::new(0),
            arrival: Cell::new(0),
            waits_booked: Cell::new(0),
            last_run_time: Cell::new(Nanos::MAX),
            tick: Cell::new(0),
            polls: Cell::default(),
        }
    }

    pub(crate) fn activity(&self) -> &Activity {
        &self.counters.activity
    }

    #[inline(always)]
    pub(crate) fn task_starts(&self, stamp: Stamp, site: Site, stamper: &Stamper) {
        self.activity().set_site(site);
        if self.tasks_in_batch.get() == 0 || stamp.is_exact() {
            self.start_batch(stamp, stamper);
        } else if stamp.time() != self.arrival.get() {
            self.book_waits();
            self.arrival.set(stamp.time());
        }
    }

    /// The last reading of the clock.
    #[inline(always)]
    pub(crate) fn time(&self) -> Nanos {
        self.began.get().unwrap_or_else(now)
    }

    /// Counts a task that has simply ended, if it is in the middle of a batch and needs no clock at
    /// all. Otherwise it returns false, and leaves that to [`task_ended`](Self::task_ended).
    #[inline(always)]
    pub(crate) fn count_untimed(&self, stamp: Stamp) -> bool {
        let tasks = self.tasks_in_batch.get() + 1;
        let is_untimed = !stamp.is_exact()
            && !tasks.is_multiple_of(TICK_EVERY)
            && self.was_short()
            && !current::has_failed();
        if is_untimed {
            self.tasks_in_batch.set(tasks);
            self.counters.completed.add(1);
        }
        is_untimed
    }

    /// Counts a task. If it is the last of its batch, returns when the batch began and ended. If
    /// the pool `has_timeout`, any task that outlasts a tick of the coarse clock ends its batch.
    #[inline(always)]
    pub(crate) fn task_ended(
        &self,
        stamp: Stamp,
        ending: Ending<'_>,
        has_timeout: bool,
        stamper: &Stamper,
    ) -> Option<(Stamp, Nanos)> {
        if ending.is_poll() {
            return self.poll_ended(ending);
        }
        self.count(ending, current::take_failure());
        let tasks = self.tasks_in_batch.get() + 1;
        self.tasks_in_batch.set(tasks);
        let ends_batch = ending.is_awaited()
            || stamp.is_exact()
            || tasks == LONGEST_BATCH
            || !self.was_short()
            || ((has_timeout || tasks.is_multiple_of(TICK_EVERY)) && self.has_ticked());
        if !ends_batch {
            return None;
        }
        let began = self.activity().began();
        // A task that waited for room has an exact stamp, and so is alone in its batch.
        let called = self.arrival.get().saturating_sub(ending.waited_for_room());
        self.arrival.set(called);
        self.end_batch(stamper);
        let ended = self.time();
        if ending.is_awaited() {
            // Publishing the result may take a system call, which is no task's run time.
            self.began.set(None);
        }
        Some((began?, ended))
    }

    /// Records a task that began at `began`, inside another task on this worker.
    pub(crate) fn nested_task_ended(&self, stamp: Stamp, began: Nanos, ending: Ending<'_>) {
        self.book_one(stamp.time(), began, now(), ending);
    }

    /// Has the poll that ends during `report` added to these.
    pub(crate) fn with_polls(&self, polls: &mut Polls, report: impl FnOnce()) {
        let outer = self.polls.replace(*polls);
        report();
        *polls = self.polls.replace(outer);
    }

    /// A poll has an exact stamp, and so is alone in its batch.
    #[inline(never)]
    fn poll_ended(&self, ending: Ending<'_>) -> Option<(Stamp, Nanos)> {
        let (stamp, ended) = (self.activity().began(), now());
        self.activity().set_began(None);
        let began = self.began.take().unwrap_or(ended);
        self.book_one(self.arrival.get(), began, ended, ending);
        Some((stamp?, ended))
    }

    /// Records a task or a poll that was timed by itself. A future is counted at its last poll.
    fn book_one(&self, arrived: Nanos, began: Nanos, ended: Nanos, ending: Ending<'_>) {
        let mut waited = began.saturating_sub(arrived) + ending.waited_for_room();
        let mut ran = ended.saturating_sub(began);
        let mut has_failed = current::take_failure();
        self.counters.busy.add(ran);
        if ending.is_poll() {
            let earlier = self.polls.get();
            (waited, ran) = (waited + earlier.waited, ran + earlier.ran);
            has_failed |= earlier.has_failed;
            self.polls.set(Polls {
                waited,
                ran,
                has_failed,
            });
        }
        if !ending.is_pending() {
            self.count(ending, has_failed);
            self.counters.wait_time.record(waited, 1);
            self.counters.run_time.record(ran, 1);
        }
    }

    /// Whether the last few tasks were short ones from a flood, with no result to publish.
    pub(crate) fn is_in_flood(&self) -> bool {
        self.tasks_in_batch.get() > 0
    }

    pub(crate) fn was_short(&self) -> bool {
        self.last_run_time.get() <= SHORT
    }

    /// Records the batch so far, because the worker is about to do something other than a task.
    pub(crate) fn pause(&self, stamper: &Stamper) {
        self.end_batch(stamper);
        self.began.set(None);
    }

    /// Ends a pause: a task that starts straight away counts from now.
    pub(crate) fn resume(&self) {
        self.began.set(Some(now()));
    }

    /// Whether the coarse clock has moved, which reveals a slow task in the middle of a batch.
    #[inline(always)]
    fn has_ticked(&self) -> bool {
        let tick = tick();
        self.tick.replace(tick) != tick
    }

    #[inline(always)]
    fn count(&self, ending: Ending<'_>, has_failed: bool) {
        self.counters.completed.add(1);
        if ending.panic.is_some() {
            self.counters.panicked.add(1);
        } else if has_failed {
            self.counters.failed.add(1);
        }
    }

    #[inline(never)]
    fn start_batch(&self, stamp: Stamp, stamper: &Stamper) {
        self.end_batch(stamper);
        // Other user code, such as a hook, runs only between batches. Its failure is not this task's.
        current::take_failure();
        let began = self.time();
        self.began.set(Some(began));
        self.activity().set_began(Some(stamp.moved_to(began)));
        self.arrival.set(stamp.time());
    }

    #[inline(never)]
    fn end_batch(&self, stamper: &Stamper) {
        self.activity().set_began(None);
        if self.tasks_in_batch.get() > 0 {
            self.book_batch(now());
            stamper.note_tasks_are_short(self.was_short());
        }
    }

    /// Tasks with options do not start in order of arrival, so one batch can have very different waits.
    #[inline(never)]
    fn book_waits(&self) {
        let tasks = self.tasks_in_batch.get();
        let waited = self
            .began
            .get()
            .map_or(0, |it| it.saturating_sub(self.arrival.get()));
        (self.counters.wait_time).record(waited, tasks - self.waits_booked.replace(tasks));
    }

    fn book_batch(&self, ended: Nanos) {
        self.book_waits();
        self.waits_booked.set(0);
        let tasks = self.tasks_in_batch.replace(0);
        let began = self.began.replace(Some(ended)).unwrap_or(ended);
        let took = ended.saturating_sub(began);
        self.counters.busy.add(took);

        let usual = self.last_run_time.get().min(SHORT);
        let (run_time, tasks) = if tasks == 1 {
            (took, 1)
        } else if took > 2 * usual * tasks + OUTLIER {
            self.counters.run_time.record(usual, tasks - 1);
            (took - usual * (tasks - 1), 1)
        } else {
            (took / tasks, tasks)
        };
        self.counters.run_time.record(run_time, tasks);
        self.last_run_time.set(run_time);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::stats::{Stats, WorkerSet};

    /// Books 50 tasks that follow one of 100 ns and together take `took`.
    fn batch_of_50(took: Nanos) -> Stats {
        let worker_set = WorkerSet::default();
        let recorder = Recorder::new(worker_set.join(0, String::new()));
        recorder.last_run_time.set(100);
        recorder.began.set(Some(0));
        recorder.tasks_in_batch.set(50);
        recorder.book_batch(took);
        worker_set.total()
    }

    #[test]
    fn an_even_batch_is_shared_among_its_tasks() {
        let run_time = batch_of_50(50 * 104).run_time;
        assert_eq!(run_time.count(), 50);
        assert_eq!(run_time.quantile(1.0), Some(Duration::from_nanos(104)));
    }

    #[test]
    fn slow_tasks_after_a_flood_are_soon_timed_one_by_one() {
        let (worker_set, stamper) = (WorkerSet::default(), Stamper::default());
        let recorder = Recorder::new(worker_set.join(0, String::new()));
        recorder.last_run_time.set(100);
        recorder.has_ticked();
        let shared = Stamp::new(now(), 0);
        for ended in 1..=TICK_EVERY + 2 {
            recorder.task_starts(shared, std::panic::Location::caller(), &stamper);
            let began = tick();
            while tick() == began {}
            recorder.task_ended(shared, Ending::new(None, false), false, &stamper);
            let timed = if ended < TICK_EVERY { 0 } else { ended };
            assert_eq!(worker_set.total().run_time.count(), timed);
        }
    }

    #[test]
    fn a_slow_task_shows_through_a_batch() {
        let stats = batch_of_50(50_000_000);
        assert_eq!((stats.run_time.count(), stats.wait_time.count()), (50, 50));
        assert!(stats.run_time.quantile(0.98) < Some(Duration::from_nanos(120)));
        assert!(stats.run_time.quantile(1.0) > Some(Duration::from_millis(43)));
    }
}
