//! The tasks that wait for room in the queue: the highest priority first, and equals in order.

use std::collections::{BTreeMap, BTreeSet};

use super::index::Pair;
use super::levels::Levels;
use crate::sync::Nanos;

/// One group's tasks that are in line. It holds their slots in the indexed queue.
#[derive(Default)]
pub(super) struct Line {
    all: Levels,
    /// Those that no key or delay holds back, and that an idle worker could take.
    ready: Levels,
}

impl Line {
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

    /// Adds the task at `slot`, or with `None` removes it.
    #[inline(never)]
    pub(super) fn set(&mut self, priority: i32, order: Pair, is_ready: bool, slot: Option<usize>) {
        self.all.set(priority, order, slot);
        if is_ready {
            self.ready.set(priority, order, slot);
        }
    }
}

/// When each task that will not wait in line for ever gives up.
#[derive(Default)]
pub(super) struct Patience {
    ends: BTreeMap<usize, Nanos>,
    by_end: BTreeSet<(Nanos, usize)>,
}

impl Patience {
    pub(super) fn set(&mut self, slot: usize, end: Nanos) {
        self.ends.insert(slot, end);
        self.by_end.insert((end, slot));
    }

    #[inline(never)]
    pub(super) fn clear(&mut self, slot: usize) {
        if let Some(end) = self.ends.remove(&slot) {
            self.by_end.remove(&(end, slot));
        }
    }

    #[inline]
    pub(super) fn next_end(&self) -> Option<(Nanos, usize)> {
        self.by_end.first().copied()
    }
}
