//! A worker that waits for one of its own pool's tasks runs it, so that the pool cannot deadlock.

use std::time::Duration;

use super::context::Context;
use crate::events;
use crate::queue::{Assigned, Joinable, Ticket};
use crate::sync::now;
use crate::task::{Ending, Receiver, TaskError, stop};

const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);
/// Past this, a task that could wait in line does, so that a chain of them cannot use up the stack.
const DEEP: usize = 16;

/// What has come of a worker's attempt to run a task that it waits for.
pub(crate) enum Help {
    /// The task has left the queue.
    NotNeeded,
    /// It ran that task or one ahead of it.
    Given,
    NotYet,
}

impl Context {
    pub(super) fn has_any_key(&self) -> bool {
        self.key.get().is_some() || self.nested.borrow().iter().any(Option::is_some)
    }

    pub(super) fn is_deep(&self) -> bool {
        self.nested.borrow().len() >= DEEP
    }

    /// Returns once `result` is resolved.
    pub(super) fn join<T>(&self, ticket: Option<Ticket>, result: &Receiver<T>) {
        // This may be the only worker, so nobody else would take a held task when it is ready.
        let mut pause = SHORTEST_PAUSE;
        while !result.is_resolved() {
            match ticket.map_or(Help::NotNeeded, |ticket| self.help_with(ticket)) {
                Help::Given => {}
                Help::NotNeeded => drop(self.block_on_others(|| result.wait(None))),
                Help::NotYet => {
                    self.block_on_others(|| result.wait(Some(pause)));
                    pause = LONGEST_PAUSE.min(2 * pause);
                }
            }
        }
    }

    /// Tells the pool that, during `wait`, this worker will make no room.
    pub(crate) fn block_on_others<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.shared.lock().threads.joining += 1;
        let result = wait();
        self.shared.guarded.lock().threads.joining -= 1;
        result
    }

    /// Runs the task of this ticket inside the current one, or takes a step towards that.
    pub(crate) fn help_with(&self, ticket: Ticket) -> Help {
        let mut pool = self.shared.lock_to_reach(ticket);
        match pool.backlog.join(ticket) {
            Joinable::NotQueued => Help::NotNeeded,
            Joinable::Held(key @ Some(_))
                if self.key.get() == key || self.nested.borrow().contains(&key) =>
            {
                pool.cancel(ticket, TaskError::WouldDeadlock);
                Help::NotNeeded
            }
            Joinable::Held(_) => Help::NotYet,
            Joinable::Run(task, answer) => {
                pool.accept(answer, None);
                drop(pool);
                self.run_nested(task);
                Help::Given
            }
        }
    }

    pub(super) fn run_nested(&self, Assigned { task, key }: Assigned) {
        let (began, stamp, site) = (now(), task.stamp, task.job.site());
        let ended = |ending: Ending<'_>| {
            self.recorder.nested_task_ended(stamp, began, ending);
            if let Some(panic) = ending.panic {
                events::panicked(&self.shared.name, site, panic);
            }
        };
        self.nested.borrow_mut().push(key);
        if self.shared.timeouts.has_expired(stamp, || began) {
            self.shared.expire(task.job);
        } else {
            stop::lend(None, || self.run_job(task.job, &ended));
        }
        self.nested.borrow_mut().pop();
        if let Some(key) = key {
            self.shared.lock().backlog.release(key);
        }
    }
}
