//! How a submitter that is willing to block waits on a long queue, before it joins the line.
//!
//! Those in line are woken one for each free slot, at a context switch a task. Here they wait for
//! slots by the hundred. All of it is a hint: a wake-up that is missed costs only the nap.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::admit::WhenFull;
use super::context;
use super::idle::Role;
use super::locked::Locked;
use super::shared::{Guarded, Shared};
use crate::queue::DEEP_BACKLOG;
use crate::settings::Rejection;
use crate::sync::{Nanos, is_multicore, pause};

/// Workers that take this many tasks during a pause will have made room before a nap could end.
const PAUSE: Nanos = 3_000;
const BRISK: u64 = 16;
const LONGEST_NAP: Duration = Duration::from_millis(1);
/// So that one submitter cannot keep losing the room to others.
const MOST_WAITS: u32 = 16;

/// For one task.
#[derive(Default)]
pub(super) struct Throttle {
    waits: u32,
}

impl Throttle {
    /// The queue has to be long enough to keep the workers busy meanwhile.
    pub(super) fn applies(&self, pool: &Locked<'_>, when_full: WhenFull) -> bool {
        let will_block = match when_full {
            WhenFull::Policy => pool.settings.rejection == Rejection::Block,
            other => other == WhenFull::WaitOrHelp,
        };
        will_block
            && self.waits < MOST_WAITS
            && pool.backlog.len() >= DEEP_BACKLOG
            && !context::is_worker_of(pool.shared)
            && pool.has_room_in_line()
    }

    /// It never yields: beside a busy process or on one core, that forfeits a time slice.
    pub(super) fn wait(&mut self, shared: &Shared) {
        let before = shared.ring.taken();
        pause(PAUSE);
        self.waits += 1;
        // If it napped while a worker woke up, each would soon be waking the other.
        let is_waking = shared.idle.census().of(Role::Searching) > 0 && is_multicore();
        if shared.ring.taken() - before >= BRISK || (is_waking && self.waits <= MOST_WAITS / 2) {
            return;
        }
        let mut has_drained = false;
        let is_over = |pool: &mut Guarded| {
            shared.has_nappers.store(true, Relaxed);
            has_drained = pool.backlog.len() < DEEP_BACKLOG;
            has_drained
        };
        drop((shared.changed).wait_until(shared.guarded.lock(), Some(LONGEST_NAP), is_over));
        if !has_drained {
            self.waits = MOST_WAITS;
        }
    }
}

impl Shared {
    /// For a worker that has run out of tasks, or nearly.
    pub(super) fn wake_nappers(&self) {
        if self.has_nappers.load(Relaxed) && self.has_nappers.swap(false, Relaxed) {
            drop(self.guarded.lock());
            self.changed.notify_all();
        }
    }
}
