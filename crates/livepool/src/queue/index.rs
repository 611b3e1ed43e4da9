//! Ordered maps to shelf slots, for keys that mostly arrive in order and leave from the front.
//!
//! Those keys cost a step of a deque, which is several times cheaper than a tree. Any other costs a
//! search.

use std::cmp::Reverse;
use std::collections::btree_map::Entry::Occupied;
use std::collections::{BTreeMap, VecDeque};

const GONE: usize = usize::MAX;

pub(super) struct Index<K> {
    /// Sorted. A key that has left the middle stays as `GONE`, until half of them are.
    run: VecDeque<(K, usize)>,
    gone: usize,
    strays: BTreeMap<K, usize>,
}

impl<K: Ord + Copy> Index<K> {
    pub(super) fn len(&self) -> usize {
        self.run.len() - self.gone + self.strays.len()
    }

    pub(super) fn first(&self) -> Option<(K, usize)> {
        match (self.run.front(), self.strays.first_key_value()) {
            (first, Some((&key, &slot))) if first.is_none_or(|it| key < it.0) => Some((key, slot)),
            (first, _) => first.copied(),
        }
    }

    pub(super) fn get(&self, key: K) -> Option<usize> {
        let in_run = self.position(key).map(|at| self.run[at].1);
        in_run.or_else(|| self.strays.get(&key).copied())
    }

    /// Adds a key that is not there, or with `None` removes one that is.
    pub(super) fn set(&mut self, key: K, slot: Option<usize>) {
        match slot {
            Some(slot) if self.run.back().is_none_or(|last| last.0 < key) => {
                self.run.push_back((key, slot));
            }
            Some(slot) => drop(self.strays.insert(key, slot)),
            None => self.remove(key),
        }
    }

    fn remove(&mut self, key: K) {
        if self.run.front().is_some_and(|first| first.0 == key) {
            self.run.pop_front();
        } else if self.strays.remove(&key).is_none() {
            let at = self.position(key).expect("the key is there");
            self.run[at].1 = GONE;
            self.gone += 1;
        }
        while self.run.front().is_some_and(|first| first.1 == GONE) {
            self.run.pop_front();
            self.gone -= 1;
        }
        if 2 * self.gone > self.run.len() {
            self.run.retain(|entry| entry.1 != GONE);
            self.gone = 0;
        }
        if self.run.capacity() > 8 * self.run.len() + 64 {
            self.run.shrink_to(2 * self.run.len());
        }
    }

    fn position(&self, key: K) -> Option<usize> {
        let found = self.run.binary_search_by_key(&key, |entry| entry.0);
        found.ok().filter(|&at| self.run[at].1 != GONE)
    }
}

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self {
            run: VecDeque::new(),
            gone: 0,
            strays: BTreeMap::new(),
        }
    }
}

impl<K: Ord> FromIterator<(K, usize)> for Index<K> {
    fn from_iter<I: IntoIterator<Item = (K, usize)>>(entries: I) -> Self {
        let mut run = Vec::from_iter(entries);
        run.sort_unstable();
        Self {
            run: run.into(),
            ..Self::default()
        }
    }
}

/// An index for each priority, since keys arrive in order only within one.
pub(super) struct Levels<K> {
    levels: BTreeMap<Reverse<i32>, Index<K>>,
    len: usize,
}

impl<K: Ord + Copy> Levels<K> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The first of the highest priority.
    pub(super) fn first(&self) -> Option<((Reverse<i32>, K), usize)> {
        let (&priority, level) = self.levels.first_key_value()?;
        level.first().map(|(key, slot)| ((priority, key), slot))
    }

    pub(super) fn get(&self, priority: i32, key: K) -> Option<usize> {
        self.levels.get(&Reverse(priority))?.get(key)
    }

    /// As [`Index::set`].
    pub(super) fn set(&mut self, priority: i32, key: K, slot: Option<usize>) {
        match self.levels.entry(Reverse(priority)) {
            Occupied(level) if slot.is_none() && level.get().len() == 1 => drop(level.remove()),
            level => level.or_default().set(key, slot),
        }
        self.len = if slot.is_some() {
            self.len + 1
        } else {
            self.len - 1
        };
    }
}

impl<K> Default for Levels<K> {
    fn default() -> Self {
        let levels = BTreeMap::new();
        Self { levels, len: 0 }
    }
}

#[cfg(test)]
mod tests {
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
            assert_eq!(index.get(key), model.get(&key).copied());
            let slot = model.remove(&key).is_none().then_some(step);
            model.extend(slot.map(|slot| (key, slot)));
            index.set(key, slot);
            let first = model.first_key_value().map(|(&key, &slot)| (key, slot));
            assert_eq!((index.first(), index.len()), (first, model.len()));
        }
    }
}
