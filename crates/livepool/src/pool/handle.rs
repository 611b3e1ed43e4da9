//! A submitted task's handle.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use super::context;
use super::shared::Shared;
use crate::queue::Ticket;
use crate::task::{Receiver, TaskError};

/// The result of a task, to [`join`](Self::join) or to `.await` on any runtime.
///
/// It always resolves: with the task's value, or with the reason why there is none. Dropping it
/// lets the task run on.
pub struct Handle<T> {
    shared: Arc<Shared>,
    /// `None` if the task was never queued.
    ticket: Option<Ticket>,
    result: Receiver<Result<T, TaskError>>,
    cancel_on_drop: bool,
}

impl<T> Handle<T> {
    pub(super) fn new(
        shared: Arc<Shared>,
        ticket: Option<Ticket>,
        result: Receiver<Result<T, TaskError>>,
    ) -> Self {
        Self {
            shared,
            ticket,
            result,
            cancel_on_drop: false,
        }
    }

    /// Waits for the task's result.
    ///
    /// On one of the same pool's workers, a task that is still queued runs here and now, so tasks
    /// that join their own pool's tasks do not deadlock.
    ///
    /// # Panics
    /// If the result has already been taken by awaiting the handle.
    pub fn join(mut self) -> Result<T, TaskError> {
        if !self.is_finished()
            && let Some(ticket) = self.ticket
            && let Some(worker) = context::of(&self.shared)
        {
            let task = self.shared.lock_to_remove(ticket).backlog.remove(ticket);
            if let Some(task) = task {
                worker.run_nested(task);
            }
        }
        self.result.receive()
    }

    /// Waits at most `timeout` for the result, and returns whether it is there.
    pub fn wait(&self, timeout: Duration) -> bool {
        self.result.wait(Some(timeout))
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.result.is_resolved()
    }

    /// Takes the task out of the queue and drops it; the handle resolves as
    /// [`Cancelled`](TaskError::Cancelled). Returns true if this call did that.
    ///
    /// A task that a worker already has keeps running and keeps its result, and
    /// [`stop_requested`](crate::stop_requested) becomes true inside it.
    pub fn cancel(&self) -> bool {
        if self.is_finished() {
            return false;
        }
        self.result.raise_stop_flag();
        let Some(ticket) = self.ticket else {
            return false;
        };
        let mut pool = self.shared.lock_to_remove(ticket);
        let Some(task) = pool.backlog.remove(ticket) else {
            return false;
        };
        pool.ledger.cancelled += 1;
        drop(pool);
        task.job.abandon(TaskError::Cancelled);
        true
    }

    /// Makes dropping the handle [`cancel`](Self::cancel) the task.
    #[must_use = "dropping the handle now cancels the task"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancel_on_drop = true;
        self
    }
}

impl<T> Future for Handle<T> {
    type Output = Result<T, TaskError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.result.poll(context.waker())
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        if self.cancel_on_drop {
            self.cancel();
        }
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle")
            .field("pool", &self.shared.name)
            .field("finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}

impl<T> std::panic::UnwindSafe for Handle<T> {}
impl<T> std::panic::RefUnwindSafe for Handle<T> {}
