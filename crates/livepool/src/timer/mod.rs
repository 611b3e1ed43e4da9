//! The thread that keeps time for pools. It runs no user code, since every pool depends on it.
//!
//! Pools that were built at the same nice value share a timer, so most processes have one. A forked
//! child, which inherits no thread, gets its own. A timer has at most one appointment for each pool.

#[cfg_attr(not(livepool_loom), path = "real.rs")]
#[cfg_attr(livepool_loom, path = "model.rs")]
mod backend;

use std::cell::Cell;
use std::sync::Arc;

pub(crate) use backend::Timer;

use crate::sync::{Nanos, thread_local};

/// What a client waits at least before it looks again, so that a tiny setting cannot make it spin.
pub(crate) const SHORTEST_RETRY: Nanos = 1_000_000;

thread_local! {
    static IS_THIS_THREAD: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn is_this_thread() -> bool {
    IS_THIS_THREAD.with(Cell::get)
}

pub(crate) trait Client: Send + Sync {
    /// Called on the timer's thread, at or after the time asked for.
    fn on_time(self: Arc<Self>);
}
