//! The table of routes. Requests are dispatched from it, and the OpenAPI file is written from it.

use std::sync::LazyLock;

use http::request::Parts;
use hyper::body::Bytes;
use livepool_messages::admin::{
    AdvisedPools, Alerts, Amended, Changes, Pool, Pools, Samples, Status, Workers,
};

use super::call::{Call, Service};
use super::guard::Need;
use super::openapi::{self, Content, Operation, Parameter, json};
use super::query::{Query, decode};
use super::reply::{Refusal, Reply};
use super::{advice, changes, page, reads};
use crate::task::attempt;

type Handler = fn(&Call<'_>) -> Result<Reply, Refusal>;

struct Route {
    operation: Operation,
    handler: Handler,
}

macro_rules! routes {
    ($($id:ident: $method:ident $path:literal $need:ident $query:tt => $handler:path, $reply:expr, $summary:literal;)*) => {
        &[$(Route {
            operation: Operation {
                id: stringify!($id),
                method: stringify!($method),
                path: $path,
                need: Need::$need,
                query: &$query,
                reply: $reply,
                summary: $summary,
            },
            handler: $handler,
        },)*]
    };
}

const ASSET: Parameter = (
    "asset",
    "string",
    "One of the page's files, in place of the page.",
);
const POOL: Parameter = ("pool", "string", "Only this pool's.");
const LAST: Parameter = ("last", "integer", "Only this many of the latest.");
const DRY_RUN: Parameter = (
    "dry_run",
    "boolean",
    "Say what would change, and change nothing.",
);
const VERSION: Parameter = (
    "version",
    "integer",
    "Refuse with 409 unless the pool is at this version.",
);
const INCARNATION: Parameter = (
    "incarnation",
    "integer",
    "Refuse with 409 unless the pool has this incarnation.",
);
const FOR: Parameter = (
    "for",
    "string",
    "A duration such as 30m, after which the override ends. With `same`, each key keeps its end.",
);

static ROUTES: &[Route] = routes! {
    page: GET "/" Nothing [ASSET] => page::index, Content::Text("text/html"),
        "The web page.";
    asset: GET "/assets/{name}" Nothing [] => page::asset, Content::Text("*/*"),
        "A script, style sheet or image of the page.";
    openapi: GET "/api/v1/openapi.json" Nothing [] => openapi_file, json::<serde_json::Map<String, serde_json::Value>>(),
        "This file.";
    metrics: GET "/metrics" Read [] => reads::metrics, Content::Text("text/plain"),
        "Prometheus's text.";
    status: GET "/api/v1/status" Read [] => reads::status, json::<Status>(),
        "The service, its source's health, and its warnings.";
    alerts: GET "/api/v1/alerts" Read [] => reads::alerts, json::<Alerts>(),
        "What is firing, the latest alerts, oldest first, and each channel.";
    changes: GET "/api/v1/changes" Read [POOL] => reads::changes, json::<Changes>(),
        "The latest changes, oldest first.";
    advice: GET "/api/v1/advice" Read [POOL] => advice::advice, json::<AdvisedPools>(),
        "What to set, and why.";
    pools: GET "/api/v1/pools" Read [] => reads::pools, json::<Pools>(),
        "Every pool, in order of name.";
    pool: GET "/api/v1/pools/{name}" Read [] => reads::pool, json::<Pool>(),
        "One pool.";
    samples: GET "/api/v1/pools/{name}/samples" Read [LAST] => reads::samples, json::<Samples>(),
        "The last five minutes, a sample a second, oldest first.";
    workers: GET "/api/v1/pools/{name}/workers" Read [] => reads::workers, json::<Workers>(),
        "Each worker and its task, the longest-running first.";
    set: PATCH "/api/v1/pools/{name}" Change [DRY_RUN, VERSION, INCARNATION, FOR] => changes::set, json::<Amended>(),
        "Override settings, all of them or none.";
    clear: DELETE "/api/v1/pools/{name}/overrides" Change [DRY_RUN, VERSION, INCARNATION] => changes::clear, json::<Amended>(),
        "Clear every override.";
    undo: POST "/api/v1/pools/{name}/undo" Change [DRY_RUN, VERSION, INCARNATION] => changes::undo, json::<Amended>(),
        "Take back the latest change that has not been undone.";
};

/// A request that has a route and has passed the guard.
pub(super) struct Admitted {
    handler: Handler,
    head: Parts,
    client: String,
    name: String,
    query: Query,
}

impl Admitted {
    /// Runs the handler, which may block.
    pub(super) fn answer(self, service: &Service, body: Bytes) -> Result<Reply, Refusal> {
        let call = Call {
            service,
            head: &self.head,
            client: self.client,
            name: self.name,
            query: self.query,
            body,
        };
        // A handler may panic, because a change runs the user's spawner and subscriber.
        let reply = attempt(|| (self.handler)(&call));
        reply.unwrap_or_else(|| Err(Refusal::new(500, "the request made the server panic")))
    }
}

/// Finds the route and checks the request against the guard, before the body is read.
pub(super) fn admit(service: &Service, head: Parts, client: String) -> Result<Admitted, Refusal> {
    service.guard.check_site(&head)?;
    let method = if head.method == "HEAD" {
        "GET"
    } else {
        head.method.as_str()
    };
    let at_path = ROUTES
        .iter()
        .filter_map(|it| Some((it, it.name_in(head.uri.path())?)));
    let Some((route, name)) = at_path
        .clone()
        .find(|(route, _)| route.operation.method == method)
    else {
        let methods = Vec::from_iter(at_path.map(|(route, _)| route.operation.method)).join(", ");
        return Err(match methods.is_empty() {
            true => Refusal::new(404, "no such route; /api/v1/openapi.json lists them"),
            false => Refusal::new(405, format!("this path takes {methods}")).allowing(methods),
        });
    };
    service.guard.check(&head, route.operation.need)?;
    let known = Vec::from_iter(route.operation.query.iter().map(|(name, ..)| *name));
    Ok(Admitted {
        handler: route.handler,
        name: decode(name)?,
        query: Query::of(&head, &known)?,
        head,
        client,
    })
}

impl Route {
    /// Returns the part of the path that stands for `{name}`, or `None` if the path is another route's.
    fn name_in<'a>(&self, path: &'a str) -> Option<&'a str> {
        let Some((before, after)) = self.operation.path.split_once("{name}") else {
            return (self.operation.path == path).then_some("");
        };
        let name = path.strip_prefix(before)?.strip_suffix(after)?;
        (!name.is_empty() && !name.contains('/')).then_some(name)
    }
}

fn openapi_file(_: &Call<'_>) -> Result<Reply, Refusal> {
    static FILE: LazyLock<String> =
        LazyLock::new(|| openapi::file(ROUTES.iter().map(|it| &it.operation)));
    Ok(Reply::new("application/json", FILE.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn just_the_routes_that_do_not_get_need_the_right_to_change() {
        for Route { operation: it, .. } in ROUTES {
            assert_eq!(it.method == "GET", it.need != Need::Change, "{}", it.id);
        }
    }
}
