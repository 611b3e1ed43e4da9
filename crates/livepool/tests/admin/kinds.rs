//! Limits and external pools, through the routes that thread pools have.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use livepool::{External, Growth, Limit, Usage};
use serde_json::{Value, json};

use crate::support::{becomes, eventually, outcome, panic_quietly};
use crate::{BEARER, Service, TOKEN};

/// A service with one of each kind, and two external pools that say less.
fn service() -> (Service, Arc<AtomicUsize>) {
    let document = "[pools.a]\ncore_size = 2\nmax_size = 9\nqueue_capacity = 'unbounded'\n\
                    [limits.memory]\nmax_size = '1MiB'";
    let (service, size) = (
        Service::with(document, "127.0.0.1:0", TOKEN),
        Arc::new(AtomicUsize::new(8)),
    );
    let (read, written) = (size.clone(), size.clone());
    let db = External::new(move || Usage::new(read.load(SeqCst), 8).waiting(5));
    let externals = [
        ("db", db.on_resize(move |max| written.store(max, SeqCst))),
        ("fixed", External::new(|| Usage::new(4, 1))),
        ("broken", External::new(|| panic_quietly())),
    ];
    for (name, external) in externals {
        service.registry.attach(name, external).unwrap();
    }
    becomes(json!(8), || {
        service.get("pools/db")["settings"]["max_size"].take()
    });
    becomes(json!(4), || {
        service.get("pools/fixed")["settings"]["max_size"].take()
    });
    (service, size)
}

#[test]
fn each_kind_shows_what_it_knows_and_nothing_as_zero() {
    let (service, _) = service();
    let memory = service.registry.get_limit("memory").unwrap();
    let _held = memory.task().name("upload").weight(1000).try_acquire();
    eventually(|| !service.registry.samples("broken").is_empty());
    let row = |pool: &Value| {
        let figures = ["in_use", "limit", "queued", "completed", "threads"];
        json!([
            pool["name"],
            pool["kind"],
            pool["settings"]["max_size"],
            figures.map(|it| &pool["stats"][it])
        ])
    };
    let rows = || {
        Value::from_iter(
            service.get("pools")["pools"]
                .as_array()
                .unwrap()
                .iter()
                .map(row),
        )
    };
    let expected = json!([
        ["a", "threads", 9, [0, 2, 0, 0, 0]],
        [
            "broken",
            "external",
            "unknown",
            [null, null, null, null, null]
        ],
        ["db", "external", 8, [8, 8, 5, null, null]],
        ["fixed", "external", 4, [1, 4, null, null, null]],
        ["memory", "limit", 1 << 20, [1000, 1 << 20, 0, 0, null]],
    ]);
    becomes(expected, rows);

    let broken = service.get("pools/broken");
    assert_eq!(broken["health"]["reason"], "figures unknown");
    assert_eq!(broken["recent"]["utilisation"], Value::Null);
    assert_eq!(
        service.get("pools/broken/samples")["samples"][0]["in_use"],
        Value::Null
    );
    let holder = service.get("pools/memory/workers")["workers"][0]["task"].take();
    assert_eq!(
        (&holder["name"], &holder["weight"]),
        (&json!("upload"), &json!(1000))
    );
}

#[test]
fn each_kind_has_only_its_own_series() {
    let (service, _) = service();
    let pools_with = |metric: &str| {
        let (text, start) = (
            service.registry.prometheus_text(),
            format!("{metric}{{pool=\""),
        );
        let series = text.lines().filter_map(|it| it.strip_prefix(&start));
        Vec::from_iter(series.map(|it| it.replace("\"} ", "="))).join(" ")
    };
    becomes("a=2 db=8 fixed=4 memory=1048576".to_owned(), || {
        pools_with("livepool_concurrency_limit")
    });
    assert_eq!(
        pools_with("livepool_max_size"),
        "db=8 fixed=4 memory=1048576"
    );
    assert_eq!(pools_with("livepool_max_threads"), "a=9");
    assert_eq!(pools_with("livepool_threads"), "a=0");
    assert_eq!(pools_with("livepool_waiting_submitters"), "a=0 memory=0");
    assert_eq!(
        pools_with("livepool_task_wait_seconds_count"),
        "a=0 memory=0"
    );
    becomes("a=0 db=5 memory=0".to_owned(), || {
        pools_with("livepool_queued_tasks")
    });
}

