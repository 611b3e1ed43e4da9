//! Why a task was not accepted, or gave no value.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::io;
use std::sync::{Mutex, PoisonError};

/// Why a pool refused a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// Every worker is busy, the queue is full, and the pool is at its maximum size. If the task
    /// was to wait for room, then too many others were waiting, or no room could come in time.
    /// A limit is saturated when it has no permit for the request, and its queue is full.
    Saturated,
    /// The pool has been shut down.
    ShutDown,
    /// The task needed a new thread, and none could be started.
    NoThread,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Saturated => "the pool is saturated",
            Self::ShutDown => "the pool is shut down",
            Self::NoThread => "the pool could not start a thread",
        })
    }
}

/// A task that a pool refused. It has not run, and the pool never will run it.
///
/// ```
/// # let pool = livepool::Pool::builder("query").build()?;
/// pool.shutdown();
/// let rejected = pool.submit(|| 6 * 7).unwrap_err();
/// assert_eq!(rejected.reason(), livepool::Reason::ShutDown);
/// assert_eq!(rejected.into_task()(), 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Rejected<F> {
    reason: Reason,
    // Never locked: the mutex makes the error `Sync` for any `Send` task.
    task: Mutex<F>,
}

impl<F> Rejected<F> {
    pub(crate) fn new(reason: Reason, task: F) -> Self {
        let task = Mutex::new(task);
        Self { reason, task }
    }

    /// Why the task was refused.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// Gives the task back.
    pub fn into_task(self) -> F {
        self.task
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl<F> fmt::Debug for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejected")
            .field("reason", &self.reason)
            .finish_non_exhaustive()
    }
}

impl<F> fmt::Display for Rejected<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        TaskError::Rejected(self.reason).fmt(f)
    }
}

impl<F> Error for Rejected<F> {}

/// Why a task gave no value.
///
/// ```
/// use livepool::TaskError;
///
/// fn status(error: &TaskError) -> u16 {
///     match error {
///         TaskError::Rejected(_) | TaskError::Expired | TaskError::Discarded => 503,
///         _ => 500,
///     }
/// }
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum TaskError {
    /// The task panicked.
    Panicked(Panic),
    /// The task never ran: it was cancelled, or drained by `shutdown_now` and then dropped.
    ///
    /// A future may have been polled before that. It also ends so if nothing can wake it any more.
    Cancelled,
    /// The task never ran: the rejection policy dropped it.
    Discarded,
    /// The task never ran: it was in the queue for longer than the pool's `queue_timeout`, or its
    /// [deadline](crate::TaskBuilder::deadline) came.
    Expired,
    /// The task never ran: the pool refused it.
    Rejected(Reason),
    /// Another of the pool's tasks waited for this one, and that wait could never have ended.
    ///
    /// If the task was still queued, it never runs and counts as cancelled. If it had started, and
    /// was itself waiting for the task that joined it, it runs on and its result is dropped.
    WouldDeadlock,
    /// A [limit](crate::Limit::run) dropped the future, which had passed the run timeout.
    TimedOut,
    /// The task never ran: its worker could not make the [state](crate::Pool::with_state) that it
    /// needs. [`WithState::last_error`](crate::WithState::last_error) says why.
    NoState,
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panicked(panic) => write!(f, "the task panicked: {}", panic.message()),
            Self::Cancelled => f.write_str("the task was cancelled"),
            Self::Discarded => f.write_str("the task was discarded by the rejection policy"),
            Self::Expired => f.write_str("the task waited past the queue timeout or its deadline"),
            Self::WouldDeadlock => {
                f.write_str("waiting for the task would have deadlocked the pool")
            }
            Self::TimedOut => f.write_str("the task was stopped at the run timeout"),
            Self::NoState => f.write_str("the worker could not make the state that the task needs"),
            Self::Rejected(reason) => write!(f, "the task was rejected: {reason}"),
        }
    }
}

impl Error for TaskError {}

/// Lets `?` pass the error on from a function that returns `io::Result`.
///
/// ```
/// use livepool::{Pool, TaskError};
///
/// async fn read(files: &Pool) -> std::io::Result<Vec<u8>> {
///     files.run(|| std::fs::read("Cargo.toml")).await?
/// }
///
/// let files = Pool::builder("files").build()?;
/// files.shutdown();
/// let error = futures_lite::future::block_on(read(&files)).unwrap_err();
/// assert!(matches!(error.downcast(), Ok(TaskError::Rejected(_))));
/// # Ok::<(), livepool::InvalidSettings>(())
/// ```
impl From<TaskError> for io::Error {
    fn from(error: TaskError) -> Self {
        Self::other(error)
    }
}

impl<F> From<Rejected<F>> for TaskError {
    fn from(rejected: Rejected<F>) -> Self {
        Self::Rejected(rejected.reason)
    }
}

/// A panic caught in a task.
///
/// ```
/// # let pool = livepool::Pool::builder("query").build()?;
/// let outcome = pool.submit(|| panic!("no such user"))?.join();
/// assert!(matches!(outcome, Err(livepool::TaskError::Panicked(it)) if it.message() == "no such user"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Panic(Box<Caught>);

struct Caught {
    message: String,
    // Never locked: the mutex makes the error `Sync`.
    payload: Mutex<Box<dyn Any + Send>>,
}

impl Panic {
    pub(crate) fn new(payload: Box<dyn Any + Send>) -> Self {
        let message = (payload.downcast_ref::<&str>().copied())
            .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
            .unwrap_or("(the payload is not a string)")
            .to_owned();
        let payload = Mutex::new(payload);
        Self(Box::new(Caught { message, payload }))
    }

    /// The text given to `panic!`, or a fixed note if the payload is not a string.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The payload, as [`std::panic::resume_unwind`] takes it.
    pub fn into_payload(self) -> Box<dyn Any + Send> {
        self.0
            .payload
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Panic").field(&self.message()).finish()
    }
}
