//! What a person decides about a version that is waiting.

use livepool_messages::console::{self as api, VersionState as State};

use super::context::Context;
use super::{apps, hold, rollout, versions};
use crate::error::{Error, Result};
use crate::store::Db;
use crate::store::versions::Version;

#[derive(Clone, Copy)]
pub enum Decision {
    Approve,
    Reject,
    /// Lets the present step of a rollout pass. The caller may say which they believe that is.
    Continue(Option<u64>),
    Promote,
    Abort,
}

pub async fn decide(
    cx: &Context,
    number: i64,
    decision: Decision,
    reason: &str,
) -> Result<api::Version> {
    let mut db = cx.write().await?;
    let mut version = versions::get(&mut db, &cx.app, number).await?;
    if let (Decision::Continue(Some(seen)), Some(stage)) = (decision, &version.stage)
        && seen != stage.step as u64 + 1
    {
        let cause = format!("version {number} is at step {}; look again", stage.step + 1);
        return Err(Error::Conflict(cause));
    }
    let outcome = |verb: &str| {
        let colon = if reason.is_empty() { "." } else { ": " };
        format!("{verb} by {}{colon}{reason}", cx.who.actor)
    };
    let (state, verb) = match (decision, version.state) {
        (Decision::Approve, State::Proposed) => {
            approve(cx, &mut db, &mut version, reason).await?;
            db.commit().await?;
            return Ok(versions::view(version, usize::MAX));
        }
        (Decision::Reject, State::Proposed) if version.person == cx.who.person => {
            version.outcome = outcome("Withdrawn");
            versions::withdraw(&mut db, &mut version, &cx.who.actor, reason).await?;
            db.commit().await?;
            return Ok(versions::view(version, usize::MAX));
        }
        (Decision::Reject, State::Proposed) => (State::Rejected, "Rejected"),
        (Decision::Continue(_) | Decision::Promote, State::Staging | State::Held) => {
            // The rollout may have been rolled back in the changes that were lost.
            hold::check_not_behind(&apps::get(&mut db, &cx.app).await?)?;
            let has_widened = matches!(decision, Decision::Continue(_)) && {
                let fleet = cx.console.fleet(&mut db, &cx.app).await?;
                rollout::next_step(&mut db, &mut version, &fleet).await?
            };
            match has_widened {
                true => (State::Staging, "Taken to this step"),
                false => (State::Released, "Promoted"),
            }
        }
        (Decision::Abort, State::Staging | State::Held) => (State::RolledBack, "Rolled back"),
        (_, state) => {
            let state = state.name().replace('_', " ");
            let cause = format!("version {number} is {state}; look again");
            return Err(Error::Conflict(cause));
        }
    };
    version.outcome = outcome(verb);
    versions::transition(&mut db, &mut version, state, &cx.who.actor, reason).await?;
    db.commit().await?;
    Ok(versions::view(version, usize::MAX))
}

async fn approve(cx: &Context, db: &mut Db, version: &mut Version, reason: &str) -> Result {
    if version.person == cx.who.person {
        let cause = "a change needs the approval of someone other than its author";
        return Err(Error::Conflict(cause.into()));
    }
    versions::check_none_is_rolling_out(db, &cx.app).await?;
    let (mut state, actor) = (State::Released, &cx.who.actor);
    if let Some(stage) = &mut version.stage {
        let app = apps::get(db, &cx.app).await?;
        let fleet = cx.console.fleet(db, &cx.app).await?;
        version.evidence = rollout::begin(db, &app, &fleet, stage).await?;
        state = State::Staging;
    }
    version.approver = actor.clone();
    versions::audit(db, version, actor, "approved", reason).await?;
    let authors_reason = version.reason.clone();
    versions::transition(db, version, state, actor, &authors_reason).await
}
