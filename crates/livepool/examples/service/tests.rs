//! The service over HTTP. The console's tests have it join a console.

#[path = "../../tests/support/mod.rs"]
mod support;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use livepool::{Registry, State};
use serde_json::{Value, json};
use support::{becomes, eventually, occupy};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use super::*;

const ONCALL: &str = "oncall:change me";
const HASH_OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

struct Service {
    address: SocketAddr,
    registry: Registry,
    file: PathBuf,
    server: JoinHandle<Vec<Leftovers>>,
    runtime: Runtime,
    _folder: tempfile::TempDir,
}

impl Service {
    /// The timeouts are left out, so that a slow machine changes no outcome.
    fn start<F: Future<Output = ()> + Send + 'static>(stop: fn() -> F) -> Self {
        let (folder, runtime) = (tempfile::tempdir().unwrap(), Runtime::new().unwrap());
        let (file, text) = (folder.path().join("app.toml"), include_str!("app.toml"));
        let lines = Vec::from_iter(text.lines().filter(|it| !it.contains("_timeout")));
        let alerts =
            "\n[livepool.alerts]\ncheck_every = '20ms'\nrules.rejected.resolve_after = '1h'\n";
        let billing = format!("{:?}", folder.path().join("billing.db"));
        let text = lines
            .join("\n")
            .replace("\"file:/billing?vfs=memdb\"", &billing);
        std::fs::write(&file, text + alerts).unwrap();
        let app = runtime.block_on(app::start(&file)).unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let stop = runtime.block_on(async { Some(stop()) }).unwrap();
        Self {
            address: listener.local_addr().unwrap(),
            registry: app.registry.clone(),
            file,
            server: runtime.spawn(serve(listener, app, stop)),
            runtime,
            _folder: folder,
        }
    }

    fn api(&self, method: &str, path: &str, body: impl ToString) -> (u16, Value) {
        let line = format!("{method} /admin/pools/api/v1/{path}");
        let (status, _, body) = request(self.address, ONCALL, &line, &body.to_string());
        (status, body.parse().unwrap())
    }

    fn set(&self, pool: &str, settings: Value) {
        let (status, reply) = self.api("PATCH", &format!("pools/{pool}"), settings);
        assert_eq!(status, 200, "{reply}");
    }

    fn metric(&self, series: &str) -> Option<u64> {
        let (_, _, text) = request(self.address, ONCALL, "GET /admin/pools/metrics", "");
        let value = |line: &str| line.strip_prefix(series)?.trim().parse().ok();
        text.lines().find_map(value)
    }

    fn limit_of(&self, pool: &str) -> Option<u64> {
        self.metric(&format!("livepool_concurrency_limit{{pool=\"{pool}\"}}"))
    }

    fn flood(&self, uploads: usize) -> Vec<thread::JoinHandle<(u16, String, String)>> {
        let address = self.address;
        let upload = move || request(address, "", "POST /files", "abc");
        Vec::from_iter((0..uploads).map(|_| thread::spawn(upload)))
    }
}

/// Returns the status, the head and the body. `line` may end with ` for TENANT`.
fn request(server: SocketAddr, user: &str, line: &str, body: &str) -> (u16, String, String) {
    let (mut stream, length) = (TcpStream::connect(server).unwrap(), body.len());
    let user = match user.starts_with("Bearer ") {
        true => format!("Authorization: {user}"),
        false => format!("Authorization: Basic {}", BASE64_STANDARD.encode(user)),
    };
    let (line, tenant) = line.split_once(" for ").unwrap_or((line, "test"));
    let head = format!(
        "{line} HTTP/1.0\r\nHost: test\r\nTenant: {tenant}\r\n{user}\r\nContent-Length: {length}"
    );
    (stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())).unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), head.into(), body.into())
}

#[test]
fn an_upload_passes_every_bound_and_a_failure_is_counted() {
    let service = Service::start(std::future::pending);
    let send = |line: &str, body| {
        let (status, _, body) = request(service.address, "", line, body);
        (status, body)
    };
    assert_eq!(send("POST /files", "abc"), (200, HASH_OF_ABC.into()));
    assert_eq!(
        send(&format!("GET /files/{HASH_OF_ABC}"), ""),
        (200, "3".into())
    );
    assert_eq!(send("GET /files/0", "").0, 404);
    assert_eq!(send("POST /files", "").0, 502);

    for (pool, completed, failed) in [("inbound", 4, 1), ("scanner", 2, 1), ("hashing", 1, 0)] {
        becomes([Some(completed), Some(failed)], || {
            [
                format!("livepool_tasks_total{{pool=\"{pool}\",outcome=\"completed\"}}"),
                format!("livepool_failed_tasks_total{{pool=\"{pool}\"}}"),
            ]
            .map(|it| service.metric(&it))
        });
    }
}

