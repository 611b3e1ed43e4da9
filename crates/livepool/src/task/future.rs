//! A user's future and the promise of its result. Nothing here lets a panic out.

use std::mem::needs_drop;
use std::pin::Pin;
use std::sync::atomic::Ordering::Acquire;
use std::task::{Context, Poll, Waker};

use super::panics::dispose;
use super::{Panic, Promise, Runtime, TaskError, TaskId, catch, contain, stop};

/// A future of any type. Once it has ended, its owner calls [`resolve`](Self::resolve).
pub(crate) trait AnyFuture: Send {
    fn id(&self) -> TaskId;

    /// Whether its handle has asked it to stop.
    fn is_cancelled(&self) -> bool;

    /// Polls it once. If that ends it, it is dropped, and its result is kept.
    fn poll(&mut self, waker: &Waker) -> Poll<()>;

    /// Ends it for this reason, and drops it.
    fn fail(&mut self, why: TaskError);

    /// The panic that ended it, if one did.
    fn panic(&self) -> Option<&Panic>;

    fn resolve(&mut self);
}

pub(crate) struct Promised<F: Future> {
    future: Option<Pin<Box<F>>>,
    result: Option<Result<F::Output, TaskError>>,
    promise: Option<Promise<Result<F::Output, TaskError>>>,
    runtime: Option<Runtime>,
}

impl<F: Future> Promised<F> {
    pub(crate) fn new(
        future: Box<F>,
        promise: Promise<Result<F::Output, TaskError>>,
        runtime: Option<Runtime>,
    ) -> Self {
        Self {
            future: Some(Box::into_pin(future)),
            result: None,
            promise: Some(promise),
            runtime,
        }
    }

    fn promise(&self) -> &Promise<Result<F::Output, TaskError>> {
        self.promise.as_ref().expect("it is not resolved yet")
    }

    /// Runs the user's code with the future's stop flag, inside its submitter's runtime.
    fn call<T>(&self, user_code: impl FnOnce() -> T) -> Result<T, Panic> {
        let entered = || match &self.runtime {
            Some(runtime) => runtime.enter(user_code),
            None => user_code(),
        };
        stop::lend(Some(self.promise().stop_flag()), || catch(entered))
    }
}

impl<F: Future<Output: Send> + Send> AnyFuture for Promised<F> {
    fn id(&self) -> TaskId {
        TaskId::of(self.promise().stop_flag())
    }

    fn is_cancelled(&self) -> bool {
        self.promise().stop_flag().load(Acquire)
    }

    fn poll(&mut self, waker: &Waker) -> Poll<()> {
        let mut future = self.future.take().expect("it has not ended");
        let result = match self.call(|| future.as_mut().poll(&mut Context::from_waker(waker))) {
            Ok(Poll::Pending) => {
                self.future = Some(future);
                return Poll::Pending;
            }
            Ok(Poll::Ready(value)) => Ok(value),
            Err(panic) => Err(panic),
        };
        // Dropped while a poll's panic unwound, a future that panicked too would abort.
        self.result = match (result, self.call(|| drop(future))) {
            // Nobody wants the value, so its destructor counts as part of the task.
            (Ok(value), Ok(())) if needs_drop::<F::Output>() && !self.promise().is_awaited() => {
                self.call(|| drop(value)).unwrap_or_else(dispose);
                None
            }
            (Ok(value), Ok(())) => Some(Ok(value)),
            (Ok(value), Err(panic)) => {
                contain(|| drop(value));
                Some(Err(TaskError::Panicked(panic)))
            }
            (Err(panic), dropped) => {
                dropped.unwrap_or_else(dispose);
                Some(Err(TaskError::Panicked(panic)))
            }
        };
        Poll::Ready(())
    }

    fn fail(&mut self, why: TaskError) {
        let future = self.future.take();
        self.call(|| drop(future)).unwrap_or_else(dispose);
        self.result = Some(Err(why));
    }

    fn panic(&self) -> Option<&Panic> {
        match &self.result {
            Some(Err(TaskError::Panicked(panic))) => Some(panic),
            _ => None,
        }
    }

    fn resolve(&mut self) {
        if let Some((promise, result)) = self.promise.take().zip(self.result.take()) {
            contain(|| promise.resolve(result));
        }
    }
}
