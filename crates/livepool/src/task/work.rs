//! The kinds of work that a job can hold. None of them lets a panic out.

use std::mem::needs_drop;

use super::panics::dispose;
use super::{Name, Panic, Promise, TaskError, TaskId, catch, contain, stop};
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
    const EXPIRED: u64 = 4;
    const FLAGS: u32 = 3;

    #[inline(always)]
    pub(crate) fn new(panic: Option<&'a Panic>, awaited: bool) -> Self {
        let details = awaited.into();
        Self { panic, details }
    }

    #[inline(always)]
    fn of<T>(result: &'a Result<T, TaskError>, awaited: bool) -> Self {
        match result {
            Err(TaskError::Panicked(panic)) => Self::new(Some(panic), awaited),
            Err(TaskError::Expired) => Self {
                panic: None,
                details: Self::EXPIRED,
            },
            _ => Self::new(None, awaited),
        }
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

    /// Whether there is nothing to say of it but that it has ended.
    #[inline(always)]
    pub(crate) fn is_plain(self) -> bool {
        self.panic.is_none() && self.details == 0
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

    /// Whether the task never began, since its deadline came while its worker made a state for it.
    #[inline(always)]
    pub(crate) fn has_expired(self) -> bool {
        self.details & Self::EXPIRED != 0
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

/// What a pool has to know of a task.
#[derive(Clone, Copy, Default)]
pub(crate) struct Properties {
    /// The pool must run or abandon it, and never hand it to a user, who could keep it.
    pub(crate) must_stay_in_pool: bool,
    /// Only a worker may run it, and never a submitter.
    pub(crate) needs_worker: bool,
    /// It is a future's first poll.
    pub(crate) is_future: bool,
    pub(crate) deadline: Option<Nanos>,
}

impl Properties {
    pub(crate) const STAYS_IN_POOL: Self = Self {
        must_stay_in_pool: true,
        needs_worker: false,
        is_future: false,
        deadline: None,
    };
}

pub(crate) trait Work: Send + 'static {
    /// If this is false, it has no name and no deadline, and a worker need not ask for them.
    const IS_ANNOTATED: bool = false;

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

    fn properties(&self) -> Properties {
        Properties::default()
    }

    fn name(&self) -> Option<Name> {
        None
    }
}

impl<W: Work> Work for Box<W> {
    const IS_ANNOTATED: bool = W::IS_ANNOTATED;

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

    fn properties(&self) -> Properties {
        (**self).properties()
    }

    fn name(&self) -> Option<Name> {
        (**self).name()
    }
}

/// The user's part of a task: a closure, perhaps with something that it needs.
pub(crate) trait Body: Send + 'static {
    type Output: Send + 'static;

    const NEEDS_WORKER: bool = false;

    /// It lets no panic out.
    fn call(self) -> Result<Self::Output, TaskError>;
}

impl<F: FnOnce() -> T + Send + 'static, T: Send + 'static> Body for F {
    type Output = T;

    #[inline(always)]
    fn call(self) -> Result<T, TaskError> {
        catch(self).map_err(TaskError::Panicked)
    }
}

fn properties_of<B: Body>() -> Properties {
    Properties {
        must_stay_in_pool: B::NEEDS_WORKER,
        needs_worker: B::NEEDS_WORKER,
        ..Properties::default()
    }
}

/// A task that nobody waits for.
pub(crate) struct Detached<F>(pub(crate) F);

impl<F: Body<Output = ()>> Work for Detached<F> {
    #[inline]
    fn run(self, ended: &dyn Fn(Ending<'_>)) {
        end_unawaited(Body::call(self.0), ended);
    }

    fn properties(&self) -> Properties {
        properties_of::<F>()
    }

    fn abandon(self, why: TaskError) {
        contain(|| drop(self));
        contain(|| drop(why));
    }
}

#[inline(always)]
pub(crate) fn run_unawaited(task: impl FnOnce(), ended: &dyn Fn(Ending<'_>)) {
    end_unawaited(catch(task).map_err(TaskError::Panicked), ended);
}

#[inline(always)]
fn end_unawaited(result: Result<(), TaskError>, ended: &dyn Fn(Ending<'_>)) {
    ended(Ending::of(&result, false));
    if let Err(TaskError::Panicked(panic)) = result {
        dispose(panic);
    }
}

/// A task with a handle.
pub(crate) struct Awaited<F, T> {
    pub(crate) task: F,
    pub(crate) promise: Promise<Result<T, TaskError>>,
}

impl<F: Body<Output = T>, T: Send + 'static> Work for Awaited<F, T> {
    fn run(self, ended: &dyn Fn(Ending<'_>)) {
        let Self { task, promise } = self;
        let result = stop::lend(Some(promise.stop_flag()), || Body::call(task));
        // Asking whether the handle is still there costs a cache miss, and matters only if the
        // result has a destructor.
        let awaited = (result.is_ok() && !needs_drop::<T>()) || promise.is_awaited();
        if awaited || result.is_err() {
            ended(Ending::of(&result, awaited));
            contain(|| promise.resolve(result));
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

    fn properties(&self) -> Properties {
        properties_of::<F>()
    }

    fn abandon(self, why: TaskError) {
        let Self { task, promise } = self;
        // The flag tells a search for deadlocks that this thread holds up the task's handle.
        stop::lend(Some(promise.stop_flag()), || contain(|| drop(task)));
        contain(|| promise.resolve(Err(why)));
    }
}
