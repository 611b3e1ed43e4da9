//! Every route, and who may call it. The router, the listing and the OpenAPI file are all made from
//! this one table.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::{StatusCode, Uri};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodFilter, MethodRouter, get, on};
use axum::{Extension, Json, Router};
use tower_http::set_header::SetResponseHeaderLayer;

use super::admission::admit;
use super::extract::{Policy, no_such_route};
use super::handlers::*;
use super::observation::observe;
use super::openapi::{self, Describe, OpenApi};
use super::page;
use super::reply::refusal;
use crate::console::Console;
use crate::document;
use crate::error::Error;
use crate::rules::identity::Need;

const MOST_BODY_BYTES: usize = 64 << 10;

const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", page::SECURITY_POLICY),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
];

struct Route {
    method: &'static str,
    path: &'static str,
    need: Need,
    parameters: &'static [&'static str],
    handler: fn() -> MethodRouter<Arc<Console>>,
    describe: Describe,
}

macro_rules! routes {
    ($($method:ident $path:literal $need:ident [$($parameter:literal)*] $handler:path;)*) => {
        &[$(Route {
            method: stringify!($method),
            path: $path,
            need: Need::$need,
            parameters: &[$($parameter),*],
            handler: || on(MethodFilter::$method, $handler),
            describe: |operation, schemas| openapi::signature($handler)(operation, schemas),
        }),*]
    };
}

/// A row is a method, a path, who may call it, the query's parameters, and the handler.
const ROUTES: &[Route] = routes! {
    GET "/" Nothing [] page::index;
    GET "/assets/{name}" Nothing [] page::asset;
    GET "/healthz" Nothing [] health;
    GET "/metrics" Nothing [] metrics;
    GET "/api/v1/openapi.json" Nothing [] get_openapi;
    POST "/api/v1/session" Nothing [] sign_in;
    GET "/api/v1/session/methods" Nothing [] sign_in_methods;
    POST "/api/v1/session/oidc/begin" Nothing [] begin_oidc;
    POST "/api/v1/session/oidc/finish" Nothing [] finish_oidc;
    DELETE "/api/v1/session" Session [] sign_out;
    PUT "/api/v1/password" Session [] change_password;
    GET "/api/v1/tokens" Session [] list_tokens;
    POST "/api/v1/tokens" Session [] create_token;
    DELETE "/api/v1/tokens/{name}" Session ["reason"] revoke_token;
    GET "/api/v1/status" Person [] get_caller;
    GET "/api/v1/apps" Person [] list_apps;
    GET "/api/v1/users" Administrator [] list_users;
    PUT "/api/v1/users/{name}" Administrator [] put_user;
    DELETE "/api/v1/users/{name}" Administrator ["reason"] delete_user;
    GET "/api/v1/audit" Administrator ["before" "actor" "text" "since" "until" "sign_ins"] list_audit;

    GET "/api/v1/apps/{app}/feed" Instance ["instance" "seen" "wait" "stamp"] poll_feed;
    POST "/api/v1/apps/{app}/reports" Instance ["instance"] post_report;
    POST "/api/v1/apps/{app}/alerts" Instance ["instance"] post_alerts;
    GET "/api/v1/apps/{app}/config" ViewerOrInstance [] get_config;

    GET "/api/v1/apps/{app}/status" Viewer [] get_app;
    GET "/api/v1/apps/{app}/pools" Viewer [] list_pools;
    GET "/api/v1/apps/{app}/pools/{name}" Viewer [] get_pool;
    GET "/api/v1/apps/{app}/pools/{name}/samples" Viewer ["within" "instance"] list_samples;
    GET "/api/v1/apps/{app}/pools/{name}/workers" Viewer [] list_workers;
    GET "/api/v1/apps/{app}/instances" Viewer [] list_instances;
    GET "/api/v1/apps/{app}/instances/{name}" Viewer [] get_instance;
    GET "/api/v1/apps/{app}/changes" Viewer ["pool"] list_changes;
    GET "/api/v1/apps/{app}/versions" Viewer ["before"] list_versions;
    GET "/api/v1/apps/{app}/versions/{name}" Viewer ["against" "warnings"] get_version;

    PUT "/api/v1/apps/{app}/config" Operator ["dry_run" "version" "reason" "stage" "watch"] put_config;
    PATCH "/api/v1/apps/{app}/pools/{name}" Operator ["dry_run" "version" "reason" "stage" "watch" "instance" "for"] patch_pool;
    DELETE "/api/v1/apps/{app}/instances/{name}/override" Operator ["reason"] delete_override;
    POST "/api/v1/apps/{app}/versions/{name}/restore" Operator ["dry_run" "version" "reason" "stage" "watch"] restore;
    POST "/api/v1/apps/{app}/versions/{name}/restage" Operator ["dry_run" "version" "reason" "stage" "watch"] restage;
    POST "/api/v1/apps/{app}/versions/{name}/approve" Operator ["reason"] approve;
    POST "/api/v1/apps/{app}/versions/{name}/reject" Operator ["reason"] reject;
    POST "/api/v1/apps/{app}/versions/{name}/continue" Operator ["reason" "step"] continue_rollout;
    POST "/api/v1/apps/{app}/versions/{name}/promote" Operator ["reason"] promote;
    POST "/api/v1/apps/{app}/versions/{name}/abort" Operator ["reason"] abort;

    PUT "/api/v1/apps/{app}" Administrator [] put_app;
    DELETE "/api/v1/apps/{app}" Administrator ["reason"] delete_app;
    GET "/api/v1/apps/{app}/grants" Administrator [] list_grants;
    PUT "/api/v1/apps/{app}/grants/{name}" Administrator ["reason"] put_grant;
    GET "/api/v1/apps/{app}/tokens" Administrator [] list_tokens;
    POST "/api/v1/apps/{app}/tokens" Administrator [] create_token;
    DELETE "/api/v1/apps/{app}/tokens/{name}" Administrator ["reason"] revoke_token;
    GET "/api/v1/apps/{app}/audit" Administrator ["before" "actor" "text" "since" "until" "sign_ins"] list_audit;
};

