//! What `list`, `threads`, `advise` and `history` print.

use std::collections::BTreeMap;

use livepool_messages::admin::{AdvisedPools, Worker};
use livepool_messages::console::{Instances, Standing};
use livepool_messages::pool::{Kind, SettingValue, is_in_bytes};

use crate::client::{Client, Failure, Reply, encode, pool_path};
use crate::replies::{Change, Changes, Holders, Listing, Pool};
use crate::table;
use crate::text::{self, duration, plain, printable, rate};

/// A new column goes last, so that the released ones keep their places.
pub const POOL_HEADINGS: [&str; 14] = [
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
    "FAILED/S",
    "KIND",
];
pub const THREAD_HEADINGS: [&str; 4] = ["THREAD", "RUNNING FOR", "TASK", "SUBMITTED AT"];
pub const HOLDER_HEADINGS: [&str; 4] = ["WEIGHT", "HELD FOR", "HOLDER", "REQUESTED AT"];
pub const NO_WORKERS_REPORTED: &str = "An external pool does not report who uses it.";

/// A cell is `-` if it does not apply, and `?` if it does but is unknown.
pub fn pool_row(pool: &Pool) -> [String; 14] {
    let (stats, recent) = (&pool.stats, pool.recent.as_ref());
    let amount = |it| text::amount(it, pool.is_in_bytes());
    let size = |key: &str| {
        // The console has only the document's expression until an instance reports the pool.
        if let Some(SettingValue::Text(text)) = pool.settings.get(key)
            && text.contains("cpus")
        {
            return printable(text);
        }
        let size = pool.settings.get(key).map(SettingValue::count);
        match (size, pool.fleet.as_ref().filter(|it| it.instances > 1)) {
            (None, _) => "-".into(),
            (_, Some(fleet)) if pool.settings_differ => {
                let total = match key {
                    "core_size" => fleet.core_size,
                    _ => fleet.max_size.as_ref().and_then(SettingValue::count),
                };
                format!("{} in all", amount(total))
            }
            (Some(size), Some(fleet)) => format!("{} x{}", amount(size), fleet.instances),
            (Some(size), _) => amount(size),
        }
    };
    let queued = text::amount(stats.queued, false);
    [
        printable(&pool.name),
        text::health(&pool.health),
        amount(stats.in_use()),
        plain(stats.threads),
        size("core_size"),
        match (&pool.sizing, pool.kind, &pool.fleet) {
            (Some(_), ..) => format!("auto {}/{}", amount(stats.limit()), size("max_size")),
            (None, Kind::External, None) => amount(pool.max_size()),
            _ => size("max_size"),
        },
        match pool.kind {
            Kind::External => queued,
            _ => format!("{queued}/{}", plain(pool.queue_capacity())),
        },
        plain(stats.waiting),
        rate(recent.and_then(|it| it.completed_rate)),
        rate(recent.and_then(|it| it.rejected_rate)),
        duration(recent.and_then(|it| Some(it.wait_seconds?.p99))),
        duration(recent.and_then(|it| Some(it.run_seconds?.p99))),
        rate(recent.and_then(|it| it.failed_rate)),
        pool.kind.to_string(),
    ]
}

pub fn thread_row(worker: &Worker) -> [String; 4] {
    let task = worker.task.as_ref();
    [
        printable(&worker.thread),
        task.map_or("idle".into(), |it| duration(Some(it.running_for_seconds))),
        plain(task.and_then(|it| it.name.as_ref())),
        plain(task.map(|it| &it.location)),
    ]
}

/// On the console, the thread is the holder's instance.
fn holder_row(worker: &Worker, is_bytes: bool) -> [String; 5] {
    let [instance, time, name, location] = thread_row(worker);
    let weight = match worker.task.as_ref().map(|it| it.weight) {
        weight if is_bytes => text::amount(weight, true),
        weight => plain(weight),
    };
    [instance, weight, time, name, location]
}

fn rows<T, const N: usize>(
    list: &[T],
    headings: [&str; N],
    row: impl Fn(&T) -> [String; N],
    if_empty: &str,
) -> String {
    match list {
        [] => format!("{if_empty}\n"),
        all => table::render(headings, &Vec::from_iter(all.iter().map(row))),
    }
}

const BEHIND: &str =
    "the console is behind these instances, as after a restore, and holds until the next release";

pub fn fetch_list(client: &Client) -> Result<Reply, Failure> {
    let mut reply = client.get("pools")?;
    let mut status = client.get("status")?;
    let warnings = match status.remove("warnings") {
        Some(warnings) => warnings,
        None => {
            let is_behind = status.get("is_behind").is_some_and(|it| it == true);
            let behind = is_behind.then(|| BEHIND.to_owned());
            behind.into_iter().chain(fetch_refusals(client)?).collect()
        }
    };
    reply.insert("source".into(), status.remove("source").unwrap_or_default());
    reply.insert("warnings".into(), warnings);
    Ok(reply)
}

