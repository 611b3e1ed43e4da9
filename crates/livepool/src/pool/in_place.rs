//! Running or dropping a task on the calling thread, on top of whatever that thread was doing.

use std::sync::Arc;

use super::context::Context;
use super::shared::Shared;
use super::stack::{self, Need, Occupant};
use crate::events;
use crate::queue::{Assigned, Key, Queued, Ticket};
use crate::sync::now;
use crate::task::{Ending, Job, TaskError};

impl Shared {
    pub(super) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn occupant(&self, key: Option<Key>) -> Occupant {
        Occupant {
            pool: self.address(),
            key,
            is_destructor: false,
        }
    }

    /// Runs a task for the rejection policy. It gets no hooks, and counts as `caller_ran`.
    pub(super) fn run_on_caller(&self, job: Job) {
        let site = job.site();
        let ended = |ending: Ending<'_>| {
            if let Some(panic) = ending.panic {
                self.guarded.lock().ledger.panicked_on_callers += 1;
                events::panicked(&self.name, site, panic);
            }
        };
        self.guarded.lock().ledger.caller_ran += 1;
        stack::enter(self.occupant(None), || job.run(&ended));
    }

    /// The same for a task that has been in the queue, where it may have expired.
    pub(super) fn run_queued_on_caller(&self, Queued { job, stamp }: Queued) {
        if self.timeouts.has_expired(stamp, now) {
            self.expire(job);
        } else {
            self.run_on_caller(job);
        }
    }

    /// Runs the task with this ticket, or the first of those ahead of it with its key. False if there
    /// is none to run. Without a `worker`, the task must be one that may run on a submitter.
    pub(super) fn run_towards(&self, ticket: Ticket, worker: Option<&Context>) -> bool {
        let mut pool = self.lock_to_reach(ticket);
        let Some((task, answer)) = pool.backlog.take_towards(ticket) else {
            return false;
        };
        pool.accept(answer, None);
        drop(pool);
        match worker {
            Some(worker) => worker.run_nested(task),
            None => self.run_queued_on_caller(task.task),
        }
        true
    }

    /// Has this submitter run a queued task once its stack has unwound, unless a worker is first.
    pub(super) fn run_when_unwound(self: &Arc<Self>, ticket: Ticket) {
        let shared = Arc::clone(self);
        stack::defer(move || _ = shared.run_towards(ticket, None));
    }
}

/// Drops a task of the pool at this address, and tells whoever waits for it why.
///
/// Its destructor may cancel or evict another task, whose destructor may do the same.
pub(super) fn abandon(pool: usize, job: Job, why: TaskError) {
    let occupant = Occupant {
        pool,
        key: None,
        is_destructor: true,
    };
    let abandon = move || stack::enter(occupant, || job.abandon(why));
    if stack::top().is_some_and(|it| it.is_destructor) && !stack::has_room(Need::Awaited) {
        stack::defer(abandon);
    } else {
        stack::and_deferred(abandon);
    }
}

impl Context {
    /// Runs a task inside this worker's current one. It gets the hooks, and counts as `completed`.
    pub(super) fn run_nested(&self, Assigned { task, key }: Assigned) {
        let (began, stamp, site) = (now(), task.stamp, task.job.site());
        let ended = |ending: Ending<'_>| {
            self.recorder.nested_task_ended(stamp, began, ending);
            if let Some(panic) = ending.panic {
                events::panicked(&self.shared.name, site, panic);
            }
        };
        let was_nested = self.is_nested.replace(true);
        stack::enter(self.shared.occupant(key), || {
            if self.shared.timeouts.has_expired(stamp, || began) {
                self.shared.expire(task.job);
            } else {
                self.run_job(task.job, &ended);
            }
        });
        self.is_nested.set(was_nested);
        if let Some(key) = key {
            self.shared.lock().backlog.release(key);
        }
    }
}
