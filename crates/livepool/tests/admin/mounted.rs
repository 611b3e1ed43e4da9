//! The page and the API inside a host's router.

use std::process::Command;
use std::thread;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::middleware::map_request;
use futures_lite::future::{block_on, poll_once};
use livepool::{Actor, Origin, Pool, Registry};
use tower::ServiceExt;

use crate::guards::routes;
use crate::support::*;
use crate::{DOCUMENT, File, Reply};

const ALICE: &str = "cookie: user=alice";
const BOB: &str = "cookie: user=bob";
const BODY: &str = r#"{"max_size": 9}"#;
const SET: &str = "PATCH /api/v1/pools/a";

struct Host {
    _file: File,
    registry: Registry,
    router: Router,
}

async fn sign_in(mut request: Request) -> Request {
    let actor = match request.headers().get("cookie").map(|it| it.as_bytes()) {
        Some(b"user=alice") => Actor::operator("alice"),
        Some(b"user=odd") => Actor::operator("a\n\u{1b}[2J"),
        Some(b"user=bob") => Actor::viewer("<b>bob"),
        _ => return request,
    };
    request.extensions_mut().insert(actor);
    request
}

impl Host {
    fn start() -> Self {
        let file = File::new(DOCUMENT);
        let registry = file.open();
        let router = Router::new().nest_service("/admin/pools", registry.admin_service());
        let router = router.layer(map_request(sign_in));
        Self {
            _file: file,
            registry,
            router,
        }
    }

    /// `request` is a method and a target under the mount. As in HTTP/2, the site is in the URI.
    async fn call(&self, request: &str, headers: &[&str], body: &str) -> Reply {
        let (method, target) = request.split_once(' ').unwrap();
        let mut request = Request::builder()
            .method(method)
            .uri(format!("https://shop.test/admin/pools{target}"));
        for (name, value) in headers.iter().map(|it| it.split_once(": ").unwrap()) {
            request = request.header(name, value);
        }
        let request = request.body(Body::from(body.to_owned())).unwrap();
        let (head, body) = self
            .router
            .clone()
            .oneshot(request)
            .await
            .unwrap()
            .into_parts();
        Reply {
            status: head.status.as_u16(),
            head: format!("{:?}", head.headers),
            body: String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap(),
        }
    }

    /// It needs no runtime.
    fn send(&self, request: &str, headers: &[&str], body: &str) -> Reply {
        block_on(self.call(request, headers, body))
    }
}

#[test]
fn without_an_actor_everything_is_refused() {
    let host = Host::start();
    let open = ["GET ", "GET /assets/app.js", "GET /nothing"].map(String::from);
    for route in [routes(true), routes(false), open.into()].concat() {
        let reply = host.send(&route, &["authorization: Bearer any"], BODY);
        reply.assert_refused(401, "nobody is signed in");
    }
    assert!(host.registry.history().is_empty());
}

#[test]
fn a_viewer_reads_everything_and_changes_nothing() {
    let host = Host::start();
    for route in routes(false) {
        assert_eq!(host.send(&route, &[BOB], "").status, 200, "{route}");
    }
    for route in routes(true) {
        let reply = host.send(&route, &[BOB], BODY);
        reply.assert_refused(403, "a viewer cannot");
    }
    assert!(host.registry.history().is_empty());
    for (user, access, actor) in [(BOB, "read_only", "<b>bob"), (ALICE, "change", "alice")] {
        let status = host.send("GET /api/v1/status", &[user], "").json();
        assert_eq!([&status["access"], &status["actor"]], [access, actor]);
    }
}

#[test]
fn the_history_and_subscribers_hear_who_made_a_change() {
    let (host, log) = (Host::start(), Log::new());
    let heard = log.clone();
    let _subscription = (host.registry).on_change(move |it| heard.add(it.origin.clone()));
    host.send(SET, &[ALICE], BODY);
    host.send(
        &format!("{SET}?for=1ms"),
        &["cookie: user=odd"],
        r#"{"max_size": 8}"#,
    );
    let by = |name: &str| Origin::Admin(name.into());
    becomes(
        vec![by("alice"), by("a\\n\\u{1b}[2J"), Origin::Expiry],
        || log.events(),
    );
    let changes = host.send("GET /api/v1/changes", &[BOB], "").json();
    assert_eq!(changes["changes"][0]["from"], "alice");
    let large = host.send(SET, &[ALICE], &" ".repeat(65 << 10));
    large.assert_refused(413, "64 KiB");
}

