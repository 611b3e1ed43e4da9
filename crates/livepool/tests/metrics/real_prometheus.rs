//! A real Prometheus, and its `promtool`.

use std::fs::{self, File as OsFile};
use std::process::{Command, Stdio};

use livepool::{Capacity, External, Limit, Pool, Registry, Usage};
use serde_json::Value;

use crate::file::File;
use crate::process::Process;
use crate::support::*;
use crate::web::{Response, Server};

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../monitoring/rules.yml");
const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/metrics/rule_cases.yml");
const ODD_NAME: &str = "订单 \"a\\b\"\n\r\t{}#";

fn service() -> (File, Registry) {
    let file =
        File::new("[pools.query]\nqueue_capacity = 9\n[alerts.channels.ops]\nkind = 'custom'");
    let registry = file.open();
    registry
        .pool(Pool::builder(ODD_NAME).queue_capacity(Capacity::Unbounded))
        .unwrap();
    registry.limit(Limit::builder("pay")).unwrap();
    let db = External::new(|| Usage::new(10, 3));
    registry.attach("db", db).unwrap();
    (file, registry)
}

#[track_caller]
fn promtool(arguments: &[&str], input: impl Into<Stdio>) {
    let ran = Command::new("promtool")
        .args(arguments)
        .stdin(input)
        .output()
        .unwrap();
    assert!(
        ran.status.success(),
        "{}",
        String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat())
    );
}

#[test]
#[ignore = "needs Prometheus"]
fn promtool_accepts_the_metrics_and_the_rules() {
    let (file, registry) = service();
    let text = file.folder.path().join("metrics");
    fs::write(&text, registry.prometheus_text()).unwrap();
    promtool(&["check", "metrics"], OsFile::open(text).unwrap());
    promtool(&["check", "rules", "--lint-fatal", RULES], Stdio::null());
    promtool(&["test", "rules", CASES], Stdio::null());
}

#[test]
fn the_rules_and_the_dashboard_name_only_metrics_that_exist() {
    let text = service().1.prometheus_text();
    let shipped = fs::read_to_string(RULES).unwrap() + &dashboard().to_string();
    let words = shipped.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    let names = Vec::from_iter(words.filter(|it| it.starts_with("livepool_")));
    assert!(names.len() > 30);
    for name in names {
        assert!(text.contains(&format!("\n{name}{{")), "{name}");
    }
}

fn dashboard() -> Value {
    serde_json::from_str(include_str!("../../../../monitoring/dashboard.json")).unwrap()
}

fn ask(port: u16, path: &str, query: (&str, &str)) -> Option<Value> {
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let request = agent.get(format!("http://127.0.0.1:{port}/api/v1/{path}"));
    let text = request
        .query(query.0, query.1)
        .call()
        .ok()?
        .body_mut()
        .read_to_string()
        .ok()?;
    Some(serde_json::from_str::<Value>(&text).unwrap()["data"].take())
}

#[test]
#[ignore = "needs Prometheus"]
fn every_query_of_the_dashboard_returns_data_and_a_rule_fires() {
    let (_file, registry) = service();
    let query = registry.get("query").unwrap();
    let target = Server::start(0, None, move |_| {
        // So that every rate has something in it.
        outcome(query.submit(|| ()).unwrap()).unwrap();
        outcome(query.submit(panic_quietly).unwrap()).unwrap_err();
        let header = "Content-Type: text/plain; version=0.0.4; charset=utf-8";
        assert!(header.ends_with(Registry::PROMETHEUS_CONTENT_TYPE));
        Response::WithHeader(200, header, registry.prometheus_text())
    });
    let mut prometheus = Process::new("prometheus");
    let config = format!(
        "global: {{scrape_interval: 1s, evaluation_interval: 1s}}\nrule_files: ['{RULES}']\n\
         scrape_configs: [{{job_name: orders, static_configs: [{{targets: ['127.0.0.1:{}']}}]}}]",
        target.port
    );
    fs::write(prometheus.folder().join("prometheus.yml"), config).unwrap();
    prometheus.start(|port| ask(port, "query", ("query", "up")));
    let has_data = |expression: &str| {
        let result =
            ask(prometheus.port(), "query", ("query", expression)).unwrap()["result"].take();
        let is_number = |it: &Value| {
            it["value"][1]
                .as_str()
                .unwrap()
                .parse::<f64>()
                .unwrap()
                .is_finite()
        };
        result.as_array().unwrap().iter().any(is_number)
    };
    eventually(|| {
        has_data("ALERTS{alertname='LivepoolPanics', pool='query', alertstate='firing'}")
    });

    let filled = |text: &Value| {
        let text = text.as_str().unwrap().replace("$__rate_interval", "1m");
        text.replace("$job", "orders")
            .replace("$instance", ".*")
            // Before Prometheus 3, a dot needs this flag to match the line break in a name.
            .replace("$pool", "(?s).*")
    };
    let dashboard = dashboard();
    for panel in dashboard["panels"].as_array().unwrap() {
        assert_eq!(panel["datasource"]["uid"], "${datasource}");
        for target in panel["targets"].as_array().unwrap() {
            assert!(has_data(&filled(&target["expr"])), "{target}");
        }
    }
    let panels = dashboard["panels"].as_array().unwrap();
    let pools_in = |title: &str| {
        let panel = panels.iter().find(|it| it["title"] == title).unwrap();
        let sorted = format!("sort({})", filled(&panel["targets"][0]["expr"]));
        let found = ask(prometheus.port(), "query", ("query", &sorted)).unwrap();
        let series = found["result"].as_array().unwrap().iter();
        Vec::from_iter(series.map(|it| it["metric"]["pool"].clone()))
    };
    assert_eq!(pools_in("Use of limits and external pools"), ["pay", "db"]);
    assert_eq!(pools_in("Utilisation"), [ODD_NAME, "query"]);

    let values = dashboard["templating"]["list"].as_array().unwrap()[1..]
        .iter()
        .map(|variable| {
            let call = filled(&variable["query"]);
            let arguments = call
                .strip_prefix("label_values(")
                .unwrap()
                .trim_end_matches(')');
            let (series, label) = arguments.rsplit_once(", ").unwrap();
            ask(
                prometheus.port(),
                &format!("label/{label}/values"),
                ("match[]", series),
            )
            .unwrap()
        });
    let expected = serde_json::json!([
        ["orders"],
        [format!("127.0.0.1:{}", target.port)],
        ["db", "pay", "query", ODD_NAME]
    ]);
    assert_eq!(Value::from_iter(values), expected);
}
