//! A future that has had its first poll, and how one poll of it is made and counted.

use std::sync::Arc;
use std::task::Waker;

use super::Shared;
use super::annotated::{self, Annotations, CapturedContext};
use super::context::Context;
use crate::queue::Resources;
use crate::stats::{Polls, Stamp};
use crate::task::{AnyFuture, Ending, Runtime, Site, TaskError, TaskId, catch, contain};

/// What only some futures have, and need for each of their polls.
pub(super) struct Extras {
    pub(super) annotations: Annotations,
    /// The future has these until it ends. During a poll, the worker has them on loan.
    pub(super) resources: Resources,
    pub(super) captured: CapturedContext,
    pub(super) runtime: Option<Runtime>,
}

/// A future from its first poll on.
pub(super) struct Started<F: ?Sized = dyn AnyFuture> {
    /// It is set once the future is registered.
    pub(super) pool: Option<Arc<Shared>>,
    /// A future that comes to a worker without this has lost its last waker.
    pub(super) woken_at: Option<Stamp>,
    pub(super) site: Site,
    pub(super) polls: Polls,
    pub(super) extras: Option<Box<Extras>>,
    pub(super) future: F,
}

impl Started {
    pub(super) fn id(&self) -> TaskId {
        self.future.id()
    }

    pub(super) fn resources(&self) -> Resources {
        self.extras
            .as_ref()
            .map(|it| it.resources)
            .unwrap_or_default()
    }

    /// Polls the future inside its submitter's context, and returns whether it has ended.
    pub(super) fn poll(
        &mut self,
        worker: &Context,
        waker: &Waker,
        ended: &dyn Fn(Ending<'_>),
    ) -> bool {
        let (future, polls) = (&mut self.future, &mut self.polls);
        let mut report = |future: &dyn AnyFuture, has_ended: bool| {
            let ending = Ending::of_poll(future.panic(), has_ended);
            worker.recorder.with_polls(polls, || ended(ending));
            has_ended
        };
        let Some(extras) = &mut self.extras else {
            let has_ended = future.poll(waker).is_ready();
            return report(future, has_ended);
        };
        let mut polled = None;
        let mut poll_once = || {
            polled.get_or_insert_with(|| {
                let has_ended = future.poll(waker).is_ready();
                report(future, has_ended)
            });
        };
        let outcome = catch(|| extras.captured.surround(&mut poll_once));
        annotated::note_wrapper_panic(&outcome);
        if let Some(has_ended) = polled {
            contain(|| drop(outcome));
            return has_ended;
        }
        let panic = outcome.err().unwrap_or_else(annotated::never_called);
        future.fail(TaskError::Panicked(panic));
        report(future, true)
    }

    pub(super) fn unregister(&mut self) {
        if let Some(pool) = self.pool.take() {
            pool.futures.forget(self.id());
        }
    }

    pub(super) fn resolve(mut self: Box<Self>) {
        self.unregister();
        self.future.resolve();
        contain(|| drop(self.extras.take()));
        contain(|| drop(self));
    }
}
