//! The pool: its lifecycle, admission, workers, and the argument for why they are correct.
//!
//! # Lifecycle
//!
//! ```text
//! Running --shutdown--> Shutdown --no worker, no task--> Tidying --hook, threads gone--> Terminated
//!    |                     |                                ^
//!    +----shutdown_now-----+--------> Stop ---no worker-----+
//! ```
//!
//! # Two paths
//!
//! While the only thing to decide is whether the queue has room, a submitter pushes to the ring and
//! a worker takes from it, each with one CAS. Every other decision is made under one lock, and
//! whoever releases that lock first *settles* the pool (`locked.rs`): it lets waiting submitters
//! in, sets the ring's two switches for the new situation, and wakes a worker if one is needed.
//!
//! | Switch | Is set while |
//! |---|---|
//! | The gate is shut | the pool is not running, has no live worker, is below core, has waiting submitters, last queued a task with options, or needs an exact count of idle workers (a hand-off, or a pool that grows first and is below its limit), or watches who submits |
//! | Workers are diverted | the pool is not running, is above its limit, has waiting submitters or ready tasks outside the ring, or needs that exact count |
//!
//! The JDK rechecks the state and the worker count after it queues a task. Here the gate is a bit
//! of the word that a push has to CAS, so the push is its own recheck and is never undone.
//!
//! The *limit* is the maximum size, or what an automatic pool has chosen (`auto.rs`). Where the rules
//! say max, they mean that.
//!
//! # Rules
//!
//! 1. **No user code under a lock or on the timer.** Tasks, hooks, spawners, wakers and destructors
//!    run after the lock is released. The timer leaves them to `maintenance.rs`.
//! 2. **One owner.** A task belongs to whoever took it out of the queue: a worker, a canceller, a
//!    policy or `shutdown_now`. The owner counts it, and then runs or abandons it, which resolves
//!    its handle.
//! 3. **Queued work has a worker.** A task is queued only while a worker is live. A worker that
//!    leaves for lack of work first shuts the gate and then finds the queue empty: a push before
//!    that is seen, and one after it comes to the lock and finds the worker gone. A worker that
//!    leaves a backlog is above max, so another remains. The last worker stays for tasks that are
//!    held by a delay or a key. If the spawner loses it and its replacements, the backlog is refused.
//! 4. **No lost wake-up.** If work is queued while a worker sleeps, then some worker is searching,
//!    or some thread is about to call one. Three steps could break this, and each is a `SeqCst`
//!    write followed by a `SeqCst` read of what the others write, so in any race one side sees the
//!    other:
//!    - a submitter pushes, then calls a sleeper if nobody is searching;
//!    - a worker counts itself asleep, then settles, which calls a sleeper (itself, since it is on
//!      top of the stack) if there is work and nobody is searching;
//!    - a searcher stops searching and takes a task, then calls a sleeper if more work is queued.
//!
//!    A called worker counts as searching from the moment of the call, and no searcher runs user
//!    code. Retiring, resizing, passing on a key and ending a delay happen under the lock, and so
//!    end in the same settling.
//! 5. **An idle worker is promised once.** A ready task that an idle worker will take does not
//!    count against the capacity. A worker stops counting as idle *before* it takes a task, and
//!    admission reads the length *before* the idle count, so room is never overstated. With workers
//!    diverted it is exact.
//! 6. **Everyone hears of a shrink or a shutdown.** Both divert workers, so a busy one finds out
//!    before its next task. Settling calls a sleeper, which leaves and settles in its turn.
//! 7. **One holder of a key.** From when a task takes its key until its worker releases it, which it
//!    does before it takes another task or leaves, later tasks with that key are held.
//! 8. **The stack is bounded.** User code runs on top of other user code only if `stack.rs` allows it.
//! 9. **A wait on the pool's own tasks ends.** A thread that runs one of the pool's tasks blocks on
//!    the pool only in `wait.rs`, which breaks any deadlock that it is part of.
//!
//! `tests/loom.rs` checks rules 2 to 7 and 9 on this code.
//!
//! # Locks
//!
//! In the order in which they may be nested: the layers (`member/layered.rs`) or the controller (`auto.rs`), the pool's lock
//! (`shared.rs`), the ring's spare blocks. A task needs only the last two.

mod admit;
mod annotated;
mod auto;
mod builder;
mod context;
mod control;
mod deadlines;
mod deadlock;
mod handle;
mod hooks;
mod idle;
mod in_place;
mod locked;
mod maintenance;
mod member;
mod reject;
mod shared;
mod shutdown;
mod spawn;
mod stack;
mod throttle;
mod wait;
mod worker;

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

pub(crate) use crate::member::State;
pub(crate) use admit::WhenFull;
pub(crate) use annotated::Carried;
pub use builder::Builder;
pub use context::stop_requested;
pub(crate) use deadlock::Goal;
pub use handle::Handle;
pub use hooks::TaskInfo;
pub(crate) use shared::Shared;
pub use spawn::WorkerThread;

use crate::member::{Layered, Member};
use crate::queue::Admission;
use crate::settings::{Change, InvalidSettings, Settings};
use crate::stats::{Stats, WorkerInfo};
use crate::task::{Awaited, Detached, Job, Rejected, promise};

