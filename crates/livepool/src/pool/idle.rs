//! How many workers have no task, and what they are doing about it.

use crate::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use crate::sync::{Parker, seq_cst_order};

const BITS: u32 = 20;

/// Each value is what one worker in that role adds to the [`IdleCount`].
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
pub(super) enum Role {
    Busy = 0,
    /// Will look at the queue next, but first has user code to run: a start hook or a waker. It
    /// can be promised a task (rule 5), and is not relied on for a wake-up (rule 4).
    Returning = 1,
    /// Is watching the queue, or has been called to it.
    Searching = 1 << BITS,
    /// Is on the stack of sleepers.
    Sleeping = 1 << (2 * BITS),
}

#[derive(Default)]
pub(super) struct IdleCount(AtomicU64);

impl IdleCount {
    /// Moves one worker between roles, ahead of any later look at the queue (rules 4 and 5).
    pub(super) fn shift(&self, from: Role, to: Role) {
        if from != to {
            let delta = (to as u64).wrapping_sub(from as u64);
            self.0.fetch_add(delta, Ordering::SeqCst);
            seq_cst_order();
        }
    }

    /// Reads the counts, behind any earlier push or look at the queue (rules 4 and 5).
    #[inline]
    pub(super) fn census(&self) -> Census {
        seq_cst_order();
        Census(self.0.load(Ordering::SeqCst))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Census(u64);

impl Census {
    #[inline]
    pub(super) fn of(self, role: Role) -> usize {
        (self.0 / role as u64 % (1 << BITS)) as usize
    }

    pub(super) fn total(self) -> usize {
        self.of(Role::Returning) + self.of(Role::Searching) + self.of(Role::Sleeping)
    }

    /// Whether new work would go unnoticed by workers that could take it.
    #[inline]
    pub(super) fn needs_call(self) -> bool {
        self.of(Role::Searching) == 0 && self.of(Role::Sleeping) > 0
    }
}

/// A worker's entry on the stack of sleepers.
pub(super) struct Sleeper {
    pub(super) parker: Parker,
    /// Set, under the pool's lock, by whoever takes the worker off the stack.
    pub(super) called: AtomicBool,
}
