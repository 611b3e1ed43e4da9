//! Running or dropping a task on the calling thread, on top of whatever that thread was doing.

use std::cell::Cell;

use super::context::{self, Context};
use super::stack::{self, Code, Need, Occupant};
use super::wake::Woken;
use super::{Locked, Shared};
use crate::events;
use crate::queue::{Assigned, Position, Queued, Resources, Ticket};
use crate::sync::now;
use crate::task::{Ending, Job, TaskError};

pub(super) fn occupant(shared: &Shared, code: Code, resources: Resources) -> Occupant {
    let pool = shared.address();
    Occupant {
        pool,
        resources,
        code,
    }
}

/// Runs a task for the rejection policy. It gets no hooks, and counts as `caller_ran`.
pub(super) fn run_on_caller(shared: &Shared, job: Job) {
    if job.is_past_deadline() {
        return shared.expire(job);
    }
    let site = job.site();
    let ended = |ending: Ending<'_>| {
        if let Some(panic) = ending.panic {
            shared.guarded.lock().counters.panicked_on_callers += 1;
            events::panicked(&shared.name, site, panic);
        }
    };
    shared.guarded.lock().counters.caller_ran += 1;
    stack::enter(occupant(shared, Code::Task, Resources::default()), || {
        let worker = context::current();
        let _shown = worker.as_ref().and_then(|it| it.show_name(&job));
        job.run(&ended);
    });
}

/// Does the same for a task that has been in the queue, where it may have expired.
pub(super) fn run_queued_on_caller(shared: &Shared, Queued { job, stamp }: Queued) {
    if shared.timeouts.has_expired(stamp, now) {
        shared.expire(job);
    } else {
        run_on_caller(shared, job);
    }
}

/// Runs the task with this ticket, or the first of those ahead of it with its key. False if there
/// is none to run. Without a `worker`, it runs only a task that may run on a submitter.
pub(super) fn run_towards(shared: &Shared, ticket: Ticket, worker: Option<&Context>) -> bool {
    let Some(task) = take_if_ready(shared, ticket, worker.is_some()) else {
        return false;
    };
    match worker {
        Some(worker) => worker.run_nested(task),
        None => run_queued_on_caller(shared, task.task),
    }
    true
}

/// It is a function of its own so that its frame is gone while the task runs.
fn take_if_ready(shared: &Shared, ticket: Ticket, is_worker: bool) -> Option<Assigned> {
    let pool = shared.lock_to_reach(ticket);
    match pool.backlog.position(ticket) {
        Position::Ready { may_run_on_caller } if may_run_on_caller || is_worker => {
            take_even_if_capped(pool, ticket, is_worker)
        }
        _ => {
            pool.unlock();
            None
        }
    }
}

/// Takes that task whatever its group's maximum size, and unlocks. It must be within reach.
pub(super) fn take_even_if_capped(
    mut pool: Locked<'_>,
    ticket: Ticket,
    is_worker: bool,
) -> Option<Assigned> {
    let taken = pool.backlog.take_towards(ticket).map(|(task, answer)| {
        if !is_worker {
            // A submitter's time is not the pool's to share out.
            pool.backlog.release(task.resources);
        }
        pool.accept(answer, None);
        task
    });
    pool.unlock();
    taken
}

/// Drops a task, and tells whoever waits for it why.
pub(super) fn abandon(shared: &Shared, job: Job, why: TaskError) {
    abandon_all(shared, vec![(job, why)]);
}

/// Abandons tasks in order. A destructor may cancel or evict another task, whose destructor may do
/// the same, and it may join a task that is later in the list.
#[inline(never)]
pub(super) fn abandon_all(shared: &Shared, tasks: Vec<(Job, TaskError)>) {
    let occupant = occupant(shared, Code::Destructor, Resources::default());
    let defer_all = || {
        for (job, why) in tasks.into_iter().rev() {
            let resolves = job.id().map(|id| (occupant.pool, id));
            stack::defer(resolves, move || {
                stack::enter(occupant, || job.abandon(why))
            });
        }
    };
    let is_in_destructor = stack::top().is_some_and(|it| it.code == Code::Destructor);
    if is_in_destructor && !stack::has_room(Need::Awaited) {
        defer_all();
    } else {
        stack::and_deferred(defer_all);
    }
}

impl Context {
    /// Runs a task inside this worker's current one. It gets the hooks, and counts as `completed`.
    pub(super) fn run_nested(&self, task: Assigned) {
        self.nest(task, true);
    }

    /// Polls a woken future inside this worker's current task.
    pub(super) fn poll_nested(&self, woken: Woken) {
        if let Some(poll) = self.next_poll(woken) {
            stack::and_deferred(|| self.nest(poll, false));
        }
    }

    fn nest(&self, Assigned { task, resources }: Assigned, may_expire: bool) {
        let (began, stamp, site) = (now(), task.stamp, task.job.site());
        let is_pending = Cell::new(false);
        let ended = |ending: Ending<'_>| {
            if ending.has_expired() {
                return self.shared.count_expired();
            }
            is_pending.set(ending.is_pending());
            self.recorder.nested_task_ended(stamp, began, ending);
            if let Some(panic) = ending.panic {
                events::panicked(&self.shared.name, site, panic);
            }
        };
        let was_nested = self.is_nested.replace(true);
        stack::enter(occupant(&self.shared, Code::Task, resources), || {
            let has_expired = self.shared.timeouts.has_expired(stamp, || began);
            if may_expire && (has_expired || task.job.is_past_deadline()) {
                self.shared.expire(task.job);
            } else {
                self.run_job(task.job, &ended);
            }
        });
        self.is_nested.set(was_nested);
        let left = match is_pending.get() {
            true => resources.left_by_future(),
            false => resources,
        };
        if !left.is_empty() {
            self.shared.with_lock(|pool| pool.backlog.release(left));
        }
    }
}
