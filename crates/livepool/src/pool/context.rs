//! Running a task on a worker, and what that task can reach of the worker.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::State;
use super::hooks::Hooks;
use super::idle::Role;
use super::shared::Shared;
use crate::queue::{Queued, Taken};
use crate::stats::{Recorder, Stamp};
use crate::sync::{now, thread_local};
use crate::task::{Ending, Job, stop};

thread_local! {
    static CURRENT: RefCell<Option<Rc<Context>>> = const { RefCell::new(None) };
}

pub(super) fn replace(context: Option<Rc<Context>>) -> Option<Rc<Context>> {
    CURRENT.with(|current| current.replace(context))
}

/// `None` off a worker, and in a thread-local's destructor.
fn current() -> Option<Rc<Context>> {
    CURRENT.try_with(|current| current.borrow().clone()).ok()?
}

/// This thread's context, if it is one of `pool`'s workers.
pub(super) fn of(pool: &Arc<Shared>) -> Option<Rc<Context>> {
    current().filter(|context| Arc::ptr_eq(&context.shared, pool))
}

pub(super) fn is_worker_of(pool: &Arc<Shared>) -> bool {
    of(pool).is_some()
}

/// Whether the task that calls this has been asked to stop, by its [handle](crate::Handle::cancel)
/// or by [`shutdown_now`](crate::Pool::shutdown_now). False on a thread that is no pool's worker.
///
/// A thread cannot be interrupted, so a long task should check this between steps.
///
/// ```
/// let pool = livepool::Pool::builder("crawl").build()?;
/// let crawl = pool.submit(|| {
///     while !livepool::stop_requested() {
///         // Fetch one more page.
///     }
///     "stopped"
/// })?;
/// pool.shutdown_now();
/// assert_eq!(crawl.join()?, "stopped");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn stop_requested() -> bool {
    stop::is_raised() || current().is_some_and(|it| it.shared.control.state() == State::Stop)
}

pub(super) struct Context {
    pub(super) shared: Arc<Shared>,
    pub(super) hooks: Arc<Hooks>,
    pub(super) recorder: Recorder,
    has_task_hooks: bool,
    role: Cell<Role>,
}

impl Context {
    pub(super) fn new(shared: Arc<Shared>, hooks: Arc<Hooks>, number: u64, role: Role) -> Self {
        Self {
            recorder: Recorder::new(shared.roster.join(number)),
            has_task_hooks: hooks.before_task.is_some() || hooks.after_task.is_some(),
            role: Cell::new(role),
            shared,
            hooks,
        }
    }

    pub(super) fn role(&self) -> Role {
        self.role.get()
    }

    pub(super) fn set_role(&self, role: Role) {
        self.shared.idle.shift(self.role.replace(role), role);
    }

    /// Catches up with a change of role that is already in the idle count.
    pub(super) fn note_role(&self, role: Role) {
        self.role.set(role);
    }

    /// What follows is not a task's run time.
    pub(super) fn pause_clock(&self) {
        self.recorder.pause(&self.shared.stamper);
    }

    pub(super) fn run(&self, Queued { job, stamp }: Queued) {
        self.record(stamp, |ended| self.run_job(job, ended));
    }

    #[inline(always)]
    pub(super) fn run_in_place(&self, task: Taken<'_>) {
        if self.has_task_hooks {
            self.run(task.into_queued());
        } else {
            self.record(task.stamp, |ended| task.run(ended));
        }
    }

    #[inline(always)]
    fn record(&self, stamp: Stamp, run: impl FnOnce(&dyn Fn(Ending))) {
        self.recorder.task_starts(stamp, &self.shared.stamper);
        run(&|ending| {
            self.recorder
                .task_ended(stamp, ending, &self.shared.stamper);
            if ending.awaited {
                self.return_early();
            }
        });
    }

    /// Runs a task inside the one that joins it.
    pub(super) fn run_nested(&self, Queued { job, stamp }: Queued) {
        let began = now();
        let ended = |ending| self.recorder.nested_task_ended(stamp, began, ending);
        stop::lend(None, || self.run_job(job, &ended));
    }

    fn run_job(&self, job: Job, ended: &dyn Fn(Ending)) {
        if self.has_task_hooks {
            self.hooks.run_around(job, &self.shared.name, ended);
        } else {
            job.run(ended);
        }
    }

    /// Counts as idle before a result is out, so that its receiver can hand off the next task.
    fn return_early(&self) {
        let ring = &self.shared.ring;
        if ring.is_diverted() || ring.len() == 0 {
            self.set_role(Role::Returning);
        }
    }
}
