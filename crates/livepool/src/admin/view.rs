//! Pools, samples and changes as the API shows them.

use serde_json::{Value, json};

use crate::config::{settings_json, timestamp};
use crate::export::values;
use crate::member::Description;
use crate::registry::{ChangeRecord, Origin, PoolView, Sample};
use crate::settings::{Capacity, Change, Growth, Setting};

const TREND_SAMPLES: usize = 60;
const SAMPLES_A_POINT: usize = 2;

pub(super) fn description(name: &str, pool: &Description) -> Value {
    let (layers, keys) = (&pool.layers, Setting::KEYS.iter().copied());
    let settings = layers.merge();
    let expiry = |key| Some((key, timestamp(layers.overrides.expiry(key)?.time)));
    let mut description = json!({
        "name": name,
        "version": pool.version,
        "yielding": layers.yielding(),
        "warnings": settings.warnings(),
    });
    // `json!` would copy these.
    description["settings"] = settings_json(&settings);
    description["layers"] = keys
        .clone()
        .map(|key| (key, layers.layer_of(key)))
        .collect();
    description["expires"] = keys.filter_map(expiry).collect();
    description
}

/// `firing` has the names of its rules that are.
pub(super) fn pool(pool: &PoolView, firing: &[&str]) -> Option<Value> {
    let samples = pool.tracked.samples(TREND_SAMPLES);
    let trend = |value: fn(&Sample) -> f64| {
        let mean = |it: &[Sample]| it.iter().map(value).sum::<f64>() / it.len() as f64;
        let points = samples.rchunks(SAMPLES_A_POINT).rev();
        Value::from_iter(points.map(|it| mean(it).ceil() as u64))
    };
    let mut view = description(&pool.tracked.name, &pool.tracked.probe.describe()?);
    view["state"] = pool.now.state.to_string().into();
    view["stats"] = values::stats(pool);
    view["recent"] = samples.last().map(values::interval).into();
    view["trend"]["utilisation_percent"] = trend(|it| (it.utilisation() * 100.0).round());
    view["trend"]["completed_rate"] = trend(Sample::completed_rate);
    let last_move = pool.now.stats.last_move;
    let last_move = last_move.map(
        |it| json!({"from": it.from, "to": it.to, "reason": it.reason(), "text": it.to_string()}),
    );
    view["sizing"] = (pool.now.settings.growth == Growth::Auto)
        .then(|| json!({"last_move": last_move}))
        .into();
    view["firing"] = firing.into();
    view["health"] = values::health(pool, firing);
    Some(view)
}

pub(super) fn sample(sample: &Sample) -> Value {
    let mut view = values::interval(sample);
    view["time"] = timestamp(sample.time()).into();
    view["threads"] = sample.threads().into();
    view["active"] = sample.active().into();
    view["core_size"] = sample.core_size().into();
    view["max_size"] = sample.max_size().into();
    view["thread_limit"] = sample.thread_limit().into();
    view["queued"] = sample.queued().into();
    view["waiting"] = sample.waiting().into();
    view["queue_capacity"] = match sample.queue_capacity() {
        Capacity::Bounded(tasks) => tasks.into(),
        unbounded => unbounded.to_string().into(),
    };
    view
}

pub(super) fn changed_settings(change: &Change) -> Value {
    let settings = change.settings().iter().map(|it| {
        let expires = it.new_expiry.map(|it| timestamp(it.time));
        json!({"key": it.key, "old": it.old, "new": it.new, "expires": expires})
    });
    settings.collect()
}

pub(super) fn record(record: &ChangeRecord) -> Value {
    let (origin, from) = match &record.origin {
        Origin::Code => ("code", None),
        Origin::Document(location) => ("document", Some(location)),
        Origin::Admin(client) => ("admin", Some(client)),
        Origin::Expiry => ("expiry", None),
    };
    json!({
        "number": record.number,
        "time": timestamp(record.time),
        "pool": record.pool,
        "origin": origin,
        "from": from,
        "changes": changed_settings(&record.change),
        "undoes": record.undoes,
        "undone": record.is_undone,
    })
}
