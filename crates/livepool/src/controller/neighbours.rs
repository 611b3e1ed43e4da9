//! How a pool learns that it is growing at the cost of others in the process.
//!
//! A pool that joins others on a crowded downstream gains by every thread, since each takes a share
//! from them. It hardly shows in its own figures, but they notice at once. Their tasks and its tasks
//! stand in one queue, so they slow down to the same run time.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Run times are sorted into this many bands, each this much longer than the last.
const BANDS: usize = 128;
const BAND_WIDTH: f64 = 1.15;
const SHORTEST: f64 = 1e-4;

/// For each band, when a pool at a bottleneck last slowed down to that run time.
pub(crate) struct Neighbours([AtomicU64; BANDS]);

fn band(run_time: f64) -> usize {
    ((run_time / SHORTEST).log(BAND_WIDTH) as usize).clamp(1, BANDS - 2)
}

impl Neighbours {
    pub(crate) const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; BANDS])
    }

    pub(super) fn report_slowing_to(&self, run_time: f64, now: f64) {
        self.0[band(run_time)].store(now.to_bits(), Relaxed);
    }

    pub(super) fn have_slowed_to(&self, run_time: f64, since: f64) -> bool {
        let near = &self.0[band(run_time) - 1..=band(run_time) + 1];
        near.iter()
            .any(|it| f64::from_bits(it.load(Relaxed)) > since)
    }
}
