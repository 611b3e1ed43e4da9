//! What a pool needs the timer for: delays, deadlines, periodic jobs, sizing, timeouts and freeing memory.
//!
//! No task sets a timer for a timeout. While any worker is awake or task waits, the timer *sweeps* the pool at
//! the earliest moment at which a task could time out. A worker also checks each task as it starts
//! and as it ends, so a late sweep misses nothing.
//!
//! A task with a deadline enters the ring or the inbox like any other. The timer cannot see it there, so by the
//! earliest such deadline it moves what is there to the indexed queue.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{
    AtomicU64,
    Ordering::{Relaxed, SeqCst},
};

use super::{Locked, Shared, in_place};
use crate::events;
use crate::member::State;
use crate::queue::Ticket;
use crate::settings::{Rejection, Settings};
use crate::stats::{Activity, Stamp};
use crate::sync::{Nanos, SeqCstU64, nanos, now};
use crate::task::{Job, Reason, TaskError, contain, drop_elsewhere};
use crate::timer;

/// Delays and deadlines that are closer together than this are handled in batches, to save the timer's wake-ups.
const DELAY_GRAIN: Nanos = 500_000;
/// Bounds how long the timer holds the lock while it refuses tasks whose wait for room is over.
const REFUSALS_A_STEP: usize = 1024;
/// A sparse queue keeps its memory this long, since it may yet drain or get another burst.
const COMPACTION_DELAY: Nanos = 100_000_000;

/// What workers and submitters read without the lock. Zero is none.
#[derive(Default)]
pub(super) struct Timeouts {
    queue: AtomicU64,
    run: AtomicU64,
    /// When the timer next looks at the ring for deadlines. It changes only under the lock.
    ring_scan: SeqCstU64,
}

impl Timeouts {
    #[inline(always)]
    pub(super) fn are_set(&self) -> bool {
        self.queue.load(Relaxed) | self.run.load(Relaxed) != 0
    }

    #[inline(always)]
    pub(super) fn has_expired(&self, arrived: Stamp, now: impl FnOnce() -> Nanos) -> bool {
        let timeout = self.queue.load(Relaxed);
        timeout != 0 && now() > arrived.latest().saturating_add(timeout)
    }

    fn overruns_at(&self, began: Stamp) -> Nanos {
        match self.run.load(Relaxed) {
            0 => Nanos::MAX,
            timeout => began.latest().saturating_add(timeout),
        }
    }
}

/// When an alarm rings, and a number that tells it from others.
pub(crate) type AlarmId = (Nanos, usize);
/// It rings on the timer's thread, so it leaves any user code to [`Shared::maintain`] (rule 1).
pub(crate) type Alarm = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(super) struct Deadlines {
    pub(super) alarms: BTreeMap<AlarmId, Alarm>,
    sweep_at: Option<Nanos>,
    compact_at: Option<Nanos>,
    delays_rest_until: Nanos,
    deadlines_rest_until: Nanos,
    /// The last task in the ring that a scan which is under way has to reach.
    scan_to: Option<Ticket>,
    /// The time that the timer has been asked to come at.
    pub(super) appointment: Option<Nanos>,
}

impl Shared {
    /// Copies the timeouts for workers to read. The caller holds the lock, or is building the pool.
    pub(super) fn publish_timeouts(&self, settings: &Settings) {
        let Timeouts { queue, run, .. } = &*self.timeouts;
        queue.store(settings.queue_timeout.map_or(0, nanos), Relaxed);
        run.store(settings.run_timeout.map_or(0, nanos), Relaxed);
        self.stamper
            .set_has_timeout(settings.queue_timeout.is_some());
    }

    /// A submitter calls this after it has put a task with this deadline in the ring. A scan clears
    /// its time and then reads the ring's tail, so it sees the task unless this sees that it has begun.
    #[inline]
    pub(super) fn watch_ring_by(&self, deadline: Nanos) {
        let scan = &self.timeouts.ring_scan;
        let is_too_late = || !(1..=deadline.max(1)).contains(&scan.load(SeqCst));
        if is_too_late() {
            self.with_lock(|_| is_too_late().then(|| scan.store(deadline.max(1), SeqCst)));
        }
    }

