//! The controller behind `Growth::Auto`: from readings of a pool to its limit.
//!
//! It has one rule. While tasks wait, the limit rises, unless a measurement shows that more threads
//! do not help. So it is always in one of three phases:
//!
//! | Phase | What it does | It ends when |
//! |---|---|---|
//! | Following | Raises the limit for tasks that wait, and watches the `surge` | Tasks slow down or fail as it rises, or it can rise no more |
//! | Checking | Goes back to a smaller size once, to `check` that the size is to blame | It has measured that size |
//! | Searching | Runs one `trial` after another, in its `search` for the best size | No task ends, or none has waited for a minute |
//!
//! Outside a check, a pool's limit also comes down to what a calm load uses.
//!
//! A limit's permits count as threads here. Times are in seconds. This module uses nothing else of
//! the crate, because `crates/sizing-lab` compiles it too, to run it on simulated loads.

mod check;
mod failures;
mod gauges;
mod lead;
mod neighbours;
mod phases;
mod reading;
mod search;
mod surge;
mod trial;
mod window;

use std::time::Duration;

pub(crate) use lead::Suspicion;
pub(crate) use neighbours::Neighbours;
pub(crate) use phases::Controller;
pub(crate) use reading::{AGES_SAMPLED, Bounds, Reading};

/// The time between readings while tasks wait.
pub(crate) const READ_EVERY: Duration = Duration::from_millis(15);

/// A limit starts with this many permits. It has no CPUs to go by.
pub(crate) const FIRST_PERMITS: usize = 8;

/// A change of the limit, or a decision to keep it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub(crate) from: usize,
    pub(crate) to: usize,
    pub(crate) why: Why,
}

/// The evidence for a move. In each pair, the smaller size comes first.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Why {
    /// The larger size had `gain` times the good throughput of the smaller.
    Trial {
        sizes: (usize, usize),
        gain: f64,
    },
    /// Tasks took no longer on the larger size.
    NoSlower {
        sizes: (usize, usize),
    },
    /// These shares of the tasks failed.
    Failing {
        sizes: (usize, usize),
        shares: (f64, f64),
    },
    /// On the larger size, tasks took only this share of their time.
    Quicker {
        sizes: (usize, usize),
        share: f64,
    },
    /// Hardly any task succeeds, even at the smallest size.
    Outage,
    /// A check has begun.
    Suspected(Suspicion),
    /// Another pool slowed down to the same run time as this one grew.
    Shared(f64),
    /// Tasks compute for this share of their time.
    Computing(f64),
    /// Nothing waited, and this many threads were busy on average.
    Load(f64),
    /// This many tasks were waiting.
    Burst(usize),
    /// Tasks were waiting, and none had ended for this long.
    Stall(f64),
    /// The mean run time was this, which is above the target.
    Target(f64),
    Bounds,
}

/// Returns enough threads that random arrivals seldom wait, when `busy` are in use on average.
pub(crate) fn size_for(busy: f64) -> usize {
    (busy + 2.0 * busy.sqrt()).min(1.3 * busy + 1.0).ceil() as usize
}
