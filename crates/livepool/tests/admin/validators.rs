//! The code's own rule, against an operator.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use livepool::Pool;
use serde_json::{Value, json};

use crate::support::*;
use crate::{BEARER, Service};

const PATCH: &str = "PATCH /api/v1/pools/a";

/// A service whose pool `a` refuses the maximum size that the test chooses.
fn refusing(size: usize) -> (Service, Arc<AtomicUsize>) {
    let (service, refused) = (Service::start(), Arc::new(AtomicUsize::new(size)));
    let chosen = Arc::clone(&refused);
    let pool = Pool::builder("a").validate(move |it| match chosen.load(SeqCst) {
        size if size == it.max_size => Err(format!("anything but {size}")),
        _ => Ok(()),
    });
    service.registry.pool(pool).unwrap();
    (service, refused)
}

#[test]
fn an_override_a_dry_run_a_clearing_and_an_undo_are_refused() {
    let (service, refused) = refusing(500);
    let body = r#"{"max_size": 500, "rejection": "discard"}"#;
    for query in ["?dry_run=true", "", "?for=1h"] {
        let reply = service.send(&format!("{PATCH}{query}"), &[BEARER], body);
        let error = json!({"message": "anything but 500", "key": null});
        assert_eq!((reply.status, &reply.json()["error"]), (422, &error));
    }
    assert_eq!(service.get("pools/a")["settings"]["rejection"], "abort");

    service.ask(PATCH, r#"{"max_size": 6}"#);
    refused.store(4, SeqCst);
    for request in [
        "POST /api/v1/pools/a/undo",
        "DELETE /api/v1/pools/a/overrides",
    ] {
        (service.send(request, &[BEARER], "")).assert_refused(422, "anything but 4");
    }
    assert_eq!(service.sizes(), (2, 6));
}

#[test]
fn an_override_whose_end_would_break_the_rule_stays() {
    let (service, _) = refusing(500);
    let pool = Pool::builder("b").core_size(1).max_size(4);
    let pool = pool.validate(|it| match (it.core_size, it.max_size) {
        (2, 4) => Err("too tight".into()),
        _ => Ok(()),
    });
    let pool = service.registry.pool(pool).unwrap();
    let patch = |query, body| service.ask(&format!("PATCH /api/v1/pools/b{query}"), body);
    patch("", r#"{"core_size": 2, "max_size": 8}"#);
    patch("?for=1ms", r#"{"max_size": 8, "keep_alive": "1s"}"#);
    becomes(json!({}), || service.get("pools/b")["expires"].take());
    let settings = pool.settings();
    assert_eq!((settings.max_size, settings.keep_alive.as_secs()), (8, 9));
    let warnings = || service.get("pools/b")["warnings"].to_string();
    assert!(warnings().contains("its end was refused: too tight"));

    patch("", r#"{"core_size": 1}"#);
    assert_eq!(warnings(), "[]");
    patch("?for=1ms", r#"{"max_size": 8}"#);
    becomes(4, || pool.settings().max_size);
}

#[test]
fn a_slow_rule_holds_up_no_read_and_no_other_pool() {
    let (service, gate) = (Service::start(), Gate::default());
    let held = gate.clone();
    let pool = Pool::builder("a").validate(move |it| {
        if it.max_size == 8 {
            held.pass();
        }
        Ok(())
    });
    service.registry.pool(pool).unwrap();
    service.registry.pool(Pool::builder("b")).unwrap();
    thread::scope(|threads| {
        let slow = threads.spawn(|| service.ask(PATCH, r#"{"max_size": 8}"#));
        gate.await_arrivals(1);
        assert_eq!(service.get("pools/a")["settings"]["max_size"], 4);
        service.ask("PATCH /api/v1/pools/b", r#"{"keep_alive": "1s"}"#);
        gate.open();
        let reply: Value = slow.join().unwrap();
        assert_eq!(reply["settings"]["max_size"], 8);
    });
}
