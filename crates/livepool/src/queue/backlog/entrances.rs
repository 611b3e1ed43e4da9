//! The two ways in that need no lock, and the memory that they take.

use std::sync::Arc;

use super::{Backlog, Entrance};
use crate::queue::Ring;
use crate::queue::inbox::{Inbox, Room};

impl Backlog {
    pub(crate) fn ring(&self) -> Arc<Ring> {
        self.ring.share()
    }

    pub(crate) fn inbox(&self) -> Arc<Inbox> {
        Arc::clone(&self.inbox)
    }

    /// From now until [`Backlog::reopen`], the queue grows only under the lock.
    #[inline]
    pub(crate) fn shut_gate(&mut self) {
        if !std::mem::replace(&mut self.gate_shut, true) {
            self.ring.set_gate_shut(true);
        }
        self.close_inbox();
    }

    /// Does the same, and indexes every task that has come through the inbox.
    #[inline]
    pub(crate) fn shut_gate_and_index(&mut self) {
        self.shut_gate();
        while self.unindexed() > 0 {
            self.index_some_arrivals();
        }
    }

    /// Lets submitters fill the queue up to `capacity` without the lock. Workers have to be free to
    /// take tasks without settling, or the inbox stays closed.
    pub(crate) fn reopen(&mut self, capacity: usize, is_steady: bool) {
        if self.gate_shut && self.entrance != Entrance::Ring {
            let wanted = self.entrance == Entrance::Inbox && is_steady;
            if self.inbox_capacity != wanted.then_some(capacity) {
                self.close_inbox();
                self.inbox_capacity = wanted.then_some(capacity);
                wanted.then(|| {
                    self.inbox
                        .open(self.indexed.turns, Room::in_queue(capacity, self.len()))
                });
            }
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
        let indexed = self.indexed.ready() + self.arrivals.len() > 0;
        if std::mem::replace(&mut self.more_under_lock, indexed) != indexed {
            self.ring.set_more_under_lock(indexed);
        }
        let diverted =
            wanted || indexed || self.entrance == Entrance::Inbox || !self.groups().is_empty();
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
        self.indexed.is_sparse() || self.arrivals.is_sparse()
    }

    /// Frees that memory, if the queue is still sparse.
    pub(crate) fn compact(&mut self) {
        if self.indexed.is_sparse() {
            self.indexed.compact();
        }
        self.arrivals.compact(&self.inbox);
    }

    pub(super) fn freeze(&mut self) {
        self.shut_gate_and_index();
        self.divert(true);
    }
}
