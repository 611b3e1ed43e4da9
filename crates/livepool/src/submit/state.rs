//! Tasks that borrow a state of their worker's, such as a connection.

use std::fmt::{self, Display};
use std::hash::Hash;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::TaskBuilder;
use crate::engine::{StateFactory, Stateful};
use crate::pool::{Handle, Pool};
use crate::task::{Rejected, Runtime, current};

impl Pool {
    /// A view of the pool whose tasks each borrow a state that their worker keeps.
    ///
    /// A worker calls `make` when it first runs such a task. If that gives an `Err` or panics, the
    /// task ends as [`NoState`](crate::TaskError::NoState), and the next one tries again. A state
    /// never leaves its thread, so it need not be `Send`. It is dropped there when a task panics with
    /// it, when the worker leaves, and when the view and its tasks have gone.
    ///
    /// ```
    /// # futures_lite::future::block_on(async {
    /// use std::fs::File;
    ///
    /// let pool = livepool::Pool::builder("files").max_size(2).build()?;
    /// let manifest = pool.with_state(|| File::open("Cargo.toml"));
    /// let metadata = manifest.try_run(|file| file.metadata()).await??;
    /// assert!(metadata.is_file());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// # }).unwrap();
    /// ```
    pub fn with_state<S: 'static, E: Display>(
        &self,
        make: impl Fn() -> Result<S, E> + Send + Sync + 'static,
    ) -> WithState<S> {
        let make = move || match make() {
            Ok(state) => Ok(Box::new(state) as _),
            Err(error) => Err(error.to_string()),
        };
        WithState {
            factory: StateFactory::new(&self.shared, Box::new(make)),
            pool: self.clone(),
            state: PhantomData,
        }
    }
}

/// A view of a pool whose tasks borrow their worker's `S`. Made by [`Pool::with_state`].
///
/// Its clones share the states, and like a clone of the pool they keep that running. Its tasks never
/// run on a submitter: under `CallerRuns` and `RunOldest` they wait for room, and under a custom policy
/// they are refused. A task that runs inside the join of another gets a state of its own.
///
/// ```
/// # let pool = livepool::Pool::builder("query").build()?;
/// let buffers = pool.with_state(|| Ok::<_, std::io::Error>(Vec::<u8>::with_capacity(4096)));
/// assert!(buffers.submit(|buffer| buffer.capacity())?.join()? >= 4096);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct WithState<S> {
    factory: Arc<StateFactory>,
    pool: Pool,
    state: PhantomData<fn(&mut S)>,
}

impl<S: 'static> WithState<S> {
    /// [`Pool::execute`] for a task that borrows its worker's state. Like that, it may block while
    /// the pool is saturated.
    ///
    /// # Errors
    /// As for [`Pool::execute`].
    #[track_caller]
    #[inline]
    pub fn execute<F>(&self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce(&mut S) + Send + 'static,
    {
        self.task().execute(task)
    }

    /// [`Pool::submit`] for a task that borrows its worker's state. Like that, it may block while
    /// the pool is saturated.
    ///
    /// # Errors
    /// As for [`Pool::execute`].
    #[track_caller]
    #[inline]
    pub fn submit<F, T>(&self, task: F) -> Result<Handle<T>, Rejected<F>>
    where
        F: FnOnce(&mut S) -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().submit(task)
    }

    /// [`Pool::run`] for a task that borrows its worker's state.
    #[track_caller]
    #[must_use = "dropping the handle cancels the task; call `detach_on_drop` to let it run on"]
    #[inline]
    pub fn run<F, T>(&self, task: F) -> Handle<T>
    where
        F: FnOnce(&mut S) -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().run(task)
    }

    /// [`Pool::try_run`] for a task that borrows its worker's state.
    #[track_caller]
    #[must_use = "dropping the handle cancels the task; call `detach_on_drop` to let it run on"]
    #[inline]
    pub fn try_run<F, T, E>(&self, task: F) -> Handle<Result<T, E>>
    where
        F: FnOnce(&mut S) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        self.task().try_run(task)
    }

    /// Starts to describe a task that has options, as [`Pool::task`] does.
    #[inline]
    pub fn task(&self) -> StateTask<'_, S> {
        let options = self.pool.task();
        StateTask {
            view: self,
            options,
        }
    }

    /// The pool that this is a view of.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// Why a worker last failed to make its state, if one ever has.
    pub fn last_error(&self) -> Option<String> {
        self.factory.last_error.lock().clone()
    }
}

impl<S> Clone for WithState<S> {
    fn clone(&self) -> Self {
        Self {
            factory: Arc::clone(&self.factory),
            pool: self.pool.clone(),
            state: PhantomData,
        }
    }
}

