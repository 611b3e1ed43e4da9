//! How reports arrive: as totals, compressed, up to a cap, and into each instance's history.

use std::io::Write;
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use flate2::write::GzEncoder;
use livepool::Pool;
use serde_json::{Value, json};

use crate::rig::*;
use crate::support::{PATIENCE, becomes, eventually};

crate::on_each_database! {
    totals_are_counted_once_whichever_replica_gets_them
    past_the_cap_an_instance_is_refused_by_name_unless_another_is_silent
    replicas_take_turns_at_the_rounds
}

fn rates(console: &Client, query: &str) -> Value {
    each(
        &console.get(&format!("apps/shop/pools/a/samples{query}"))["samples"],
        "completed_rate",
    )
}

fn totals_are_counted_once_whichever_replica_gets_them(database: &Database) {
    let replicas = [(); 2].map(|()| Replica::start(database));
    replicas[0].put("", document(4));
    // A report is its replica, run, number, beginning and totals, and then the rate that the page has.
    for (replica, run, number, since, seconds, completed, rate) in [
        (0, 7, 1, 0, 1, 10, 10.0),
        // The answer to 1 was lost.
        (1, 7, 2, 0, 2, 30, 20.0),
        // So was the answer to 2, and all of 3.
        (0, 7, 4, 0, 4, 90, 30.0),
        (1, 7, 5, 4, 1, 50, 50.0),
        // A paused replica delivers 3 late, and 5 is sent again.
        (0, 7, 3, 0, 3, 60, 50.0),
        (0, 7, 5, 4, 1, 50, 50.0),
        // The instance starts anew.
        (1, 8, 1, 0, 1, 40, 40.0),
    ] {
        let mut pool = idle_pool_with(json!({"interval": tasks(completed, 0)}));
        pool["interval"]["seconds"] = json!(seconds);
        let sequence = json!({"run": run, "number": number, "since": since});
        Actor(&replicas[replica], "one")
            .report_with(json!({"pools": [pool], "sequence": sequence}));
        assert_eq!(
            replicas[1 - replica].get("apps/shop/pools/a")["recent"]["completed_rate"],
            rate,
            "{sequence}"
        );
    }
    // The round has all 180 tasks of the 6 seconds, and not only the last report's.
    database.begin_a_round();
    becomes(json!([30.0]), || rates(&replicas[0], ""));

    replicas[0].ok(
        "POST",
        "apps/shop/reports?instance=one",
        json!({"leaving": true}),
    );
    assert_eq!(
        replicas[1].get("apps/shop/instances")["instances"],
        json!([])
    );
}

#[test]
fn a_real_instance_loses_no_task_with_a_report_or_an_answer() {
    let database = Database::sqlite();
    let console = Replica::reporting_every("100ms", &database);
    console.put("", document(4));
    let posts = AtomicUsize::new(0);
    let relay = Relay::to(console.port, move |bytes| {
        match bytes
            .starts_with(b"POST")
            .then(|| posts.fetch_add(1, SeqCst) % 4)
        {
            Some(1) => Fate::Lost,
            Some(2) => Fate::Unanswered,
            _ => Fate::Passed,
        }
    });
    let fleet = ["one", "two"].map(|it| {
        console
            .instance(it)
            .hosts([format!("127.0.0.1:{}", relay.port)])
            .open()
            .unwrap()
    });
    becomes(json!(2), || {
        console.get("apps/shop/status")["instances"].take()
    });
    // A rollout's evidence adds up what the rounds have seen. Only this much is rolled out.
    console.put("stage=1&watch=1h", document(4) + "# A comment.");
    let counted = || {
        let pool = &console.version(2)["stage"]["pools"][0];
        pool["first"]["tasks"].as_f64().unwrap_or(0.0)
    };
    let run = |count| {
        for pool in fleet.iter().map(|it| it.get("a").unwrap()) {
            (0..count).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
        }
    };
    // Tasks count once their instance has run its text for a whole report.
    eventually(|| {
        run(1);
        counted() > 0.0
    });
    let reported = || console.get("apps/shop/pools/a")["stats"]["submitted"].take();
    let submitted = || json!(2 * fleet[0].get("a").unwrap().stats().submitted);
    let wait_for_rounds = || {
        becomes(submitted(), reported);
        let rounds = console.metric("round_seconds_count").unwrap();
        eventually(|| console.metric("round_seconds_count") >= Some(rounds + 2.0));
    };
    wait_for_rounds();
    let before = counted();
    for _ in 0..8 {
        run(10);
        becomes(submitted(), reported);
    }
    wait_for_rounds();
    assert_eq!(counted() - before, 80.0);
}

#[test]
fn once_the_console_has_answered_reports_take_a_quarter_of_the_bytes() {
    let database = Database::sqlite();
    let console = Replica::reporting_every("100ms", &database);
    console.put("", document(4));
    let heads = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&heads);
    let relay = Relay::to(console.port, move |bytes| {
        if bytes.starts_with(b"POST") {
            heads
                .lock()
                .unwrap()
                .push(String::from_utf8_lossy(bytes).to_lowercase());
        }
        Fate::Passed
    });
    let registry = livepool::Registry::new();
    let _pools = Vec::from_iter(
        (0..10).map(|it| registry.pool(Pool::builder(format!("pool-{it}"))).unwrap()),
    );
    let url = format!("console://127.0.0.1:{}/shop?token={ROOT}", relay.port);
    registry.report_to(&url).unwrap();

    eventually(|| seen.lock().unwrap().len() >= 2);
    let length = |head: &String| {
        head.lines()
            .find_map(|it| it.strip_prefix("content-length: ")?.parse::<u32>().ok())
    };
    let lengths = Vec::from_iter(seen.lock().unwrap().iter().filter_map(length));
    assert!(4 * lengths[1] <= lengths[0], "{lengths:?}");
}

