//! The line of tasks that wait for room.

use super::Backlog;
use crate::queue::indexed::Way;
use crate::queue::{Answer, Queued, TaskOptions, Ticket};
use crate::sync::Nanos;

impl Backlog {
    /// Puts a task in line. A submitter that blocks is given an `answer`, and watches its own
    /// patience. Any other task shows as [overdue](Self::next_overdue) from `gives_up_at` on.
    pub(crate) fn join_line(
        &mut self,
        task: Queued,
        options: &TaskOptions,
        answer: Option<Answer>,
        gives_up_at: Option<Nanos>,
    ) -> Ticket {
        let ticket = self.add(task, options, Way::Line(answer));
        if let (Some(time), Some(slot)) = (gives_up_at, self.indexed.find(ticket)) {
            self.indexed.patience.set(slot, time);
        }
        ticket
    }

    /// The task in line that gives up first, and when.
    #[inline]
    pub(crate) fn next_overdue(&self) -> Option<(Nanos, Ticket)> {
        let (time, slot) = self.indexed.patience.next_end()?;
        Some((time, self.indexed.ticket(slot)))
    }

    pub(crate) fn is_in_line(&self, ticket: Ticket) -> bool {
        (self.indexed.find(ticket)).is_some_and(|slot| self.indexed.entry(slot).in_line)
    }

    /// The task in line whose turn it is, or that of those that are ready. A named group's task is
    /// passed over unless its group `may_queue`, which is asked with how many it has queued.
    pub(crate) fn next_in_line(
        &mut self,
        ready_only: bool,
        may_queue: impl FnOnce(usize) -> bool,
    ) -> Option<Ticket> {
        let mut slot = self.indexed.line.first(ready_only);
        if self.groups().total().in_line > 0 {
            let queued = self.len() - self.groups().total().queued;
            let rival = slot.map(|_| (queued, self.ungrouped()));
            let named = self.indexed.groups.next_in_line(ready_only, rival);
            slot = named.filter(|it| may_queue(it.1)).map(|it| it.0).or(slot);
        }
        slot.map(|slot| self.indexed.ticket(slot))
    }

    /// Queues the task with this ticket, which must be in line.
    pub(crate) fn admit(&mut self, ticket: Ticket) -> (Option<Answer>, Ticket) {
        let slot = self.indexed.find(ticket).expect("it is in line");
        let answer = self.indexed.take_answer(slot);
        let entry = self.indexed.entry(slot);
        // The ring is faster, since a ready task in the indexed queue diverts the workers. Moving
        // there changes the task's ticket, though, and only a blocked submitter can be told of
        // that.
        if answer.is_some() && entry.is_plain() && entry.may_run_on_caller {
            let task = self.indexed.remove(slot).task.admitted();
            return (answer, self.push(task, &TaskOptions::PLAIN));
        }
        let order = self.next_order();
        (answer, self.indexed.admit(slot, order))
    }

    /// Takes out the task with this ticket, or else the first, if it is in line.
    pub(crate) fn leave_line(
        &mut self,
        ticket: Option<Ticket>,
    ) -> Option<(Queued, Option<Answer>)> {
        let ticket = ticket.or_else(|| self.next_in_line(false, |_| true));
        let slot = self.indexed.find(ticket.filter(|&it| self.is_in_line(it))?);
        let entry = self.indexed.remove(slot?);
        Some((entry.task, entry.answer))
    }
}
