//! A thread pool as its users see it. How it works is the story of the [engine](crate::engine).

mod builder;
mod handle;
mod shutdown;

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

pub use builder::Builder;
pub use handle::Handle;

use crate::engine::{Shared, WhenFull};
use crate::member::{Layered, Member, State};
use crate::queue::Admission;
use crate::settings::{Change, InvalidSettings, Settings};
use crate::stats::{Stats, WorkerInfo};
use crate::task::{Awaited, Body, Detached, Job, Rejected, promise};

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
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let pool = livepool::Pool::builder("query").max_size(8).build()?;
/// // Async code awaits a task, and other code joins it.
/// assert_eq!(pool.run(|| 6 * 7).await?, 42);
/// assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
/// # Ok(()) }
/// ```
pub struct Pool {
    pub(crate) shared: Arc<Shared>,
    owner: Arc<Owner>,
}

impl Clone for Pool {
    fn clone(&self) -> Self {
        let (shared, owner) = (self.shared.clone(), self.owner.clone());
        Self { shared, owner }
    }
}

// This is part of the released API. The work is done when the last clone drops its `Owner`.
impl Drop for Pool {
    fn drop(&mut self) {}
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
        self.shared.name()
    }

    /// Runs `task` on the pool, with no handle to it.
    ///
    /// A panic in the task is counted, and printed by the process's panic hook.
    ///
    /// If the pool is saturated, the call blocks under `Block`, and runs a task under `CallerRuns` and
    /// `RunOldest`. Async code should use [`run`](Self::run), which does neither.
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
    /// It blocks when [`execute`](Self::execute) would.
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
        self.owner.0.settings()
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
        self.shared.workers()
    }

    /// What the pool is doing and has done. Reading resets nothing.
    pub fn stats(&self) -> Stats {
        self.shared.stats()
    }

    /// Starts idle workers up to the core size, and returns how many it started.
    pub fn prestart(&self) -> usize {
        self.shared.prestart()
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
        F: Body<Output = T>,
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
pub(crate) fn executed<F: Body<Output = ()>>(admission: Admission) -> Result<(), Rejected<F>> {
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
