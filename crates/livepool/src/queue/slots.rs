//! Values in numbered slots, which take memory in proportion to how many there are now.
//!
//! A plain slab would keep the memory of its largest burst for as long as it held a single value. So
//! when this one is nearly empty, it can be compacted: its last values move to a map, and the slab is
//! freed. It is one allocation because an allocator gives a large one back to the system, and seldom
//! many small ones.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use crate::sync::prefetch;

/// A slab of up to this many slots is always kept.
const SMALL: usize = 1024;
/// A larger one is sparse when it has this many slots for each value.
const SPARSE: usize = 16;

pub(crate) struct Slots<T> {
    slab: Vec<Option<T>>,
    /// The places in the slab that are `None`.
    holes: Vec<usize>,
    /// The values whose slots lie beyond the slab. Each moves back when the slab grows to its slot.
    survivors: BTreeMap<usize, T>,
}

impl<T> Slots<T> {
    pub(crate) fn len(&self) -> usize {
        self.slab.len() - self.holes.len() + self.survivors.len()
    }

    /// The slot that the next insert will fill.
    #[inline(always)]
    pub(crate) fn vacancy(&mut self) -> usize {
        if let Some(&hole) = self.holes.last() {
            return hole;
        } else if !self.survivors.is_empty() {
            self.take_back_survivors();
        }
        self.slab.len()
    }

    #[cold]
    fn take_back_survivors(&mut self) {
        while let Some(next) = self.survivors.first_entry()
            && *next.key() == self.slab.len()
        {
            self.slab.push(Some(next.remove()));
        }
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, value: T) {
        self.insert_with(|| value);
    }

    /// Makes a value where it is to lie, and returns its slot.
    #[inline(always)]
    pub(crate) fn insert_with(&mut self, make: impl FnOnce() -> T) -> usize {
        let slot = self.vacancy();
        if self.holes.pop().is_none() {
            self.slab.push(None);
        }
        self.slab[slot].get_or_insert_with(make);
        slot
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, slot: usize) -> T {
        let Some(value) = self.slab.get_mut(slot) else {
            return self.survivors.remove(&slot).expect("the slot is filled");
        };
        let value = value.take().expect("the slot is filled");
        self.add_hole(slot);
        value
    }

    /// Drops a value where it lies, which is cheaper than moving it out.
    #[inline(always)]
    pub(crate) fn discard(&mut self, slot: usize) {
        match self.slab.get_mut(slot) {
            Some(value) => *value = None,
            None => return drop(self.survivors.remove(&slot)),
        }
        self.add_hole(slot);
    }

    #[inline(always)]
    fn add_hole(&mut self, slot: usize) {
        self.holes.push(slot);
        if self.holes.len() == self.slab.len() {
            // The next burst then fills the slots in order, which is kinder to the cache.
            self.slab.clear();
            self.holes.clear();
        }
    }

    #[inline]
    pub(crate) fn is_sparse(&self) -> bool {
        let size = self.slab.capacity();
        size > SMALL && (self.slab.len() - self.holes.len()) * SPARSE <= size
    }

    /// Frees the slab. Every value keeps its slot.
    pub(crate) fn compact(&mut self) {
        self.holes = Vec::new();
        let slots = std::mem::take(&mut self.slab).into_iter().enumerate();
        (self.survivors).extend(slots.filter_map(|(slot, value)| Some((slot, value?))));
    }

    #[inline]
    pub(crate) fn get(&self, slot: usize) -> Option<&T> {
        match self.slab.get(slot) {
            Some(value) => value.as_ref(),
            None => self.survivors.get(&slot),
        }
    }

    pub(crate) fn prefetch(&self, slot: usize) {
        if let Some(value) = self.slab.get(slot) {
            prefetch(value);
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        let slots = self.slab.iter().enumerate();
        let values = slots.filter_map(|(slot, value)| Some((slot, value.as_ref()?)));
        values.chain(self.survivors.iter().map(|(&slot, value)| (slot, value)))
    }

    /// Returns one value in `stride`, or fewer if that would mean looking at over `most` slots.
    pub(crate) fn sample(&self, stride: usize, most: usize) -> impl Iterator<Item = &T> {
        let stride = stride.max(self.slab.len().div_ceil(most)).max(1);
        let survivors = self.survivors.values().take(most).step_by(stride);
        self.slab.iter().step_by(stride).flatten().chain(survivors)
    }

    pub(crate) fn into_values(self) -> impl Iterator<Item = T> {
        (self.slab.into_iter().flatten()).chain(self.survivors.into_values())
    }
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self {
            slab: Vec::new(),
            holes: Vec::new(),
            survivors: BTreeMap::new(),
        }
    }
}

impl<T> Index<usize> for Slots<T> {
    type Output = T;

    #[inline]
    fn index(&self, slot: usize) -> &T {
        self.get(slot).expect("the slot is filled")
    }
}

impl<T> IndexMut<usize> for Slots<T> {
    #[inline]
    fn index_mut(&mut self, slot: usize) -> &mut T {
        let value = match self.slab.get_mut(slot) {
            Some(value) => value.as_mut(),
            None => self.survivors.get_mut(&slot),
        };
        value.expect("the slot is filled")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_value_keeps_its_slot_while_the_slab_grows_and_is_freed() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut slots, mut filled) = (Slots::default(), Vec::new());
        for round in 0..40 {
            for _ in 0..random.usize(..2000) {
                let (slot, value) = (slots.vacancy(), random.u64(..));
                assert_eq!(slots.get(slot), None);
                slots.insert(value);
                filled.push((slot, value));
            }
            random.shuffle(&mut filled);
            for (slot, value) in filled.split_off(filled.len() / (2 + round)) {
                slots[slot] ^= 1;
                assert_eq!((slots.remove(slot), slots.get(slot)), (value ^ 1, None));
            }
            if round % 3 > 0 {
                slots.compact();
            }
            let listed = BTreeMap::from_iter(slots.iter().map(|(slot, &value)| (slot, value)));
            assert_eq!(listed, BTreeMap::from_iter(filled.iter().copied()));
        }
        assert_eq!(slots.into_values().count(), filled.len());
    }
}
