//! How a worker counts and times its tasks.
//!
//! A *stretch* is the tasks between two readings of the clock, where one stretch's end is the next
//! one's start. It is a single task, except in a flood of short ones.

use std::cell::Cell;
use std::sync::Arc;

use super::roster::Tally;
use super::stamp::TICK_EVERY;
use super::{Activity, Stamp, Stamper};
use crate::sync::{Nanos, now, tick};
use crate::task::{Ending, Site};

/// After a task longer than this, the next one is timed by itself.
const SHORT: Nanos = 1_500;
const LONGEST_STRETCH: u64 = 64;
/// A stretch that runs this much longer than expected is taken to hide one slow task.
const OUTLIER: Nanos = 10_000;

pub(crate) struct Recorder {
    tally: Arc<Tally>,
    /// When the stretch began; `None` if the worker has waited since it last read the clock.
    began: Cell<Option<Nanos>>,
    tasks_in_stretch: Cell<u64>,
    first_arrival: Cell<Nanos>,
    last_run_time: Cell<Nanos>,
    tick: Cell<u32>,
}

impl Recorder {
    pub(crate) fn new(tally: Arc<Tally>) -> Self {
        Self {
            tally,
            began: Cell::new(None),
            tasks_in_stretch: Cell::new(0),
            first_arrival: Cell::new(0),
            last_run_time: Cell::new(Nanos::MAX),
            tick: Cell::new(0),
        }
    }

    pub(crate) fn activity(&self) -> &Activity {
        &self.tally.activity
    }

    #[inline(always)]
    pub(crate) fn task_starts(&self, stamp: Stamp, site: Site, stamper: &Stamper) {
        self.activity().set_site(site);
        if self.tasks_in_stretch.get() == 0 || stamp.is_exact() {
            self.start_stretch(stamp, stamper);
        }
    }

    /// The last reading of the clock.
    #[inline(always)]
    pub(crate) fn time(&self) -> Nanos {
        self.began.get().unwrap_or_else(now)
    }

    /// If that ends a stretch, returns when it began and ended. With `vigilant`, every task that
    /// takes longer than a tick does.
    #[inline(always)]
    pub(crate) fn task_ended(
        &self,
        stamp: Stamp,
        ending: Ending<'_>,
        vigilant: bool,
        stamper: &Stamper,
    ) -> Option<(Stamp, Nanos)> {
        self.count(ending);
        let tasks = self.tasks_in_stretch.get() + 1;
        self.tasks_in_stretch.set(tasks);
        let ends_stretch = ending.awaited
            || stamp.is_exact()
            || tasks == LONGEST_STRETCH
            || !self.was_short()
            || ((vigilant || tasks.is_multiple_of(TICK_EVERY)) && self.has_ticked());
        if !ends_stretch {
            return None;
        }
        let began = self.activity().began();
        // A task that waited for room has an exact stamp, and so is alone in its stretch.
        let called = self
            .first_arrival
            .get()
            .saturating_sub(ending.waited_for_room);
        self.first_arrival.set(called);
        self.end_stretch(stamper);
        let ended = self.time();
        if ending.awaited {
            // Publishing the result may take a system call, which is no task's run time.
            self.began.set(None);
        }
        Some((began?, ended))
    }

    /// Records a task that began at `began`, inside another task on this worker.
    pub(crate) fn nested_task_ended(&self, stamp: Stamp, began: Nanos, ending: Ending<'_>) {
        self.count(ending);
        let waited = began.saturating_sub(stamp.time()) + ending.waited_for_room;
        self.tally.wait_time.record(waited, 1);
        self.tally.run_time.record(now().saturating_sub(began), 1);
    }

    /// Whether the last few tasks were short ones from a flood, with no result to publish.
    pub(crate) fn is_in_flood(&self) -> bool {
        self.tasks_in_stretch.get() > 0
    }

    pub(crate) fn was_short(&self) -> bool {
        self.last_run_time.get() <= SHORT
    }

