//! A database or a replica that stops working without going away.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use serde_json::json;

use crate::rig::*;
use crate::support::{becomes, eventually};

crate::on_each_database! {
    reports_that_cannot_be_stored_are_refused_and_not_held_against_anyone
}

/// PostgreSQL is really made read-only. On SQLite, a trigger fails each write as a full disk would.
fn refuse_writes(database: &Database, is_refusing: bool) {
    if database.server.is_some() {
        database.run(&format!(
            "ALTER SYSTEM SET default_transaction_read_only = {is_refusing}"
        ));
        database.run("SELECT pg_reload_conf()::text");
        return;
    }
    for table in ["console", "rounds"] {
        database.run(&match is_refusing {
            true => format!("CREATE TRIGGER full_{table} BEFORE UPDATE ON {table} BEGIN SELECT RAISE(FAIL, 'disk full'); END"),
            false => format!("DROP TRIGGER full_{table}"),
        });
    }
}

fn reports_that_cannot_be_stored_are_refused_and_not_held_against_anyone(database: &Database) {
    let mut console = Replica::reporting_every("100ms", database);
    console.put("", document(4));
    let fleet = ["one", "two"].map(|it| console.instance(it).open().unwrap());
    let standings =
        |console: &Client| each(&console.get("apps/shop/instances")["instances"], "standing");
    becomes(json!(["current", "current"]), || standings(&console));
    console.put("stage=1&watch=1h", document(8));
    let (newcomer, watched) = (console.instance("three"), || {
        console.version(2)["stage"]["watched_seconds"].take()
    });
    becomes(json!(["current", "current"]), || standings(&console));

    refuse_writes(database, true);
    becomes(json!(true), || {
        console.get("status")["is_storage_failing"].take()
    });
    let watched_before = watched();
    console.refused(
        "POST apps/shop/reports?instance=one",
        report_with(json!({})),
        (503, "cannot store reports"),
    );
    assert_eq!(console.metric("storage_failing"), Some(1.0));
    assert_eq!(max_size(&newcomer.open().unwrap()), 4);
    // Each failure is followed by a pause of 0.2 s, so these outlast the 2.3 s that make an instance silent.
    eventually(|| console.metric(r#"job_failures_total{job_name="store reports"}"#) > Some(15.0));
    assert_eq!(
        (standings(&console), watched()),
        (json!(["current", "current"]), watched_before.clone())
    );
    assert_eq!(console.text("GET", "/healthz", "").0, 200);

    console.restart();
    assert_eq!(console.config(), document(4));
    assert_eq!(standings(&console), json!(["current", "current"]));
    refuse_writes(database, false);
    eventually(|| console.version(2)["stage"]["watched_seconds"] != watched_before);
    assert_eq!(console.metric("storage_failing"), Some(0.0));
    drop(fleet);
}

#[test]
fn a_watch_stands_still_while_nobody_reports() {
    let database = Database::sqlite();
    let console = Replica::start(&database);
    console.put("", document(4));
    let actors = ["one", "two"].map(|it| Actor(&console, it));
    actors.iter().for_each(|it| it.report(tasks(1000, 0)));
    console.put("stage=1&watch=15m", document(8));
    actors.iter().for_each(|it| it.report(tasks(1000, 0)));
    (0..4).for_each(|_| database.begin_a_round());
    becomes(Some(5.0), || console.metric("round_seconds_count"));
    let version = console.version(2);
    assert_eq!(
        json!([version["state"], version["stage"]["watched_seconds"]]),
        json!(["staging", 300.0])
    );
}

#[test]
#[ignore = "needs PostgreSQL: `scripts/servers install`"]
fn a_replica_whose_connections_go_silent_in_a_commit_is_unhealthy_and_then_recovers() {
    let mut database = Database::postgres();
    let (postgres, is_changing) = (
        database.server.as_ref().unwrap().port(),
        Arc::new(AtomicBool::new(false)),
    );
    let has = |bytes: &[u8], word: &str| String::from_utf8_lossy(bytes).contains(word);
    let relay = Relay::to(postgres, move |bytes| {
        is_changing.fetch_or(has(bytes, "max_size = 5"), SeqCst);
        match has(bytes, "COMMIT") && is_changing.swap(false, SeqCst) {
            true => Fate::Silence,
            false => Fate::Passed,
        }
    });
    database.url = database
        .url
        .replace(&postgres.to_string(), &relay.port.to_string());
    let console = Replica::start(&database);
    console.put("", document(4));
    let registry = console.instance("one").open().unwrap();
    // Until this report is stored, its commit could be taken for the change's.
    becomes(json!(1), || {
        console.get("apps/shop/status")["instances"].take()
    });

    thread::scope(|scope| {
        let client = Client::clone(&console);
        scope.spawn(move || {
            client.refused(
                "PUT apps/shop/config",
                document(5),
                (503, "may or may not be stored"),
            )
        });
        becomes(503, || console.text("GET", "/healthz", "").0);
    });
    becomes(200, || {
        console.text("PUT", "apps/shop/config", document(6)).0
    });
    becomes(200, || console.text("GET", "/healthz", "").0);
    becomes(6, || max_size(&registry));
}

#[test]
fn an_instance_leaves_a_paused_replica_after_one_short_poll() {
    let database = Database::sqlite();
    let console = Replica::start(&database);
    console.put("", document(4));
    let (is_paused, (poll, polls)) = (Arc::new(AtomicBool::new(false)), std::sync::mpsc::channel());
    let pause = Arc::clone(&is_paused);
    let first = Relay::to(console.port, move |bytes| {
        let request = String::from_utf8_lossy(bytes).into_owned();
        if request.contains("/feed?") && request.contains("seen=") {
            is_paused.store(true, SeqCst);
            poll.send(request).unwrap();
        }
        if is_paused.load(SeqCst) {
            Fate::Silence
        } else {
            Fate::Passed
        }
    });
    let hosts = [format!("127.0.0.1:{}", first.port), console.host()];
    let registry = console.instance("one").hosts(hosts).open().unwrap();
    eventually(|| pause.load(SeqCst));

    console.put("", document(5));
    becomes(5, || max_size(&registry));
    let polls = Vec::from_iter(polls.try_iter());
    assert!(
        matches!(&polls[..], [only] if only.contains("wait=5000ms")),
        "{polls:?}"
    );
}
