//! The pool's lock, and the settling that ends every hold of it.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};

use super::idle::{Role, Sleeper};
use super::shared::{Guarded, Shared};
use super::{State, in_place};
use crate::queue::{Admission, Answer, Ticket};
use crate::settings::Growth;
use crate::sync::atomic::Ordering;
use crate::sync::{MutexGuard, Nanos, glance, thread};
use crate::task::{Job, Reason, TaskError};
use crate::timer::{self, Timer};

pub(super) struct Locked<'a> {
    pub(super) shared: &'a Shared,
    guard: MutexGuard<'a, Guarded>,
    // Declared after the guard, so that it is dropped after the lock is released.
    sequel: Sequel,
}

/// What has been decided under the lock, and is done after it.
#[derive(Default)]
pub(super) struct Sequel {
    called: Option<Arc<Sleeper>>,
    steps: Vec<Step>,
}

enum Step {
    Nudge(Arc<Sleeper>),
    Answer(Answer, Admission),
    /// The number is the pool's address.
    Abandon(usize, Job, TaskError),
    RequestTimer(Timer, Weak<Shared>, Nanos),
}

impl Drop for Sequel {
    #[inline]
    fn drop(&mut self) {
        if let Some(sleeper) = &self.called {
            sleeper.parker.unpark();
        }
        if !self.steps.is_empty() {
            self.take_steps();
        }
    }
}

impl Sequel {
    #[inline(never)]
    fn take_steps(&mut self) {
        // User code comes last, since it may wait for what the other steps bring about.
        let mut abandoned = Vec::new();
        for step in self.steps.drain(..) {
            match step {
                Step::Nudge(sleeper) => sleeper.parker.unpark(),
                Step::Answer(promise, answer) => promise.resolve(answer),
                Step::RequestTimer(timer, pool, time) => timer.request(pool, time),
                Step::Abandon(pool, job, why) => abandoned.push((pool, job, why)),
            }
        }
        for (pool, job, why) in abandoned {
            in_place::abandon(pool, job, why);
        }
    }
}

/// Where one more task could go (rule 5).
pub(super) struct Room {
    /// An idle worker would start it at once, if it is ready.
    pub(super) has_idle_worker: bool,
    /// The queue is below its capacity.
    pub(super) has_slot: bool,
    /// One more worker would free a slot.
    pub(super) lacks_workers: bool,
}

impl Shared {
    pub(super) fn lock(&self) -> Locked<'_> {
        self.locked_by(self.guarded.lock())
    }

    pub(super) fn try_lock(&self) -> Option<Locked<'_>> {
        self.guarded.try_lock().map(|guard| self.locked_by(guard))
    }

    fn locked_by<'a>(&'a self, guard: MutexGuard<'a, Guarded>) -> Locked<'a> {
        Locked {
            shared: self,
            guard,
            sequel: Sequel::default(),
        }
    }

    /// Locks the pool with the task of this ticket within the backlog's reach.
    pub(super) fn lock_to_reach(&self, ticket: Ticket) -> Locked<'_> {
        let mut pool = self.lock();
        while !pool.backlog.reach(ticket) {
            drop(pool);
            thread::yield_now();
            pool = self.lock();
        }
        pool
    }

    /// Rule 4, for a thread that has seen or added work without the lock.
    #[inline]
    pub(super) fn announce_work(&self) {
        if self.idle.census().needs_call() {
            self.call_a_sleeper();
        }
    }

    #[cold]
    fn call_a_sleeper(&self) {
        // A worker that has just published a result is an instant from searching, and whoever got
        // that result often submits again in that instant.
        let is_about_to_search = || self.idle.census().of(Role::Returning) > 0;
        if is_about_to_search() {
            glance(|| !is_about_to_search());
        }
        if self.idle.census().needs_call() {
            drop(self.lock());
        }
    }
}

