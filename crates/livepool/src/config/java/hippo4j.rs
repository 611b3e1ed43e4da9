//! The keys of hippo4j, with the defaults of version 1.5.0.

use super::entry::{Bound, Entry, Queue};
use super::warnings::{ADAPTER, CENTRE, KnownKeys, METRICS, NAMING, SWITCH, Unused, WEB_SERVER};
use super::{Dialect, Duplicates, alarms};
use crate::config::{Problem, value};
use crate::settings::{Capacity, Setting};

#[rustfmt::skip]
pub(super) const DIALECT: Dialect = Dialect {
    prefixes: &["spring.dynamic.thread-pool"],
    name_key: "thread-pool-id",
    shared_key: "default-executor",
    duplicates: Duplicates::FirstWins,
    root: KnownKeys {
        used: &[
            "executors", "default-executor", "banner", "config-file-type", "notify-platforms",
            "check-state-interval", "alarm", "active-alarm", "capacity-alarm", "alarm-interval",
            "receive", "receives",
            // These keys go with `server-addr`, whose one warning covers them.
            "namespace", "item-id", "username", "password", "report-type", "netty-server-port",
        ],
        unused: &[
            Unused::new(&["enable"], SWITCH).unless("true"),
            Unused::new(&["web", "tomcat", "jetty", "undertow"], WEB_SERVER),
            Unused::new(&["adapter-executors"], ADAPTER),
            Unused::new(&[
                "monitor", "collect", "collect-type", "initial-delay", "collect-interval",
                "task-buffer-size",
            ], METRICS),
            Unused::new(&["nacos", "apollo", "polaris", "zookeeper", "etcd"], CENTRE),
            Unused::new(&["server-addr"], "ignored: the pools in a hippo4j server are not read"),
        ],
    },
    pool: KnownKeys {
        used: &[
            "thread-pool-id", "core-pool-size", "maximum-pool-size", "keep-alive-time",
            "allow-core-thread-time-out", "blocking-queue", "queue-capacity", "rejected-handler",
            "execute-time-out", "alarm", "active-alarm", "capacity-alarm", "notify",
        ],
        unused: &[
            Unused::new(&["thread-name-prefix"], NAMING),
            Unused::new(&["nodes"], "ignored: the entry applies to every instance").unless("*"),
        ],
    },
    read_pool,
    platforms_key: "notify-platforms",
    period_key: "check-state-interval",
    read_root_alarms: alarms::hippo4j_root,
    read_pool_alarms: alarms::hippo4j_pool,
};

const DEFAULT_CAPACITY: Capacity = Capacity::Bounded(1024);

/// Where a key has no default, hippo4j keeps the value from code, and so does livepool.
fn read_pool(entry: &mut Entry<'_>) -> Result<(), Problem> {
    let core = entry.threads("core-pool-size")?;
    let max = entry.threads("maximum-pool-size")?;
    if core.is_none() || max.is_none() {
        let cause = "a size is missing, so it comes from code or from livepool's default";
        entry.warn(entry.own, cause);
    }
    entry.set(Setting::CoreSize, core, None);
    entry.set(Setting::MaxSize, max, None);

    let keep_alive = entry.seconds("keep-alive-time")?;
    entry.set_in("s", Setting::KeepAlive, keep_alive, None);
    let times_out = entry.flag("allow-core-thread-time-out")?;
    entry.set(Setting::AllowCoreTimeout, times_out, None);

    set_queue(entry)?;
    entry.set_rejection("rejected-handler")?;
    entry.set_run_timeout("execute-time-out", entry.shared.is_some())
}

fn set_queue(entry: &mut Entry<'_>) -> Result<(), Problem> {
    const KEY: &str = "queue-capacity";
    match entry.queue("blocking-queue")? {
        Some(Bound {
            value: Ok(queue), ..
        }) => {
            let default = match queue {
                Queue::Linked => Capacity::Unbounded,
                _ => DEFAULT_CAPACITY,
            };
            return entry.set_capacity(queue, KEY, default);
        }
        Some(Bound {
            value: Err(advice),
            key,
        }) => {
            entry.warn(
                &key,
                &format!("unknown, so the queue is a plain one; {advice}"),
            );
        }
        None => {}
    }
    if let Some(Bound { value: ..=0, key }) = entry.read(KEY, value::integer)? {
        entry.warn(&key, "read as 1024; for a hand-off, use a SynchronousQueue");
        entry.set(Setting::QueueCapacity, None, Some(DEFAULT_CAPACITY));
        return Ok(());
    }
    entry.set_capacity(Queue::Linked, KEY, DEFAULT_CAPACITY)
}
