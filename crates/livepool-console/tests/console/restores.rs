//! Backups, and a console that is behind its instances after one was restored.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::rig::*;
use crate::support::{becomes, eventually};

crate::on_each_database! {
    a_backup_of_a_running_console_restores_to_either_kind
    a_console_that_is_behind_holds_until_the_next_release
}

fn copy(verb: &str, database: &Database, file: &Path) -> (i32, String) {
    outcome_of(
        Command::new(CONSOLE)
            .args([verb, "--database", &database.url])
            .arg(file),
    )
}

fn back_up(database: &Database) -> PathBuf {
    let file = database.folder.path().join("备份 100%.db");
    let (status, output) = copy("backup", database, &file);
    assert_eq!(status, 0, "{output}");
    file
}

fn another_like(database: &Database) -> Database {
    if database.server.is_some() {
        Database::postgres()
    } else {
        Database::sqlite()
    }
}

fn a_backup_of_a_running_console_restores_to_either_kind(database: &Database) {
    let console = Replica::start(database);
    (4..9).for_each(|it| drop(console.put("reason=%E5%B3%B0", document(it))));
    let ada = console.add_user("ada", "administrator");
    Actor(&console, "one").report(tasks(7, 0));
    database.begin_a_round();
    becomes(Some(2.0), || console.metric("round_seconds_count"));
    let pages = [
        "versions",
        "audit",
        "grants",
        "instances",
        "pools/a/samples",
        "pools/a/samples?instance=one",
    ];
    let pages = |client: &Client| pages.map(|it| client.get(&format!("{APP}/{it}")));

    let file = back_up(database);
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777,
        0o600
    );
    for other in [Database::sqlite(), another_like(database)] {
        assert_eq!(copy("restore", &other, &file).0, 0);
        let restored = Replica::start(&other);
        assert_eq!(pages(&restored.with(&ada.token)), pages(&ada));
        assert_eq!(restored.put("", document(9))["version"], 6);
    }

    let (empty, elsewhere) = (Database::sqlite(), file.with_file_name("other.db"));
    for (verb, database, file, cause) in [
        ("backup", database, &file, "exists already"),
        ("restore", database, &file, "holds a console's data already"),
        ("backup", &empty, &elsewhere, "cannot use"),
        ("restore", &empty, &elsewhere, "other.db"),
    ] {
        let (status, output) = copy(verb, database, file);
        assert!(status == 1 && output.contains(cause), "{verb}: {output}");
    }
    assert!(!elsewhere.exists() && empty.folder.path().read_dir().unwrap().next().is_none());
    assert_eq!(console.config(), document(8));
}

#[test]
fn a_backup_of_the_first_release_leaves_its_schema_as_it_is() {
    let (old, new) = (Database::sqlite(), Database::sqlite());
    old.run(include_str!("first-release/database.sql"));
    assert_eq!(copy("restore", &new, &back_up(&old)).0, 0);
    for database in [&old, &new] {
        assert_eq!(
            database.run("SELECT CAST(version AS text) FROM livepool_schema"),
            ["1"]
        );
    }
    assert_eq!(
        Replica::start(&new).get("apps/demo/versions/4")["state"],
        "staging"
    );
}

