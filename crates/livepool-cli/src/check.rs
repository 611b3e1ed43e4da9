//! What `livepool check` prints.

use std::time::Duration;

use livepool::{Capacity, ConfigError, Document, Settings};
use serde_json::{Value, json};

use crate::table;
use crate::text::printable_json;

const HEADINGS: [&str; 8] = [
    "POOL",
    "CORE",
    "MAX",
    "QUEUE",
    "KEEP-ALIVE",
    "REJECTION",
    "GROWTH",
    "OTHER",
];

pub fn text(document: &Document) -> String {
    let rows = Vec::from_iter(document.pools().map(|(name, settings)| row(name, settings)));
    let pools = match rows.is_empty() {
        true => "The document is valid, and declares no pools.\n".into(),
        false => table::render(HEADINGS, &rows),
    };
    let warnings = warnings(document);
    let gap = if warnings.is_empty() { "" } else { "\n" };
    [&pools, gap, &warnings].concat()
}

pub fn warnings(document: &Document) -> String {
    let warnings = document.warnings().into_iter();
    warnings.map(|it| format!("warning: {it}\n")).collect()
}

fn row(name: &str, settings: &Settings) -> [String; 8] {
    let time = humantime::format_duration;
    let other = [
        (settings.allow_core_timeout).then(|| "allow_core_timeout".into()),
        (settings.queue_timeout).map(|it| format!("queue_timeout {}", time(it))),
        (settings.run_timeout).map(|it| format!("run_timeout {}", time(it))),
        (settings.stop_on_run_timeout).then(|| "stop_on_run_timeout".into()),
        (settings.target_run_time).map(|it| format!("target_run_time {}", time(it))),
        (settings.max_waiting != Capacity::Unbounded)
            .then(|| format!("max_waiting {}", settings.max_waiting)),
    ];
    [
        name.escape_debug().to_string(),
        settings.core_size.to_string(),
        settings.max_size.to_string(),
        settings.queue_capacity.to_string(),
        time(settings.keep_alive).to_string(),
        settings.rejection.to_string(),
        settings.growth.to_string(),
        Vec::from_iter(other.into_iter().flatten()).join(", "),
    ]
}

pub fn json(document: &Result<Document, ConfigError>) -> String {
    let report = match document {
        Ok(document) => json!({
            "pools": Vec::from_iter(document.pools().map(|(name, settings)| pool(name, settings))),
            "warnings": document.warnings(),
        }),
        Err(error) => json!({
            "error": {"message": error.to_string(), "line": error.line(), "key": error.key()},
        }),
    };
    printable_json(&report)
}

fn pool(name: &str, settings: &Settings) -> Value {
    json!({
        "name": name,
        "core_size": settings.core_size,
        "max_size": settings.max_size,
        "queue_capacity": capacity(settings.queue_capacity),
        "keep_alive_ms": millis(settings.keep_alive),
        "rejection": settings.rejection.to_string(),
        "allow_core_timeout": settings.allow_core_timeout,
        "growth": settings.growth.to_string(),
        "queue_timeout_ms": settings.queue_timeout.map(millis),
        "run_timeout_ms": settings.run_timeout.map(millis),
        "stop_on_run_timeout": settings.stop_on_run_timeout,
        "target_run_time_ms": settings.target_run_time.map(millis),
        "max_waiting": capacity(settings.max_waiting),
    })
}

fn capacity(capacity: Capacity) -> Value {
    match capacity {
        Capacity::Bounded(count) => count.into(),
        other => other.to_string().into(),
    }
}

/// Returns milliseconds, as a whole number wherever that is exact.
fn millis(time: Duration) -> Value {
    match u64::try_from(time.as_millis()) {
        Ok(whole) if Duration::from_millis(whole) == time => whole.into(),
        _ => (time.as_nanos() as f64 / 1e6).into(),
    }
}
