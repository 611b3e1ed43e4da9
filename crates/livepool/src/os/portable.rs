//! The answers for a system that livepool does not ask.

#![cfg_attr(
    livepool_loom,
    allow(dead_code, reason = "a model has its own timer and CPUs")
)]

use std::io;
use std::num::NonZero;

#[derive(Clone, Copy)]
pub(crate) struct Scheduling {
    pub(crate) nice: i32,
}

impl Scheduling {
    pub(crate) fn of_this_thread() -> Self {
        Self { nice: nice() }
    }

    pub(crate) fn on_all_cpus(nice: i32) -> Self {
        Self { nice }
    }

    pub(crate) fn apply(&self) {}
}

pub(crate) enum Thread {}

impl Thread {
    pub(crate) fn current() -> Option<Self> {
        None
    }

    pub(crate) fn set_nice(&self, _: i32) -> io::Result<()> {
        match *self {}
    }
}

pub(crate) fn foresee_nice(_: i32, _: i32) -> io::Result<()> {
    Err(io::Error::other("livepool sets it only on Linux"))
}

pub(crate) fn nice() -> i32 {
    0
}

#[cfg(feature = "admin")]
pub(crate) use nice as main_nice;

pub(crate) fn may_lower_nice(_: i32) -> bool {
    true
}

pub(crate) fn count_cpus() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

pub(crate) fn show_name(_: &str) {}

pub(crate) fn stack_limit(_: usize) -> Option<usize> {
    None
}
