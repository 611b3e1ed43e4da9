//! The keys of dynamic-tp, with the defaults of version 1.2.2.

use super::entry::{Bound, Entry, Queue, time};
use super::property::Key;
use super::warnings::{ADAPTER, CENTRE, KnownKeys, METRICS, NAMING, SWITCH, Unused, WEB_SERVER};
use super::{Dialect, Duplicates, alarms};
use crate::config::Problem;
use crate::config::spelling::fold;
use crate::settings::{Capacity, Growth, Setting};

pub(super) const WEB_SERVERS: &[&str] = &["tomcatTp", "jettyTp", "undertowTp"];

#[rustfmt::skip]
pub(super) const ADAPTERS: &[&str] = &[
    "dubboTp", "hystrixTp", "rocketMqTp", "rabbitmqTp",
    "grpcTp", "motanTp", "okhttp3Tp", "brpcTp", "tarsTp", "sofaTp", "liteflowTp", "thriftTp",
];

#[rustfmt::skip]
pub(super) const DIALECT: Dialect = Dialect {
    prefixes: &["dynamictp", "spring.dynamic.tp"],
    name_key: "threadPoolName",
    shared_key: "globalExecutorProps",
    duplicates: Duplicates::Refused,
    root: KnownKeys {
        used: &[
            "executors", "globalExecutorProps", "enabledBanner", "configType", "platforms",
            "monitorInterval", "env",
        ],
        unused: &[
            Unused::new(&["enabled"], SWITCH).unless("true"),
            Unused::new(WEB_SERVERS, WEB_SERVER),
            Unused::new(ADAPTERS, ADAPTER),
            Unused::new(&["enabledCollect", "collectorTypes", "collectorType", "logPath"], METRICS),
            Unused::new(&["zookeeper", "etcd", "nacos", "apollo"], CENTRE),
        ],
    },
    pool: KnownKeys {
        used: &[
            "threadPoolName", "executorType", "corePoolSize", "maximumPoolSize", "keepAliveTime",
            "unit", "allowCoreThreadTimeOut", "queueType", "queueCapacity", "rejectedHandlerType",
            "runTimeout", "tryInterrupt", "autoCreate", "fair", "maxFreeMemory", "queueTimeout",
            "notifyEnabled", "notifyItems", "platformIds",
        ],
        unused: &[
            Unused::new(&["threadNamePrefix", "threadPoolAliasName", "theadPoolAliasName"], NAMING),
            Unused::new(&["preStartAllCoreThreads"], "ignored: call Pool::prestart").unless("false"),
            Unused::new(&["rejectEnhanced"], "ignored: rejections are always counted").unless("true"),
            Unused::new(
                &["waitForTasksToCompleteOnShutdown"],
                "ignored: to drop the queue, call Pool::shutdown_now",
            ).unless("true"),
            Unused::new(&["awaitTerminationSeconds"], "ignored: Registry::shutdown takes the deadline"),
            Unused::new(
                &["taskWrapperNames", "awareNames", "pluginNames"],
                "ignored: these are Java classes; see Builder::wrap_tasks",
            ),
        ],
    },
    read_pool,
    platforms_key: "platforms",
    period_key: "monitorInterval",
    read_root_alarms: alarms::dynamic_tp_root,
    read_pool_alarms: alarms::dynamic_tp_pool,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Common,
    Eager,
    Ordered,
    Priority,
    Scheduled,
}

const KINDS: [(&str, Kind); 5] = [
    ("common", Kind::Common),
    ("eager", Kind::Eager),
    ("ordered", Kind::Ordered),
    ("priority", Kind::Priority),
    ("scheduled", Kind::Scheduled),
];

/// A time unit's name in Java, its suffix in livepool, and its length in nanoseconds.
type Unit = (&'static str, &'static str, u64);

const SECONDS: Unit = ("seconds", "s", 1_000_000_000);
const UNITS: [Unit; 7] = [
    ("nanoseconds", "ns", 1),
    ("microseconds", "us", 1_000),
    ("milliseconds", "ms", 1_000_000),
    SECONDS,
    ("minutes", "m", 60 * SECONDS.2),
    ("hours", "h", 3_600 * SECONDS.2),
    ("days", "d", 86_400 * SECONDS.2),
];