#[test]
fn the_same_routes_change_each_kind_and_undo_it() {
    let (service, size) = service();
    let memory = service.registry.get_limit("memory").unwrap();
    service.ask("PATCH /api/v1/pools/memory", r#"{"max_size": "2MiB"}"#);
    service.ask("PATCH /api/v1/pools/db", r#"{"max_size": 3}"#);
    becomes((2 << 20, 3), || (memory.stats().limit, size.load(SeqCst)));
    service.ask("POST /api/v1/pools/memory/undo", "");
    service.ask("POST /api/v1/pools/db/undo", "");
    becomes((1 << 20, 8), || (memory.stats().limit, size.load(SeqCst)));

    for (name, body, words) in [
        (
            "memory",
            r#"{"keep_alive": "1s"}"#,
            "only a thread pool has this setting",
        ),
        ("a", r#"{"min_size": 1}"#, "only a limit has this setting"),
        (
            "db",
            r#"{"queue_capacity": 1}"#,
            "an external pool has only max_size",
        ),
        ("db", r#"{"max_size": 0}"#, "at least 1"),
        ("fixed", r#"{"max_size": 5}"#, "has no on_resize"),
    ] {
        let reply = service.send(&format!("PATCH /api/v1/pools/{name}"), &[BEARER], body);
        reply.assert_refused(422, words);
    }
}

#[test]
fn advice_is_in_the_kinds_own_words() {
    let (service, _) = service();
    service.ask("PATCH /api/v1/pools/memory", r#"{"run_timeout": "1ms"}"#);
    let _held = service.registry.get_limit("memory").unwrap().try_acquire();
    let says = |name: &str, words: &str| {
        let advice = || service.get(&format!("advice?pool={name}"))["pools"][0]["advice"][0].take();
        eventually(|| advice()["text"].as_str().unwrap().contains(words));
    };
    says("memory", "holds its permit. If the permit has leaked");
    let stuck = service.get("advice?pool=memory")["pools"][0]["advice"][0].take();
    assert_eq!(stuck["settings"], json!({}));
    says("db", "8.0 of its 8 slots are in use, and 5 callers wait");
    says("fixed", "nothing to change");
    says("broken", "its callback panicked");
}

#[test]
fn advice_holds_an_automatic_limit_against_the_size_that_it_chose() {
    let service = Service::start();
    let limit = Limit::builder("auto").max_size(200).growth(Growth::Auto);
    let limit = service.registry.limit(limit).unwrap();
    eventually(|| {
        (0..20).for_each(|_| drop(limit.try_acquire()));
        let size = limit.stats().limit;
        let advice = service.get("advice?pool=auto").to_string();
        size < 200 && advice.contains(&format!(" of {size} permits busy. It chooses"))
    });
}

#[test]
fn a_sample_with_unknown_figures_is_not_busy() {
    let (service, is_broken) = (Service::start(), Arc::new(AtomicBool::new(false)));
    let breaks = Arc::clone(&is_broken);
    let db = External::new(move || match breaks.load(SeqCst) {
        true => panic_quietly(),
        false => Usage::new(7, 2),
    });
    service.registry.attach("db", db).unwrap();
    let latest = || service.registry.samples("db").pop();
    eventually(|| latest().is_some_and(|it| it.in_use() == Some(2)));
    is_broken.store(true, SeqCst);
    eventually(|| latest().is_some_and(|it| it.in_use().is_none()));
    let unknown = latest().unwrap();
    assert_eq!((unknown.utilisation(), unknown.busy_threads()), (0.0, 0.0));

    is_broken.store(false, SeqCst);
    let health = || service.get("pools/db")["health"].take();
    eventually(|| health()["reason"] != "figures unknown");
    assert_eq!(health()["level"], "ok");
}

#[test]
fn failures_show_in_health_and_panics_do_not() {
    let service = Service::start();
    let db = service.registry.limit(Limit::builder("db")).unwrap();
    let pool = service.registry.get("a").unwrap();
    for _ in 0..500 {
        outcome(pool.submit(panic_quietly).unwrap()).unwrap_err();
    }
    (0..500).for_each(|_| db.try_acquire().unwrap().fail());
    let failing = json!({"level": "trouble", "reason": "tasks are failing"});
    becomes(failing, || service.get("pools/db")["health"].take());

    let pool = service.get("pools/a");
    assert_ne!(pool["health"]["level"], "trouble");
    assert_eq!(
        json!([pool["stats"]["failed"], pool["recent"]["failed_rate"]]),
        json!([0, 0.0])
    );
    let metrics = service.send("GET /metrics", &[], "").body;
    for line in [
        "livepool_failed_tasks_total{pool=\"a\"} 0\n",
        "livepool_failed_tasks_total{pool=\"db\"} 500\n",
        "livepool_submitted_tasks_total{pool=\"db\"} 500\n",
    ] {
        assert!(metrics.contains(line), "{line}");
    }
    let outcomes = metrics
        .lines()
        .filter(|it| it.starts_with("livepool_tasks_total") && it.contains("\"db\""));
    let count = |line: &str| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
    assert_eq!(outcomes.map(count).sum::<u64>(), 500);
}
