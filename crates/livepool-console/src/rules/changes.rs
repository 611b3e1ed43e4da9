//! Writing a new version of a document. A dry run only shows what that would do.

use std::collections::BTreeSet;
use std::time::Duration;

use livepool_messages::console::{
    Difference, Named, Plan, PlanState, PlannedPool, PlannedVersion, VersionState,
};
use tokio::task::spawn_blocking;

use super::context::Context;
use super::options::ChangeOptions;
use super::pools::PoolEdit;
use super::{apps, effects, rollout, versions};
use crate::clock;
use crate::document::{self, Edits, Kinds, Outline};
use crate::error::{Error, Result};
use crate::fleet::Fleet;
use crate::stage::{Size, Stage};
use crate::store::apps::App;
use crate::store::versions::Version;
use crate::store::{self, Db};

const MOST_PROPOSALS: usize = 20;
const REWRITTEN: &str =
    "this rewrites the document as livepool's TOML, without its comments or other keys";
const ENDS_HOLD: &str = "the instances run changes that this console has lost, and that this preview \
    cannot show; a release replaces them, and ends the hold";

pub enum Change {
    Text(String),
    Settings(PoolEdit),
    /// The text of the version with this number.
    Restore(i64),
    /// What the version with this number changed in its own base.
    Again(i64),
}

/// Stages what a version that was rolled back changed, by default in the steps that it had.
pub async fn restage(
    cx: &Context,
    number: i64,
    steps: Option<Vec<Size>>,
    watch: Option<Duration>,
    mut options: ChangeOptions,
) -> Result<Plan> {
    let old = versions::get(&mut cx.read().await?, &cx.app, number).await?;
    let Some(stage) = old.stage.filter(|_| old.state == VersionState::RolledBack) else {
        let cause = format!("version {number} is not a staged change that was rolled back");
        return Err(Error::Conflict(cause));
    };
    let watch = watch.unwrap_or(clock::duration(stage.watch));
    let stage = rollout::stage(&cx.console, &steps.unwrap_or(stage.steps()), Some(watch));
    if options.reason.is_empty() {
        options.reason = format!("Version {number} again");
    }
    make(cx, Change::Again(number), Some(stage), options).await
}

pub async fn make(
    cx: &Context,
    change: Change,
    stage: Option<Stage>,
    options: ChangeOptions,
) -> Result<Plan> {
    let fleet = cx.console.fleet(&mut cx.read().await?, &cx.app).await?;
    if options.dry_run {
        let mut db = cx.read().await?;
        let app = apps::get_or_new(cx, &mut db).await?;
        return Ok(prepare(cx, &mut db, app, &fleet, change, stage, &options)
            .await?
            .0);
    }
    let mut db = cx.write().await?;
    let app = apps::get_or_add(cx, &mut db).await?;
    let (mut plan, new) = prepare(cx, &mut db, app, &fleet, change, stage, &options).await?;
    if let Some((mut version, text)) = new {
        store::versions::insert(&mut db, &mut version, &text).await?;
        let (state, actor) = (version.state, &cx.who.actor);
        versions::transition(&mut db, &mut version, state, actor, &options.reason).await?;
        db.commit().await?;
        if state == VersionState::Released {
            plan.version = version.number;
        }
        if let Some(planned) = &mut plan.new_version {
            planned.number = Some(version.number);
        }
    }
    Ok(plan)
}