/// Puts the backup in the database's place, under the same replica.
fn restore(console: &mut Replica, database: &Database, file: &Path) {
    console.kill();
    match database.url.strip_prefix("sqlite://") {
        Some(path) => ["", "-wal", "-shm"]
            .iter()
            .for_each(|it| drop(std::fs::remove_file(format!("{path}{it}")))),
        None => drop(database.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public")),
    }
    assert_eq!(copy("restore", database, file).0, 0);
    console.restart();
}

fn is_behind(console: &Client) -> Value {
    console.get("apps/shop/status")["is_behind"].take()
}

fn a_console_that_is_behind_holds_until_the_next_release(database: &Database) {
    let mut console = Replica::reporting_every("100ms", database);
    console.put("", document(4));
    console.put("", document(1));
    let registry = console.instance("one").open().unwrap();
    let file = back_up(database);
    // The lost change brings back a text that the backup has too, so only its stamp shows it.
    console.decide(1, "restore");
    becomes(4, || max_size(&registry));

    restore(&mut console, database, &file);
    becomes(json!(true), || is_behind(&console));
    assert_eq!(
        console.audit().pop().unwrap(),
        "the console is behind the instances of shop"
    );
    becomes(Some(1.0), || console.metric("applications_behind"));
    becomes(json!(1), || {
        console.get("apps/shop/status")["lagging"].take()
    });
    for request in [
        "PATCH apps/shop/pools/a?instance=one&for=1h",
        "PATCH apps/shop/pools/a?stage=1",
    ] {
        console.refused(request, json!({"max_size": 9}), (409, "is behind"));
    }
    console.restart();
    eventually(|| {
        console
            .metric(r#"requests_total{method="GET",route="/api/v1/apps/{app}/feed",status="204"}"#)
            .is_some()
    });
    assert_eq!((max_size(&registry), is_behind(&console)), (4, json!(true)));

    // Even the text that the console has is a release now.
    let plan = console.put("", document(1));
    assert!(
        plan["warnings"].to_string().contains("ends the hold"),
        "{plan}"
    );
    becomes(1, || max_size(&registry));
    assert_eq!(is_behind(&console), false);
}

#[test]
fn an_instance_that_shows_no_stamp_is_held_by_its_unknown_text() {
    let database = Database::sqlite();
    let mut console = Replica::start(&database);
    let tag = |console: &Client| {
        console.get("apps/shop/feed?instance=one")["tag"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    console.put("", document(4));
    let (file, oldest) = (back_up(&database), tag(&console));
    console.put("", document(5));
    let lost = tag(&console);
    let poll = |console: &Client, seen: &str| {
        console
            .text("GET", &format!("{APP}/feed?instance=one&seen={seen}"), "")
            .0
    };
    assert_eq!(
        (
            poll(&console, &oldest),
            poll(&console, "garbage"),
            is_behind(&console)
        ),
        (200, 200, json!(false))
    );

    restore(&mut console, &database, &file);
    assert_eq!(
        (poll(&console, &lost), is_behind(&console)),
        (204, json!(true))
    );
    // One that starts meanwhile gets what the console has, but not one that only comes from another replica.
    assert_eq!(Actor(&console, "new").document(), document(4));
    Actor(&console, "one").report_with(json!({"digest": lost}));
    console.refused("GET apps/shop/feed?instance=one", "", (409, "is behind"));

    console.put("", document(6));
    assert_eq!(
        (poll(&console, &lost), is_behind(&console)),
        (200, json!(false))
    );
}

#[test]
fn one_operator_cannot_release_what_a_backup_took_for_current() {
    let database = Database::sqlite();
    let mut console = Replica::start(&database);
    console.put("", document(4));
    console.put("", document(5));
    ["one", "two"]
        .iter()
        .for_each(|it| Actor(&console, it).report(tasks(1, 0)));
    console.put("stage=1", document(1));
    console.ok("PUT", APP, json!({"needs_approval": true}));
    let (ada, file) = (console.add_user("ada", "operator"), back_up(&database));
    console.decide(3, "abort");
    let feeds = ["one", "two"].map(|it| poll_after(&console, it));

    restore(&mut console, &database, &file);
    assert_eq!(feeds.map(|it| console.text("GET", &it, "").0), [204; 2]);
    ada.refused(
        "POST apps/shop/versions/3/promote",
        "",
        (409, "roll back any rollout"),
    );
    ada.decide(3, "abort");
    assert_eq!(
        (
            ada.decide(1, "restore")["state"].take(),
            is_behind(&console)
        ),
        (json!("proposed"), json!(true))
    );
}

#[test]
fn a_backup_from_before_the_first_release_holds_too() {
    let database = Database::sqlite();
    let mut console = Replica::start(&database);
    console.ok("PUT", APP, "{}");
    let file = back_up(&database);
    console.put("", document(4));
    let poll = poll_after(&console, "one");

    restore(&mut console, &database, &file);
    assert_eq!(
        (console.text("GET", &poll, "").0, is_behind(&console)),
        (204, json!(true))
    );
}

/// The path of the poll that an instance sends once it has its present feed.
fn poll_after(console: &Client, instance: &str) -> String {
    let path = format!("{APP}/feed?instance={instance}");
    let feed = console.get(&path);
    format!(
        "{path}&seen={}&stamp={}",
        feed["tag"].as_str().unwrap(),
        feed["stamp"]
    )
}