    /// Has the timer's thread call `alarm`. A shutdown drops it.
    pub(crate) fn set_alarm(&self, id: AlarmId, alarm: Alarm) {
        let mut pool = self.lock();
        if pool.state() == State::Running {
            pool.deadlines.alarms.insert(id, alarm);
            pool.unlock();
        } else {
            pool.unlock();
            contain(|| drop(alarm));
        }
    }

    pub(crate) fn clear_alarm(&self, id: AlarmId) {
        let alarm = self.guarded.lock().deadlines.alarms.remove(&id);
        contain(|| drop(alarm));
    }

    #[cold]
    pub(super) fn expire(&self, job: Job) {
        self.count_expired();
        in_place::abandon(self, job, TaskError::Expired);
    }

    #[cold]
    pub(super) fn count_expired(&self) {
        self.guarded.lock().counters.expired += 1;
    }

    /// Counts and reports the task that began at `began`, if it has passed the run timeout by `now`.
    pub(super) fn check_run_time(&self, worker: &Activity, began: Stamp, now: Nanos) -> bool {
        let has_overrun = now > self.timeouts.overruns_at(began);
        if has_overrun && let Some(task) = worker.note_overrun(began) {
            if !timer::is_this_thread() {
                events::overran(&self.name, &task);
            } else if events::HAVE_LISTENERS {
                self.maintain(move |pool| events::overran(&pool.name, &task));
            }
        }
        has_overrun
    }

    /// Returns when the next of the running tasks will pass the run timeout.
    fn sweep_workers(&self, now: Nanos, tell_to_stop: bool) -> Nanos {
        let mut next = Nanos::MAX;
        for counters in self.worker_set.present() {
            let Some(began) = counters.activity.began() else {
                continue;
            };
            if !self.check_run_time(&counters.activity, began, now) {
                next = next.min(self.timeouts.overruns_at(began));
            } else if tell_to_stop {
                counters.activity.tell_to_stop(began);
            }
        }
        next
    }

    fn sweep(&self, now: Nanos, mut pool: Locked<'_>) {
        let Settings {
            queue_timeout,
            run_timeout,
            stop_on_run_timeout,
            ..
        } = pool.settings;
        let (mut next, soonest) = (Nanos::MAX, now + timer::SHORTEST_RETRY);
        // Settling books the sweep for tasks that are yet to come.
        pool.deadlines.sweep_at = None;
        if let Some(timeout) = queue_timeout.map(nanos) {
            let (expired, oldest) = pool.backlog.expire(now.saturating_sub(timeout));
            pool.counters.expired += expired.len() as u64;
            for task in expired {
                pool.abandon_later(task.job, TaskError::Expired);
            }
            next = oldest.map_or(next, |arrived| arrived.saturating_add(timeout));
        }
        pool.unlock();
        if run_timeout.is_some() {
            next = next.min(self.sweep_workers(now, stop_on_run_timeout));
        }
        if next != Nanos::MAX {
            self.with_lock(|pool| pool.sweep_by(if next < now { now } else { next.max(soonest) }));
        }
    }
}

impl timer::Client for Shared {
    fn on_time(self: Arc<Self>) {
        let (now, mut pool) = (now(), self.lock_unindexed());
        let searches = [
            pool.deadlines.sweep_at,
            pool.ring_scan(),
            pool.backlog.next_due(),
        ];
        if searches.into_iter().flatten().any(|time| time <= now) {
            pool.unlock();
            pool = self.lock();
        }
        pool.deadlines.appointment = None;
        let has_ended_delays = pool.backlog.next_due().is_some_and(|due| due <= now);
        let may_use_ring = pool.settings.rejection != Rejection::RunOldest;
        pool.backlog.end_delays(now, may_use_ring);
        if has_ended_delays && pool.backlog.next_due().is_some_and(|due| due > now) {
            pool.deadlines.delays_rest_until = now + DELAY_GRAIN;
        }
        if has_ended_delays {
            pool.start_workers_for_backlog_later();
        }
        pool.expire_past_deadline(now);
        for _ in 0..REFUSALS_A_STEP {
            let overdue = pool.backlog.next_overdue().filter(|&(time, _)| time <= now);
            let Some((_, ticket)) = overdue else { break };
            pool.turn_away(Some(ticket), Reason::Saturated);
        }
        if (pool.deadlines.compact_at)
            .take_if(|time| *time <= now)
            .is_some()
        {
            pool.backlog.compact();
        }
        let mut ringing = Vec::new();
        while let Some(alarm) = pool
            .deadlines
            .alarms
            .first_entry()
            .filter(|it| it.key().0 <= now)
        {
            ringing.push(alarm.remove());
        }
        let is_time_to_size = pool.sizing.cadence.next.is_some_and(|time| time <= now);
        if pool.deadlines.sweep_at.is_some_and(|time| time <= now) {
            self.sweep(now, pool);
        } else {
            pool.unlock();
        }
        if is_time_to_size {
            self.resize();
        }
        for alarm in ringing {
            contain(alarm);
        }
        self.start_maintenance_if_due();
        drop_elsewhere(self);
    }
}

