//! The routes that only read.

use std::time::SystemTime;

use livepool_messages::admin::{Access, Alerts, Changes, Pools, Samples, Status, Worker, Workers};
use serde_json::value::to_raw_value;

use super::call::Call;
use super::guard::Need;
use super::reply::{Refusal, Reply};
use super::view;
use crate::config::{kind_json, task_json, timestamp};
use crate::export::messages::{self, firing_by_pool};
use crate::registry::{PoolView, Registry};

pub(super) fn metrics(call: &Call<'_>) -> Result<Reply, Refusal> {
    let text = call.service.registry.prometheus_text();
    Ok(Reply::new(Registry::PROMETHEUS_CONTENT_TYPE, text))
}

pub(super) fn status(call: &Call<'_>) -> Result<Reply, Refusal> {
    let (monitor, verdict) = (
        call.monitor(),
        call.service.guard.check(call.head, Need::Change),
    );
    #[cfg(feature = "alerts")]
    let identity = Some(crate::alert::Alerter::of(monitor).identity(monitor));
    #[cfg(not(feature = "alerts"))]
    let identity = None::<(String, String)>;
    let (service, instance) = identity.unzip();
    Ok(Reply::json(&Status {
        livepool: env!("CARGO_PKG_VERSION").into(),
        service,
        instance,
        time: timestamp(SystemTime::now()),
        access: match verdict {
            Ok(()) => Access::Change,
            Err(refusal) if refusal.status == 401 => Access::NeedsToken,
            Err(_) => Access::ReadOnly,
        },
        actor: call.actor(),
        source: messages::source(monitor, &monitor.health()),
        warnings: call.service.registry.warnings(),
    }))
}

pub(super) fn alerts(call: &Call<'_>) -> Result<Reply, Refusal> {
    #[cfg(feature = "alerts")]
    let (firing, recent) = {
        let alerter = crate::alert::Alerter::of(call.monitor());
        (
            alerter.firing().iter().map(|it| it.message()).collect(),
            alerter.recent().iter().map(|it| it.message()).collect(),
        )
    };
    #[cfg(not(feature = "alerts"))]
    let (firing, recent) = Default::default();
    Ok(Reply::json(&Alerts {
        enabled: cfg!(feature = "alerts"),
        firing,
        recent,
        channels: messages::channels(call.monitor()),
    }))
}

pub(super) fn changes(call: &Call<'_>) -> Result<Reply, Refusal> {
    let (pool, history) = (call.query.text("pool"), &call.monitor().history);
    let records = history.select(0, |it| pool.is_none_or(|pool| pool == it.pool));
    let undoable = pool.and_then(|pool| history.undoable(pool));
    Ok(Reply::json(&Changes {
        changes: records.iter().map(view::record).collect(),
        dropped: history.dropped(),
        undoable: undoable.map(|it| it.number),
    }))
}

pub(super) fn pools(call: &Call<'_>) -> Result<Reply, Refusal> {
    let (snapshot, mut firing) = (call.monitor().snapshot(), firing_by_pool(call.monitor()));
    // Each pool goes to text at once, because its message takes several times the memory.
    let text = |pool: &PoolView| {
        let rules = firing.remove(&pool.tracked.name).unwrap_or_default();
        Some(to_raw_value(&view::pool(pool, &rules)?).expect("a message has text for keys"))
    };
    Ok(Reply::json(&Pools {
        time: timestamp(snapshot.time),
        pools: snapshot.pools.iter().filter_map(text).collect(),
    }))
}

pub(super) fn pool(call: &Call<'_>) -> Result<Reply, Refusal> {
    let (tracked, rules) = (
        call.pool()?,
        firing_by_pool(call.monitor()).remove(&call.name),
    );
    let pool = PoolView::of(tracked).and_then(|it| view::pool(&it, &rules.unwrap_or_default()));
    Ok(Reply::json(&pool.ok_or_else(|| call.no_such_pool())?))
}

pub(super) fn samples(call: &Call<'_>) -> Result<Reply, Refusal> {
    let most = call.query.number("last")?.and_then(|it| it.try_into().ok());
    let samples = call.pool()?.samples(most.unwrap_or(usize::MAX));
    let samples = samples.iter().map(view::sample).collect();
    Ok(Reply::json(&Samples { samples }))
}

pub(super) fn workers(call: &Call<'_>) -> Result<Reply, Refusal> {
    let mut workers = call.pool()?.probe.workers();
    workers.sort_by_key(|it| std::cmp::Reverse(it.task.as_ref().map(|it| it.running_for)));
    let workers = workers.iter().map(|it| Worker {
        thread: it.thread_name.to_string(),
        task: it.task.as_ref().map(task_json),
    });
    Ok(Reply::json(&Workers {
        kind: kind_json(call.pool()?.kind),
        workers: workers.collect(),
    }))
}
