//! Indexes in buckets, for keys that arrive in order only within a bucket.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry::Occupied;

use super::index::{Index, Pair};

/// Entries are ordered by bucket, and then by key. No bucket is ever empty.
pub(super) struct Buckets<G>(BTreeMap<G, Index<Pair>>);

impl<G: Ord + Copy> Buckets<G> {
    #[inline]
    pub(super) fn first(&self) -> Option<((G, Pair), usize)> {
        let (&bucket, index) = self.0.first_key_value()?;
        index.first().map(|(key, slot)| ((bucket, key), slot))
    }

    /// As [`Index::set`].
    #[inline(never)]
    pub(super) fn set(&mut self, bucket: G, key: Pair, slot: Option<usize>) {
        match self.0.entry(bucket) {
            Occupied(index) if slot.is_none() && index.get().len() == 1 => drop(index.remove()),
            index => index.or_default().set(key, slot),
        }
    }
}

impl<G> Default for Buckets<G> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

/// A bucket for each priority, the highest first.
#[derive(Default)]
pub(crate) struct Levels {
    /// The tasks of priority 0, which most have, skip the map of buckets.
    usual: Index<Pair>,
    others: Buckets<Reverse<i32>>,
    len: usize,
}

impl Levels {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<((Reverse<i32>, Pair), usize)> {
        let usual = || (self.usual.first()).map(|(key, slot)| ((Reverse(0), key), slot));
        if self.len == self.usual.len() {
            return usual();
        }
        match self.others.first() {
            high @ Some(((Reverse(1..), _), _)) => high,
            low => usual().or(low),
        }
    }

    /// The first of those with the lowest priority.
    pub(super) fn least_urgent(&self) -> Option<usize> {
        let lowest = self.others.0.last_key_value();
        let lowest = lowest.filter(|(level, _)| level.0 < 0 || self.usual.len() == 0);
        let (_, slot) = lowest.map_or(&self.usual, |(_, index)| index).first()?;
        Some(slot)
    }

    /// The first of those with priority 0.
    #[inline]
    pub(crate) fn first_usual(&self) -> Option<(Pair, usize)> {
        self.usual.first()
    }

    /// As [`Index::set`].
    #[inline]
    pub(crate) fn set(&mut self, priority: i32, key: Pair, slot: Option<usize>) {
        self.len = if slot.is_some() {
            self.len + 1
        } else {
            self.len - 1
        };
        if priority == 0 {
            self.usual.set(key, slot);
        } else {
            self.others.set(Reverse(priority), key, slot);
        }
    }
}
