//! Rejection policies.

use std::fmt;
use std::sync::Arc;

use crate::task::{Contained, Overflow};

/// What a running pool does with a task when every thread is busy, the queue is full and it cannot
/// grow. After a shutdown, every policy returns an error.
///
/// ```
/// use livepool::{Pool, Rejection};
///
/// // A batch job's producer should wait, where a server should refuse.
/// let pool = Pool::builder("import").rejection(Rejection::Block).build()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rejection {
    /// Return the task in an error. This is the default.
    Abort,
    /// Run the task on the submitting thread.
    CallerRuns,
    /// Drop the task and return `Ok`. Its handle resolves as `Discarded`.
    Discard,
    /// Drop the oldest queued tasks until the new one fits. With a hand-off, drop the new one.
    DiscardOldest,
    /// Queue the task, and run the oldest queued one on the submitting thread. With a hand-off,
    /// run the new one.
    RunOldest,
    /// Wait for room, by priority and then in order of arrival. One of the pool's own workers runs the task instead,
    /// since it could be waiting for itself.
    Block,
    /// Ask a handler, made with [`Rejection::custom`].
    Custom(RejectionHandler),
}

impl Rejection {
    /// A policy that calls `handler` on the submitting thread. If it takes the task out of the
    /// [`Overflow`], the submitter gets `Ok`; if not, an error.
    ///
    /// ```
    /// use livepool::{Pool, Rejection};
    ///
    /// let spare = Pool::builder("spare").build()?;
    /// let spill = Rejection::custom(move |overflow| {
    ///     let task = overflow.into_task();
    ///     // If the spare pool refuses it too, the task is dropped and counts as discarded.
    ///     let _ = spare.execute(|| task.run());
    /// });
    /// let pool = Pool::builder("main").rejection(spill).build()?;
    /// # Ok::<(), livepool::InvalidSettings>(())
    /// ```
    pub fn custom(handler: impl Fn(Overflow<'_>) + Send + Sync + 'static) -> Self {
        let handler = Contained::new(handler);
        Self::Custom(RejectionHandler(Arc::new(move |it| (*handler)(it))))
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Abort => "abort",
            Self::CallerRuns => "caller_runs",
            Self::Discard => "discard",
            Self::DiscardOldest => "discard_oldest",
            Self::RunOldest => "run_oldest",
            Self::Block => "block",
            Self::Custom(_) => "custom",
        })
    }
}

/// The handler of a [`Rejection::Custom`]. It equals only its own clones.
#[derive(Clone)]
pub struct RejectionHandler(pub(crate) Arc<dyn Fn(Overflow<'_>) + Send + Sync>);

impl PartialEq for RejectionHandler {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for RejectionHandler {}

impl fmt::Debug for RejectionHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RejectionHandler").finish_non_exhaustive()
    }
}
