//! Set, preview, expiry, clear and undo.

use std::thread;

use livepool::{Origin, Pool, Rejection};
use serde_json::{Value, json};

use crate::support::*;
use crate::{BEARER, DOCUMENT, Service};

const PATCH: &str = "PATCH /api/v1/pools/a";
const UNDO: &str = "POST /api/v1/pools/a/undo";

fn layer(service: &Service, key: &str) -> Value {
    service.get("pools/a")["layers"][key].take()
}

#[test]
fn a_preview_says_what_a_change_then_does() {
    let (service, body) = (
        Service::start(),
        "\u{feff}{\"core_size\": 8, \"MAX_SIZE\": \"16\", \"keep_alive\": \"9s\"}",
    );
    let preview = service.ask(&format!("{PATCH}?dry_run=true"), body);
    assert_eq!(
        (
            service.sizes(),
            service.registry.history().len(),
            &preview["version"]
        ),
        ((2, 4), 0, &json!(1))
    );

    let applied = service.ask(&format!("{PATCH}?version=1"), body);
    assert_eq!((service.sizes(), &applied["version"]), ((8, 16), &json!(2)));
    for field in ["changes", "settings", "layers"] {
        assert_eq!(preview[field], applied[field]);
    }
    assert_eq!(
        applied["changes"][1],
        json!({"key": "max_size", "old": "4", "new": "16", "expires": null})
    );
    assert_eq!(layer(&service, "keep_alive"), "defaults");
    assert_eq!(
        service.registry.history()[0].origin,
        Origin::Admin("127.0.0.1".into())
    );
    assert_eq!(service.ask(PATCH, body)["version"], 2);
}

