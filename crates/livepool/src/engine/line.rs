//! The line of tasks that wait for room in the queue: letting them in, and turning them away.

use super::{Locked, Room};
use crate::queue::{Answer, Ticket};
use crate::task::{Reason, TaskError};

impl Locked<'_> {
    /// Lets tasks in from the line, in its order. One that is held, or whose group has its share of the
    /// queue, does not keep the others from an idle worker or a slot.
    pub(super) fn admit_waiters(&mut self) {
        while self.backlog.in_line() > 0 {
            let room = self.room();
            let for_worker =
                |it: &mut Self| room.has_idle_worker.then(|| it.next_ready_in_line())?;
            match self.next_for_slot(&room).or_else(|| for_worker(self)) {
                Some(ticket) => self.admit(ticket),
                None => return,
            }
        }
    }

    /// The task in line that is to have a free slot.
    pub(super) fn next_for_slot(&mut self, room: &Room) -> Option<Ticket> {
        let may_queue = |queued| room.has_slot_for(queued);
        may_queue(0).then(|| self.backlog.next_in_line(false, may_queue))?
    }

    fn next_ready_in_line(&mut self) -> Option<Ticket> {
        self.backlog.next_in_line(true, |_| true)
    }

    /// Queues the task with this ticket, which must be in line.
    pub(super) fn admit(&mut self, ticket: Ticket) {
        let (answer, ticket) = self.backlog.admit(ticket);
        self.accept(answer, Some(ticket));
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
        if self.backlog.ready() == 0
            && let Some(ticket) = self.next_ready_in_line()
        {
            self.admit(ticket);
        }
    }
}
