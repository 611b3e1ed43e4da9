//! Numbered slots in pages. One slab would keep the memory of its largest burst for as long as it
//! held a single value.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use crate::sync::prefetch;

const PAGE: usize = 256;

pub(super) struct Slots<T> {
    pages: Vec<Page<T>>,
    with_room: BTreeSet<usize>,
    len: usize,
}

struct Page<T> {
    values: Vec<Option<T>>,
    /// The places in `values` that are `None`.
    holes: Vec<u8>,
}

impl<T> Page<T> {
    const EMPTY: Self = Self {
        values: Vec::new(),
        holes: Vec::new(),
    };

    fn len(&self) -> usize {
        self.values.len() - self.holes.len()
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
        let Page { values, holes } = &self.pages[number];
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
        let value = page.values[slot % PAGE].take().expect("the slot is filled");
        page.holes.push((slot % PAGE) as u8);
        self.len -= 1;
        if page.len() == PAGE - 1 {
            self.with_room.insert(number);
        } else if page.len() == 0 && number > 0 {
            *page = Page::EMPTY;
        }
        if self.len == 0 && self.pages.len() > 1 {
            *self = Self::default();
        }
        value
    }

    pub(super) fn get(&self, slot: usize) -> Option<&T> {
        self.pages
            .get(slot / PAGE)?
            .values
            .get(slot % PAGE)?
            .as_ref()
    }

    pub(super) fn prefetch(&self, slot: usize) {
        prefetch(&raw const self.pages[slot / PAGE].values[slot % PAGE]);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        let pages = self.pages.iter().zip((0..).step_by(PAGE));
        let slots = pages.flat_map(|(page, first)| (first..).zip(&page.values));
        slots.filter_map(|(slot, value)| Some((slot, value.as_ref()?)))
    }

    pub(super) fn into_values(self) -> impl Iterator<Item = T> {
        self.pages
            .into_iter()
            .flat_map(|page| page.values)
            .flatten()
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
        let value = self.pages[slot / PAGE].values[slot % PAGE].as_mut();
        value.expect("the slot is filled")
    }
}