#[test]
fn a_bad_change_is_refused_whole_and_by_name() {
    let service = Service::start();
    #[rustfmt::skip]
    let cases = [
        ("", r#"{"core_size": 5}"#, 422, "core_size is 5, above max_size 4"),
        ("", r#"{"core_size": 1, "max_size": 0}"#, 422, "max_size must be at least 1"),
        ("?dry_run=true", r#"{"max_size": 70000}"#, 422, "over the limit of 65535"),
        ("", r#"{"max_size": 8, "max_sise": 8}"#, 422, "did you mean \"max_size\"?"),
        ("", r#"{"max_size": 8, "max_size": 9}"#, 422, "duplicate"),
        ("", r#"{"keep_alive": 60}"#, 422, "needs a unit"),
        ("", r#"{"max_size": "${UNSET_A:8}"}"#, 422, "is not a whole number"),
        ("", r#"{"max_size": [8]}"#, 422, "expected a single value"),
        ("", "max_size=8", 422, "invalid JSON"),
        ("", "[]", 422, "expected a JSON object"),
        ("", "", 422, "expected a JSON object"),
        ("?dryrun=true", r#"{"max_size": 8}"#, 400, "unknown parameter \"dryrun\""),
        ("?dry_run=maybe", r#"{"max_size": 8}"#, 400, "neither true nor false"),
        ("?dry_run=1&dry_run=0", r#"{"max_size": 8}"#, 400, "repeated"),
        ("?for=30", r#"{"max_size": 8}"#, 400, "needs a unit"),
        ("?for=9999y", r#"{"max_size": 8}"#, 400, "is not from 1ms"),
        ("?for=1h", r#"{"max_size": null}"#, 422, "cannot be cleared for a time"),
        ("?version=7", r#"{"max_size": 8}"#, 409, "is at version 1"),
    ];
    for (query, body, status, words) in cases {
        service
            .send(&format!("{PATCH}{query}"), &[BEARER], body)
            .assert_refused(status, words);
    }
    assert_eq!(
        service.send(PATCH, &[BEARER], cases[0].1).json()["error"]["key"],
        "core_size"
    );
    assert_eq!(
        (service.sizes(), &service.get("pools/a")["version"]),
        ((2, 4), &json!(1))
    );
}

#[test]
fn of_many_who_saw_one_version_just_one_wins() {
    let service = &Service::start();
    let set = |max| {
        service
            .send(
                &format!("{PATCH}?version=1"),
                &[BEARER],
                &format!("{{\"max_size\": {max}}}"),
            )
            .status
    };
    let statuses = thread::scope(|scope| {
        [5, 6, 7, 8]
            .map(|max| scope.spawn(move || set(max)))
            .map(|it| it.join().unwrap())
    });
    assert_eq!(
        statuses.iter().filter(|it| **it == 409).count(),
        3,
        "{statuses:?}"
    );

    // The document and code move the version too, but a reload that changes nothing does not.
    service.file.publish(&service.registry, DOCUMENT);
    service
        .file
        .publish(&service.registry, &DOCUMENT.replace("9s", "8s"));
    service
        .registry
        .get("a")
        .unwrap()
        .update(|it| it.core_size = 1)
        .unwrap();
    assert_eq!(service.get("pools/a")["version"], 4);
}

#[test]
fn a_temporary_override_ends_by_itself_and_gives_way_to_the_one_before() {
    let service = Service::start();
    service.ask(PATCH, r#"{"max_size": 8}"#);
    let applied = service.ask(
        &format!("{PATCH}?for=1h"),
        r#"{"core_size": 32, "max_size": 64}"#,
    );
    assert_eq!(
        applied["expires"]["max_size"],
        applied["changes"][1]["expires"]
    );
    // The same value again moves its end.
    service.ask(
        &format!("{PATCH}?for=10ms"),
        r#"{"core_size": 32, "max_size": 64}"#,
    );
    becomes(json!({}), || service.get("pools/a")["expires"].take());
    assert_eq!(service.sizes(), (2, 8));
    assert_eq!(
        service.registry.history().last().unwrap().origin,
        Origin::Expiry
    );
}

#[test]
fn only_so_many_temporary_overrides_of_one_key_can_wait() {
    let service = Service::start();
    let set = |minutes: usize, max: usize| {
        let body = format!(r#"{{"max_size": {max}}}"#);
        service.send(&format!("{PATCH}?for={minutes}m"), &[BEARER], &body)
    };
    for n in 0..16 {
        assert_eq!(set(100 - n, 10 + n).status, 200);
    }
    let refused = set(50, 99);
    refused.assert_refused(422, "limit of 16 temporary overrides");
    assert_eq!(refused.json()["error"]["key"], "max_size");
    assert_eq!(service.sizes(), (2, 25));

    // Another key has its own limit, and one that outlasts the rest takes their place.
    service.ask(&format!("{PATCH}?for=1m"), r#"{"core_size": 3}"#);
    assert_eq!(set(200, 99).status, 200);
    service.ask(UNDO, "");
    assert_eq!(service.sizes(), (3, 25));
    set(50, 99).assert_refused(422, "limit of 16");
}

#[test]
fn stacked_overrides_all_end_and_so_does_one_that_an_undo_brought_back() {
    let service = Service::start();
    let set = |time: &str, body: &str| service.ask(&format!("{PATCH}?for={time}"), body);
    set("1h", r#"{"max_size": 8}"#);
    set("1s", r#"{"max_size": 16}"#);
    set("300ms", r#"{"core_size": 3}"#);
    // The alarm now rings while the override of max_size is away, and is set for much later.
    set("2h", r#"{"max_size": 32}"#);
    becomes((2, 32), || service.sizes());
    service.ask(UNDO, "");
    becomes((2, 8), || service.sizes());

    set("200ms", r#"{"max_size": 16}"#);
    set("100ms", r#"{"max_size": 32}"#);
    becomes((2, 8), || service.sizes());
}

#[test]
fn a_change_of_lifetime_alone_is_a_change_and_an_undo_revives_nothing_that_expired() {
    let (service, body) = (Service::start(), r#"{"max_size": 8}"#);
    for query in ["?for=1h", "", "?for=10ms"] {
        service.ask(&format!("{PATCH}{query}"), body);
    }
    becomes((2, 4), || service.sizes());
    becomes(4, || service.registry.history().len());
    let history = Vec::from_iter(
        service
            .registry
            .history()
            .iter()
            .map(|it| it.change.to_string()),
    );
    assert_eq!(
        history,
        [
            "max_size 4 -> 8 for a time",
            "max_size 8 -> 8 for good",
            "max_size 8 -> 8 for a time",
            "max_size 8 -> 4"
        ]
    );

    service.ask("DELETE /api/v1/pools/a/overrides", "");
    service.ask(&format!("{PATCH}?for=10ms"), r#"{"max_size": 64}"#);
    becomes(6, || service.registry.history().len());
    assert_eq!(
        (&service.ask(UNDO, "")["changes"], service.sizes()),
        (&json!([]), (2, 4))
    );
}

#[test]
fn an_override_ends_when_it_is_cleared_or_the_document_changes_its_key() {
    let service = Service::start();
    let set = || {
        service.ask(
            &format!("{PATCH}?for=1h"),
            r#"{"core_size": 3, "max_size": 8}"#,
        )
    };
    set();
    service.ask(PATCH, r#"{"core_size": null}"#);
    assert_eq!(service.sizes(), (2, 8));
    service.ask("DELETE /api/v1/pools/a/overrides?dry_run", "");
    assert_eq!(service.sizes(), (2, 8));
    service.ask("DELETE /api/v1/pools/a/overrides", "");
    assert_eq!(
        (service.sizes(), layer(&service, "max_size")),
        ((2, 4), json!("document"))
    );
    set();
    service.file.publish(
        &service.registry,
        &DOCUMENT.replace("max_size = 4", "max_size = 5"),
    );
    assert_eq!(service.sizes(), (3, 5));
}

#[test]
fn undo_walks_back_through_changes_of_every_origin() {
    let service = Service::start();
    service.ask(PATCH, r#"{"core_size": 1}"#);
    service.file.publish(
        &service.registry,
        &DOCUMENT.replace("max_size = 4", "max_size = 6"),
    );
    service
        .registry
        .get("a")
        .unwrap()
        .update(|it| it.max_size = 7)
        .unwrap();
    assert_eq!(
        service.ask(&format!("{UNDO}?dry_run=true"), "")["changes"][0]["new"],
        "6"
    );

    for (sizes, layers) in [
        ((1, 6), ["override", "document"]),
        ((1, 4), ["override", "override"]),
        ((2, 4), ["document", "override"]),
    ] {
        service.ask(UNDO, "");
        assert_eq!(service.sizes(), sizes);
        assert_eq!(
            ["core_size", "max_size"].map(|key| layer(&service, key)),
            layers
        );
    }
    service
        .send(UNDO, &[BEARER], "")
        .assert_refused(409, "no change to undo");
    let history = service.get("changes?pool=a");
    let links = history["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["undone"], it["undoes"]]));
    assert_eq!(
        Value::from_iter(links),
        json!([
            [true, null],
            [true, null],
            [true, null],
            [false, 3],
            [false, 2],
            [false, 1]
        ])
    );
}

#[test]
fn undo_brings_back_codes_handler_and_nothing_of_a_pool_that_has_left() {
    let (service, handler) = (Service::start(), Rejection::custom(|_| {}));
    let pool = service
        .registry
        .pool(Pool::builder("a").rejection(handler.clone()))
        .unwrap();
    service.ask(PATCH, r#"{"rejection": "block"}"#);
    service.ask(UNDO, "");
    assert_eq!(pool.settings().rejection, handler);

    service.ask(PATCH, r#"{"max_size": 9}"#);
    service.registry.remove("a");
    service.registry.pool(Pool::builder("a")).unwrap();
    service
        .send(UNDO, &[BEARER], "")
        .assert_refused(409, "no change to undo");
}

#[test]
fn nice_is_a_number_and_a_gauge_and_no_label() {
    let service = Service::start();
    let lines_with_nice = || {
        let metrics = service.send("GET /metrics", &[], "").body;
        let lines = metrics
            .lines()
            .filter(|it| !it.starts_with('#') && it.contains("nice"));
        Vec::from_iter(lines.map(String::from))
    };
    assert_eq!(lines_with_nice().len(), 1);
    assert_eq!(
        service.ask(PATCH, r#"{"nice": -3}"#)["settings"]["nice"],
        -3
    );
    assert_eq!(lines_with_nice(), ["livepool_nice{pool=\"a\"} -3"]);
    (service.send(PATCH, &[BEARER], r#"{"nice": 20}"#)).assert_refused(422, "from -20 to 19");
    assert_eq!(service.ask(UNDO, "")["settings"]["nice"], "none");
}

#[test]
fn each_key_can_keep_its_own_end() {
    let service = Service::start();
    let set = |query: &str, body| service.ask(&format!("PATCH /api/v1/pools/a?{query}"), body);
    set("for=1h", r#"{"max_size": 8}"#);
    let before = set("for=2h", r#"{"queue_capacity": 7}"#);
    let after = set(
        "for=same",
        r#"{"max_size": 9, "queue_capacity": 6, "core_size": 1}"#,
    );
    assert_eq!(after["expires"], before["expires"]);
    assert_eq!(after["changes"].as_array().unwrap().len(), 3);
    assert_eq!(
        set("for=same", r#"{"max_size": 9}"#)["version"],
        after["version"]
    );
}

#[test]
fn a_change_for_another_incarnation_is_refused() {
    let (former, service) = (Service::start().get("pools/a"), Service::start());
    let send = |pool: &serde_json::Value| {
        let request = format!(
            "PATCH /api/v1/pools/a?version=1&incarnation={}",
            pool["incarnation"]
        );
        service.send(&request, &[BEARER], r#"{"max_size": 8}"#)
    };
    let refusal = send(&former);
    assert!(
        refusal.status == 409 && refusal.body.contains("made anew"),
        "{refusal:?}"
    );
    assert_eq!(send(&service.get("pools/a")).status, 200);
}

#[test]
fn documents_and_code_push_no_operators_change_out_of_the_history() {
    let document = |seconds: u64| {
        let idle = String::from_iter((0..300).map(|n| format!("[pools.idle-{n}]\n")));
        format!(
            "[defaults]\nkeep_alive = '{seconds}s'\n[pools.a]\nkeep_alive = '1s'\nmax_size = 4\n{idle}"
        )
    };
    let service = Service::with(&document(9), "127.0.0.1:0", crate::TOKEN);
    service.ask("PATCH /api/v1/pools/a", r#"{"max_size": 8}"#);
    let idle = service.registry.get("idle-0").unwrap();
    for seconds in 1..=4 {
        service.file.replace(&document(seconds));
        becomes(1 + 300 * seconds, || {
            service.registry.history().last().unwrap().number
        });
    }
    for capacity in 1..=1100 {
        idle.update(|it| it.queue_capacity = livepool::Capacity::Bounded(capacity))
            .unwrap();
    }
    let changes = service.get("changes?pool=a");
    assert_eq!(
        json!([changes["undoable"], changes["dropped"]]),
        json!([1, 176 + 76])
    );
    assert!(service.registry.history().is_sorted_by_key(|it| it.number));
    let undone = service.ask("POST /api/v1/pools/a/undo", "");
    assert_eq!(undone["settings"]["max_size"], 4);

    service.ask("PATCH /api/v1/pools/a", r#"{"max_size": 8}"#);
    let a = service.registry.get("a").unwrap();
    a.update(|it| it.max_size = 64).unwrap();
    for size in 1..=1024 {
        idle.update(|it| it.max_size = 1000 + size).unwrap();
    }
    assert_eq!(service.get("changes?pool=a")["undoable"], json!(null));
}
