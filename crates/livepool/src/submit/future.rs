//! Futures on a pool.

use std::panic::Location;
use std::sync::Arc;

use super::TaskBuilder;
use crate::engine::Spawned;
use crate::pool::{Handle, Pool};
use crate::task::{Rejected, promise};

impl Pool {
    /// Polls `future` on the pool's threads, and returns a handle to await, join or cancel it.
    /// Dropping the handle lets the future run on.
    ///
    /// The future is admitted and counted once, and its wake-ups are never refused. It is never
    /// polled on the caller: under `CallerRuns`, `RunOldest` and `Block` **this call blocks** while
    /// the pool is saturated, and under a custom policy it is refused.
    ///
    /// With the feature `tokio`, each poll is inside the caller's tokio runtime, if there is one.
    /// Without that feature, tokio's timers, sockets and `spawn` panic inside the future.
    ///
    /// ```
    /// # futures_lite::future::block_on(async {
    /// let pool = livepool::Pool::builder("query").build()?;
    /// let answer = pool.spawn(async { 6 * 7 })?.await?;
    /// assert_eq!(answer, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// # }).unwrap();
    /// ```
    ///
    /// # Errors
    /// As for [`execute`](Self::execute).
    #[inline]
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> Result<Handle<F::Output>, Rejected<F>>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        self.task().spawn(future)
    }
}

impl TaskBuilder<'_> {
    /// [`Pool::spawn`] with these options. The future has its key, and its place in its
    /// group, until it ends. Its priority and its delay apply to its first poll.
    ///
    /// # Errors
    /// As for [`Pool::execute`].
    #[inline]
    #[track_caller]
    pub fn spawn<F>(self, future: F) -> Result<Handle<F::Output>, Rejected<F>>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        let (pool, site, when_full) = (&self.pool.shared, Location::caller(), self.blocking());
        let (promise, result) = promise();
        match pool.offer_future(
            future,
            promise,
            site,
            (self.annotations, &self.options),
            when_full,
        ) {
            Ok(ticket) => Ok(Handle::new(Arc::clone(pool), ticket, result).of_future()),
            Err((reason, job)) => Err(Rejected::new(reason, *job.into_work::<Spawned<F>>().future)),
        }
    }
}
