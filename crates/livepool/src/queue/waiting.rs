//! The tasks that wait for room in the queue: the highest priority first, and equals in order.

use std::collections::{BTreeMap, BTreeSet};

use super::groups::Levels;
use super::index::Pair;
use crate::sync::Nanos;

/// It holds the tasks' slots in the indexed queue.
#[derive(Default)]
pub(super) struct WaitQueue {
    all: Levels,
    /// Those that no key or delay holds back, and that an idle worker could take.
    ready: Levels,
    /// When each task that has a deadline gives up.
    deadlines: BTreeMap<usize, Nanos>,
    by_deadline: BTreeSet<(Nanos, usize)>,
}

impl WaitQueue {
    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn ready(&self) -> usize {
        self.ready.len()
    }

    pub(super) fn first(&self, ready_only: bool) -> Option<usize> {
        let tasks = if ready_only { &self.ready } else { &self.all };
        tasks.first().map(|(_, slot)| slot)
    }

    /// Adds the task with this id at `slot`, or with `None` removes it.
    #[inline(never)]
    pub(super) fn set(&mut self, priority: i32, id: u64, is_ready: bool, slot: Option<usize>) {
        self.all.set(priority, Pair(0, id), slot);
        if is_ready {
            self.ready.set(priority, Pair(0, id), slot);
        }
    }

    pub(super) fn set_deadline(&mut self, slot: usize, deadline: Nanos) {
        self.deadlines.insert(slot, deadline);
        self.by_deadline.insert((deadline, slot));
    }

    #[inline(never)]
    pub(super) fn clear_deadline(&mut self, slot: usize) {
        if let Some(deadline) = self.deadlines.remove(&slot) {
            self.by_deadline.remove(&(deadline, slot));
        }
    }

    #[inline]
    pub(super) fn next_deadline(&self) -> Option<(Nanos, usize)> {
        self.by_deadline.first().copied()
    }
}
