//! The ways to submit work beyond `execute` and `submit`.

mod future;
mod map;
mod options;
mod periodic;
#[allow(unsafe_code, reason = "tasks borrow from the stack")]
mod scope;
mod state;

use std::panic::Location;

pub use map::Map;
pub use options::TaskBuilder;
pub use periodic::Periodic;
pub use scope::Scope;
pub use state::{StateTask, WithState};

use crate::engine::WhenFull;
use crate::pool::{Handle, Pool};
use crate::queue::{Admission, Ticket};
use crate::task::{Awaited, Body, Runtime, TaskError, current};

impl Pool {
    /// Runs `task` on the pool, for async code to await on any runtime. Like `spawn_blocking`, it
    /// submits the task at once.
    ///
    /// It never blocks or runs the task on the caller: under `CallerRuns`, `RunOldest` and `Block`
    /// the task waits for room, if [`max_waiting`](crate::Settings::max_waiting) allows. A refusal resolves the handle as
    /// [`Rejected`](TaskError::Rejected). **Dropping the handle cancels the task,** unless you call
    /// [`detach_on_drop`](Handle::detach_on_drop).
    ///
    /// With the feature `tokio`, the task runs inside the caller's tokio runtime, if there is one.
    /// Without that feature, `Handle::current` and `tokio::spawn` panic inside the task.
    ///
    /// ```
    /// # futures_lite::future::block_on(async {
    /// let pool = livepool::Pool::builder("files").build()?;
    /// let exists = pool.run(|| std::fs::exists("Cargo.toml")).await??;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// # }).unwrap();
    /// ```
    ///
    /// # Errors
    /// The handle gives a [`TaskError`] if the task was refused, never ran or panicked.
    #[inline]
    #[track_caller]
    #[must_use = "dropping the handle cancels the task; call `detach_on_drop` to let it run on"]
    pub fn run<F, T>(&self, task: F) -> Handle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let site = Location::caller();
        // With no runtime the closure is left as it is, since a small one needs no allocation.
        match Runtime::current() {
            Some(runtime) => self.run_with(
                move || runtime.enter(task),
                |work| self.shared.offer(work, site, WhenFull::Await),
            ),
            None => self.run_with(task, |work| self.shared.offer(work, site, WhenFull::Await)),
        }
    }

    /// As [`run`](Self::run), and an `Err` from `task` counts in [`Stats::failed`](crate::Stats::failed).
    ///
    /// ```
    /// # futures_lite::future::block_on(async {
    /// let pool = livepool::Pool::builder("files").build()?;
    /// let text = pool.try_run(|| std::fs::read_to_string("no-such-file")).await?;
    /// assert_eq!((text.is_err(), pool.stats().failed), (true, 1));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// # }).unwrap();
    /// ```
    ///
    /// # Errors
    /// The handle's outer error is the pool's, as for `run`. The inner one is the task's own.
    #[inline]
    #[track_caller]
    #[must_use = "dropping the handle cancels the task; call `detach_on_drop` to let it run on"]
    pub fn try_run<F, T, E>(&self, task: F) -> Handle<Result<T, E>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        self.run(|| current::reported(task()))
    }

    /// A handle that cancels when dropped, and that a refusal resolves.
    #[inline(always)]
    fn run_with<F, T>(&self, task: F, offer: impl FnOnce(Awaited<F, T>) -> Admission) -> Handle<T>
    where
        F: Body<Output = T>,
        T: Send + 'static,
    {
        let handle = self.submit_with(task, |work| Ok(ticket_or_abandon(offer(work))));
        let handle = handle.unwrap_or_else(|_| unreachable!("a refused task has been abandoned"));
        handle.cancel_on_drop()
    }
}

/// For a submitter that learns of a refusal from the task, as of any other end.
#[inline]
fn ticket_or_abandon(admission: Admission) -> Option<Ticket> {
    admission.unwrap_or_else(|(reason, job)| {
        job.abandon(TaskError::Rejected(reason));
        None
    })
}
