//! Showing an application's pools across its instances.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use livepool_messages::console::{
    FleetBudget, FleetPool, FleetPools, FleetStats, FleetWorker, FleetWorkers, InstancePool, Named,
    Refusals, SettingEdits,
};
use livepool_messages::pool::{Health, Kind, Level};

use super::context::Context;
use super::{apps, budgets, merge, refusals};
use crate::clock;
use crate::delivery::Delivery;
use crate::document;
use crate::error::{Error, Result};
use crate::fleet::{Fleet, Member};
use crate::input::quoted;
use crate::instance::Pool;
use crate::store::{self, history};

/// How many of a pool's instances are listed, and how many of its tasks.
const MOST_LISTED: usize = 100;
const TREND_SAMPLES: u32 = 30;

/// New settings for one pool, limit or external pool.
pub struct PoolEdit {
    pub name: String,
    pub kind: Kind,
    pub settings: SettingEdits,
}

/// What the released document says of the pools, and what the instances report.
struct Snapshot {
    delivery: Arc<Delivery>,
    fleet: Fleet,
}

impl Snapshot {
    async fn take(cx: &Context) -> Result<Self> {
        let (console, app) = (&cx.console, &cx.app);
        let delivery = console.delivery(app).await?;
        let mut db = cx.read().await?;
        apps::get(&mut db, app).await?;
        Ok(Self {
            delivery,
            fleet: console.fleet(&mut db, app).await?,
        })
    }

