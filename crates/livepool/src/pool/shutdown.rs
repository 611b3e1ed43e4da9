//! Ending a pool.

use std::sync::Arc;
use std::time::Duration;

use super::Pool;
use crate::member::{Member, State};
use crate::task::Task;

impl Pool {
    /// Where the pool is in its life.
    pub fn state(&self) -> State {
        self.shared.state()
    }

    /// Stops accepting tasks. Those already accepted still run, delayed ones at their time; this
    /// does not wait for them. Futures are polled until they end.
    ///
    /// Periodic jobs end, and submitters that are waiting for room get an error.
    pub fn shutdown(&self) {
        Arc::clone(&self.shared).close(State::Shutdown);
    }

    /// Stops accepting tasks, asks those that are running to [stop](crate::stop_requested), and
    /// returns those that were queued, oldest first. They count as cancelled.
    ///
    /// The tasks of a [`scope`](Self::scope) and ticks of periodic jobs are dropped, not returned.
    /// So are futures: at once, or at the end of a poll that is under way.
    pub fn shutdown_now(&self) -> Vec<Task> {
        Arc::clone(&self.shared).close(State::Stop)
    }

    /// Blocks for at most `timeout` until the pool terminates, and returns whether it has: every worker
    /// has run its stop hook and left, expired tasks have been dropped, and the terminated hook has
    /// run.
    ///
    /// On one of the pool's own workers this returns false at once. Nor does it wait in the destructor
    /// of an expired task, which a pool has to finish before it can terminate.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        self.shared.await_termination(timeout)
    }

    /// [`await_termination`](Self::await_termination) with no timeout, for any async runtime. The
    /// future does not keep the pool from shutting down when its last clone is dropped.
    pub fn terminated(&self) -> impl Future<Output = bool> + Send + use<> {
        Arc::clone(&self.shared).terminated()
    }
}
