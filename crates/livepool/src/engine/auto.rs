//! `Growth::Auto`: the timer's thread feeds the controller, and the pool keeps to its limit.
//!
//! Readings stop once the pool is idle and its limit has come down, and the next task starts them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Guarded, Locked, Shared, context};
use crate::controller::{Bounds, Controller, Reading};
use crate::member::State;
use crate::settings::{Growth, Kind};
use crate::sizing::{Cadence, NEIGHBOURS, time_of_day};
use crate::stats::{Scheduling, SizeMove};
use crate::sync::{Nanos, cpus, now};

/// How often the scheduler is asked about the threads while tasks wait, and while none does.
const CLOCK_THREADS_EVERY: (Nanos, Nanos) = (150_000_000, 1_000_000_000);

/// The part of automatic sizing that is under the pool's lock.
pub(super) struct Sizing {
    /// The controller's limit, before the core and maximum sizes bound it.
    limit: usize,
    pub(super) last_move: Option<SizeMove>,
    pub(super) cadence: Cadence,
    /// Counts the times that `growth` has changed.
    generation: u64,
}

/// The part that only the timer's thread uses.
pub(super) struct Sizer {
    controller: Controller,
    generation: u64,
    scheduling: Scheduling,
    /// When the scheduler was last asked, which costs far more than the rest of a reading. It is
    /// `None` if the pool has grown much since, and must learn at once what its new threads do.
    clocked_at: Option<Nanos>,
}

impl Sizer {
    fn needs_clocking(&self, running: usize, now: Nanos) -> bool {
        let is_full = running >= self.controller.limit();
        let interval = if is_full {
            CLOCK_THREADS_EVERY.0
        } else {
            CLOCK_THREADS_EVERY.1
        };
        // The CPUs do not matter while they and the pool have room for another task.
        (is_full || running > cpus()) && self.clocked_at.is_none_or(|it| now >= it + interval)
    }
}

impl Sizing {
    pub(super) fn starting(threads: usize) -> Self {
        Self {
            limit: threads.max(cpus()),
            last_move: None,
            cadence: Cadence::default(),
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
            && self.sizing.cadence.next.is_none()
            && (self.sleepers.len() < self.workers()
                || self.workers() > self.settings.core_size.max(2))
            && self.state() <= State::Shutdown
        {
            self.sizing.cadence.wake(now());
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
        let (mut sizer, began) = (self.sizer.lock(), now());
        let mut progress = self.worker_set.progress();
        let (scheduling, clocked_at) = match &*sizer {
            Some(own) if !own.needs_clocking(progress.ages.len(), began) => {
                (own.scheduling, own.clocked_at)
            }
            _ => (self.worker_set.scheduling(), Some(began)),
        };

        let mut pool = self.lock_unindexed();
        pool.backlog.collect_if_any();
        if pool.sizing.cadence.next.take().is_none() {
            // `growth` has changed meanwhile.
            return pool.unlock();
        }
        let (settings, counters, generation) =
            (&pool.settings, &pool.counters, pool.sizing.generation);
        let bounds = Bounds {
            core: settings.core_size,
            max: settings.max_size,
            cpus: Some(cpus()),
            target_run_time: settings.target_run_time.map(|it| it.as_secs_f64()),
        };
        let (ready, idle) = pool.ready_and_idle();
        let reading = Reading {
            time: time_of_day(progress.at),
            completed: progress.completed,
            failed: progress.unsuccessful,
            lost: counters.refused + counters.caller_ran + counters.discarded + counters.expired,
            run_time: progress.run_time.as_secs_f64(),
            busy_time: progress.busy_time.as_secs_f64(),
            on_cpu: scheduling.on_cpu,
            asleep: scheduling.asleep,
            threads: pool.threads.live,
            running: progress.ages.len(),
            parents: progress.parents,
            waiting: (ready + pool.backlog.ready_in_line()).saturating_sub(idle),
        };
        sizer.take_if(|it| it.generation != generation);
        let own = sizer.get_or_insert_with(|| {
            // The counters run from the pool's start, but what its threads do now is news.
            let first = Reading {
                on_cpu: 0.0,
                asleep: 0.0,
                ..reading
            };
            let controller = Controller::new(&first, bounds);
            Box::new(Sizer {
                controller,
                generation,
                scheduling,
                clocked_at,
            })
        });
        let before = own.controller.limit();
        own.controller
            .step(&reading, &mut progress.ages, bounds, &NEIGHBOURS);
        let (controller, limit) = (&own.controller, own.controller.limit());
        (own.scheduling, own.clocked_at) =
            (scheduling, clocked_at.filter(|_| 4 * limit <= 5 * before));

        pool.sizing.limit = limit;
        pool.sizing.last_move = controller
            .last_move()
            .map(|it| SizeMove::new(it, Kind::Threads, |size| size));
        pool.sizing.cadence.pay(began, controller.is_pressed());
        // If a worker is awake, settling asks for the next reading anyway.
        if !controller.is_at_rest() && pool.state() == State::Running {
            pool.sizing.cadence.wake(began);
        }
        drop(sizer);
        pool.start_workers_for_backlog_later();
        pool.unlock();
    }
}