#[test]
fn another_sites_page_gets_nothing_even_with_the_cookie() {
    let host = Host::start();
    for route in [routes(true), routes(false)].concat() {
        for header in [
            "origin: https://other.test",
            "origin: https://blog.shop.test",
            "origin: https://shop.test:8443",
            "origin: null",
            "sec-fetch-site: cross-site",
            "sec-fetch-site: same-site",
        ] {
            let reply = host.send(&route, &[ALICE, header], BODY);
            reply.assert_refused(403, "another");
        }
    }
    assert!(host.registry.history().is_empty());
    let (own, same) = ("origin: https://shop.test", "sec-fetch-site: same-origin");
    for headers in [
        &[ALICE, own][..],
        &[ALICE, own, "host: shop.test"],
        &[ALICE, own, "host: behind-a-proxy", same],
    ] {
        assert_eq!(host.send(SET, headers, BODY).status, 200, "{headers:?}");
    }
    // A link from elsewhere, or the return from a sign-in there, opens the page.
    let page = host.send("GET /", &[ALICE, "sec-fetch-site: cross-site"], "");
    assert!(page.status == 200 && page.head.contains("frame-ancestors 'none'"));
}

#[test]
fn what_the_page_names_is_found_with_and_without_the_slash() {
    let host = Host::start();
    for page in ["GET ", "GET /"] {
        let html = host.send(page, &[BOB], "").body;
        let links = html
            .split(" href=\"")
            .skip(1)
            .chain(html.split(" src=\"").skip(1));
        let links = links.map(|it| it.split('"').next().unwrap());
        let files = Vec::from_iter(links.filter(|it| !it.starts_with('#')));
        assert!(files.len() >= 3);
        for file in files {
            let reply = host.send(&format!("{page}{file}"), &[BOB], "");
            assert!(file.starts_with('?') && reply.status == 200 && reply.body != html);
        }
    }
}

#[test]
fn a_change_that_runs_slow_user_code_holds_up_neither_the_caller_nor_reads() {
    let (host, gate, threads) = (Host::start(), Gate::default(), Log::new());
    let (held, seen) = (gate.clone(), threads.clone());
    let first = Counter::default();
    let pool = Pool::builder("slow").core_size(1).max_size(1);
    let pool = pool.spawner(move |worker| {
        if first.add() > 0 {
            seen.add(here());
            held.pass();
        }
        thread::Builder::new().spawn(|| worker.run()).map(drop)
    });
    let pool = host.registry.pool(pool).unwrap();
    let busy = occupy(&pool, 1);
    pool.execute(|| ()).unwrap();

    let grow = r#"{"core_size": 2, "max_size": 2}"#;
    let mut change = Box::pin(host.call("PATCH /api/v1/pools/slow", &[ALICE], grow));
    assert!(block_on(poll_once(&mut change)).is_none());
    gate.await_arrivals(1);
    assert_ne!(threads.events()[0], here());
    assert_eq!(host.send("GET /api/v1/pools", &[BOB], "").status, 200);
    gate.open();
    assert_eq!(block_on(change).status, 200);
    busy.open();
}

#[test]
#[ignore = "needs Chromium, and `npm ci`"]
fn the_page_works_under_a_path_for_an_operator_and_a_viewer() {
    let (host, runtime) = (Host::start(), tokio::runtime::Runtime::new().unwrap());
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"));
    let listener = listener.unwrap();
    let url = format!("http://{}/admin/pools", listener.local_addr().unwrap());
    runtime.spawn(axum::serve(listener, host.router).into_future());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/admin/mounted.js");
    let ran = Command::new("node").args([script, &url]).output().unwrap();
    assert!(
        ran.status.success(),
        "{}",
        String::from_utf8_lossy(&ran.stderr)
    );
    let history = Vec::from_iter(host.registry.history().iter().map(ToString::to_string));
    assert_eq!(
        history,
        ["\"a\": max_size 4 -> 16 (from the admin API, alice)"]
    );
}
