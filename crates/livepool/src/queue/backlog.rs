//! The queue as the holder of the pool's lock sees it: the ring and the indexed queue, in one
//! order.
//!
//! Plain tasks go to the ring, and all others to the indexed queue. To take a task out of the
//! middle of the ring, the backlog first moves the tasks ahead of it to the indexed queue. A task
//! moves at most once, and a cancelled one leaves nothing behind. Workers stay diverted while the
//! indexed queue has a ready task, which keeps the order.

use std::cmp::Reverse;
use std::sync::Arc;

use super::indexed::{Entry, Hold, IndexedQueue, Order, order_in_ring};
use super::lanes::Link;
use super::ring::RingOwner;
use super::{Answer, Assigned, Key, Queued, Ring, TaskOptions, Ticket};
use crate::stats::Stamp;
use crate::sync::Nanos;

/// Bounds how long one step through a long queue holds the pool's lock.
const TASKS_A_STEP: usize = 1024;

pub(crate) struct Backlog {
    ring: RingOwner,
    indexed: IndexedQueue,
    pushed_under_lock: u64,
    last_was_plain: bool,
    // These are copies of what the ring was last told, so that reading them touches no contended
    // cache line.
    gate_shut: bool,
    diverted: bool,
    limit: usize,
    more_under_lock: bool,
}

/// Where a task is that someone waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Position {
    /// It has left the queue, or was never in it.
    Gone,
    /// It needs only a thread, or an earlier task with its key does.
    Ready {
        may_run_on_caller: bool,
    },
    Delayed,
    /// A task that has this key has started, and has to end first.
    Behind(Key),
}

impl Default for Backlog {
    fn default() -> Self {
        let mut ring = RingOwner::new();
        ring.set_gate_shut(true);
        Self {
            ring,
            indexed: IndexedQueue::default(),
            pushed_under_lock: 0,
            last_was_plain: true,
            gate_shut: true,
            diverted: false,
            limit: 0,
            more_under_lock: false,
        }
    }
}

/// The ring and its two switches.
impl Backlog {
    pub(crate) fn ring(&self) -> Arc<Ring> {
        self.ring.share()
    }

    /// From now until [`Backlog::reopen`], the queue grows only under the lock.
    pub(crate) fn shut_gate(&mut self) {
        if !std::mem::replace(&mut self.gate_shut, true) {
            self.ring.set_gate_shut(true);
        }
    }

    /// Lets submitters fill the queue up to `capacity` without the lock.
    pub(crate) fn reopen(&mut self, capacity: usize) {
        // After a task with options, the next task would probably only shut the gate again.
        if self.gate_shut && !self.last_was_plain {
            return;
        }
        let limit = capacity.saturating_sub(self.indexed.len());
        if std::mem::replace(&mut self.limit, limit) != limit {
            self.ring.set_limit(limit);
        }
        // A submitter that checked for room before the gate was shut may still win its CAS. Only
        // one can, so the gate opens only when there is room for one.
        if self.gate_shut && self.len() < capacity {
            self.gate_shut = false;
            self.ring.set_gate_shut(false);
        }
    }

    /// While workers are diverted, the queue shrinks only under the lock.
    pub(crate) fn divert(&mut self, wanted: bool) {
        let indexed = self.indexed.ready() > 0;
        if std::mem::replace(&mut self.more_under_lock, indexed) != indexed {
            self.ring.set_more_under_lock(indexed);
        }
        let diverted = wanted || indexed;
        if std::mem::replace(&mut self.diverted, diverted) != diverted {
            self.ring.set_diverted(diverted);
        }
    }

    /// Frees an empty ring's blocks.
    pub(crate) fn release_memory(&mut self) {
        self.freeze();
        self.pushed_under_lock += self.ring.release_blocks();
    }

    /// Whether a burst has left the indexed queue with far more memory than its tasks need.
    #[inline]
    pub(crate) fn is_sparse(&self) -> bool {
        self.indexed.is_sparse()
    }