impl Route {
    fn policy(&self) -> Policy {
        Policy {
            method: self.method,
            route: self.path,
            need: self.need,
            parameters: self.parameters,
            most_body_bytes: match self.path.rsplit('/').next() {
                Some("config" | "reports" | "alerts") => document::MAX_BYTES,
                _ => MOST_BODY_BYTES,
            },
        }
    }
}

/// Every route is also served under the prefix, so a proxy may pass that on or take it off.
pub fn router(console: Arc<Console>, prefix: &str) -> Router {
    let mut paths = BTreeMap::<_, (MethodRouter<_>, Vec<_>)>::new();
    for route in ROUTES {
        let handler = (route.handler)()
            .route_layer(from_fn_with_state(Arc::clone(&console), admit))
            .route_layer(from_fn_with_state(Arc::clone(&console), observe))
            .route_layer(Extension(route.policy()));
        let (handlers, methods) = paths.entry(route.path).or_default();
        *handlers = std::mem::take(handlers).merge(handler);
        methods.push(route.method);
    }
    let mut router = Router::new().fallback(wrong_path);
    if !prefix.is_empty() && !paths.contains_key(prefix) {
        // The page's links are relative, so its address must end with a slash.
        router = router.route(prefix, get(Redirect::temporary(&format!("{prefix}/"))));
    }
    for (path, (handlers, methods)) in paths {
        let methods = methods.join(", ");
        let handlers = handlers.fallback(|uri| wrong_method(uri, methods));
        if !prefix.is_empty() {
            router = router.route(&format!("{prefix}{path}"), handlers.clone());
        }
        router = router.route(path, handlers);
    }
    for (name, value) in HEADERS {
        let (name, value) = (
            HeaderName::from_static(name),
            HeaderValue::from_static(value),
        );
        router = router.layer(SetResponseHeaderLayer::overriding(name, value));
    }
    router.with_state(console)
}

async fn wrong_method(uri: Uri, methods: String) -> Response {
    if uri.path().contains("//") {
        return no_such_route().into_response();
    }
    let message = format!("this path takes {methods}");
    let refusal = refusal(StatusCode::METHOD_NOT_ALLOWED, message, None);
    ([(header::ALLOW, methods)], refusal).into_response()
}

async fn wrong_path(uri: Uri) -> Error {
    let of_a_service = ["/api/v1/pools", "/api/v1/changes", "/api/v1/advice"];
    if !of_a_service.iter().any(|it| uri.path().starts_with(it)) {
        return no_such_route();
    }
    Error::NotFound("this is the fleet console; name an application, as with --app".into())
}

pub fn listing() -> impl Iterator<Item = String> {
    ROUTES.iter().map(|it| {
        let (need, parameters) = (it.need.name(), it.parameters.join(" "));
        let line = format!("{:7}{:48}{need:20}{parameters}", it.method, it.path);
        line.trim_end().into()
    })
}

async fn get_openapi() -> Response {
    Json(openapi_file()).into_response()
}

/// The file describes the API alone, so it leaves out the page and itself.
fn openapi_file() -> OpenApi {
    let is_api = |it: &&Route| it.path.starts_with("/api/") && !it.path.ends_with(".json");
    let routes = ROUTES.iter().filter(is_api);
    openapi::file(routes.map(|it| (it.policy(), it.describe)))
}
