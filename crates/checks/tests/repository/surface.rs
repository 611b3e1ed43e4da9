//! What a release promises, held against the files in `surface`. `UPDATE_EXPECT=1` rewrites them.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use livepool::{Growth, Pool, Registry};
use livepool_messages::{admin, console, feed, report};
use serde_json::Value;

use crate::{binaries, read, root, typescript};

#[track_caller]
fn assert_recorded(name: &str, lines: impl IntoIterator<Item = String>) {
    let text = String::from_iter(lines.into_iter().map(|it| it + "\n"));
    expect_test::expect_file![root().join("surface").join(name)].assert_eq(&text);
}

#[test]
#[ignore = "rustdoc's JSON is unstable, so it needs the toolchain that CI has"]
fn rust_api() {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let mut rustdoc = Command::new(env!("CARGO"));
    rustdoc.args("rustdoc -p livepool --lib --features full --target-dir".split(' '));
    rustdoc.arg(target).args(["--", "--output-format=json"]);
    rustdoc.env("RUSTDOC", root().join("scripts/unstable-rustdoc"));
    assert!(rustdoc.status().unwrap().success());
    let json = target.join("doc/livepool.json");
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true);
    let api = api.build().unwrap();
    // No stable program can name these, or would miss them.
    let noise = ["Freeze", "UnsafeUnpin", "StructuralPartialEq"];
    let items = api.items().map(ToString::to_string);
    let items = items.filter(|item| !noise.iter().any(|it| item.contains(it)));
    assert_recorded("api.txt", items);
}

#[test]
fn features() {
    let manifest: toml::Table = read("crates/livepool/Cargo.toml").parse().unwrap();
    let features = manifest["features"].as_table().unwrap().iter();
    let public = features.filter(|(name, _)| !name.starts_with("__"));
    let lines = public.map(|(name, needs)| {
        let needs = needs.as_array().unwrap().iter().flat_map(|it| it.as_str());
        let implied =
            Vec::from_iter(needs.filter(|it| !it.contains([':', '/']) && !it.starts_with("__")));
        format!("{name} {implied:?}")
    });
    assert_recorded("features.txt", lines);
}

/// Both compile the same code, so a twin that is taken alone needs the same dependencies.
#[test]
fn a_ring_twin_differs_from_its_feature_only_in_the_provider() {
    let manifest: toml::Table = read("crates/livepool/Cargo.toml").parse().unwrap();
    let features = manifest["features"].as_table().unwrap();
    let needs = |name: &str| features[name].as_array().unwrap().iter();
    let for_ring = |need: &str| match features.contains_key(&format!("{need}-ring")) {
        true => format!("{need}-ring"),
        false => (need.replace("aws-lc-rs", "ring")).replace("aws_lc_rs", "ring"),
    };
    for name in features.keys().filter(|it| !it.starts_with("__")) {
        let own = Vec::from_iter(needs(name).flat_map(|it| it.as_str()));
        let expected = Vec::from_iter(own.iter().map(|it| for_ring(it)));
        if own != expected {
            let twin = format!("{name}-ring");
            let found = Vec::from_iter(needs(&twin).flat_map(|it| it.as_str()));
            assert_eq!(found, expected, "{twin}");
        }
    }
}

#[test]
fn commands_and_flags() {
    let mut lines = Vec::new();
    for mut binary in binaries() {
        binary.build();
        let commands = binary.get_subcommands();
        for command in commands.filter(|it| it.get_name() != "help") {
            lines.push(format!("{} {}", binary.get_name(), command.get_name()));
            for argument in command.get_arguments().filter(|it| it.get_id() != "help") {
                let variable = argument.get_env().map(|it| format!(" ${}", it.display()));
                let defaults = argument.get_default_values().iter();
                let defaults = String::from_iter(defaults.map(|it| format!(" = {}", it.display())));
                let variable = variable.unwrap_or_default();
                lines.push(format!("    {argument}{variable}{defaults}"));
            }
        }
    }
    assert_recorded("commands.txt", lines);
}

