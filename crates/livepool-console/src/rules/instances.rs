//! Showing instances, and whether each runs the text that it should.

use livepool_messages::console::{
    self as api, InstanceDetail, InstanceOverride, InstancePool, Instances, Standing,
};
use livepool_messages::report::PoolReport;

use super::context::Context;
use super::{apps, merge};
use crate::clock;
use crate::error::{Error, Result};
use crate::input::{label, non_empty, quoted};
use crate::store::instances::{self, Instance};
use crate::store::versions;

async fn views(cx: &Context, only: Option<&str>) -> Result<Vec<api::Instance>> {
    let delivery = cx.console.delivery(&cx.app).await?;
    let mut db = cx.read().await?;
    apps::get(&mut db, &cx.app).await?;
    let versions = versions::by_digest(&mut db, &cx.app).await?;
    let view = |instance: Instance| {
        let name = &instance.name;
        let expected = delivery.edition_of(name).filter(|_| instance.follows());
        let applied = expected.filter(|it| it.digest == instance.digest);
        let active = delivery.overrides.get(name);
        let active = active.filter(|(it, _)| !it.has_expired());
        api::Instance {
            standing: match cx.console.is_silent(&instance) {
                true => Standing::Silent,
                false => delivery.standing(&instance),
            },
            seen: clock::text(instance.seen),
            version: (applied.map(|it| it.version)).or(versions.get(&instance.digest).copied()),
            expected: expected.map(|it| it.version),
            is_first: delivery.is_first(name),
            troubled: instance.troubled,
            error: non_empty(&instance.error),
            r#override: active.map(|(it, edition)| InstanceOverride {
                author: it.author.clone(),
                reason: it.reason.clone(),
                expires: clock::text(it.expires),
                pools: it.pools.clone(),
                fits: edition.is_some(),
            }),
            name: instance.name,
        }
    };
    let all = instances::all(&mut db, &cx.app).await?.into_iter();
    let wanted = all.filter(|it| only.is_none_or(|name| name == it.name));
    Ok(wanted.map(view).collect())
}

pub async fn list(cx: &Context) -> Result<Instances> {
    let mut instances = views(cx, None).await?;
    instances.sort_by_key(|it| (it.standing, it.troubled == 0));
    Ok(Instances { instances })
}

pub async fn one(cx: &Context, name: &str) -> Result<InstanceDetail> {
    label("instance", name)?;
    let instance = views(cx, Some(name)).await?.pop();
    let report = instances::report(&mut *cx.read().await?, &cx.app, name).await?;
    let missing = || Error::NotFound(format!("no instance {}", quoted(name)));
    let (instance, report) = instance.zip(report).ok_or_else(missing)?;
    let pool = |pool: &PoolReport| InstancePool {
        running: Some(pool.running.clone()),
        ..merge::alone(&pool.name, pool)
    };
    Ok(InstanceDetail {
        instance,
        livepool: report.livepool,
        source: report.source,
        more_pools: report.more_pools,
        pools: report.pools.iter().map(pool).collect(),
    })
}
