//! The tower layers, by themselves and with axum and tonic.

use std::convert::Infallible;
use std::future::{Ready, pending, ready};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::{Path, Request};
use axum::http::StatusCode;
use axum::response::Response;
use axum::{Router, routing::get};
use futures_lite::stream;
use livepool::{Limit, Reason, TaskError};
use tonic::transport::{Channel, Server, server::TcpIncoming};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tower::{Layer, Service, ServiceExt, service_fn};

use crate::support::{BRIEF, Counter, becomes};
use crate::{Polled, at_once, at_rest, sized};

/// It is ready at the second asking, and its clones have yet to be asked.
#[derive(Default)]
struct Strict {
    asked: usize,
    calls: Counter,
}

impl Clone for Strict {
    fn clone(&self) -> Self {
        let calls = self.calls.clone();
        Self { asked: 0, calls }
    }
}

impl Service<()> for Strict {
    type Response = usize;
    type Error = Infallible;
    type Future = Ready<Result<usize, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        self.asked += 1;
        if self.asked < 2 {
            Poll::Pending
        } else {
            Poll::Ready(Ok(()))
        }
    }

    fn call(&mut self, (): ()) -> Self::Future {
        assert!(
            std::mem::take(&mut self.asked) >= 2,
            "it was called before it was ready"
        );
        ready(Ok(self.calls.add()))
    }
}

#[test]
fn only_a_ready_service_is_called_and_only_with_a_permit() {
    let (limit, inner) = (sized(1, 1).build().unwrap(), Strict::default());
    let mut service = limit.layer_with(|it| *it == Ok(1)).layer(inner.clone());
    let mut call = || {
        let context = &mut Context::from_waker(Waker::noop());
        assert!(service.poll_ready(context).is_pending());
        assert!(service.poll_ready(context).is_ready());
        service.call(())
    };
    drop(call());
    assert_eq!(limit.stats().submitted, 0);

    let held = limit.try_acquire();
    let waiting = Polled::pending(call());
    let refusal = at_once(call()).unwrap_err();
    assert!(matches!(
        refusal.downcast_ref(),
        Some(TaskError::Rejected(Reason::Saturated))
    ));
    assert_eq!(inner.calls.get(), 0);
    drop(held);
    assert_eq!((waiting.woken().unwrap(), at_once(call()).unwrap()), (0, 1));
    assert_eq!(at_rest(&limit).failed, 1);
}

fn router() -> Router {
    let status = async |Path(code): Path<u16>| (StatusCode::from_u16(code).unwrap(), "text");
    let broken = || Body::from_stream(stream::iter([Ok("a"), Err(std::fmt::Error)]));
    Router::new()
        .route("/status/{code}", get(status))
        .route("/broken", get(move || ready(broken())))
        .route("/never", get(pending::<()>))
}

fn fetch(app: &Router, path: &str) -> impl Future<Output = Response> + use<> {
    let response = app
        .clone()
        .oneshot(Request::get(path).body(Body::empty()).unwrap());
    async { response.await.unwrap() }
}

#[test]
fn a_request_holds_its_permit_through_its_body_and_the_next_is_refused() {
    let limit = sized(1, 0).build().unwrap();
    let app = router().layer(limit.layer().retry_after(Duration::from_millis(2500)));
    let served = at_once(fetch(&app, "/status/200"));
    assert_eq!(served.body().size_hint().exact(), Some(4));
    assert_eq!(limit.holders()[0].location.file(), file!());

    let refused = at_once(fetch(&app, "/status/200"));
    assert_eq!(refused.status(), 503);
    assert_eq!(refused.headers()["retry-after"], "3");
    assert!(refused.body().is_end_stream());

    assert_eq!(at_once(to_bytes(served.into_body(), 9)).unwrap(), "text");
    let stats = at_rest(&limit);
    assert_eq!((stats.completed, stats.failed, stats.rejected), (1, 0, 1));
}

#[test]
fn failures_are_5xx_and_broken_bodies_unless_the_user_says_otherwise() {
    let limit = sized(1, 0).build().unwrap();
    let usual = router().layer(limit.layer());
    let own = router().layer(limit.layer().fails_when(|status, _| status == 429));
    let failures = |app: &Router| {
        ["/status/200", "/status/429", "/status/500", "/broken"].map(|path| {
            let before = limit.stats().failed;
            drop(at_once(async {
                to_bytes(fetch(app, path).await.into_body(), 9).await
            }));
            limit.stats().failed - before
        })
    };
    assert_eq!(
        (failures(&usual), failures(&own)),
        ([0, 0, 1, 1], [0, 1, 0, 1])
    );

    let down = service_fn(|_: Request| ready(Err::<Response, _>("connection refused")));
    assert!(at_once(limit.layer().layer(down).oneshot(Request::default())).is_err());
    assert_eq!(at_rest(&limit).failed, 5);
}

