//! The queue as the holder of the pool's lock sees it.
//!
//! To take a task out of the middle, the backlog moves those ahead of it from the ring to a
//! *shelf*, an ordered map. A task moves at most once, and a cancelled one leaves nothing behind.
//! Workers stay diverted until the shelf is empty, which keeps the order.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Queued, Ring};

/// Bounds how long a cancel deep in a long queue holds the pool's lock.
const SHELVED_AT_ONCE: usize = 1024;

/// A task's place in the order of arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket {
    /// How many tasks entered the ring before this one.
    index: u64,
}

impl Ticket {
    #[inline]
    pub(crate) fn in_ring(index: u64) -> Self {
        Self { index }
    }
}

pub(crate) struct Backlog {
    ring: Arc<Ring>,
    shelf: BTreeMap<Ticket, Queued>,
    pushed_under_lock: u64,
    // Copies of what the ring was last told, to keep off its cache lines.
    gate_shut: bool,
    diverted: bool,
    limit: usize,
    more_under_lock: bool,
}

impl Backlog {
    pub(crate) fn new(ring: Arc<Ring>) -> Self {
        ring.set_gate_shut(true);
        Self {
            ring,
            shelf: BTreeMap::new(),
            pushed_under_lock: 0,
            gate_shut: true,
            diverted: false,
            limit: 0,
            more_under_lock: false,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.ring.len() + self.shelf.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many tasks went in without the lock.
    pub(crate) fn pushed_freely(&self) -> u64 {
        self.ring.pushed() - self.pushed_under_lock
    }

    /// From now until [`Backlog::reopen`], the queue grows only under the lock.
    pub(crate) fn shut_gate(&mut self) {
        if !std::mem::replace(&mut self.gate_shut, true) {
            self.ring.set_gate_shut(true);
        }
    }

    /// Lets submitters fill the queue up to `capacity` without the lock.
    pub(crate) fn reopen(&mut self, capacity: usize) {
        let limit = capacity.saturating_sub(self.shelf.len());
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
        let shelved = !self.shelf.is_empty();
        if std::mem::replace(&mut self.more_under_lock, shelved) != shelved {
            self.ring.set_more_under_lock(shelved);
        }
        let diverted = wanted || shelved;
        if std::mem::replace(&mut self.diverted, diverted) != diverted {
            self.ring.set_diverted(diverted);
        }
    }

    pub(crate) fn push(&mut self, task: Queued) -> Ticket {
        self.pushed_under_lock += 1;
        Ticket::in_ring(self.ring.push_past_gate(task))
    }

    pub(crate) fn pop(&mut self) -> Option<Queued> {
        let shelved = self.shelf.pop_first().map(|(_, task)| task);
        shelved.or_else(|| self.ring.take_past_diversion().map(|(_, task)| task))
    }

    /// Takes a step towards the task with this ticket. True once [`Backlog::remove`] can reach it.
    pub(crate) fn reach(&mut self, ticket: Ticket) -> bool {
        for _ in 0..SHELVED_AT_ONCE {
            if self.ring.taken() > ticket.index {
                return true;
            }
            self.freeze();
            if let Some((index, task)) = self.ring.take_past_diversion() {
                self.shelf.insert(Ticket::in_ring(index), task);
            }
        }
        false
    }

    /// Takes out the task with this ticket, if it is still queued.
    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<Queued> {
        self.shelf.remove(&ticket)
    }

    /// Empties the queue, oldest first.
    pub(crate) fn drain(&mut self) -> impl Iterator<Item = Queued> {
        self.freeze();
        std::iter::from_fn(|| self.pop())
    }

    /// Frees an empty ring's blocks.
    pub(crate) fn release_memory(&mut self) {
        self.freeze();
        self.pushed_under_lock += self.ring.release_blocks();
    }

    fn freeze(&mut self) {
        self.shut_gate();
        self.divert(true);
    }
}
