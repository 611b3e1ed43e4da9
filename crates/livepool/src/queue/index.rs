//! An ordered map to slots, for keys that mostly arrive in order and leave from the front.
//!
//! Such a key costs one step of a deque, and any other a step of a heap. Both are several times
//! cheaper than a tree.
//! A key that leaves from the middle is only marked as gone, until half of the keys are.

use std::cmp::Ordering;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};

const GONE: usize = usize::MAX;

/// A key must always be given the same slot.
pub(crate) struct Index<K> {
    /// The keys that arrived in order. The first is never `GONE`.
    run: VecDeque<(K, usize)>,
    gone_from_run: usize,
    /// The keys that arrived out of order. The one on top is never gone.
    strays: BinaryHeap<Stray<K>>,
    gone_from_strays: BTreeSet<K>,
    len: usize,
}

impl<K: Ord + Copy> Index<K> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<(K, usize)> {
        earlier(
            self.run.front().copied(),
            self.strays.peek().map(|it| (it.0, it.1)),
        )
    }

    /// Returns the slot of a key that arrived in order. It does not find any other.
    pub(super) fn get(&self, key: K) -> Option<usize> {
        self.position(key).map(|at| self.run[at].1)
    }

    /// Adds a key that is not there, or with `None` removes one that is.
    #[inline]
    pub(crate) fn set(&mut self, key: K, slot: Option<usize>) {
        match slot {
            Some(slot) => self.insert(key, slot),
            None => self.remove(key),
        }
    }

    #[inline(never)]
    fn insert(&mut self, key: K, slot: usize) {
        self.len += 1;
        if !self.gone_from_strays.is_empty() && self.gone_from_strays.remove(&key) {
            // The key was only marked as gone, so it is still in the heap.
        } else if self.run.back().is_none_or(|last| last.0 < key) {
            self.run.push_back((key, slot));
        } else {
            self.strays.push(Stray(key, slot));
        }
    }

    #[inline(never)]
    fn remove(&mut self, key: K) {
        self.len -= 1;
        if self.run.front().is_some_and(|first| first.0 == key) {
            self.run.pop_front();
            if self.gone_from_run > 0 || is_oversized(self.run.capacity(), self.run.len()) {
                self.tidy_run();
            }
        } else {
            self.remove_out_of_turn(key);
        }
    }

    #[inline(never)]
    fn remove_out_of_turn(&mut self, key: K) {
        if self.strays.peek().is_some_and(|first| first.0 == key) {
            self.strays.pop();
        } else if let Some(at) = self.position(key) {
            self.run[at].1 = GONE;
            self.gone_from_run += 1;
            return self.tidy_run();
        } else {
            self.gone_from_strays.insert(key);
        }
        self.tidy_strays();
    }

    #[cold]
    fn tidy_run(&mut self) {
        while self.run.front().is_some_and(|first| first.1 == GONE) {
            self.run.pop_front();
            self.gone_from_run -= 1;
        }
        if 2 * self.gone_from_run > self.run.len() {
            self.run.retain(|entry| entry.1 != GONE);
            self.gone_from_run = 0;
        }
        if is_oversized(self.run.capacity(), self.run.len()) {
            self.run.shrink_to(2 * self.run.len());
        }
    }

    fn tidy_strays(&mut self) {
        let Self {
            strays,
            gone_from_strays: gone,
            ..
        } = self;
        while !gone.is_empty() && strays.peek().is_some_and(|first| gone.remove(&first.0)) {
            strays.pop();
        }
        if 2 * gone.len() > strays.len() {
            strays.retain(|entry| !gone.contains(&entry.0));
            gone.clear();
        }
        if is_oversized(strays.capacity(), strays.len()) {
            strays.shrink_to(2 * strays.len());
        }
    }

    fn position(&self, key: K) -> Option<usize> {
        let found = self.run.binary_search_by_key(&key, |entry| entry.0);
        found.ok().filter(|&at| self.run[at].1 != GONE)
    }
}

/// A heap entry. It is ordered by its key alone, so that comparing two needs no branch.
#[derive(PartialEq, Eq)]
struct Stray<K>(K, usize);

impl<K: Ord> Ord for Stray<K> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.cmp(&self.0)
    }
}

impl<K: Ord> PartialOrd for Stray<K> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Two numbers that compare as one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Pair(pub(crate) u64, pub(crate) u64);

impl Ord for Pair {
    fn cmp(&self, other: &Self) -> Ordering {
        let joined = |pair: &Self| u128::from(pair.0) << 64 | u128::from(pair.1);
        joined(self).cmp(&joined(other))
    }
}

impl PartialOrd for Pair {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

pub(super) fn is_oversized(capacity: usize, len: usize) -> bool {
    capacity > 8 * len + 256
}

#[inline]
pub(crate) fn earlier<K: Ord>(a: Option<(K, usize)>, b: Option<(K, usize)>) -> Option<(K, usize)> {
    match (&a, &b) {
        (Some(first), Some(second)) if second.0 < first.0 => b,
        _ => a.or(b),
    }
}

impl<K: Ord> Default for Index<K> {
    fn default() -> Self {
        Self {
            run: VecDeque::new(),
            gone_from_run: 0,
            strays: BinaryHeap::new(),
            gone_from_strays: BTreeSet::new(),
            len: 0,
        }
    }
}

impl<K: Ord> FromIterator<(K, usize)> for Index<K> {
    fn from_iter<I: IntoIterator<Item = (K, usize)>>(entries: I) -> Self {
        let mut run = Vec::from_iter(entries);
        run.sort_unstable();
        Self {
            len: run.len(),
            run: run.into(),
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn an_index_behaves_like_an_ordered_map() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut index, mut model) = (Index::default(), BTreeMap::new());
        for step in 0..50_000_usize {
            let key = match random.u8(..4) {
                0 => model.keys().next().copied().unwrap_or(step),
                1 => step,
                _ => step.saturating_sub(random.usize(..40)),
            };
            let slot = model.remove(&key).is_none().then_some(key);
            model.extend(slot.map(|slot| (key, slot)));
            index.set(key, slot);
            let first = model.first_key_value().map(|(&key, &slot)| (key, slot));
            assert_eq!((index.first(), index.len()), (first, model.len()));
        }
    }
}
