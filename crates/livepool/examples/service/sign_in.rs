//! The service's own sign-in, which tells livepool who is asking.
//!
//! It takes HTTP Basic from a browser, and `Bearer name:password` from the `livepool` command.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use livepool::Actor;
use serde::Deserialize;
use sha2::{Digest, Sha256};

#[derive(Deserialize)]
pub struct Account {
    password: String,
    #[serde(default)]
    may_change: bool,
}

type Staff = Arc<HashMap<String, Account>>;

pub async fn check(State(staff): State<Staff>, mut request: Request, next: Next) -> Response {
    let Some(actor) = actor(&staff, &request) else {
        let challenge = [(WWW_AUTHENTICATE, "Basic realm=\"staff\"")];
        return (StatusCode::UNAUTHORIZED, challenge).into_response();
    };
    request.extensions_mut().insert(actor);
    next.run(request).await
}

fn actor(staff: &Staff, request: &Request) -> Option<Actor> {
    let header = request.headers().get(AUTHORIZATION)?.to_str().ok()?;
    let credentials = match header.split_once(' ')? {
        ("Basic", encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?,
        ("Bearer", plain) => plain.to_owned(),
        _ => return None,
    };
    let (name, password) = credentials.split_once(':')?;
    // Comparing hashes takes a time that says nothing about the password.
    let is_right = |it: &&Account| Sha256::digest(&it.password) == Sha256::digest(password);
    Some(match staff.get(name).filter(is_right)?.may_change {
        true => Actor::operator(name),
        false => Actor::viewer(name),
    })
}
