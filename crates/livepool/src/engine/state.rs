//! The states that workers keep for [`Pool::with_state`](crate::Pool::with_state).
//!
//! A state never leaves its worker's thread. A task borrows it by taking it out of the worker's list,
//! so a task that runs inside that one finds none and makes another.
//!
//! A view's tasks share its [`StateFactory`]. When the last of them and of the view's clones has gone,
//! the pool wakes its workers, and diverts them until each has heard that it has states to drop.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use super::Shared;
use super::context::{self, Context};
use crate::events;
use crate::sync::Mutex;
use crate::task::{Body, Contained, TaskError, catch, contain, current, dispose, report_failure};

type State = Box<dyn Any>;
type Make = dyn Fn() -> Result<State, String> + Send + Sync;

/// Makes the states of one view.
pub(crate) struct StateFactory {
    make: Contained<Box<Make>>,
    pool: Weak<Shared>,
    has_made_any: AtomicBool,
    pub(crate) last_error: Mutex<Option<String>>,
}

impl StateFactory {
    pub(crate) fn new(pool: &Arc<Shared>, make: Box<Make>) -> Arc<Self> {
        Arc::new(Self {
            make: Contained::new(make),
            pool: Arc::downgrade(pool),
            has_made_any: false.into(),
            last_error: Mutex::default(),
        })
    }

    #[cold]
    fn make(self: &Arc<Self>, worker: &Context) -> Result<State, TaskError> {
        let made = catch(&**self.make).unwrap_or_else(|panic| {
            let error = format!("it panicked: {}", panic.message());
            dispose(panic);
            Err(error)
        });
        let state = made.map_err(|error| {
            events::no_state(&worker.shared.name, &error);
            *self.last_error.lock() = Some(error);
            report_failure();
            TaskError::NoState
        })?;
        self.has_made_any.store(true, Relaxed);
        if !worker.has_left.get() {
            worker.shared.guarded.lock().states.add(&worker.states);
        }
        // Connecting may take long, and nobody wants the task any more if its deadline has come.
        if current::is_past_deadline() {
            worker
                .states
                .put_back(self, state)
                .into_iter()
                .for_each(|it| drop_state(&worker.shared, it));
            return Err(TaskError::Expired);
        }
        Ok(state)
    }
}

impl Drop for StateFactory {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade().filter(|_| *self.has_made_any.get_mut()) {
            pool.with_lock(|pool| {
                pool.states.note_dropped_view();
                pool.sleepers.wake_all();
            });
        }
    }
}

/// A closure that borrows its worker's `S`.
pub(crate) struct Stateful<F, S> {
    pub(crate) task: F,
    factory: Arc<StateFactory>,
    state: PhantomData<fn(&mut S)>,
}

impl<F, S> Stateful<F, S> {
    /// `factory` has to make an `S`.
    pub(crate) fn new(task: F, factory: &Arc<StateFactory>) -> Self {
        Self {
            task,
            factory: Arc::clone(factory),
            state: PhantomData,
        }
    }
}

impl<F, S: 'static, T: Send + 'static> Body for Stateful<F, S>
where
    F: FnOnce(&mut S) -> T + Send + 'static,
{
    type Output = T;

    const NEEDS_WORKER: bool = true;

    fn call(self) -> Result<T, TaskError> {
        let Self { task, factory, .. } = self;
        let worker = context::current().expect("only a worker runs it");
        let kept = worker.states.take(&factory);
        let mut state = match kept.map_or_else(|| factory.make(&worker), Ok) {
            Ok(state) => state,
            Err(error) => {
                contain(|| drop(task));
                return Err(error);
            }
        };
        let result = catch(|| task(state.downcast_mut().expect("the factory makes an `S`")));
        // A panic may have left the state half changed.
        let unwanted = match result {
            Ok(_) => worker.states.put_back(&factory, state),
            Err(_) => Some(state),
        };
        unwanted
            .into_iter()
            .for_each(|it| drop_state(&worker.shared, it));
        result.map_err(TaskError::Panicked)
    }
}

fn drop_state(pool: &Shared, state: State) {
    pool.contain_hook("the destructor of a worker's state", || drop(state));
}

/// One worker's states, oldest first.
#[derive(Default)]
pub(super) struct States {
    /// A place is empty while its state is lent. No user code runs while the list is borrowed.
    kept: RefCell<Vec<(Weak<StateFactory>, Option<State>)>>,
    /// How many dropped views the worker has heard of, once it is one of the [`Keepers`].
    heard_of: Cell<Option<u64>>,
}

impl States {
    #[inline]
    fn take(&self, factory: &Arc<StateFactory>) -> Option<State> {
        let mut kept = self.kept.borrow_mut();
        let (_, place) = (kept.iter_mut()).find(|it| it.0.as_ptr() == Arc::as_ptr(factory))?;
        place.take()
    }

    /// Returns the state that a nested task has left in this one's place.
    #[inline]
    fn put_back(&self, factory: &Arc<StateFactory>, state: State) -> Option<State> {
        let mut kept = self.kept.borrow_mut();
        if let Some((_, place)) = (kept.iter_mut()).find(|it| it.0.as_ptr() == Arc::as_ptr(factory))
        {
            return place.replace(state);
        }
        kept.push((Arc::downgrade(factory), Some(state)));
        None
    }

    /// Drops the states of the views that have gone.
    pub(super) fn drop_unwanted(&self, pool: &Shared) {
        self.drop_each(pool, |factory| factory.strong_count() == 0);
    }

    pub(super) fn drop_all(&self, pool: &Shared) {
        self.drop_each(pool, |_| true);
    }

    fn drop_each(&self, pool: &Shared, is_unwanted: fn(&Weak<StateFactory>) -> bool) {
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

    fn add(&mut self, worker: &States) {
        if worker.heard_of.get().is_none() {
            worker.heard_of.set(Some(self.dropped_views));
            self.count += 1;
        }
    }

    fn note_dropped_view(&mut self) {
        self.dropped_views += 1;
        self.untold = self.count;
    }
}
