//! The layer for HTTP, which refuses a request with a response.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http::header::RETRY_AFTER;
use http::request::Parts;
use http::{HeaderMap, HeaderName, Request, Response, StatusCode};
use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;
use tower_layer::Layer;
use tower_service::Service;

use super::call::{Call, Requests};
use crate::limit::{Limit, LimitTask, Permit};

/// The gRPC codes that blame the server: unknown, deadline exceeded, resource exhausted, internal,
/// unavailable and data loss.
const GRPC_FAILURES: [&str; 6] = ["2", "4", "8", "13", "14", "15"];

static GRPC_STATUS: HeaderName = HeaderName::from_static("grpc-status");

type Options = dyn Fn(&Parts, LimitTask) -> LimitTask + Send + Sync;
type IsFailure = dyn Fn(StatusCode, &HeaderMap) -> bool + Send + Sync;

/// Says which responses are failures. The usual rule is `None`, which costs nothing to clone.
#[derive(Clone, Default)]
struct Classifier(Option<Arc<IsFailure>>);

impl Classifier {
    #[inline]
    fn is_failure(&self, status: StatusCode, headers: &HeaderMap) -> bool {
        let is_grpc_failure = |code| GRPC_FAILURES.iter().any(|it| code == it);
        match &self.0 {
            Some(is_failure) => is_failure(status, headers),
            None => {
                status.is_server_error() || headers.get(&GRPC_STATUS).is_some_and(is_grpc_failure)
            }
        }
    }
}

impl Limit {
    /// Returns a layer for an HTTP or gRPC service: an axum router, a tonic server, or a client.
    ///
    /// A request holds a permit until its response's body has ended. One that gets none is answered
    /// with an empty 503 and `Retry-After`, which gRPC clients take as `UNAVAILABLE`.
    ///
    /// ```
    /// use axum::{Router, routing::get};
    ///
    /// let inbound = livepool::Limit::builder("inbound").max_size(200).build()?;
    /// let app: Router = Router::new().route("/", get(|| async { "hello" })).layer(inbound.layer());
    /// # Ok::<(), livepool::InvalidSettings>(())
    /// ```
    ///
    /// Needs the feature `tower`.
    #[track_caller]
    pub fn layer(&self) -> HttpLayer {
        HttpLayer {
            requests: Requests(self.task()),
            retry_after: 1,
            classifier: Classifier::default(),
            options: None,
        }
    }
}

/// The layer from [`Limit::layer`].
///
/// ```
/// use std::time::Duration;
///
/// let inbound = livepool::Limit::builder("inbound").max_size(256).build()?;
/// let layer = inbound.layer().retry_after(Duration::from_secs(5));
/// let app: axum::Router = axum::Router::new().layer(layer);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Needs the feature `tower`.
#[derive(Clone)]
#[must_use]
pub struct HttpLayer {
    requests: Requests,
    /// In seconds.
    retry_after: u64,
    classifier: Classifier,
    options: Option<Arc<Options>>,
}

impl HttpLayer {
    /// Sets a refusal's `Retry-After`, rounded up to seconds. Default: 1 s.
    pub fn retry_after(mut self, time: Duration) -> Self {
        self.retry_after = time
            .as_secs()
            .saturating_add((time.subsec_nanos() > 0).into());
        self
    }

    /// Says which responses are failures, from the status and the headers. If the body has
    /// trailers, `is_failure` is asked again with those.
    ///
    /// By default they are 5xx, and the gRPC codes that blame the server. An error from the service
    /// or the body is always a failure.
    pub fn fails_when(
        mut self,
        is_failure: impl Fn(StatusCode, &HeaderMap) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.classifier = Classifier(Some(Arc::new(is_failure)));
        self
    }

    /// Gives each request a name, a weight or a priority.
    ///
    /// Requests have no name by default, because a path may hold a secret, and names reach alerts.
    ///
    /// ```
    /// # let inbound = livepool::Limit::builder("inbound").build()?;
    /// let layer = inbound.layer().options(|request, task| match request.uri.path() {
    ///     "/export" => task.name("export").weight(10),
    ///     path => task.name(path),
    /// });
    /// # Ok::<(), livepool::InvalidSettings>(())
    /// ```
    pub fn options(
        mut self,
        options: impl Fn(&Parts, LimitTask) -> LimitTask + Send + Sync + 'static,
    ) -> Self {
        self.options = Some(Arc::new(options));
        self
    }
}

