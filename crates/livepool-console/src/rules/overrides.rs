//! Settings that one instance has for a time. The instance gets its version's text with them written in.

use std::time::Duration;

use livepool_messages::console::{Difference, Named, Plan, PlanState, PlannedPool, Role};
use tokio::task::spawn_blocking;

use super::context::Context;
use super::options::ChangeOptions;
use super::pools::PoolEdit;
use super::{apps, hold, refusals};
use crate::clock;
use crate::delivery::Delivery;
use crate::document::{self, Outline};
use crate::error::{Error, Result};
use crate::fleet::Fleet;
use crate::input::{label, quoted};
use crate::instance::Instance;
use crate::store::apps::App;
use crate::store::audit::{Entry, THE_CONSOLE};
use crate::store::overrides::{self, Override};
use crate::store::versions::Version;
use crate::store::{self, Db, Store};

const MOST_OVERRIDES: usize = 100;

/// Adds the edits to the instance's override, and sets when the whole override ends.
pub async fn set(
    cx: &Context,
    instance: &str,
    edit: PoolEdit,
    lasting: Duration,
    options: ChangeOptions,
) -> Result<Plan> {
    let mut db = cx.write().await?;
    let app = apps::get(&mut db, &cx.app).await?;
    options.check_not_stale(&app)?;
    check_may_override(cx, &app)?;
    let fleet = cx.console.fleet(&mut db, &cx.app).await?;
    let target = follower(&fleet, instance)?;

    let delivery = Delivery::load(&mut db, &app.name, Some(instance)).await?;
    let old = delivery.overrides.get(instance);
    let old = old.filter(|(it, _)| !it.has_expired());
    if old.is_none() && overrides::all(&mut db, &app.name).await?.len() >= MOST_OVERRIDES {
        let cause = format!("{MOST_OVERRIDES} instances have an override already");
        return Err(Error::Conflict(cause));
    }
    let mut new = Override {
        app: app.name,
        instance: instance.into(),
        author: cx.who.actor.clone(),
        reason: options.reason,
        expires: clock::now() + clock::millis(lasting),
        pools: old.map(|(it, _)| it.pools.clone()).unwrap_or_default(),
        kinds: old.map(|(it, _)| it.kinds.clone()).unwrap_or_default(),
    };
    let pool = edit.name;
    new.kinds.insert(pool.clone(), edit.kind);
    let settings = new.pools.entry(pool.clone()).or_default();
    settings.extend(edit.settings);
    settings.retain(|_, value| value.is_some());
    new.pools.retain(|_, settings| !settings.is_empty());

    let staged = delivery
        .staged
        .as_ref()
        .filter(|_| delivery.is_first(instance));
    let trying = staged.map(|(it, _)| {
        format!("this instance is trying version {}, which will be blamed for any harm that the override does", it.version)
    });
    let (new, mut changes, mut after) = spawn_blocking(move || compare(&delivery, new)).await??;
    after.warnings.splice(
        ..0,
        trying
            .into_iter()
            .chain(refusals::foresee(&after, [target].into_iter())),
    );
    let expires = clock::text(new.expires);
    if !options.dry_run {
        overrides::save(&mut db, &new).await?;
        store::apps::stamp(&mut db, &new.app).await?;
        let subject = format!("{instance} until {expires}");
        let entry = cx.entry("overrode", &subject).because(&new.reason);
        entry.with(&changes).record(&mut db).await?;
        db.commit().await?;
    }
    for change in &mut changes {
        change.expires = Some(expires.clone());
    }
    Ok(Plan {
        dry_run: options.dry_run,
        version: app.version,
        state: PlanState::Override,
        changes,
        instances: Named::of(&[new.instance]),
        new_version: None,
        pool: Some(PlannedPool {
            settings: after.pools.remove(&pool),
            name: pool,
        }),
        warnings: after.warnings,
    })
}

