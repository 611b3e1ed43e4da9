//! From a pool's numbers to a size, or to advice. Nothing here reads a clock or touches a pool.

#[cfg(feature = "admin")]
pub(crate) mod advice;
mod controller;
mod search;
#[cfg(test)]
mod simulation;
mod trial;
mod window;

pub(crate) use controller::{Bounds, Controller};
pub(crate) use window::Reading;

/// The time between readings, and so the longest that a burst waits to be noticed.
pub(crate) const READ_EVERY: crate::sync::Nanos = 15_000_000;

/// Returns enough threads that random arrivals seldom wait, when `busy` are in use on average.
fn size_for(busy: f64) -> usize {
    (busy + 2.0 * busy.sqrt()).min(1.3 * busy + 1.0).ceil() as usize
}