/// Returns what the change would do, and the version and text to store unless nothing would change.
async fn prepare(
    cx: &Context,
    db: &mut Db,
    app: App,
    fleet: &Fleet,
    change: Change,
    stage: Option<Stage>,
    options: &ChangeOptions,
) -> Result<(Plan, Option<(Version, String)>)> {
    options.check_not_stale(&app)?;
    let mut version = Version {
        app: app.name.clone(),
        base: app.version,
        author: cx.who.actor.clone(),
        person: cx.who.person.clone(),
        reason: options.reason.clone(),
        stage,
        ..Version::default()
    };
    let released = store::versions::text(db, &app.name, app.version).await?;
    let (mut pool, mut is_undo, mut is_rewritten) = (None, false, false);
    let (text, edit) = match change {
        Change::Text(text) => (text, None),
        Change::Settings(edit) => {
            pool = Some(edit.name.clone());
            (released.clone().unwrap_or_default(), Some(edit))
        }
        Change::Restore(number) => {
            (version.restores, is_undo) = (number, undoes_latest(db, &app, number).await?);
            (restorable_text(db, &app, number).await?, None)
        }
        Change::Again(number) => {
            let base = versions::get(db, &app.name, number).await?.base;
            let base = store::versions::text(db, &app.name, base).await?;
            let changed = store::versions::text(db, &app.name, number).await?;
            let (name, texts) = (app.name.clone(), [base, changed, released.clone()]);
            let redo = move || document::redo(&name, texts.map(Option::unwrap_or_default));
            let edited = spawn_blocking(redo).await??;
            is_rewritten = edited.is_rewritten;
            (edited.text, None)
        }
    };
    let (name, is_behind) = (app.name.clone(), app.is_behind());
    let compared =
        spawn_blocking(move || compare(&name, released.as_deref(), text, is_rewritten, edit));
    let (text, is_same, before, mut after) = compared.await??;
    version.changes = before.differences(&after);
    let mut warnings = effects::foresee(db, &version, &text, &after, fleet).await?;
    warnings.append(&mut after.warnings);
    // The instances of a console that is behind run something else, so even the same text is a release.
    let text = (!is_same || is_behind).then_some(text);
    if is_behind {
        warnings.push(ENDS_HOLD.into());
    }

    // Even the released text is refused meanwhile, because the rollout would replace it.
    versions::check_none_is_rolling_out(db, &app.name).await?;
    if let (Some(stage), Some(_)) = (&mut version.stage, &text) {
        stage.changed = changed_pools(&version.changes, &before, &after);
        version.evidence = rollout::begin(db, &app, fleet, stage).await?;
    }
    let state;
    (state, version.state) = if text.is_none() {
        (PlanState::Unchanged, VersionState::Released)
    } else if app.needs_approval() && !is_undo {
        if store::versions::undecided(db, &app.name).await?.len() >= MOST_PROPOSALS {
            let cause = format!("{MOST_PROPOSALS} changes already wait for approval");
            return Err(Error::Conflict(cause));
        }
        (PlanState::Proposed, VersionState::Proposed)
    } else if version.stage.is_some() {
        (PlanState::Staging, VersionState::Staging)
    } else {
        (PlanState::Released, VersionState::Released)
    };

    let followers = fleet.followers();
    let followers = Vec::from_iter(followers.map(|it| it.name.clone()));
    let later_steps =
        (version.stage.iter()).flat_map(|it| it.steps_ahead(followers.len(), it.first.len()));
    let plan = Plan {
        dry_run: options.dry_run,
        version: app.version,
        state,
        changes: version.changes.clone(),
        instances: Named::of(&followers),
        new_version: Some(PlannedVersion {
            number: None,
            first: version.stage.as_ref().map(|it| Named::of(&it.first)),
            later_steps: later_steps.map(|(_, it)| it.to_string()).collect(),
            report_only: fleet.live().count() - followers.len(),
        }),
        pool: pool.map(|name| PlannedPool {
            settings: after.pools.remove(&name),
            name,
        }),
        warnings,
    };
    Ok((plan, text.map(|text| (version, text))))
}

/// The pools that change, by their own entries or through the defaults.
fn changed_pools(changes: &[Difference], before: &Outline, after: &Outline) -> BTreeSet<String> {
    let differing = (after.pools.iter()).filter(|(name, it)| before.pools.get(*name) != Some(it));
    let named = changes.iter().filter_map(|it| it.pool.as_ref());
    let names = named.chain(differing.map(|(name, _)| name));
    names.cloned().collect()
}

async fn restorable_text(db: &mut Db, app: &App, number: i64) -> Result<String> {
    if versions::get(db, &app.name, number).await?.state != VersionState::Released {
        let cause = format!("version {number} was never released");
        return Err(Error::Conflict(cause));
    }
    let text = store::versions::text(db, &app.name, number).await?;
    Ok(text.unwrap_or_default())
}

/// Whether restoring the version only takes back the latest release, which needs no approval.
/// A console that is behind does not know the latest release.
async fn undoes_latest(db: &mut Db, app: &App, number: i64) -> Result<bool> {
    let latest = store::versions::find(db, &app.name, app.version).await?;
    Ok(latest.is_some_and(|it| it.base == number) && !app.is_behind())
}

/// Applies any edit to the text. Returns the result, whether it is the same as the released
/// document, and the outlines of the released document and the new one.
fn compare(
    app: &str,
    released: Option<&str>,
    mut text: String,
    mut is_rewritten: bool,
    edit: Option<PoolEdit>,
) -> Result<(String, bool, Outline, Outline)> {
    let is_edit = edit.is_some();
    if let Some(edit) = edit {
        let kinds = Kinds::from([(edit.name.clone(), edit.kind)]);
        let edits = Edits::from([(edit.name, edit.settings)]);
        let edited = document::edit(app, &text, &edits, &kinds)?;
        (text, is_rewritten) = (edited.text, edited.is_rewritten);
    }
    let mut after = Outline::read(app, &text)?;
    let before = released.map(|it| Outline::read(app, it)).transpose()?;
    let before = before.unwrap_or_default();
    let is_same = released == Some(&text) || is_edit && before.differences(&after).is_empty();
    if is_rewritten && !is_same {
        after.warnings.push(REWRITTEN.into());
    }
    Ok((text, is_same, before, after))
}
