//! The binary, run as a user runs it.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

/// Runs it beside a file, and returns the exit status, the output and the errors.
fn run(
    file: (&str, &str),
    variables: &[(&str, &str)],
    arguments: &[&str],
) -> (i32, String, String) {
    let folder = tempfile::TempDir::new().unwrap();
    fs::write(folder.path().join(file.0), file.1).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_livepool"));
    command
        .current_dir(&folder)
        .env_clear()
        .envs(variables.iter().copied());
    let ran = command.args(arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        ran.status.code().unwrap(),
        text(ran.stdout),
        text(ran.stderr),
    )
}

fn check_json(file: (&str, &str), variables: &[(&str, &str)]) -> Value {
    serde_json::from_str(&run(file, variables, &["check", file.0, "--json"]).1).unwrap()
}

const POOLS: (&str, &str) = (
    "pools.toml",
    "[pools.\"订单\\u001b\"]\ncore_size = 1\nmax_size = 16\nqueue_capacity = 'unbounded'\nrun_timeout = '500us'\n\
     [pools.a]\ncore_size = 2\nmax_size = 2\nrejection = 'block'\nmax_waiting = 50\n",
);
const WARNING: &str = "pools.toml:1: pools.\"订单\\u{1b}\": max_size";

#[test]
fn check_shows_the_pools_and_the_warnings() {
    let (status, output, _) = run(POOLS, &[], &["check", POOLS.0]);
    let table = "\
POOL        CORE  MAX  QUEUE      KEEP-ALIVE  REJECTION  GROWTH       OTHER
订单\\u{1b}  1     16   unbounded  1m          abort      queue_first  run_timeout 500us
a           2     2    1024       1m          block      queue_first  max_waiting 50
";
    assert!(
        output.starts_with(&format!("{table}\nwarning: {WARNING}")),
        "{output}"
    );
    assert_eq!(status, 0);
}

#[test]
fn check_prints_json() {
    let report = check_json(POOLS, &[]);
    let first = json!({
        "name": "订单\u{1b}", "core_size": 1, "max_size": 16, "queue_capacity": "unbounded",
        "keep_alive_ms": 60_000, "rejection": "abort", "allow_core_timeout": false, "growth": "queue_first",
        "queue_timeout_ms": null, "run_timeout_ms": 0.5, "stop_on_run_timeout": false, "target_run_time_ms": null,
        "max_waiting": "unbounded", "group_max_size": null, "fleet_max_size": null, "nice": null,
    });
    assert_eq!(report["pools"][0], first);
    assert_eq!(report["pools"][1]["queue_capacity"], 1024);
    assert_eq!(report["pools"][1]["max_waiting"], 50);
    assert!(report["warnings"][0].as_str().unwrap().starts_with(WARNING));
}

#[test]
fn check_and_convert_keep_a_size_by_cpus() {
    let text = "[pools.a]\ncore_size = \"cpus\"\nmax_size = \"2 * cpus\"\nnice = -5\n";
    let file = ("pools.toml", text);
    let (_, table, _) = run(file, &[], &["check", file.0]);
    assert!(
        table.contains("a     cpus  2 * cpus  1024") && table.contains("nice -5"),
        "{table}"
    );
    let pool = &check_json(file, &[])["pools"][0];
    assert_eq!(
        json!([pool["max_size"], pool["nice"]]),
        json!(["2 * cpus", -5])
    );
    assert_eq!(run(file, &[], &["convert", file.0]).1, text);
}

#[test]
fn check_shows_each_kind_with_its_own_settings() {
    let file = (
        "a.toml",
        "[external.db]\n[limits.memory]\nmax_size = '2048 MiB'\nmin_size = 5\ngrowth = 'auto'\n\
         [pools.a]\ncore_size = 2\nmax_size = 2\n",
    );
    let table = "\
POOL    KIND      CORE  MAX      QUEUE  KEEP-ALIVE  REJECTION  GROWTH       OTHER
a       threads   2     2        1024   1m          abort      queue_first
memory  limit     -     2GiB     1024   -           -          auto         min_size 5
db      external  -     unknown  -      -           -          -
";
    assert_eq!(run(file, &[], &["check", file.0]).1, table);
    let report = check_json(file, &[]);
    assert_eq!(report["pools"].as_array().unwrap().len(), 1);
    assert_eq!(report["limits"][0]["max_size"], 2_u64 << 30);
    assert_eq!(report["limits"][0].get("core_size"), None);
    assert_eq!(
        report["external"],
        json!([{"name": "db", "max_size": "unknown", "fleet_max_size": null}])
    );
}

#[test]
fn an_invalid_document_exits_with_1_and_shows_the_line() {
    let file = ("pools.yml", "pools:\n  a:\n    max_sise: 4\n");
    let shown = "error: pools.yml:3: pools.a.max_sise: unknown key; did you mean \"max_size\"?\n  |\n3 |     max_sise: 4\n  |\n";
    for command in ["check", "convert"] {
        assert_eq!(
            run(file, &[], &[command, file.0]),
            (1, String::new(), shown.into())
        );
    }
    assert_eq!(run(file, &[], &["check", "--json", "gone.yml"]).0, 1);
    assert_eq!(check_json(file, &[])["error"]["line"], 3);
}

