//! A document's versions: finding them, showing them, and moving them from state to state.
//!
//! ```text
//! proposed -> staging -> held -> released
//!     \-> rejected  \------\---> rolled_back
//! ```
//!
//! A rollout in steps goes from staging or held to staging again. A version skips the states that its change does not ask for. At most one of an application's
//! versions is staging or held, and meanwhile no other is released.

use livepool_messages::console::{
    self as api, Difference, PoolChange, PoolChanges, Role, VersionState, VersionWithText, Versions,
};
use tokio::task::spawn_blocking;

use super::context::Context;
use super::identity::Need;
use super::{alerts, apps, effects, overrides, pools};
use crate::clock;
use crate::document::Outline;
use crate::error::{Error, Result};
use crate::input::non_empty;
use crate::store::audit::{Entry, THE_CONSOLE};
use crate::store::versions::{self, Version};
use crate::store::{self, Db};

const PAGE: i64 = 50;
const CHANGES_LISTED: usize = 20;
/// How far back the list of changes to pools goes.
const VERSIONS_SEARCHED: i64 = 200;

pub(super) async fn get(db: &mut Db, app: &str, number: i64) -> Result<Version> {
    let missing = || Error::NotFound("there is no such version".into());
    versions::find(db, app, number).await?.ok_or_else(missing)
}

pub(super) async fn check_none_is_rolling_out(db: &mut Db, app: &str) -> Result {
    match versions::rolling_out(db, app).await? {
        Some(Version { number, .. }) => Err(Error::Conflict(format!(
            "version {number} is being rolled out; promote it or roll it back first"
        ))),
        None => Ok(()),
    }
}

/// Puts the version into the state, does all that follows from that, and writes the audit entry.
pub(super) async fn transition(
    db: &mut Db,
    version: &mut Version,
    state: VersionState,
    actor: &str,
    reason: &str,
) -> Result {
    (version.state, version.decided) = (state, clock::now());
    versions::update(db, version).await?;
    if matches!(
        state,
        VersionState::Staging | VersionState::Released | VersionState::RolledBack
    ) {
        store::apps::stamp(db, &version.app).await?;
        store::apps::mark_changed(db, &version.app).await?;
    }
    if state == VersionState::Released {
        store::apps::set_released(db, &version.app, version.number).await?;
        supersede_proposals(db, version).await?;
        overrides::end_superseded(db, version).await?;
    }
    alerts::notify(db, version).await?;
    let action = match state {
        VersionState::Proposed => "proposed",
        VersionState::Rejected => "rejected",
        VersionState::Staging if version.stage.as_ref().is_some_and(|it| it.step > 0) => {
            "widened the rollout of"
        }
        VersionState::Staging => "began to roll out",
        VersionState::Held => "held",
        VersionState::Released => "released",
        VersionState::RolledBack => "rolled back",
    };
    audit(db, version, actor, action, reason).await
}

/// Ends a proposal at its author's own wish. No state tells that from a rejection, but the log does.
pub(super) async fn withdraw(
    db: &mut Db,
    version: &mut Version,
    actor: &str,
    reason: &str,
) -> Result {
    (version.state, version.decided) = (VersionState::Rejected, clock::now());
    versions::update(db, version).await?;
    audit(db, version, actor, "withdrew", reason).await
}

/// A proposal was written against the document that this version has just replaced.
async fn supersede_proposals(db: &mut Db, released: &Version) -> Result {
    let outcome = format!(
        "Version {} was released before it was approved.",
        released.number
    );
    for mut proposal in versions::undecided(db, &released.app).await? {
        (proposal.state, proposal.decided) = (VersionState::Rejected, released.decided);
        proposal.outcome.clone_from(&outcome);
        versions::update(db, &proposal).await?;
        audit(db, &proposal, THE_CONSOLE, "superseded", &outcome).await?;
    }
    Ok(())
}

/// Otherwise someone who came back under another name could approve their own change.
pub(super) async fn reject_proposals_of(db: &mut Db, person: &str) -> Result {
    let reason = "Its author was removed before it was approved.";
    for mut proposal in versions::proposed_by(db, person).await? {
        proposal.outcome = reason.into();
        transition(
            db,
            &mut proposal,
            VersionState::Rejected,
            THE_CONSOLE,
            reason,
        )
        .await?;
    }
    Ok(())
}

pub(super) async fn audit(
    db: &mut Db,
    version: &Version,
    actor: &str,
    action: &str,
    reason: &str,
) -> Result {
    let subject = format!("version {}", version.number);
    let entry = Entry::new(actor, &version.app, action, &subject).because(reason);
    entry.with(&version.changes).record(db).await
}

