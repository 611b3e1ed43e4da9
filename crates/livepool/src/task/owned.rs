//! Tasks that a pool hands over to its user.

use std::fmt;

use super::{Job, Reason, TaskError, current, stop};

/// What a user does with a task that its pool has given up.
pub(crate) enum Fate {
    Run,
    Drop,
}

/// Carries out a task's fate for its pool, which has yet to count it.
type Settle = Box<dyn FnOnce(Job, Fate) + Send>;

/// A task that a pool has given up: drained by [`shutdown_now`](crate::Pool::shutdown_now), or
/// taken by a [custom rejection handler](crate::Rejection::custom).
///
/// Dropping it resolves its handle: as [`Cancelled`](TaskError::Cancelled) if it was drained, and
/// as [`Discarded`](TaskError::Discarded) if a handler took it.
///
/// ```
/// # let pool = livepool::Pool::builder("query").build()?;
/// // Finish the backlog on this thread.
/// pool.shutdown_now().into_iter().for_each(livepool::Task::run);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Task {
    job: Option<Job>,
    /// `None` for a drained task, which has been counted as cancelled.
    settle: Option<Settle>,
}

impl Task {
    pub(crate) fn drained(job: Job) -> Self {
        let (job, settle) = (Some(job), None);
        Self { job, settle }
    }

    /// A task that met a saturated pool.
    pub(crate) fn rejected(job: Job, settle: Settle) -> Self {
        let (job, settle) = (Some(job), Some(settle));
        Self { job, settle }
    }

    /// Runs the task on this thread, unless its deadline has passed. Its result or panic goes to its handle, never to the caller.
    pub fn run(mut self) {
        self.end(Fate::Run);
    }

    fn end(&mut self, fate: Fate) {
        let Some(job) = self.job.take() else { return };
        match (self.settle.take(), fate) {
            (Some(settle), fate) => settle(job, fate),
            (None, Fate::Run) if job.is_past_deadline() => job.abandon(TaskError::Expired),
            (None, Fate::Run) => {
                // The caller may be a task too, whose stop flag is not this task's.
                let _apart = current::Apart::begin();
                stop::lend(None, || job.run(&|_| {}));
            }
            (None, Fate::Drop) => job.abandon(TaskError::Cancelled),
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.end(Fate::Drop);
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut task = f.debug_struct("Task");
        if let Some(job) = &self.job {
            task.field("submitted_at", &format_args!("{}", job.site()));
        }
        task.finish_non_exhaustive()
    }
}

/// A task that did not fit, as a [custom rejection handler](crate::Rejection::custom) sees it.
///
/// If the handler leaves the task here, the submitter gets it back in an error.
///
/// ```
/// let log_and_drop = livepool::Rejection::custom(|overflow| {
///     eprintln!("{} is full", overflow.pool_name());
///     drop(overflow.into_task());
/// });
/// ```
pub struct Overflow<'a> {
    pub(crate) pool_name: &'a str,
    pub(crate) reason: Reason,
    pub(crate) take: Box<dyn FnOnce() -> Task + 'a>,
}

impl Overflow<'_> {
    /// The name of the pool that had no room.
    pub fn pool_name(&self) -> &str {
        self.pool_name
    }

    /// [`Saturated`](Reason::Saturated), or [`NoThread`](Reason::NoThread) if the pool would have
    /// grown but could not.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// Takes the task, so that the submitter gets `Ok`. It counts as `caller_ran` once it is run,
    /// on whichever thread, and as `discarded` if it is dropped.
    pub fn into_task(self) -> Task {
        (self.take)()
    }
}

impl fmt::Debug for Overflow<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Overflow")
            .field("pool_name", &self.pool_name)
            .field("reason", &self.reason)
            .finish_non_exhaustive()
    }
}