    /// Frees that memory, if the queue is still sparse.
    pub(crate) fn compact(&mut self) {
        if self.is_sparse() {
            self.indexed.compact();
        }
    }

    fn freeze(&mut self) {
        self.shut_gate();
        self.divert(true);
    }
}

/// Counting tasks, and adding them.
impl Backlog {
    /// The tasks that take capacity: the ready and the held.
    pub(crate) fn len(&self) -> usize {
        self.ring.len() + self.indexed.len()
    }

    /// The tasks that a worker could start now.
    pub(crate) fn ready(&self) -> usize {
        self.ring.len() + self.indexed.ready()
    }

    /// The tasks that wait for their time or their key.
    pub(crate) fn held(&self) -> usize {
        self.indexed.len() - self.indexed.ready()
    }

    /// The tasks that wait for room.
    pub(crate) fn in_line(&self) -> usize {
        self.indexed.waiting.len()
    }

    /// The tasks that wait for room, and that no key or delay holds back.
    pub(crate) fn ready_in_line(&self) -> usize {
        self.indexed.waiting.ready()
    }

    /// Whether any task waits for a worker or a key, and not just for its time.
    pub(crate) fn has_work_due(&self) -> bool {
        self.ready() + self.ready_in_line() + self.indexed.behind() > 0
    }

    /// How many tasks went in without the lock.
    pub(crate) fn pushed_freely(&self) -> u64 {
        self.ring.pushed() - self.pushed_under_lock
    }

    /// Whether a worker could start this task now.
    pub(crate) fn would_be_ready(&self, options: &TaskOptions) -> bool {
        options.delay.unwrap_or(0) == 0
            && options
                .key
                .is_none_or(|key| self.indexed.lane(key).is_none())
    }

    pub(crate) fn push(&mut self, task: Queued, options: TaskOptions) -> Ticket {
        self.last_was_plain = options == TaskOptions::PLAIN;
        if self.last_was_plain {
            self.pushed_under_lock += 1;
            return Ticket::Ring(self.ring.push_past_gate(task));
        }
        let order = self.next_order();
        self.indexed.add(task, options, order, None)
    }

    /// Gives a task that [would be ready](Self::would_be_ready) straight to a worker.
    pub(crate) fn bypass(&mut self, task: Queued, key: Option<Key>) -> Assigned {
        let hold = self.indexed.ask_for_key(key, Link::NONE);
        debug_assert!(hold == Hold::None, "rule 7");
        Assigned { task, key }
    }

    fn next_order(&mut self) -> Order {
        self.indexed.order_at(self.ring.pushed())
    }
}

/// The line of tasks that wait for room.
impl Backlog {
    /// Puts a task in line. A submitter that blocks is given an `answer`, and watches its own
    /// deadline. Any other task shows as [overdue](Self::next_overdue) from its `deadline` on.
    pub(crate) fn join_line(
        &mut self,
        task: Queued,
        options: TaskOptions,
        answer: Option<Answer>,
        deadline: Option<Nanos>,
    ) -> Ticket {
        let order = self.next_order();
        let ticket = self.indexed.add(task, options, order, Some(answer));
        if let (Some(deadline), Some(slot)) = (deadline, self.indexed.find(ticket)) {
            self.indexed.waiting.set_deadline(slot, deadline);
        }
        ticket
    }

    /// The task in line that gives up first, and when.
    #[inline]
    pub(crate) fn next_overdue(&self) -> Option<(Nanos, Ticket)> {
        let (deadline, slot) = self.indexed.waiting.next_deadline()?;
        Some((deadline, self.indexed.ticket(slot)))
    }

    pub(crate) fn is_in_line(&self, ticket: Ticket) -> bool {
        (self.indexed.find(ticket)).is_some_and(|slot| self.indexed.entry(slot).in_line)
    }

    /// Queues the first in line, or the first there that is ready. There must be one.
    pub(crate) fn admit_first(&mut self, ready_only: bool) -> (Option<Answer>, Ticket) {
        let slot = self
            .indexed
            .waiting
            .first(ready_only)
            .expect("one is in line");
        self.admit(self.indexed.ticket(slot))
    }

