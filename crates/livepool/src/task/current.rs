//! What the task that is running on this thread can tell its pool or limit, and ask of it.

use std::cell::Cell;

use crate::sync::{Nanos, now, thread_local};

thread_local! {
    static HAS_FAILED: Cell<bool> = const { Cell::new(false) };
}

thread_local! {
    static DEADLINE: Cell<Nanos> = const { Cell::new(Nanos::MAX) };
}

/// Has the task that calls this count in [`Stats::failed`](crate::Stats::failed) when it ends.
///
/// It works in any task or future that a pool's worker runs, and in the work of a
/// [limit's `run`](crate::Limit::run) or layer. The innermost of them counts it, once. Anywhere else it
/// does nothing.
///
/// ```
/// let pool = livepool::Pool::builder("mail").build()?;
/// let sent = pool.submit(|| {
///     if std::fs::read("no-such-letter").is_err() {
///         livepool::report_failure();
///     }
/// })?;
/// sent.join()?;
/// assert_eq!((pool.stats().completed, pool.stats().failed), (1, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn report_failure() {
    HAS_FAILED.with(|it| it.set(true));
}

/// Reports an `Err` as a failure, and passes the result on.
pub(crate) fn reported<T, E>(result: Result<T, E>) -> Result<T, E> {
    result.inspect_err(|_| report_failure())
}

#[inline(always)]
pub(crate) fn has_failed() -> bool {
    HAS_FAILED.with(Cell::get)
}

/// Whether a failure has been reported since this was last called.
#[inline(always)]
pub(crate) fn take_failure() -> bool {
    HAS_FAILED.with(|it| it.replace(false))
}

pub(crate) fn is_past_deadline() -> bool {
    let deadline = DEADLINE.with(Cell::get);
    deadline != Nanos::MAX && deadline <= now()
}

/// Runs `task` with this deadline in place of the one that the thread had.
#[inline(always)]
pub(crate) fn with_deadline<T>(deadline: Option<Nanos>, task: impl FnOnce() -> T) -> T {
    struct Restore(Nanos);

    impl Drop for Restore {
        #[inline(always)]
        fn drop(&mut self) {
            DEADLINE.with(|it| it.set(self.0));
        }
    }

    let _restore = Restore(DEADLINE.with(|it| it.replace(deadline.unwrap_or(Nanos::MAX))));
    task()
}

/// Runs a part of the current task that has to end by this time too.
#[inline(always)]
pub(crate) fn with_earlier_deadline<T>(deadline: Option<Nanos>, part: impl FnOnce() -> T) -> T {
    match deadline {
        Some(it) => with_deadline(Some(it.min(DEADLINE.with(Cell::get))), part),
        None => part(),
    }
}

/// Runs `task`, and returns also whether it reported a failure. The task beneath it does not hear.
#[inline(always)]
pub(crate) fn with_own_failure<T>(task: impl FnOnce() -> T) -> (T, bool) {
    struct Restore(bool);

    impl Drop for Restore {
        #[inline(always)]
        fn drop(&mut self) {
            HAS_FAILED.with(|it| it.set(self.0));
        }
    }

    let _restore = Restore(take_failure());
    (task(), take_failure())
}

/// While it lives, a task runs on top of another, whose deadline and outcome are set aside. It is no
/// function that takes a closure, since each frame counts in a deep chain of joins.
pub(crate) struct Apart {
    deadline: Nanos,
    has_failed: bool,
}

impl Apart {
    pub(crate) fn begin() -> Self {
        Self {
            deadline: DEADLINE.with(|it| it.replace(Nanos::MAX)),
            has_failed: take_failure(),
        }
    }
}

impl Drop for Apart {
    fn drop(&mut self) {
        DEADLINE.with(|it| it.set(self.deadline));
        HAS_FAILED.with(|it| it.set(self.has_failed));
    }
}
