//! The standard library's primitives.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

pub(crate) use std::sync::{Condvar, Mutex, MutexGuard, atomic};
pub(crate) use std::{thread, thread_local};

use super::Nanos;

pub(crate) use clock::{now, tick};

#[cfg(all(target_os = "linux", not(livepool_portable)))]
mod clock {
    use rustix::time::{ClockId, clock_gettime};

    /// The monotonic clock. It is `Instant`'s, for a third of the instructions.
    #[inline]
    pub(crate) fn now() -> super::Nanos {
        let time = clock_gettime(ClockId::Monotonic);
        time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
    }

    /// A number that changes at least every 10 ms, and costs a fraction of [`now`] to read.
    #[inline(always)]
    pub(crate) fn tick() -> u32 {
        let time = clock_gettime(ClockId::MonotonicCoarse);
        time.tv_nsec as u32 ^ time.tv_sec as u32
    }
}

#[cfg(any(not(target_os = "linux"), livepool_portable))]
mod clock {
    use std::sync::LazyLock;
    use std::time::Instant;

    pub(crate) fn now() -> super::Nanos {
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        crate::sync::nanos(EPOCH.elapsed())
    }

    pub(crate) fn tick() -> u32 {
        (now() >> 20) as u32
    }
}

/// The CPUs that this process may use, its quota included; at least one.
///
/// They are counted once for each process, since a forked child may have been given others.
pub(crate) fn cpus() -> usize {
    let (process, counted) = (u64::from(std::process::id()), COUNTED_CPUS.load(Relaxed));
    if counted >> 32 == process {
        return counted as u32 as usize;
    }
    let cpus = crate::os::count_cpus();
    COUNTED_CPUS.store(process << 32 | cpus as u64, Relaxed);
    cpus
}

/// Whether another thread can run while this one spins. Building a pool has counted the CPUs.
#[inline]
pub(crate) fn is_multicore() -> bool {
    COUNTED_CPUS.load(Relaxed) as u32 > 1
}

/// The process's id in the upper half, and its CPUs in the lower.
static COUNTED_CPUS: AtomicU64 = AtomicU64::new(0);

/// A word that the wake-up protocol reads and writes with `SeqCst`.
pub(crate) type SeqCstU64 = AtomicU64;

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
