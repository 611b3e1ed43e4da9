//! What `list`, `threads`, `advise` and `history` print.

use livepool_messages::admin::{AdvisedPools, Worker, Workers};

use crate::client::{Client, Failure, Reply, encode, pool_path};
use crate::replies::{Change, Changes, Listing, Pool};
use crate::table;
use crate::text::{self, duration, plain, printable, rate};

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

pub fn pool_row(pool: &Pool) -> [String; 12] {
    let (stats, recent) = (&pool.stats, pool.recent.as_ref());
    let size = |key: &str| match pool.fleet.as_ref().map(|it| it.instances) {
        Some(instances @ 2..) => format!("{} x{instances}", plain(pool.settings.get(key))),
        _ => plain(pool.settings.get(key)),
    };
    [
        printable(&pool.name),
        text::health(&pool.health),
        stats.active.to_string(),
        stats.threads.to_string(),
        size("core_size"),
        match pool.sizing {
            Some(_) => format!("auto {}/{}", stats.thread_limit, size("max_size")),
            None => size("max_size"),
        },
        format!("{}/{}", stats.queued, plain(pool.queue_capacity())),
        plain(stats.waiting),
        rate(recent.and_then(|it| it.completed_rate)),
        rate(recent.and_then(|it| it.rejected_rate)),
        duration(recent.and_then(|it| Some(it.wait_seconds?.p99))),
        duration(recent.and_then(|it| Some(it.run_seconds?.p99))),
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

fn rows<T, const N: usize>(
    list: &[T],
    headings: [&str; N],
    row: fn(&T) -> [String; N],
    if_empty: &str,
) -> String {
    match list {
        [] => format!("{if_empty}\n"),
        all => table::render(headings, &Vec::from_iter(all.iter().map(row))),
    }
}

pub fn fetch_list(client: &Client) -> Result<Reply, Failure> {
    let mut reply = client.get("pools")?;
    let source = client.get("status")?.remove("source");
    reply.insert("source".into(), source.unwrap_or_default());
    Ok(reply)
}

pub fn list(reply: &Listing) -> String {
    let error = reply
        .source
        .as_ref()
        .and_then(|it| it.error.as_deref())
        .map(printable);
    let warning =
        error.map(|it| format!("\nwarning: the last good settings stay in force: {it}\n"));
    let if_empty = "The service has no pools.";
    rows(&reply.pools, POOL_HEADINGS, pool_row, if_empty) + &warning.unwrap_or_default()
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

pub fn threads(reply: &Workers) -> String {
    let if_empty = "The pool has no threads now.";
    rows(&reply.workers, THREAD_HEADINGS, thread_row, if_empty)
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
    rows(&reply.changes, headings, change_row, "Nothing has changed.")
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
