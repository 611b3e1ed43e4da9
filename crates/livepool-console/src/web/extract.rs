//! The extractors that handlers take as arguments. [`Context`] is the one that authenticates.

use std::marker::PhantomData;
use std::net::IpAddr;
use std::sync::Arc;

use axum::RequestPartsExt;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use livepool_messages::console as api;
use serde::de::DeserializeOwned;

use super::query::{Query, not_utf8};
use crate::console::Console;
use crate::error::{Error, Result};
use crate::input::check_name;
use crate::rules::context::Context;
use crate::rules::identity::{self, Identity, Need, TOKEN_VARIABLE};

/// What a route's row says about its requests. The router adds it to each of them.
#[derive(Clone, Copy)]
pub struct Policy {
    pub method: &'static str,
    pub route: &'static str,
    pub need: Need,
    pub parameters: &'static [&'static str],
    pub most_body_bytes: usize,
}

/// The caller's address. The server adds it to each request.
#[derive(Clone, Copy)]
pub struct Client(pub IpAddr);

fn extension<T: Copy + Send + Sync + 'static>(head: &Parts) -> T {
    *(head.extensions.get()).expect("the server and the router add it to every request")
}

pub fn no_such_route() -> Error {
    Error::NotFound("the console has no such route; `livepool-console routes` lists them".into())
}

/// Returns an empty text only if the route's path has no such parameter.
async fn path_parameter(head: &mut Parts, name: &str) -> Result<String> {
    let all: RawPathParams = head.extract().await.map_err(|_| not_utf8())?;
    // The router lets a segment be empty, and rules take an empty application for none.
    if all.iter().any(|(_, value)| value.is_empty()) {
        return Err(no_such_route());
    }
    let found = all.iter().find(|(key, _)| *key == name);
    Ok(found.unwrap_or_default().1.into())
}

/// Every credential is a bearer token, so there is no cookie for another site to borrow.
fn bearer_token(head: &Parts) -> Result<&str> {
    let header = head.headers.get(AUTHORIZATION);
    match header.and_then(|it| it.to_str().ok()?.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("Bearer") => Ok(token.trim()),
        _ => Err(Error::Unauthenticated(format!(
            "this needs the header \"Authorization: Bearer TOKEN\"; livepool takes it from {TOKEN_VARIABLE}"
        ))),
    }
}

/// Refuses a caller whom the route does not let in. The token is checked once for each request.
impl FromRequestParts<Arc<Console>> for Context {
    type Rejection = Error;

    async fn from_request_parts(head: &mut Parts, console: &Arc<Console>) -> Result<Self> {
        if let Some(known) = head.extensions.get::<Self>() {
            return Ok(known.clone());
        }
        let app = path_parameter(head, "app").await?;
        let Policy { need, .. } = extension(head);
        let who = match need {
            Need::Nothing => Identity::default(),
            need => identity::authenticate(console, bearer_token(head)?, need, &app).await?,
        };
        if !app.is_empty() {
            check_name("an application", &app)?;
        }
        let (console, Client(client)) = (Arc::clone(console), extension(head));
        let context = Self {
            console,
            who,
            need,
            client,
            app,
        };
        head.extensions.insert(context.clone());
        Ok(context)
    }
}

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Error;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self> {
        Self::parse(head, extension::<Policy>(head).parameters)
    }
}

/// The path's `{name}`.
pub struct Name(pub String);

impl Name {
    /// A name that is no number gives one that no version or token has.
    pub fn number(&self) -> i64 {
        self.0.parse().unwrap_or(-1)
    }
}

impl<S: Sync> FromRequestParts<S> for Name {
    type Rejection = Error;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self> {
        path_parameter(head, "name").await.map(Self)
    }
}

/// A body that has a reader of its own. `T` is its type in the OpenAPI file.
pub struct RawBody<T>(pub Bytes, pub PhantomData<T>);

impl<S: Sync, T> FromRequest<S> for RawBody<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        // `admission` has read the body into memory, within the route's limit.
        let bytes = axum::body::to_bytes(request.into_body(), usize::MAX).await;
        let bytes = bytes.map_err(|error| Error::Internal(error.to_string()))?;
        Ok(Self(bytes, PhantomData))
    }
}

/// Unlike axum's `Json`, this needs no content type, and its error shows no value, which may be a password.
pub struct JsonBody<T>(pub T);

impl<S: Sync, T: DeserializeOwned + Example> FromRequest<S> for JsonBody<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let RawBody::<()>(bytes, _) = RawBody::from_request(request, state).await?;
        serde_json::from_slice(&bytes).map(Self).map_err(|error| {
            let place = format!("line {}, column {}", error.line(), error.column());
            Error::Invalid(format!("at {place}: expected JSON such as {}", T::EXAMPLE))
        })
    }
}

/// What a caller is shown when a body cannot be read.
pub trait Example {
    const EXAMPLE: &str;
}

macro_rules! examples {
    ($($body:ident $example:literal)*) => { $(impl Example for api::$body { const EXAMPLE: &str = $example; })* };
}

impl Example for livepool_messages::alert::Handover {
    const EXAMPLE: &str = r#"{"channel": "ops", "destination": "...", "alerts": []}"#;
}

examples! {
    AppChange r#"{"team": "...", "environment": "...", "needs_approval": true}"#
    GrantChange r#"{"role": "viewer"}, with operator, administrator or null"#
    OidcCode r#"{"code": "...", "verifier": "..."}"#
    PasswordChange r#"{"old": "...", "new": "..."}"#
    SignIn r#"{"user": "...", "password": "..."}"#
    TokenRequest r#"{"name": "deploy", "for": "90d"}"#
    UserChange r#"{"password": "...", "role": "viewer"}"#
}
