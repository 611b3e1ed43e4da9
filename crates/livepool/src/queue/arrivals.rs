//! Tasks that have come through the inbox, and are not in the indexed queue.
//!
//! Most of them never need to be: a worker takes the first of the highest priority, and runs it if its
//! key is free. That reads memory in order, where the indexes would miss the cache several times for
//! each task. A named group keeps its own such tasks. Whoever wants more than the next task has them indexed first.

use std::collections::btree_map::Entry::{Occupied, Vacant};
use std::collections::{BTreeMap, VecDeque};

use super::Groups;
use super::inbox::{Arrival, Batch, Inbox, Room};
use super::index::is_oversized;
use crate::sync::prefetch;

/// A priority's list is kept for the next priority that needs one, unless it is longer than this or
/// there are so many already.
const LARGEST_SPARE: usize = 16;
const MOST_SPARES: usize = 32;
const PREFETCHED: usize = 12;

#[derive(Default)]
pub(super) struct Arrivals {
    len: usize,
    /// The tasks of priority 0, and the lists of the others. None of those is empty.
    usual: VecDeque<Arrival>,
    others: BTreeMap<i32, VecDeque<Arrival>>,
    spares: Vec<VecDeque<Arrival>>,
    /// It is empty, for the inbox to fill next.
    batch: Batch,
    /// The most tasks since the last compaction.
    peak: usize,
}

impl Arrivals {
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Takes what is in the inbox, and returns how many tasks that was and the last one's turn. It
    /// calls `keep_time` before the first named group gets a task. See [`Inbox::exchange`].
    #[inline(never)]
    pub(super) fn collect(
        &mut self,
        inbox: &Inbox,
        room: Option<Room>,
        groups: &mut Groups,
        keep_time: impl FnOnce(&mut Groups),
    ) -> Option<(usize, u64)> {
        inbox.exchange(&mut self.batch, room);
        let Batch {
            arrivals,
            groups: named,
            has_priorities,
        } = &mut self.batch;
        let collected = (arrivals.len(), arrivals.back()?.turn);
        self.peak = self.peak.max(self.len + arrivals.len());
        self.len += arrivals.len() - named.len();
        if !named.is_empty() && groups.is_empty() {
            keep_time(groups);
        }
        if !std::mem::take(has_priorities) && named.is_empty() && self.usual.is_empty() {
            std::mem::swap(&mut self.usual, arrivals);
        }
        let mut named = named.drain(..);
        // They were written on another core.
        arrivals.iter().take(PREFETCHED).for_each(|it| prefetch(it));
        while let Some(arrival) = arrivals.pop_front() {
            arrivals.get(PREFETCHED).inspect(|&it| prefetch(it));
            if let Some(group) = arrival.has_group.then(|| named.next()).flatten() {
                groups.push_arrival(&group, arrival);
                continue;
            }
            let list = match arrival.priority {
                0 => &mut self.usual,
                other => match self.others.entry(other) {
                    Occupied(list) => list.into_mut(),
                    // Priorities may all differ, as times do, so a list begins small.
                    Vacant(place) => place.insert(
                        self.spares
                            .pop()
                            .unwrap_or_else(|| VecDeque::with_capacity(1)),
                    ),
                },
            };
            list.push_back(arrival);
        }
        Some(collected)
    }

    #[inline(always)]
    pub(super) fn highest_priority(&self) -> Option<i32> {
        let usual = (!self.usual.is_empty()).then_some(0);
        usual.max(self.others.last_key_value().map(|(&it, _)| it))
    }

    /// Takes the first task of the highest priority.
    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<Arrival> {
        self.len = self.len.checked_sub(1)?;
        let Some(mut list) =
            (self.others.last_entry()).filter(|it| *it.key() > 0 || self.usual.is_empty())
        else {
            return self.usual.pop_front();
        };
        let first = list.get_mut().pop_front();
        list.get().get(2).inspect(|&it| prefetch(it));
        if list.get().is_empty() {
            let list = list.remove();
            if list.capacity() <= LARGEST_SPARE && self.spares.len() < MOST_SPARES {
                self.spares.push(list);
            }
        }
        first
    }

    /// Whether a burst has left these lists, or the inbox's, with far more memory than they need.
    #[inline]
    pub(super) fn is_sparse(&self) -> bool {
        is_oversized(self.peak, self.len)
    }

    pub(super) fn compact(&mut self, inbox: &Inbox) {
        self.peak = self.len;
        self.usual.shrink_to_fit();
        self.batch.compact();
        inbox.compact();
    }
}
