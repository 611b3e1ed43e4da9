//! The kinds of work that a job can hold. None of them lets a panic out.

use std::mem::needs_drop;

use super::panics::dispose;
use super::{Panic, Promise, TaskError, TaskId, catch, contain, stop};
use crate::sync::Nanos;

/// How a task ended. It has two words, so that it is passed in registers.
#[derive(Clone, Copy)]
pub(crate) struct Ending<'a> {
    pub(crate) panic: Option<&'a Panic>,
    /// The wait for room, above the bits of the flags.
    details: u64,
}

impl<'a> Ending<'a> {
    const AWAITED: u64 = 1;
    const POLL: u64 = 2;
    const FLAGS: u32 = 2;

    #[inline(always)]
    pub(crate) fn new(panic: Option<&'a Panic>, awaited: bool) -> Self {
        let details = awaited.into();
        Self { panic, details }
    }

    /// The end of one poll of a future. Only the last has a result to publish.
    pub(crate) fn of_poll(panic: Option<&'a Panic>, is_last: bool) -> Self {
        let details = Self::POLL | u64::from(is_last);
        Self { panic, details }
    }

    pub(crate) fn after_waiting(self, for_room: Nanos) -> Self {
        let details = self.details + (for_room << Self::FLAGS);
        Self { details, ..self }
    }

    /// Whether a result is about to be published, so that someone may look at the pool at once.
    #[inline(always)]
    pub(crate) fn is_awaited(self) -> bool {
        self.details & Self::AWAITED != 0
    }

    #[inline(always)]
    pub(crate) fn is_poll(self) -> bool {
        self.details & Self::POLL != 0
    }

    /// Whether the task is a future that has not ended, and so is not counted yet.
    #[inline(always)]
    pub(crate) fn is_pending(self) -> bool {
        self.is_poll() && !self.is_awaited()
    }

    /// How long the task waited before it entered the queue.
    #[inline(always)]
    pub(crate) fn waited_for_room(self) -> Nanos {
        self.details >> Self::FLAGS
    }
}

pub(crate) trait Work: Send + 'static {
    /// Runs the task and calls `ended` once: after the user's code, before any result is published.
    fn run(self, ended: &dyn Fn(Ending<'_>));

    /// Drops the task, and then tells whoever waits for it why.
    fn abandon(self, why: TaskError);

    /// Whether whoever wanted the task has gone, and asked that it not be started.
    fn is_withdrawn(&self) -> bool {
        false
    }

    /// The name by which a thread that waits for the task knows it.
    fn id(&self) -> Option<TaskId> {
        None
    }

    /// Whether the pool must run or abandon it, and never hand it to a user, who could keep it.
    fn must_stay_in_pool(&self) -> bool {
        false
    }

    /// Whether it is a future's first poll, which only a worker may run.
    fn is_future(&self) -> bool {
        false
    }
}

impl<W: Work> Work for Box<W> {
    fn run(self, ended: &dyn Fn(Ending<'_>)) {
        (*self).run(ended);
    }

    fn abandon(self, why: TaskError) {
        (*self).abandon(why);
    }

    fn is_withdrawn(&self) -> bool {
        (**self).is_withdrawn()
    }

    fn id(&self) -> Option<TaskId> {
        (**self).id()
    }

    fn must_stay_in_pool(&self) -> bool {
        (**self).must_stay_in_pool()
    }

    fn is_future(&self) -> bool {
        (**self).is_future()
    }
}

/// A task that nobody waits for.
pub(crate) struct Detached<F>(pub(crate) F);

impl<F: FnOnce() + Send + 'static> Work for Detached<F> {
    #[inline]
    fn run(self, ended: &dyn Fn(Ending<'_>)) {
        run_unawaited(self.0, ended);
    }

    fn abandon(self, why: TaskError) {
        contain(|| drop(self));
        contain(|| drop(why));
    }
}

#[inline(always)]
pub(crate) fn run_unawaited(task: impl FnOnce(), ended: &dyn Fn(Ending<'_>)) {
    let outcome = catch(task);
    ended(Ending::new(outcome.as_ref().err(), false));
    outcome.unwrap_or_else(dispose);
}

/// A task with a handle.
pub(crate) struct Awaited<F, T> {
    pub(crate) task: F,
    pub(crate) promise: Promise<Result<T, TaskError>>,
}

impl<F, T> Work for Awaited<F, T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    fn run(self, ended: &dyn Fn(Ending<'_>)) {
        let Self { task, promise } = self;
        let result = stop::lend(Some(promise.stop_flag()), || catch(task));
        // Asking whether the handle is still there costs a cache miss, and matters only if the
        // result has a destructor.
        let awaited = (result.is_ok() && !needs_drop::<T>()) || promise.is_awaited();
        let panic = result.as_ref().err();
        if awaited || panic.is_some() {
            ended(Ending::new(panic, awaited));
            contain(|| promise.resolve(result.map_err(TaskError::Panicked)));
        } else {
            // All that is left is the result's destructor, which counts as part of the task.
            contain(|| drop((result, promise)));
            ended(Ending::new(None, awaited));
        }
    }

    fn is_withdrawn(&self) -> bool {
        self.promise.is_withdrawn()
    }

    fn id(&self) -> Option<TaskId> {
        Some(TaskId::of(self.promise.stop_flag()))
    }

    fn abandon(self, why: TaskError) {
        let Self { task, promise } = self;
        // The flag tells a search for deadlocks that this thread holds up the task's handle.
        stop::lend(Some(promise.stop_flag()), || contain(|| drop(task)));
        contain(|| promise.resolve(Err(why)));
    }
}