pub(super) fn view(mut version: Version, most_changes: usize) -> api::Version {
    let more_changes = version.changes.len().saturating_sub(most_changes);
    version.changes.truncate(most_changes);
    api::Version {
        number: version.number,
        base: version.base,
        state: version.state,
        author: version.author,
        person: version.person,
        approver: non_empty(&version.approver),
        time: clock::text(version.time),
        decided: clock::text(version.decided),
        restores: Some(version.restores).filter(|it| *it > 0),
        reason: non_empty(&version.reason),
        outcome: non_empty(&version.outcome),
        changes: version.changes,
        more_changes,
        stage: version.stage.map(|it| version.evidence.progress(&it)),
    }
}

/// A viewer gets the text as livepool's own TOML, with the secrets hidden.
async fn text(cx: &Context, number: i64) -> Result<String> {
    let text = versions::text(&mut cx.read().await?, &cx.app, number).await?;
    let text = text.ok_or_else(|| Error::NotFound("the application has no document yet".into()))?;
    if cx.who.meets(Need::Instance, &cx.app) {
        return Ok(text);
    }
    let app = cx.app.clone();
    let outline = spawn_blocking(move || Outline::read(&app, &text));
    Ok(outline.await??.without_secrets)
}

pub async fn released_text(cx: &Context) -> Result<String> {
    let app = apps::get(&mut cx.read().await?, &cx.app).await?;
    text(cx, app.version).await
}

/// With `against`, the changes are those from that version and not from its own base. Warnings may
/// quote the text, so a viewer gets none.
pub async fn one(
    cx: &Context,
    number: i64,
    against: Option<i64>,
    foresees: bool,
) -> Result<VersionWithText> {
    let mut db = cx.read().await?;
    let (mut version, mut warnings) = (get(&mut db, &cx.app, number).await?, Vec::new());
    if foresees && cx.has(Role::Operator) {
        let (text, mut outline) = outline(&mut db, &version).await?;
        let fleet = cx.console.fleet(&mut db, &cx.app).await?;
        warnings = effects::foresee(&mut db, &version, &text, &outline, &fleet).await?;
        warnings.append(&mut outline.warnings);
    }
    if let Some(other) = against {
        let other = get(&mut db, &cx.app, other).await?;
        let (_, before) = outline(&mut db, &other).await?;
        version.changes = before.differences(&outline(&mut db, &version).await?.1);
    }
    drop(db);
    Ok(VersionWithText {
        version: view(version, usize::MAX),
        text: text(cx, number).await?,
        warnings,
    })
}

async fn outline(db: &mut Db, version: &Version) -> Result<(String, Outline)> {
    let text = versions::text(db, &version.app, version.number).await?;
    let (app, text) = (version.app.clone(), text.unwrap_or_default());
    spawn_blocking(move || Outline::read(&app, &text).map(|it| (text, it))).await?
}

pub async fn list(cx: &Context, before: i64) -> Result<Versions> {
    let mut db = cx.read().await?;
    let app = apps::get(&mut db, &cx.app).await?;
    let page = versions::latest(&mut db, &cx.app, before, PAGE).await?;
    Ok(Versions {
        version: app.version,
        more: page.last().is_some_and(|it| it.number > 1),
        versions: Vec::from_iter(page.into_iter().map(|it| view(it, CHANGES_LISTED))),
    })
}

/// Lists a record for each pool that a version changes. A change of the defaults concerns every pool.
pub async fn changes(cx: &Context, pool: Option<&str>) -> Result<PoolChanges> {
    let takes_defaults = match pool {
        Some(name) => pools::takes_defaults(cx, name).await?,
        None => true,
    };
    let mut db = cx.read().await?;
    apps::get(&mut db, &cx.app).await?;
    let is_wanted = |changes: &&[Difference]| match (pool, &changes[0].pool) {
        (None, _) => true,
        (Some(wanted), Some(pool)) => wanted == pool,
        (Some(_), None) => {
            takes_defaults && changes.iter().any(|it| it.key.starts_with("defaults."))
        }
    };
    let latest = versions::latest(&mut db, &cx.app, i64::MAX, VERSIONS_SEARCHED).await?;
    let mut records = Vec::new();
    for version in latest.iter().rev() {
        let by_pool = version.changes.chunk_by(|a, b| a.pool == b.pool);
        records.extend(by_pool.filter(is_wanted).map(|changes| PoolChange {
            number: version.number,
            time: clock::text(version.decided),
            pool: changes[0].pool.clone(),
            origin: "admin".into(),
            from: version.author.clone(),
            changes: changes.to_vec(),
            reason: non_empty(&version.reason),
            state: version.state,
            outcome: non_empty(&version.outcome),
            undone: version.state == VersionState::RolledBack,
        }));
    }
    Ok(PoolChanges {
        changes: records,
        more: latest.last().is_some_and(|it| it.number > 1),
    })
}
