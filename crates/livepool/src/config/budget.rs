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

/// This limit keeps a process under 128 MB, with the document's bytes and uncounted temporaries.
const MAX_MEMORY: usize = 80 << 20;
/// How many texts, and how many lists, are interned at a time.
const MOST_INTERNED: usize = 4096;
/// A reader may hold this many temporary copies of one text, as it trims, folds and joins it.
const TEMPORARY_COPIES: usize = 4;
/// The two reference counts in front of a shared value.
const COUNTS: usize = 2 * size_of::<usize>();

#[derive(Default)]
pub(super) struct Budget {
    spent: Cell<usize>,
    longest_text: Cell<usize>,
    texts: RefCell<HashSet<Rc<str>>>,
    lists: RefCell<HashSet<Arc<[String]>>>,
}

/// Returns the bytes that an allocation takes, with the allocator's header and rounding.
pub(super) fn allocation(bytes: usize) -> usize {
    match bytes {
        0 => 0,
        _ => (bytes + 8).next_multiple_of(16).max(32),
    }
}

/// Returns the bytes of a vector's buffer, without anything that its items point to.
pub(super) fn buffer<T>(items: &Vec<T>) -> usize {
    allocation(items.capacity() * size_of::<T>())
}

/// Returns the most bytes that an entry takes in a map or a set that is half empty and about to grow.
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

    /// Counts memory for a caller that cannot fail. If that passes the limit, the next `spend` fails.
    pub(super) fn owe(&self, bytes: usize) {
        self.spent.set(self.spent.get() + bytes);
    }

    /// Stops counting memory that has been freed.
    pub(super) fn refund(&self, bytes: usize) {
        self.spent.set(self.spent.get() - bytes);
    }

    /// Checks that there is room for a temporary allocation, without counting it.
    pub(super) fn afford(&self, bytes: usize) -> Result<(), Problem> {
        self.spend(bytes).map(|()| self.refund(bytes))
    }

    /// Begins another reading, once nothing of the last is held.
    pub(super) fn start_over(&self) {
        self.spent.take();
        self.longest_text.take();
        self.texts.take();
        self.lists.take();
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

    /// Moves the items of a vector that has grown only through this budget to a shared slice.
    pub(super) fn share<T>(&self, items: Vec<T>) -> Result<Rc<[T]>, Problem> {
        self.spend(allocation(COUNTS + size_of_val(&*items)))?;
        self.refund(buffer(&items));
        Ok(items.into())
    }

    /// Shares a vector that has no spare capacity, without copying its items.
    pub(super) fn share_in_place<T>(&self, items: Vec<T>) -> Result<Rc<Vec<T>>, Problem> {
        self.spend(allocation(COUNTS + size_of::<Vec<T>>()))?;
        Ok(Rc::new(items))
    }

    pub(super) fn text(&self, text: &str) -> Result<Rc<str>, Problem> {
        intern(&self.texts, text, || {
            let excess = text.len().saturating_sub(self.longest_text.get());
            self.longest_text.set(self.longest_text.get() + excess);
            self.spend(allocation(COUNTS + text.len()) + TEMPORARY_COPIES * excess)?;
            Ok(text.into())
        })
    }

    pub(super) fn list(&self, items: &[String]) -> Result<Arc<[String]>, Problem> {
        intern(&self.lists, items, || {
            let texts: usize = items.iter().map(|it| allocation(it.len())).sum();
            self.spend(allocation(COUNTS + size_of_val(items)) + texts)?;
            Ok(items.into())
        })
    }
}

fn intern<T: Eq + Hash + ?Sized, Shared: Borrow<T> + Clone + Eq + Hash>(
    recent: &RefCell<HashSet<Shared>>,
    value: &T,
    make: impl FnOnce() -> Result<Shared, Problem>,
) -> Result<Shared, Problem> {
    let mut recent = recent.borrow_mut();
    if let Some(shared) = recent.get(value) {
        return Ok(shared.clone());
    }
    // Clearing the set bounds its size, and a value that is often repeated soon enters it again.
    if recent.len() == MOST_INTERNED {
        recent.clear();
    }
    let shared = make()?;
    recent.insert(shared.clone());
    Ok(shared)
}