fn read_pool(entry: &mut Entry<'_>) -> Result<(), Problem> {
    warn_of_global_spellings(entry);
    let kind = kind(entry)?;
    let core = entry.threads("corePoolSize")?;
    if kind == Kind::Scheduled {
        // A scheduled pool runs on its core threads alone, or on one thread if it has none.
        let threads = core.as_ref().map_or(1, |core| core.value.max(1));
        entry.set(Setting::MaxSize, None, Some(threads));
    } else {
        set_elasticity(entry)?;
    }
    entry.set(Setting::CoreSize, core, Some(1));
    entry.set(
        Setting::Growth,
        None,
        (kind == Kind::Eager).then_some(Growth::Eager),
    );

    let queue = match kind {
        Kind::Priority | Kind::Scheduled => Queue::Unbounded,
        Kind::Eager => Queue::Linked,
        Kind::Common | Kind::Ordered => match entry.queue("queueType")? {
            Some(Bound {
                value: Err(advice),
                key,
            }) if kind == Kind::Ordered => {
                entry.warn(&key, &format!("ignored: unknown queue; {advice}"));
                Queue::Linked
            }
            Some(Bound { value, key }) => {
                value.map_err(|advice| key.place.problem(format!("unknown queue; {advice}")))?
            }
            None => Queue::Linked,
        },
    };
    entry.set_capacity(queue, "queueCapacity", Capacity::Bounded(1024))?;
    entry.set_rejection("rejectedHandlerType")?;

    entry.set_run_timeout("runTimeout", false)?;
    let interrupts = entry.flag("tryInterrupt")?;
    if let Some(Bound { value: true, key }) = &interrupts {
        entry.warn(
            key,
            "a task is asked to stop, and has to check stop_requested()",
        );
    }
    entry.set(Setting::StopOnRunTimeout, interrupts, None);
    Ok(())
}

/// Warns where dynamic-tp would differ, since it merges global keys only by their camelCase names.
fn warn_of_global_spellings(entry: &Entry<'_>) {
    let Some(shared) = entry.shared else {
        return;
    };
    for name in DIALECT.pool.used {
        let is_exact = |key: &Key<'_>| *key.property.spelling == **name;
        let is_merged =
            |key: &Key<'_>| is_exact(key) && *shared.property.spelling == *DIALECT.shared_key;
        match (entry.own.get(name), shared.get(name)) {
            (None, Some(global)) if !is_merged(&global) => {
                entry.warn(
                    &global,
                    "applied, though dynamic-tp takes only camelCase globals",
                );
            }
            (Some(own), Some(global)) if !is_exact(&own) && is_merged(&global) => {
                entry.warn(
                    &own,
                    "applied, though in this spelling dynamic-tp takes the global",
                );
            }
            _ => {}
        }
    }
}

fn kind(entry: &Entry<'_>) -> Result<Kind, Problem> {
    let Some(Bound { value, key }) = entry.choice("executorType", &KINDS)? else {
        return Ok(Kind::Common);
    };
    let cause = match &value {
        Ok(Kind::Common | Kind::Eager) => return Ok(value.unwrap_or(Kind::Common)),
        Ok(Kind::Ordered) => {
            "code orders tasks with task().key(..), and the capacity is the pool's, not each lane's"
        }
        Ok(Kind::Priority) => {
            "code gives priorities with task().priority(..), and the highest runs first"
        }
        Ok(Kind::Scheduled) => "code schedules tasks with task().after(..) and every(..)",
        Err(advice) => &format!("unknown, so the pool is a common one; {advice}"),
    };
    entry.warn(&key, cause);
    Ok(value.unwrap_or(Kind::Common))
}

fn set_elasticity(entry: &mut Entry<'_>) -> Result<(), Problem> {
    // dynamic-tp's default, one thread for each CPU, is livepool's too.
    let max = entry.threads("maximumPoolSize")?;
    entry.set(Setting::MaxSize, max, None);

    let unit = entry.read("unit", |text| {
        let unit = UNITS.into_iter().find(|(name, ..)| *name == fold(text));
        unit.ok_or("is not a time unit such as SECONDS or MILLISECONDS".into())
    })?;
    let (_, suffix, nanos) = unit.map_or(SECONDS, |unit| unit.value);
    let keep_alive = entry.read("keepAliveTime", |text| time(text, nanos))?;
    entry.set_in(
        suffix,
        Setting::KeepAlive,
        keep_alive,
        time("60", nanos).ok(),
    );

    let times_out = entry.flag("allowCoreThreadTimeOut")?;
    entry.set(Setting::AllowCoreTimeout, times_out, None);
    Ok(())
}
