//! The run state and the worker count, in one atomic word.

use crate::member::State;
use crate::sync::atomic::{AtomicU32, Ordering};

/// It is written only under the pool's lock, and may be read anywhere.
#[derive(Default)]
pub(super) struct Control(AtomicU32);

impl Control {
    const COUNT_BITS: u32 = 29;

    pub(super) fn state(&self) -> State {
        match self.0.load(Ordering::Acquire) >> Self::COUNT_BITS {
            0 => State::Running,
            1 => State::Shutdown,
            2 => State::Stop,
            3 => State::Tidying,
            _ => State::Terminated,
        }
    }

    /// Live workers, and those whose thread is being started.
    pub(super) fn workers(&self) -> usize {
        (self.0.load(Ordering::Relaxed) % (1 << Self::COUNT_BITS)) as usize
    }

    pub(super) fn advance_to(&self, state: State) {
        let word = (self.state().max(state) as u32) << Self::COUNT_BITS | self.workers() as u32;
        self.0.store(word, Ordering::Release);
    }

    pub(super) fn add_worker(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn remove_worker(&self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
