//! Staged rollouts.

use std::thread;

use livepool::{Pool, State};
use serde_json::{Value, json};

use crate::rig::*;
use crate::support::{BRIEF, Gate, becomes};

crate::on_each_database! {
    a_harmful_change_is_rolled_back_by_itself
    a_harmless_change_is_promoted_when_the_watch_ends
    a_change_that_keeps_submitters_waiting_for_room_is_rolled_back
    a_crowd_that_waited_for_room_once_holds_a_change_for_a_person
    a_submitter_that_waits_now_and_then_does_not_stop_a_change
    a_rollout_goes_on_from_evidence_that_has_no_waiters
    a_change_that_makes_tasks_fail_is_rolled_back
    failures_are_not_held_against_instances_that_do_not_count_them
    with_too_little_traffic_it_waits_for_a_person
    a_text_that_an_instance_refuses_is_rolled_back
    a_new_pool_needs_no_traffic
    a_rollout_survives_a_restart_and_replicas_count_each_report_once
}

const NAMES: [&str; 3] = ["one", "two", "six"];

/// Four tasks at a time, for as long as the pool runs.
fn load(pool: &Pool) {
    while pool.state() == State::Running {
        let gate = Gate::default();
        let handles = Vec::from_iter((0..4).filter_map(|_| pool.submit(gate.task()).ok()));
        gate.open();
        handles.into_iter().for_each(|it| it.join().unwrap());
        thread::park_timeout(BRIEF);
    }
}

fn a_harmful_change_is_rolled_back_by_itself(database: &Database) {
    let console = Replica::reporting_every("500ms", database);
    console.put("", document(64) + "queue_capacity = 0");
    let fleet = NAMES.map(|it| console.instance(it).open().unwrap());
    let pools = fleet.each_ref().map(|it| it.get("a").unwrap());
    for pool in pools.clone() {
        thread::spawn(move || load(&pool));
    }
    becomes(json!(3), || {
        console.get("apps/shop/pools/a")["fleet"]["instances"].take()
    });

    let plan = console.ok(
        "PATCH",
        "apps/shop/pools/a?stage=1&watch=1h",
        json!({"max_size": 1}),
    );
    becomes(json!("rolled_back"), || console.version(2)["state"].take());
    let outcome = console.version(2)["outcome"].to_string();
    assert!(
        outcome.contains("of its tasks were rejected, against 0.0%"),
        "{outcome}"
    );
    becomes([64; 3], || fleet.each_ref().map(max_size));
    let were_hurt = pools.each_ref().map(|it| it.stats().rejected > 0);
    assert_eq!(were_hurt, NAMES.map(|it| plan["first"]["names"][0] == it));
    assert_eq!(
        console.audit().pop().unwrap(),
        "the console rolled back version 2"
    );
    pools.iter().for_each(Pool::shutdown);
}

/// Rolls version 2 out to one instance of three. Each round is five minutes of the watch.
fn stage<'a>(console: &'a Client, watch: &str, text: String) -> [Actor<'a>; 3] {
    console.put("", document(4));
    let mut actors = NAMES.map(|it| Actor(console, it));
    actors.iter().for_each(|it| it.report(tasks(5000, 0)));
    let query = format!("stage=10%25&watch={watch}");
    let preview = console.put(&format!("{query}&dry_run=true"), &text);
    assert_eq!(console.put(&query, &text)["first"], preview["first"]);
    actors.sort_by_key(|it| preview["first"]["names"][0] != it.1);
    assert_eq!(documents(&actors), [text, document(4), document(4)]);
    actors
}

