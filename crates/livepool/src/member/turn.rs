//! Calls of `Pool::update` take turns, so that a closure's edit is based on the latest settings.
//!
//! A turn is not a lock: the closure is user code, and may be waiting for the next updater.

use std::sync::Arc;
use std::time::Duration;

use crate::sync::thread::{self, ThreadId};
use crate::sync::{Condvar, Mutex};

const LONGEST_TURN: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Updaters {
    current: Mutex<Current>,
    ended: Condvar,
}

/// Turns are numbered, and are taken in that order.
#[derive(Default)]
struct Current {
    number: u64,
    issued: u64,
    holder: Option<ThreadId>,
}

impl Updaters {
    /// Waits for the turn. It returns `None` at once if the calling thread already has it.
    pub(super) fn take_turn(self: &Arc<Self>) -> Option<Turn> {
        let this_thread = Some(thread::current().id());
        let mut current = self.current.lock();
        if current.holder == this_thread {
            return None;
        }
        let own = current.issued;
        current.issued += 1;
        while current.number < own {
            let awaited = current.number;
            let is_over = |it: &mut Current| it.number != awaited;
            current = self.ended.wait_until(current, Some(LONGEST_TURN), is_over);
            self.end(&mut current, awaited);
        }
        if current.number == own {
            current.holder = this_thread;
        }
        Some(Turn(Arc::clone(self), own))
    }

    /// Ends that turn, unless it has ended.
    fn end(&self, current: &mut Current, number: u64) {
        if current.number == number {
            (current.number, current.holder) = (number + 1, None);
            self.ended.notify_all();
        }
    }
}

pub(super) struct Turn(Arc<Updaters>, u64);

impl Drop for Turn {
    fn drop(&mut self) {
        let Self(updaters, number) = self;
        updaters.end(&mut updaters.current.lock(), *number);
    }
}
