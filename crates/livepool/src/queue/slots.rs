//! Numbered slots in pages. One slab would keep the memory of its largest burst for as long as it
//! held a single value. So would a page, so one that is nearly empty keeps only its last values.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use crate::sync::prefetch;

const PAGE: usize = 256;
/// A page that falls to this many values lets go of its empty slots.
const SPARSE: usize = PAGE / 16;

pub(super) struct Slots<T> {
    pages: Vec<Page<T>>,
    with_room: BTreeSet<usize>,
    len: usize,
}

struct Page<T> {
    values: Vec<Option<T>>,
    /// The places in `values` that are `None`.
    holes: Vec<u8>,
    /// The values of a sparse page, with their places. It takes no new one until these have gone.
    survivors: Vec<(u8, T)>,
}

impl<T> Page<T> {
    const EMPTY: Self = Self {
        values: Vec::new(),
        holes: Vec::new(),
        survivors: Vec::new(),
    };

    fn len(&self) -> usize {
        self.values.len() - self.holes.len() + self.survivors.len()
    }

    #[cold]
    fn make_sparse(&mut self) {
        let values = (0..=u8::MAX).zip(std::mem::replace(self, Self::EMPTY).values);
        self.survivors.reserve_exact(SPARSE);
        (self.survivors).extend(values.filter_map(|(place, value)| Some((place, value?))));
    }

    #[inline(never)]
    fn survivor(&self, place: usize) -> Option<usize> {
        (self.survivors.iter()).position(|&(it, _)| usize::from(it) == place)
    }

    #[inline(never)]
    fn remove_survivor(&mut self, place: usize) -> T {
        let found = self.survivor(place).expect("the slot is filled");
        let (_, value) = self.survivors.swap_remove(found);
        if self.survivors.len() == SPARSE / 4 {
            self.survivors.shrink_to_fit();
        }
        value
    }
}

impl<T> Slots<T> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The slot that the next insert will fill.
    pub(super) fn vacancy(&self) -> usize {
        let Some(&number) = self.with_room.first() else {
            return self.pages.len() * PAGE;
        };
        let Page { values, holes, .. } = &self.pages[number];
        number * PAGE + holes.last().map_or(values.len(), |&hole| hole.into())
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, value: T) {
        let number = self.vacancy() / PAGE;
        if number == self.pages.len() {
            self.pages.push(Page::EMPTY);
            self.with_room.insert(number);
        }
        let page = &mut self.pages[number];
        if number > 0 && page.values.is_empty() {
            page.values.reserve_exact(PAGE);
        }
        match page.holes.pop() {
            Some(hole) => page.values[usize::from(hole)] = Some(value),
            None => page.values.push(Some(value)),
        }
        self.len += 1;
        if page.len() == PAGE {
            self.with_room.remove(&number);
        }
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, slot: usize) -> T {
        let (number, page) = (slot / PAGE, &mut self.pages[slot / PAGE]);
        let value = match page.values.get_mut(slot % PAGE) {
            Some(value) => {
                page.holes.push((slot % PAGE) as u8);
                value.take().expect("the slot is filled")
            }
            None => page.remove_survivor(slot % PAGE),
        };
        self.len -= 1;
        if page.len() == PAGE - 1 {
            self.with_room.insert(number);
        } else if page.len() == SPARSE && number > 0 {
            page.make_sparse();
            self.with_room.remove(&number);
        } else if page.len() == 0 && number > 0 {
            *page = Page::EMPTY;
            self.with_room.insert(number);
        }
        if self.len == 0 && self.pages.len() > 1 {
            *self = Self::default();
        }
        value
    }

    #[inline]
    pub(super) fn get(&self, slot: usize) -> Option<&T> {
        let page = self.pages.get(slot / PAGE)?;
        match page.values.get(slot % PAGE) {
            Some(value) => value.as_ref(),
            None => Some(&page.survivors[page.survivor(slot % PAGE)?].1),
        }
    }

    pub(super) fn prefetch(&self, slot: usize) {
        if let Some(value) = self.pages[slot / PAGE].values.get(slot % PAGE) {
            prefetch(value);
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        let pages = self.pages.iter().zip((0..).step_by(PAGE));
        pages.flat_map(|(page, first)| {
            let values = (first..).zip(&page.values);
            let values = values.filter_map(|(slot, value)| Some((slot, value.as_ref()?)));
            let survivors = page.survivors.iter();
            values.chain(survivors.map(move |(place, it)| (first + usize::from(*place), it)))
        })
    }

    pub(super) fn into_values(self) -> impl Iterator<Item = T> {
        self.pages.into_iter().flat_map(|page| {
            let survivors = page.survivors.into_iter().map(|(_, value)| value);
            page.values.into_iter().flatten().chain(survivors)
        })
    }
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self {
            pages: Vec::new(),
            with_room: BTreeSet::new(),
            len: 0,
        }
    }
}

impl<T> Index<usize> for Slots<T> {
    type Output = T;

    fn index(&self, slot: usize) -> &T {
        self.get(slot).expect("the slot is filled")
    }
}

impl<T> IndexMut<usize> for Slots<T> {
    fn index_mut(&mut self, slot: usize) -> &mut T {
        let page = &mut self.pages[slot / PAGE];
        let value = if slot % PAGE < page.values.len() {
            page.values[slot % PAGE].as_mut()
        } else {
            (page.survivor(slot % PAGE)).map(|found| &mut page.survivors[found].1)
        };
        value.expect("the slot is filled")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_value_keeps_its_slot_while_pages_fill_and_thin_out() {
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
            let listed = BTreeMap::from_iter(slots.iter().map(|(slot, &value)| (slot, value)));
            assert_eq!(listed, BTreeMap::from_iter(filled.iter().copied()));
        }
        assert_eq!(slots.into_values().count(), filled.len());
    }
}
