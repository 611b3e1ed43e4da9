//! loom's primitives, and a clock that moves only when a timeout fires.

use std::cell::Cell;
use std::time::Duration;

pub(crate) use loom::cell::UnsafeCell;
pub(crate) use loom::sync::{Condvar, Mutex, MutexGuard, atomic};
pub(crate) use loom::thread;

use super::{Nanos, nanos};

macro_rules! model_thread_local {
    ($(#[$doc:meta])* static $name:ident: $kind:ty = const $init:block;) => {
        loom::thread_local!(
            static $name: $kind = $init;
        );
    };
}
pub(crate) use model_thread_local as thread_local;

loom::thread_local!(
    static NOW: Cell<Nanos> = Cell::new(0);
);

pub(crate) fn now() -> Nanos {
    NOW.with(Cell::get)
}

pub(crate) fn tick() -> u32 {
    0
}

/// Two, so that the models cover spinning.
pub(crate) fn cpus() -> usize {
    2
}

pub(crate) fn is_multicore() -> bool {
    true
}

/// loom keeps a `SeqCst` load from seeing a `SeqCst` store that a later one has replaced, as the
/// language does. It does not count a first value as such a store, so this stores that again.
pub(crate) struct SeqCstU64(atomic::AtomicU64);

impl Default for SeqCstU64 {
    fn default() -> Self {
        let word = atomic::AtomicU64::new(0);
        word.store(0, atomic::Ordering::SeqCst);
        Self(word)
    }
}

impl std::ops::Deref for SeqCstU64 {
    type Target = atomic::AtomicU64;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Not loom's `park`, which forgets an `unpark` if the thread blocks or yields first.
pub(crate) struct Parker {
    unparked: super::Mutex<bool>,
    changed: super::Condvar,
}

impl Parker {
    pub(crate) fn for_this_thread() -> Self {
        Self {
            unparked: super::Mutex::default(),
            changed: super::Condvar::default(),
        }
    }

    /// loom has no timeouts, so one under a second fires at once and a longer one never does.
    pub(crate) fn park(&self, timeout: Option<Duration>) {
        match timeout.filter(|timeout| timeout.as_secs() == 0) {
            Some(timeout) => NOW.with(|now| now.set(now.get() + nanos(timeout))),
            None => {
                *self
                    .changed
                    .wait_until(self.unparked.lock(), None, |it| *it) = false
            }
        }
    }

    pub(crate) fn unpark(&self) {
        *self.unparked.lock() = true;
        self.changed.notify_all();
    }
}