#[test]
fn admin_routes() {
    let admin = Registry::new().serve_with_token("127.0.0.1:0", "").unwrap();
    let (mut stream, mut reply) = (
        TcpStream::connect(admin.local_addr()).unwrap(),
        String::new(),
    );
    write!(
        stream,
        "GET /api/v1/openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n"
    )
    .unwrap();
    stream.read_to_string(&mut reply).unwrap();
    let api: Value = reply.split_once("\r\n\r\n").unwrap().1.parse().unwrap();
    let mut lines = BTreeSet::new();
    for (path, methods) in api["paths"].as_object().unwrap() {
        let methods = methods.as_object().unwrap().iter();
        for (method, route) in methods.filter(|(_, it)| it.get("responses").is_some()) {
            let mut line = format!("{path} {}", method.to_uppercase());
            for parameter in route["parameters"].as_array().into_iter().flatten() {
                if parameter["in"] == "query" {
                    line = format!("{line} {}", parameter["name"].as_str().unwrap());
                }
            }
            lines.insert(line);
        }
    }
    assert_recorded("admin-routes.txt", lines);
}

#[test]
fn report_and_feed() {
    let lines = typescript::fields(|types| {
        types.subschema_for::<report::Posted>();
        types.subschema_for::<report::ReportAnswer>();
        types.subschema_for::<feed::Feed>();
        types.subschema_for::<livepool_messages::alert::Handover>();
    });
    assert_recorded("report-and-feed.txt", lines);
}

/// `tsc` checks the page against this file, so the page cannot read a field that the API lacks.
#[test]
fn the_pages_types() {
    let types = typescript::declarations(|types| {
        types.subschema_for::<admin::Status>();
        types.subschema_for::<admin::Alerts>();
        types.subschema_for::<admin::Changes>();
        types.subschema_for::<admin::Description>();
        types.subschema_for::<admin::Pool>();
        types.subschema_for::<admin::Sample>();
        types.subschema_for::<admin::Worker>();
        types.subschema_for::<admin::Advice>();
    });
    assert_declared("crates/livepool/src/admin/page", "Api", &types);
}

#[test]
fn the_console_pages_types() {
    let types = typescript::declarations(|types| {
        types.subschema_for::<console::AppStatus>();
        types.subschema_for::<console::App>();
        types.subschema_for::<console::AuditEntry>();
        types.subschema_for::<console::Caller>();
        types.subschema_for::<console::FleetPool>();
        types.subschema_for::<console::Instance>();
        types.subschema_for::<console::ListedToken>();
        types.subschema_for::<console::Plan>();
        types.subschema_for::<console::Version>();
        types.subschema_for::<console::VersionWithText>();
    });
    assert_declared("crates/livepool-console/src/page", "ConsoleApi", &types);
}

#[track_caller]
fn assert_declared(page: &str, namespace: &str, types: &[String]) {
    let notice = "// Generated from `livepool-messages`. CONTRIBUTING.md says how to renew it.";
    let types = types.join("\n  ");
    let text = format!("{notice}\n\ndeclare namespace {namespace} {{\n  {types}\n}}\n");
    expect_test::expect_file![root().join(page).join("messages.d.ts")].assert_eq(&text);
}

#[test]
fn metrics() {
    let registry = Registry::open("tests/repository/livepool.toml").unwrap();
    // One metric appears only when an automatic pool has moved.
    let pool = Pool::builder("a").core_size(1).max_size(64);
    let pool = registry.pool(pool.growth(Growth::Auto)).unwrap();
    registry.limit(livepool::Limit::builder("b")).unwrap();
    let gate = Arc::new(RwLock::new(()));
    let shut = gate.write().unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    for gate in vec![Arc::clone(&gate); 64] {
        pool.execute(move || drop(gate.read())).unwrap();
    }
    while pool.stats().last_move.is_none() {
        assert!(Instant::now() < deadline);
        std::thread::yield_now();
    }
    let text = registry.prometheus_text();
    drop(shut);

    let lines = text.lines().filter(|it| !it.starts_with("# HELP"));
    let series = lines.map(|line| match line.strip_prefix("# TYPE ") {
        Some(name_and_kind) => name_and_kind.into(),
        // Why the pool moved depends on the machine.
        None if line.contains(",reason=") => {
            line.split_once(",reason=").unwrap().0.to_owned() + ",reason}"
        }
        None => line.rsplit_once(' ').unwrap().0.into(),
    });
    assert_recorded("metrics.txt", BTreeSet::from_iter(series));
}
