//! From `Running` to `Terminated`.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::{Guarded, Shared, context, in_place};
use crate::member::State;
use crate::task::{Promise, Reason, Task, TaskError, contain, promise};

impl Shared {
    pub(super) fn shut_down(self: &Arc<Self>, state: State) -> Vec<Task> {
        let mut pool = self.lock();
        // The gate is shut before the new state shows, so that nothing is accepted once it does.
        pool.backlog.shut_gate();
        pool.backlog.divert(true);
        self.control.advance_to(state);
        pool.refuse_waiters(Reason::ShutDown);
        self.changed.notify_all();
        let alarms = std::mem::take(&mut pool.deadlines.alarms);
        let drained = if state == State::Stop {
            pool.backlog.drain()
        } else {
            Vec::new()
        };
        pool.counters.cancelled += drained.len() as u64;
        pool.unlock();

        for alarm in alarms {
            contain(|| drop(alarm));
        }
        if state == State::Stop {
            self.drop_futures(None);
        }
        let mut tasks = Vec::with_capacity(drained.len());
        for job in drained.into_iter().map(|task| task.job) {
            if job.properties().must_stay_in_pool {
                in_place::abandon(self, job, TaskError::Cancelled);
            } else {
                tasks.push(Task::drained(job));
            }
        }
        self.terminate_if_done();
        tasks
    }

    pub(super) fn wait_for_termination(&self, timeout: Duration) -> bool {
        let terminated = || self.control.state() == State::Terminated;
        if !context::is_thread_of(self) {
            drop((self.changed).wait_until(self.guarded.lock(), Some(timeout), |_| terminated()));
        }
        terminated()
    }

    pub(crate) async fn terminated(self: Arc<Self>) -> bool {
        let is_terminated = || self.control.state() == State::Terminated;
        if context::is_thread_of(&self) {
            return is_terminated();
        }
        let (promise, mut terminated) = promise();
        {
            let waiting = &mut self.guarded.lock().awaiting_termination;
            if is_terminated() {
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

    pub(super) fn terminate_if_done(self: &Arc<Self>) {
        let mut pool = self.guarded.lock();
        // By rules 3 and 10, no workers means no backlog and no futures.
        if matches!(self.control.state(), State::Shutdown | State::Stop)
            && self.control.workers() + pool.threads.leaving == 0
        {
            self.control.advance_to(State::Tidying);
            let _presence = TerminationGuard::new(self, &mut pool);
            let callbacks = Arc::clone(&pool.callbacks);
            let has_appointment =
                pool.deadlines.appointment.is_some() && !pool.maintenance.has_work();
            drop(pool);
            if has_appointment {
                self.timer.cancel(&(Weak::clone(&self.this) as _));
            }
            self.call_hook("on_terminated", &callbacks.hooks.on_terminated);
        }
    }
}

/// Keeps a pool in `Tidying` until dropped. Each thread of the pool has one, and so do the call
/// of the terminated hook, and each piece of maintenance.
pub(super) struct TerminationGuard(Weak<Shared>);

impl TerminationGuard {
    pub(super) fn new(shared: &Shared, pool: &mut Guarded) -> Self {
        pool.threads.termination_guards += 1;
        Self(Weak::clone(&shared.this))
    }
}

impl Drop for TerminationGuard {
    fn drop(&mut self) {
        let Some(shared) = self.0.upgrade() else {
            return;
        };
        let mut pool = shared.guarded.lock();
        let mut waiting = Vec::new();
        pool.threads.termination_guards -= 1;
        if pool.threads.termination_guards == 0 && shared.control.state() == State::Tidying {
            shared.control.advance_to(State::Terminated);
            shared.changed.notify_all();
            waiting = std::mem::take(&mut pool.awaiting_termination);
        }
        drop(pool);
        // This may be running in the destructor of a thread-local, where a panic would abort.
        for promise in waiting {
            contain(|| promise.resolve(()));
        }
        contain(|| drop(shared));
    }
}