    /// Books what is outstanding, because the worker is about to do something other than a task.
    pub(crate) fn pause(&self, stamper: &Stamper) {
        self.end_stretch(stamper);
        self.began.set(None);
    }

    /// Ends a pause: a task that starts straight away counts from now.
    pub(crate) fn resume(&self) {
        self.began.set(Some(now()));
    }

    /// Notices slow tasks in the middle of a stretch.
    #[inline(always)]
    fn has_ticked(&self) -> bool {
        let tick = tick();
        self.tick.replace(tick) != tick
    }

    #[inline(always)]
    fn count(&self, ending: Ending<'_>) {
        self.tally.completed.add(1);
        if ending.panic.is_some() {
            self.tally.panicked.add(1);
        }
    }

    #[inline(never)]
    fn start_stretch(&self, stamp: Stamp, stamper: &Stamper) {
        self.end_stretch(stamper);
        let began = self.time();
        self.began.set(Some(began));
        self.activity().set_began(Some(stamp.moved_to(began)));
        self.first_arrival.set(stamp.time());
    }

    #[inline(never)]
    fn end_stretch(&self, stamper: &Stamper) {
        self.activity().set_began(None);
        if self.tasks_in_stretch.get() > 0 {
            self.book_stretch(now());
            stamper.note_tasks_are_short(self.was_short());
        }
    }

    fn book_stretch(&self, ended: Nanos) {
        let tasks = self.tasks_in_stretch.replace(0);
        let began = self.began.replace(Some(ended)).unwrap_or(ended);
        let took = ended.saturating_sub(began);
        let waited = began.saturating_sub(self.first_arrival.get());
        self.tally.wait_time.record(waited, tasks);

        let usual = self.last_run_time.get().min(SHORT);
        let (run_time, tasks) = if tasks == 1 {
            (took, 1)
        } else if took > 2 * usual * tasks + OUTLIER {
            self.tally.run_time.record(usual, tasks - 1);
            (took - usual * (tasks - 1), 1)
        } else {
            (took / tasks, tasks)
        };
        self.tally.run_time.record(run_time, tasks);
        self.last_run_time.set(run_time);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::stats::{Roster, Stats};

    /// Books 50 tasks that follow one of 100 ns and together take `took`.
    fn stretch_of_50(took: Nanos) -> Stats {
        let roster = Roster::default();
        let recorder = Recorder::new(roster.join(0, String::new()));
        recorder.last_run_time.set(100);
        recorder.began.set(Some(0));
        recorder.tasks_in_stretch.set(50);
        recorder.book_stretch(took);
        roster.total()
    }

    #[test]
    fn an_even_stretch_is_shared_among_its_tasks() {
        let run_time = stretch_of_50(50 * 104).run_time;
        assert_eq!(run_time.count(), 50);
        assert_eq!(run_time.quantile(1.0), Some(Duration::from_nanos(104)));
    }

    #[test]
    fn slow_tasks_after_a_flood_are_soon_timed_one_by_one() {
        let (roster, stamper) = (Roster::default(), Stamper::default());
        let recorder = Recorder::new(roster.join(0, String::new()));
        recorder.last_run_time.set(100);
        recorder.has_ticked();
        let shared = Stamp::new(now(), 0);
        for ended in 1..=TICK_EVERY + 2 {
            recorder.task_starts(shared, std::panic::Location::caller(), &stamper);
            let began = tick();
            while tick() == began {}
            recorder.task_ended(shared, Ending::new(None, false), false, &stamper);
            let timed = if ended < TICK_EVERY { 0 } else { ended };
            assert_eq!(roster.total().run_time.count(), timed);
        }
    }

    #[test]
    fn a_slow_task_shows_through_a_stretch() {
        let stats = stretch_of_50(50_000_000);
        assert_eq!((stats.run_time.count(), stats.wait_time.count()), (50, 50));
        assert!(stats.run_time.quantile(0.98) < Some(Duration::from_nanos(120)));
        assert!(stats.run_time.quantile(1.0) > Some(Duration::from_millis(43)));
    }
}
