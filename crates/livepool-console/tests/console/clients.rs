//! The page in a browser, and the `livepool` command.

use std::process::{Command, Stdio};

use livepool::{External, Limit, Pool, Usage};
use serde_json::json;

use crate::rig::*;
use crate::support::{BRIEF, becomes, eventually};

crate::on_each_database! {
    #[ignore = "needs Chromium, Firefox and `npm ci`"]
    people_sign_in_edit_approve_and_roll_back
    #[ignore = "needs the `livepool` binary, which --workspace builds"]
    demos_make_a_fleet_that_the_command_line_shows_and_changes
    #[ignore = "needs the `livepool` binary, which --workspace builds"]
    the_command_line_says_where_instances_differ_refuse_or_only_report
}

const HTML: &str = "<img src=x onerror=\"document.title='hacked'\">";

/// This sets the scene, and `page.js` plays the people.
fn people_sign_in_edit_approve_and_roll_back(database: &Database) {
    let console = Replica::reporting_every("500ms", database);
    console.put("", document(4));
    console.ok("PUT", APP, json!({"team": HTML}));
    let mut permits = Vec::new();
    let fleet = ["one", "two", "%3Cimg%20src=x%3E"].map(|name| {
        let registry = console.instance(name).open().unwrap();
        registry.get("a").unwrap().every(BRIEF, || ()).unwrap();
        registry.pool(Pool::builder(HTML)).unwrap();
        let memory = Limit::builder("memory").max_size(512 << 20);
        let memory = registry.limit(memory).unwrap();
        permits.push(memory.task().name(HTML).weight(3 << 20).try_acquire());
        let io = External::new(|| Usage::new(10, 3));
        registry.attach("io", io).unwrap();
        registry
            .limit(Limit::builder("db").min_size(4).fleet_max_size(10))
            .unwrap();
        registry
    });

    // Each browser goes with one database, since neither knows of the other.
    let browser = database.server.as_ref().map_or("chromium", |_| "firefox");
    browse(
        browser,
        "page.js",
        &[&format!("http://{}/", console.host()), ROOT, HTML],
    );
    becomes([4; 3], || fleet.each_ref().map(max_size));
    let mut log = console.audit();
    log.retain(|it| it.contains(" version "));
    let expected = [
        "root token released version 1",
        "ada released version 2",
        "ada began to roll out version 3",
        "ada rolled back version 3",
        "ada proposed version 4",
        "bob approved version 4",
        "bob released version 4",
        "bob released version 5",
        "bob proposed version 6",
    ];
    assert_eq!(log, expected);
}

fn run(arguments: &str) -> (i32, String) {
    outcome_of(&mut livepool(arguments))
}

fn the_command_line_says_where_instances_differ_refuse_or_only_report(database: &Database) {
    let console = Replica::reporting_every("100ms", database);
    let run = |arguments: &str| {
        run(&format!(
            "{arguments} --url console://{}/shop",
            console.host()
        ))
        .1
    };
    console.put("", document(4));
    Actor(&console, "apart").report_with(json!({"follows": false}));
    let output = run("set a max_size=5");
    assert!(
        output.ends_with("It cannot reach 1 instance with settings from elsewhere.\n"),
        "{output}"
    );

    let _fleet = [("one", 7), ("two", 40)].map(|(name, size)| {
        let registry = console.instance(name).open().unwrap();
        registry
            .limit(Limit::builder("work").max_size(size))
            .unwrap();
        registry
    });
    eventually(|| run("list").contains("47 in all"));
    let output = run("set work max_size=9 --instance one --for 1h --dry-run");
    assert!(
        output.starts_with("work: max_size unset -> 9 until"),
        "{output}"
    );

    console.put("", document(5) + "[pools.work]");
    eventually(|| run("list").contains("warning: 2 instances refused version 3; one says: "));
    let output = run("set a max_size=6");
    for words in [
        "not pools, so each will refuse",
        "before this change, 2 instances refused version 3",
    ] {
        assert!(output.contains(words), "{output}");
    }
}

fn demos_make_a_fleet_that_the_command_line_shows_and_changes(database: &Database) {
    let console = Replica::reporting_every("500ms", database);
    let host = console.host();
    let demo = format!("demo --listen 127.0.0.1:0 --join http://{host}");
    let _fleet = [(); 2].map(|()| Running(livepool(&demo).stdout(Stdio::null()).spawn().unwrap()));
    let run = |arguments: &str| run(&format!("{arguments} --url console://{host}/demo"));
    eventually(|| run("list").1.contains("4 x2"));

    for (command, status, expected) in [
        (
            "set query max_size=32 --dry-run",
            0,
            "query: max_size 4 -> 32 (dry run",
        ),
        (
            "set query max_size=33 --reason peak",
            0,
            "Version 2 goes to every instance",
        ),
        ("set payments max_size=48", 0, "payments: max_size 32 -> 48"),
        ("set payments core_size=1", 1, "a limit has min_size"),
        ("set query max_size=1", 1, "above max_size"),
        (
            "set query max_size=9 --if-version 1",
            1,
            "has changed meanwhile",
        ),
        ("history query", 0, "root token: peak"),
        ("advise", 1, "one service's admin server"),
        ("list --token wrong", 1, "the token is wrong"),
    ] {
        let ran = run(command);
        assert!(
            ran.0 == status && ran.1.contains(expected),
            "{command}: {ran:?}"
        );
    }
    eventually(|| run("list").1.contains("33 x2"));
    eventually(|| run("list").1.contains("48 x2"));
    eventually(|| run("holders payments").1.starts_with("INSTANCE"));
    // A report may find the pool idle. One that does not has its tasks under the instance's name.
    let instances = each(&console.get("apps/demo/instances")["instances"], "name");
    let row_start = format!("\n{} ", instances[0].as_str().unwrap());
    eventually(|| {
        let (status, table) = run("threads query");
        assert_eq!(status, 0, "{table}");
        table.contains(&row_start) && table.contains("simulated lookup")
    });

    // `script` gives it a terminal.
    let screen = database.folder.path().join("screen");
    let top = format!(
        "stty rows 30 cols 160; exec {:?} top --url {host} --app demo",
        livepool("").get_program()
    );
    let mut script = Command::new("script");
    script
        .args(["-qfc", &top])
        .arg(&screen)
        .env("LIVEPOOL_CONSOLE_TOKEN", ROOT);
    let _top = Running(
        script
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap(),
    );
    eventually(|| {
        std::fs::read_to_string(&screen).is_ok_and(|it| it.contains("upload") && it.contains("x2"))
    });
}