impl Locked<'_> {
    pub(super) fn sweep_by(&mut self, time: Nanos) {
        self.deadlines.sweep_at = Some(self.deadlines.sweep_at.map_or(time, |it| it.min(time)));
    }

    fn ring_scan(&self) -> Option<Nanos> {
        Some(self.shared.timeouts.ring_scan.load(SeqCst)).filter(|&it| it != 0)
    }

    /// When a deadline may next pass.
    #[inline]
    fn next_deadline(&self) -> Option<Nanos> {
        let scan = self.deadlines.scan_to.map(|_| 0).or(self.ring_scan());
        scan.into_iter().chain(self.backlog.next_deadline()).min()
    }

    /// Does one bounded step of the work.
    fn expire_past_deadline(&mut self, now: Nanos) {
        if self.next_deadline().is_none_or(|time| time > now) {
            return;
        } else if self.ring_scan().is_some_and(|time| time <= now) {
            self.shared.timeouts.ring_scan.store(0, SeqCst);
            self.backlog.shut_gate_and_index();
            self.deadlines.scan_to = self.shared.ring.pushed().checked_sub(1).map(Ticket::Ring);
        }
        self.deadlines.scan_to = (self.deadlines.scan_to).filter(|&it| !self.backlog.reach(it));
        for (task, answer) in self.backlog.take_past_deadline(now) {
            self.counters.expired += 1;
            self.accept(answer, None);
            self.abandon_later(task.job, TaskError::Expired);
        }
        if self.next_deadline().is_none_or(|time| time > now) {
            self.deadlines.deadlines_rest_until = now + DELAY_GRAIN;
        }
    }

    /// When the pool next needs the timer, unless the timer is due to come by then anyway.
    #[inline]
    pub(super) fn earlier_appointment(&mut self) -> Option<Nanos> {
        // A sleeper wakes only under the lock, so an idle pool can do without sweeps.
        if self.deadlines.sweep_at.is_none()
            && self.shared.timeouts.are_set()
            && (self.sleepers.len() < self.workers() || self.backlog.has_work_due())
        {
            let timeouts = [self.settings.queue_timeout, self.settings.run_timeout];
            let shortest = timeouts.into_iter().flatten().min().map_or(0, nanos);
            self.sweep_by(now().saturating_add(shortest.max(timer::SHORTEST_RETRY)));
        }
        if self.deadlines.compact_at.is_none() && self.backlog.is_sparse() {
            self.deadlines.compact_at = Some(now() + COMPACTION_DELAY);
        }
        self.wake_sizing();
        let or_never = |time: Option<Nanos>| time.unwrap_or(Nanos::MAX);
        let alarm = self.deadlines.alarms.first_key_value().map(|(id, _)| id.0);
        let time = (or_never(self.deadlines.sweep_at).min(or_never(alarm)))
            .min(or_never(self.sizing.cadence.next))
            .min(or_never(self.deadlines.compact_at))
            .min(or_never(self.backlog.next_overdue().map(|(time, _)| time)))
            .min(or_never(self.maintenance.next_thread_at()))
            .min(or_never(self.next_deadline()).max(self.deadlines.deadlines_rest_until))
            .min(or_never(self.backlog.next_due()).max(self.deadlines.delays_rest_until));
        let booked = (self.deadlines.appointment).filter(|_| self.shared.timer.is_running());
        if or_never(booked) <= time
            || (self.state() >= State::Tidying && !self.maintenance.has_work())
        {
            return None;
        }
        self.deadlines.appointment = Some(time);
        Some(time)
    }
}
