//! The memory that one reading of a document may take.
//!
//! A few bytes of text can stand for much more: a list item takes two, an alias repeats a whole
//! table, and every pool gets its own copy of a shared key. So whatever grows with the document is
//! counted here, against one limit, and equal texts and lists are kept once.

use std::borrow::Borrow;
use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::hash::Hash;
use std::rc::Rc;
use std::sync::Arc;

use super::Problem;

/// With the document's bytes and what is too brief to count, a process stays under 128 MB.
const MAX_MEMORY: usize = 80 << 20;
/// How many texts, and how many lists, are remembered for sharing.
const REMEMBERED: usize = 4096;
/// A reader may hold this many brief copies of one text, as it trims, folds and joins it.
const BRIEF_COPIES: usize = 4;
/// The two reference counts in front of a shared value.
const COUNTS: usize = 2 * size_of::<usize>();

#[derive(Default)]
pub(super) struct Budget {
    spent: Cell<usize>,
    longest_text: Cell<usize>,
    texts: RefCell<HashSet<Rc<str>>>,
    lists: RefCell<HashSet<Arc<[String]>>>,
}

/// What an allocation of that size takes, with the allocator's header and rounding.
pub(super) fn allocation(bytes: usize) -> usize {
    match bytes {
        0 => 0,
        _ => (bytes + 8).next_multiple_of(16).max(32),
    }
}

/// What a vector takes, without anything that its items point to.
pub(super) fn buffer<T>(items: &Vec<T>) -> usize {
    allocation(items.capacity() * size_of::<T>())
}

/// The most that one entry takes in a map or a set, which may be half empty and about to grow.
pub(super) const fn map_entry<T>() -> usize {
    7 * (size_of::<T>() + 1) / 2
}

impl Budget {
    pub(super) fn spend(&self, bytes: usize) -> Result<(), Problem> {
        self.owe(bytes);
        if self.spent.get() > MAX_MEMORY {
            return Err(Self::exceeded());
        }
        Ok(())
    }

    /// Counts memory where there is no way to refuse it. The next `spend` does that.
    pub(super) fn owe(&self, bytes: usize) {
        self.spent.set(self.spent.get() + bytes);
    }

    /// Stops counting memory that has been freed.
    pub(super) fn refund(&self, bytes: usize) {
        self.spent.set(self.spent.get() - bytes);
    }

    /// Checks that there is room for memory that is freed before anything else is counted.
    pub(super) fn afford(&self, bytes: usize) -> Result<(), Problem> {
        self.spend(bytes).map(|()| self.refund(bytes))
    }

    pub(super) fn exceeded() -> Problem {
        let limit = MAX_MEMORY >> 20;
        Problem::new(format!(
            "the document needs over the limit of {limit} MiB of memory"
        ))
    }

    /// Makes room in a vector that has grown only through this budget.
    pub(super) fn reserve<T>(&self, items: &mut Vec<T>, more: usize) -> Result<(), Problem> {
        if items.capacity() - items.len() < more {
            let (old, length) = (buffer(items), items.len());
            let more = more.max(length / 2);
            // The old buffer and the new one may both exist for a moment.
            self.spend(allocation((length + more) * size_of::<T>()))?;
            items.reserve_exact(more);
            self.refund(old);
        }
        Ok(())
    }

    pub(super) fn push<T>(&self, items: &mut Vec<T>, item: T) -> Result<(), Problem> {
        self.reserve(items, 1).map(|()| items.push(item))
    }

    /// Frees a vector that has grown only through this budget.
    pub(super) fn free<T>(&self, items: Vec<T>) {
        self.refund(buffer(&items));
    }

    /// Moves such a vector's items to a slice that can be shared.
    pub(super) fn share<T>(&self, items: Vec<T>) -> Result<Rc<[T]>, Problem> {
        self.spend(allocation(COUNTS + size_of_val(&*items)))?;
        self.refund(buffer(&items));
        Ok(items.into())
    }

    /// Shares a full vector as it is, which saves a copy of one that may be very long.
    pub(super) fn share_in_place<T>(&self, items: Vec<T>) -> Result<Rc<Vec<T>>, Problem> {
        self.spend(allocation(COUNTS + size_of::<Vec<T>>()))?;
        Ok(Rc::new(items))
    }

    pub(super) fn text(&self, text: &str) -> Result<Rc<str>, Problem> {
        recall_or_make(&self.texts, text, || {
            let excess = text.len().saturating_sub(self.longest_text.get());
            self.longest_text.set(self.longest_text.get() + excess);
            self.spend(allocation(COUNTS + text.len()) + BRIEF_COPIES * excess)?;
            Ok(text.into())
        })
    }

    pub(super) fn list(&self, items: &[String]) -> Result<Arc<[String]>, Problem> {
        recall_or_make(&self.lists, items, || {
            let texts: usize = items.iter().map(|it| allocation(it.len())).sum();
            self.spend(allocation(COUNTS + size_of_val(items)) + texts)?;
            Ok(items.into())
        })
    }
}

fn recall_or_make<T: Eq + Hash + ?Sized, Shared: Borrow<T> + Clone + Eq + Hash>(
    recent: &RefCell<HashSet<Shared>>,
    value: &T,
    make: impl FnOnce() -> Result<Shared, Problem>,
) -> Result<Shared, Problem> {
    let mut recent = recent.borrow_mut();
    if let Some(shared) = recent.get(value) {
        return Ok(shared.clone());
    }
    // What is repeated often is soon remembered again.
    if recent.len() == REMEMBERED {
        recent.clear();
    }
    let shared = make()?;
    recent.insert(shared.clone());
    Ok(shared)
}
