//! A submitted task's handle.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::engine::{Deadlocked, Goal, Shared};
use crate::member::Member;
use crate::queue::Ticket;
use crate::task::{Receiver, TaskError};

/// The result of a task, to [`join`](Self::join) or to `.await` on any runtime.
///
/// It always resolves: with the task's value, or with the reason why there is none. Dropping it
/// lets the task run on, unless it is from [`Pool::run`](crate::Pool::run) or
/// [`cancel_on_drop`](Self::cancel_on_drop).
///
/// ```
/// # let pool = livepool::Pool::builder("query").build()?;
/// let handle = pool.submit(|| 6 * 7)?;
/// if !handle.wait(std::time::Duration::from_secs(60)) {
///     handle.cancel();
/// }
/// assert_eq!(handle.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Panics
/// If it is polled again after it has given its result.
pub struct Handle<T> {
    shared: Arc<Shared>,
    /// `None` if the task was never queued.
    ticket: Option<Ticket>,
    result: Receiver<Result<T, TaskError>>,
    cancel_on_drop: bool,
    is_future: bool,
}

impl<T> Handle<T> {
    pub(crate) fn new(
        shared: Arc<Shared>,
        ticket: Option<Ticket>,
        result: Receiver<Result<T, TaskError>>,
    ) -> Self {
        Self {
            shared,
            ticket,
            result,
            cancel_on_drop: false,
            is_future: false,
        }
    }

    pub(crate) fn of_future(mut self) -> Self {
        self.is_future = true;
        self
    }

    /// Blocks until the task's result is there. Async code awaits the handle instead.
    ///
    /// On one of the same pool's workers, a task that is still queued runs here and now, as long as
    /// the stack has room. A keyed or delayed task still keeps its turn. A join inside one of the
    /// pool's tasks that could never end gives [`WouldDeadlock`](TaskError::WouldDeadlock).
    ///
    /// # Panics
    /// If the result has already been taken by awaiting the handle.
    ///
    /// # Errors
    /// If the task panicked or never ran. [`TaskError`] says which.
    pub fn join(mut self) -> Result<T, TaskError> {
        if !self.is_finished() && self.shared.is_inside() {
            let goal = Goal::Task(self.result.task_id());
            (self
                .shared
                .wait_inside(goal, self.ticket, |pause| self.wait(pause)))
            .map_err(|Deadlocked| TaskError::WouldDeadlock)?;
        }
        self.result.receive()
    }

    /// Blocks for at most `timeout` until the result is there, and returns whether it is there.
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
    /// [`stop_requested`](crate::stop_requested) becomes true inside it. A future is dropped here
    /// if it is between two polls, and otherwise by its worker if the current poll does not end it.
    pub fn cancel(&self) -> bool {
        if self.is_finished() {
            return false;
        }
        self.result.raise_stop_flag();
        self.ticket.is_some_and(|ticket| self.shared.cancel(ticket))
            || (self.is_future && self.shared.cancel_future(self.result.task_id()))
    }

    pub(crate) fn is_in_crowded_line(&self) -> bool {
        (self.ticket).is_some_and(|ticket| self.shared.is_in_crowded_line(ticket))
    }

    /// Makes dropping the handle [`cancel`](Self::cancel) the task.
    #[must_use = "dropping the handle now cancels the task"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancel_on_drop = true;
        self
    }

    /// Makes dropping the handle let the task run on. After [`Pool::run`](crate::Pool::run), that is
    /// what `spawn_blocking` does. Only the handle tells of a refusal, so keep it if you need to know.
    ///
    /// ```
    /// # let pool = livepool::Pool::builder("cache").build()?;
    /// let (sender, saved) = std::sync::mpsc::channel();
    /// pool.run(move || sender.send("saved")).detach_on_drop();
    /// assert_eq!(saved.recv()?, "saved");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn detach_on_drop(mut self) -> Self {
        self.cancel_on_drop = false;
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
        if self.cancel_on_drop && !self.is_finished() {
            self.result.withdraw();
            self.cancel();
        }
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle")
            .field("pool", &self.shared.name())
            .field("finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}

impl<T> std::panic::UnwindSafe for Handle<T> {}
impl<T> std::panic::RefUnwindSafe for Handle<T> {}
