//! Turns pools, samples and changes into the API's messages.

use livepool_messages::admin::{self, SizeMove, Sizing, Trend};
use livepool_messages::pool::SettingValue;

use crate::config::{kind_json, settings_json, timestamp};
use crate::export::messages;
use crate::member::Description;
use crate::queue::GroupUse;
use crate::registry::{ChangeRecord, Origin, PoolView, Sample};
use crate::settings::{Capacity, Change, Growth};
use crate::stats::Detail;

const TREND_SAMPLES: usize = 60;
const SAMPLES_PER_POINT: usize = 2;

pub(super) fn description(name: &str, pool: &Description) -> admin::Description {
    let (layers, keys) = (&pool.layers, pool.layers.kind.keys().into_iter());
    let settings = layers.merge();
    let layer = |key: &'static str| (key.into(), layers.layer_of(key).into());
    let expiry =
        |key: &'static str| Some((key.into(), timestamp(layers.overrides.expiry(key)?.time)));
    let expression = |key: &'static str| Some((key.into(), layers.by_cpus(key)?.text()));
    admin::Description {
        name: name.into(),
        kind: kind_json(layers.kind),
        version: pool.version,
        incarnation: pool.incarnation,
        settings: settings_json(&settings),
        expressions: keys.clone().filter_map(expression).collect(),
        has_fixed_size: layers.has_fixed_size,
        layers: keys.clone().map(layer).collect(),
        expires: keys.filter_map(expiry).collect(),
        yielding: layers.yielding().map(String::from),
        warnings: settings.warnings(),
    }
}

/// Returns `None` if the pool is gone. `firing` names the alert rules that are firing for it.
pub(super) fn pool(pool: &PoolView, firing: &[&str]) -> Option<admin::Pool> {
    let samples = pool.tracked.samples(TREND_SAMPLES);
    let trend = |level, value: fn(&Sample) -> f64| {
        let mean = |it: &[Sample]| it.iter().map(value).sum::<f64>() / it.len() as f64;
        let points = samples.rchunks(SAMPLES_PER_POINT).rev();
        let points = points.filter(|point| point.iter().all(|it| it.detail >= level));
        points.map(|it| mean(it).ceil() as u64).collect()
    };
    let last_move = pool.now.stats.last_move.map(|it| SizeMove {
        from: it.from as u64,
        to: it.to as u64,
        reason: it.reason().into(),
        text: it.to_string(),
    });
    let mut description = description(&pool.tracked.name, &pool.tracked.probe.describe()?);
    description.warnings = pool.tracked.probe.warnings();
    Some(admin::Pool {
        description,
        state: pool.now.state.to_string(),
        stats: messages::stats(pool),
        recent: samples.last().map(messages::interval),
        trend: Trend {
            utilisation_percent: trend(Detail::Use, |it| (it.utilisation() * 100.0).round()),
            completed_rate: trend(Detail::Tasks, Sample::completed_rate),
        },
        firing: firing.iter().copied().map(String::from).collect(),
        health: messages::health(pool, firing),
        sizing: (pool.now.settings.growth == Growth::Auto).then_some(Sizing { last_move }),
        groups: pool.now.groups.iter().map(group).collect(),
    })
}

fn group(group: &GroupUse) -> admin::Group {
    admin::Group {
        name: group.name.clone(),
        in_use: group.in_use as u64,
        queued: group.queued as u64,
        waiting: group.waiting as u64,
    }
}

pub(super) fn sample(sample: &Sample) -> admin::Sample {
    let known = |level, count: usize| sample.detail.shows(level, count as u64);
    let queue_capacity = match sample.queue_capacity() {
        Capacity::Bounded(tasks) => (tasks as u64).into(),
        unbounded => SettingValue::Text(unbounded.to_string()),
    };
    admin::Sample {
        time: timestamp(sample.time()),
        interval: messages::interval(sample),
        in_use: sample.in_use().map(|it| it as u64),
        limit: sample.limit().map(|it| it as u64),
        threads: known(Detail::Threads, sample.threads()),
        active: known(Detail::Threads, sample.active()),
        core_size: known(Detail::Threads, sample.core_size()),
        max_size: known(Detail::Use, sample.max_size()),
        thread_limit: sample.thread_limit().map(|it| it as u64),
        queued: known(Detail::Queue, sample.queued()),
        waiting: known(Detail::Tasks, sample.waiting()),
        queue_capacity: sample.detail.shows(Detail::Tasks, queue_capacity),
    }
}

pub(super) fn changed_settings(change: &Change) -> Vec<admin::ChangedSetting> {
    let settings = change.settings().iter().map(|it| admin::ChangedSetting {
        key: it.key.into(),
        old: it.old.clone(),
        new: it.new.clone(),
        expires: it.new_expiry.map(|it| timestamp(it.time)),
    });
    settings.collect()
}

pub(super) fn record(record: &ChangeRecord) -> admin::Change {
    let (origin, from) = match &record.origin {
        Origin::Code => ("code", None),
        Origin::Document(location) => ("document", Some(location)),
        Origin::Admin(client) => ("admin", Some(client)),
        Origin::Expiry => ("expiry", None),
    };
    admin::Change {
        number: record.number,
        time: timestamp(record.time),
        pool: record.pool.clone(),
        origin: origin.into(),
        from: from.cloned(),
        changes: changed_settings(&record.change),
        undoes: record.undoes,
        undone: record.is_undone,
    }
}
