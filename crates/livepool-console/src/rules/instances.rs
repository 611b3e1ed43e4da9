//! Showing instances, and whether each runs the text that it should.

use livepool_messages::console::{self as api, InstanceDetail, InstancePool, Instances, Standing};
use livepool_messages::pool::{Health, Level};

use super::context::Context;
use super::{apps, budgets, merge, overrides};
use crate::clock;
use crate::error::{Error, Result};
use crate::fleet::Fleet;
use crate::input::{label, non_empty, quoted};
use crate::instance::{Instance, Pool};
use crate::store::versions;

/// Returns the fleet, and a function that shows one of its instances.
async fn viewer(cx: &Context) -> Result<(Fleet, impl Fn(&Fleet, &Instance) -> api::Instance)> {
    let delivery = cx.console.delivery(&cx.app).await?;
    let mut db = cx.read().await?;
    apps::get(&mut db, &cx.app).await?;
    let versions = versions::by_digest(&mut db, &cx.app).await?;
    let view = move |fleet: &Fleet, instance: &Instance| {
        let name = &instance.name;
        let expected = delivery.base_of(name).filter(|_| instance.follows);
        let applied = expected.filter(|_| delivery.is_for(instance, &instance.digest));
        api::Instance {
            standing: match fleet.is_silent(instance) {
                true => Standing::Silent,
                false => delivery.standing(instance),
            },
            seen: clock::text(instance.seen),
            version: (applied.map(|it| it.version)).or(versions.get(&instance.digest).copied()),
            expected: expected.map(|it| it.version),
            is_first: delivery.is_first(name),
            troubled: instance.troubled() as i64,
            error: non_empty(&instance.error),
            r#override: (delivery.overrides.get(name))
                .and_then(|(it, _)| overrides::view(it, delivery.layer_for(instance).is_some())),
            name: name.clone(),
        }
    };
    Ok((cx.console.fleet(&mut db, &cx.app).await?, view))
}

pub async fn list(cx: &Context) -> Result<Instances> {
    let (fleet, view) = viewer(cx).await?;
    let mut instances = Vec::from_iter(fleet.all.iter().map(|it| view(&fleet, it)));
    instances.sort_by_key(|it| (it.standing, it.troubled == 0));
    Ok(Instances { instances })
}

pub async fn one(cx: &Context, name: &str) -> Result<InstanceDetail> {
    label("instance", name)?;
    let (fleet, view) = viewer(cx).await?;
    let missing = || Error::NotFound(format!("no instance {}", quoted(name)));
    let instance = fleet.find(name).ok_or_else(missing)?;
    let pool = |pool: &Pool| InstancePool {
        budget: budgets::share_of(instance, &pool.name),
        running: Some(pool.running.to_vec()),
        health: match fleet.is_silent(instance) {
            true => Health {
                level: Level::Warning,
                reason: Some("no report".into()),
            },
            false => pool.health.clone(),
        },
        ..merge::alone(&pool.name, pool)
    };
    Ok(InstanceDetail {
        instance: view(&fleet, instance),
        livepool: instance.livepool.clone(),
        source: instance.source.clone(),
        more_pools: instance.more_pools,
        pools: instance.pools.iter().map(pool).collect(),
    })
}
