//! What an operations team relies on: metrics, logs, and a drain.

use std::io::Write;
use std::net::TcpStream;
use std::thread;

use serde_json::{Value, json};

use crate::rig::*;
use crate::support::{becomes, eventually};

#[test]
fn the_metrics_are_those_of_the_manual_and_hold_no_name_that_a_user_chose() {
    let database = Database::sqlite();
    let console = Replica::start(&database);
    console.put("", document(4));
    Actor(&console, "one").report(tasks(1, 0));
    console
        .with("wrong")
        .refused("GET apps/shop/pools/a", "", (401, "token"));

    let refusals =
        r#"requests_total{method="GET",route="/api/v1/apps/{app}/pools/{name}",status="401"}"#;
    assert_eq!(
        [refusals, r#"instances{state="live"}"#].map(|it| console.metric(it)),
        [Some(1.0); 2]
    );
    let (text, manual) = (
        console.with("").text("GET", "/metrics", "").1,
        include_str!("../../../../docs/deploying.md"),
    );
    assert!(!text.contains("shop"), "{text}");
    for line in text.lines().filter_map(|it| it.strip_prefix("# TYPE ")) {
        let name = line.split(' ').next().unwrap();
        assert!(
            name.starts_with("livepool_console_") && manual.contains(&format!("`{name}`")),
            "{name}"
        );
    }
}

#[test]
fn each_line_of_the_log_is_one_object_with_no_secret() {
    let database = Database::sqlite();
    let console = Replica::with_flags(&database, &["--log-format", "json"]);
    console.put("reason=secret", document(4));
    let ada = console.add_user("ada", "viewer");
    ada.refused("PUT apps/shop/config", "", (403, "operator"));

    let output = console.output();
    let lines = output.lines().filter(|it| it.starts_with('{'));
    let lines = Vec::from_iter(lines.map(|it| it.parse::<Value>().unwrap()));
    let facts = |line: &Value| {
        json!(["level", "method", "path", "status", "actor", "client"].map(|it| &line[it]))
    };
    assert_eq!(
        facts(&lines[1]),
        json!([
            "INFO",
            "PUT",
            "/api/v1/apps/shop/config",
            200,
            "root token",
            "127.0.0.1"
        ])
    );
    assert_eq!(lines.last().unwrap()["status"], 403);
    assert!(
        [ROOT, PASSWORD, &ada.token, "secret"]
            .iter()
            .all(|it| !output.contains(it)),
        "{output}"
    );
}

#[test]
#[cfg(unix)]
fn sigterm_ends_the_polls_finishes_a_change_and_leaves_one_whole_file() {
    let database = Database::sqlite();
    let mut console = Replica::start(&database);
    console.put("", document(4));
    let tag = console.get("apps/shop/feed")["tag"].take();
    let poll = format!("{APP}/feed?seen={}&wait=60s", tag.as_str().unwrap());
    let change = console.begin("PUT /api/v1/apps/shop/config", document(5).len());
    let (client, (waiting, is_waiting)) = (Client::clone(&console), std::sync::mpsc::channel());
    let relay = Relay::to(console.port, move |_| {
        let _ = waiting.send(());
        Fate::Passed
    });
    let poller = thread::spawn(move || {
        Client {
            port: relay.port,
            ..client
        }
        .text("GET", &poll, "")
        .0
    });
    is_waiting.recv().unwrap();
    // These are the poll's, the change's, and the one that asks.
    becomes(Some(3.0), || console.metric("connections"));

    console.signal("TERM");
    assert_eq!(poller.join().unwrap(), 204);
    eventually(|| TcpStream::connect(console.host()).is_err());
    assert_eq!(change.finish(&document(5)), 200);
    assert!(console.wait());
    assert!(!console.output().contains("ERROR"), "{}", console.output());

    let copy = Database::sqlite();
    let file = |it: &Database| it.url.replace("sqlite://", "");
    std::fs::copy(file(&database), file(&copy)).unwrap();
    // Only without a log can it be read on a disk that is full or read-only.
    assert_eq!(copy.run("PRAGMA journal_mode"), ["delete"]);
    assert_eq!(Replica::start(&copy).config(), document(5));
}

#[test]
#[cfg(unix)]
fn a_drain_waits_for_a_slow_reader_of_a_large_reply() {
    let database = Database::sqlite();
    let console = Replica::start(&database);
    // In the feed's JSON, this grows past what the kernel's buffers take.
    let text = document(4) + &format!("#{}\n", "\"".repeat(4_000_000));
    console.put("", text);
    let mut stream = TcpStream::connect(console.host()).unwrap();
    write!(stream, "GET /api/v1/{APP}/feed HTTP/1.1\r\nAuthorization: Bearer {ROOT}\r\nConnection: close\r\n\r\n").unwrap();
    stream.peek(&mut [0]).unwrap();

    console.signal("TERM");
    eventually(|| TcpStream::connect(console.host()).is_err());
    assert!(std::io::read_to_string(stream).unwrap().ends_with('}'));
}
