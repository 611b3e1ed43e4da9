//! The generic webhook, and what every channel over HTTP shares.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::authority::Authority;
use crate::bots::{TOKEN, hmac, is_recent};
use crate::process::Ports;
use crate::support::*;
use crate::web::Response::{self, Whole, WithHeader};
use crate::web::{Request, Server};
use crate::{OFTEN, SELDOM, closed_pool, open, reject, status, try_channel};

/// Answers each request by its number, and logs it with the time.
fn receiver(answer: fn(usize) -> Response) -> (Server, Log<(Request, Instant)>) {
    let (requests, calls) = (Log::new(), Counter::default());
    let log = requests.clone();
    let server = Server::start(0, None, move |request| {
        log.add((request.clone(), Instant::now()));
        answer(calls.add())
    });
    (server, requests)
}

fn accept(_: usize) -> Response {
    Whole(204, String::new())
}

fn keys(port: u16) -> String {
    format!("kind = 'webhook'\nurl = 'http://127.0.0.1:{port}/hook?key={TOKEN}'\n")
}

fn channel(port: u16) -> String {
    format!("[alerts.channels.ops]\n{}", keys(port))
}

#[test]
fn each_alert_is_one_signed_request() {
    let (server, requests) = receiver(accept);
    let secret = "secret = 'whsec_bGl2ZXBvb2wtZXhhbXBsZS1rZXktMDAwMQ=='";
    let (_file, registry) = open(&format!("{OFTEN}{}{secret}", channel(server.port)));
    reject(&closed_pool(&registry, "a\r\nX-Evil: 1"), 1);
    becomes(2, || requests.events().len());
    for ((request, _), status) in requests.events().iter().zip(["firing", "resolved"]) {
        let [id, time] = ["webhook-id", "webhook-timestamp"].map(|it| request.header(it).unwrap());
        let signature = hmac(
            b"livepool-example-key-0001",
            &format!("{id}.{time}.{}", request.body),
        );
        assert_eq!(
            request.header("webhook-signature").unwrap(),
            format!("v1,{signature}")
        );
        assert!(is_recent(time.parse().unwrap()) && request.header("X-Evil").is_none());
        let body: Value = serde_json::from_str(&request.body).unwrap();
        let fields = ["pool", "rule", "status", "service", "instance"].map(|it| body[it].clone());
        assert_eq!(
            json!(fields),
            json!(["a\r\nX-Evil: 1", "rejected", status, "orders", "web-1"])
        );
        assert_eq!(body["settings"]["queue_capacity"], 1024);
    }
}

#[test]
fn a_retry_waits_as_long_as_it_is_asked_to_and_keeps_its_id() {
    let (server, requests) = receiver(|call| match call {
        0 => WithHeader(429, "Retry-After: 1", String::new()),
        _ => accept(call),
    });
    let (_file, registry) = open(&format!("{SELDOM}{}", channel(server.port)));
    reject(&closed_pool(&registry, "a"), 1);
    assert!(registry.shutdown(PATIENCE).is_empty());
    let [(first, refused), (second, retried)] = &requests.events()[..] else {
        panic!("not two requests")
    };
    assert!(*retried - *refused >= Duration::from_secs(1));
    assert_eq!(
        first.header("webhook-id").unwrap(),
        second.header("webhook-id").unwrap()
    );
}

#[test]
fn an_endpoint_that_is_gone_gets_nothing_until_the_channel_changes() {
    let (server, requests) =
        receiver(|call| Whole(if call == 0 { 410 } else { 200 }, String::new()));
    let (file, registry) = open(&format!("{OFTEN}{}", channel(server.port)));
    let pool = closed_pool(&registry, "a");
    reject(&pool, 1);
    becomes(2, || status(&registry, "ops").failed);
    assert_eq!(requests.events().len(), 1);
    file.publish(
        &registry,
        &format!("{OFTEN}{}timeout = '30s'", channel(server.port)),
    );
    pool.update(|it| it.max_size += 1).unwrap();
    becomes(1, || status(&registry, "ops").sent);
}

#[test]
fn what_waits_for_a_dead_address_goes_to_the_mended_one_and_its_token_never_shows() {
    let (dead, (server, requests)) = (Ports::claim(), receiver(accept));
    let (file, registry) = open(&format!("{OFTEN}{}", channel(dead.first)));
    reject(&closed_pool(&registry, "a"), 1);
    eventually(|| status(&registry, "ops").last_error.is_some());
    let (alerts, document) = (registry.alerts(), livepool::Document::load(&file.path));
    let shown = format!("{registry:?} {alerts:?} {:?} {document:?}", alerts.recent());
    #[cfg(feature = "prometheus")]
    let shown = shown + &registry.prometheus_text();
    assert!(
        shown.contains("cannot reach the server") && !shown.contains(TOKEN),
        "{shown}"
    );

    file.publish(&registry, &format!("{OFTEN}{}", channel(server.port)));
    becomes(2, || status(&registry, "ops").sent);
    assert!(requests.events()[0].0.body.contains("\"firing\""));
}

#[test]
fn a_server_that_never_answers_times_out() {
    let gate = Gate::default();
    let held = gate.clone();
    let server = Server::start(0, None, move |_| {
        held.pass();
        accept(0)
    });
    let error = try_channel(&(keys(server.port) + "timeout = '50ms'")).unwrap_err();
    assert!(
        error.is_temporary() && error.to_string().contains("in time"),
        "{error}"
    );
    gate.open();
}

#[test]
fn tls_is_verified_and_a_bad_certificate_is_not_retried() {
    let (authority, file) = (Authority::new(), tempfile::NamedTempFile::new().unwrap());
    let server = Server::start(0, Some(authority.server("127.0.0.1", false)), |_| accept(0));
    let keys = format!(
        "{}ca = '{}'",
        keys(server.port).replace("http:", "https:"),
        file.path().display()
    );
    std::fs::write(&file, authority.0.pem()).unwrap();
    assert_eq!(try_channel(&keys).unwrap(), "HTTP 204");
    std::fs::write(&file, Authority::new().0.pem()).unwrap();
    let error = try_channel(&keys).unwrap_err();
    assert!(
        !error.is_temporary() && error.to_string().contains("certificate"),
        "{error}"
    );
}

#[test]
fn a_proxy_gets_a_plain_request_whole_and_is_asked_for_a_tunnel_only_for_tls() {
    let answer = |call| Whole(if call == 0 { 200 } else { 403 }, "no entry".into());
    let ((proxy, requests), far) = (receiver(answer), Ports::claim().first);
    let keys = format!(
        "{}proxy = 'http://ada:pw@127.0.0.1:{}'",
        keys(far),
        proxy.port
    );
    assert_eq!(try_channel(&keys).unwrap(), "HTTP 200");
    assert_eq!(
        try_channel(&keys).unwrap_err().to_string(),
        "HTTP 403: no entry"
    );
    try_channel(&keys.replacen("http:", "https:", 1)).unwrap_err();

    let [(plain, _), _, (tunnel, _)] = &requests.events()[..] else {
        panic!("not three requests")
    };
    assert_eq!(
        plain.target,
        format!("http://127.0.0.1:{far}/hook?key={TOKEN}")
    );
    assert_eq!(plain.header("Proxy-Authorization"), Some("Basic YWRhOnB3"));
    assert!(plain.body.contains("\"test\""));
    assert_eq!(tunnel.target, format!("127.0.0.1:{far}"));
}
