//! A change does what its author saw, and the console says only what is so.

use livepool::Pool;
use serde_json::{Value, json};

use crate::rig::*;
use crate::support::{becomes, eventually};

crate::on_each_database! {
    an_override_goes_over_profiles_and_placeholders
    each_value_of_an_override_has_its_own_end
    a_preview_names_what_a_release_does_to_overrides
    the_audit_log_has_filters
    a_token_is_listed_with_what_it_can_do
}

#[test]
#[ignore = "needs Chromium, and `npm ci`"]
fn every_click_does_what_the_operator_saw() {
    let database = Database::sqlite();
    let console = Replica::reporting_every("500ms", &database);
    console.put("", document(4));
    console.ok("PUT", "users/ada", json!({"password": PASSWORD}));
    for user in ["bob", "carol", "dave"] {
        console.ok(
            "PUT",
            &format!("users/{user}"),
            json!({"password": PASSWORD}),
        );
        console.ok(
            "PUT",
            &format!("{APP}/grants/{user}"),
            json!({"role": "operator"}),
        );
    }
    Actor(&console, "dead").report(tasks(1, 0));
    let _fleet = ["one", "two"].map(|name| {
        let registry = console.instance(name).open().unwrap();
        let rule =
            |it: &livepool::Settings| (it.max_size <= 9).then_some(()).ok_or("at most 9".into());
        registry.pool(Pool::builder("a").validate(rule)).unwrap();
        registry
    });
    becomes(json!(1), || {
        console.get(&format!("{APP}/status"))["silent"].take()
    });
    browse(
        "chromium",
        "care.js",
        &[&format!("http://{}/", console.host()), ROOT],
    );
}

const SPRING: &str = "
size: 28
dynamictp:
  executors:
    - threadPoolName: a
      corePoolSize: 1
      maximumPoolSize: ${size}
      queueCapacity: ${LIVEPOOL_TEST_UNSET:50}
---
spring.config.activate.on-profile: prod
size: 40
";

fn set(console: &Replica, query: &str, settings: Value) -> Value {
    console.ok("PATCH", &format!("{APP}/pools/a?{query}"), settings)
}

fn instance(console: &Replica, name: &str) -> Value {
    console
        .json("GET", &format!("{APP}/instances/{name}"), "")
        .1
}

fn an_override_goes_over_profiles_and_placeholders(database: &Database) {
    let console = Replica::reporting_every("100ms", database);
    let first = console.put("", SPRING);
    assert!(
        each(&first["changes"], "new")
            .as_array()
            .unwrap()
            .contains(&json!("28")),
        "{first}"
    );
    assert_eq!(console.get(&format!("{APP}/status"))["is_text_only"], true);
    let cache = database.folder.path().join("cache.json");
    let one = console.instance("one").cache_file(&cache).open().unwrap();
    eventually(|| instance(&console, "one")["standing"] == "current");

    let plan = set(&console, "instance=one&for=1h", json!({"max_size": 7}));
    assert_eq!(
        json!([plan["changes"][0]["old"], plan["changes"][0]["new"]]),
        json!(["28", "7"])
    );
    becomes(7, || max_size(&one));
    becomes(json!(["current", true]), || {
        let shown = instance(&console, "one");
        json!([shown["standing"], shown["override"]["fits"]])
    });
    let cached: Value = serde_json::from_slice(&std::fs::read(cache).unwrap()).unwrap();
    assert_eq!(cached["document"], SPRING);
    let request = "PATCH apps/shop/pools/a?instance=one&for=1h";
    console.refused(
        request,
        json!({"core_size": 8}),
        (422, "core_size: is 8, above max_size 7"),
    );

    // This fits only the profile `prod`, which the instance turns out not to have.
    let plan = set(
        &console,
        "instance=one&for=1h",
        json!({"max_size": null, "core_size": 30}),
    );
    assert_eq!(
        each(&plan["changes"], "new"),
        json!(["30", "its profile's value"])
    );
    eventually(|| {
        instance(&console, "one")["error"]
            .to_string()
            .contains("above max_size 28")
    });

    Actor(&console, "old").report(tasks(1, 0));
    let request = "PATCH apps/shop/pools/a?instance=old&for=1h";
    console.refused(request, json!({"max_size": 7}), (409, "too old"));
    console.ok("DELETE", "apps/shop/instances/one/override", "");
    becomes(28, || max_size(&one));
}

