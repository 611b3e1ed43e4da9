//! The keys that are in use, and who is next for each.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher, RandomState};
use std::num::NonZero;
use std::sync::LazyLock;

use super::index::Index;

/// A user's key, hashed outside the lock. The seed is secret, so a collision cannot be arranged,
/// and one would only make two keys take turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key(NonZero<u64>);

impl Key {
    pub(crate) fn of(key: impl Hash) -> Self {
        static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(NonZero::new(SEED.hash_one(key)).unwrap_or(NonZero::<u64>::MAX))
    }
}

/// A key has a lane from when a task takes it until the last task with that key has ended.
#[derive(Default)]
pub(super) struct Lane {
    /// The shelf slot of the task that has the key, unless a worker has that task.
    pub(super) head: Option<usize>,
    /// Shelf slots, by turn.
    pub(super) behind: Index<u64>,
}

pub(super) type Lanes = HashMap<Key, Lane, BuildHasherDefault<AlreadyHashed>>;

pub(super) fn close(lanes: &mut Lanes, key: Key) {
    lanes.remove(&key);
    if lanes.capacity() > 8 * lanes.len() + 256 {
        lanes.shrink_to(2 * lanes.len());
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