/// A named pool of threads with one queue.
///
/// A task goes to the first of these that applies:
///
/// 1. a new thread, if the pool is below its core size;
/// 2. an idle thread, or the queue if it has room;
/// 3. a new thread, if the pool is below its maximum size;
/// 4. the [rejection policy](crate::Rejection).
///
/// Clones share the pool. Dropping the last one is [`shutdown`](Self::shutdown): the backlog still
/// runs, and the drop does not wait for it.
#[derive(Clone)]
pub struct Pool {
    pub(crate) shared: Arc<Shared>,
    owner: Arc<Owner>,
}

/// What the clones of a pool share with nothing else, so that it is dropped with the last of them.
struct Owner(Arc<Layered>);

impl Drop for Owner {
    fn drop(&mut self) {
        Arc::clone(&self.0.member).close(State::Shutdown);
    }
}

impl Pool {
    /// Starts to describe a pool. Its threads are named `NAME-1`, `NAME-2`, and so on.
    pub fn builder(name: impl Into<String>) -> Builder {
        Builder::new(name.into())
    }

    /// The name given to the builder.
    pub fn name(&self) -> &str {
        &self.shared.name
    }

    /// Runs `task` on the pool, with no handle to it.
    ///
    /// A panic in the task is counted, and printed by the process's panic hook.
    ///
    /// # Errors
    /// Gives the task back if the pool is shut down, can start no thread for it, or is saturated
    /// and its policy refuses it.
    #[inline]
    #[track_caller]
    pub fn execute<F>(&self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        let admission = (self.shared).offer(Detached(task), Location::caller(), WhenFull::Policy);
        executed(admission)
    }

    /// Runs `task` on the pool, and returns a handle to join, await or cancel it.
    ///
    /// # Errors
    /// As for [`execute`](Self::execute).
    #[inline]
    #[track_caller]
    pub fn submit<F, T>(&self, task: F) -> Result<Handle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let site = Location::caller();
        self.submit_with(task, |work| self.shared.offer(work, site, WhenFull::Policy))
    }

    /// A copy of the settings in force.
    pub fn settings(&self) -> Settings {
        self.shared.settings()
    }

    /// Changes any number of settings at once, without waiting for any task.
    ///
    /// `edit` gets a copy of the settings, and the pool works on meanwhile. Only the fields that it
    /// changes are applied. Concurrent calls take turns, so each sees the one before, unless a
    /// closure takes over a second: the next call then goes ahead, so that none can deadlock.
    /// A size that a reload changes meanwhile yields to the edited one, if they conflict.
    ///
    /// ```
    /// # let pool = livepool::Pool::builder("query").core_size(2).max_size(4).build()?;
    /// let change = pool.update(|settings| {
    ///     settings.core_size = 8;
    ///     settings.max_size = 16;
    /// })?;
    /// assert_eq!(change.to_string(), "core_size 2 -> 8, max_size 4 -> 16");
    /// # Ok::<(), livepool::InvalidSettings>(())
    /// ```
    ///
    /// # Errors
    /// If the edited settings are invalid. Nothing changes then.
    pub fn update(&self, edit: impl FnOnce(&mut Settings)) -> Result<Change, InvalidSettings> {
        self.layered().update(edit)
    }

    /// What each worker is running, and for how long it has. This is how to find a stuck task.
    ///
    /// ```
    /// # let pool = livepool::Pool::builder("query").build()?;
    /// for worker in pool.workers() {
    ///     if let Some(task) = worker.task {
    ///         println!("{}: {:?} from {}", worker.thread_name, task.running_for, task.location);
    ///     }
    /// }
    /// # Ok::<(), livepool::InvalidSettings>(())
    /// ```
    pub fn workers(&self) -> Vec<WorkerInfo> {
        self.shared.roster.workers()
    }

    /// What the pool is doing and has done. Reading resets nothing.
    pub fn stats(&self) -> Stats {
        self.shared.stats()
    }

    pub(crate) fn layered(&self) -> &Arc<Layered> {
        &self.owner.0
    }

    /// Gives `task` a handle, and has `offer` submit it.
    #[inline(always)]
    pub(crate) fn submit_with<F, T>(
        &self,
        task: F,
        offer: impl FnOnce(Awaited<F, T>) -> Admission,
    ) -> Result<Handle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (promise, result) = promise();
        match offer(Awaited { task, promise }) {
            Ok(ticket) => Ok(Handle::new(Arc::clone(&self.shared), ticket, result)),
            Err((reason, job)) => Err(Rejected::new(reason, job.into_work::<Awaited<F, T>>().task)),
        }
    }
}

/// What the submitter of a `Detached<F>` is told.
#[inline(always)]
pub(crate) fn executed<F>(admission: Admission) -> Result<(), Rejected<F>>
where
    F: FnOnce() + Send + 'static,
{
    let rejected =
        |(reason, job): (_, Job)| Rejected::new(reason, job.into_work::<Detached<F>>().0);
    admission.map(drop).map_err(rejected)
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("name", &self.name())
            .field("state", &self.state())
            .field("settings", &self.settings())
            .finish_non_exhaustive()
    }
}

// A panic in user code never leaves a pool half changed (rule 1).
impl std::panic::UnwindSafe for Pool {}
impl std::panic::RefUnwindSafe for Pool {}