    /// Queues the task with this ticket, which must be in line.
    pub(crate) fn admit(&mut self, ticket: Ticket) -> (Option<Answer>, Ticket) {
        let slot = self.indexed.find(ticket).expect("it is in line");
        let answer = self.indexed.take_answer(slot);
        let entry = self.indexed.entry(slot);
        // The ring is faster, since a ready task in the indexed queue diverts the workers. Moving
        // there changes the task's ticket, though, and only a blocked submitter can be told of
        // that.
        if answer.is_some() && entry.priority == 0 && entry.may_run_on_caller {
            let task = self.indexed.remove(slot).task.admitted();
            return (answer, self.push(task, TaskOptions::PLAIN));
        }
        let order = self.next_order();
        (answer, self.indexed.admit(slot, order))
    }

    /// Takes out the task with this ticket, or else the first, if it is in line.
    pub(crate) fn leave_line(
        &mut self,
        ticket: Option<Ticket>,
    ) -> Option<(Queued, Option<Answer>)> {
        let slot = match ticket {
            Some(ticket) => self
                .indexed
                .find(ticket)
                .filter(|_| self.is_in_line(ticket)),
            None => self.indexed.waiting.first(false),
        };
        let entry = self.indexed.remove(slot?);
        Some((entry.task, entry.answer))
    }
}

/// Taking tasks out.
impl Backlog {
    /// The next task to run.
    pub(crate) fn pop(&mut self) -> Option<Assigned> {
        self.pop_next(false)
    }

    /// The next task to run, unless it may not run on a submitter.
    pub(crate) fn pop_for_caller(&mut self) -> Option<Assigned> {
        self.pop_next(true)
    }

    fn pop_next(&mut self, for_caller: bool) -> Option<Assigned> {
        let indexed = self.indexed.next_ready();
        let ring_rank = || (Reverse(0), order_in_ring(self.ring.taken()));
        if indexed.is_none_or(|(rank, _)| rank > ring_rank())
            && let Some((index, task)) = self.ring.take_past_diversion()
        {
            if for_caller && task.job.is_future() {
                self.freeze();
                (self.indexed).add(task, TaskOptions::PLAIN, order_in_ring(index), None);
                return None;
            }
            return Some(task.into());
        }
        let (_, slot) = indexed?;
        (!for_caller || self.indexed.entry(slot).may_run_on_caller)
            .then(|| self.indexed.assign(slot))
    }

    /// Passes on the key of a task that has ended.
    pub(crate) fn release(&mut self, key: Key) {
        self.indexed.release(key);
    }

    pub(crate) fn is_awaited(&self, key: Key) -> bool {
        (self.indexed.lane(key)).is_some_and(|lane| lane.first != Link::NONE)
    }

    /// Takes a step towards the task with this ticket. True once [`Backlog::remove`] and
    /// [`Backlog::take_towards`] can reach it.
    pub(crate) fn reach(&mut self, ticket: Ticket) -> bool {
        let Ticket::Ring(index) = ticket else {
            return true;
        };
        (0..TASKS_A_STEP).any(|_| self.ring.taken() > index || self.index_oldest().is_none())
    }

    /// Takes out the task with this ticket, if it is still queued or in line.
    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<Queued> {
        let slot = self.indexed.find(ticket)?;
        Some(self.indexed.remove(slot).task)
    }

    pub(crate) fn position(&self, ticket: Ticket) -> Position {
        let Some(slot) = self.indexed.find(ticket) else {
            return match ticket {
                Ticket::Ring(index) if index >= self.ring.taken() => Position::Ready {
                    may_run_on_caller: true,
                },
                _ => Position::Gone,
            };
        };
        let entry = self.indexed.entry(slot);
        let may_run_on_caller = entry.may_run_on_caller;
        match (self.runnable_for(slot), entry.hold, entry.key) {
            (Some(_), ..) => Position::Ready { may_run_on_caller },
            (None, Hold::Behind { .. }, Some(key)) => Position::Behind(key),
            _ => Position::Delayed,
        }
    }

