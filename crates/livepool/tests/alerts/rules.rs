//! Each rule, on a real pool.

use livepool::AlertRule::*;
use livepool::AlertStatus::{Firing, Resolved};
use livepool::{Origin, Rejection};

use crate::support::*;
use crate::{Inbox, OFTEN, SELDOM, assert_has, closed_pool, open, reject};

#[test]
fn a_stuck_pool_is_told_with_its_tasks_and_settings_and_then_its_recovery() {
    let (_file, registry) = open(&format!("{OFTEN}rules.stalled.for = '20ms'"));
    let (inbox, gate) = (Inbox::of(&registry, "inbox"), Gate::default());
    let pool = sized(2, 2, 10).build().unwrap();
    let invoice = pool.task().name("invoice").key(1);
    let (line, _) = (line!(), invoice.execute(gate.task()));
    gate.await_arrivals(1);
    // It waits for its key, while a thread is to spare.
    pool.task().key(1).execute(|| ()).unwrap();
    registry.register(pool).unwrap();

    let alert = inbox.expect(Firing, Stalled);
    #[rustfmt::skip]
    assert_has(&alert.to_string(), &[
        "[FIRING] stalled: pool \"test\"\nWork is queued, and no task has ended for ",
        "(threshold 20ms).\nNow: 1 of ", ", 1 queued",
        "\nSettings: core_size 2, max_size 2, keep_alive 3600s, queue_capacity 10, rejection abort",
        &format!(": \"invoice\" from {}:{line}:", file!()),
        "\nlivepool in \"orders\" on \"web-1\", 20",
    ]);
    assert_eq!(registry.alerts().firing()[0].rule, Stalled);
    gate.open();
    inbox.expect(Resolved, Stalled);
    assert!(registry.alerts().firing().is_empty());
    assert_eq!(registry.alerts().recent().len(), 2);
}

#[test]
fn a_delayed_task_is_no_stall_even_beside_a_long_one() {
    let rules = "rules.stalled.for = '0s'\nrules.busy = { above = '40%', for = '100ms' }";
    let (_file, registry) = open(&format!("{OFTEN}{rules}"));
    let (inbox, pool) = (
        Inbox::of(&registry, "inbox"),
        sized(2, 2, 10).build().unwrap(),
    );
    let gate = occupy(&pool, 1);
    pool.task().after(HOUR).execute(|| ()).unwrap();
    registry.register(pool).unwrap();
    assert_has(
        &inbox.expect(Firing, Busy).summary,
        &["Use of its 2 threads is ", "above 40% for "],
    );
    gate.open();
    inbox.expect(Resolved, Busy);
}

#[test]
fn a_message_shows_the_moment_that_raised_it() {
    let (_file, registry) = open(&format!("{OFTEN}rules.queue_full.for = '0s'"));
    let inbox = Inbox::of(&registry, "inbox");
    let pool = registry.pool(sized(1, 1, 10)).unwrap();
    let gate = occupy(&pool, 1);
    (0..9).for_each(|_| pool.execute(|| ()).unwrap());
    eventually(|| !registry.alerts().firing().is_empty());
    gate.open();
    finish(&pool);

    let alert = inbox.expect(Firing, QueueFull);
    assert_eq!((alert.value, alert.threshold), (90.0, 80.0));
    assert_has(
        &alert.to_string(),
        &["The queue is 90% full (9 of 10), above 80%.", ", 9 queued"],
    );
    assert!(inbox.expect(Resolved, QueueFull).value <= 80.0);
}

