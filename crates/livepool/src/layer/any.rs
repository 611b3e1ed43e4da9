//! The layer for any service, which refuses a request with an error.

use std::error::Error;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;
use tower_layer::Layer;
use tower_service::Service;

use super::call::{Call, Requests};
use crate::limit::{Limit, Permit};

type BoxError = Box<dyn Error + Send + Sync>;

impl Limit {
    /// Returns a layer for any tower service, such as a client. A call holds a permit until its
    /// future ends, and counts as failed if `is_failure` says so of its result.
    ///
    /// Errors are boxed, as tower's own are. A request that gets no permit fails with a
    /// [`TaskError`](crate::TaskError), and never reaches the service.
    ///
    /// ```
    /// use tower::{Layer, ServiceExt, service_fn};
    ///
    /// # futures_lite::future::block_on(async {
    /// let limit = livepool::Limit::builder("parser").build()?;
    /// let parse = service_fn(|text: &str| std::future::ready(text.parse::<u32>()));
    /// let parse = limit.layer_with(Result::is_err).layer(parse);
    /// assert!(parse.oneshot("many").await.is_err());
    /// assert_eq!(limit.stats().failed, 1);
    /// # Ok::<(), livepool::InvalidSettings>(())
    /// # }).unwrap();
    /// ```
    ///
    /// Needs the feature `tower`.
    #[track_caller]
    pub fn layer_with<F, T, E>(&self, is_failure: F) -> LimitLayer<F>
    where
        F: Fn(&Result<T, E>) -> bool + Clone,
    {
        LimitLayer {
            requests: Requests(self.task()),
            is_failure,
        }
    }
}

/// The layer from [`Limit::layer_with`].
///
/// ```
/// use tower::{ServiceBuilder, service_fn};
///
/// let calls = livepool::Limit::builder("calls").build()?;
/// let client = ServiceBuilder::new()
///     .layer(calls.layer_with(|result: &Result<u32, std::io::Error>| result.is_err()))
///     .service(service_fn(async |id: u32| Ok::<_, std::io::Error>(id)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Needs the feature `tower`.
#[derive(Clone)]
#[must_use]
pub struct LimitLayer<F> {
    requests: Requests,
    is_failure: F,
}

impl<S, F: Clone> Layer<S> for LimitLayer<F> {
    type Service = LimitService<S, F>;

    fn layer(&self, inner: S) -> Self::Service {
        let layer = self.clone();
        LimitService { inner, layer }
    }
}

/// A service behind a [`LimitLayer`].
#[derive(Clone)]
pub struct LimitService<S, F> {
    inner: S,
    layer: LimitLayer<F>,
}

impl<S, F, R> Service<R> for LimitService<S, F>
where
    S: Service<R, Error: Into<BoxError>> + Clone,
    F: Fn(&Result<S::Response, S::Error>) -> bool + Clone,
{
    type Response = S::Response;
    type Error = BoxError;
    type Future = LimitFuture<S, F, R>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.inner.poll_ready(context).map_err(Into::into)
    }

    #[inline]
    fn call(&mut self, request: R) -> Self::Future {
        let acquire = self.layer.requests.next().acquire();
        LimitFuture {
            call: Call::new(acquire, &mut self.inner, request),
            is_failure: self.layer.is_failure.clone(),
        }
    }
}

pin_project! {
    /// The future of a [`LimitService`].
    #[must_use = "a request joins the queue only when it is polled"]
    pub struct LimitFuture<S: Service<R>, F, R> {
        #[pin]
        call: Call<S, R>,
        is_failure: F,
    }
}

impl<S, F, R> Future for LimitFuture<S, F, R>
where
    S: Service<R, Error: Into<BoxError>>,
    F: Fn(&Result<S::Response, S::Error>) -> bool,
{
    type Output = Result<S::Response, BoxError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let answer = |result, mut permit: Permit| {
            if (this.is_failure)(&result) {
                permit.mark_failed();
            }
            result.map_err(Into::into)
        };
        this.call.poll(context, answer, |error| Err(error.into()))
    }
}

impl<F> fmt::Debug for LimitLayer<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LimitLayer").field(&self.requests.0).finish()
    }
}

impl<S: fmt::Debug, F> fmt::Debug for LimitService<S, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_tuple("LimitService")
            .field(&self.layer.requests.0)
            .field(&self.inner))
        .finish()
    }
}

impl<S: Service<R>, F, R> fmt::Debug for LimitFuture<S, F, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LimitFuture").finish_non_exhaustive()
    }
}