#[test]
fn wrong_usage_exits_with_2_and_shows_no_password() {
    let url = "etcd://me:hunter2@127.0.0.1/k";
    for arguments in [
        &[][..],
        &["check"],
        &["check", "a", url],
        &[url],
        &["check", "a", &format!("--json={url}")],
    ] {
        let (status, _, errors) = run(POOLS, &[], arguments);
        assert!(status == 2 && !errors.contains("hunter2"), "{errors}");
    }
}

#[test]
fn convert_prints_toml_and_warns_beside_it() {
    let file = (
        "a.yml",
        "dynamictp:\n  tomcatTp: {a: 1}\n  executors: [{threadPoolName: a, maximumPoolSize: 3}]",
    );
    let (status, output, errors) = run(file, &[], &["convert", file.0]);
    assert!(
        status == 0 && errors.starts_with("warning: a.yml:2: dynamictp.tomcatTp"),
        "{errors}"
    );
    assert_eq!(
        check_json(("a.toml", &output), &[])["pools"],
        check_json(file, &[])["pools"]
    );
}

#[test]
fn schema_prints_a_json_schema() {
    let schema: Value = serde_json::from_str(&run(POOLS, &[], &["schema"]).1).unwrap();
    assert_eq!(schema["title"], "livepool");
}

#[test]
fn a_variable_fills_a_placeholder_and_its_value_is_never_shown() {
    let file = ("a.toml", "[pools.a]\nmax_size = '${SIZE:4}'");
    assert_eq!(
        check_json(file, &[("SIZE", "9")])["pools"][0]["max_size"],
        9
    );
    let (status, _, errors) = run(file, &[("SIZE", "hunter2")], &["check", file.0]);
    assert!(
        status == 1 && errors.contains("${SIZE:4}") && !errors.contains("hunter2"),
        "{errors}"
    );
}

#[test]
fn springs_variables_pick_the_profile_and_fill_placeholders() {
    let yaml = "spring.profiles.active: dev\n---\nspring.config.activate.on-profile: prod\n\
                dynamictp.executors: [{threadPoolName: a, maximumPoolSize: '${app.pool-size:2}'}]";
    let variables = [
        ("SPRING_PROFILES_ACTIVE", "prod"),
        ("APP_POOLSIZE", "9"),
        ("DYNAMICTP_EXECUTORS_0_COREPOOLSIZE", "3"),
    ];
    let report = check_json(("a.yml", yaml), &variables);
    assert_eq!(report["pools"][0]["max_size"], 9);
    assert!(
        report["warnings"][0]
            .as_str()
            .unwrap()
            .contains("COREPOOLSIZE\" sets nothing")
    );
}

#[test]
fn test_alert_shows_each_answer_and_fails_if_one_does() {
    let log = "[alerts.channels.log]\nkind = 'log'\n";
    let (status, output, errors) = run(("a.toml", log), &[], &["test-alert", "a.toml"]);
    let table = "CHANNEL  RESULT  ANSWER\nlog      sent    written to standard error\n";
    assert_eq!((status, output.as_str()), (0, table));
    assert!(
        errors.contains("[NOTICE] test | This is a test"),
        "{errors}"
    );

    // It takes the connection, and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/hunter2", silent.local_addr().unwrap());
    let both =
        format!("{log}[alerts.channels.ops]\nkind = 'slack'\nurl = '${{HOOK}}'\ntimeout = '50ms'");
    let (status, output, errors) = run(
        ("a.toml", &both),
        &[("HOOK", &url)],
        &["test-alert", "a.toml"],
    );
    assert_eq!(
        (status, output),
        (
            1,
            format!("{table}ops      FAILED  the server did not answer in time\n")
        )
    );
    assert!(errors.ends_with("error: 1 of 2 channels failed\n") && !errors.contains("hunter2"));

    let (status, _, errors) = run(("a.toml", "[pools.a]"), &[], &["test-alert", "a.toml"]);
    assert!(status == 1 && errors.contains("has no channel"), "{errors}");
}

#[test]
fn each_command_that_reads_a_document_takes_a_section() {
    let file = (
        "app.yaml",
        "password: hunter2\napp:\n  pools:\n    pools: {a: {max_size: 7}}\n  bad: {pool: 1}\n",
    );
    let with = |command, section| run(file, &[], &[command, file.0, "--section", section]);
    assert_eq!(with("convert", "app.pools").1, "[pools.a]\nmax_size = 7\n");
    assert!(run(file, &[], &["check", file.0]).2.contains("--section"));
    assert!(!with("check", "app.bad").2.contains("--section"));
    assert!(with("check", "app.pools").1.contains("\na  "));
    assert!(with("test-alert", "app.pools").2.contains("has no channel"));
    for command in ["check", "convert", "test-alert"] {
        let error = "error: app.yaml:5: app.bad.pool: unknown key; did you mean \"pools\"?\n";
        assert_eq!(with(command, "app.bad"), (1, String::new(), error.into()));
    }
    let demo = run(
        file,
        &[],
        &["demo", "--config", file.0, "--section", "none"],
    );
    assert_eq!(
        demo.2,
        "error: app.yaml: the document has no section \"none\"\n"
    );
}