    fn members(&self, pool: &str) -> Result<Vec<Member<'_>>> {
        let members = Vec::from_iter(self.fleet.members().filter(|(_, it)| it.name == pool));
        if members.is_empty() && !self.delivery.outline.pools.contains_key(pool) {
            return Err(Error::NotFound(format!("no pool {}", quoted(pool))));
        }
        Ok(members)
    }

    fn kind(&self, name: &str, members: &[Member<'_>]) -> Kind {
        (self.delivery.outline.kinds.get(name).copied()).unwrap_or_else(|| merge::kind(members))
    }

    /// Instances that refuse the document keep their own kind, and the figures are theirs.
    fn shown_kind(&self, name: &str, members: &[Member<'_>]) -> Kind {
        match members {
            [] => self.kind(name, members),
            _ => merge::kind(members),
        }
    }

    fn refusals(&self, members: &[Member<'_>]) -> Option<Refusals> {
        let instances = members.iter().filter_map(|(name, _)| self.fleet.find(name));
        let refusing = Vec::from_iter(instances.filter(|it| {
            it.follows && (it.refused.as_ref()).is_some_and(|text| self.delivery.is_for(it, text))
        }));
        Some(Refusals {
            error: refusing.first()?.error.clone(),
            instances: Named::of(&Vec::from_iter(refusing.iter().map(|it| it.name.clone()))),
        })
    }

    fn view(&self, name: &str, members: &[Member<'_>], budget: Option<FleetBudget>) -> FleetPool {
        let (kind, variants) = (self.shown_kind(name, members), merge::settings(members));
        let usual = variants.first().map(|(it, _)| it);
        let usual = usual.or(self.delivery.outline.pools.get(name));
        let settings = usual.cloned().unwrap_or_default();
        let written = self.delivery.outline.written(&["pools", name]);
        let defaults =
            (kind == Kind::Threads).then(|| self.delivery.outline.written(&["defaults"]));
        let defaults = defaults.unwrap_or_default();
        let layer = |key: &String| match (written.contains_key(key), defaults.contains_key(key)) {
            (true, _) => "document",
            (_, true) => "defaults",
            _ => "instance",
        };
        let layers = settings.keys().map(|key| (key.clone(), layer(key).into()));
        let mut expressions = defaults.clone();
        expressions.extend(written.clone());
        expressions.retain(|_, text| text.contains("cpus"));
        FleetPool {
            name: name.into(),
            kind,
            version: self.delivery.released.as_ref().map_or(0, |it| it.version),
            layers: layers.collect(),
            settings,
            written,
            expressions,
            settings_differ: merge::differ(&variants),
            has_fixed_size: !members.is_empty() && members.iter().all(|(_, it)| it.has_fixed_size),
            fleet: merge::sizes(&variants),
            stats: match (kind, members) {
                // The first release's command expects every figure of a thread pool.
                (Kind::Threads, []) => FleetStats::ZERO,
                _ => merge::stats(members),
            },
            recent: (!members.is_empty()).then(|| merge::rates(members, Pool::latest)),
            health: match (merge::health(members), &budget) {
                (health, Some(it)) if it.floors > it.size && health.level < Level::Trouble => {
                    Health {
                        level: Level::Warning,
                        reason: Some("floors exceed the budget".into()),
                    }
                }
                (health, _) => health,
            },
            budget,
            refusals: None,
            trend: None,
            instances: None,
        }
    }
}

/// Reads a JSON object of settings, for one instance or for all.
///
/// The document must declare the pool or an instance report it, so that a misspelt name declares none.
pub async fn read_edit(
    cx: &Context,
    name: String,
    json: &[u8],
    instance: Option<&str>,
) -> Result<PoolEdit> {
    let snapshot = Snapshot::take(cx).await?;
    let members = snapshot.members(&name)?;
    let kind = snapshot.kind(&name, &members);
    let settings = document::read_edits(json, kind)?;
    // An instance refuses a whole document that resizes a pool which it can only watch.
    let watched = members
        .iter()
        .filter(|(on, it)| it.has_fixed_size && instance.is_none_or(|it| it == *on));
    for (on, pool) in watched {
        if let Some((key, _)) = refusals::resizing(pool, |key| settings.get(key)?.as_ref()) {
            let cause = "this external pool has no on_resize, so it is only watched";
            return Err(Error::InvalidSetting {
                key: Some(key.into()),
                message: format!("{key} cannot change: on {}, {cause}", quoted(on)),
            });
        }
    }
    Ok(PoolEdit {
        name,
        kind,
        settings,
    })
}

/// Whether the document's `[defaults]` apply to this name, as they do unless it is of another kind.
pub async fn takes_defaults(cx: &Context, name: &str) -> Result<bool> {
    let snapshot = Snapshot::take(cx).await?;
    let members = snapshot.members(name).unwrap_or_default();
    Ok(snapshot.kind(name, &members) == Kind::Threads)
}

pub async fn list(cx: &Context) -> Result<FleetPools> {
    let snapshot = Snapshot::take(cx).await?;
    let since = clock::now() - clock::millis(TREND_SAMPLES * cx.console.report_every);
    let mut trends = history::trends(&mut cx.read().await?, &cx.app, since).await?;
    let (reported, mut budgets) = (snapshot.fleet.pools(), budgets::view(&snapshot.fleet));
    let declared = snapshot.delivery.outline.pools.keys().map(String::as_str);
    let names = BTreeSet::from_iter(reported.keys().copied().chain(declared));
    let pools = names.into_iter().map(|name| FleetPool {
        trend: Some(trends.remove(&store::hash(name)).unwrap_or_default()),
        ..snapshot.view(
            name,
            reported.get(name).map_or(&[], Vec::as_slice),
            budgets.remove(name),
        )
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
        budget: (snapshot.fleet.find(instance)).and_then(|it| budgets::share_of(it, name)),
        ..merge::alone(instance, pool)
    });
    Ok(FleetPool {
        instances: Some(listed.collect()),
        refusals: snapshot.refusals(&members),
        ..snapshot.view(name, &members, budgets::view(&snapshot.fleet).remove(name))
    })
}

/// Lists the longest of the tasks that were reported, each under its instance's name.
pub async fn workers(cx: &Context, name: &str) -> Result<FleetWorkers> {
    let snapshot = Snapshot::take(cx).await?;
    let members = snapshot.members(name)?;
    let kind = snapshot.shown_kind(name, &members);
    let tasks = members
        .into_iter()
        .flat_map(|(name, pool)| pool.running.iter().map(move |it| (name, it)));
    let mut tasks = Vec::from_iter(tasks);
    tasks.sort_by(|(_, a), (_, b)| b.running_for_seconds.total_cmp(&a.running_for_seconds));
    tasks.truncate(MOST_LISTED);
    let workers = tasks.into_iter().map(|(instance, task)| FleetWorker {
        thread: instance.into(),
        task: task.clone(),
    });
    let workers = workers.collect();
    Ok(FleetWorkers { kind, workers })
}
