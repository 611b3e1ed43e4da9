//! The page's files. Those that it has in common with a service's admin page come from the library.

use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse, Response};
use livepool::for_console::page;

use super::extract::Name;
use crate::error::{Error, Result};

pub const SECURITY_POLICY: &str = page::SECURITY_POLICY;

macro_rules! assets {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../page/", $name)))),*] };
}

const ASSETS: &[(&str, &str)] = &assets![
    "access.js" "application.js" "applications.js" "audit.js" "change.js" "console.css" "console.js"
    "decisions.js" "document.js" "fleet-pool.js" "forms.js" "instances.js" "sign-in.js" "tokens.js"
    "versions.js"
];

pub async fn index() -> Response {
    Html(include_str!("../page/index.html")).into_response()
}

pub async fn asset(Name(name): Name) -> Result<Response> {
    let found = page::asset_among(ASSETS, &name);
    let (content_type, content) = found.ok_or_else(|| Error::NotFound("no such file".into()))?;
    Ok(([(CONTENT_TYPE, content_type)], content).into_response())
}
