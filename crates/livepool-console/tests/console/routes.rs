//! Every route, with every kind of caller.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::json;

use crate::rig::*;
use crate::support::PATIENCE;

crate::on_each_database! {
    each_route_lets_in_those_that_the_table_names_and_nobody_else
    a_request_that_fits_no_route_says_what_is_wrong
}

/// Who is let in: `-` no token, `?` a wrong one, `I` the application's instance, `i` another's, `x`
/// the administrator of another, `V`iewer, `O`perator, `A`dministrator, `t` that administrator's
/// token for viewing, `G` an administrator of everything, and `R` the root token.
const TABLE: &str = "
    -?IixVOAtGR GET /
    -?IixVOAtGR GET /assets/{name}
    -?IixVOAtGR GET /healthz
    -?IixVOAtGR GET /api/v1/openapi.json
    -?IixVOAtGR GET /metrics
    -?IixVOAtGR POST /api/v1/session
    -?IixVOAtGR GET /api/v1/session/methods
    -?IixVOAtGR POST /api/v1/session/oidc/begin
    -?IixVOAtGR POST /api/v1/session/oidc/finish
    xVOAG PUT /api/v1/password
    xVOAG GET /api/v1/tokens
    xVOAG POST /api/v1/tokens
    xVOAG DELETE /api/v1/tokens/{name}
    xVOAtGR GET /api/v1/status
    xVOAtGR GET /api/v1/apps
    GR GET /api/v1/users
    GR PUT /api/v1/users/{name}
    GR DELETE /api/v1/users/{name}
    GR GET /api/v1/audit
    IOAGR GET /api/v1/apps/{app}/feed
    IOAGR POST /api/v1/apps/{app}/reports
    IOAGR POST /api/v1/apps/{app}/alerts
    IVOAtGR GET /api/v1/apps/{app}/config
    VOAtGR GET /api/v1/apps/{app}/status
    VOAtGR GET /api/v1/apps/{app}/pools
    VOAtGR GET /api/v1/apps/{app}/pools/{name}
    VOAtGR GET /api/v1/apps/{app}/pools/{name}/samples
    VOAtGR GET /api/v1/apps/{app}/pools/{name}/workers
    VOAtGR GET /api/v1/apps/{app}/instances
    VOAtGR GET /api/v1/apps/{app}/instances/{name}
    VOAtGR GET /api/v1/apps/{app}/changes
    VOAtGR GET /api/v1/apps/{app}/versions
    VOAtGR GET /api/v1/apps/{app}/versions/{name}
    OAGR PUT /api/v1/apps/{app}/config
    OAGR PATCH /api/v1/apps/{app}/pools/{name}
    OAGR DELETE /api/v1/apps/{app}/instances/{name}/override
    OAGR POST /api/v1/apps/{app}/versions/{name}/restore
    OAGR POST /api/v1/apps/{app}/versions/{name}/restage
    OAGR POST /api/v1/apps/{app}/versions/{name}/continue
    OAGR POST /api/v1/apps/{app}/versions/{name}/approve
    OAGR POST /api/v1/apps/{app}/versions/{name}/reject
    OAGR POST /api/v1/apps/{app}/versions/{name}/promote
    OAGR POST /api/v1/apps/{app}/versions/{name}/abort
    AGR PUT /api/v1/apps/{app}
    AGR DELETE /api/v1/apps/{app}
    AGR GET /api/v1/apps/{app}/grants
    AGR PUT /api/v1/apps/{app}/grants/{name}
    AGR GET /api/v1/apps/{app}/tokens
    AGR POST /api/v1/apps/{app}/tokens
    AGR DELETE /api/v1/apps/{app}/tokens/{name}
    AGR GET /api/v1/apps/{app}/audit
    xVOAG DELETE /api/v1/session";

fn table() -> impl Iterator<Item = [&'static str; 3]> {
    let row = |line: &'static str| Vec::from_iter(line.split_whitespace()).try_into().unwrap();
    TABLE.trim().lines().map(row)
}

#[test]
fn the_table_and_the_recorded_surface_have_every_route() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_livepool-console"));
    let listing = String::from_utf8(command.arg("routes").output().unwrap().stdout).unwrap();
    expect_test::expect_file!["../../../../surface/console-routes.txt"].assert_eq(&listing);
    let routes = listing
        .lines()
        .map(|it| Vec::from_iter(it.split_whitespace().take(2)));
    let tested = table().map(|row| row[1..].to_vec());
    assert_eq!(BTreeSet::from_iter(routes), BTreeSet::from_iter(tested));
}

