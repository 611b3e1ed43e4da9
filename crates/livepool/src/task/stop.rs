//! The stop flag of the task that is running on this thread.

use std::cell::Cell;
use std::ptr;

use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::thread_local;

thread_local! {
    /// Null, or the flag that the innermost call of `lend` on this thread has borrowed.
    static CURRENT: Cell<*const AtomicBool> = const { Cell::new(ptr::null()) };
}

/// Makes `flag` the one that [`is_raised`] reads while `task` runs.
#[inline]
pub(crate) fn lend<T>(flag: Option<&AtomicBool>, task: impl FnOnce() -> T) -> T {
    struct Restore(*const AtomicBool);

    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            CURRENT.with(|current| current.set(self.0));
        }
    }

    let flag = flag.map_or(ptr::null(), ptr::from_ref);
    let _restore = Restore(CURRENT.with(|current| current.replace(flag)));
    task()
}

pub(crate) fn is_raised() -> bool {
    // SAFETY: `lend` takes the pointer out again before its borrow ends, even through a panic.
    let flag = unsafe { CURRENT.with(Cell::get).as_ref() };
    flag.is_some_and(|flag| flag.load(Ordering::Acquire))
}

/// Names a task that can be waited for, or all the tasks of one scope, by the address of its flag.
/// Whoever waits keeps the flag allocated, so the name cannot pass to another task meanwhile.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TaskId(usize);

impl TaskId {
    pub(crate) fn of(flag: &AtomicBool) -> Self {
        Self(ptr::from_ref(flag).addr())
    }

    /// The innermost task on this thread, if it has a flag.
    pub(crate) fn current() -> Option<Self> {
        let flag = CURRENT.with(Cell::get);
        (!flag.is_null()).then(|| Self(flag.addr()))
    }
}
