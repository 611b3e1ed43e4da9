//! A pool's one FIFO queue, in two parts.
//!
//! The [`Ring`] is what submitters and workers use without a lock. The [`Backlog`] lives under the
//! pool's lock and does all that the ring cannot, such as taking a task out of the middle. It has
//! two switches on the ring, each a bit in a word that the lock-free side has to CAS anyway:
//!
//! - it can **shut the gate**, and submitters have to come to the lock;
//! - it can **divert** workers, and they have to come to the lock.
//!
//! With both set, the ring is an ordinary data structure behind a mutex.

mod backlog;
#[allow(unsafe_code, reason = "the fastest safe queue is half as fast")]
mod ring;

pub(crate) use backlog::{Backlog, Ticket};
pub(crate) use ring::{Miss, Ring, Taken, Taker};

use crate::stats::Stamp;
use crate::task::Job;

/// With this much queued, the other workers stay busy while one thread yields.
pub(crate) const DEEP_BACKLOG: usize = 256;

/// A task in the queue.
pub(crate) struct Queued {
    pub(crate) job: Job,
    pub(crate) stamp: Stamp,
}
