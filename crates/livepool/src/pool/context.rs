//! Running a task on a worker, and what that task can reach of the worker.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::State;
use super::hooks::Hooks;
use super::idle::Role;
use super::shared::Shared;
use crate::events;
use crate::queue::{Assigned, Key, Queued, Taken};
use crate::stats::{Label, Recorder, Stamp};
use crate::sync::thread_local;
use crate::task::{Ending, Job, Site, stop};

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
pub(super) fn of(pool: &Shared) -> Option<Rc<Context>> {
    current().filter(|context| std::ptr::eq(&*context.shared, pool))
}

pub(super) fn is_worker_of(pool: &Shared) -> bool {
    of(pool).is_some()
}

#[inline(never)]
pub(super) fn note_child_of(pool: &Arc<Shared>) {
    if let Some(worker) = of(pool) {
        worker.recorder.activity().note_child();
    }
}

/// Shows `label` as what this worker is running, while `task` does. It must not panic.
pub(super) fn with_label<T>(label: Label, task: impl FnOnce() -> T) -> T {
    let Some(worker) = current().filter(|_| label.is_some()) else {
        return task();
    };
    let outer = worker.recorder.activity().replace_label(label);
    let result = task();
    worker.recorder.activity().replace_label(outer);
    result
}

/// Whether the task that calls this has been asked to stop: by its [handle](crate::Handle::cancel),
/// by [`shutdown_now`](crate::Pool::shutdown_now), or by a
/// [run timeout](crate::Settings::stop_on_run_timeout). False on a thread that is no pool's worker.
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
    let is_stopping = |it: Rc<Context>| {
        let has_timed_out = !it.is_nested.get() && it.recorder.activity().is_told_to_stop();
        has_timed_out || it.shared.state() == State::Stop
    };
    stop::is_raised() || current().is_some_and(is_stopping)
}

pub(super) struct Context {
    pub(super) shared: Arc<Shared>,
    pub(super) hooks: Arc<Hooks>,
    pub(super) recorder: Recorder,
    /// The key of the current or last task, until it is released.
    pub(super) key: Cell<Option<Key>>,
    /// Another of the pool's tasks is running inside that one.
    pub(super) is_nested: Cell<bool>,
    /// The worker has left the pool, and is in its stop hook.
    pub(super) has_left: Cell<bool>,
    has_task_hooks: bool,
    has_wrapper: bool,
    role: Cell<Role>,
}

impl Context {
    pub(super) fn new(
        shared: Arc<Shared>,
        hooks: Arc<Hooks>,
        recorder: Recorder,
        role: Role,
    ) -> Self {
        Self {
            has_task_hooks: hooks.before_task.is_some() || hooks.after_task.is_some(),
            has_wrapper: shared.capture.get().is_some(),
            key: Cell::new(None),
            is_nested: Cell::new(false),
            has_left: Cell::new(false),
            role: Cell::new(role),
            recorder,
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

    pub(super) fn run(&self, Assigned { task, key }: Assigned) {
        let Queued { job, stamp } = task;
        let site = job.site();
        self.key.set(key);
        if self.start(stamp, site) {
            self.run_job(job, &|ending| self.end(stamp, site, ending));
        } else {
            self.expire(job);
        }
    }

    #[inline(always)]
    pub(super) fn run_in_place(&self, task: Taken<'_>) {
        let (stamp, site) = (task.stamp, task.site());
        if self.has_task_hooks {
            self.run(task.into_queued().into());
        } else if self.start(stamp, site) {
            task.run(&|ending| self.end(stamp, site, ending));
        } else {
            self.expire(task.into_queued().job);
        }
    }

    /// False if the task has expired.
    #[inline(always)]
    fn start(&self, stamp: Stamp, site: Site) -> bool {
        self.recorder.task_starts(stamp, site, &self.shared.stamper);
        !self
            .shared
            .timeouts
            .has_expired(stamp, || self.recorder.time())
    }

    #[inline(always)]
    fn end(&self, stamp: Stamp, site: Site, ending: Ending<'_>) {
        let (shared, vigilant) = (&*self.shared, self.shared.timeouts.are_set());
        let timed = self
            .recorder
            .task_ended(stamp, ending, vigilant, &shared.stamper);
        if vigilant && let Some((began, ended)) = timed {
            shared.check_run_time(self.recorder.activity(), began, ended);
        }
        if let Some(panic) = ending.panic {
            events::panicked(&shared.name, site, panic);
        }
        // User code follows, and must not count as part of the next task.
        if ending.panic.is_some() || self.has_wrapper {
            self.pause_clock();
        }
        if ending.awaited {
            self.return_early();
        }
    }

    #[cold]
    fn expire(&self, job: Job) {
        self.pause_clock();
        self.shared.expire(job);
    }

    pub(super) fn run_job(&self, job: Job, ended: &dyn Fn(Ending<'_>)) {
        if self.has_task_hooks {
            self.hooks.run_around(job, &self.shared.name, ended);
        } else {
            job.run(ended);
        }
    }

    /// Counts as idle before a result is out, so that its receiver can hand off the next task.
    fn return_early(&self) {
        if let Some(key) = self.key.get() {
            let mut pool = self.shared.lock();
            // Then this worker is not idle: it has that task to go to.
            if pool.backlog.is_awaited(key) {
                return;
            }
            pool.backlog.release(key);
            self.key.set(None);
        }
        let ring = &self.shared.ring;
        if ring.is_diverted() || ring.len() == 0 {
            self.set_role(Role::Returning);
        }
    }
}
