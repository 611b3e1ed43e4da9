//! What stands between the `controller` and the pools, and the advisor. Nothing here touches a pool.

#[cfg(feature = "admin")]
pub(crate) mod advice;
mod cadence;

pub(crate) use cadence::{Cadence, time_of_day};

use crate::controller::Neighbours;

/// What the controllers of this process tell each other.
pub(crate) static NEIGHBOURS: Neighbours = Neighbours::new();
