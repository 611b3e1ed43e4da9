//! What the API shows.

use livepool::Pool;
use serde_json::json;

use crate::support::*;
use crate::{DOCUMENT, Service, TOKEN};

#[test]
fn each_value_says_which_layer_it_comes_from() {
    let service = Service::start();
    let pool = service
        .registry
        .pool(Pool::builder("a").queue_capacity(7))
        .unwrap();
    pool.update(|it| it.run_timeout = Some(HOUR)).unwrap();
    let pool = service.get("pools/a");
    let keys = [
        "rejection",
        "keep_alive",
        "queue_capacity",
        "max_size",
        "run_timeout",
    ];
    assert_eq!(
        json!(keys.map(|it| &pool["settings"][it])),
        json!(["abort", "9s", 7, 4, "3600s"])
    );
    assert_eq!(
        keys.map(|it| &pool["layers"][it]),
        ["built_in", "defaults", "code", "document", "override"]
    );

    service
        .registry
        .pool(Pool::builder("b").core_size(60_000))
        .unwrap();
    assert_eq!(service.get("pools")["pools"][1]["yielding"], "max_size");
}

#[test]
fn a_pool_that_joins_later_is_listed_exported_and_editable_at_once() {
    let service = Service::start();
    assert_eq!(service.get("pools")["pools"][1], json!(null));
    let late = Pool::builder("late").max_size(2);
    let late = service.registry.pool(late).unwrap();
    assert_eq!(service.get("pools")["pools"][1]["name"], "late");
    let metrics = service.send("GET /metrics", &[], "").body;
    assert!(metrics.contains("livepool_max_threads{pool=\"late\"} 2"));
    service.ask("PATCH /api/v1/pools/late", r#"{"max_size": 9}"#);
    assert_eq!(late.settings().max_size, 9);
}

#[test]
fn a_pool_in_trouble_shows_with_its_tasks_samples_and_alerts() {
    let service = Service::with(
        &format!(
            "{DOCUMENT}[alerts]\ncheck_every = '50ms'\nrules.rejected.resolve_after = '1h'\nrules.queue_full.enabled = false\nrules.stalled.enabled = false\nchannels.ops.kind = 'custom'"
        ),
        "127.0.0.1:0",
        TOKEN,
    );
    let (pool, gate) = (
        Pool::builder("订单 a/b?").max_size(1).queue_capacity(1),
        Gate::default(),
    );
    let pool = service.registry.pool(pool).unwrap();
    let path = "pools/%E8%AE%A2%E5%8D%95%20a%2Fb%3F";
    assert_eq!(
        service.get(path)["health"],
        json!({"level": "idle", "reason": null})
    );
    outcome(pool.submit(|| ()).unwrap()).unwrap();
    pool.task().name("invoice").execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    eventually(|| {
        let _ = pool.execute(|| ());
        let pool = service.get(path);
        pool["health"]["reason"] == "rejecting tasks" && pool["firing"][0] == "rejected"
    });

    assert_eq!(
        service.get("pools")["pools"][1]["health"]["level"],
        "trouble"
    );
    let worker = &service.get(&format!("{path}/workers"))["workers"][0];
    assert_eq!(
        [&worker["thread"], &worker["task"]["name"]],
        ["订单 a/b?-1", "invoice"]
    );
    eventually(|| {
        service.get(&format!("{path}/samples"))["samples"]
            .as_array()
            .unwrap()
            .len()
            > 1
    });
    let samples = service.get(&format!("{path}/samples?last=1"))["samples"].take();
    assert_eq!(
        (samples.as_array().unwrap().len(), &samples[0]["queued"]),
        (1, &json!(1))
    );
    let alerts = service.get("alerts");
    assert_eq!(
        [&alerts["firing"][0]["rule"], &alerts["channels"][0]["name"]],
        ["rejected", "ops"]
    );
    gate.open();
}

#[test]
fn a_hand_off_is_in_trouble_while_submitters_wait_for_room() {
    let service = Service::start();
    let hand_off = r#"{"queue_capacity": 0, "rejection": "block", "max_waiting": 500}"#;
    let changed = service.ask("PATCH /api/v1/pools/a", hand_off);
    assert_eq!(changed["settings"]["max_waiting"], 500);
    let metrics = service.send("GET /metrics", &[], "").body;
    assert!(metrics.contains("livepool_max_waiting_submitters{pool=\"a\"} 500\n"));

    let pool = service.registry.get("a").unwrap();
    let gate = occupy(&pool, 4);
    let health = || service.get("pools/a")["health"].take();
    assert_ne!(health()["level"], "trouble");
    let calls = line_up(&pool, 300);
    assert_eq!(
        health(),
        json!({"level": "trouble", "reason": "waiting for room"})
    );
    becomes(json!(300), || {
        service.get("pools/a/samples?last=1")["samples"][0]["waiting"].clone()
    });
    drop(calls);
    assert_ne!(health()["level"], "trouble");
    gate.open();
}

#[test]
fn the_status_has_the_sources_health_and_the_warnings() {
    let service = Service::with(
        &format!("{DOCUMENT}queue_capacity = 'unbounded'"),
        "127.0.0.1:0",
        TOKEN,
    );
    assert!(
        service.get("status")["warnings"][0]
            .as_str()
            .unwrap()
            .contains("never reached")
    );
    let error = service
        .file
        .publish_invalid(&service.registry, "[pools.a]\nmax_sise = 1");
    assert_eq!(service.get("status")["source"]["error"], error.to_string());
}

#[test]
fn metrics_and_the_pages_files_are_served_and_a_wrong_address_is_explained() {
    let service = Service::start();
    let metrics = service.send("GET /metrics", &[], "");
    assert!(
        metrics.head.contains("version=0.0.4")
            && metrics.body.contains("livepool_max_threads{pool=\"a\"} 4")
    );
    assert_eq!(service.get("openapi.json")["openapi"], "3.1.0");
    assert_eq!(service.send("HEAD /", &[], "").body, "");
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/admin/page")).unwrap() {
        let path = file.unwrap().path();
        let target = match path.file_name().unwrap().to_str().unwrap() {
            name if name.ends_with(".d.ts") => continue,
            "index.html" => "GET /".into(),
            name => format!("GET /assets/{name}"),
        };
        let reply = service.send(&target, &[], "");
        assert_eq!(reply.body, std::fs::read_to_string(path).unwrap());
        assert!(
            reply
                .head
                .contains("content-security-policy: default-src 'none'; script-src 'self';")
        );
    }
    for (request, status, words) in [
        (
            "GET /api/v1/pools/aa",
            404,
            "no pool \"aa\"; did you mean \"a\"?",
        ),
        ("GET /assets/..%2F..%2FCargo.toml", 404, "no such file"),
        ("GET /api/v2", 404, "no such route"),
        ("PUT /api/v1/pools/a", 405, "takes GET, PATCH"),
        ("GET /api/v1/pools/%FF", 400, "not UTF-8"),
        (
            "GET /api/v1/pools/a/samples?last=x",
            400,
            "last: \"x\" is not a whole number",
        ),
    ] {
        service.send(request, &[], "").assert_refused(status, words);
    }
}
