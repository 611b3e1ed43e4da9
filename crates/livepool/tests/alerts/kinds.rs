//! Alerts about limits and external pools.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use livepool::AlertStatus::{Firing, Resolved};
use livepool::{External, Usage};

use super::*;

#[test]
fn a_limits_alert_speaks_of_permits_and_names_their_holder() {
    let limit = "[limits.pay]\nmax_size = 2\n[limits.pay.alerts.busy]\nfor = '0s'";
    let (_file, registry) = open(&format!("{OFTEN}{limit}"));
    let (inbox, pay) = (
        Inbox::of(&registry, "test"),
        registry.get_limit("pay").unwrap(),
    );
    let permit = pay.task().name("refund").weight(2).try_acquire();

    let text = inbox.expect(Firing, AlertRule::Busy).to_string();
    assert_has(
        &text,
        &["limit \"pay\"", "2 permits", "\"refund\"", "kinds.rs"],
    );
    assert!(!text.contains("thread"), "{text}");
    assert!(pay.try_acquire().is_none());
    inbox.expect(Firing, AlertRule::Rejected);
    inbox.expect(Resolved, AlertRule::Rejected);
    drop(permit);
    inbox.expect(Resolved, AlertRule::Busy);
}

#[test]
fn an_external_pool_whose_figures_become_unknown_has_not_recovered() {
    const BROKEN: usize = usize::MAX;
    let (_file, registry) = open(&format!("{OFTEN}[external.db.alerts.busy]\nfor = '0s'"));
    let (inbox, calls) = (Inbox::of(&registry, "test"), Counter::default());
    let in_use = Arc::new(AtomicUsize::new(4));
    let (read, counted) = (Arc::clone(&in_use), calls.clone());
    let db = External::new(move || match (counted.add(), read.load(SeqCst)) {
        (_, BROKEN) => panic_quietly(),
        (_, in_use) => Usage::new(4, in_use),
    });
    registry.attach("db", db).unwrap();
    let json = inbox.expect(Firing, AlertRule::Busy).to_json();
    assert_has(&json, &[r#""in_use":4"#, r#""queued":null"#]);

    // Four readings span many more checks than a recovery takes.
    in_use.store(BROKEN, SeqCst);
    let before = calls.get();
    eventually(|| calls.get() > before + 4);
    assert_eq!(registry.alerts().firing().len(), 1);
    in_use.store(0, SeqCst);
    inbox.expect(Resolved, AlertRule::Busy);
}

#[test]
fn a_limit_in_bytes_alerts_in_bytes() {
    let limit = "[limits.memory]\nmax_size = '64MiB'\nalerts.busy.for = '0s'";
    let (_file, registry) = open(&format!("{OFTEN}{limit}"));
    let (inbox, memory) = (
        Inbox::of(&registry, "test"),
        registry.get_limit("memory").unwrap(),
    );
    let _permit = memory.task().weight(64_414_560).try_acquire();
    assert_has(
        &inbox.expect(Firing, AlertRule::Busy).to_string(),
        &[
            "Use of its 64MiB",
            "61.4MiB of 64MiB in use",
            "max_size 64MiB",
        ],
    );
}

#[test]
fn a_limit_whose_calls_fail_alerts_and_recovers() {
    let limit = "[limits.db.alerts.failing]\nabove = '50%'";
    let (_file, registry) = open(&format!("{OFTEN}{limit}"));
    let (inbox, db) = (
        Inbox::of(&registry, "test"),
        registry.get_limit("db").unwrap(),
    );
    (0..500).for_each(|_| db.try_acquire().unwrap().fail());
    let alert = inbox.expect(Firing, AlertRule::Failing);
    assert_has(
        &alert.to_string(),
        &[
            "failing: limit \"db\"",
            "tasks failed in the last",
            "above 50%",
        ],
    );
    assert_has(&alert.to_json(), &[r#""rule":"failing""#]);
    (0..500).for_each(|_| drop(db.try_acquire()));
    inbox.expect(Resolved, AlertRule::Failing);
}
