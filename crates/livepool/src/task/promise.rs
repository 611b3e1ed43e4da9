//! A value that is set once, and can be waited for by threads or by a future.

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Condvar, Mutex, Spinner, thread_local};

thread_local! {
    static SPINNER: Spinner = const { Spinner::new() };
}

struct Cell<T> {
    resolved: AtomicBool,
    stop: AtomicBool,
    receiver_gone: AtomicBool,
    slot: Mutex<Slot<T>>,
    filled: Condvar,
}

struct Slot<T> {
    value: Option<T>,
    waker: Option<Waker>,
    has_sleepers: bool,
}

pub(crate) fn promise<T>() -> (Promise<T>, Receiver<T>) {
    let cell = Arc::new(Cell {
        resolved: AtomicBool::new(false),
        stop: AtomicBool::new(false),
        receiver_gone: AtomicBool::new(false),
        slot: Mutex::new(Slot {
            value: None,
            waker: None,
            has_sleepers: false,
        }),
        filled: Condvar::default(),
    });
    (Promise(Arc::clone(&cell)), Receiver(cell))
}

/// The writing end. Its owner must resolve it, unless it also owns the receiver.
pub(crate) struct Promise<T>(Arc<Cell<T>>);

impl<T> Promise<T> {
    pub(crate) fn stop_flag(&self) -> &AtomicBool {
        &self.0.stop
    }

    pub(crate) fn is_awaited(&self) -> bool {
        !self.0.receiver_gone.load(Ordering::Relaxed)
    }

    /// May run user code: a waker, or the value's destructor.
    pub(crate) fn resolve(self, value: T) {
        let mut slot = self.0.slot.lock();
        slot.value = Some(value);
        self.0.resolved.store(true, Ordering::Release);
        let (waker, has_sleepers) = (slot.waker.take(), slot.has_sleepers);
        drop(slot);
        if has_sleepers {
            self.0.filled.notify_all();
        }
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

pub(crate) struct Receiver<T>(Arc<Cell<T>>);

impl<T> Receiver<T> {
    pub(crate) fn is_resolved(&self) -> bool {
        self.0.resolved.load(Ordering::Acquire)
    }

    pub(crate) fn raise_stop_flag(&self) {
        self.0.stop.store(true, Ordering::Release);
    }

    /// True if the promise was resolved in time.
    pub(crate) fn wait(&self, timeout: Option<Duration>) -> bool {
        if self.is_resolved() || timeout == Some(Duration::ZERO) {
            return self.is_resolved();
        }
        if SPINNER.with(|spinner| spinner.is_worthwhile() && spinner.spin(|| self.is_resolved())) {
            return true;
        }
        let mut slot = self.0.slot.lock();
        slot.has_sleepers = true;
        drop(
            self.0
                .filled
                .wait_until(slot, timeout, |_| self.is_resolved()),
        );
        self.is_resolved()
    }

    /// Waits for the value.
    pub(crate) fn receive(&mut self) -> T {
        self.wait(None);
        self.take()
    }

    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<T> {
        if !self.is_resolved() {
            // A waker's clone and drop are user code, so they stay outside the lock.
            let mut waker = Some(waker.clone());
            let mut slot = self.0.slot.lock();
            if !self.is_resolved() {
                std::mem::swap(&mut slot.waker, &mut waker);
                return Poll::Pending;
            }
        }
        Poll::Ready(self.take())
    }

    fn take(&mut self) -> T {
        let value = self.0.slot.lock().value.take();
        value.expect("the task's result was already taken")
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.0.receiver_gone.store(true, Ordering::Relaxed);
    }
}
