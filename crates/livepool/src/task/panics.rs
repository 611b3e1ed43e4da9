//! Keeping the panics and the destructors of user code away from threads that did not ask for them.

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::Panic;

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
pub(super) fn dispose(panic: Panic) {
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
