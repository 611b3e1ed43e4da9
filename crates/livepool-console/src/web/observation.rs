//! The middleware that counts every request, and logs changes and failures.

use std::sync::Arc;
use std::time::Instant;

use axum::Extension;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;

use super::extract::{Client, Policy};
use super::reply::Cause;
use crate::console::Console;
use crate::output::Throttle;
use crate::rules::identity::Need;

static FAILURES: Throttle = Throttle::new();

/// Who made a request. It is added to the reply once they are known.
#[derive(Clone)]
pub struct Actor(pub String);

pub async fn observe(
    State(console): State<Arc<Console>>,
    Extension(policy): Extension<Policy>,
    Extension(Client(client)): Extension<Client>,
    request: Request,
    next: Next,
) -> Response {
    // The path is copied, because a clone would keep the connection's buffer during a long poll.
    let (began, path) = (Instant::now(), request.uri().path().to_owned());
    let is_change = !request.method().is_safe() && policy.need != Need::Instance;
    let reply = next.run(request).await;
    let (Policy { method, route, .. }, status) = (policy, reply.status());
    let (metrics, seconds) = (&console.metrics, began.elapsed().as_secs_f64());
    metrics
        .requests
        .with_label_values(&[method, route, status.as_str()])
        .inc();
    metrics
        .request_seconds
        .with_label_values(&[method, route])
        .observe(seconds);

    let (path, status) = (path.as_str(), status.as_u16());
    let actor = reply.extensions().get().map(|Actor(it)| it.as_str());
    let actor = actor.filter(|it| !it.is_empty());
    match reply.extensions().get() {
        Some(Cause(cause)) if is_change || FAILURES.admits() => {
            tracing::error!(method, path, status, actor, %client, seconds, cause, "a request failed");
        }
        None if is_change => {
            tracing::info!(method, path, status, actor, %client, seconds, "a request")
        }
        _ => {}
    }
    reply
}
