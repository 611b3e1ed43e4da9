//! What code that runs on one of a pool's threads can reach of that thread.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::sleep::{Idler, Role};
use super::state::States;
use super::{Callbacks, Shared};
use crate::member::State;
use crate::queue::Resources;
use crate::stats::Recorder;
use crate::sync::thread_local;
use crate::task::{current, stop};

thread_local! {
    static CURRENT: RefCell<Option<Rc<Context>>> = const { RefCell::new(None) };
}

thread_local! {
    /// The address of the pool whose maintenance this thread does, or zero.
    static MAINTAINED: Cell<usize> = const { Cell::new(0) };
}

pub(super) fn become_maintenance_thread_of(pool: &Shared) {
    MAINTAINED.with(|it| it.set(pool.address()));
}

pub(super) fn is_maintenance_thread() -> bool {
    MAINTAINED.with(Cell::get) != 0
}

/// Whether `pool` cannot terminate before the calling thread has finished what it is doing.
pub(super) fn is_thread_of(pool: &Shared) -> bool {
    is_worker_of(pool) || MAINTAINED.with(Cell::get) == pool.address()
}

pub(super) fn replace(context: Option<Rc<Context>>) -> Option<Rc<Context>> {
    CURRENT.with(|current| current.replace(context))
}

/// The calling worker's context. It is `None` on other threads, and in a thread-local's destructor.
pub(super) fn current() -> Option<Rc<Context>> {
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

/// Whether the task that calls this has been asked to stop: by its [handle](crate::Handle::cancel),
/// by [`shutdown_now`](crate::Pool::shutdown_now), by its [deadline](crate::TaskBuilder::deadline),
/// or by a [run timeout](crate::Settings::stop_on_run_timeout). False outside any task.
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
        has_timed_out || it.shared.control.state() == State::Stop
    };
    stop::is_raised() || current::is_past_deadline() || current().is_some_and(is_stopping)
}

/// A worker, as the tasks that it runs can see it.
pub(super) struct Context {
    pub(super) shared: Arc<Shared>,
    pub(super) callbacks: Arc<Callbacks>,
    pub(super) recorder: Recorder,
    /// Those of the current or last task, until they are released.
    pub(super) resources: Cell<Resources>,
    pub(super) states: States,
    /// Another of the pool's tasks is running inside that one.
    pub(super) is_nested: Cell<bool>,
    /// The worker has left the pool, and is in its stop hook.
    pub(super) has_left: Cell<bool>,
    pub(super) has_task_hooks: bool,
    pub(super) has_wrapper: bool,
    pub(super) idler: Idler,
}

impl Context {
    pub(super) fn new(
        shared: Arc<Shared>,
        callbacks: Arc<Callbacks>,
        recorder: Recorder,
        role: Role,
    ) -> Self {
        let hooks = &callbacks.hooks;
        Self {
            has_task_hooks: hooks.before_task.is_some() || hooks.after_task.is_some(),
            has_wrapper: callbacks.capture.is_some(),
            resources: Cell::default(),
            states: States::default(),
            is_nested: Cell::new(false),
            has_left: Cell::new(false),
            idler: Idler::new(role),
            recorder,
            shared,
            callbacks,
        }
    }

    pub(super) fn role(&self) -> Role {
        self.idler.role()
    }

    pub(super) fn set_role(&self, role: Role) {
        self.idler.set_role(&self.shared, role);
    }

    /// Says that what the worker does next is no task's run time.
    pub(super) fn pause_clock(&self) {
        self.recorder.pause(&self.shared.stamper);
    }
}
