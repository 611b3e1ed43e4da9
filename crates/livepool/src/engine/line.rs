//! The line of tasks that wait for room in the queue: letting them in, and turning them away.

use super::Locked;
use crate::queue::{Answer, Ticket};
use crate::task::{Reason, TaskError};

impl Locked<'_> {
    /// Lets tasks in from the line, in its order. A held one there does not keep the others from an
    /// idle worker.
    pub(super) fn admit_waiters(&mut self) {
        while self.backlog.in_line() > 0 {
            let room = self.room();
            if !(room.has_slot || room.has_idle_worker && self.backlog.ready_in_line() > 0) {
                return;
            }
            let (answer, ticket) = self.backlog.admit_first(!room.has_slot);
            self.accept(answer, Some(ticket));
        }
    }

    /// Whether `max_waiting` lets one more task wait for room.
    pub(super) fn has_room_in_line(&self) -> bool {
        self.backlog.in_line() < self.settings.max_waiting.limit()
    }

    /// Lets a blocked submitter go on.
    pub(super) fn accept(&mut self, answer: Option<Answer>, ticket: Option<Ticket>) {
        if let Some(answer) = answer {
            self.after_unlock().answers.push((answer, Ok(ticket)));
        }
    }

    /// Refuses the task with this ticket, or else the first in line. False if it is not in line.
    pub(super) fn turn_away(&mut self, ticket: Option<Ticket>, reason: Reason) -> bool {
        let Some((task, answer)) = self.backlog.leave_line(ticket) else {
            return false;
        };
        self.counters.refused += 1;
        match answer {
            Some(answer) => (self.after_unlock().answers).push((answer, Err((reason, task.job)))),
            None => self.abandon_later(task.job, TaskError::Rejected(reason)),
        }
        true
    }

    pub(super) fn refuse_waiters(&mut self, reason: Reason) {
        while self.turn_away(None, reason) {}
    }

    /// Lets in a task that could start now, for a worker that is about to take it. That worker may
    /// never be idle, which is what would otherwise let the task in.
    pub(super) fn admit_for_busy_worker(&mut self) {
        if self.backlog.ready_in_line() > 0 && self.backlog.ready() == 0 {
            let (answer, ticket) = self.backlog.admit_first(true);
            self.accept(answer, Some(ticket));
        }
    }
}