#[test]
fn submitters_that_wait_for_room_are_told_beside_a_queue_and_a_hand_off() {
    #[rustfmt::skip]
    let cases = [
        (2, "The queue is 100% full (2 of 2), above 80%.", "Work is queued, "),
        (0, "The hand-off has been full.", "Work is waiting, "),
    ];
    for (capacity, full, stalled) in cases {
        let rules = "rules.queue_full.for = '0s'\nrules.stalled.for = '20ms'";
        let (_file, registry) = open(&format!("{OFTEN}{rules}"));
        let inbox = Inbox::of(&registry, "inbox");
        let pool = sized(1, 1, capacity).rejection(Rejection::Block);
        let pool = pool.build().unwrap();
        let gate = occupy(&pool, 1);
        (0..capacity).for_each(|_| pool.execute(|| ()).unwrap());
        let _calls = line_up(&pool, 300);
        registry.register(pool).unwrap();

        for (rule, summary) in [(QueueFull, full), (Stalled, stalled)] {
            let alert = inbox.expect(Firing, rule);
            assert_has(
                &alert.to_string(),
                &[
                    summary,
                    ". 300 submitters wait for room.\n",
                    &format!(", {capacity} queued, 300 waiting for room"),
                    "growth queue_first\n",
                ],
            );
            assert_has(&alert.to_json(), &[r#""waiting":300"#]);
        }
        gate.open();
        eventually(|| registry.alerts().firing().is_empty());
    }
}

#[test]
fn each_kind_of_event_fires_its_rule_and_no_other() {
    let (_file, registry) = open(OFTEN);
    let inbox = Inbox::of(&registry, "inbox");
    let told = |rule, words| {
        assert_has(&inbox.expect(Firing, rule).summary, &[words]);
        inbox.expect(Resolved, rule);
    };
    reject(&closed_pool(&registry, "closed"), 1);
    told(
        Rejected,
        "1 task got rejected (policy abort) in the last 1m",
    );

    let pool = registry.pool(sized(1, 1, 1).run_timeout(HOUR)).unwrap();
    pool.execute(|| panic_quietly()).unwrap();
    told(Panicked, "1 task panicked");

    let gate = occupy(&pool, 1);
    let muted = livepool::RuleOptions::new().enabled(false);
    registry
        .alerts()
        .set_policy(livepool::AlertPolicy::new().rule(Changed, muted))
        .unwrap();
    pool.update(|it| it.run_timeout = Some(BRIEF)).unwrap();
    told(RunTimeout, "1 task ran for over 5ms");
    pool.update(|it| it.queue_timeout = Some(BRIEF)).unwrap();
    pool.execute(|| ()).unwrap();
    told(QueueTimeout, "1 task expired in the queue");
    gate.open();
}

#[test]
fn a_long_wait_can_be_told_without_dropping_the_task() {
    let (_file, registry) = open(&format!("{SELDOM}rules.queue_timeout.longer_than = '5ms'"));
    let inbox = Inbox::of(&registry, "inbox");
    let pool = registry.pool(sized(1, 1, 9)).unwrap();
    let gate = occupy(&pool, 1);
    (0..5).for_each(|_| pool.execute(|| ()).unwrap());
    let running_for = || pool.workers()[0].task.as_ref().unwrap().running_for;
    let queued_at = running_for();
    eventually(|| running_for() > queued_at + 2 * BRIEF);
    gate.open();
    assert_eq!(finish(&pool).completed, 6);
    assert!(registry.shutdown(PATIENCE).is_empty());
    // The first task may have waited too, for its thread to start.
    let alert = inbox.expect(Firing, QueueTimeout);
    assert!((5.0..=6.0).contains(&alert.value), "{alert}");
}

#[test]
fn what_a_pool_did_before_it_joined_is_no_news() {
    let (_file, registry) = open(SELDOM);
    let (inbox, pool) = (
        Inbox::of(&registry, "inbox"),
        sized(1, 1, 1).build().unwrap(),
    );
    pool.shutdown();
    reject(&pool, 100);
    registry.register(pool.clone()).unwrap();
    reject(&pool, 3);
    assert!(registry.shutdown(PATIENCE).is_empty());
    assert_eq!(inbox.expect(Firing, Rejected).value, 3.0);
}

#[test]
fn a_change_shows_its_values_and_origin_and_an_unchanged_reload_nothing() {
    let document = |max| format!("{OFTEN}[pools.a]\ncore_size = 1\nmax_size = {max}");
    let (file, registry) = open(&document(4));
    let inbox = Inbox::of(&registry, "inbox");
    file.publish(&registry, &document(4));
    file.publish(&registry, &document(8));
    let summary = format!("max_size 4 -> 8 (from {}).", file.path.display());
    assert_eq!(inbox.expect(Firing, Changed).summary, summary);

    registry
        .get("a")
        .unwrap()
        .update(|it| it.max_size = 2)
        .unwrap();
    let notice = inbox.expect(Firing, Changed);
    assert_eq!(notice.changes[0].origin, Origin::Code);
    assert_has(
        &notice.to_string(),
        &["[NOTICE] changed", "8 -> 2", "core_size 1, max_size 2"],
    );
    assert_has(
        &notice.to_json(),
        &[r#""new":"2""#, r#""old":"8""#, r#""origin":"code""#],
    );
}

#[test]
fn a_flood_of_changes_is_counted() {
    let (_file, registry) = open(SELDOM);
    let inbox = Inbox::of(&registry, "inbox");
    let pool = registry.pool(sized(1, 1, 1)).unwrap();
    (2..2002).for_each(|max| drop(pool.update(|it| it.max_size = max)));
    assert!(registry.shutdown(PATIENCE).is_empty());
    let (listed, missed) = (inbox.expect(Firing, Changed), inbox.expect(Firing, Changed));
    assert_eq!(
        (listed.value + missed.value, listed.changes.len()),
        (2000.0, 5)
    );
    assert_has(
        &listed.to_string(),
        &["\nChanged: max_size 2000 -> 2001 (from code)"],
    );
}

#[test]
fn a_bad_document_is_told_by_the_rules_of_the_last_good_one() {
    let good = format!("{OFTEN}rules.source_failing.for = '0s'");
    let (file, registry) = open(&good);
    let inbox = Inbox::of(&registry, "inbox");
    file.replace("[alerts]\nenabled = false\n[pools.a]\nmax_sise = 1");
    let alert = inbox.expect(Firing, SourceFailing);
    assert_has(
        &alert.summary,
        &["livepool.toml:4: pools.a.max_sise: unknown key"],
    );
    assert_eq!(alert.pool, None);
    file.replace(&good);
    inbox.expect(Resolved, SourceFailing);
}
