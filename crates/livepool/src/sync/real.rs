//! The standard library's primitives.

use std::num::NonZero;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub(crate) use std::sync::{Condvar, Mutex, MutexGuard, atomic};
pub(crate) use std::{thread, thread_local};

use super::Nanos;

/// The monotonic clock.
#[inline]
pub(crate) fn now() -> Nanos {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    let elapsed = EPOCH.elapsed();
    elapsed.as_secs() * 1_000_000_000 + Nanos::from(elapsed.subsec_nanos())
}

/// A number that changes at least every 10 ms, and costs a fraction of [`now`] to read.
#[cfg(target_os = "linux")]
#[inline(always)]
pub(crate) fn tick() -> u32 {
    use rustix::time::{ClockId, clock_gettime};
    let time = clock_gettime(ClockId::MonotonicCoarse);
    (time.tv_nsec ^ time.tv_sec) as u32
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn tick() -> u32 {
    (now() >> 20) as u32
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

pub(crate) struct Parker(thread::Thread);

impl Parker {
    pub(crate) fn for_this_thread() -> Self {
        Self(thread::current())
    }

    /// Only for the thread that made it. May return early.
    pub(crate) fn park(&self, timeout: Option<Duration>) {
        timeout.map_or_else(thread::park, thread::park_timeout);
    }

    pub(crate) fn unpark(&self) {
        self.0.unpark();
    }
}
