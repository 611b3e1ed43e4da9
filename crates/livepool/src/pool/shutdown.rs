//! From `Running` to `Terminated`.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::locked::Locked;
use super::shared::{Guarded, Shared};
use super::{Pool, State, context, hooks};
use crate::task::{Reason, Task, contain};

impl Pool {
    /// Where the pool is in its life.
    pub fn state(&self) -> State {
        self.shared.control.state()
    }

    /// Stops accepting tasks. Those already accepted still run; this does not wait for them.
    ///
    /// Submitters that are waiting for room get an error.
    pub fn shutdown(&self) {
        drop(self.close(State::Shutdown));
        self.shared.terminate_if_done();
    }

    /// Stops accepting tasks, asks those that are running to [stop](crate::stop_requested), and
    /// returns those that were queued, oldest first. They count as cancelled.
    pub fn shutdown_now(&self) -> Vec<Task> {
        let mut pool = self.close(State::Stop);
        let drained: Vec<_> = pool
            .backlog
            .drain()
            .map(|it| Task::drained(it.job))
            .collect();
        pool.ledger.cancelled += drained.len() as u64;
        drop(pool);
        self.shared.terminate_if_done();
        drained
    }

    /// Waits at most `timeout` for the pool to terminate, and returns whether it has: every worker
    /// has run its stop hook and left, and the terminated hook has run.
    ///
    /// On one of the pool's own workers this returns false at once.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        let shared = &self.shared;
        let terminated = || self.state() == State::Terminated;
        if !context::is_worker_of(shared) {
            drop(
                shared
                    .changed
                    .wait_until(shared.guarded.lock(), Some(timeout), |_| terminated()),
            );
        }
        terminated()
    }

    fn close(&self, state: State) -> Locked<'_> {
        let mut pool = self.shared.lock();
        // Before the state shows, so that nothing is accepted once it does.
        pool.backlog.shut_gate();
        pool.backlog.divert(true);
        self.shared.control.advance_to(state);
        pool.refuse_waiters(Reason::ShutDown);
        self.shared.changed.notify_all();
        pool
    }
}

impl Shared {
    pub(super) fn terminate_if_done(self: &Arc<Self>) {
        let mut pool = self.guarded.lock();
        // By rule 3, no workers means no backlog.
        if matches!(self.control.state(), State::Shutdown | State::Stop)
            && self.control.workers() + pool.threads.leaving == 0
        {
            self.control.advance_to(State::Tidying);
            let _presence = Presence::new(self, &mut pool);
            let hooks = Arc::clone(&pool.hooks);
            drop(pool);
            hooks::call(&hooks.on_terminated);
        }
    }
}

/// Keeps a pool in `Tidying` until dropped. Each thread of the pool has one, and so does the call
/// of the terminated hook.
pub(super) struct Presence(Weak<Shared>);

impl Presence {
    pub(super) fn new(shared: &Arc<Shared>, pool: &mut Guarded) -> Self {
        pool.threads.present += 1;
        Self(Arc::downgrade(shared))
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let Some(shared) = self.0.upgrade() else {
            return;
        };
        let mut pool = shared.guarded.lock();
        pool.threads.present -= 1;
        if pool.threads.present == 0 && shared.control.state() == State::Tidying {
            shared.control.advance_to(State::Terminated);
            shared.changed.notify_all();
        }
        drop(pool);
        // This may drop the hooks, in a thread-local's destructor, where a panic would abort.
        contain(|| drop(shared));
    }
}
