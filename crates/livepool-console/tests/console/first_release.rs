//! A database that the first release wrote, and what that release answered from it.

use serde_json::{Value, json};

use crate::rig::*;

crate::on_each_database! {
    its_data_reads_as_it_did_and_fits_the_openapi_file
    its_people_get_in_and_its_rollout_goes_on
}

/// The first release's tokens, and its reply to each of some paths.
fn recorded() -> Value {
    include_str!("first-release/replies.json").parse().unwrap()
}

/// Moves the times that age to the present, so that nothing has expired and no round is due.
fn open(database: &Database) -> Replica {
    database.run(include_str!("first-release/database.sql"));
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis();
    let age = format!("{now} - (SELECT began FROM rounds)");
    database.run(&format!(
        "UPDATE instances SET seen = seen + {age};
         UPDATE history SET time = time + {age};
         UPDATE overrides SET expires = expires + {age};
         UPDATE tokens SET expires = expires + {age} WHERE expires > 0;
         UPDATE rounds SET began = {now}"
    ));
    Replica::start(database)
}

/// A reply may have gained fields, and those that hold a time have moved.
fn assert_kept(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, old) in old {
                let place = format!("{place}.{key}");
                let new = new.get(key).unwrap_or_else(|| panic!("{place} is gone"));
                if !["time", "seen", "expires", "in_seconds", "tag"].contains(&key.as_str()) {
                    assert_kept(old, new, &place);
                }
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            assert_eq!(old.len(), new.len(), "{place}");
            (old.iter().zip(new)).for_each(|(old, new)| assert_kept(old, new, place));
        }
        _ => assert_eq!(old, new, "{place}"),
    }
}

fn its_data_reads_as_it_did_and_fits_the_openapi_file(database: &Database) {
    let console = open(database);
    let api = console.with("").get("openapi.json");
    for (path, old) in recorded()["replies"].as_object().unwrap() {
        let new = console.get(path);
        assert_kept(old, &new, path);

        let mut route = Vec::from_iter(path.split('?').next().unwrap().split('/'));
        for (index, parameter) in [(1, "{app}"), (3, "{name}")] {
            route
                .iter_mut()
                .skip(index)
                .take(1)
                .for_each(|it| *it = parameter);
        }
        let answer = &api["paths"][format!("/api/v1/{}", route.join("/"))]["get"]["responses"];
        let mut schema = answer["200"]["content"]["application/json"]["schema"].clone();
        schema["components"] = api["components"].clone();
        jsonschema::validate(&schema, &new).unwrap_or_else(|it| panic!("{path}: {it}"));
        assert!(!jsonschema::is_valid(&schema, &json!({})), "{path}");
    }
}

fn its_people_get_in_and_its_rollout_goes_on(database: &Database) {
    let console = open(database);
    let [session, personal, instance] = ["session", "personal", "instance"]
        .map(|kind| console.with(recorded()["tokens"][kind].as_str().unwrap()));
    let ada = console.obtain("session", json!({"user": "ada", "password": PASSWORD}));
    assert_eq!(ada.get("status")["role"], "administrator");
    assert_eq!(session.get("status")["user"], "bob");

    let staged = || ada.get("apps/demo/versions/4");
    let watched = || staged()["stage"]["watched_seconds"].as_f64().unwrap();
    let before = watched();
    database.begin_a_round();
    crate::support::becomes(before + 300.0, watched);
    assert_eq!(staged()["state"], "staging");

    personal.ok("POST", "apps/demo/versions/4/promote", "");
    for name in ["web-1", "web-2", "web-3"] {
        let feed = instance.get(&format!("apps/demo/feed?instance={name}"));
        let text = feed["document"].as_str().unwrap();
        assert!(text.contains("max_size = 40"), "{text}");
        assert_eq!(
            text.contains("keep_alive = \"5s\""),
            name == "web-3",
            "{text}"
        );
    }
    assert_eq!(ada.get("apps/demo/versions/5")["state"], "rejected");
    let next = session.ok("PATCH", "apps/demo/pools/query", json!({"max_size": 50}));
    assert_eq!(
        json!([next["number"], next["state"]]),
        json!([6, "proposed"])
    );
}
