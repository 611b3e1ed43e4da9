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

/// Two, so that the models cover spinning.
pub(crate) fn cpus() -> usize {
    2
}

pub(crate) fn seq_cst_order() {
    atomic::fence(atomic::Ordering::SeqCst);
}

/// loom has no timeouts, so one under a second fires at once and a longer one never does.
pub(crate) fn park_timeout(timeout: Duration) {
    if timeout < Duration::from_secs(1) {
        NOW.with(|now| now.set(now.get() + nanos(timeout)));
    } else {
        thread::park();
    }
}
