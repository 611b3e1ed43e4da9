//! What the judge makes of reports. The crate `fleet-lab` measures how often it is wrong.

use serde_json::{Value, json};

use super::{assert_ends, compare, round, round_of, stage};
use crate::rig::*;

crate::on_each_database! {
    one_bad_report_decides_nothing_but_two_in_a_row_do
    a_pool_that_was_not_changed_needs_lasting_harm
    a_burst_on_the_first_instance_is_not_the_changes_fault
    what_the_first_instance_did_before_and_what_all_do_now_is_no_harm
    a_change_that_keeps_submitters_waiting_for_room_is_rolled_back
    a_doubt_prolongs_the_watch_and_then_holds_the_change
    a_change_that_makes_tasks_fail_or_panic_is_rolled_back
    a_change_that_halves_the_work_is_held
    a_change_that_stalls_a_pool_is_rolled_back
    a_light_load_is_watched_until_it_has_shown_enough
}

/// Nothing but the waiters tells the groups apart, as when tasks have yet to start.
fn with_waiters(database: &Database, actors: &[Actor<'_>], waiting: u32) -> Value {
    actors[0].report_stats(json!({"waiting": waiting}), tasks(200, 0));
    actors[1..].iter().for_each(|it| it.report(tasks(200, 0)));
    round(database, actors[0].0)
}

fn one_bad_report_decides_nothing_but_two_in_a_row_do(database: &Database) {
    let console = Replica::start(database);
    let actors = stage(&console, "1h", document(8));
    let [bad, good, again, twice] =
        [1000, 0, 0, 0].map(|it| compare(database, &actors, tasks(1000, it), tasks(1000, 0)));
    assert_eq!(
        each(&json!([bad, good, again, twice]), "state"),
        json!(vec!["staging"; 4])
    );
    console.decide(2, "abort");

    let plan = console.ok("POST", "apps/shop/versions/2/restage", "");
    for state in ["staging", "rolled_back"] {
        for actor in &actors {
            actor.report(tasks(
                1000,
                if plan["first"]["names"][0] == actor.1 {
                    400
                } else {
                    0
                },
            ));
        }
        assert_eq!(round_of(3, database, &console)["state"], state);
    }
    let why = "40.0% of its tasks were rejected, against 0.0% on the others";
    assert_ends(&console.version(3), "rolled_back", why);
}

fn a_pool_that_was_not_changed_needs_lasting_harm(database: &Database) {
    let console = Replica::start(database);
    let actors = stage(&console, "2h", document(4) + "[alerts]\nquiet = '1m'");
    let mut rounds =
        std::iter::repeat_with(|| compare(database, &actors, tasks(1000, 900), tasks(1000, 0)));
    let survived = rounds
        .by_ref()
        .take_while(|it| it["state"] == "staging")
        .count();
    assert!((8..20).contains(&survived), "{survived}");
    assert_eq!(console.version(2)["state"], "rolled_back");
}

fn a_burst_on_the_first_instance_is_not_the_changes_fault(database: &Database) {
    let console = Replica::start(database);
    let actors = stage(&console, "1h", document(8));
    let [.., version] =
        [(); 4].map(|()| compare(database, &actors, tasks(20_000, 12_000), tasks(5000, 0)));
    assert_eq!(version["state"], "staging", "{version}");
}

fn what_the_first_instance_did_before_and_what_all_do_now_is_no_harm(database: &Database) {
    let console = Replica::start(database);
    let actors = stage(&console, "15m", document(8));
    let [.., version] =
        [(); 3].map(|()| compare(database, &actors, tasks(5000, 2500), tasks(5000, 2400)));
    assert_ends(&version, "released", "no worse");

    // An instance with an override goes last, so the one that is in trouble has to go first.
    let [sick, well] = [&actors[0], &actors[1]];
    console.ok(
        "POST",
        &format!("{APP}/reports?instance={}", actors[2].1),
        json!({"leaving": true}),
    );
    console.ok(
        "PATCH",
        &format!("{APP}/pools/a?instance={}&for=1h", well.1),
        json!({"keep_alive": "1s"}),
    );
    let report = |size: u32| {
        for (actor, rejected) in [(sick, 2500), (well, 0)] {
            let pool = json!({"settings": {"max_size": size}, "interval": tasks(5000, rejected)});
            actor.report_with(json!({"pools": [idle_pool_with(pool)]}));
        }
    };
    (0..3).for_each(|_| report(8));
    assert_eq!(
        console.put("stage=1&watch=15m", document(9))["first"]["names"][0],
        sick.1
    );
    let [.., version] = [(); 3].map(|()| {
        report(9);
        round_of(3, database, &console)
    });
    assert_ends(&version, "released", "no worse");
}

fn a_change_that_keeps_submitters_waiting_for_room_is_rolled_back(database: &Database) {
    let console = Replica::start(database);
    let actors = stage(&console, "1h", document(8));
    let [_, version] = [4000; 2].map(|it| with_waiters(database, &actors, it));
    assert_ends(
        &version,
        "rolled_back",
        "took about 20.0 s to wait and run, against 0.1 ms",
    );
    let pool = &version["stage"]["pools"][0];
    assert_eq!(
        json!([
            pool["first"]["waiting"],
            pool["others"]["waiting"],
            pool["is_worse"]
        ]),
        json!([4000.0, 0.0, true])
    );
}

fn a_doubt_prolongs_the_watch_and_then_holds_the_change(database: &Database) {
    let console = Replica::start(database);
    let actors = stage(&console, "15m", document(8));
    let watch = || [0, 900, 0].map(|it| with_waiters(database, &actors, it));
    for seconds in [1800.0, 2700.0] {
        let [.., version] = watch();
        assert_eq!(
            json!([version["state"], version["stage"]["watch_seconds"]]),
            json!(["staging", seconds])
        );
    }
    let [.., version] = watch();
    assert_ends(&version, "held", "may be doing worse");
}

fn a_change_that_makes_tasks_fail_or_panic_is_rolled_back(database: &Database) {
    let console = Replica::start(database);
    let actors = stage(&console, "15m", document(8));
    let with = |key: &str, count: u32| {
        let mut interval = tasks(1000, 0);
        interval[key] = json!(count);
        interval
    };
    let [_, version] = ["failed", "panicked"]
        .map(|key| compare(database, &actors, with(key, 300), with("failed", 10)));
    assert_ends(
        &version,
        "rolled_back",
        "30.0% of its tasks failed, against 1.0% on the others and 0.0% before",
    );
}

fn a_change_that_halves_the_work_is_held(database: &Database) {
    let console = Replica::start(database);
    let actors = stage(&console, "15m", document(8));
    let [.., version] = [5000, 5000, 0, 0, 0, 0, 0, 0, 0]
        .map(|it| compare(database, &actors, tasks(it / 2, 0), tasks(5000, 0)));
    assert_ends(&version, "held", "less than half of the work");
}

fn a_change_that_stalls_a_pool_is_rolled_back(database: &Database) {
    let console = Replica::start(database);
    let actors = stage(&console, "1h", document(8));
    compare(database, &actors, tasks(5000, 0), tasks(5000, 0));
    let [.., version] = [(); 3].map(|()| {
        actors[0].report_stats(json!({"active": 8, "queued": 24}), tasks(0, 0));
        actors[1..].iter().for_each(|it| it.report(tasks(5000, 0)));
        round(database, &console)
    });
    assert_ends(&version, "rolled_back", "took about 24.0 s");
}

fn a_light_load_is_watched_until_it_has_shown_enough(database: &Database) {
    let console = Replica::start(database);
    let actors = stage(&console, "15m", document(8));
    let versions =
        [60, 0, 0, 0, 60, 0].map(|it| compare(database, &actors, tasks(it, 0), tasks(it, 0)));
    assert_eq!(versions[2]["state"], "staging");
    assert_ends(&versions[5], "released", "at least 120 tasks");
}
