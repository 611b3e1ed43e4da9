//! One request to a limit: its options, and the ways to make it.

use std::fmt::{self, Display};
use std::future::poll_fn;
use std::hash::Hash;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use super::acquire::{Acquire, LastWaker, Permit};
use super::request::Terms;
use super::shared::Shared;
use crate::member::Member;
use crate::queue::Group;
use crate::sync::{Nanos, time_of};
use crate::task::{TaskError, catch, current};

/// A request for a permit, with options. Made by [`Limit::task`](crate::Limit::task).
///
/// ```
/// # futures_lite::future::block_on(async {
/// let memory = livepool::Limit::builder("memory").max_size(512 << 20).build()?;
/// let body = vec![0_u8; 4096];
/// let permit = memory.task().name("upload").weight(body.len()).acquire().await?;
/// assert_eq!(memory.stats().in_use, 4096);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
#[must_use]
pub struct LimitTask {
    shared: Arc<Shared>,
    terms: Terms,
}

impl LimitTask {
    #[inline]
    pub(super) fn new(shared: Arc<Shared>, terms: Terms) -> Self {
        Self { shared, terms }
    }

    /// Another request from the same place, with no options.
    #[cfg(feature = "tower")]
    #[inline]
    pub(crate) fn another(&self) -> Self {
        Self::new(Arc::clone(&self.shared), Terms::plain(self.terms.site))
    }

    /// How much of the limit the permit takes. Default: 1.
    ///
    /// Requests behind a heavy one wait for it, even if they would fit. One that is heavier than
    /// the limit waits until nothing is in use, and runs alone. A weight of 0 takes nothing, so the
    /// limit does not bound how many such requests run.
    pub fn weight(mut self, weight: usize) -> Self {
        self.terms.weight = weight;
        self
    }

    /// Names the holder on the page, in alerts and in [`holders`](crate::Limit::holders).
    pub fn name(mut self, name: impl AsRef<str>) -> Self {
        self.terms.extras().name = Some(name.as_ref().into());
        self
    }

    /// Puts the request in a group, such as its tenant's. Groups that have requests take turns, so that
    /// each gets an equal share of the weight over time. The requests that have no group are one group.
    ///
    /// The rest is [as on a pool](crate::TaskBuilder::group).
    pub fn group(mut self, group: impl Hash + Display) -> Self {
        self.terms.extras().group = Some(Group::new(group));
        self
    }

    /// A request that does not have its permit by then is [`Expired`](TaskError::Expired). For one that
    /// has, [`Permit::stop_requested`] becomes true then, and inside [`run`](Self::run) so does
    /// [`stop_requested`](crate::stop_requested).
    pub fn deadline(mut self, deadline: Instant) -> Self {
        self.terms.extras().deadline = Some(time_of(deadline));
        self
    }

    /// Within a group, a higher priority is served first, and equals in order. Default: 0.
    pub fn priority(mut self, priority: i32) -> Self {
        self.terms.extras().priority = priority;
        self
    }

    /// As [`Limit::acquire`](crate::Limit::acquire).
    #[inline]
    pub fn acquire(self) -> Acquire {
        Acquire::new(self.shared, self.terms)
    }

    /// As [`Limit::try_acquire`](crate::Limit::try_acquire).
    #[inline]
    pub fn try_acquire(mut self) -> Option<Permit> {
        let (slot, _) = self.shared.arrive(&mut self.terms, None).ok()?;
        Some(Permit::new(self.shared, slot))
    }

    /// As [`Limit::acquire_blocking`](crate::Limit::acquire_blocking).
    ///
    /// # Errors
    /// As there.
    pub fn acquire_blocking(self) -> Result<Permit, TaskError> {
        self.acquire().block()
    }

    /// As [`Limit::run`](crate::Limit::run).
    ///
    /// # Errors
    /// As there.
    pub fn run<F: IntoFuture>(self, work: F) -> impl Future<Output = Result<F::Output, TaskError>> {
        let deadline = self.terms.deadline();
        run(self.acquire(), deadline, work.into_future(), |_| false)
    }

    /// As [`Limit::try_run`](crate::Limit::try_run).
    ///
    /// # Errors
    /// As there.
    pub fn try_run<F, T, E>(self, work: F) -> impl Future<Output = Result<Result<T, E>, TaskError>>
    where
        F: IntoFuture<Output = Result<T, E>>,
    {
        let deadline = self.terms.deadline();
        run(self.acquire(), deadline, work.into_future(), Result::is_err)
    }
}

async fn run<F: Future>(
    acquire: Acquire,
    deadline: Option<Nanos>,
    work: F,
    is_failure: fn(&F::Output) -> bool,
) -> Result<F::Output, TaskError> {
    let (mut permit, mut last_waker) = (acquire.await?, LastWaker::default());
    // Locals drop in reverse, so the work has let go of what it holds before the permit is back.
    let mut work = pin!(work);
    poll_fn(|context| {
        let poll = || current::with_earlier_deadline(deadline, || work.as_mut().poll(context));
        match catch(|| permit.watch(poll)) {
            Ok(Poll::Ready(output)) => {
                if is_failure(&output) {
                    permit.mark_failed();
                }
                Poll::Ready(Ok(output))
            }
            Ok(Poll::Pending) if permit.poll_timed_out(context.waker(), &mut last_waker) => {
                Poll::Ready(Err(TaskError::TimedOut))
            }
            Ok(Poll::Pending) => Poll::Pending,
            Err(panic) => Poll::Ready(Err(TaskError::Panicked(panic))),
        }
    })
    .await
}

impl fmt::Debug for LimitTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LimitTask")
            .field("limit", &self.shared.name())
            .field("weight", &self.terms.weight)
            .field("priority", &self.terms.priority())
            .field("name", &self.terms.name())
            .finish_non_exhaustive()
    }
}
