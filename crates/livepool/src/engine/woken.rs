//! The futures that wait for their next poll: in the order of their wake-ups, within each group.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};

use crate::queue::Key;

/// An empty list keeps the memory for this many.
const KEPT_CAPACITY: usize = 1024;

pub(super) struct WokenLists<T> {
    ungrouped: VecDeque<T>,
    /// None of these lists is empty.
    named: BTreeMap<Key, VecDeque<T>>,
    last_served: Key,
}

impl<T> Default for WokenLists<T> {
    fn default() -> Self {
        Self {
            ungrouped: VecDeque::new(),
            named: BTreeMap::new(),
            last_served: Key::UNGROUPED,
        }
    }
}

impl<T> WokenLists<T> {
    #[inline]
    pub(super) fn push(&mut self, group: Key, future: T) {
        match group {
            Key::UNGROUPED => self.ungrouped.push_back(future),
            _ => self.named.entry(group).or_default().push_back(future),
        }
    }

    /// The groups that have any, in a circle that begins after the one that was served last.
    pub(super) fn groups(&self) -> impl Iterator<Item = Key> {
        let later = self.named.range((Excluded(self.last_served), Unbounded));
        let earlier = self.named.range(..=self.last_served);
        let ungrouped = self.ungrouped.front().map(|_| Key::UNGROUPED);
        (later.map(|it| *it.0).chain(ungrouped)).chain(earlier.map(|it| *it.0))
    }

    /// Takes the first of this group, or else of the next group in the circle.
    #[inline]
    pub(super) fn pop(&mut self, group: Option<Key>) -> Option<T> {
        if !self.named.is_empty() {
            self.last_served = group.or_else(|| self.groups().next())?;
        } else {
            self.last_served = group.unwrap_or(Key::UNGROUPED);
        }
        self.take(self.last_served, VecDeque::pop_front)
    }

    #[inline]
    pub(super) fn take(
        &mut self,
        group: Key,
        take: impl FnOnce(&mut VecDeque<T>) -> Option<T>,
    ) -> Option<T> {
        let list = match group {
            Key::UNGROUPED => &mut self.ungrouped,
            _ => self.named.get_mut(&group)?,
        };
        let future = take(list);
        match (list.is_empty(), group) {
            (true, Key::UNGROUPED) => list.shrink_to(KEPT_CAPACITY),
            (true, _) => drop(self.named.remove(&group)),
            _ => {}
        }
        future
    }
}