#[test]
fn a_request_can_have_options_and_be_stopped_at_the_run_timeout() {
    let limit = sized(5, 0).stop_on_run_timeout(true).build().unwrap();
    let layer = limit
        .layer()
        .options(|request, task| task.name(request.uri.path()).weight(5));
    let stuck = Polled::pending(fetch(&router().layer(layer), "/never"));
    let holder = limit.holders().remove(0);
    assert_eq!((holder.name.as_deref(), holder.weight), (Some("/never"), 5));

    limit.update(|it| it.run_timeout = Some(BRIEF)).unwrap();
    becomes(true, || stuck.is_woken());
    assert_eq!(stuck.woken().status(), 503);
    assert_eq!(at_rest(&limit).failed, 1);
}

async fn until_unused(limit: &Limit) {
    let limit = limit.clone();
    let wait = tokio::task::spawn_blocking(move || becomes(0, || limit.stats().in_use));
    wait.await.unwrap();
}

#[tokio::test]
async fn tonic_servers_and_clients_are_limited_for_as_long_as_a_stream_lasts() {
    let [inbound, outbound] = [sized(1, 0), sized(2, 0)].map(|it| it.build().unwrap());
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", incoming.local_addr().unwrap());
    let (_reporter, health) = tonic_health::server::health_reporter();
    let server = Server::builder().layer(inbound.layer()).add_service(health);
    tokio::spawn(server.serve_with_incoming(incoming));
    let channel = Channel::from_shared(url).unwrap().connect().await.unwrap();
    let mut client = HealthClient::new(outbound.layer().layer(channel));
    let about = |service: &str| HealthCheckRequest {
        service: service.into(),
    };

    let watch = client.watch(about("")).await.unwrap();
    let refusal = client.check(about("")).await.unwrap_err();
    assert_eq!(refusal.code(), tonic::Code::Unavailable);
    assert_eq!((inbound.stats().in_use, outbound.stats().in_use), (1, 1));

    drop(watch);
    until_unused(&inbound).await;
    client.check(about("")).await.unwrap();
    until_unused(&inbound).await;
    let missing = client.check(about("nothing")).await.unwrap_err();
    assert_eq!(missing.code(), tonic::Code::NotFound);
    until_unused(&inbound).await;
    assert_eq!(
        (at_rest(&inbound).failed, at_rest(&outbound).failed),
        (0, 1)
    );
}

#[test]
fn a_grpc_status_in_the_trailers_can_be_a_failure() {
    use http_body_util::{BodyExt, Empty};

    let limit = sized(1, 0).build().unwrap();
    let answer = service_fn(|request: Request| {
        let trailers = ready(Some(Ok(request.headers().clone())));
        let body = Empty::<&[u8]>::new().with_trailers(trailers);
        ready(Ok::<_, Infallible>(Response::new(body)))
    });
    let failed = ["0", "5", "13"].map(|code| {
        let request = Request::builder()
            .header("grpc-status", code)
            .body(Body::empty());
        let response = at_once(limit.layer().layer(answer).oneshot(request.unwrap()));
        at_once(response.unwrap().into_body().collect()).unwrap();
        at_rest(&limit).failed
    });
    assert_eq!(failed, [0, 0, 1]);
}

#[test]
fn a_panic_in_a_service_or_a_body_is_counted_even_if_it_is_caught_outside() {
    use futures_lite::FutureExt;
    use http_body_util::BodyExt;
    use std::panic::AssertUnwindSafe;

    async fn panics() -> &'static str {
        crate::support::panic_quietly()
    }

    let limit = sized(1, 0).build().unwrap();
    let chunks = || stream::once_future(async { Ok::<_, Infallible>(panics().await) });
    let app = Router::new()
        .route("/head", get(panics))
        .route("/body", get(move || ready(Body::from_stream(chunks()))))
        .layer(limit.layer());
    for path in ["/head", "/body"] {
        let mut head = Box::pin(fetch(&app, path));
        if let Ok(mut response) = at_once(AssertUnwindSafe(&mut head).catch_unwind()) {
            let frame = AssertUnwindSafe(response.body_mut().frame());
            assert!(at_once(frame.catch_unwind()).is_err());
        }
    }
    assert_eq!(at_rest(&limit).panicked, 2);
}
