//! `Growth::Auto`: the timer's thread feeds the controller, and the pool keeps to its limit.
//!
//! Readings stop once the pool is idle and its limit has come down, and the next task starts them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Guarded, Locked, Shared, context};
use crate::member::State;
use crate::settings::Growth;
use crate::sizing::{Bounds, Controller, READ_EVERY, Reading};
use crate::stats::{Scheduling, SizeMove};
use crate::sync::{Nanos, cpus, now};

const CLOCK_THREADS_EVERY: Nanos = 90_000_000;

/// The part of automatic sizing that is under the pool's lock.
pub(super) struct Sizing {
    /// The controller's limit, before the core and maximum sizes bound it.
    limit: usize,
    pub(super) last_move: Option<SizeMove>,
    /// When the next reading is due.
    pub(super) next: Option<Nanos>,
    /// Counts the times that `growth` has changed.
    generation: u64,
}

/// The part that only the timer's thread uses.
pub(super) struct Sizer {
    controller: Controller,
    generation: u64,
    scheduling: (Nanos, Scheduling),
}

impl Sizing {
    pub(super) fn starting(threads: usize) -> Self {
        Self {
            limit: threads.max(cpus()),
            last_move: None,
            next: None,
            generation: 0,
        }
    }
}

impl Guarded {
    /// The most workers that the pool may have now.
    #[inline]
    pub(super) fn limit(&self) -> usize {
        match self.settings.growth {
            Growth::Auto => {
                (self.sizing.limit).clamp(self.settings.core_size.max(1), self.settings.max_size)
            }
            _ => self.settings.max_size,
        }
    }

    /// Lifts the limit for a worker that is needed to end a deadlock. The next reading may lower it.
    pub(super) fn make_way_for_a_worker(&mut self) {
        self.sizing.limit = self.sizing.limit.max(self.threads.live + 1);
    }

    pub(super) fn restart_sizing(&mut self) {
        self.sizing = Sizing {
            generation: self.sizing.generation + 1,
            ..Sizing::starting(self.threads.live)
        };
    }
}

impl Locked<'_> {
    /// Starts the readings if a worker is awake. A sleeper is woken only under the lock, so no task
    /// goes unnoticed.
    #[inline]
    pub(super) fn wake_sizing(&mut self) {
        if self.settings.growth == Growth::Auto
            && self.sizing.next.is_none()
            && (self.sleepers.len() < self.workers()
                || self.workers() > self.settings.core_size.max(2))
            && self.state() <= State::Shutdown
        {
            self.sizing.next = Some(now() + READ_EVERY);
        }
    }
}

impl Shared {
    pub(super) fn publish_growth(&self, growth: Growth) {
        self.sizes_itself.store(growth == Growth::Auto, Relaxed);
    }

    /// A task that submits to its own pool may go on to wait for it, and then needs more threads.
    #[inline(always)]
    pub(super) fn note_submitter(self: &Arc<Self>) {
        if self.sizes_itself.load(Relaxed) {
            context::note_child_of(self);
        }
    }

    pub(super) fn resize(self: &Arc<Self>) {
        let (mut sizer, time) = (self.sizer.lock(), now());
        let scheduling = match sizer.as_ref().map(|it| it.scheduling) {
            Some(fresh) if time - fresh.0 < CLOCK_THREADS_EVERY => fresh,
            _ => (time, self.worker_set.scheduling()),
        };
        let progress = self.worker_set.progress();

        let mut pool = self.lock_unindexed();
        pool.backlog.collect_if_any();
        if pool.sizing.next.take().is_none() {
            // `growth` has changed meanwhile.
            return pool.unlock();
        }
        let (settings, counters, generation) =
            (&pool.settings, &pool.counters, pool.sizing.generation);
        let bounds = Bounds {
            core: settings.core_size,
            max: settings.max_size,
            cpus: cpus(),
            target_run_time: settings.target_run_time.map(|it| it.as_secs_f64()),
        };
        let (ready, idle) = pool.ready_and_idle();
        let reading = Reading {
            time: time as f64 / 1e9,
            submitted: counters.submitted_under_lock + pool.backlog.pushed_freely(),
            completed: progress.completed,
            panicked: progress.unsuccessful,
            lost: counters.refused + counters.caller_ran + counters.discarded + counters.expired,
            run_time: progress.run_time.as_secs_f64(),
            busy_time: progress.busy_time.as_secs_f64(),
            scheduling: scheduling.1,
            threads: pool.threads.live,
            parents: progress.parents,
            has_idle_thread: idle > ready,
            waiting: (ready + pool.backlog.ready_in_line()).saturating_sub(idle),
            is_throttled: pool.backlog.in_line() > 0 || settings.rejection.holds_submitter(),
        };
        sizer.take_if(|it| it.generation != generation);
        let own = sizer.get_or_insert_with(|| {
            let controller = Controller::new(&reading, bounds);
            Box::new(Sizer {
                controller,
                generation,
                scheduling,
            })
        });
        own.scheduling = scheduling;
        let controller = &mut own.controller;
        controller.step(&reading, bounds);

        pool.sizing.limit = controller.limit();
        pool.sizing.last_move = controller.last_move();
        // If a worker is awake, settling asks for the next reading anyway.
        if !controller.is_at_rest(bounds) && pool.state() == State::Running {
            pool.sizing.next = Some(time + READ_EVERY);
        }
        drop(sizer);
        pool.start_workers_for_backlog_later();
        pool.unlock();
    }
}