impl<S> Layer<S> for HttpLayer {
    type Service = HttpService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        let layer = Arc::new(self.clone());
        HttpService { inner, layer }
    }
}

/// A service behind an [`HttpLayer`].
#[derive(Clone, Debug)]
pub struct HttpService<S> {
    inner: S,
    /// Servers clone their service for each request, so this is one reference and not four.
    layer: Arc<HttpLayer>,
}

impl<S, In, Out> Service<Request<In>> for HttpService<S>
where
    S: Service<Request<In>, Response = Response<Out>> + Clone,
{
    type Response = Response<HeldBody<Out>>;
    type Error = S::Error;
    type Future = HttpFuture<S, In>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    #[inline]
    fn call(&mut self, mut request: Request<In>) -> Self::Future {
        let layer = &*self.layer;
        let mut task = layer.requests.next();
        if let Some(options) = &layer.options {
            let (head, body) = request.into_parts();
            task = options(&head, task);
            request = Request::from_parts(head, body);
        }
        HttpFuture {
            call: Call::new(task.acquire(), &mut self.inner, request),
            classifier: layer.classifier.clone(),
            retry_after: layer.retry_after,
        }
    }
}

pin_project! {
    /// The future of an [`HttpService`].
    #[must_use = "a request joins the queue only when it is polled"]
    pub struct HttpFuture<S: Service<Request<In>>, In> {
        #[pin]
        call: Call<S, Request<In>>,
        classifier: Classifier,
        retry_after: u64,
    }
}

impl<S, In, Out> Future for HttpFuture<S, In>
where
    S: Service<Request<In>, Response = Response<Out>>,
{
    type Output = Result<Response<HeldBody<Out>>, S::Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let answer = |result: Result<Response<Out>, S::Error>, mut permit: Permit| {
            let classifier = std::mem::take(this.classifier);
            let is_failure = |it: &Response<Out>| classifier.is_failure(it.status(), it.headers());
            if result.as_ref().map_or(true, is_failure) {
                permit.mark_failed();
            }
            let response = result?;
            let status = response.status();
            Ok(response.map(|body| HeldBody {
                body: Some(body),
                permit: Some(permit),
                status,
                classifier,
            }))
        };
        this.call
            .poll(context, answer, |_| Ok(refusal(*this.retry_after)))
    }
}

#[cold]
fn refusal<B>(retry_after: u64) -> Response<HeldBody<B>> {
    let mut response = Response::new(HeldBody::default());
    *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
    (response.headers_mut()).insert(RETRY_AFTER, retry_after.into());
    response
}

pin_project! {
    /// A response's body, which holds the request's permit until it ends or is dropped. The default
    /// one is empty.
    pub struct HeldBody<B> {
        #[pin]
        body: Option<B>,
        permit: Option<Permit>,
        status: StatusCode,
        classifier: Classifier,
    }
}

impl<B> Default for HeldBody<B> {
    fn default() -> Self {
        Self {
            body: None,
            permit: None,
            status: StatusCode::OK,
            classifier: Classifier::default(),
        }
    }
}

impl<B: Body> Body for HeldBody<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let this = self.project();
        let Some(mut body) = this.body.as_pin_mut() else {
            return Poll::Ready(None);
        };
        let frame = ready!(match this.permit {
            Some(permit) => permit.watch(|| body.as_mut().poll_frame(context)),
            None => body.as_mut().poll_frame(context),
        });
        let (has_ended, has_failed) = match frame
            .as_ref()
            .map(|it| it.as_ref().map(Frame::trailers_ref))
        {
            Some(Ok(None)) => (body.is_end_stream(), false),
            Some(Ok(Some(trailers))) => (true, this.classifier.is_failure(*this.status, trailers)),
            Some(Err(_)) => (true, true),
            None => (true, false),
        };
        if let Some(permit) = this.permit.take_if(|_| has_ended)
            && has_failed
        {
            permit.fail();
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_none_or(B::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        (self.body.as_ref()).map_or(SizeHint::with_exact(0), B::size_hint)
    }
}

impl fmt::Debug for HttpLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HttpLayer").field(&self.requests.0).finish()
    }
}

impl<S: Service<Request<In>>, In> fmt::Debug for HttpFuture<S, In> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpFuture").finish_non_exhaustive()
    }
}

impl<B> fmt::Debug for HeldBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("HeldBody").field("permit", &self.permit)).finish_non_exhaustive()
    }
}