fn each_route_lets_in_those_that_the_table_names_and_nobody_else(database: &Database) {
    let console = Replica::start(database);
    console.put("", document(4));
    console.ok("PUT", "apps/other", "{}");
    // With an instance that reports, the application cannot be removed.
    Actor(&console, "one").report(tasks(1, 0));
    let (administrator, outsider) = (
        console.add_user("a", "administrator"),
        console.add_user("x", "viewer"),
    );
    console.ok("PUT", "apps/shop/grants/x", json!({"role": null}));
    console.ok(
        "PUT",
        "apps/other/grants/x",
        json!({"role": "administrator"}),
    );
    let callers = [
        ('-', console.with("")),
        ('?', console.with("lp_0123")),
        ('I', console.for_instances()),
        (
            'i',
            console.obtain("apps/other/tokens", json!({"name": "n"})),
        ),
        ('x', outsider),
        ('V', console.add_user("v", "viewer")),
        ('O', console.add_user("o", "operator")),
        (
            't',
            administrator.obtain("tokens", json!({"name": "n", "role": "viewer"})),
        ),
        ('A', administrator),
        (
            'G',
            console.obtain("session", json!({"user": "first", "password": PASSWORD})),
        ),
        ('R', Client::clone(&console)),
    ];
    for [allowed, method, path] in table() {
        // The name and the body are such that a call which is let in changes nothing.
        let path = path.replace("{app}", "shop").replace("{name}", "0");
        let body = if method == "GET" { "" } else { "[" };
        for (letter, caller) in &callers {
            let (status, reply) = caller.text(method, &path, body);
            let is_expected = match (allowed.contains(*letter), letter) {
                (true, _) => {
                    ![401, 403, 405].contains(&status)
                        && status < 500
                        && !reply.contains("no such route")
                }
                (false, '-' | '?') => status == 401,
                (false, _) => status == 403,
            };
            assert!(is_expected, "{letter} {method} {path}: {status} {reply}");
        }
    }
}

fn a_request_that_fits_no_route_says_what_is_wrong(database: &Database) {
    let console = Replica::start(database);
    console.put("", document(4));
    for (request, expected) in [
        ("GET pools", (404, "name an application")),
        ("GET apps/shop/nothing", (404, "no such route")),
        ("POST apps//audit", (404, "no such route")),
        ("GET apps//audit", (404, "no such route")),
        ("GET apps/%FF/config", (400, "not UTF-8")),
        ("PUT apps/shop/config?reason=%FF", (400, "not UTF-8")),
        ("GET audit?before=1&before=2", (400, "repeated")),
        ("POST apps/shop/config", (405, "GET, PUT")),
        ("PUT apps/shop/config?colour=red", (400, "colour")),
        ("GET apps/absent/config", (404, "no application")),
        ("GET apps/a%00b/config", (422, "cannot name an application")),
        ("GET apps/shop/instances/a%00b", (422, "one line")),
        ("GET apps/shop/pools/a%00b", (404, "no pool")),
        ("DELETE users/a%00b", (422, "cannot name a user")),
        ("GET apps/shop/versions/one", (404, "no such version")),
    ] {
        console.refused(request, "", expected);
    }
    console.refused(
        "PUT apps/shop",
        " ".repeat(65 << 10),
        (413, "limit of 64 KiB"),
    );
    console.refused(
        "PUT apps/shop/config",
        " ".repeat((4 << 20) + 1),
        (413, "limit of 4 MiB"),
    );
}

#[test]
fn the_openapi_file_has_every_route_of_the_api() {
    let database = Database::sqlite();
    let api = Replica::start(&database).with("").get("openapi.json");
    let mut described = BTreeSet::new();
    for (path, methods) in api["paths"].as_object().unwrap() {
        for (method, route) in methods.as_object().unwrap() {
            let is_open = route["security"] == json!([]);
            described.insert((method.to_uppercase(), path.as_str(), is_open));
        }
    }
    let rows = table().filter(|[.., path]| path.starts_with("/api/") && !path.ends_with(".json"));
    let expected = rows.map(|[who, method, path]| (method.into(), path, who.contains('-')));
    assert_eq!(described, BTreeSet::from_iter(expected));

    let body = &api["paths"]["/api/v1/users/{name}"]["put"]["requestBody"]["content"];
    let fits = |user| jsonschema::is_valid(&body["application/json"]["schema"], &user);
    assert!(fits(json!({"role": null})) && !fits(json!({"role": "king"})));
}

#[test]
fn a_refusal_does_not_wait_for_the_body_and_every_reply_has_the_safety_headers() {
    let database = Database::sqlite();
    let console = Replica::start(&database);
    for (request, token, length, status, header) in [
        (
            "PUT /api/v1/apps/a",
            "wrong",
            9,
            401,
            "www-authenticate: Bearer",
        ),
        (
            "PUT /api/v1/apps/a?b",
            ROOT,
            9,
            400,
            "content-type: application/json",
        ),
        (
            "PUT /api/v1/apps/a",
            ROOT,
            1 << 20,
            413,
            "content-type: application/json",
        ),
        ("POST /api/v1/apps/a", ROOT, 9, 405, "allow: PUT, DELETE"),
        (
            "POST /nothing",
            ROOT,
            9,
            404,
            "content-type: application/json",
        ),
        (
            "HEAD /assets/dom.js",
            "",
            0,
            200,
            "content-type: text/javascript; charset=utf-8",
        ),
    ] {
        let (mut stream, mut reply) = (TcpStream::connect(console.host()).unwrap(), String::new());
        let headers = format!("Authorization: Bearer {token}\r\nContent-Length: {length}");
        write!(
            stream,
            "{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nExpect: 100-continue\r\n\r\n"
        )
        .unwrap();
        // A server that began to read the body would answer 100 first.
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with(&format!("HTTP/1.1 {status} ")), "{reply}");
        for expected in [
            header,
            "content-security-policy: default-src 'none';",
            "x-content-type-options: nosniff",
            "referrer-policy: no-referrer",
            "cache-control: no-store",
            "cross-origin-resource-policy: same-origin",
        ] {
            assert!(reply.contains(expected), "{request}: {reply}");
        }
    }
}
