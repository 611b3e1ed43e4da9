//! Who is let in.

use std::io::ErrorKind;

use livepool::Registry;

use crate::{BEARER, DOCUMENT, OPENAPI, Service, TOKEN};

const BODY: &str = r#"{"max_size": 9}"#;

/// Each route under `/api` or `/metrics` that reads, or each that changes.
pub fn routes(changes: bool) -> Vec<String> {
    let paths = OPENAPI["paths"].as_object().unwrap().iter();
    let operations =
        paths.flat_map(|(path, item)| item.as_object().unwrap().iter().map(move |it| (path, it)));
    let wanted = operations
        .filter(|(_, (method, it))| (*method != "get") == changes && it["security"][0].is_object());
    let routes = Vec::from_iter(wanted.map(|(path, (method, _))| {
        format!("{} {}", method.to_uppercase(), path.replace("{name}", "a"))
    }));
    assert!(routes.len() >= 3);
    routes
}

#[test]
fn each_change_needs_the_token() {
    let service = Service::start();
    service
        .registry
        .get("a")
        .unwrap()
        .update(|it| it.max_size = 5)
        .unwrap();
    for route in routes(true)
        .into_iter()
        .flat_map(|it| [format!("{it}?dry_run=true"), it])
    {
        let reply = service.send(&route, &[], BODY);
        reply.assert_refused(401, "Authorization: Bearer");
        assert!(reply.head.contains("www-authenticate: bearer"));
        for wrong in [
            "Bearer open-sesam",
            "Bearer open-sesame!",
            "Bearer ",
            "Basic open-sesame",
            "open-sesame",
        ] {
            let reply = service.send(&route, &[&format!("Authorization: {wrong}")], BODY);
            assert!(
                reply.status == 401 && !reply.body.contains("open-sesam"),
                "{route} {wrong}"
            );
        }
    }
    assert_eq!(service.sizes(), (2, 5));
    let access = |headers| service.send("GET /api/v1/status", headers, "").json()["access"].take();
    assert_eq!([access(&[]), access(&[BEARER])], ["needs_token", "change"]);
    assert!(!format!("{:?}", service.admin).contains(TOKEN));
}

#[test]
fn without_a_token_the_server_only_reads() {
    for token in ["", " \n"] {
        let service = Service::with(DOCUMENT, "127.0.0.1:0", token);
        for route in routes(true) {
            for headers in [&[][..], &["Authorization: Bearer "], &[BEARER]] {
                service
                    .send(&route, headers, BODY)
                    .assert_refused(403, "read-only");
            }
        }
        assert!(
            routes(false)
                .iter()
                .all(|it| service.send(it, &[], "").status == 200)
        );
        assert_eq!(
            (service.sizes(), &service.get("status")["access"]),
            ((2, 4), &"read_only".into())
        );
    }
}

#[test]
fn beyond_loopback_it_needs_a_token_to_start_and_to_read() {
    for (address, token, words) in [
        ("0.0.0.0:0", "", "set LIVEPOOL_TOKEN"),
        ("127.0.0.1:0", "口令", "visible ASCII"),
    ] {
        let error = Registry::new()
            .serve_with_token(address, token)
            .unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidInput && error.to_string().contains(words),
            "{error}"
        );
    }
    let (service, host) = (
        Service::with(DOCUMENT, "0.0.0.0:0", TOKEN),
        "Host: orders.example.com",
    );
    for route in routes(false) {
        let statuses = [&[host][..], &["Authorization: Bearer x"], &[host, BEARER]]
            .map(|it| service.send(&route, it, "").status);
        assert_eq!(statuses, [401, 401, 200], "{route}");
    }
    // The page has to load, to ask for the token.
    assert_eq!(service.send("GET /", &[host], "").status, 200);
    let from = |origin| {
        service
            .send("PATCH /api/v1/pools/a", &[host, BEARER, origin], BODY)
            .status
    };
    assert_eq!(
        [
            from("Origin: https://example.com"),
            from("Origin: https://orders.example.com")
        ],
        [403, 200]
    );
}

#[test]
fn another_sites_page_gets_nothing_even_with_the_token() {
    let service = Service::start();
    let foreign = [
        "Host: example.com",
        "Host: localhost.example.com",
        "Host: 127.0.0.1.example.com",
        "Host: example.com@localhost",
        "Host: localhost\r\nHost: example.com",
        "Host: ",
        "Origin: http://example.com",
        "Origin: http://localhost:81",
        "Origin: null",
    ];
    for route in [routes(true), routes(false), vec!["GET /".into()]].concat() {
        for header in foreign {
            let reply = service.send(&route, &[BEARER, header], BODY);
            assert!(
                reply.status == 403 && !reply.head.contains("access-control"),
                "{route} {header}"
            );
        }
    }
    let image = service.send("GET /metrics", &["Sec-Fetch-Site: cross-site"], "");
    assert_eq!((image.status, service.sizes()), (403, (2, 4)));
    for host in ["LOCALHOST:1234", "127.0.0.1", "[::1]:9898"] {
        let headers = [
            &format!("Host: {host}")[..],
            &format!("Origin: http://{host}"),
        ];
        assert_eq!(service.send("GET /", &headers, "").status, 200);
    }
}

#[test]
fn the_second_token_reads_and_changes_nothing() {
    let (mut service, reader) = (Service::start(), "Authorization: Bearer peek");
    for (address, token) in [
        ("0.0.0.0:0", TOKEN),
        ("0.0.0.0:0", ""),
        ("127.0.0.1:0", TOKEN),
    ] {
        service.admin = (service.registry.serve_with_tokens(address, token, "peek")).unwrap();
        for route in routes(false) {
            assert_eq!(service.send(&route, &[reader], "").status, 200, "{route}");
        }
        for route in routes(true) {
            let reply = service.send(&route, &[reader], BODY);
            reply.assert_refused(403, "read-only");
        }
        let status = service.send("GET /api/v1/status", &[reader], "").json();
        assert_eq!(status["access"], "read_only");
        let wrong = service.send("GET /metrics", &["Authorization: Bearer peep"], "");
        assert_eq!(wrong.status == 401, address == "0.0.0.0:0");
    }
    assert_eq!(service.sizes(), (2, 4));
    service.ask("PATCH /api/v1/pools/a", BODY);
    assert_eq!(service.sizes(), (2, 9));
    for (token, words) in [(TOKEN, "must differ"), ("口令", "visible ASCII")] {
        let error = (service
            .registry
            .serve_with_tokens("127.0.0.1:0", TOKEN, token))
        .unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}
