//! From `Running` to `Terminated`.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::shared::{Guarded, Shared};
use super::{Pool, State, context, hooks, in_place, maintenance};
use crate::task::{Promise, Reason, Task, TaskError, contain, promise};

impl Pool {
    /// Where the pool is in its life.
    pub fn state(&self) -> State {
        self.shared.control.state()
    }

    /// Stops accepting tasks. Those already accepted still run, delayed ones at their time; this
    /// does not wait for them.
    ///
    /// Periodic jobs end, and submitters that are waiting for room get an error.
    pub fn shutdown(&self) {
        self.shared.shut_down(State::Shutdown);
    }

    /// Stops accepting tasks, asks those that are running to [stop](crate::stop_requested), and
    /// returns those that were queued, oldest first. They count as cancelled.
    ///
    /// The tasks of a [`scope`](Self::scope) and ticks of periodic jobs are dropped, not returned.
    pub fn shutdown_now(&self) -> Vec<Task> {
        self.shared.shut_down(State::Stop)
    }

    /// Waits at most `timeout` for the pool to terminate, and returns whether it has: every worker
    /// has run its stop hook and left, expired tasks have been dropped, and the terminated hook has
    /// run.
    ///
    /// On one of the pool's own workers this returns false at once. Nor does it wait in the destructor
    /// of an expired task, which a pool has to finish before it can terminate.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        self.shared.wait_for_termination(timeout)
    }

    /// [`await_termination`](Self::await_termination) with no timeout, for any async runtime. The
    /// future does not keep the pool from shutting down when its last clone is dropped.
    pub fn terminated(&self) -> impl Future<Output = bool> + Send + use<> {
        let shared = Arc::clone(&self.shared);
        async move {
            if shared.awaits_this_thread() {
                return shared.state() == State::Terminated;
            }
            let (promise, mut terminated) = promise();
            {
                let waiting = &mut shared.guarded.lock().awaiting_termination;
                if shared.state() == State::Terminated {
                    return true;
                }
                if waiting.len() == waiting.capacity() {
                    waiting.retain(Promise::is_awaited);
                }
                waiting.push(promise);
            }
            std::future::poll_fn(|context| terminated.poll(context.waker())).await;
            true
        }
    }
}

impl Shared {
    pub(super) fn shut_down(self: &Arc<Self>, state: State) -> Vec<Task> {
        let mut pool = self.lock();
        // Before the state shows, so that nothing is accepted once it does.
        pool.backlog.shut_gate();
        pool.backlog.divert(true);
        self.control.advance_to(state);
        pool.refuse_waiters(Reason::ShutDown);
        self.changed.notify_all();
        let alarms = std::mem::take(&mut pool.agenda.alarms);
        let drained = if state == State::Stop {
            pool.backlog.drain()
        } else {
            Vec::new()
        };
        pool.ledger.cancelled += drained.len() as u64;
        drop(pool);

        for alarm in alarms {
            contain(|| drop(alarm));
        }
        let mut tasks = Vec::with_capacity(drained.len());
        for job in drained.into_iter().map(|task| task.job) {
            if job.must_stay_in_pool() {
                in_place::abandon(self.address(), job, TaskError::Cancelled);
            } else {
                tasks.push(Task::drained(job));
            }
        }
        self.terminate_if_done();
        tasks
    }

    pub(super) fn wait_for_termination(&self, timeout: Duration) -> bool {
        let terminated = || self.control.state() == State::Terminated;
        if !self.awaits_this_thread() {
            drop((self.changed).wait_until(self.guarded.lock(), Some(timeout), |_| terminated()));
        }
        terminated()
    }

    fn awaits_this_thread(&self) -> bool {
        context::is_worker_of(self) || maintenance::is_this_thread()
    }

    pub(super) fn terminate_if_done(self: &Arc<Self>) {
        let mut pool = self.guarded.lock();
        // By rule 3, no workers means no backlog.
        if matches!(self.control.state(), State::Shutdown | State::Stop)
            && self.control.workers() + pool.threads.leaving == 0
        {
            self.control.advance_to(State::Tidying);
            let _presence = Presence::new(self, &mut pool);
            let hooks = Arc::clone(&pool.hooks);
            let has_appointment = pool.agenda.appointment.is_some() && !pool.maintenance.has_work();
            drop(pool);
            if has_appointment {
                self.timer.cancel(&(Weak::clone(&self.this) as _));
            }
            hooks::call(&hooks.on_terminated);
        }
    }
}

/// Keeps a pool in `Tidying` until dropped. Each thread of the pool has one, and so do the call
/// of the terminated hook, and each piece of maintenance.
pub(super) struct Presence(Weak<Shared>);

impl Presence {
    pub(super) fn new(shared: &Shared, pool: &mut Guarded) -> Self {
        pool.threads.present += 1;
        Self(Weak::clone(&shared.this))
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let Some(shared) = self.0.upgrade() else {
            return;
        };
        let mut pool = shared.guarded.lock();
        let mut waiting = Vec::new();
        pool.threads.present -= 1;
        if pool.threads.present == 0 && shared.control.state() == State::Tidying {
            shared.control.advance_to(State::Terminated);
            shared.changed.notify_all();
            waiting = std::mem::take(&mut pool.awaiting_termination);
        }
        drop(pool);
        // Wakers and the hooks' destructors run in a thread-local's, where a panic would abort.
        for promise in waiting {
            contain(|| promise.resolve(()));
        }
        contain(|| drop(shared));
    }
}