#[test]
fn a_quiet_tenant_gets_in_beside_a_noisy_one_and_each_is_billed() {
    let service = Service::start(std::future::pending);
    service.set("hashing", json!({"queue_capacity": 8}));
    let hashing = service.registry.get("hashing").unwrap();
    let (slow_hashes, noisy) = (occupy(&hashing, 2), service.flood(12));
    becomes((4, 8), || {
        (hashing.stats().queued, hashing.stats().rejected)
    });
    let address = service.address;
    let quiet = thread::spawn(move || request(address, "", "POST /files for quiet", "abc"));
    let groups = || service.api("GET", "pools/hashing", "").1["groups"].take();
    let group = |name, queued| json!({"name": name, "in_use": 0, "queued": queued, "waiting": 0});
    becomes(json!([group("test", 4), group("quiet", 1)]), groups);

    slow_hashes.open();
    noisy.into_iter().for_each(|it| drop(it.join()));
    assert_eq!(quiet.join().unwrap().0, 200);
    let bills = ["GET /bill", "GET /bill for quiet"].map(|it| request(address, "", it, "").2);
    assert_eq!(bills, ["12", "3"]);
}

#[test]
fn the_code_keeps_an_operator_from_giving_sqlite_too_many_threads() {
    let service = Service::start(std::future::pending);
    let (status, refusal) = service.api("PATCH", "pools/billing", json!({"max_size": 500}));
    assert_eq!(status, 422);
    assert!(refusal.to_string().contains("at most 4"), "{refusal}");
}

#[test]
fn an_overload_is_refused_and_raises_an_alert_while_an_operator_gets_in_and_mends_it() {
    let service = Service::start(std::future::pending);
    service.set("inbound", json!({"max_size": 4, "queue_capacity": 6}));
    let slow_hashes = occupy(&service.registry.get("hashing").unwrap(), 2);
    let flood = service.flood(30);
    let inbound = || {
        let stats = service.api("GET", "pools/inbound", "").1["stats"].take();
        json!([stats["in_use"], stats["queued"], stats["rejected"]])
    };
    becomes(json!([4, 6, 20]), inbound);
    let in_use = "livepool_concurrency_in_use{pool=\"inbound\"}";
    assert_eq!(service.metric(in_use), Some(4));
    eventually(|| {
        let firing = service.api("GET", "alerts", "").1["firing"].take();
        let is_it = |it: &Value| it["rule"] == "rejected" && it["pool"] == "inbound";
        firing.as_array().unwrap().iter().any(is_it)
    });

    service.set("inbound", json!({"max_size": 10}));
    assert_eq!(inbound(), json!([10, 0, 20]));
    slow_hashes.open();
    let replies = flood.into_iter().map(|client| client.join().unwrap());
    let (served, refused): (Vec<_>, Vec<_>) = replies.partition(|(status, ..)| *status == 200);
    assert_eq!(served.len(), 10);
    for (status, head, _) in refused {
        assert!(status == 503 && head.contains("retry-after: 1"), "{head}");
    }
}

#[test]
fn each_member_changes_from_the_file_and_from_the_page() {
    let service = Service::start(std::future::pending);
    let sizes = || ["inbound", "scanner", "hashing", "db"].map(|it| service.limit_of(it).unwrap());
    becomes([200, 16, 2, 4], sizes);

    let text = std::fs::read_to_string(&service.file).unwrap();
    let text = text.replace("max_size = ", "max_size = 1");
    std::fs::write(
        &service.file,
        text + "[livepool.defaults]\ngrowth = 'eager'",
    )
    .unwrap();
    becomes([1200, 116, 12, 14], sizes);

    for pool in ["inbound", "scanner", "hashing", "db"] {
        service.set(pool, json!({"max_size": 3}));
    }
    becomes([3; 4], sizes);
    let latest = service.registry.history().pop().unwrap().to_string();
    assert!(latest.contains("oncall"), "{latest}");

    let workers = service.runtime.metrics().num_workers() as u64;
    assert_eq!(service.limit_of("tokio"), Some(workers));
    let (status, refusal) = service.api("PATCH", "pools/tokio", json!({"max_size": workers + 1}));
    assert_eq!(status, 422);
    assert!(refusal.to_string().contains("only watched"), "{refusal}");
}

#[test]
fn the_page_is_behind_the_services_sign_in() {
    let service = Service::start(std::future::pending);
    let (page, change) = ("GET /admin/pools/", "PATCH /admin/pools/api/v1/pools/db");
    for (user, line, expected) in [
        ("", page, 401),
        ("oncall:guest", page, 401),
        ("guest:guest", page, 200),
        ("guest:guest", change, 403),
        (ONCALL, change, 200),
        ("Bearer oncall:guest", change, 401),
        ("Bearer guest:guest", change, 403),
        ("Bearer oncall:change me", change, 200),
    ] {
        let (status, ..) = request(service.address, user, line, r#"{"max_size": 5}"#);
        assert_eq!(status, expected, "{user} {line}");
    }
}

#[test]
fn sigterm_lets_the_requests_under_way_finish() {
    let service = Service::start(|| stop_signal().unwrap());
    let hashing = service.registry.get("hashing").unwrap();
    let slow_hashes = occupy(&hashing, 2);
    let uploads = service.flood(8);
    becomes(8, || hashing.stats().queued);

    let terminate = format!("kill -TERM {}", std::process::id());
    let sent = Command::new("sh").args(["-c", &terminate]).status();
    assert!(sent.unwrap().success());
    eventually(|| TcpStream::connect(service.address).is_err());
    slow_hashes.open();
    for upload in uploads {
        assert_eq!(upload.join().unwrap().2, HASH_OF_ABC);
    }
    assert!(service.runtime.block_on(service.server).unwrap().is_empty());
    let inbound = service.registry.get_limit("inbound").unwrap();
    assert_eq!([hashing.state(), inbound.state()], [State::Terminated; 2]);
}