    /// Takes the task with this ticket to be run, or the first of those ahead of it with its key.
    /// If that task's submitter is blocked, it has to be given its answer.
    pub(crate) fn take_towards(&mut self, ticket: Ticket) -> Option<(Assigned, Option<Answer>)> {
        let slot = self.runnable_for(self.indexed.find(ticket)?)?;
        let answer = self.indexed.take_answer(slot);
        Some((self.indexed.assign(slot), answer))
    }

    fn runnable_for(&self, slot: usize) -> Option<usize> {
        let entry = self.indexed.entry(slot);
        match entry.hold {
            Hold::None => Some(slot),
            Hold::Until(_) | Hold::Due => None,
            Hold::Behind { .. } => self.indexed.lane(entry.key?)?.head.slot(),
        }
    }

    /// How many of the queue's places stay taken until this key is released.
    pub(crate) fn queued_behind(&self, key: Key) -> usize {
        self.indexed.queued_behind(key)
    }

    /// Takes out the oldest task of the lowest priority, unless that priority is above `priority`.
    /// Pass `even_ready` as false if idle workers are about to take the ready tasks, because
    /// evicting one of those would free no slot.
    pub(crate) fn evict(&mut self, priority: i32, even_ready: bool) -> Option<Queued> {
        if self.indexed.len() == 0 && priority >= 0 {
            return self.ring.take_past_diversion().map(|(_, task)| task);
        }
        self.index_oldest();
        let slot = self.indexed.least_urgent()?;
        let entry = self.indexed.entry(slot);
        let frees_a_slot = even_ready || entry.hold != Hold::None;
        (frees_a_slot && entry.priority <= priority).then(|| self.indexed.remove(slot).task)
    }

    /// Empties the queue, oldest first. Nobody may be in line.
    pub(crate) fn drain(&mut self) -> Vec<Queued> {
        self.freeze();
        let indexed = self.indexed.clear().map(|entry| (entry.order, entry.task));
        let in_ring = std::iter::from_fn(|| self.ring.take_past_diversion());
        let in_ring = in_ring.map(|(index, task)| (order_in_ring(index), task));
        let mut tasks: Vec<_> = indexed.chain(in_ring).collect();
        tasks.sort_unstable_by_key(|(order, _)| *order);
        tasks.into_iter().map(|(_, task)| task).collect()
    }

    /// Moves the ring's oldest task to the indexed queue, and returns the latest time at which it
    /// can have arrived.
    fn index_oldest(&mut self) -> Option<Nanos> {
        self.freeze();
        let (index, task) = self.ring.take_past_diversion()?;
        let arrived = task.stamp.latest();
        (self.indexed).add(task, TaskOptions::PLAIN, order_in_ring(index), None);
        Some(arrived)
    }
}

/// Delays and timeouts. Each method does a bounded amount of work, and leaves the rest still due.
impl Backlog {
    pub(crate) fn next_due(&self) -> Option<Nanos> {
        self.indexed.next_due().map(|(due, _)| due)
    }

    /// Makes due tasks ready. Under `RunOldest`, pass `may_use_ring` as false: a submitter may run
    /// any task in the ring, and must not run a delayed one.
    pub(crate) fn end_delays(&mut self, now: Nanos, may_use_ring: bool) {
        for (due, slot) in self.indexed.take_due(now, TASKS_A_STEP) {
            let Entry {
                forgets_ticket,
                in_line,
                priority,
                key,
                ..
            } = *self.indexed.entry(slot);
            if may_use_ring && forgets_ticket && !in_line && priority == 0 && key.is_none() {
                // Both parts of the queue count towards one capacity.
                self.shut_gate();
                let (job, stamp) = (self.indexed.remove(slot).task.job, Stamp::at(due));
                self.push(Queued { job, stamp }, TaskOptions::PLAIN);
            } else {
                let order = self.next_order();
                self.indexed.end_delay(slot, due, order);
            }
        }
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