impl Locked<'_> {
    pub(super) fn state(&self) -> State {
        self.shared.control.state()
    }

    pub(super) fn workers(&self) -> usize {
        self.shared.control.workers()
    }

    /// Workers above the limit.
    pub(super) fn surplus(&self) -> usize {
        self.threads.live.saturating_sub(self.limit())
    }

    /// Rule 3: the last worker stays for tasks that are held or in line.
    pub(super) fn keeps_last_worker(&self) -> bool {
        let held = self.backlog.held() + self.threads.started_for_held;
        self.threads.live == 1 && held + self.backlog.in_line() > 0
    }

    /// The tasks that are ready, and the idle workers that will take them (rule 5).
    pub(super) fn ready_and_idle(&self) -> (usize, usize) {
        let ready = self.backlog.ready();
        let idle = self.shared.idle.census().total();
        (ready, idle.saturating_sub(self.surplus()))
    }

    /// The room that it finds stays there, as this shuts the gate.
    pub(super) fn room(&mut self) -> Room {
        self.backlog.shut_gate();
        let (ready, idle) = self.ready_and_idle();
        let queued = self.backlog.held() + ready.saturating_sub(idle);
        Room {
            has_idle_worker: ready < idle,
            // Rule 3: queued work has a worker.
            has_slot: self.threads.live > 0 && queued < self.settings.queue_capacity.limit(),
            lacks_workers: ready > idle,
        }
    }

    /// Lets tasks in from the line, in its order. A held one there does not keep the others from an
    /// idle worker.
    pub(super) fn admit_waiters(&mut self) {
        while self.backlog.in_line() > 0 {
            let room = self.room();
            if !(room.has_slot || room.has_idle_worker && self.backlog.ready_in_line() > 0) {
                return;
            }
            let (answer, ticket) = self.backlog.admit(!room.has_slot);
            self.accept(answer, Some(ticket));
        }
    }

    /// Whether `max_waiting` lets one more task wait for room.
    pub(super) fn has_room_in_line(&self) -> bool {
        self.backlog.in_line() < self.settings.max_waiting.limit()
    }

    /// Lets a blocked submitter go on.
    pub(super) fn accept(&mut self, answer: Option<Answer>, ticket: Option<Ticket>) {
        self.sequel
            .steps
            .extend(answer.map(|it| Step::Answer(it, Ok(ticket))));
    }

    /// Refuses the task with this ticket, or else the first in line. False if it is not in line.
    pub(super) fn turn_away(&mut self, ticket: Option<Ticket>, reason: Reason) -> bool {
        let Some((task, answer)) = self.backlog.leave_line(ticket) else {
            return false;
        };
        self.ledger.refused += 1;
        match answer {
            Some(answer) => (self.sequel.steps).push(Step::Answer(answer, Err((reason, task.job)))),
            None => self.abandon_later(task.job, TaskError::Rejected(reason)),
        }
        true
    }

    pub(super) fn refuse_waiters(&mut self, reason: Reason) {
        while self.turn_away(None, reason) {}
    }

    /// Drops a task once the lock is released (rule 1). The caller counts it.
    pub(super) fn abandon_later(&mut self, job: Job, why: TaskError) {
        let pool = self.shared.address();
        if timer::is_this_thread() {
            self.maintain(move |_| in_place::abandon(pool, job, why));
        } else {
            self.sequel.steps.push(Step::Abandon(pool, job, why));
        }
    }

    /// Has every sleeper work out again how long it may sleep, without leaving the stack.
    pub(super) fn nudge_sleepers(&mut self) {
        let sleepers = self.guard.sleepers.iter().cloned();
        self.sequel.steps.extend(sleepers.map(Step::Nudge));
    }

    fn settle(&mut self) {
        if self.backlog.in_line() > 0 {
            // Diverted first, so that no room appears unseen after this look.
            self.backlog.divert(true);
            self.admit_waiters();
        }
        let keeps_last_worker = self.keeps_last_worker();
        if std::mem::replace(&mut self.threads.last_is_kept, keeps_last_worker)
            && !keeps_last_worker
        {
            self.nudge_sleepers();
        }

        let (workers, settings) = (self.workers(), &self.settings);
        let capacity = settings.queue_capacity.limit();
        let may_grow_eagerly = settings.growth != Growth::QueueFirst && workers < self.limit();
        let needs_threads = self.threads.live == 0 || workers < settings.core_size;
        let stopping = self.state() != State::Running;
        let all_come_here =
            stopping || capacity == 0 || may_grow_eagerly || self.backlog.in_line() > 0;
        let someone_must_leave = (stopping && !keeps_last_worker) || self.surplus() > 0;

        self.backlog.divert(all_come_here || someone_must_leave);
        if all_come_here || needs_threads {
            self.backlog.shut_gate();
        } else {
            self.backlog.reopen(capacity);
        }

        // Rules 4 and 6.
        if !self.sleepers.is_empty()
            && self.shared.idle.census().needs_call()
            && (someone_must_leave || self.backlog.ready() > 0)
        {
            let sleeper = self.sleepers.pop_back().expect("not empty");
            self.shared.idle.shift(Role::Sleeping, Role::Searching);
            sleeper.called.store(true, Ordering::Release);
            self.sequel.called = Some(sleeper);
        }

        if let Some(time) = self.earlier_appointment() {
            let pool = Weak::clone(&self.shared.this);
            (self.sequel.steps).push(Step::RequestTimer(self.shared.timer, pool, time));
        }
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        self.settle();
    }
}

impl Deref for Locked<'_> {
    type Target = Guarded;

    fn deref(&self) -> &Guarded {
        &self.guard
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Guarded {
        &mut self.guard
    }
}
