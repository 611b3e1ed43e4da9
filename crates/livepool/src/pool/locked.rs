//! The pool's lock, and the settling that ends every hold of it.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::State;
use super::admit::{Admission, Waiter};
use super::idle::{Role, Sleeper};
use super::shared::{Guarded, Shared};
use crate::queue::{Queued, Ticket};
use crate::settings::Growth;
use crate::stats::Stamp;
use crate::sync::atomic::Ordering;
use crate::sync::{MutexGuard, glance, thread};
use crate::task::{Promise, Reason};

pub(super) struct Locked<'a> {
    pub(super) shared: &'a Shared,
    guard: MutexGuard<'a, Guarded>,
    // Declared after the guard, so that it is dropped after the lock is released.
    wakeups: Wakeups,
}

#[derive(Default)]
struct Wakeups {
    called: Option<Arc<Sleeper>>,
    nudged: Vec<Arc<Sleeper>>,
    answers: Vec<(Promise<Admission>, Admission)>,
}

impl Drop for Wakeups {
    fn drop(&mut self) {
        for sleeper in self.called.iter().chain(&self.nudged) {
            sleeper.parker.unpark();
        }
        for (promise, answer) in self.answers.drain(..) {
            promise.resolve(answer);
        }
    }
}

impl Shared {
    pub(super) fn lock(&self) -> Locked<'_> {
        Locked {
            shared: self,
            guard: self.guarded.lock(),
            wakeups: Wakeups::default(),
        }
    }

    /// Locks the pool with the task of this ticket within reach of `Backlog::remove`.
    pub(super) fn lock_to_remove(&self, ticket: Ticket) -> Locked<'_> {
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

    /// Workers above the maximum size.
    pub(super) fn surplus(&self) -> usize {
        self.threads.live.saturating_sub(self.settings.max_size)
    }

    /// The length of the queue, and the idle workers that will take from it (rule 5).
    pub(super) fn queued_and_idle(&self) -> (usize, usize) {
        let queued = self.backlog.len();
        let idle = self.shared.idle.census().total();
        (queued, idle.saturating_sub(self.surplus()))
    }

    /// Whether one more task may be queued. It stays true, as this shuts the gate.
    pub(super) fn has_room(&mut self) -> bool {
        self.backlog.shut_gate();
        let (queued, idle) = self.queued_and_idle();
        // Rule 3: queued work has a worker.
        self.threads.live > 0 && queued < self.settings.queue_capacity.limit().saturating_add(idle)
    }

    pub(super) fn admit_waiters(&mut self) {
        while !self.waiters.is_empty() && self.has_room() {
            let Waiter { job, answer } = self.waiters.pop_front().expect("not empty");
            let stamp = Stamp::now();
            let ticket = self.backlog.push(Queued { job, stamp });
            self.wakeups.answers.push((answer, Ok(Some(ticket))));
        }
    }

    pub(super) fn refuse_waiters(&mut self, reason: Reason) {
        while let Some(Waiter { job, answer }) = self.waiters.pop_front() {
            self.ledger.refused += 1;
            self.wakeups.answers.push((answer, Err((reason, job))));
        }
    }

    /// Has every sleeper work out again how long it may sleep, without leaving the stack.
    pub(super) fn nudge_sleepers(&mut self) {
        self.wakeups.nudged = self.sleepers.iter().cloned().collect();
    }

    fn settle(&mut self) {
        if !self.waiters.is_empty() {
            // Diverted first, so that no room appears unseen after this look.
            self.backlog.divert(true);
            self.admit_waiters();
        }

        let (workers, settings) = (self.workers(), &self.settings);
        let capacity = settings.queue_capacity.limit();
        let may_grow_eagerly = settings.growth == Growth::Eager && workers < settings.max_size;
        let needs_threads = self.threads.live == 0 || workers < settings.core_size;
        let stopping = self.state() != State::Running;
        let all_come_here =
            stopping || capacity == 0 || may_grow_eagerly || !self.waiters.is_empty();
        let someone_must_leave = stopping || self.surplus() > 0;

        self.backlog.divert(all_come_here || someone_must_leave);
        if all_come_here || needs_threads {
            self.backlog.shut_gate();
        } else {
            self.backlog.reopen(capacity);
        }

        // Rules 4 and 6.
        if !self.sleepers.is_empty()
            && self.shared.idle.census().needs_call()
            && (someone_must_leave || !self.backlog.is_empty())
        {
            let sleeper = self.sleepers.pop_back().expect("not empty");
            self.shared.idle.shift(Role::Sleeping, Role::Searching);
            sleeper.called.store(true, Ordering::Release);
            self.wakeups.called = Some(sleeper);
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
