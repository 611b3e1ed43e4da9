//! Delays, deadlines and timeouts. Each method does a bounded amount of work, and leaves the rest still due.

use super::{Backlog, TASKS_A_STEP};
use crate::queue::{Answer, Queued, TaskOptions};
use crate::sync::Nanos;

impl Backlog {
    pub(crate) fn next_due(&self) -> Option<Nanos> {
        self.indexed.next_due().map(|(due, _)| due)
    }

    /// Makes due tasks ready. Under `RunOldest`, pass `may_use_ring` as false: a submitter may run
    /// any task in the ring, and must not run a delayed one.
    pub(crate) fn end_delays(&mut self, now: Nanos, may_use_ring: bool) {
        for slot in self.indexed.take_due(now, TASKS_A_STEP) {
            // The task takes a turn, and all parts of the queue count towards one capacity.
            self.shut_gate_and_index();
            let entry = self.indexed.entry(slot);
            if may_use_ring && entry.forgets_ticket && !entry.in_line && entry.is_plain() {
                let task = self.indexed.remove(slot).task;
                self.push(task, &TaskOptions::PLAIN);
            } else {
                let order = self.next_order();
                self.indexed.end_delay(slot, order);
            }
        }
    }

    /// The earliest deadline outside the ring.
    #[inline]
    pub(crate) fn next_deadline(&self) -> Option<Nanos> {
        self.indexed.next_deadline().map(|(deadline, _)| deadline)
    }

    /// Takes out tasks whose deadline has come, with the answers of those that block in line. It does
    /// not see the tasks in the ring.
    pub(crate) fn take_past_deadline(&mut self, now: Nanos) -> Vec<(Queued, Option<Answer>)> {
        let next = || {
            let (_, slot) = self.indexed.next_deadline().filter(|it| it.0 <= now)?;
            let entry = self.indexed.remove(slot);
            Some((entry.task, entry.answer))
        };
        std::iter::from_fn(next).take(TASKS_A_STEP).collect()
    }

    /// Takes out tasks that arrived before `cutoff`, and says when the oldest remaining task
    /// arrived.
    pub(crate) fn expire(&mut self, cutoff: Nanos) -> (Vec<Queued>, Option<Nanos>) {
        // A task's age shows only once it is out of the ring, so one that has not expired comes out
        // too.
        let _ = (0..=TASKS_A_STEP).all(|_| self.index_oldest().is_some_and(|it| it < cutoff));
        let mut expired = Vec::new();
        loop {
            match self.indexed.oldest() {
                Some((arrived, slot)) if arrived < cutoff && expired.len() < TASKS_A_STEP => {
                    expired.push(self.indexed.remove(slot).task);
                }
                oldest => return (expired, oldest.map(|(arrived, _)| arrived)),
            }
        }
    }
}
