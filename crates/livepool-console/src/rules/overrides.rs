//! Settings that one instance has for a time. Each value has its own end, author and reason.

use std::collections::BTreeMap;
use std::time::Duration;

use livepool_messages::console::{
    Difference, InstanceOverride, Named, OverriddenValue, Plan, PlanState, PlannedPool, Role,
};
use livepool_messages::pool::{Kind, Settings};
use tokio::task::spawn_blocking;

use super::context::Context;
use super::options::ChangeOptions;
use super::pools::PoolEdit;
use super::{apps, hold, refusals};
use crate::clock;
use crate::delivery::Delivery;
use crate::document::Outline;
use crate::error::{Error, Result};
use crate::fleet::Fleet;
use crate::input::{label, quoted};
use crate::instance::{Instance, Pool};
use crate::layer::{self, Layer};
use crate::store::apps::App;
use crate::store::audit::{Entry, THE_CONSOLE};
use crate::store::overrides::{self, Override, Value};
use crate::store::versions::Version;
use crate::store::{self, Db, Store};

const MOST_OVERRIDES: usize = 100;
/// The document is read once more for each end.
const MOST_ENDS: usize = 8;
const ENDED: &str = "ended the override of";
const TOO_OLD: &str = "this instance's livepool is too old to take an override over a document with \
    profiles or placeholders; upgrade it, or edit the document as text";
const SILENT: &str = "this instance is silent, so it gets the override only if it comes back";

/// Changes only these values of the instance's override. Without `lasting` each keeps its end, and a
/// new one ends with the last.
pub async fn set(
    cx: &Context,
    instance: &str,
    edit: PoolEdit,
    lasting: Option<Duration>,
    options: ChangeOptions,
) -> Result<Plan> {
    let mut db = match options.dry_run {
        true => cx.read().await?,
        false => cx.write().await?,
    };
    let app = apps::get(&mut db, &cx.app).await?;
    options.check_not_stale(&app)?;
    check_may_override(cx, &app)?;
    let fleet = cx.console.fleet(&mut db, &cx.app).await?;
    let target = follower(&fleet, instance)?;

    let delivery = Delivery::load(&mut db, &app.name, Some(instance)).await?;
    let stored = delivery.overrides.get(instance).map(|(it, _)| it);
    if stored.is_none() && overrides::all(&mut db, &app.name).await?.len() >= MOST_OVERRIDES {
        let cause = format!("{MOST_OVERRIDES} instances have an override already");
        return Err(Error::Conflict(cause));
    }
    let held = stored.into_iter().flat_map(|it| it.at(clock::now()));
    let old = Override {
        app: app.name,
        instance: instance.into(),
        values: held.cloned().collect(),
    };
    let new = edited(cx, &old, &edit, lasting, &options.reason)?;

    let mut warnings = Vec::from_iter(fleet.is_silent(target).then(|| SILENT.into()));
    let staged = delivery.staged.as_ref();
    warnings.extend(staged.filter(|_| delivery.is_first(instance)).map(|(it, _)| {
        format!("this instance is trying version {}, which will be blamed for any harm that the override does", it.version)
    }));
    let (pool, takes_layers) = (edit.name.clone(), target.takes_layers());
    let reported = target.pool(&pool).map(Pool::settings).unwrap_or_default();
    let compare = move || {
        let no_document =
            || Error::Conflict("the application has no document to override yet".into());
        let base = delivery.base_of(&new.instance).ok_or_else(no_document)?;
        check_each_layer(&new, &base.text, takes_layers)?;
        compare(&base.text, &old, &new, &edit, &reported).map(|it| (new, it))
    };
    let (new, (changes, mut after)) = spawn_blocking(compare).await??;
    warnings.extend(refusals::foresee(&after, [target].into_iter()));
    warnings.append(&mut after.warnings);
    if !options.dry_run && !changes.is_empty() {
        overrides::save(&mut db, &new).await?;
        store::apps::stamp(&mut db, &new.app).await?;
        let only_ends = changes.iter().all(|it| it.expires.is_none());
        let action = if only_ends { ENDED } else { "overrode" };
        let entry = cx.entry(action, instance).because(&options.reason);
        entry.with(&changes).record(&mut db).await?;
        db.commit().await?;
    }
    Ok(Plan {
        dry_run: options.dry_run,
        version: app.version,
        state: match changes.is_empty() {
            true => PlanState::Unchanged,
            false => PlanState::Override,
        },
        changes,
        instances: Named::of(&[new.instance]),
        new_version: None,
        pool: Some(PlannedPool {
            settings: after.pools.remove(&pool),
            name: pool,
        }),
        warnings,
    })
}