/// To end an override changes an instance as much as to begin one does.
fn check_may_override(cx: &Context, app: &App) -> Result {
    if app.needs_approval() && !cx.has(Role::Administrator) {
        let cause =
            "changes here need approval, so only an administrator can override, or end an override";
        return Err(Error::Forbidden(cause.into()));
    }
    hold::check_not_behind(app)
}

fn follower<'a>(fleet: &'a Fleet, instance: &str) -> Result<&'a Instance> {
    match fleet.find(instance) {
        None => Err(Error::NotFound(format!("no instance {}", quoted(instance)))),
        Some(found) if !found.follows => Err(Error::Conflict(
            "this instance only reports; its settings come from elsewhere".into(),
        )),
        Some(found) => Ok(found),
    }
}

/// Returns the override, how it changes the instance's present text, and the outline of the result.
fn compare(delivery: &Delivery, new: Override) -> Result<(Override, Vec<Difference>, Outline)> {
    let no_document = || Error::Conflict("the application has no document to override yet".into());
    let base = delivery.base_of(&new.instance).ok_or_else(no_document)?;
    let edited = document::edit(&new.app, &base.text, &new.pools, &new.kinds)?;
    let after = Outline::read(&new.app, &edited.text)?;
    let present = delivery.edition_of(&new.instance).unwrap_or(base);
    let changes = Outline::read(&new.app, &present.text)?.differences(&after);
    Ok((new, changes, after))
}

/// Ends each of the override's values for whose pool and key `ends` is true.
async fn end(
    db: &mut Db,
    mut old: Override,
    actor: &str,
    reason: &str,
    ends: impl Fn(&str, &str) -> bool,
) -> Result {
    let mut changes = Vec::new();
    for (pool, settings) in &mut old.pools {
        for (key, value) in settings.extract_if(.., |key, _| ends(pool, key)) {
            changes.extend(value.and_then(|it| Difference::of(Some(pool), &key, it, "")));
        }
    }
    old.pools.retain(|_, settings| !settings.is_empty());
    if changes.is_empty() {
        return Ok(());
    }
    overrides::save(db, &old).await?;
    let entry = Entry::new(actor, &old.app, "ended the override of", &old.instance);
    entry.because(reason).with(&changes).record(db).await
}

pub async fn clear(cx: &Context, instance: &str, reason: &str) -> Result {
    label("instance", instance)?;
    let mut db = cx.write().await?;
    let mut all = overrides::all(&mut db, &cx.app).await?.into_iter();
    let old = all.find(|it| it.instance == instance);
    let old = old.ok_or_else(|| Error::NotFound("the instance has no override".into()))?;
    check_may_override(cx, &apps::get(&mut db, &cx.app).await?)?;
    end(&mut db, old, &cx.who.actor, reason, |_, _| true).await?;
    store::apps::stamp(&mut db, &cx.app).await?;
    db.commit().await
}

/// Ends the overrides of the keys that a released version changes, as a service does with its own.
pub(super) async fn end_superseded(db: &mut Db, version: &Version) -> Result {
    let reason = format!("version {} changes the same setting", version.number);
    let is_changed = |pool: &str, key: &str| {
        (version.changes.iter()).any(|it| it.pool.as_deref() == Some(pool) && it.key == key)
    };
    for old in overrides::all(db, &version.app).await? {
        end(db, old, THE_CONSOLE, &reason, is_changed).await?;
    }
    Ok(())
}

/// Deletes the expired overrides and tells the audit log. The feed drops them on time without this.
pub async fn end_expired(store: &Store) -> Result {
    let apps = overrides::apps_with_expired(&mut store.read().await?).await?;
    for app in apps {
        let mut db = store.write().await?;
        for old in overrides::all(&mut db, &app).await? {
            let has_expired = old.has_expired();
            end(&mut db, old, THE_CONSOLE, "it expired", |_, _| has_expired).await?;
        }
        db.commit().await?;
    }
    Ok(())
}
