//! When a pool is read.
//!
//! Readings run on the timer's thread, which also keeps every delay and timeout. So they share a
//! budget of its time, and when there are very many pools, each is read less often.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use crate::controller::READ_EVERY;
use crate::sync::{Nanos, nanos, now};

/// Readings take at most one part in this many of the timer's time, in each of the two lanes.
const BUDGET: Nanos = 60;
/// The timer spends about this long on a visit, apart from the reading.
const VISIT: Nanos = 4_000;
/// A reading that took longer than this was interrupted, which is not its cost.
const LONGEST_READING: Nanos = 150_000;
/// Waking the timer costs more than a reading does, so a pool where nothing waits is read less often.
const CALM_INTERVAL: Nanos = 24_000_000;
/// Readings that had to wait are due on multiples of this, so that one wake-up serves several.
const GRAIN: Nanos = 2_000_000;

/// Up to when the budget is spent. Pools in which tasks wait have a lane of their own.
static SPENT_UNTIL: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

#[derive(Default)]
pub(crate) struct Cadence {
    /// When the next reading is due. There are none while a pool is idle and its limit has come down.
    pub(crate) next: Option<Nanos>,
    not_before: Nanos,
}

impl Cadence {
    /// Asks for a reading, unless one is due already.
    #[inline]
    pub(crate) fn wake(&mut self, now: Nanos) {
        if self.next.is_none() {
            self.next = Some(self.not_before.max(now + nanos(READ_EVERY)));
        }
    }

    /// Pays for the reading that began then. The next one waits until the budget has covered it.
    pub(crate) fn pay(&mut self, began: Nanos, is_pressed: bool) {
        // A model must run the same way each time.
        if cfg!(livepool_loom) {
            return;
        }
        let cost = BUDGET * (VISIT + now().saturating_sub(began).min(LONGEST_READING));
        let spend = |until: Nanos| Some(until.max(began) + cost);
        let (Ok(until) | Err(until)) =
            SPENT_UNTIL[usize::from(is_pressed)].fetch_update(Relaxed, Relaxed, spend);
        let rest = if is_pressed { 0 } else { CALM_INTERVAL };
        self.not_before = (until / GRAIN * GRAIN).max(began + rest);
    }
}

/// Returns a monotonic time, in seconds, that is in step with the time of day.
pub(crate) fn time_of_day(time: Nanos) -> f64 {
    /// Whole multiples of this are left out, to keep precision. Every period of a search divides it.
    const CYCLE: Nanos = (3 << 18) * 1_000_000_000;
    static OFFSET: AtomicU64 = AtomicU64::new(0);
    if OFFSET.load(Relaxed) == 0 {
        let of_day = SystemTime::UNIX_EPOCH
            .elapsed()
            .map_or(0, |it| it.as_nanos() % u128::from(CYCLE));
        // The first to get here decides, or the time would jump.
        let _ =
            OFFSET.compare_exchange(0, CYCLE + of_day as Nanos - now() % CYCLE, Relaxed, Relaxed);
    }
    (time + OFFSET.load(Relaxed)) as f64 / 1e9
}
