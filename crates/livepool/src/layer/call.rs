//! One call through a layer: it waits for a permit, and then for the service.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use tower_service::Service;

use crate::limit::{Acquire, LastWaker, LimitTask, Permit};
use crate::task::TaskError;

/// Makes a layer's requests, each from the place where the layer was made.
pub(super) struct Requests(pub(super) LimitTask);

impl Requests {
    #[inline]
    pub(super) fn next(&self) -> LimitTask {
        self.0.another()
    }
}

impl Clone for Requests {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.next())
    }
}

pin_project! {
    #[project = CallProjection]
    pub(super) enum Call<S: Service<R>, R> {
        Waiting {
            acquire: Acquire,
            unsent: Option<(S, R)>,
        },
        // The fields drop in this order, so the work has ended before its permit is back.
        Sent {
            #[pin]
            response: S::Future,
            permit: Option<Permit>,
            last_waker: LastWaker,
        },
        Ended,
    }
}

impl<S: Service<R>, R> Call<S, R> {
    /// Takes `service`, which is ready, and leaves a clone that has yet to be asked.
    #[inline(always)]
    pub(super) fn new(acquire: Acquire, service: &mut S, request: R) -> Self
    where
        S: Clone,
    {
        let unsent = Some((std::mem::replace(service, service.clone()), request));
        Self::Waiting { acquire, unsent }
    }

    /// `answer` gets the service's result, with the permit that the call still holds.
    #[inline(always)]
    pub(super) fn poll<T>(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        answer: impl FnOnce(Result<S::Response, S::Error>, Permit) -> T,
        refuse: impl FnOnce(TaskError) -> T,
    ) -> Poll<T> {
        if let CallProjection::Waiting { acquire, unsent } = self.as_mut().project() {
            let permit = match ready!(Pin::new(acquire).poll(context)) {
                Ok(permit) => permit,
                Err(error) => {
                    self.set(Self::Ended);
                    return Poll::Ready(refuse(error));
                }
            };
            let (mut service, request) = unsent.take().expect("a permit comes only once");
            let response = service.call(request);
            self.set(Self::Sent {
                response,
                permit: Some(permit),
                last_waker: LastWaker::default(),
            });
        }
        let CallProjection::Sent {
            response,
            permit,
            last_waker,
        } = self.as_mut().project()
        else {
            panic!("a call was polled after it had ended");
        };
        let held = permit.as_mut().expect("the call has a permit");
        if let Poll::Ready(result) = held.watch(|| response.poll(context)) {
            let permit = permit.take().expect("the call has a permit");
            self.set(Self::Ended);
            return Poll::Ready(answer(result, permit));
        }
        if held.poll_timed_out(context.waker(), last_waker) {
            self.set(Self::Ended);
            return Poll::Ready(refuse(TaskError::TimedOut));
        }
        Poll::Pending
    }
}