fn edited(
    cx: &Context,
    old: &Override,
    edit: &PoolEdit,
    lasting: Option<Duration>,
    reason: &str,
) -> Result<Override> {
    let (mut new, last_end) = (old.clone(), layer::ends(old).pop_last());
    let asked = lasting.map(|it| clock::now() + clock::millis(it));
    for (key, value) in &edit.settings {
        let is_it = |it: &mut Value| it.pool == edit.name && it.key == *key;
        let former = new.values.extract_if(.., is_it).next();
        let Some(value) = value.clone() else { continue };
        let expires = asked.or(former.as_ref().map(|it| it.expires)).or(last_end);
        let endless = || Error::Invalid("an override needs an expiry, as in for=30m".into());
        new.values.push(Value {
            pool: edit.name.clone(),
            kind: edit.kind,
            key: key.clone(),
            value,
            expires: expires.ok_or_else(endless)?,
            author: cx.who.actor.clone(),
            reason: (former.filter(|_| reason.is_empty())).map_or(reason.into(), |it| it.reason),
        });
    }
    if layer::ends(&new).len() > MOST_ENDS {
        let cause = format!("the override has {MOST_ENDS} different ends already; give for=same");
        return Err(Error::Conflict(cause));
    }
    Ok(new)
}

/// What is left after each end must be valid too, or it would end early.
fn check_each_layer(entry: &Override, base: &str, takes_layers: bool) -> Result {
    let mut previous = None;
    for ends in layer::ends(entry) {
        match (
            Layer::until(ends, entry, base, !takes_layers),
            previous.replace(ends),
        ) {
            (Ok(layer), _) if takes_layers || layer.rewritten.is_some() => {}
            (Ok(_), _) => return Err(Error::Conflict(TOO_OLD.into())),
            (Err(Error::InvalidSetting { key, message }), Some(since)) => {
                let since = clock::text(since);
                let message = format!(
                    "{message}, once another value has ended at {since}; give them the same end"
                );
                return Err(Error::InvalidSetting { key, message });
            }
            (Err(error), _) => return Err(error),
        }
    }
    Ok(())
}

/// Returns each edited value that differs or ends at another time, and the outline of the result.
fn compare(
    base: &str,
    old: &Override,
    new: &Override,
    edit: &PoolEdit,
    reported: &Settings,
) -> Result<(Vec<Difference>, Outline)> {
    let outline = |it: &Override| Outline::read(&it.app, &layer::overlaid(base, it.values.iter()));
    // An override that no longer fits is not in force.
    let before = outline(old).or_else(|_| Outline::read(&old.app, base))?;
    let (after, pool) = (outline(new)?, &edit.name);
    let [was, is] = [&before, &after].map(|it| it.written(&["pools", pool]));
    let changes = edit.settings.keys().filter_map(|key| {
        let [former, value] = [old, new].map(|entry| {
            let found = entry
                .values
                .iter()
                .find(|it| it.pool == *pool && it.key == *key);
            found.map(|it| (&it.value, it.expires))
        });
        // Where a value differs by profile, only the instance knows which one it has.
        let sure = |values: &BTreeMap<String, String>| {
            let differs = values.keys().any(|it| it.starts_with(&format!("{key} (")));
            (!differs).then(|| values.get(key).map_or(Difference::UNSET, |it| it).into())
        };
        let old = sure(&was).or_else(|| Some(reported.get(key)?.to_string()));
        let new = sure(&is).or_else(|| Some(value?.0.to_string()));
        let [old, new] = [old, new].map(|it| it.unwrap_or("its profile's value".into()));
        (former != value).then(|| Difference {
            pool: Some(pool.clone()),
            key: key.clone(),
            old,
            new,
            expires: value.map(|(_, expires)| clock::text(expires)),
        })
    });
    Ok((changes.collect(), after))
}

