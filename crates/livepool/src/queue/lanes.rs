//! The keys that are in use, and who is next for each.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher, RandomState};
use std::num::NonZero;
use std::sync::LazyLock;

use super::index::is_oversized;

/// A user's key, hashed outside the lock. The seed is secret, so a collision cannot be arranged,
/// and one would only make two keys take turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(NonZero<u64>);

impl Key {
    /// Stands for the tasks that have no group.
    pub(crate) const UNGROUPED: Self = Self(NonZero::<u64>::MIN);

    pub(crate) fn of(key: impl Hash) -> Self {
        static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(NonZero::<u64>::MIN.saturating_add(SEED.hash_one(key).max(1)))
    }

    /// Spreads numbers that count up. Different ones get different keys.
    #[inline]
    pub(super) fn of_number(number: u64) -> Self {
        let spread = (number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self(NonZero::new(spread).expect("the factor is odd"))
    }

    /// Its place in a table of that size.
    pub(super) fn place(self, size: usize) -> usize {
        self.0.get() as usize % size
    }
}

/// A key has a lane from when a task takes it until the last task with that key has ended.
#[derive(Clone, Copy, Default)]
pub(super) struct Lane {
    /// The queued task that has the key. It is none while a worker runs the task that has it.
    pub(super) head: Link,
    /// The first and last of the tasks that wait for the key.
    pub(super) first: Link,
    pub(super) last: Link,
}

/// A slot's number or none. It takes only four bytes, so that more lanes fit in the cache.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Link(u32);

impl Link {
    pub(crate) const NONE: Self = Self(0);

    pub(super) fn to(slot: usize) -> Self {
        Self(u32::try_from(slot + 1).expect("that many tasks take 512 GiB"))
    }

    pub(super) fn slot(self) -> Option<usize> {
        (self.0 as usize).checked_sub(1)
    }
}

pub(super) type KeyMap<T> = HashMap<Key, T, BuildHasherDefault<AlreadyHashed>>;

pub(super) fn forget<T>(map: &mut KeyMap<T>, key: Key) {
    map.remove(&key);
    shrink(map);
}

/// Gives back the memory of a burst that has passed.
#[inline]
pub(super) fn shrink<T>(map: &mut KeyMap<T>) {
    if is_oversized(map.capacity(), map.len()) {
        map.shrink_to(2 * map.len());
    }
}

#[derive(Default)]
pub(super) struct AlreadyHashed(u64);

impl Hasher for AlreadyHashed {
    fn write(&mut self, _: &[u8]) {
        unreachable!("a key is one u64");
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
