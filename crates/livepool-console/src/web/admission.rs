//! The middleware in front of every handler.

use std::io::Read;
use std::time::Duration;

use axum::Extension;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::CONTENT_ENCODING;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use flate2::bufread::GzDecoder;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::time::timeout;

use super::extract::Policy;
use super::observation::Actor;
use super::query::Query;
use super::reply::refusal;
use crate::error::Error;
use crate::rules::context::Context;

const TIME_FOR_BODY: Duration = Duration::from_secs(20);

/// Extracting the context and the query checks them, so a request is refused before its body is
/// read, whichever arguments its handler takes.
pub async fn admit(
    cx: Context,
    _: Query,
    Extension(policy): Extension<Policy>,
    request: Request,
    next: Next,
) -> Response {
    let (head, body) = request.into_parts();
    let is_gzip = (head.headers.get(CONTENT_ENCODING))
        .is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"gzip"));
    let request = match buffer(body, is_gzip, policy.most_body_bytes).await {
        Ok(body) => Request::from_parts(head, body.into()),
        Err((status, message)) => return refusal(status, message, None),
    };
    if request.method().is_safe() {
        return next.run(request).await;
    }
    // A change has a task of its own, so that it is not cut off halfway if its client leaves.
    let reply = tokio::spawn(next.run(request)).await;
    (Extension(Actor(cx.who.actor)), reply.map_err(Error::from)).into_response()
}

async fn buffer(body: Body, is_gzip: bool, most: usize) -> Result<Bytes, (StatusCode, String)> {
    let too_large = || {
        let limit = match most >> 20 {
            0 => format!("{} KiB", most >> 10),
            whole => format!("{whole} MiB"),
        };
        let message = format!("the body is over the limit of {limit}");
        (StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if body.size_hint().lower() > most as u64 {
        return Err(too_large());
    }
    let read = timeout(TIME_FOR_BODY, Limited::new(body, most).collect()).await;
    let late = "the body did not arrive in time";
    let read = read.map_err(|_| (StatusCode::REQUEST_TIMEOUT, late.into()))?;
    let body = read.map_err(|error| match error.is::<LengthLimitError>() {
        true => too_large(),
        false => (StatusCode::BAD_REQUEST, "the body was cut short".into()),
    })?;
    if !is_gzip {
        return Ok(body.to_bytes());
    }
    let (packed, mut plain) = (body.to_bytes(), Vec::new());
    match GzDecoder::new(&packed[..])
        .take(most as u64 + 1)
        .read_to_end(&mut plain)
    {
        Ok(length) if length > most => Err(too_large()),
        Ok(_) => Ok(plain.into()),
        Err(_) => Err((StatusCode::BAD_REQUEST, "the body is not gzip".into())),
    }
}
