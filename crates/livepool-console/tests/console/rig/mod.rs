//! Databases, replicas and instances for the tests to set up.

mod certificates;
mod client;
mod database;
mod relay;
mod replica;

pub use certificates::{ca_in, certify};
pub use client::Client;
pub use database::Database;
use livepool::Registry;
use livepool::for_console::digest;
use livepool_messages::report::IntervalCounts;
pub use relay::{Fate, Relay};
pub use replica::{CONSOLE, ROOT, Replica, Running, browse, livepool, outcome_of, serve};
use serde_json::{Value, json};

pub const APP: &str = "apps/shop";
pub const PASSWORD: &str = "correct horse battery";

/// Sizes of the pool `a`.
pub fn document(max_size: usize) -> String {
    format!("[pools.a]\nmax_size = {max_size}\n")
}

pub fn max_size(registry: &Registry) -> usize {
    registry.get("a").unwrap().settings().max_size
}

/// The field of each item of a list.
pub fn each(list: &Value, field: &str) -> Value {
    let items = list.as_array().unwrap_or_else(|| panic!("{list}"));
    items.iter().map(|it| it[field].clone()).collect()
}

/// An instance that a test plays, so that its numbers are exact.
pub struct Actor<'a>(pub &'a Client, pub &'a str);

impl Actor<'_> {
    pub fn document(&self) -> String {
        let feed = self.0.get(&format!("{APP}/feed?instance={}", self.1));
        feed["document"].as_str().unwrap_or_default().into()
    }

    /// That it has its document, and that the pool `a` did this. Returns once that is stored.
    pub fn report(&self, interval: Value) {
        self.report_stats(json!({"threads": 2}), interval);
    }

    pub fn report_stats(&self, stats: Value, interval: Value) {
        let pool = idle_pool_with(json!({"stats": stats, "interval": interval}));
        self.report_with(json!({"pools": [pool]}));
    }

    pub fn report_with(&self, fields: Value) {
        let mut report = report_with(fields);
        if report["digest"].is_null() {
            report["digest"] = json!(digest(&self.document()));
        }
        let Self(client, name) = self;
        client.ok("POST", &format!("{APP}/reports?instance={name}"), report);
    }
}

/// A whole report with no pools, apart from these fields.
pub fn report_with(fields: Value) -> Value {
    let report = json!({
        "livepool": "0.1.0", "follows": true, "settled": true, "source": null, "digest": null,
        "refused": null, "error": null, "pools": [], "more_pools": 0,
    });
    merged(report, fields)
}

/// The whole report of an idle pool `a` with the first release's figures, apart from these fields.
pub fn idle_pool_with(fields: Value) -> Value {
    let figures = "longest_running_seconds threads active thread_limit peak_threads \
        recent_peak_threads queued waiting submitted completed panicked refused caller_ran \
        discarded rejected cancelled expired run_timeouts thread_failures";
    let pool = json!({
        "name": "a",
        "settings": {"core_size": 1, "max_size": 4, "queue_capacity": 10},
        "stats": Value::from_iter(figures.split(' ').map(|it| (it, 0))),
        "health": {"level": "idle", "reason": null},
        "running": [],
        "interval": IntervalCounts::default(),
    });
    merged(pool, fields)
}

fn merged(mut base: Value, more: Value) -> Value {
    let Value::Object(fields) = more else {
        return more;
    };
    for (key, value) in fields {
        base[&key] = merged(base[&key].take(), value);
    }
    base
}

/// One second, in which each task that was not rejected waited for about 75 µs.
pub fn tasks(submitted: u32, rejected: u32) -> Value {
    let completed = submitted - rejected;
    let wait = json!({"buckets": [[60, completed]]});
    json!({"seconds": 1, "submitted": submitted, "completed": completed, "rejected": rejected, "wait": wait})
}
