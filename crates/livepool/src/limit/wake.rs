//! Calling a waker, with a bound on the stack.
//!
//! An executor that has shut down may drop a task when it is woken. That gives the task's permit to
//! the next request and wakes it in turn, and so on through the whole queue.

use std::cell::{Cell, RefCell};
use std::task::Waker;

use crate::task::contain;

const MOST_NESTED: u32 = 16;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    /// The wakers that would be nested too deeply. The deepest level calls them one after another.
    static DEFERRED: RefCell<Vec<Waker>> = const { RefCell::new(Vec::new()) };
}

/// A waker that panics costs no other its turn.
pub(super) fn wake(waker: Waker) {
    let (depth, mut next) = (DEPTH.get(), Some(waker));
    if depth == MOST_NESTED && (DEFERRED.try_with(|it| it.borrow_mut().extend(next.take()))).is_ok()
    {
        return;
    }
    DEPTH.set(depth + 1);
    while let Some(waker) = next.take() {
        contain(|| waker.wake());
        if depth + 1 == MOST_NESTED {
            next = DEFERRED
                .try_with(|it| it.borrow_mut().pop())
                .unwrap_or(None);
        }
    }
    DEPTH.set(depth);
}
