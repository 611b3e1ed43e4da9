//! Keeping the panics and the destructors of user code away from threads that did not ask for them.

use std::cell::Cell;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::Panic;
use crate::sync::thread_local;

#[inline(always)]
pub(crate) fn catch<T>(user_code: impl FnOnce() -> T) -> Result<T, Panic> {
    catch_unwind(AssertUnwindSafe(user_code)).map_err(Panic::new)
}

/// Runs user code whose panic has nowhere to go but the process's panic hook. True if it panicked.
#[inline(always)]
pub(crate) fn contain(user_code: impl FnOnce()) -> bool {
    attempt(user_code).is_none()
}

/// As [`contain`], for code that has a result. `None` if it panicked.
#[inline(always)]
pub(crate) fn attempt<T>(user_code: impl FnOnce() -> T) -> Option<T> {
    catch(user_code).map_err(dispose).ok()
}

#[cold]
pub(crate) fn dispose(panic: Panic) {
    // A payload's destructor may panic too, with another such payload.
    std::mem::forget(catch_unwind(AssertUnwindSafe(|| drop(panic))));
}

/// A user's value that is shared between threads. Any of them may be the one to drop it, so a panic
/// in its destructor goes no further.
pub(crate) struct Contained<T>(Option<T>);

impl<T> Contained<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T> Deref for Contained<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_ref().expect("only the destructor takes it")
    }
}

impl<T> Drop for Contained<T> {
    fn drop(&mut self) {
        contain(|| drop(self.0.take()));
    }
}

/// Lets go of a reference on a thread that many pools depend on. The last one may drop a user's
/// hooks, which can block, so that one goes to a thread of its own.
pub(crate) fn drop_elsewhere<T: Send + 'static>(reference: Arc<T>) {
    // A model has no thread to spare.
    if !cfg!(livepool_loom)
        && let Some(last) = Arc::into_inner(reference).map(Box::new)
    {
        // If the thread is refused, there is no choice but to drop it here.
        let thread = std::thread::Builder::new().name("livepool-maint".into());
        drop(thread.spawn(move || drop(last)));
    }
}

/// A part of a thread's work in which it must run no user code. Only debug builds keep track.
pub(crate) struct NoUserCode(());

thread_local! {
    static BANS: Cell<u32> = const { Cell::new(0) };
}

impl NoUserCode {
    #[inline(always)]
    pub(crate) fn begin() -> Self {
        if cfg!(debug_assertions) {
            BANS.with(|it| it.set(it.get() + 1));
        }
        Self(())
    }

    #[inline(always)]
    pub(crate) fn end(self) {
        if cfg!(debug_assertions) {
            BANS.with(|it| it.set(it.get() - 1));
        }
        std::mem::forget(self);
    }

    #[inline(always)]
    pub(crate) fn assert_not_now() {
        debug_assert!(
            BANS.with(Cell::get) == 0,
            "user code under a lock or on the timer"
        );
    }
}

impl Drop for NoUserCode {
    #[inline(always)]
    fn drop(&mut self) {
        Self(()).end();
        debug_assert!(
            std::thread::panicking(),
            "a lock was dropped, and not unlocked"
        );
    }
}
