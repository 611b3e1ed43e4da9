//! The run state and the worker count, in one atomic word.

use std::fmt;

use crate::sync::atomic::{AtomicU32, Ordering};

/// Where a pool is in its life. It only moves forward, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum State {
    /// Accepts tasks and runs them.
    Running,
    /// Accepts no task, and runs those that are queued.
    Shutdown,
    /// Accepts no task, has given up its queue, and has asked running tasks to stop.
    Stop,
    /// Has no task or worker left. The terminated hook is running, or threads are still exiting.
    Tidying,
    /// Has ended.
    Terminated,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Shutdown => "shutdown",
            Self::Stop => "stop",
            Self::Tidying => "tidying",
            Self::Terminated => "terminated",
        })
    }
}

/// Written only under the pool's lock; read anywhere.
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
