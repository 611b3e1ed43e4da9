//! Staged rollouts.

mod steps;
mod verdicts;

use std::thread;

use livepool::{Pool, State};
use serde_json::{Value, json};

use crate::rig::*;
use crate::support::{BRIEF, Gate, becomes};

crate::on_each_database! {
    a_harmful_change_is_rolled_back_by_itself
    a_harmless_change_is_promoted_when_the_watch_ends
    a_new_budget_that_the_fleet_exceeds_is_held
    an_override_of_another_key_does_not_blind_the_watch
    an_override_that_hides_the_change_holds_it_and_says_so
    a_fix_is_judged_beside_instances_that_refused_the_release
    an_instance_with_little_work_does_not_go_first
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
    round_of(2, database, console)
}

fn round_of(version: u32, database: &Database, console: &Client) -> Value {
    let counted = || {
        database.run(&format!(
            "SELECT evidence FROM versions WHERE number = {version}"
        ))
    };
    let before = counted();
    // A round in which nobody reported would not count.
    Actor(console, "bystander").report_with(json!({"follows": false}));
    database.begin_a_round();
    becomes(true, || counted() != before);
    console.version(version)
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

/// The first instance reports the one interval, and the others the other. Returns version 2 after the round.
fn compare(database: &Database, actors: &[Actor<'_>], first: Value, others: Value) -> Value {
    actors[0].report(first);
    actors[1..].iter().for_each(|it| it.report(others.clone()));
    round(database, actors[0].0)
}

#[track_caller]
fn assert_ends(version: &Value, state: &str, why: &str) {
    let outcome = version["outcome"].as_str().unwrap_or_default();
    assert!(
        version["state"] == state && outcome.contains(why),
        "{version}"
    );
}

fn a_new_budget_that_the_fleet_exceeds_is_held(database: &Database) {
    let console = Replica::start(database);
    let actors = stage(&console, "15m", document(4) + "fleet_max_size = 6");
    let mut busy = tasks(5000, 0);
    busy["busy_threads"] = json!(3);
    let claim = json!({"budget": 6, "floor": 1, "most": 4, "share": 4, "holding": 4, "demand": 3, "is_granted": false});
    let [.., version] = [1, 2, 3].map(|number| {
        let pool = idle_pool_with(json!({"interval": busy, "claim": claim}));
        let sequence = json!({"run": 1, "number": number, "since": number - 1});
        actors[0].report_with(json!({"pools": [pool], "sequence": sequence}));
        actors[1..].iter().for_each(|it| it.report(busy.clone()));
        round(database, &console)
    });
    assert_ends(
        &version,
        "held",
        "uses 9 on all instances together, which is over its fleet_max_size 6",
    );
}

fn override_on(actor: &Actor<'_>, settings: Value) -> Value {
    let path = format!("{APP}/pools/a?instance={}&for=1h", actor.1);
    actor.0.ok("PATCH", &path, settings)
}

fn an_override_of_another_key_does_not_blind_the_watch(database: &Database) {
    let console = Replica::start(database);
    let actors = stage(&console, "15m", document(8));
    let plans = actors
        .each_ref()
        .map(|it| override_on(it, json!({"keep_alive": "1s"})));
    let is_warned = plans.map(|it| it["warnings"].to_string().contains("is trying version 2"));
    assert_eq!(is_warned, [true, false, false]);
    let [_, version] =
        [(); 2].map(|()| compare(database, &actors, tasks(1000, 500), tasks(1000, 0)));
    assert_ends(&version, "rolled_back", "were rejected");
}

fn an_override_that_hides_the_change_holds_it_and_says_so(database: &Database) {
    let console = Replica::start(database);
    let actors = stage(&console, "15m", document(8));
    compare(database, &actors, tasks(5000, 0), tasks(5000, 0));
    override_on(&actors[0], json!({"max_size": 4}));
    let [.., version] =
        [(); 2].map(|()| compare(database, &actors, tasks(5000, 0), tasks(5000, 0)));
    assert_ends(
        &version,
        "held",
        "has an override of max_size, which hides the change",
    );
}

fn a_fix_is_judged_beside_instances_that_refused_the_release(database: &Database) {
    let console = Replica::start(database);
    let actors = stage(&console, "15m", document(8));
    let [old, refused] = [1, 4].map(|it| livepool::for_console::digest(&document(it)));
    let [.., version] = [(); 3].map(|()| {
        actors[0].report(tasks(5000, 0));
        let pool = idle_pool_with(json!({"interval": tasks(5000, 0)}));
        let report =
            json!({"digest": old, "refused": refused, "error": "no variable", "pools": [pool]});
        actors[1..]
            .iter()
            .for_each(|it| it.report_with(report.clone()));
        round(database, &console)
    });
    assert_ends(&version, "released", "no worse");
}

fn an_instance_with_little_work_does_not_go_first(database: &Database) {
    let console = Replica::start(database);
    console.put("", document(4));
    for busy in NAMES {
        for name in NAMES {
            console.ok(
                "POST",
                &format!("{APP}/reports?instance={name}"),
                json!({"leaving": true}),
            );
            Actor(&console, name).report(tasks(if name == busy { 900 } else { 300 }, 0));
        }
        assert_eq!(
            console.put("stage=1&dry_run", document(8))["first"]["names"],
            json!([busy])
        );
    }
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

    let [.., version] = [(); 3].map(|()| compare(database, &actors, tasks(100, 90), tasks(100, 0)));
    assert_eq!(version["state"], "rolled_back");
    assert_eq!(
        client
            .audit()
            .iter()
            .filter(|it| it.contains("rolled back"))
            .count(),
        1
    );
}