impl<S> fmt::Debug for WithState<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("WithState").field("pool", &self.pool.name())).finish_non_exhaustive()
    }
}

// A task's panic discards its state, so nobody sees one that is half changed.
impl<S> std::panic::UnwindSafe for WithState<S> {}
impl<S> std::panic::RefUnwindSafe for WithState<S> {}

/// Describes one task that borrows its worker's `S`. Made by [`WithState::task`].
///
/// ```
/// # let pool = livepool::Pool::builder("query").build()?;
/// let counts = pool.with_state(|| Ok::<_, std::io::Error>(0_u64));
/// counts.task().name("count").priority(1).execute(|count| *count += 1)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct StateTask<'a, S> {
    view: &'a WithState<S>,
    options: TaskBuilder<'a>,
}

impl<'a, S: 'static> StateTask<'a, S> {
    /// As [`TaskBuilder::name`].
    #[inline]
    pub fn name(self, name: impl AsRef<str>) -> Self {
        self.with(|it| it.name(name))
    }

    /// As [`TaskBuilder::key`].
    #[inline]
    pub fn key(self, key: impl Hash) -> Self {
        self.with(|it| it.key(key))
    }

    /// As [`TaskBuilder::group`].
    #[inline]
    pub fn group(self, group: impl Hash + Display) -> Self {
        self.with(|it| it.group(group))
    }

    /// As [`TaskBuilder::deadline`].
    #[inline]
    pub fn deadline(self, deadline: Instant) -> Self {
        self.with(|it| it.deadline(deadline))
    }

    /// As [`TaskBuilder::priority`].
    #[inline]
    pub fn priority(self, priority: i32) -> Self {
        self.with(|it| it.priority(priority))
    }

    /// As [`TaskBuilder::after`].
    #[inline]
    pub fn after(self, delay: Duration) -> Self {
        self.with(|it| it.after(delay))
    }

    /// As [`TaskBuilder::wait_for_room`].
    #[inline]
    pub fn wait_for_room(self, timeout: Duration) -> Self {
        self.with(|it| it.wait_for_room(timeout))
    }

    /// [`TaskBuilder::execute`] for a task that borrows its worker's state. Like that, it may block
    /// while the pool is saturated.
    ///
    /// # Errors
    /// As for [`Pool::execute`].
    #[track_caller]
    #[inline]
    pub fn execute<F>(self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce(&mut S) + Send + 'static,
    {
        let body = Stateful::new(task, &self.view.factory);
        self.options.execute_body(body).map_err(given_back)
    }

    /// [`TaskBuilder::submit`] for a task that borrows its worker's state. Like that, it may block
    /// while the pool is saturated.
    ///
    /// # Errors
    /// As for [`Pool::execute`].
    #[track_caller]
    #[inline]
    pub fn submit<F, T>(self, task: F) -> Result<Handle<T>, Rejected<F>>
    where
        F: FnOnce(&mut S) -> T + Send + 'static,
        T: Send + 'static,
    {
        let body = Stateful::new(task, &self.view.factory);
        self.options.submit_body(body).map_err(given_back)
    }

    /// [`TaskBuilder::run`] for a task that borrows its worker's state.
    #[track_caller]
    #[must_use = "dropping the handle cancels the task; call `detach_on_drop` to let it run on"]
    #[inline]
    pub fn run<F, T>(self, task: F) -> Handle<T>
    where
        F: FnOnce(&mut S) -> T + Send + 'static,
        T: Send + 'static,
    {
        let (options, factory) = (self.options, &self.view.factory);
        let Some(runtime) = Runtime::current() else {
            return options.run_body(Stateful::new(task, factory));
        };
        let task = move |state: &mut S| runtime.enter(|| task(state));
        options.run_body(Stateful::new(task, factory))
    }

    /// [`TaskBuilder::try_run`] for a task that borrows its worker's state.
    #[track_caller]
    #[must_use = "dropping the handle cancels the task; call `detach_on_drop` to let it run on"]
    #[inline]
    pub fn try_run<F, T, E>(self, task: F) -> Handle<Result<T, E>>
    where
        F: FnOnce(&mut S) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        self.run(|state| current::reported(task(state)))
    }

    #[inline]
    fn with(self, option: impl FnOnce(TaskBuilder<'a>) -> TaskBuilder<'a>) -> Self {
        let options = option(self.options);
        Self { options, ..self }
    }
}

fn given_back<F, S>(rejected: Rejected<Stateful<F, S>>) -> Rejected<F> {
    Rejected::new(rejected.reason(), rejected.into_task().task)
}

impl<S> fmt::Debug for StateTask<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StateTask").field(&self.options).finish()
    }
}
