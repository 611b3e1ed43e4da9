//! Storing, previewing, editing and restoring a document.

use std::thread;

use serde_json::{Value, json};

use crate::rig::*;

crate::on_each_database! {
    a_document_is_stored_as_written_and_an_invalid_one_is_not
    a_preview_shows_the_difference_and_the_instances_and_changes_nothing
    of_edits_to_one_version_only_one_is_taken
    every_version_is_kept_and_can_be_restored
    a_form_keeps_comments_and_rewrites_java_text_only_if_nothing_is_lost
    each_spring_profile_is_checked_and_compared
    secrets_reach_only_those_who_need_them
    an_application_goes_with_all_but_its_audit_log
}

const DYNAMIC_TP: &str = "dynamictp:
  executors:
    - threadPoolName: a
      corePoolSize: 2
      maximumPoolSize: 6
";

fn changes(reply: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {} {}", it["key"], it["old"], it["new"]).replace('"', "");
    reply["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

fn a_document_is_stored_as_written_and_an_invalid_one_is_not(database: &Database) {
    let console = Replica::start(database);
    let hippo4j = "spring.dynamic.thread-pool.executors[0].thread-pool-id=a\nspring.dynamic.thread-pool.executors[0].maximum-pool-size=7\n";
    let native = "# 订单\r\n[pools.a]\r\nmax_size = '5'\r\n";
    for (text, max) in [
        (native, 5),
        (DYNAMIC_TP, 6),
        (hippo4j, 7),
        (r#"{"pools": {"a": {"max_size": 8}}}"#, 8),
    ] {
        console.put("", text);
        assert_eq!(console.config(), text);
        assert_eq!(
            console.get("apps/shop/pools/a")["settings"]["max_size"],
            max
        );
    }
    let utf16 = Vec::from_iter(
        format!("\u{feff}{native}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes),
    );
    assert_eq!(
        console
            .try_send("PUT", "apps/shop/config", &utf16)
            .unwrap()
            .0,
        200
    );

    for (text, cause) in [
        ("[pools.a]\nmax_sise = 1", "max_size"),
        ("[pools.a]\ncore_size = 9\nmax_size = 1", "above max_size"),
        ("[pools.a", "APP:1"),
        ("", "empty"),
        ("pools:\n  a: {} # \0", "APP:2: the text is not UTF-8"),
    ] {
        for app in ["shop", "new"] {
            let request = format!("PUT apps/{app}/config");
            console.refused(&request, text, (422, &cause.replace("APP", app)));
        }
    }
    assert_eq!(console.config(), native);
    assert_eq!(each(&console.get("apps")["apps"], "name"), json!(["shop"]));
}

fn a_preview_shows_the_difference_and_the_instances_and_changes_nothing(database: &Database) {
    let console = Replica::start(database);
    console.put("", "[pools.a]\nmax_size = 4\n[pools.b]");
    Actor(&console, "one").report(tasks(1, 0));
    Actor(&console, "two").report_with(json!({"follows": false}));
    let log = console.audit();

    let preview = console.put(
        "dry_run=true",
        "[defaults]\nkeep_alive = '5s'\n[pools.a]\nmax_size = 8",
    );
    let expected = [
        "defaults.keep_alive unset 5s",
        "max_size 4 8",
        "declared true false",
    ];
    assert_eq!(changes(&preview), expected);
    assert_eq!(preview["instances"], json!({"count": 1, "names": ["one"]}));
    assert_eq!(preview["report_only"], 1);
    assert_eq!(
        (
            console.get("apps/shop/status")["version"].take(),
            console.audit()
        ),
        (json!(1), log)
    );
}

fn of_edits_to_one_version_only_one_is_taken(database: &Database) {
    let replicas = [Replica::start(database), Replica::start(database)];
    replicas[0].put("", document(1));
    let statuses = thread::scope(|scope| {
        let edit = |max: usize| {
            let client = Client::clone(&replicas[max % 2]);
            scope.spawn(move || {
                (
                    client
                        .text("PUT", "apps/shop/config?version=1", document(max))
                        .0,
                    max,
                )
            })
        };
        let edits = Vec::from_iter((2..10).map(edit));
        Vec::from_iter(edits.into_iter().map(|it| it.join().unwrap()))
    });
    let (taken, stale): (Vec<_>, Vec<_>) = statuses.into_iter().partition(|it| it.0 == 200);
    assert!(
        taken.len() == 1 && stale.iter().all(|it| it.0 == 409),
        "{taken:?} {stale:?}"
    );
    assert_eq!(replicas[1].config(), document(taken[0].1));
    replicas[0].refused(
        "PATCH apps/shop/pools/a?version=1",
        json!({"max_size": 20}),
        (409, "at version 2"),
    );
}

fn every_version_is_kept_and_can_be_restored(database: &Database) {
    let console = Replica::start(database);
    (1..=52).for_each(|max| drop(console.put("", document(max))));
    let ada = console.add_user("ada", "operator");
    ada.decide(3, "restore?reason=Back+to+%3Cb%3E3");
    assert_eq!(console.config(), document(3));

    let latest = ada.get("apps/shop/versions");
    let version = &latest["versions"][0];
    let facts = ["number", "author", "reason", "restores"].map(|it| version[it].clone());
    assert_eq!(json!(facts), json!([53, "ada", "Back to <b>3", 3]));
    assert!(humantime::parse_rfc3339(version["time"].as_str().unwrap()).is_ok());
    assert_eq!(changes(version), ["max_size 52 3"]);
    let older = ada.get("apps/shop/versions?before=4");
    assert_eq!(json!([latest["more"], older["more"]]), json!([true, false]));
    assert_eq!(each(&older["versions"], "number"), json!([3, 2, 1]));
    assert_eq!(ada.version(52)["text"], document(52));
}

fn a_form_keeps_comments_and_rewrites_java_text_only_if_nothing_is_lost(database: &Database) {
    let console = Replica::start(database);
    let set = |values: Value| console.ok("PATCH", "apps/shop/pools/a", values);
    console.put(
        "",
        "# Ours.\n[pools.a]\nMax_Size = 4  # the peak\ncore_size = 2\nkeep_alive = '${KEEP}'\n",
    );
    set(json!({"max_size": "8", "core_size": null, "run_timeout": "3s"}));
    let expected = "# Ours.\n[pools.a]\nMax_Size = 8  # the peak\nkeep_alive = '${KEEP}'\nrun_timeout = \"3s\"\n";
    assert_eq!(console.config(), expected);
    assert_eq!(set(json!({"max_size": 8}))["state"], "unchanged");
    console.refused(
        "PATCH apps/shop/pools/a",
        json!({"core_size": 9}),
        (422, "above max_size"),
    );
    console.refused(
        "PATCH apps/shop/pools/b",
        json!({"core_size": 1}),
        (404, "no pool"),
    );

    console.put("", DYNAMIC_TP);
    let reply = set(json!({"max_size": 9}));
    assert_eq!(changes(&reply), ["max_size 6 9"]);
    assert!(
        reply["warnings"]
            .to_string()
            .contains("rewrites the document")
    );

    console.put("", DYNAMIC_TP.replace('2', "${CORE:2}"));
    set(json!({"max_size": 9}));
    assert!(console.config().contains("core_size = \"${CORE:2}\""));
    let profile = "---\nspring.config.activate.on-profile: prod\n".to_owned() + DYNAMIC_TP;
    console.put("", DYNAMIC_TP.to_owned() + &profile);
    console.refused(
        "PATCH apps/shop/pools/a",
        json!({"max_size": 9}),
        (422, "edit it as text"),
    );
}

fn each_spring_profile_is_checked_and_compared(database: &Database) {
    let console = Replica::start(database);
    let in_production = |max: &str| {
        let own = DYNAMIC_TP.replace('6', max);
        format!("{DYNAMIC_TP}---\nspring.config.activate.on-profile: prod & !test\n{own}")
    };
    console.put("", in_production("64"));
    assert_eq!(
        changes(&console.put("", in_production("3"))),
        ["max_size (prod) 64 3"]
    );
    console.refused(
        "PUT apps/shop/config",
        in_production("banana"),
        (422, "in the profile \"prod\""),
    );
}

fn secrets_reach_only_those_who_need_them(database: &Database) {
    let console = Replica::start(database);
    let native = |secret: &str| {
        format!(
            "# {secret}\n[pools.a]\n[alerts.channels.ops]\nkind = 'webhook'\nurl = 'https://example.test/{secret}'\n\
             secret = '${{SIGNING:{secret}}}'\n[alerts.channels.chat]\nkind = 'slack'\nurl = '${{CHAT_URL}}'\n"
        )
    };
    let java = format!(
        "spring:\n  datasource:\n    password: hunter2\n{DYNAMIC_TP}  platforms:\n    - platform: ding\n      urlKey: hunter2\n      secret: hunter2\n"
    );
    let texts = [java, native("hunter2"), native("hunter22")];
    let mut seen = Vec::from_iter(texts.iter().map(|it| console.put("", it).to_string()));
    assert_eq!(
        changes(&console.version(3))[0],
        "alerts.channels.ops.secret (hidden) (hidden)"
    );
    for invalid in [
        native("hunter2'"),
        native("hunter2").replace("https", "htp"),
    ] {
        let (status, reply) = console.text("PUT", "apps/shop/config", invalid);
        assert_eq!(status, 422);
        seen.push(reply);
    }

    let viewer = console.add_user("v", "viewer");
    let paths = [
        "config",
        "versions",
        "versions/1",
        "versions/2",
        "versions/3",
        "changes",
        "pools",
    ];
    seen.extend(paths.map(|it| viewer.text("GET", &format!("{APP}/{it}"), "").1));
    seen.extend([console.get("audit").to_string(), console.output()]);
    assert!(seen.iter().all(|it| !it.contains("hunter2")), "{seen:#?}");
    assert!(
        ["${CHAT_URL}", "(hidden)", "webhook"]
            .iter()
            .all(|it| viewer.config().contains(it))
    );
    for caller in [console.for_instances(), console.add_user("o", "operator")] {
        assert_eq!(caller.config(), texts[2]);
    }
}

fn an_application_goes_with_all_but_its_audit_log(database: &Database) {
    let console = Replica::start(database);
    console.put("", document(4));
    let app = console.ok(
        "PUT",
        APP,
        json!({"team": "支付", "environment": "production"}),
    );
    assert_eq!(
        json!([app["team"], app["environment"]]),
        json!(["支付", "production"])
    );
    let (ada, fleet) = (
        console.add_user("ada", "administrator"),
        console.for_instances(),
    );
    ada.refused("PUT apps/another", "{}", (403, "administrator"));
    Actor(&console, "one").report(tasks(1, 0));
    ada.refused("DELETE apps/shop", "", (409, "still has instances"));
    database.age_reports("%");
    ada.ok("DELETE", APP, "");
    let removal = "ada removed the application shop".to_owned();
    assert!(console.audit().contains(&removal));

    assert_eq!(console.put("", document(5))["version"], 1);
    assert_eq!(Actor(&console, "one").document(), document(5));
    ada.refused("GET apps/shop/config", "", (403, "viewer"));
    fleet.refused("GET apps/shop/config", "", (401, "revoked"));
    assert_eq!(console.get("apps/shop/instances")["instances"], json!([]));
    // The new application's administrators do not see the old one's log. Those of everything still can.
    assert_eq!(
        console.audit(),
        [
            "root token added the application shop",
            "root token released version 1"
        ]
    );
    assert!(
        console
            .get("audit")
            .to_string()
            .contains("removed the application")
    );
}
