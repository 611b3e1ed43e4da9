//! One call through a layer: it waits for a permit, and then for the service.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use tower_service::Service;

use crate::limit::{Acquire, LastWaker, Permit};
use crate::task::TaskError;

pin_project! {
    pub(super) struct Call<S: Service<R>, R> {
        // The fields drop in this order, so the work has ended before its permit is back.
        #[pin]
        response: Option<S::Future>,
        permit: Option<Permit>,
        last_waker: LastWaker,
        acquire: Acquire,
        unsent: Option<(S, R)>,
    }
}

/// What the service answered, with the permit that the call still holds.
type Answer<S, R> = (
    Result<<S as Service<R>>::Response, <S as Service<R>>::Error>,
    Permit,
);

impl<S: Service<R>, R> Call<S, R> {
    /// Takes `service`, which is ready, and leaves a clone that has yet to be asked.
    #[inline]
    pub(super) fn new(acquire: Acquire, service: &mut S, request: R) -> Self
    where
        S: Clone,
    {
        let ready = std::mem::replace(service, service.clone());
        Self {
            response: None,
            permit: None,
            last_waker: LastWaker::default(),
            acquire,
            unsent: Some((ready, request)),
        }
    }

    #[inline]
    pub(super) fn poll(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Result<Answer<S, R>, TaskError>> {
        let mut this = self.project();
        if this.permit.is_none() {
            let permit = ready!(Pin::new(this.acquire).poll(context));
            let (mut service, request) = this.unsent.take().expect("a permit comes only once");
            *this.permit = Some(permit?);
            this.response.set(Some(service.call(request)));
        }
        let (response, permit) = (this.response.as_mut().as_pin_mut(), this.permit.as_mut());
        let (response, permit) = response.zip(permit).expect("the call was made");
        let result = match response.poll(context) {
            Poll::Ready(result) => Ok(result),
            Poll::Pending if permit.poll_timed_out(context.waker(), this.last_waker) => {
                Err(TaskError::TimedOut)
            }
            Poll::Pending => return Poll::Pending,
        };
        this.response.set(None);
        let permit = this.permit.take().expect("the call has a permit");
        Poll::Ready(result.map(|it| (it, permit)))
    }
}
