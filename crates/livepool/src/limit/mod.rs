//! A limit on async work: a pool without threads.
//!
//! A request takes one slot in the [`ledger`] when it is first polled, and keeps it until its permit
//! is given back. Each of its steps is one short hold of the limit's only lock:
//!
//! ```text
//!           fits, and nothing is ahead of it
//!  arrive ------------------------------------> held ---> completed
//!    |                                           ^
//!    |---> waiting ---> granted -----------------' claimed by its next poll
//!    |        |---> dismissed: expired, or cancelled by shutdown_now
//!    '---> rejected
//! ```
//!
//! # Rules
//!
//! 1. **Whoever has the slot's number frees the slot.** That is the `Acquire` future, and then the
//!    `Permit`. So dropping either at any moment gives back what it had, exactly once.
//! 2. **The first request in the queue never fits** while the lock is free, except between a change of
//!    settings and its follow-up. Every step that frees capacity, or changes which is first, ends by
//!    granting. Nothing behind the first is served, so light requests cannot starve a heavy one.
//!    With named groups, the first is that of the group whose turn it is, and which is not full.
//! 3. **A waker is user code.** It is cloned, woken and dropped with the lock released, and never on
//!    the timer's thread.

mod acquire;
mod auto;
mod builder;
mod ledger;
mod queue;
mod request;
mod shared;
mod task;
mod timeouts;
mod wake;

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

#[cfg(feature = "tower")]
pub(crate) use acquire::LastWaker;
pub use acquire::{Acquire, Permit};
pub use builder::LimitBuilder;
use request::Terms;
use shared::Shared;
pub use task::LimitTask;

use crate::member::{Layered, Member, State};
use crate::settings::{Change, InvalidSettings, Settings};
use crate::stats::{RunningTask, Stats};
use crate::task::TaskError;

/// A named bound on async work, with one queue. It works on any runtime, or with none.
///
/// A request gets a permit at once if one is free and nothing waits. Otherwise it waits its turn in
/// the queue, and if that is full it is rejected.
///
/// ```
/// # futures_lite::future::block_on(async {
/// let payments = livepool::Limit::builder("payments").max_size(32).build()?;
///
/// let quote = payments.run(async { 42 }).await?;
///
/// let permit = payments.acquire().await?;
/// payments.update(|settings| settings.max_size = 64)?;
/// assert_eq!((quote, payments.stats().in_use), (42, 1));
/// drop(permit);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
///
/// Clones share the limit. Requests and permits outlive the last one.
#[derive(Clone)]
pub struct Limit {
    shared: Arc<Shared>,
    layered: Arc<Layered>,
}

impl Limit {
    /// Starts to describe a limit.
    pub fn builder(name: impl Into<String>) -> LimitBuilder {
        LimitBuilder::new(name.into())
    }

    /// The name given to the builder.
    pub fn name(&self) -> &str {
        self.shared.name()
    }

    /// Waits for a permit. The request joins the queue when the future is first polled, and leaves
    /// it if the future is dropped.
    ///
    /// Unlike a semaphore, a limit refuses under load, so **always check the result**. Without the
    /// `?` here, the work would go ahead with no permit.
    ///
    /// ```
    /// async fn save(disk: &livepool::Limit) -> std::io::Result<()> {
    ///     let _permit = disk.acquire().await?;
    ///     Ok(())
    /// }
    /// ```
    ///
    /// # Errors
    /// `Rejected` if the queue is full or the limit is shut down, `Expired` after the queue timeout,
    /// and `Cancelled` after [`shutdown_now`](Self::shutdown_now).
    #[inline]
    #[track_caller]
    pub fn acquire(&self) -> Acquire {
        self.task().acquire()
    }

    /// Takes a permit if one is free and nothing waits for it. `None` counts as a rejection.
    #[inline]
    #[track_caller]
    pub fn try_acquire(&self) -> Option<Permit> {
        self.task().try_acquire()
    }

    /// Blocks the thread until [`acquire`](Self::acquire) ends. Do not call it on a runtime's thread.
    ///
    /// # Errors
    /// As for `acquire`.
    #[track_caller]
    pub fn acquire_blocking(&self) -> Result<Permit, TaskError> {
        self.task().acquire_blocking()
    }

    /// Waits for a permit, and holds it while the caller's task polls `work`.
    ///
    /// # Errors
    /// As for [`acquire`](Self::acquire), and then `work` was never polled. `Panicked` if it
    /// panics. `TimedOut` if it passes the run timeout and
    /// [`stop_on_run_timeout`](Settings::stop_on_run_timeout) is set: it is then dropped, and
    /// counts as failed.
    #[track_caller]
    pub fn run<F: IntoFuture>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<F::Output, TaskError>> + use<F> {
        self.task().run(work)
    }

    /// As [`run`](Self::run), and an `Err` from `work` counts in [`Stats::failed`].
    ///
    /// # Errors
    /// As for `run`.
    #[track_caller]
    pub fn try_run<F, T, E>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<Result<T, E>, TaskError>> + use<F, T, E>
    where
        F: IntoFuture<Output = Result<T, E>>,
    {
        self.task().try_run(work)
    }

    /// Starts a request that has options, such as a weight, a group or a deadline.
    #[inline]
    #[track_caller]
    pub fn task(&self) -> LimitTask {
        LimitTask::new(Arc::clone(&self.shared), Terms::plain(Location::caller()))
    }

    /// A copy of the settings in force.
    pub fn settings(&self) -> Settings {
        self.layered.settings()
    }

    /// Changes any number of settings at once, as [`Pool::update`](crate::Pool::update) does.
    ///
    /// Raising the size serves the queue at once. Lowering it takes no permit back, and none is
    /// given out until use is below the new size.
    ///
    /// # Errors
    /// If the edited settings are invalid. Nothing changes then.
    pub fn update(&self, edit: impl FnOnce(&mut Settings)) -> Result<Change, InvalidSettings> {
        self.layered.update(edit)
    }

    /// What the limit is doing and has done. Reading resets nothing.
    pub fn stats(&self) -> Stats {
        self.shared.stats()
    }

    /// Who holds the permits, the longest first. This is how to find one that has leaked.
    pub fn holders(&self) -> Vec<RunningTask> {
        self.shared.holders(usize::MAX)
    }

    /// Rejects new requests. Those in the queue are still served.
    pub fn shutdown(&self) {
        self.shared.shut_down(State::Shutdown);
    }

    /// Rejects new requests, and cancels those in the queue. No permit is taken back, but each is
    /// [asked to stop](Permit::stop_requested).
    pub fn shutdown_now(&self) {
        self.shared.shut_down(State::Stop);
    }

    /// Blocks until the limit is shut down and every permit is back, or until `timeout` has passed.
    /// Returns whether it has terminated.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        self.shared.await_termination(timeout)
    }

    /// Where the limit is in its life.
    pub fn state(&self) -> State {
        self.shared.state()
    }

    #[cfg(feature = "config")]
    pub(crate) fn layered(&self) -> &Arc<Layered> {
        &self.layered
    }
}

impl fmt::Debug for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Limit")
            .field("name", &self.name())
            .field("state", &self.state())
            .field("max_size", &self.settings().max_size)
            .finish_non_exhaustive()
    }
}

// No user code runs under a limit's lock, so a panic never leaves one half changed.
impl std::panic::UnwindSafe for Limit {}
impl std::panic::RefUnwindSafe for Limit {}
