//! Applications. An application is the instances that share one document.

use livepool_messages::console::{
    self as api, AppChange, AppStatus, AppValues, Apps, Difference, Role, Rollout, Standing,
    VersionState,
};

use super::alerts;
use super::context::Context;
use crate::catalogue::Contents;
use crate::clock;
use crate::error::{Error, Result};
use crate::input::{label, quoted};
use crate::store::apps::{self, App};
use crate::store::audit::REMOVED_APP;
use crate::store::{Db, versions};

pub async fn get(db: &mut Db, name: &str) -> Result<App> {
    let missing = || Error::NotFound(format!("no application {}", quoted(name)));
    apps::find(db, name).await?.ok_or_else(missing)
}

/// The context's application. If there is none and the caller may add it, a new one that is not stored.
pub async fn get_or_new(cx: &Context, db: &mut Db) -> Result<App> {
    if !cx.who.is(Role::Administrator, "") || apps::find(db, &cx.app).await?.is_some() {
        return get(db, &cx.app).await;
    }
    let ending = cx.app.rsplit_once('.').unwrap_or_default().1.to_lowercase();
    if ["toml", "yaml", "yml", "json", "properties"].contains(&&*ending) {
        let cause = "an application's name must not end as a file's does";
        return Err(Error::Invalid(cause.into()));
    }
    Ok(App::new(&cx.app))
}

/// As [`get_or_new`], but a new application is stored.
pub async fn get_or_add(cx: &Context, db: &mut Db) -> Result<App> {
    let app = get_or_new(cx, db).await?;
    if app.revision == 0 {
        apps::insert(db, &app.name).await?;
        let entry = cx.entry("added the application", &app.name);
        entry.record(db).await?;
    }
    Ok(app)
}

async fn view(cx: &Context, contents: &Contents, app: App) -> Result<api::App> {
    let delivery = contents.delivery(&cx.console.store, &app.name).await?;
    let mut db = cx.read().await?;
    let fleet = cx.console.fleet(&mut db, &app.name).await?;
    let live = Vec::from_iter(fleet.live());
    let lagging = (live.iter()).filter(|it| delivery.standing(it) == Standing::Lagging);
    let undecided = versions::undecided(&mut db, &app.name).await?.into_iter();
    let (proposals, staged): (Vec<_>, Vec<_>) =
        undecided.partition(|it| it.state == VersionState::Proposed);
    Ok(api::App {
        needs_approval: app.needs_approval(),
        sends_alerts: app.sends_alerts(),
        is_behind: app.is_behind(),
        role: cx.who.role(&app.name),
        name: app.name,
        team: app.team,
        environment: app.environment,
        version: app.version,
        instances: fleet.all.len(),
        lagging: lagging.count(),
        silent: fleet.all.len() - live.len(),
        troubled: live.iter().filter(|it| it.troubled() > 0).count(),
        rollout: staged.first().map(|it| Rollout {
            version: it.number,
            state: it.state,
        }),
        proposals: proposals.len(),
    })
}

/// Lists the applications that the caller may see.
pub async fn list(cx: &Context) -> Result<Apps> {
    let (all, mut apps) = (apps::all(&mut cx.read().await?).await?, Vec::new());
    let contents = cx.console.catalogue.fresh().await?;
    for app in all {
        if cx.who.is(Role::Viewer, &app.name) {
            apps.push(view(cx, &contents, app).await?);
        }
    }
    Ok(Apps { apps })
}

pub async fn status(cx: &Context) -> Result<AppStatus> {
    let app = get(&mut cx.read().await?, &cx.app).await?;
    let contents = cx.console.catalogue.fresh().await?;
    let delivery = contents.delivery(&cx.console.store, &app.name).await?;
    let app = view(cx, &contents, app).await?;
    Ok(AppStatus {
        is_text_only: delivery.is_text_only,
        alert_warnings: match cx.has(Role::Operator) {
            true => alerts::warnings(&mut cx.read().await?, &cx.app, &delivery).await?,
            false => Vec::new(),
        },
        is_full: app.instances - app.silent >= cx.console.max_instances,
        app,
        time: clock::text(clock::now()),
        retention_seconds: cx.console.retention.as_secs(),
    })
}

pub async fn put(cx: &Context, change: AppChange) -> Result<AppStatus> {
    let mut db = cx.write().await?;
    check_as_seen(&cx.app, apps::find(&mut db, &cx.app).await?, &change)?;
    let old = get_or_add(cx, &mut db).await?;
    let team = label("team", change.team.as_ref().unwrap_or(&old.team).trim())?;
    let environment = change.environment.as_ref().unwrap_or(&old.environment);
    let environment = label("environment", environment.trim())?;
    let needs_approval = change.needs_approval.unwrap_or(old.needs_approval());
    apps::update(&mut db, &cx.app, &team, &environment, needs_approval).await?;
    let sends_alerts = change.sends_alerts.unwrap_or(old.sends_alerts());
    if sends_alerts != old.sends_alerts() {
        apps::set_sends_alerts(&mut db, &cx.app, sends_alerts).await?;
    }
    let changes = [
        Difference::of(None, "sends_alerts", old.sends_alerts(), sends_alerts),
        Difference::of(None, "team", &old.team, team),
        Difference::of(None, "environment", &old.environment, environment),
        Difference::of(None, "needs_approval", old.needs_approval(), needs_approval),
    ];
    let changes = Vec::from_iter(changes.into_iter().flatten());
    if !changes.is_empty() {
        let entry = cx.entry("changed the application", &cx.app);
        entry.with(&changes).record(&mut db).await?;
    }
    db.commit().await?;
    status(cx).await
}

fn check_as_seen(name: &str, stored: Option<App>, change: &AppChange) -> Result {
    let is_as = |app: &App, was: &AppValues| {
        was.team.as_ref().is_none_or(|it| *it == app.team)
            && (was.environment.as_ref()).is_none_or(|it| *it == app.environment)
            && (was.needs_approval).is_none_or(|it| it == app.needs_approval())
            && (was.sends_alerts).is_none_or(|it| it == app.sends_alerts())
    };
    let problem = match (stored, &change.was) {
        (Some(_), _) if change.is_new => "exists already",
        (None, Some(_)) => "has been removed meanwhile",
        (Some(app), Some(was)) if !is_as(&app, was) => "has changed meanwhile; look again",
        _ => return Ok(()),
    };
    let cause = format!("the application {} {problem}", quoted(name));
    Err(Error::Conflict(cause))
}

pub async fn delete(cx: &Context, reason: &str) -> Result {
    let mut db = cx.write().await?;
    get(&mut db, &cx.app).await?;
    if cx
        .console
        .fleet(&mut db, &cx.app)
        .await?
        .live()
        .next()
        .is_some()
    {
        let cause = "the application still has instances that report";
        return Err(Error::Conflict(cause.into()));
    }
    apps::delete(&mut db, &cx.app).await?;
    let entry = cx.entry(REMOVED_APP, &cx.app).because(reason);
    entry.record(&mut db).await?;
    db.commit().await
}