#[test]
fn a_compressed_body_has_the_same_limit_once_it_is_unpacked() {
    let database = Database::sqlite();
    let console = Replica::start(&database);
    let mut bomb = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    bomb.write_all(&vec![b' '; 5 << 20]).unwrap();
    for (body, status) in [(bomb.finish().unwrap(), 413), (b"{}".to_vec(), 400)] {
        let request = ureq::post(format!(
            "http://{}/api/v1/{APP}/reports?instance=one",
            console.host()
        ));
        let request = request
            .header("Authorization", format!("Bearer {ROOT}"))
            .header("Content-Encoding", "gzip");
        let reply = request.config().proxy(None).build().send(body);
        assert!(
            matches!(reply, Err(ureq::Error::StatusCode(it)) if it == status),
            "{reply:?}"
        );
    }
}

fn past_the_cap_an_instance_is_refused_by_name_unless_another_is_silent(database: &Database) {
    let [first, second] =
        [(); 2].map(|()| Replica::with_flags(database, &["--max-instances", "2"]));
    first.put("", document(4));
    Actor(&first, "one").report(tasks(1, 0));
    Actor(&second, "two").report(tasks(1, 0));
    let refusal = r#""three" cannot join: the application "shop" has 2 instances"#;
    first.refused(
        "POST apps/shop/reports?instance=three",
        report_with(json!({})),
        (409, refusal),
    );
    assert!(
        first.output().contains(r#"instance="three""#)
            && second.get("apps/shop/status")["is_full"] == true
    );
    Actor(&first, "two").report(tasks(1, 0));
    assert_eq!(Actor(&first, "three").document(), document(4));

    database.age_reports("one");
    Actor(&first, "three").report(tasks(1, 0));
    assert_eq!(
        each(&second.get("apps/shop/instances")["instances"], "name"),
        json!(["three", "two"])
    );
}

fn replicas_take_turns_at_the_rounds(database: &Database) {
    let replicas = [(); 2].map(|()| Replica::reporting_every("100ms", database));
    let done = || {
        replicas
            .each_ref()
            .map(|it| it.metric("round_seconds_count").unwrap())
    };
    eventually(|| done().iter().all(|it| *it >= 3.0));
    let done: f64 = done().iter().sum();
    let begun: f64 = database.run("SELECT CAST(number AS text) FROM rounds")[0]
        .parse()
        .unwrap();
    assert!(done <= begun, "{done} of {begun}");
}

#[test]
fn each_instance_has_a_history_and_in_a_large_fleet_an_outlier_misses_no_round() {
    let database = Database::sqlite();
    let console = Replica::start(&database);
    console.put("", document(4));
    let names = Vec::from_iter((0..300).map(|it| format!("i{it:03}")));
    std::thread::scope(|scope| {
        for names in names.chunks(20) {
            let client = Client::clone(&console);
            scope.spawn(move || {
                names
                    .iter()
                    .for_each(|it| Actor(&client, it).report(tasks(100, 0)))
            });
        }
    });
    for (round, completed) in (2..).zip([10, 20, 30]) {
        Actor(&console, "outlier").report(tasks(100, 100 - completed));
        database.begin_a_round();
        becomes(Some(f64::from(round)), || {
            console.metric("round_seconds_count")
        });
    }
    assert_eq!(
        rates(&console, "?instance=outlier"),
        json!([10.0, 20.0, 30.0])
    );
    assert_eq!(rates(&console, "?instance=i150")[0], 100.0);
    assert_eq!(
        database.run("SELECT instance FROM instance_history").len(),
        3 * 200
    );
}

#[test]
fn a_connection_goes_on_after_a_report_wherever_the_next_request_is_cut() {
    let database = Database::sqlite();
    let console = Replica::start(&database);
    console.put("", document(4));
    let (body, token) = (
        report_with(json!({})).to_string(),
        format!("Authorization: Bearer {ROOT}"),
    );
    let report = format!(
        "POST /api/v1/{APP}/reports?instance=one HTTP/1.1\r\n{token}\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let last = format!("GET /api/v1/{APP}/config HTTP/1.1\r\n{token}\r\nConnection: close\r\n\r\n");
    let rest = format!("{report}{last}");
    for cut in [
        0,
        1,
        30,
        report.len() - 5,
        report.len(),
        report.len() + 9,
        rest.len(),
    ] {
        let mut stream = TcpStream::connect(console.host()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
            .write_all(format!("{report}{}", &rest[..cut]).as_bytes())
            .unwrap();
        stream.peek(&mut [0]).unwrap();
        stream.write_all(&rest.as_bytes()[cut..]).unwrap();
        let replies = std::io::read_to_string(stream).unwrap();
        let is_whole =
            replies.matches("HTTP/1.1 200").count() == 3 && replies.ends_with(&document(4));
        assert!(
            is_whole && replies.matches("connection: close").count() == 1,
            "{cut}: {replies}"
        );
    }
}
