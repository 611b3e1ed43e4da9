//! Calls of `Pool::update` take turns, so that a closure's edit is based on the latest settings.
//!
//! A turn is not a lock: the closure is user code, and may be waiting for the next updater.

use std::time::Duration;

use crate::sync::thread::{self, ThreadId};
use crate::sync::{Condvar, Mutex};

const LONGEST_TURN: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Updaters {
    current: Mutex<Current>,
    ended: Condvar,
}

#[derive(Default)]
struct Current {
    number: u64,
    holder: Option<ThreadId>,
}

impl Updaters {
    /// Waits for the turn. It returns `None` at once if the calling thread already has it.
    pub(super) fn take_turn(&self) -> Option<Turn<'_>> {
        let this_thread = Some(thread::current().id());
        let mut current = self.current.lock();
        if current.holder == this_thread {
            return None;
        }
        loop {
            let awaited = current.number;
            let is_over = |it: &mut Current| it.holder.is_none() || it.number != awaited;
            current = self.ended.wait_until(current, Some(LONGEST_TURN), is_over);
            if current.holder.is_none() || current.number == awaited {
                break;
            }
        }
        current.number += 1;
        current.holder = this_thread;
        Some(Turn(self, current.number))
    }
}

pub(super) struct Turn<'a>(&'a Updaters, u64);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let Self(updaters, number) = *self;
        let mut current = updaters.current.lock();
        if current.number == number {
            current.holder = None;
            updaters.ended.notify_all();
        }
    }
}