/// Says how many of the console's instances have refused the version that they should run, and why.
pub fn fetch_refusals(client: &Client) -> Result<Vec<String>, Failure> {
    if !client.is_console() {
        return Ok(Vec::new());
    }
    let mut refusals = BTreeMap::new();
    for it in client.read::<Instances>("instances")?.instances {
        if let (Standing::Lagging, Some(version), Some(error)) =
            (it.standing, it.expected, it.error)
        {
            refusals.entry(version).or_insert((0, it.name, error)).0 += 1;
        }
    }
    let sentences = refusals.into_iter().map(|(version, (count, name, error))| {
        let instances = text::instances(count);
        format!("{instances} refused version {version}; {name} says: {error}")
    });
    Ok(sentences.collect())
}

pub fn list(reply: &Listing) -> String {
    let error = reply.source.as_ref().and_then(|it| it.error.as_ref());
    let stale = error.map(|it| format!("the last good settings stay in force: {it}"));
    let warnings = text::warnings(stale.iter().chain(&reply.warnings));
    let gap = if warnings.is_empty() { "" } else { "\n" };
    let if_empty = "The service has no pools.";
    rows(&reply.pools, POOL_HEADINGS, pool_row, if_empty) + gap + &warnings
}

pub fn advice(reply: &AdvisedPools) -> String {
    let mut lines = String::new();
    for pool in &reply.pools {
        let name = printable(&pool.name);
        // A name goes into a command only if a shell would take it as one plain word.
        let is_plain = (name.chars()).all(|it| it.is_alphanumeric() || "-_.".contains(it));
        let argument = if is_plain { &name } else { "POOL" };
        for advice in &pool.advice {
            lines += &format!("{name}: {}\n", printable(&advice.text));
            let settings = advice.settings.iter();
            let settings =
                String::from_iter(settings.map(|(key, value)| format!(" {key}={value}")));
            if !settings.is_empty() {
                lines += &format!("  livepool set {argument}{}\n", printable(&settings));
            }
        }
    }
    lines
}

pub fn fetch_threads(client: &Client, pool: &str) -> Result<Reply, Failure> {
    let mut reply = client.get(&pool_path(pool, "/workers"))?;
    // Only its size says whether a limit's weights are in bytes.
    if client.parse::<Holders>(&reply)?.kind == Kind::Limit {
        let settings = client.get(&pool_path(pool, ""))?.remove("settings");
        let size = settings.unwrap_or_default()["max_size"].clone();
        reply.insert("max_size".into(), size);
    }
    Ok(reply)
}

pub fn threads(reply: &Holders) -> String {
    let workers = &reply.workers;
    match reply.kind {
        Kind::Threads => rows(
            workers,
            THREAD_HEADINGS,
            thread_row,
            "The pool has no threads now.",
        ),
        Kind::Limit => {
            let is_fleet = workers.iter().any(|it| !it.thread.is_empty());
            let [weight, time, name, location] = HOLDER_HEADINGS;
            let headings = [
                if is_fleet { "INSTANCE" } else { "" },
                weight,
                time,
                name,
                location,
            ];
            let is_bytes = reply.max_size.as_ref().is_some_and(is_in_bytes);
            let row = |it: &Worker| holder_row(it, is_bytes);
            rows(workers, headings, row, "No permit is held now.")
        }
        Kind::External => format!("{NO_WORKERS_REPORTED}\n"),
    }
}

pub fn fetch_history(client: &Client, pool: Option<&str>) -> Result<Reply, Failure> {
    let Some(pool) = pool else {
        return client.get("changes");
    };
    let reply = client.get(&format!("changes?pool={}", encode(pool)))?;
    // A misspelt name must not pass for a pool that has never changed.
    if client.parse::<Changes>(&reply)?.changes.is_empty() {
        client.get(&pool_path(pool, ""))?;
    }
    Ok(reply)
}

pub fn history(reply: &Changes) -> String {
    let headings = ["#", "TIME", "POOL", "CHANGE", "FROM"];
    let is_setback = |it: &&Change| matches!(it.state.as_deref(), Some("rolled_back" | "held"));
    let why = reply.changes.iter().rfind(is_setback).and_then(|it| {
        Some(format!(
            "\nVersion {}: {}\n",
            it.number,
            printable(it.outcome.as_ref()?)
        ))
    });
    rows(&reply.changes, headings, change_row, "Nothing has changed.") + &why.unwrap_or_default()
}

fn change_row(change: &Change) -> [String; 5] {
    let origin = match (&change.state, &change.from) {
        (Some(_), from) => plain(from.as_ref()),
        (None, Some(from)) => printable(&format!("{} {from}", change.origin)),
        (None, None) => printable(&change.origin),
    };
    let reason = (change.reason.as_ref()).map(|it| format!(": {}", printable(it)));
    let remark = match (change.undoes, change.state.as_deref()) {
        (Some(number), _) => format!(" (undoes {number})"),
        (_, Some(state)) if state != "released" => {
            format!(" ({})", printable(state).replace('_', " "))
        }
        _ if change.undone => " (undone)".into(),
        _ => String::new(),
    };
    [
        change.number.to_string(),
        text::time(&change.time),
        plain(change.pool.as_ref()),
        text::changes(&change.changes) + &remark,
        origin + &reason.unwrap_or_default(),
    ]
}