/// Returns `None` once every value has ended.
pub(super) fn view(entry: &Override, fits: bool) -> Option<InstanceOverride> {
    let values = entry.at(clock::now());
    let pools = layer::edits_of(values.clone());
    let reasons = values
        .clone()
        .map(|it| &it.reason)
        .filter(|it| !it.is_empty());
    let listed = values.clone().map(|it| OverriddenValue {
        pool: it.pool.clone(),
        key: it.key.clone(),
        value: it.value.clone(),
        expires: clock::text(it.expires),
        author: it.author.clone(),
        reason: it.reason.clone(),
    });
    Some(InstanceOverride {
        author: values.clone().last()?.author.clone(),
        reason: reasons.last().cloned().unwrap_or_default(),
        expires: clock::text(values.map(|it| it.expires).max()?),
        pools,
        fits,
        values: listed.collect(),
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

/// Ends the override's values that `ends` picks.
async fn end(
    db: &mut Db,
    mut old: Override,
    actor: &str,
    reason: &str,
    ends: impl Fn(&Value) -> bool,
) -> Result {
    let ended = old.values.extract_if(.., |it| ends(it));
    let changes = Vec::from_iter(
        ended.filter_map(|it| Difference::of(Some(&it.pool), &it.key, it.value, "")),
    );
    if changes.is_empty() {
        return Ok(());
    }
    overrides::save(db, &old).await?;
    let entry = Entry::new(actor, &old.app, ENDED, &old.instance);
    entry.because(reason).with(&changes).record(db).await
}

pub async fn clear(cx: &Context, instance: &str, reason: &str) -> Result {
    label("instance", instance)?;
    let mut db = cx.write().await?;
    let mut all = overrides::all(&mut db, &cx.app).await?.into_iter();
    let old = all.find(|it| it.instance == instance);
    let old = old.ok_or_else(|| Error::NotFound("the instance has no override".into()))?;
    check_may_override(cx, &apps::get(&mut db, &cx.app).await?)?;
    end(&mut db, old, &cx.who.actor, reason, |_| true).await?;
    store::apps::stamp(&mut db, &cx.app).await?;
    db.commit().await
}

/// Whether a release with these changes ends the value.
pub(super) fn is_superseded(value: &Value, changes: &[Difference]) -> bool {
    (changes.iter()).any(|it| it.pool.as_ref() == Some(&value.pool) && it.key == value.key)
}

/// Whether the value stands in place of one of these changes, in any profile or through the defaults.
pub(super) fn hides(value: &Value, changes: &[Difference]) -> bool {
    changes.iter().any(|it| {
        let key = it.key.split(' ').next().unwrap_or_default();
        match &it.pool {
            Some(pool) => *pool == value.pool && key == value.key,
            None => {
                value.kind == Kind::Threads && key.strip_prefix("defaults.") == Some(&value.key)
            }
        }
    })
}

/// Ends the overrides of the keys that a released version changes, as a service does with its own.
pub(super) async fn end_superseded(db: &mut Db, version: &Version) -> Result {
    let reason = format!("version {} changes the same setting", version.number);
    let is_changed = |it: &Value| is_superseded(it, &version.changes);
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
            let has_expired = |it: &Value| it.expires <= clock::now();
            end(&mut db, old, THE_CONSOLE, "it expired", has_expired).await?;
        }
        db.commit().await?;
    }
    Ok(())
}
