//! The standard library's primitives.

use std::num::NonZero;
use std::sync::LazyLock;
use std::time::Instant;

pub(crate) use std::sync::{Condvar, Mutex, MutexGuard, atomic};
pub(crate) use std::thread::park_timeout;
pub(crate) use std::{thread, thread_local};

use super::Nanos;

/// The monotonic clock.
#[inline]
pub(crate) fn now() -> Nanos {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    let elapsed = EPOCH.elapsed();
    elapsed.as_secs() * 1_000_000_000 + Nanos::from(elapsed.subsec_nanos())
}

/// The CPUs that this process may use, its quota included; at least one.
pub(crate) fn cpus() -> usize {
    static CPUS: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    *CPUS
}

/// Stands between a `SeqCst` write and a `SeqCst` read whose order matters. The language already
/// orders the two; loom does not, and gets a fence here.
#[inline(always)]
pub(crate) fn seq_cst_order() {}

/// `std::cell::UnsafeCell` with loom's interface.
#[repr(transparent)]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline(always)]
    pub(crate) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}