fn documents(actors: &[Actor<'_>; 3]) -> [String; 3] {
    actors.each_ref().map(Actor::document)
}

/// Returns version 2 after the round.
fn round(database: &Database, console: &Client) -> Value {
    let counted = || database.run("SELECT evidence FROM versions WHERE number = 2");
    let before = counted();
    // A round in which nobody reported would not count.
    Actor(console, "bystander").report_with(json!({"follows": false}));
    database.begin_a_round();
    becomes(true, || counted() != before);
    console.version(2)
}

fn a_harmless_change_is_promoted_when_the_watch_ends(database: &Database) {
    let console = Replica::start(database);
    console.refused(
        "PUT apps/shop/config?stage=1",
        document(4),
        (409, "two instances"),
    );
    console.refused(
        "PUT apps/shop/config?stage=1&watch=14m",
        document(4),
        (400, "watch"),
    );
    let actors = stage(&console, "15m", document(8));
    for max in [4, 9] {
        console.refused(
            "PUT apps/shop/config",
            document(max),
            (409, "being rolled out"),
        );
    }
    // While the first instance has nothing to show, the others' reports do not count.
    actors[1..].iter().for_each(|it| it.report(tasks(9000, 0)));
    assert_eq!(round(database, &console)["stage"]["pools"], json!([]));
    actors.iter().for_each(|it| it.report(tasks(1000, 0)));
    assert_eq!(round(database, &console)["state"], "staging");
    assert_eq!(console.config(), document(4));

    let version = round(database, &console);
    assert_eq!(version["state"], "released");
    assert!(
        version["outcome"]
            .to_string()
            .contains("at least 1000 tasks"),
        "{version}"
    );
    assert_eq!(documents(&actors), [8, 8, 8].map(document));
}

/// Returns version 2 after a watch in which the first instance reported that many submitters waiting
/// for room. Nothing else tells the groups apart, as when a release leaves that wait out of its times.
fn watch_with_waiters(database: &Database, waiters: [u32; 3]) -> Value {
    let console = Replica::start(database);
    let actors = stage(&console, "15m", document(8));
    let [.., version] = waiters.map(|waiting| {
        actors[0].report_stats(json!({"waiting": waiting}), tasks(200, 0));
        actors[1..].iter().for_each(|it| it.report(tasks(200, 0)));
        round(database, &console)
    });
    version
}

fn a_change_that_keeps_submitters_waiting_for_room_is_rolled_back(database: &Database) {
    let version = watch_with_waiters(database, [4000; 3]);
    assert_eq!(version["state"], "rolled_back", "{version}");
    let (outcome, pool) = (
        version["outcome"].to_string(),
        &version["stage"]["pools"][0],
    );
    assert!(
        outcome.contains("waited about 20000.0 ms for room, against 0.0 ms"),
        "{outcome}"
    );
    assert_eq!(
        json!([
            pool["first"]["waiting"],
            pool["others"]["waiting"],
            pool["is_worse"]
        ]),
        json!([4000.0, 0.0, true])
    );
}

fn a_crowd_that_waited_for_room_once_holds_a_change_for_a_person(database: &Database) {
    let version = watch_with_waiters(database, [0, 900, 0]);
    assert_eq!(version["state"], "held", "{version}");
    let outcome = version["outcome"].to_string();
    assert!(outcome.contains("300.0 submitters waited"), "{outcome}");
}

fn a_submitter_that_waits_now_and_then_does_not_stop_a_change(database: &Database) {
    assert_eq!(watch_with_waiters(database, [1, 0, 1])["state"], "released");
}

fn a_rollout_goes_on_from_evidence_that_has_no_waiters(database: &Database) {
    let console = Replica::start(database);
    let actors = stage(&console, "15m", document(8));
    actors.iter().for_each(|it| it.report(tasks(1000, 0)));
    round(database, &console);
    // An earlier release stored no such field.
    database.run("UPDATE versions SET evidence = REPLACE(evidence, 'waiters', 'unknown')");
    let [_, version] = [(); 2].map(|()| round(database, &console));
    assert_eq!(version["state"], "released", "{version}");
}

/// Returns version 2 after a watch in which the first instance had 300 failures in 1,000 tasks.
fn watch_with_failures(database: &Database, of_the_others: Option<u32>) -> Value {
    let console = Replica::start(database);
    let actors = stage(&console, "15m", document(8));
    for (actor, failed) in actors.iter().zip([Some(300), of_the_others, of_the_others]) {
        let mut interval = tasks(1000, 0);
        interval["failed"] = json!(failed);
        actor.report(interval);
    }
    let mut rounds = std::iter::repeat_with(|| round(database, &console));
    rounds.find(|it| it["state"] != "staging").unwrap()
}

fn a_change_that_makes_tasks_fail_is_rolled_back(database: &Database) {
    let version = watch_with_failures(database, Some(10));
    let outcome = version["outcome"].to_string();
    assert_eq!(version["state"], "rolled_back");
    assert!(
        outcome.contains("30.0% of its tasks failed, against 1.0%"),
        "{outcome}"
    );
}

fn failures_are_not_held_against_instances_that_do_not_count_them(database: &Database) {
    let version = watch_with_failures(database, None);
    let pool = &version["stage"]["pools"][0];
    assert_eq!(
        json!([
            version["state"],
            pool["first"]["failed"],
            pool["others"]["failed"]
        ]),
        json!(["released", 0.3, null])
    );
}

fn with_too_little_traffic_it_waits_for_a_person(database: &Database) {
    let console = Replica::start(database);
    let actors = stage(&console, "15m", document(8));
    actors.iter().for_each(|it| it.report(tasks(10, 0)));
    let [.., version] = [(); 3].map(|()| round(database, &console));
    assert!(
        version["outcome"]
            .to_string()
            .contains("too little traffic"),
        "{version}"
    );
    actors.iter().for_each(|it| it.report(tasks(1000, 0)));
    assert_eq!(round(database, &console)["state"], "held");
    assert_eq!(documents(&actors), [8, 4, 4].map(document));

    assert_eq!(
        console.decide(2, "promote")["outcome"],
        "Promoted by root token."
    );
    assert_eq!(documents(&actors), [8, 8, 8].map(document));
    console.put("stage=9", document(9));
    assert_eq!(
        documents(&actors)
            .iter()
            .filter(|it| **it == document(9))
            .count(),
        2
    );
    console.decide(3, "abort");
    assert_eq!(documents(&actors), [8, 8, 8].map(document));
}

fn a_new_pool_needs_no_traffic(database: &Database) {
    let console = Replica::start(database);
    let actors = stage(
        &console,
        "15m",
        document(4) + "[pools.new]\n[defaults]\nkeep_alive = '1s'",
    );
    actors.iter().for_each(|it| it.report(tasks(1000, 0)));
    let [.., version] = [(); 3].map(|()| round(database, &console));
    assert_eq!(version["state"], "released");
    // The defaults change the other, which does.
    let stage = database
        .run("SELECT stage FROM versions WHERE number = 2")
        .concat();
    assert!(stage.contains(r#""changed":["a"]"#), "{stage}");
}

fn a_text_that_an_instance_refuses_is_rolled_back(database: &Database) {
    let console = Replica::start(database);
    let actors = stage(&console, "1h", document(8));
    let [kept, refused] = [4, 8].map(|it| livepool::for_console::digest(&document(it)));
    actors[0].report_with(json!({"digest": kept, "refused": refused, "error": "no variable"}));
    let outcome = round(database, &console)["outcome"].to_string();
    assert!(outcome.contains("refused it: no variable"), "{outcome}");
    assert_eq!(documents(&actors), [4, 4, 4].map(document));
}

fn a_rollout_survives_a_restart_and_replicas_count_each_report_once(database: &Database) {
    let [mut first, mut second] = [(); 2].map(|()| Replica::start(database));
    let client = Client::clone(&first);
    let actors = stage(&client, "1h", document(8));
    let progress = |version: Value| {
        let (stage, pool) = (&version["stage"], &version["stage"]["pools"][0]);
        json!([
            stage["watched_seconds"],
            pool["first"]["tasks"],
            pool["others"]["tasks"]
        ])
    };
    for nth in [1.0, 2.0, 3.0] {
        actors.iter().for_each(|it| it.report(tasks(100, 0)));
        assert_eq!(
            progress(round(database, &client)),
            json!([300.0 * nth, 100.0 * nth, 200.0 * nth])
        );
    }
    first.kill();
    assert_eq!(
        progress(round(database, &second)),
        json!([1200.0, 300.0, 600.0])
    );
    second.kill();
    first.restart();
    assert_eq!(documents(&actors), [8, 4, 4].map(document));

    actors[0].report(tasks(100, 90));
    assert_eq!(round(database, &client)["state"], "rolled_back");
    assert_eq!(
        client
            .audit()
            .iter()
            .filter(|it| it.contains("rolled back"))
            .count(),
        1
    );
}
