//! The outbox.

use std::sync::mpsc::{self, RecvTimeoutError};

use futures_lite::future::block_on;
use livepool::AlertRule::{Panicked, Rejected};
use livepool::AlertStatus::{Firing, Resolved};
use livepool::{Alert, DeliveryError, Registry};

use crate::support::*;
use crate::{Inbox, OFTEN, SELDOM, closed_pool, open, reject, status};

fn add_stuck_channel(registry: &Registry) -> Gate {
    let gate = Gate::default();
    let held = gate.clone();
    registry.alerts().add_channel("stuck", move |_: &[Alert]| {
        held.pass();
        Ok(())
    });
    gate
}

#[test]
fn a_stuck_channel_holds_up_nothing_and_its_outbox_is_bounded() {
    let (_file, registry) =
        open("[alerts]\ncheck_every = '300ms'\nrules.rejected.resolve_after = '1h'");
    let (gate, inbox) = (add_stuck_channel(&registry), Inbox::of(&registry, "inbox"));
    reject(&closed_pool(&registry, "first"), 1);
    gate.await_arrivals(1);
    inbox.next();
    // In two halves, so that the working channel never has more than fits.
    for half in ["a", "b"] {
        (0..2100).for_each(|n| reject(&closed_pool(&registry, &format!("{half}{n}")), 1));
        (0..2100).for_each(|_| drop(inbox.expect(Firing, Rejected)));
    }
    eventually(|| status(&registry, "stuck").dropped == 4200 - 4096);
    assert_eq!(status(&registry, "stuck").queued, 4097);
    gate.open();
    becomes((4097, 0), || {
        let status = status(&registry, "stuck");
        (status.sent, status.queued)
    });
}

#[test]
fn only_what_can_succeed_is_tried_again_and_a_panic_costs_one_message() {
    let (_file, registry) = open(OFTEN);
    let (calls, seen) = (Counter::default(), Log::new());
    let log = seen.clone();
    registry
        .alerts()
        .add_channel("own", move |alerts: &[Alert]| {
            log.add((alerts[0].pool.clone().unwrap(), alerts.len()));
            match calls.add() {
                0 => Err(DeliveryError::permanent("no\nsuch room")),
                1 => panic_quietly(),
                2 => Err(DeliveryError::temporary("busy")),
                _ => Ok(()),
            }
        });
    for (pool, expected) in [
        ("a", (0, 1, 0, Some("no\\nsuch room"))),
        ("b", (0, 2, 0, Some("the channel panicked"))),
        ("c", (1, 2, 1, None)),
    ] {
        closed_pool(&registry, pool)
            .update(|it| it.max_size += 1)
            .unwrap();
        becomes(
            (
                expected.0,
                expected.1,
                expected.2,
                expected.3.map(String::from),
            ),
            || {
                let status = status(&registry, "own");
                (
                    status.sent,
                    status.failed,
                    status.retries,
                    status.last_error,
                )
            },
        );
    }
    assert_eq!(
        seen.events(),
        ["a", "b", "c", "c"].map(|pool| (pool.to_owned(), 1))
    );
}

#[test]
fn a_shutdown_sends_what_no_check_had_seen_and_what_happens_while_it_drains() {
    let (_file, registry) = open(SELDOM);
    let inbox = Inbox::of(&registry, "inbox");
    let pool = registry.pool(sized(1, 1, 1)).unwrap();
    let gate = occupy(&pool, 1);
    pool.execute(|| panic_quietly()).unwrap();
    reject(&pool, 2);
    let shutdown = registry.shutdown_async(PATIENCE);
    assert_eq!(inbox.expect(Firing, Rejected).value, 2.0);
    reject(&pool, 5);
    gate.open();
    assert!(block_on(shutdown).is_empty());
    assert_eq!(
        Vec::from_iter(inbox.0.try_iter().map(|it| it.rule)),
        [Panicked]
    );
}

#[test]
fn a_stuck_channel_does_not_hold_a_shutdown_past_its_deadline() {
    let (_file, registry) = open(SELDOM);
    let gate = add_stuck_channel(&registry);
    reject(&closed_pool(&registry, "a"), 1);
    assert!(registry.shutdown(BRIEF).is_empty());
    assert_eq!(status(&registry, "stuck").queued, 1);
    gate.open();
}

#[test]
fn a_channel_that_is_turned_off_gives_up_its_backlog() {
    let (file, registry) = open(OFTEN);
    let (gate, (sender, calls)) = (Gate::default(), mpsc::channel());
    let held = gate.clone();
    registry.alerts().add_channel("stuck", move |_: &[Alert]| {
        sender.send(()).unwrap();
        held.pass();
        Ok(())
    });
    reject(&closed_pool(&registry, "a"), 1);
    gate.await_arrivals(1);
    closed_pool(&registry, "b")
        .update(|it| it.max_size += 1)
        .unwrap();
    becomes(3, || status(&registry, "stuck").queued);
    file.publish(
        &registry,
        &format!("{OFTEN}channels.stuck = {{ kind = 'custom', enabled = false }}"),
    );
    assert!(registry.alerts().channels().is_empty());
    gate.open();
    drop(registry);
    assert_eq!(calls.iter().count(), 1);
}

#[test]
fn a_channel_may_use_the_registry_and_is_dropped_with_it() {
    let (file, registry) = open(OFTEN);
    let inbox = Inbox::of(&registry, "inbox");
    let (sender, scrapes) = mpsc::channel();
    let inner = registry.clone();
    #[cfg(feature = "prometheus")]
    let (read, expected) = (
        Registry::prometheus_text,
        "livepool_queued_alerts{channel=\"curious\"}",
    );
    #[cfg(not(feature = "prometheus"))]
    let (read, expected) = (|it: &Registry| format!("{:?}", it.alerts()), "curious");
    registry
        .alerts()
        .add_channel("curious", move |_: &[Alert]| {
            let _ = sender.send(read(&inner));
            Ok(())
        });
    reject(&closed_pool(&registry, "a"), 1);
    assert!(scrapes.recv_timeout(PATIENCE).unwrap().contains(expected));
    inbox.expect(Firing, Rejected);
    inbox.expect(Resolved, Rejected);

    // Replacing it lets go of its clone of the registry.
    registry
        .alerts()
        .add_channel("curious", |_: &[Alert]| Ok(()));
    drop((registry, file));
    assert_eq!(
        inbox.0.recv_timeout(PATIENCE).unwrap_err(),
        RecvTimeoutError::Disconnected
    );
}
