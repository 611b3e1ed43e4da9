//! Ways to wait without sleeping.

use std::cell::Cell;
use std::hint::spin_loop;

use super::{Nanos, is_multicore, now, thread};

/// Waits for another thread to finish a few instructions. It ends in a yield, because that thread
/// may have been preempted.
#[derive(Default)]
pub(crate) struct Backoff {
    step: u32,
}

impl Backoff {
    const SPIN_STEPS: u32 = 6;

    pub(crate) fn wait(&mut self) {
        if !cfg!(livepool_loom) && self.step < Self::SPIN_STEPS {
            (0..1 << self.step).for_each(|_| spin_loop());
            self.step += 1;
        } else {
            thread::yield_now();
        }
    }
}

/// Stays off shared cache lines for a moment, so that a thread on another core can get ahead.
pub(crate) fn pause(length: Nanos) {
    if is_multicore() {
        spin_until(length, || false);
    }
}

/// Waits for `ready` about as long as a cache line takes to cross between cores a few times.
pub(crate) fn spin_briefly(ready: impl FnMut() -> bool) {
    if is_multicore() {
        spin_until(0, ready);
    }
}

/// Spins until `ready` or for `limit`. It never yields, because beside a busy process that costs a
/// whole time slice.
fn spin_until(limit: Nanos, mut ready: impl FnMut() -> bool) -> bool {
    const POLLS_PER_CLOCK_READ: u32 = 16;
    if cfg!(livepool_loom) {
        return ready();
    }
    let mut deadline = None;
    loop {
        for _ in 0..POLLS_PER_CLOCK_READ {
            if ready() {
                return true;
            }
            spin_loop();
        }
        let now = now();
        if now >= *deadline.get_or_insert(now + limit) {
            return false;
        }
    }
}

/// One thread's record of whether spinning pays. After each fruitless spin in a row, it passes up
/// the next 1, 3, 7, ... chances.
pub(crate) struct Spinner {
    penalty: Cell<u32>,
    chances_to_skip: Cell<u32>,
}

impl Spinner {
    /// A spin lasts at most about half of what a sleep and a wake-up cost.
    const LIMIT: Nanos = 20_000;
    const MAX_PENALTY: u32 = 255;

    pub(crate) const fn new() -> Self {
        Self {
            penalty: Cell::new(0),
            chances_to_skip: Cell::new(0),
        }
    }

    /// Whether to use this chance to spin.
    pub(crate) fn is_worthwhile(&self) -> bool {
        let to_skip = self.chances_to_skip.get();
        self.chances_to_skip.set(to_skip.saturating_sub(1));
        to_skip == 0 && is_multicore()
    }

    pub(crate) fn spin(&self, ready: impl FnMut() -> bool) -> bool {
        let found = spin_until(Self::LIMIT, ready);
        let penalty = if found {
            0
        } else {
            (self.penalty.get() * 2 + 1).min(Self::MAX_PENALTY)
        };
        self.penalty.set(penalty);
        self.chances_to_skip.set(penalty);
        found
    }
}
