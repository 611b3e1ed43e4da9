//! What the console makes of reports.

use serde_json::json;

use crate::rig::*;
use crate::support::becomes;

crate::on_each_database! {
    percentiles_come_from_merged_histograms_and_the_outlier_comes_first
    lagging_and_silent_instances_are_marked_and_later_forgotten
    submitters_that_wait_for_room_are_summed_kept_and_make_an_outlier
    history_is_kept_for_its_retention
    absurd_numbers_and_unknown_fields_break_nothing
}

fn percentiles_come_from_merged_histograms_and_the_outlier_comes_first(database: &Database) {
    let console = Replica::start(database);
    console.put("", document(4));
    let mut slow = tasks(30, 10);
    slow["wait"]["buckets"] = json!([[100, 20]]);
    Actor(&console, "one").report(tasks(490, 0));
    Actor(&console, "three").report(tasks(490, 0));
    Actor(&console, "two").report(slow);

    let pool = console.get("apps/shop/pools/a");
    let wait = |percentile: &str| pool["recent"]["wait_seconds"][percentile].as_f64().unwrap();
    // The slow instance has 2% of the tasks. No mean of the instances' percentiles gives these.
    assert!(wait("p95") < 0.0001 && wait("p99") > 0.07, "{pool}");
    let totals = [
        &pool["recent"]["completed_rate"],
        &pool["stats"]["threads"],
        &pool["fleet"]["max_size"],
    ];
    assert_eq!(json!(totals), json!([1000.0, 6, 12]));
    assert_eq!(
        each(&pool["instances"], "name"),
        json!(["two", "one", "three"])
    );
    assert_eq!(
        each(&pool["instances"], "outlier"),
        json!([["rejected", "wait"], [], []])
    );
}

fn submitters_that_wait_for_room_are_summed_kept_and_make_an_outlier(database: &Database) {
    let console = Replica::start(database);
    console.put("", document(4));
    Actor(&console, "one").report(tasks(100, 0));
    Actor(&console, "three").report_stats(json!({"waiting": 1}), tasks(100, 0));
    Actor(&console, "two").report_stats(json!({"waiting": 4000}), tasks(100, 0));

    let pool = console.get("apps/shop/pools/a");
    assert_eq!(pool["stats"]["waiting"], 4001);
    assert_eq!(pool["instances"][0]["name"], "two");
    assert_eq!(
        each(&pool["instances"], "outlier"),
        json!([["waiting"], [], []])
    );
    database.begin_a_round();
    becomes(json!([4001]), || {
        each(
            &console.get("apps/shop/pools/a/samples")["samples"],
            "waiting",
        )
    });
}

fn lagging_and_silent_instances_are_marked_and_later_forgotten(database: &Database) {
    let console = Replica::start(database);
    console.put("", document(4));
    Actor(&console, "behind").report(tasks(1, 0));
    console.put("", document(5));
    Actor(&console, "current").report(tasks(1, 0));
    Actor(&console, "gone").report(tasks(1, 0));
    database.age_reports("gone");

    let listed = |field| each(&console.get("apps/shop/instances")["instances"], field);
    assert_eq!(listed("standing"), json!(["lagging", "silent", "current"]));
    assert_eq!(listed("version"), json!([1, 2, 2]));
    let app = &console.get("apps")["apps"][0];
    assert_eq!(
        json!([app["instances"], app["lagging"], app["silent"]]),
        json!([3, 1, 1])
    );
    assert_eq!(console.get("apps/shop/pools/a")["fleet"]["instances"], 2);

    database.age_reports("gone");
    database.begin_a_round();
    becomes(json!(["behind", "current"]), || listed("name"));
}

fn history_is_kept_for_its_retention(database: &Database) {
    let console = Replica::start(database);
    console.put("", document(4));
    let rates = || {
        each(
            &console.get("apps/shop/pools/a/samples")["samples"],
            "completed_rate",
        )
    };
    for (done, kept) in [
        (1, json!([1.0])),
        (2, json!([1.0, 2.0])),
        (3, json!([2.0, 3.0])),
    ] {
        // The retention is two hours.
        database.run("UPDATE history SET time = time - 70 * 60 * 1000");
        Actor(&console, "one").report(tasks(done, 0));
        database.begin_a_round();
        becomes(kept, rates);
    }
    becomes(2, || database.run("SELECT sample FROM history").len());
    assert_eq!(
        console.get("apps/shop/pools")["pools"][0]["trend"]["completed_rate"],
        json!([2, 3])
    );
}

fn absurd_numbers_and_unknown_fields_break_nothing(database: &Database) {
    let console = Replica::start(database);
    console.put("", document(4));
    let wait = json!({"sum": 1e308, "buckets": [[255, u64::MAX], [0, u64::MAX], [60, u64::MAX]]});
    let pool = idle_pool_with(json!({
        "settings": {"max_size": u64::MAX},
        "stats": {"queued": u64::MAX},
        "health": {"level": "on fire", "reason": "\0"},
        "interval": {"seconds": -1, "busy_threads": 1e308, "completed": u64::MAX, "wait": wait},
        "from_a_later_release": true,
    }));
    for name in ["one", "two"] {
        Actor(&console, name).report_with(json!({"pools": [pool], "error": "a\0b"}));
    }
    database.begin_a_round();
    // The round that a replica does when it starts may be slow enough to sample these reports too.
    let latest = "SELECT sample FROM history WHERE round = (SELECT number FROM rounds)";
    becomes(1, || database.run(latest).len());
    for path in [
        "pools",
        "pools/a",
        "pools/a/samples",
        "pools/a/workers",
        "instances/one",
    ] {
        console.get(&format!("{APP}/{path}"));
    }
    console.refused(
        "POST apps/shop/reports?instance=one",
        r#"{"pools": 1}"#,
        (422, "not a report"),
    );
    let with_pools =
        |count, fields| report_with(json!({"pools": vec![idle_pool_with(fields); count]}));
    let task = json!({"name": null, "location": "", "running_for_seconds": 1});
    let mut renamed = with_pools(1, json!({"interval": {"turned_away": 5}}));
    let interval = renamed["pools"][0]["interval"].as_object_mut().unwrap();
    interval.remove("rejected");
    let path = "apps/shop/reports?instance=one";
    console.ok("POST", path, with_pools(1000, json!({})));
    for (report, cause) in [
        (with_pools(1001, json!({})), "too many"),
        (
            with_pools(1, json!({"running": vec![task; 17]})),
            "too many",
        ),
        (
            with_pools(1, json!({"interval": {"rejected": -5}})),
            "column",
        ),
        (renamed, "column"),
    ] {
        console.refused(&format!("POST {path}"), report, (422, cause));
    }
    console.refused("POST apps/shop/reports", "{}", (400, "instance"));
}
