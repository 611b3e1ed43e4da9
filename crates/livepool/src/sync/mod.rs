//! The one door to locks, atomics, threads and time, so that loom can model the real code.

#[cfg_attr(not(livepool_loom), path = "real.rs")]
#[cfg_attr(livepool_loom, path = "model.rs")]
mod backend;
#[allow(
    unsafe_code,
    reason = "a cache miss is a third of a prioritised task's cost"
)]
mod prefetch;
mod spin;

use std::ops::Deref;
use std::sync::{LazyLock, PoisonError};
use std::time::{Duration, Instant};

pub(crate) use backend::{
    MutexGuard, Parker, SeqCstU64, UnsafeCell, atomic, cpus, is_multicore, now, thread,
    thread_local, tick,
};
pub(crate) use prefetch::prefetch;
pub(crate) use spin::{Backoff, Spinner, pause, spin_briefly};

/// Nanoseconds, as a span or as a reading of [`now`].
pub(crate) type Nanos = u64;

pub(crate) fn nanos(duration: Duration) -> Nanos {
    duration.as_nanos().try_into().unwrap_or(Nanos::MAX)
}

/// What [`now`] reads at that instant.
#[inline]
pub(crate) fn time_of(instant: Instant) -> Nanos {
    // The two clocks run alike, so they are compared once. The quickest of a few tries is the one
    // that no preemption has come into.
    static EPOCH: LazyLock<(Instant, Nanos)> = LazyLock::new(|| {
        let tries = [(); 4].map(|()| (now(), Instant::now(), now()));
        let quickest = tries.into_iter().min_by_key(|it| it.2.saturating_sub(it.0));
        let (_, instant, after) = quickest.expect("there are four");
        (instant, after)
    });
    let (epoch, time) = *EPOCH;
    (instant.checked_duration_since(epoch)).map_or(0, |since| time.saturating_add(nanos(since)))
}

/// A mutex that ignores poison: user code never runs in the middle of a change to guarded state.
#[derive(Default)]
pub(crate) struct Mutex<T>(backend::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(backend::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a lock that is taken millions of times a second. A thread that finds it taken stays away
    /// for a moment, so that the holder's core can do several steps with the data in its own cache.
    #[inline]
    pub(crate) fn lock_with_backoff(&self) -> MutexGuard<'_, T> {
        if cfg!(livepool_loom) {
            return self.lock();
        }
        self.try_lock().unwrap_or_else(|| self.lock_after_pauses())
    }

    #[cold]
    fn lock_after_pauses(&self) -> MutexGuard<'_, T> {
        const PAUSES: [Nanos; 3] = [0, 500, 1_000];
        let retry = |length| {
            pause(length);
            self.try_lock()
        };
        (PAUSES.into_iter().find_map(retry)).unwrap_or_else(|| self.lock())
    }

    pub(crate) fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().ok()
    }
}

#[derive(Default)]
pub(crate) struct Condvar(backend::Condvar);

impl Condvar {
    /// Waits until `done`, or until `timeout` has passed.
    pub(crate) fn wait_until<'a, T>(
        &self,
        mut guard: MutexGuard<'a, T>,
        timeout: Option<Duration>,
        mut done: impl FnMut(&mut T) -> bool,
    ) -> MutexGuard<'a, T> {
        let deadline = timeout.map(|timeout| now().saturating_add(nanos(timeout)));
        while !done(&mut guard) {
            guard = match deadline.map(|deadline| deadline.saturating_sub(now())) {
                None => self.0.wait(guard).unwrap_or_else(PoisonError::into_inner),
                Some(0) => break,
                Some(left) => {
                    let woken = self.0.wait_timeout(guard, Duration::from_nanos(left));
                    woken.unwrap_or_else(PoisonError::into_inner).0
                }
            };
        }
        guard
    }

    pub(crate) fn notify_all(&self) {
        self.0.notify_all();
    }
}

/// Gives a value its own pair of cache lines, which processors fetch together.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Padded<T>(pub(crate) T);

impl<T> Deref for Padded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
