//! A value that is set once, and can be waited for by threads or by a future.
//!
//! The two ends share one allocation. Unless the receiver has gone to sleep, the promise touches it
//! with a single CAS, so its cache line crosses between cores once each way.
//!
//! - **Lifetime.** Each end sets its `GONE` bit as its last touch of the cell, and whoever finds the
//!   other's bit already set frees it.
//! - **Value.** The promise owns it until it sets `RESOLVED`, and the receiver from then on.
//! - **Waking.** The receiver sets `WATCHED` while it holds the mutex. A promise that finds that bit
//!   takes the mutex after setting `RESOLVED`, so the receiver is by then asleep or has its waker in.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::{TaskId, contain};
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicBool, AtomicU8};
use crate::sync::{Condvar, Mutex, Spinner, UnsafeCell, thread_local};

const RESOLVED: u8 = 1;
const WATCHED: u8 = 2;
const HAS_SLEEPERS: u8 = 4;
const PROMISE_GONE: u8 = 8;
const RECEIVER_GONE: u8 = 16;
const WITHDRAWN: u8 = 32;

thread_local! {
    static SPINNER: Spinner = const { Spinner::new() };
}

#[repr(C)]
struct Cell<T> {
    waker: Mutex<Option<Waker>>,
    resolved: Condvar,
    stop: AtomicBool,
    state: AtomicU8,
    value: UnsafeCell<Option<T>>,
}

/// One end's share of the cell.
struct End<T, const GONE: u8>(NonNull<Cell<T>>);

// SAFETY: the value moves between threads, and everything else in the cell is thread-safe.
unsafe impl<T: Send, const GONE: u8> Send for End<T, GONE> {}
// SAFETY: no method reaches the value through a shared reference to an end.
unsafe impl<T: Send, const GONE: u8> Sync for End<T, GONE> {}

impl<T, const GONE: u8> End<T, GONE> {
    #[inline]
    fn cell(&self) -> &Cell<T> {
        // SAFETY: this end has not set its `GONE` bit (lifetime).
        unsafe { self.0.as_ref() }
    }
}

impl<T, const GONE: u8> Drop for End<T, GONE> {
    #[inline]
    fn drop(&mut self) {
        let other = (PROMISE_GONE | RECEIVER_GONE) & !GONE;
        let state = &self.cell().state;
        if state.load(Acquire) & other != 0 || state.fetch_or(GONE, AcqRel) & other != 0 {
            // SAFETY: the other end's last touch came before its bit, which we acquired (lifetime).
            let cell = unsafe { Box::from_raw(self.0.as_ptr()) };
            // A race decides which end drops an unread value, so neither may see it panic.
            contain(|| drop(cell));
        }
    }
}

pub(crate) fn promise<T>() -> (Promise<T>, Receiver<T>) {
    let cell = NonNull::from(Box::leak(Box::new(Cell {
        waker: Mutex::new(None),
        resolved: Condvar::default(),
        stop: AtomicBool::new(false),
        state: AtomicU8::new(0),
        value: UnsafeCell::new(None),
    })));
    (Promise(End(cell)), Receiver(End(cell)))
}

/// The writing end. Its owner must resolve it, unless it also owns the receiver.
pub(crate) struct Promise<T>(End<T, PROMISE_GONE>);

impl<T> Promise<T> {
    pub(crate) fn stop_flag(&self) -> &AtomicBool {
        &self.0.cell().stop
    }

    pub(crate) fn is_awaited(&self) -> bool {
        self.0.cell().state.load(Relaxed) & RECEIVER_GONE == 0
    }

    pub(crate) fn is_withdrawn(&self) -> bool {
        self.0.cell().state.load(Relaxed) & WITHDRAWN != 0
    }

    /// May run user code: a waker, or the value's destructor.
    #[inline]
    pub(crate) fn resolve(self, value: T) {
        let end = ManuallyDrop::new(self.0);
        // SAFETY: `RESOLVED` is not set yet (value).
        end.cell()
            .value
            .with_mut(|slot| unsafe { slot.write(Some(value)) });
        let state = &end.cell().state;
        if state
            .compare_exchange(0, RESOLVED | PROMISE_GONE, Release, Relaxed)
            .is_ok()
        {
            return;
        }
        let end = ManuallyDrop::into_inner(end);
        let cell = end.cell();
        let state = cell.state.fetch_or(RESOLVED, AcqRel);
        let waker = (state & WATCHED != 0).then(|| cell.waker.lock().take());
        if state & HAS_SLEEPERS != 0 {
            cell.resolved.notify_all();
        }
        drop(end);
        if let Some(waker) = waker.flatten() {
            waker.wake();
        }
    }
}

pub(crate) struct Receiver<T>(End<T, RECEIVER_GONE>);

impl<T> Receiver<T> {
    #[inline]
    pub(crate) fn is_resolved(&self) -> bool {
        self.0.cell().state.load(Acquire) & RESOLVED != 0
    }

    pub(crate) fn task_id(&self) -> TaskId {
        TaskId::of(&self.0.cell().stop)
    }

    pub(crate) fn raise_stop_flag(&self) {
        self.0.cell().stop.store(true, Release);
    }

    /// Says that the value is no longer wanted.
    pub(crate) fn withdraw(&self) {
        self.0.cell().state.fetch_or(WITHDRAWN, Relaxed);
    }

    /// True if the promise was resolved in time.
    pub(crate) fn wait(&self, timeout: Option<Duration>) -> bool {
        if self.is_resolved() || timeout == Some(Duration::ZERO) {
            return self.is_resolved();
        }
        let spin =
            |spinner: &Spinner| spinner.is_worthwhile() && spinner.spin(|| self.is_resolved());
        if SPINNER.with(spin) {
            return true;
        }
        let cell = self.0.cell();
        let guard = cell.waker.lock();
        cell.state.fetch_or(WATCHED | HAS_SLEEPERS, AcqRel);
        drop(
            cell.resolved
                .wait_until(guard, timeout, |_| self.is_resolved()),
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
            let cell = self.0.cell();
            let mut registered = cell.waker.lock();
            if cell.state.fetch_or(WATCHED, AcqRel) & RESOLVED == 0 {
                std::mem::swap(&mut *registered, &mut waker);
                return Poll::Pending;
            }
        }
        Poll::Ready(self.take())
    }

    fn take(&mut self) -> T {
        assert!(self.is_resolved());
        // SAFETY: `RESOLVED` is set and acquired (value), and we are the only receiver.
        let value = self
            .0
            .cell()
            .value
            .with_mut(|slot| unsafe { (*slot).take() });
        value.expect("the task's result was already taken")
    }
}

impl<T> Drop for Receiver<T> {
    /// Lets go of a waker, which would keep its future's task allocated.
    #[inline]
    fn drop(&mut self) {
        let cell = self.0.cell();
        if cell.state.load(Relaxed) & (WATCHED | RESOLVED) == WATCHED {
            let waker = cell.waker.lock().take();
            contain(|| drop(waker));
        }
    }
}
