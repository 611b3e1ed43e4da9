//! Tasks that a pool hands over to its user.

use std::fmt;

use super::{Job, Panic, Reason, TaskError, stop};

/// What became of a task that left its pool before it was accounted for.
#[derive(Clone, Copy)]
pub(crate) enum Fate<'a> {
    Started,
    Panicked(&'a Panic),
    Dropped,
}

type Account = Box<dyn Fn(Fate<'_>) + Send>;

/// A task that a pool has given up: drained by [`shutdown_now`](crate::Pool::shutdown_now), or
/// taken by a [custom rejection handler](crate::Rejection::custom).
///
/// Dropping it resolves its handle: as [`Cancelled`](TaskError::Cancelled) if it was drained, and
/// as [`Discarded`](TaskError::Discarded) if a handler took it.
pub struct Task {
    job: Option<Job>,
    /// `None` for a drained task, which has been counted as cancelled.
    account: Option<Account>,
}

impl Task {
    pub(crate) fn drained(job: Job) -> Self {
        Self {
            job: Some(job),
            account: None,
        }
    }

    /// A task that met a saturated pool, and has yet to be counted.
    pub(crate) fn rejected(job: Job, account: Account) -> Self {
        Self {
            job: Some(job),
            account: Some(account),
        }
    }

    /// Runs the task on this thread. Its result or panic goes to its handle, never to the caller.
    pub fn run(mut self) {
        let Some(job) = self.job.take() else { return };
        self.report(Fate::Started);
        // The caller may be a task too, whose stop flag is not this task's.
        stop::lend(None, || {
            job.run(&|ending| {
                if let Some(panic) = ending.panic {
                    self.report(Fate::Panicked(panic));
                }
            });
        });
    }

    fn report(&self, fate: Fate<'_>) {
        if let Some(account) = &self.account {
            account(fate);
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        let Some(job) = self.job.take() else { return };
        self.report(Fate::Dropped);
        job.abandon(match self.account {
            Some(_) => TaskError::Discarded,
            None => TaskError::Cancelled,
        });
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
