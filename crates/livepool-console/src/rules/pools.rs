//! Showing an application's pools across its instances.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use livepool_messages::console::{FleetPool, FleetPools, FleetWorker, FleetWorkers, InstancePool};

use super::context::Context;
use super::{apps, merge};
use crate::clock;
use crate::document::Outline;
use crate::error::{Error, Result};
use crate::fleet::{Fleet, Member};
use crate::input::quoted;
use crate::store::{self, history};

/// How many of a pool's instances are listed, and how many of its tasks.
const MOST_LISTED: usize = 100;
const TREND_SAMPLES: u32 = 30;

/// What the released document says of the pools, and what the instances report.
struct Snapshot {
    version: i64,
    outline: Arc<Outline>,
    fleet: Arc<Fleet>,
}

impl Snapshot {
    async fn take(cx: &Context) -> Result<Self> {
        let (console, app) = (&cx.console, &cx.app);
        apps::get(&mut *cx.read().await?, app).await?;
        let delivery = console.delivery(app).await?;
        let fleet = (console.fleets).get(&console.store, app, console.report_every);
        Ok(Self {
            version: delivery.released.as_ref().map_or(0, |it| it.version),
            outline: Arc::clone(&delivery.outline),
            fleet: fleet.await?,
        })
    }

    fn members(&self, pool: &str) -> Result<Vec<Member<'_>>> {
        let members = self.fleet.pools().remove(pool);
        (members.or_else(|| self.outline.pools.contains_key(pool).then(Vec::new)))
            .ok_or_else(|| Error::NotFound(format!("no pool {}", quoted(pool))))
    }

    fn view(&self, name: &str, members: &[Member<'_>]) -> FleetPool {
        let variants = merge::settings(members);
        let usual = variants.first().map(|(it, _)| *it);
        let usual = usual.or(self.outline.pools.get(name));
        let settings = usual.cloned().unwrap_or_default();
        let written = self.outline.written(&["pools", name]);
        let defaults = self.outline.written(&["defaults"]);
        let layer = |key: &String| match (written.contains_key(key), defaults.contains_key(key)) {
            (true, _) => "document",
            (_, true) => "defaults",
            _ => "instance",
        };
        let layers = settings.keys().map(|key| (key.clone(), layer(key).into()));
        FleetPool {
            name: name.into(),
            version: self.version,
            layers: layers.collect(),
            settings,
            written,
            settings_differ: variants.len() > 1,
            fleet: merge::sizes(&variants),
            stats: merge::stats(members),
            recent: (!members.is_empty()).then(|| merge::rates(members)),
            health: merge::health(members),
            trend: None,
            instances: None,
        }
    }
}

/// Fails unless the document declares the pool or an instance reports it.
pub async fn check_known(cx: &Context, pool: &str) -> Result {
    Snapshot::take(cx).await?.members(pool).map(drop)
}

pub async fn list(cx: &Context) -> Result<FleetPools> {
    let snapshot = Snapshot::take(cx).await?;
    let since = clock::now() - clock::millis(TREND_SAMPLES * cx.console.report_every);
    let mut trends = history::trends(&mut *cx.read().await?, &cx.app, since).await?;
    let reported = snapshot.fleet.pools();
    let declared = snapshot.outline.pools.keys().map(String::as_str);
    let names = BTreeSet::from_iter(reported.keys().copied().chain(declared));
    let pools = names.into_iter().map(|name| FleetPool {
        trend: Some(trends.remove(&store::hash(name)).unwrap_or_default()),
        ..snapshot.view(name, reported.get(name).map_or(&[], Vec::as_slice))
    });
    let (time, pools) = (clock::text(clock::now()), pools.collect());
    Ok(FleetPools { time, pools })
}

pub async fn one(cx: &Context, name: &str) -> Result<FleetPool> {
    let snapshot = Snapshot::take(cx).await?;
    let members = snapshot.members(name)?;
    let mut listed = Vec::from_iter(members.iter().zip(merge::outliers(&members)));
    listed.sort_by_key(|((_, pool), outlier)| Reverse((outlier.len(), pool.health.level)));
    listed.truncate(MOST_LISTED);
    let listed = (listed.into_iter()).map(|((instance, pool), outlier)| InstancePool {
        outlier: Some(outlier),
        ..merge::alone(instance, pool)
    });
    Ok(FleetPool {
        instances: Some(listed.collect()),
        ..snapshot.view(name, &members)
    })
}

/// Lists the longest of the tasks that were reported, each under its instance's name.
pub async fn workers(cx: &Context, name: &str) -> Result<FleetWorkers> {
    let snapshot = Snapshot::take(cx).await?;
    let members = snapshot.members(name)?.into_iter();
    let tasks = members.flat_map(|(name, pool)| pool.running.iter().map(move |it| (name, it)));
    let mut tasks = Vec::from_iter(tasks);
    tasks.sort_by(|(_, a), (_, b)| b.running_for_seconds.total_cmp(&a.running_for_seconds));
    tasks.truncate(MOST_LISTED);
    let workers = tasks.into_iter().map(|(instance, task)| FleetWorker {
        thread: instance.into(),
        task: task.clone(),
    });
    let workers = workers.collect();
    Ok(FleetWorkers { workers })
}
