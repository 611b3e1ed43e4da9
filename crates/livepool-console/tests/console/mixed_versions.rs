//! This release together with the first one, whose programs `scripts/servers install` builds.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::rig::*;
use crate::support::{BRIEF, becomes, eventually};

crate::on_each_database! {
    #[ignore = "needs the first release: `scripts/servers install`"]
    a_fleet_of_both_releases_goes_on_through_an_upgrade_of_its_console
}

fn released(program: &str) -> PathBuf {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/servers");
    let (_, folder) = outcome_of(Command::new(script).arg("first-release"));
    PathBuf::from(folder.trim()).join(program)
}

/// Documents, and what in each the first release cannot read.
const DOCUMENTS: [(&str, &str); 11] = [
    ("[limits.work]", "limits.work"),
    ("[external.db]\nmax_size = 4", "external.db"),
    ("[pools.a]\nmax_waiting = 4", "pools.a.max_waiting"),
    (
        "[pools.a]\nGROUP_MAX_SIZE = 'none'",
        "pools.a.group_max_size",
    ),
    ("[defaults]\nnice = 4", "defaults.nice"),
    ("[pools.a]\nmax_size = '2 * cpus'", "pools.a.max_size"),
    (
        "[alerts.rules.failing]\nenabled = false",
        "alerts.rules.failing.enabled",
    ),
    (
        "[pools.a.alerts.failing]\nenabled = false",
        "pools.a.alerts.failing.enabled",
    ),
    (
        "[pools.nice]\nmax_size = 4\ngrowth = 'auto'\n[pools.nice.alerts.busy]\nfor = '1m'",
        "",
    ),
    (
        "[alerts]\nservice = 'cpus'\n[alerts.channels.nice]\nkind = 'log'",
        "",
    ),
    ("pools:\n  a:\n    keep_alive: 5s", ""),
];

fn warnings(console: &Client, document: &str) -> String {
    console.put("dry_run=true", document)["warnings"].to_string()
}

#[test]
fn a_preview_names_the_instances_that_are_too_old_and_what_for() {
    let database = Database::sqlite();
    let console = Replica::start(&database);
    console.put("", document(4));
    let _new = console.instance("new").open().unwrap();
    Actor(&console, "old").report(tasks(1, 0));
    Actor(&console, "apart").report_with(json!({"follows": false}));
    becomes(json!(3), || {
        console.get("apps/shop/status")["instances"].take()
    });

    for (document, part) in DOCUMENTS {
        let warnings = warnings(&console, document);
        let expected = format!(r#"of \"old\" is too old for \"{part}\", so"#);
        assert_eq!(
            warnings.contains("too old"),
            !part.is_empty(),
            "{document}: {warnings}"
        );
        assert!(
            part.is_empty() || warnings.contains(&expected),
            "{document}: {warnings}"
        );
    }
    let overriding = |instance| {
        let path = format!("{APP}/pools/a?instance={instance}&for=1h&dry_run=true");
        console.ok("PATCH", &path, json!({"nice": 5}))["warnings"]
            .to_string()
            .contains("too old")
    };
    assert_eq!(["old", "new"].map(overriding), [true, false]);
}

#[test]
#[ignore = "needs the first release: `scripts/servers install`"]
fn the_first_release_refuses_just_the_documents_that_the_preview_says() {
    let folder = tempfile::tempdir().unwrap();
    for (document, part) in DOCUMENTS {
        let file = folder.path().join(if document.starts_with('[') {
            "a.toml"
        } else {
            "a.yaml"
        });
        std::fs::write(&file, document).unwrap();
        let (status, output) =
            outcome_of(Command::new(released("livepool")).arg("check").arg(file));
        assert_eq!(status == 0, part.is_empty(), "{document}: {output}");
    }
}

fn a_fleet_of_both_releases_goes_on_through_an_upgrade_of_its_console(database: &Database) {
    let mut console = Replica::configured("100ms", database);
    console.switch_to(released("livepool-console"));
    console.restart();
    let old_command = |arguments: &str| {
        let mut command = Command::new(released("livepool"));
        command
            .env("LIVEPOOL_CONSOLE_TOKEN", ROOT)
            .args(arguments.split(' '));
        command
    };
    let mut demo = old_command(&format!(
        "demo --listen 127.0.0.1:0 --join http://{}",
        console.host()
    ));
    let _old = Running(demo.stdout(Stdio::null()).spawn().unwrap());
    let url = format!("console://{}/demo", console.host());
    eventually(|| console.text("GET", "apps/demo/config", "").0 == 200);
    let new = livepool::Registry::builder(format!("{url}?instance=new"))
        .token(ROOT)
        .open()
        .unwrap();
    let _job = new.get("query").unwrap().every(BRIEF, || ()).unwrap();

    let change_reaches_both = |console: &Replica, size: u32| {
        let (status, output) = outcome_of(&mut old_command(&format!(
            "set query max_size={size} --url {url}"
        )));
        assert_eq!(status, 0, "{output}");
        let is_busy = |it: &Value| {
            it["settings"]["max_size"] == size
                && it["recent"]["completed_rate"].as_f64() > Some(0.0)
        };
        becomes(2, || {
            let instances = console.get("apps/demo/pools/query")["instances"].take();
            instances
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| is_busy(it))
                .count()
        });
        outcome_of(&mut livepool(&format!("list --url {url}"))).1
    };
    assert!(change_reaches_both(&console, 31).contains("62 in all"));
    console.switch_to(CONSOLE);
    console.restart();
    // The new console knows that keys which an old instance lacks are no difference.
    assert!(change_reaches_both(&console, 32).contains("32 x2"));
    assert_eq!(console.get("apps/demo/status")["is_behind"], false);
    let plan = console.ok(
        "PATCH",
        "apps/demo/pools/query?dry_run=true",
        json!({"nice": 5}),
    );
    let warning = plan["warnings"][0].as_str().unwrap();
    assert!(
        warning.contains("too old") && !warning.contains("\"new\""),
        "{warning}"
    );
}

#[test]
#[ignore = "needs the first release: `scripts/servers install`"]
fn an_instance_stops_compressing_when_the_console_is_downgraded() {
    let database = Database::sqlite();
    let mut console = Replica::reporting_every("100ms", &database);
    console.put("", document(4));
    let _registry = console.instance("one").token(ROOT).open().unwrap();
    let reports =
        r#"requests_total{method="POST",route="/api/v1/apps/{app}/reports",status="200"}"#;
    eventually(|| console.metric(reports) > Some(1.0));

    console.kill();
    std::fs::remove_dir_all(database.folder.path()).unwrap();
    std::fs::create_dir(database.folder.path()).unwrap();
    console.switch_to(released("livepool-console"));
    console.restart();
    becomes(json!(1), || {
        console.json("GET", "apps/shop/status", "").1["instances"].take()
    });
}
