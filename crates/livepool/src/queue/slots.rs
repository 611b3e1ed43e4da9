//! Numbered slots in pages. One slab would keep the memory of its largest burst for as long as it
//! held a single value.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use slab::Slab;

const PAGE: usize = 256;

pub(super) struct Slots<T> {
    pages: Vec<Slab<T>>,
    with_room: BTreeSet<usize>,
    len: usize,
}

impl<T> Slots<T> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The slot that the next insert will fill.
    pub(super) fn vacancy(&self) -> usize {
        match self.with_room.first() {
            Some(&page) => page * PAGE + self.pages[page].vacant_key(),
            None => self.pages.len() * PAGE,
        }
    }

    pub(super) fn insert(&mut self, value: T) {
        let page = self.vacancy() / PAGE;
        if page == self.pages.len() {
            self.pages.push(Slab::new());
            self.with_room.insert(page);
        }
        if page > 0 && self.pages[page].is_empty() {
            self.pages[page].reserve_exact(PAGE);
        }
        self.pages[page].insert(value);
        self.len += 1;
        if self.pages[page].len() == PAGE {
            self.with_room.remove(&page);
        }
    }

    pub(super) fn remove(&mut self, slot: usize) -> T {
        let (number, page) = (slot / PAGE, &mut self.pages[slot / PAGE]);
        let value = page.remove(slot % PAGE);
        self.len -= 1;
        if page.len() == PAGE - 1 {
            self.with_room.insert(number);
        } else if page.is_empty() && number > 0 {
            *page = Slab::new();
        }
        value
    }

    pub(super) fn get(&self, slot: usize) -> Option<&T> {
        self.pages.get(slot / PAGE)?.get(slot % PAGE)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        let pages = self.pages.iter().zip((0..).step_by(PAGE));
        pages.flat_map(|(page, first)| page.iter().map(move |(key, value)| (first + key, value)))
    }

    pub(super) fn into_values(self) -> impl Iterator<Item = T> {
        self.pages.into_iter().flatten().map(|(_, value)| value)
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
        &self.pages[slot / PAGE][slot % PAGE]
    }
}

impl<T> IndexMut<usize> for Slots<T> {
    fn index_mut(&mut self, slot: usize) -> &mut T {
        &mut self.pages[slot / PAGE][slot % PAGE]
    }
}
