//! Tasks that borrow their worker's state, and making one when the worker has none.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use super::Shared;
use super::context::{self, Context};
use super::state::{State, drop_state};
use crate::events;
use crate::sync::Mutex;
use crate::task::{Body, Contained, TaskError, catch, contain, current, dispose, report_failure};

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
