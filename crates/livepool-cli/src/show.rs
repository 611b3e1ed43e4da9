//! What `list`, `threads`, `advise` and `history` print.

use serde_json::Value;

use crate::client::{Client, Failure, encode, pool_path};
use crate::table;
use crate::text::{self, duration, items, plain, rate};

pub const POOL_HEADINGS: [&str; 12] = [
    "POOL",
    "HEALTH",
    "ACTIVE",
    "THREADS",
    "CORE",
    "MAX",
    "QUEUE",
    "WAITING",
    "DONE/S",
    "REJECTED/S",
    "WAIT P99",
    "RUN P99",
];
pub const THREAD_HEADINGS: [&str; 4] = ["THREAD", "RUNNING FOR", "TASK", "SUBMITTED AT"];

/// The sizes that a pool's statistics are held against. On the fleet console, both are sums.
pub fn limits(pool: &Value) -> &Value {
    pool.get("fleet").unwrap_or(&pool["settings"])
}

pub fn pool_row(pool: &Value) -> [String; 12] {
    let (stats, settings, recent) = (&pool["stats"], &pool["settings"], &pool["recent"]);
    let size = |key: &str| match pool["fleet"]["instances"].as_u64() {
        Some(instances @ 2..) => format!("{} x{instances}", plain(&settings[key])),
        _ => plain(&settings[key]),
    };
    [
        plain(&pool["name"]),
        text::health(pool),
        plain(&stats["active"]),
        plain(&stats["threads"]),
        size("core_size"),
        match pool["sizing"].is_object() {
            true => format!(
                "auto {}/{}",
                plain(&stats["thread_limit"]),
                size("max_size")
            ),
            false => size("max_size"),
        },
        format!(
            "{}/{}",
            plain(&stats["queued"]),
            plain(&limits(pool)["queue_capacity"])
        ),
        plain(&stats["waiting"]),
        rate(&recent["completed_rate"]),
        rate(&recent["rejected_rate"]),
        duration(&recent["wait_seconds"]["p99"]),
        duration(&recent["run_seconds"]["p99"]),
    ]
}

pub fn thread_row(worker: &Value) -> [String; 4] {
    let task = &worker["task"];
    [
        plain(&worker["thread"]),
        if task.is_null() {
            "idle".into()
        } else {
            duration(&task["running_for_seconds"])
        },
        plain(&task["name"]),
        plain(&task["location"]),
    ]
}

fn rows<const N: usize>(
    list: &Value,
    headings: [&str; N],
    row: fn(&Value) -> [String; N],
    none: &str,
) -> String {
    match items(list) {
        [] => format!("{none}\n"),
        all => table::render(headings, &Vec::from_iter(all.iter().map(row))),
    }
}

pub fn fetch_list(client: &Client) -> Result<Value, Failure> {
    let mut reply = client.get("pools")?;
    reply["source"] = client.get("status")?["source"].take();
    Ok(reply)
}

pub fn list(reply: &Value) -> String {
    let error = reply["source"]["error"].as_str().map(text::printable);
    let warning =
        error.map(|it| format!("\nwarning: the last good settings stay in force: {it}\n"));
    rows(
        &reply["pools"],
        POOL_HEADINGS,
        pool_row,
        "The service has no pools.",
    ) + &warning.unwrap_or_default()
}

pub fn advice(reply: &Value) -> String {
    let mut lines = String::new();
    for pool in items(&reply["pools"]) {
        let name = plain(&pool["name"]);
        for advice in items(&pool["advice"]) {
            lines += &format!("{name}: {}\n", plain(&advice["text"]));
            let settings = advice["settings"].as_object().into_iter().flatten();
            let settings =
                String::from_iter(settings.map(|(key, value)| format!(" {key}={}", plain(value))));
            if !settings.is_empty() {
                // A name goes into a command only if no shell could take it for more.
                let is_plain = name
                    .chars()
                    .all(|it| it.is_alphanumeric() || "-_.".contains(it));
                lines += &format!(
                    "  livepool set {}{}\n",
                    if is_plain { &name } else { "POOL" },
                    text::printable(&settings)
                );
            }
        }
    }
    lines
}

pub fn threads(reply: &Value) -> String {
    rows(
        &reply["workers"],
        THREAD_HEADINGS,
        thread_row,
        "The pool has no threads now.",
    )
}

pub fn fetch_history(client: &Client, pool: Option<&str>) -> Result<Value, Failure> {
    let Some(pool) = pool else {
        return client.get("changes");
    };
    let reply = client.get(&format!("changes?pool={}", encode(pool)))?;
    // A misspelt name must not pass for a pool that has never changed.
    if items(&reply["changes"]).is_empty() {
        client.get(&pool_path(pool, ""))?;
    }
    Ok(reply)
}

pub fn history(reply: &Value) -> String {
    let row = |record: &Value| {
        let (origin, from) = (plain(&record["origin"]), plain(&record["from"]));
        let origin = match (record["state"].is_string(), record["from"].is_string()) {
            (true, _) => from,
            (_, true) => format!("{origin} {from}"),
            _ => origin,
        };
        let reason = record["reason"]
            .as_str()
            .map(|it| format!(": {}", text::printable(it)));
        let remark = match &record["undoes"] {
            Value::Number(number) => format!(" (undoes {number})"),
            _ if record["state"].as_str().is_some_and(|it| it != "released") => {
                format!(" ({})", plain(&record["state"]).replace('_', " "))
            }
            _ if record["undone"] == true => " (undone)".into(),
            _ => String::new(),
        };
        [
            plain(&record["number"]),
            text::time(&record["time"]),
            plain(&record["pool"]),
            text::changes(&record["changes"]) + &remark,
            origin + &reason.unwrap_or_default(),
        ]
    };
    rows(
        &reply["changes"],
        ["#", "TIME", "POOL", "CHANGE", "FROM"],
        row,
        "Nothing has changed.",
    )
}
