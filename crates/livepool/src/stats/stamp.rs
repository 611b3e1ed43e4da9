//! When a task arrived. Reading the clock costs as much as the rest of a trip through the queue, so
//! in a flood of short tasks one reading serves a batch of them.

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::sync::{Nanos, now, tick};

const BATCH: u64 = 32;
/// A coarse clock shows when a flood has ended. Reading it for every task would cost half as much
/// again, so this many tasks may be mistimed at that moment.
pub(super) const TICK_EVERY: u64 = 4;
/// Arrivals are a flood when they come closer together than this.
const FLOOD_GAP: Nanos = 1_000;

/// The longest that the coarse clock stands still.
const LONGEST_TICK: Nanos = 10_000_000;

/// A time of arrival, or of a start. It is never zero, so that it can also mark a queue slot as written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp(pub(crate) NonZero<u64>);

impl Stamp {
    const EXACT: u64 = 2;
    /// The latest time that a stamp can hold, which is over a century away.
    pub(crate) const LATEST: Nanos = Nanos::MAX >> 2;

    pub(crate) fn now() -> Self {
        Self::at(now())
    }

    pub(crate) fn at(time: Nanos) -> Self {
        Self::new(time, Self::EXACT)
    }

    /// Another time, as exact as this one.
    pub(super) fn moved_to(self, time: Nanos) -> Self {
        Self::new(time, self.0.get() & Self::EXACT)
    }

    /// The latest that the true time can be. Timeouts count from this, so that none fires early.
    #[inline]
    pub(crate) fn latest(self) -> Nanos {
        self.time() + if self.is_exact() { 0 } else { LONGEST_TICK }
    }

    pub(super) fn new(time: Nanos, flags: u64) -> Self {
        Self(NonZero::<u64>::MIN | (time << 2) | flags)
    }

    pub(crate) fn time(self) -> Nanos {
        self.0.get() >> 2
    }

    /// False if the time is that of an earlier task in the same flood.
    pub(crate) fn is_exact(self) -> bool {
        self.0.get() & Self::EXACT != 0
    }
}

/// Stamps one pool's tasks. Its fields are hints: a race on them only blurs a histogram.
#[derive(Default)]
pub(crate) struct Stamper {
    /// In a flood, the stamp that this batch shares; otherwise zero.
    shared: AtomicU64,
    batch_started: AtomicU64,
    batch_tick: AtomicU32,
    tasks_are_short: AtomicBool,
    /// Tasks can expire, so every one is checked against the coarse clock.
    has_timeout: AtomicBool,
}

impl Stamper {
    /// A stamper for a limit, whose permits may be held for any time. It checks every stamp against
    /// the coarse clock, so that none outlasts a flood.
    pub(crate) fn always_checked() -> Self {
        Self {
            tasks_are_short: true.into(),
            has_timeout: true.into(),
            ..Self::default()
        }
    }

    /// Stamps the task that has `position` arrivals before it.
    #[inline(always)]
    pub(crate) fn stamp(&self, position: u64) -> Stamp {
        if position.is_multiple_of(BATCH) {
            self.start_batch()
        } else {
            if position.is_multiple_of(TICK_EVERY) || self.has_timeout.load(Relaxed) {
                self.end_flood_if_stale();
            }
            NonZero::new(self.shared.load(Relaxed)).map_or_else(Stamp::now, Stamp)
        }
    }

    #[inline(never)]
    fn end_flood_if_stale(&self) {
        if self.shared.load(Relaxed) != 0 && self.batch_tick.load(Relaxed) != tick() {
            self.end_flood();
        }
    }

    fn start_batch(&self) -> Stamp {
        let now = now();
        let batch_took = now.saturating_sub(self.batch_started.load(Relaxed));
        let flood = batch_took < BATCH * FLOOD_GAP && self.tasks_are_short.load(Relaxed);
        let shared = if flood { Stamp::new(now, 0).0.get() } else { 0 };
        self.batch_started.store(now, Relaxed);
        self.batch_tick.store(tick(), Relaxed);
        self.shared.store(shared, Relaxed);
        Stamp::new(now, Stamp::EXACT)
    }

    pub(crate) fn set_has_timeout(&self, has_timeout: bool) {
        self.has_timeout.store(has_timeout, Relaxed);
    }

    /// Drops the shared stamp without waiting for the tick.
    pub(crate) fn end_flood(&self) {
        self.shared.store(0, Relaxed);
    }

    pub(super) fn note_tasks_are_short(&self, short: bool) {
        if self.tasks_are_short.load(Relaxed) != short {
            self.tasks_are_short.store(short, Relaxed);
            self.end_flood();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_floods_stamp_is_not_shared_past_a_tick() {
        let (stamper, began) = (Stamper::default(), tick());
        stamper.shared.store(Stamp::new(now(), 0).0.get(), Relaxed);
        stamper.batch_tick.store(began, Relaxed);
        while tick() == began {}
        assert!(stamper.stamp(TICK_EVERY).is_exact());
    }
}