fn each_value_of_an_override_has_its_own_end(database: &Database) {
    let mut console = Replica::reporting_every("100ms", database);
    console.put("", document(4));
    let one = console.instance("one").open().unwrap();
    eventually(|| instance(&console, "one")["standing"] == "current");
    let keep_alive = || one.get("a").unwrap().settings().keep_alive.as_secs();
    let values = |console: &Replica| instance(console, "one")["override"]["values"].take();

    set(
        &console,
        "instance=one&for=24h&reason=hot",
        json!({"keep_alive": "7s"}),
    );
    let day = values(&console)[0].take();
    set(&console, "instance=one&for=1h", json!({"max_size": 9}));
    assert_eq!(values(&console)[0], day);
    set(
        &console,
        "instance=one&for=same",
        json!({"keep_alive": "8s"}),
    );
    let edited = values(&console)[1].take();
    assert_eq!(
        json!([edited["expires"], edited["reason"]]),
        json!([day["expires"], "hot"])
    );
    let request = "PATCH apps/shop/pools/a?instance=one&for=2h";
    console.refused(
        request,
        json!({"core_size": 8}),
        (422, "give them the same end"),
    );

    // Each is longer than the last, until one is still in force when the console has gone.
    for seconds in (0..6).map(|it| 1 << it) {
        set(
            &console,
            &format!("instance=one&for={seconds}s"),
            json!({"max_size": 10}),
        );
        eventually(|| max_size(&one) == 10 || values(&console)[1].is_null());
        console.kill();
        if max_size(&one) == 10 {
            becomes(4, || max_size(&one));
            return assert_eq!(keep_alive(), 8);
        }
        console.restart();
    }
    panic!("no override was ever in force");
}

fn a_preview_names_what_a_release_does_to_overrides(database: &Database) {
    let console = Replica::start(database);
    console.put("", document(4));
    Actor(&console, "one").report(tasks(1, 0));
    set(
        &console,
        "instance=one&for=1h",
        json!({"core_size": 3, "keep_alive": "7s"}),
    );
    for (text, warning) in [
        (
            document(4) + "core_size = 1",
            r#"it ends the override on "one": "a" core_size = 3"#,
        ),
        (
            document(2),
            r#"the override on "one" does not fit it, and will not be in force"#,
        ),
        (
            document(4) + "[defaults]\nkeep_alive = '1s'",
            r#"it is overruled by the override on "one": "a" keep_alive = 7s"#,
        ),
        (
            "[pools.b]".into(),
            r#"what leaves the document keeps running, on the defaults and its code's values: "a""#,
        ),
    ] {
        assert_eq!(console.put("dry_run", text)["warnings"], json!([warning]));
    }
}

fn the_audit_log_has_filters(database: &Database) {
    let console = Replica::start(database);
    console.put("reason=100%25+sure", document(4));
    console
        .add_user("bob", "operator")
        .put("reason=Peak_1", document(77));
    for (query, expected) in [
        ("actor=BO&sign_ins=false", json!(["version 2"])),
        ("sign_ins=true", json!(["127.0.0.1"])),
        ("text=%25", json!(["version 1"])),
        (
            "text=peak_&since=2020-01-01T00:00:00Z",
            json!(["version 2"]),
        ),
        ("text=p_ak", json!([])),
        ("text=77", json!(["version 2"])),
        ("until=2020-01-01T00:00:00Z", json!([])),
    ] {
        let log = console.get(&format!("audit?{query}"));
        assert_eq!(each(&log["entries"], "subject"), expected, "{query}");
        assert_eq!(log["total"], expected.as_array().unwrap().len());
    }
    console.refused("GET audit?since=noon", "", (400, "is no time in UTC"));
}

fn a_token_is_listed_with_what_it_can_do(database: &Database) {
    let console = Replica::start(database);
    console.put("", document(4));
    let bob = console.add_user("bob", "operator");
    let made = bob.ok(
        "POST",
        "tokens",
        json!({"name": "all", "role": "administrator"}),
    );
    assert_eq!(made["warnings"], json!([]));
    let made = bob.ok("POST", "tokens", json!({"name": "typo", "app": "shpo"}));
    assert!(
        made["warnings"][0]
            .as_str()
            .unwrap()
            .contains(r#"no application "shpo""#)
    );
    assert_eq!(
        bob.with(made["token"].as_str().unwrap()).get("status")["app"],
        "shpo"
    );
    let roles = each(&bob.get("tokens")["tokens"], "roles");
    assert_eq!(roles, json!([{"shop": "operator"}, {}]));
}
