//! How a submitter that is willing to block waits on a long queue, before it joins the line.
//!
//! Submitters in line are woken one for each free slot, which costs a context switch for each task.
//! Here they wait for slots by the hundred. It is only an optimisation: if a submitter misses its
//! signal, it sleeps for a millisecond and then joins the line.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::sleep::Role;
use super::{Guarded, Locked, Shared, context};
use crate::queue::DEEP_BACKLOG;
use crate::sync::{Nanos, is_multicore, pause};

const SPIN: Nanos = 3_000;
/// Workers that take this many tasks during one spin will have made room before a sleep could end.
const FAST_DRAIN: u64 = 16;
const LONGEST_SLEEP: Duration = Duration::from_millis(1);
/// After this many waits the submitter joins the line, so that it cannot keep losing room to others.
const MOST_WAITS: u32 = 16;

/// The waits of one task.
#[derive(Default)]
pub(super) struct Throttle {
    waits: u32,
}

impl Throttle {
    /// The queue has to be long enough to keep the workers busy meanwhile.
    pub(super) fn applies(&self, pool: &Locked<'_>, will_block: bool) -> bool {
        will_block
            && self.waits < MOST_WAITS
            && pool.backlog.len() >= DEEP_BACKLOG
            && !context::is_worker_of(pool.shared)
            && pool.has_room_in_line()
    }

    /// It never yields, because beside a busy process or on one core that forfeits a time slice.
    pub(super) fn wait(&mut self, shared: &Shared) {
        let before = shared.ring.taken();
        pause(SPIN);
        self.waits += 1;
        // If the submitter slept while a worker woke up, each would soon be waking the other.
        let is_waking = shared.idle.snapshot().of(Role::Searching) > 0 && is_multicore();
        let is_draining_fast = shared.ring.taken() - before >= FAST_DRAIN;
        if is_draining_fast || (is_waking && self.waits <= MOST_WAITS / 2) {
            return;
        }
        let mut has_drained = false;
        let is_over = |pool: &mut Guarded| {
            shared.has_throttled.store(true, Relaxed);
            has_drained = pool.backlog.len() < DEEP_BACKLOG;
            has_drained
        };
        drop((shared.changed).wait_until(shared.guarded.lock(), Some(LONGEST_SLEEP), is_over));
        if !has_drained {
            self.waits = MOST_WAITS;
        }
    }
}

/// Signals the throttled submitters, for a worker that has run out of tasks or nearly has.
pub(super) fn release_submitters(shared: &Shared) {
    if shared.has_throttled.load(Relaxed) && shared.has_throttled.swap(false, Relaxed) {
        drop(shared.guarded.lock());
        shared.changed.notify_all();
    }
}
