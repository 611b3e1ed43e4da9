//! The two owners of a request's slot (rule 1): the future that waits, and then the permit.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker};

use super::request::{Outcome, Stage, Terms};
use super::shared::{Arrival, Shared};
use crate::member::Member;
use crate::sync::Parker;
use crate::task::{TaskError, current};

/// The future of a [`Permit`], from [`Limit::acquire`](crate::Limit::acquire).
#[must_use = "a request joins the queue only when it is polled"]
pub struct Acquire(Progress);

enum Progress {
    Unpolled(Arc<Shared>, Terms),
    /// The permit is not granted yet. Dropping it withdraws the request.
    Queued(Permit),
    Ended,
}

impl Acquire {
    #[inline]
    pub(super) fn new(shared: Arc<Shared>, terms: Terms) -> Self {
        Self(Progress::Unpolled(shared, terms))
    }

    fn poll_queued(&mut self, waker: &Waker) -> Poll<Result<Permit, TaskError>> {
        let Progress::Queued(permit) = std::mem::replace(&mut self.0, Progress::Ended) else {
            panic!("`Acquire` was polled after it had ended");
        };
        Poll::Ready(match permit.shared.poll(permit.slot, waker) {
            Stage::Waiting => {
                self.0 = Progress::Queued(permit);
                return Poll::Pending;
            }
            Stage::Expired => Err(TaskError::Expired),
            Stage::Cancelled => Err(TaskError::Cancelled),
            Stage::Granted | Stage::Held | Stage::Overdue | Stage::Stopped => Ok(permit),
        })
    }

    pub(super) fn block(mut self) -> Result<Permit, TaskError> {
        struct Unparker(Parker);

        impl Wake for Unparker {
            fn wake(self: Arc<Self>) {
                self.0.unpark();
            }
        }

        let unparker = Arc::new(Unparker(Parker::for_this_thread()));
        let waker = Waker::from(Arc::clone(&unparker));
        loop {
            match Pin::new(&mut self).poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(result) => return result,
                Poll::Pending => unparker.0.park(None),
            }
        }
    }
}

impl Future for Acquire {
    type Output = Result<Permit, TaskError>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let (waker, progress) = (context.waker(), &mut self.0);
        if let Progress::Unpolled(shared, terms) = progress {
            let arrived = shared.arrive(terms, Some(waker));
            let Progress::Unpolled(shared, _) = std::mem::replace(progress, Progress::Ended) else {
                unreachable!("it has just matched");
            };
            let (slot, arrival) = arrived?;
            let permit = Permit::new(shared, slot);
            if arrival == Arrival::Held {
                return Poll::Ready(Ok(permit));
            }
            *progress = Progress::Queued(permit);
            if arrival == Arrival::WillBeWoken {
                return Poll::Pending;
            }
        }
        self.poll_queued(waker)
    }
}

impl fmt::Debug for Acquire {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_queued = matches!(self.0, Progress::Queued(_));
        (f.debug_struct("Acquire").field("is_queued", &is_queued)).finish_non_exhaustive()
    }
}

/// A share of a [`Limit`](crate::Limit). Dropping it gives it back, and counts the work as completed.
///
/// If it is dropped by a panic, the work counts as panicked too.
///
/// ```
/// let payments = livepool::Limit::builder("payments").max_size(1).build()?;
/// let permit = payments.acquire_blocking()?;
/// assert!(payments.try_acquire().is_none());
/// permit.fail();
/// assert_eq!((payments.stats().in_use, payments.stats().failed), (0, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping a permit gives it back at once"]
pub struct Permit {
    shared: Arc<Shared>,
    slot: usize,
}

impl Permit {
    #[inline]
    pub(super) fn new(shared: Arc<Shared>, slot: usize) -> Self {
        Self { shared, slot }
    }

    /// Gives the permit back, and counts the work in [`Stats::failed`](crate::Stats::failed).
    pub fn fail(mut self) {
        self.mark_failed();
    }

    /// Whether the holder has been asked to stop: by [`shutdown_now`](crate::Limit::shutdown_now),
    /// by its [deadline](crate::LimitTask::deadline), or by a [run timeout](crate::Settings::stop_on_run_timeout).
    pub fn stop_requested(&self) -> bool {
        self.shared.is_told_to_stop(self.slot)
    }

    /// Has the work count as failed whenever the permit is given back.
    pub(crate) fn mark_failed(&mut self) {
        self.shared.set_outcome(self.slot, Outcome::Failed);
    }

    fn mark_panicked(&mut self) {
        self.shared.set_outcome(self.slot, Outcome::Panicked);
    }

    /// Does a part of the permit's work, and notes a failure that it reports. It notes a panic too,
    /// since that may be caught before the permit is dropped.
    #[inline(always)]
    pub(crate) fn watch<T>(&mut self, work: impl FnOnce() -> T) -> T {
        struct OnUnwind<'a>(&'a mut Permit);

        impl Drop for OnUnwind<'_> {
            fn drop(&mut self) {
                self.0.mark_panicked();
            }
        }

        let guard = OnUnwind(self);
        let (output, has_failed) = current::with_own_failure(work);
        std::mem::forget(guard);
        if has_failed {
            self.mark_failed();
        }
        output
    }

    /// Whether the pending work under this permit is to be dropped, which marks it as failed. If it
    /// is not, `waker` is woken when it comes to be, even if that takes a change of settings.
    #[inline]
    pub(crate) fn poll_timed_out(&mut self, waker: &Waker, last: &mut LastWaker) -> bool {
        // The limit keeps a clone of the last waker, so no other can have the same address.
        let address = Some((
            waker.data().addr(),
            std::ptr::from_ref(waker.vtable()).addr(),
        ));
        let is_new = std::mem::replace(&mut last.0, address) != address;
        let has_timed_out = (is_new || self.shared.may_stop.load(Relaxed))
            && self.shared.poll(self.slot, waker) == Stage::Stopped;
        if has_timed_out {
            self.mark_failed();
        }
        has_timed_out
    }
}

/// Which waker the work under a permit has left with the limit, so that most polls take no lock.
#[derive(Default)]
pub(crate) struct LastWaker(Option<(usize, usize)>);

impl Drop for Permit {
    #[inline]
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.mark_panicked();
        }
        self.shared.leave(self.slot);
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Permit").field("limit", &self.shared.name())).finish_non_exhaustive()
    }
}
