//! The states that workers keep for [`Pool::with_state`](crate::Pool::with_state).
//!
//! A state never leaves its worker's thread. A task borrows it by taking it out of the worker's list,
//! so a task that runs inside that one finds none and makes another.
//!
//! A view's tasks share its factory (`stateful.rs`). When the last of them and of the view's clones has gone,
//! the pool wakes its workers, and diverts them until each has heard that it has states to drop.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ptr::addr_eq;
use std::sync::{Arc, Weak};

use super::Shared;

pub(super) type State = Box<dyn Any>;
/// A view is known by its factory.
type View = Weak<dyn Any>;

pub(super) fn drop_state(pool: &Shared, state: State) {
    pool.contain_hook("the destructor of a worker's state", || drop(state));
}

/// One worker's states, oldest first.
#[derive(Default)]
pub(super) struct States {
    /// A place is empty while its state is lent. No user code runs while the list is borrowed.
    kept: RefCell<Vec<(View, Option<State>)>>,
    /// How many dropped views the worker has heard of, once it is one of the [`Keepers`].
    heard_of: Cell<Option<u64>>,
}

impl States {
    #[inline]
    pub(super) fn take(&self, factory: &Arc<impl Any>) -> Option<State> {
        let mut kept = self.kept.borrow_mut();
        let (_, place) =
            (kept.iter_mut()).find(|it| addr_eq(it.0.as_ptr(), Arc::as_ptr(factory)))?;
        place.take()
    }

    /// Returns the state that a nested task has left in this one's place.
    #[inline]
    pub(super) fn put_back(&self, factory: &Arc<impl Any>, state: State) -> Option<State> {
        let mut kept = self.kept.borrow_mut();
        if let Some((_, place)) =
            (kept.iter_mut()).find(|it| addr_eq(it.0.as_ptr(), Arc::as_ptr(factory)))
        {
            return place.replace(state);
        }
        kept.push((Arc::downgrade(factory) as View, Some(state)));
        None
    }

    /// Drops the states of the views that have gone.
    pub(super) fn drop_unwanted(&self, pool: &Shared) {
        self.drop_each(pool, |factory| factory.strong_count() == 0);
    }

    pub(super) fn drop_all(&self, pool: &Shared) {
        self.drop_each(pool, |_| true);
    }

    fn drop_each(&self, pool: &Shared, is_unwanted: fn(&View) -> bool) {
        let next = || {
            let mut kept = self.kept.borrow_mut();
            let index = kept.iter().rposition(|it| is_unwanted(&it.0))?;
            Some(kept.remove(index).1)
        };
        (std::iter::from_fn(next).flatten()).for_each(|it| drop_state(pool, it));
    }
}

/// The workers that have made a state, under the pool's lock.
#[derive(Default)]
pub(super) struct Keepers {
    count: usize,
    dropped_views: u64,
    /// Those that have yet to hear of the latest dropped view.
    untold: usize,
}

impl Keepers {
    #[inline]
    pub(super) fn are_due_to_drop(&self) -> bool {
        self.untold > 0
    }

    /// Tells a worker of the views that have been dropped. False if it knew of them all.
    #[inline]
    pub(super) fn tell(&mut self, worker: &States) -> bool {
        let is_news = (worker.heard_of.get()).is_some_and(|it| it != self.dropped_views);
        if is_news {
            worker.heard_of.set(Some(self.dropped_views));
            self.untold -= 1;
        }
        is_news
    }

    pub(super) fn remove(&mut self, worker: &States) {
        self.tell(worker);
        self.count -= usize::from(worker.heard_of.take().is_some());
    }

    pub(super) fn add(&mut self, worker: &States) {
        if worker.heard_of.get().is_none() {
            worker.heard_of.set(Some(self.dropped_views));
            self.count += 1;
        }
    }

    pub(super) fn note_dropped_view(&mut self) {
        self.dropped_views += 1;
        self.untold = self.count;
    }
}
