//! Staged rollouts: some instances get a version first, and are compared with the others.
//!
//! All of a rollout's state is in its version's row. The replica that wins a round adds that round's
//! reports under the lock, so a rollout goes on after any restart, and no round counts twice.

mod groups;
mod steps;

use std::ops::RangeInclusive;
use std::time::Duration;

use groups::Groups;
use livepool_messages::console::VersionState as State;
pub(super) use steps::{begin, next_step};

use super::versions::transition;
use crate::clock;
use crate::console::Console;
use crate::error::Result;
use crate::fleet::Fleet;
use crate::judge::Verdict;
use crate::stage::{Size, Stage};
use crate::store::audit::THE_CONSOLE;
use crate::store::versions::{self, Version};

const USUAL_WATCH: Duration = Duration::from_secs(120);

/// A watch lasts three reports at least, because the first is partly of the time before the change.
pub fn allowed_watch(console: &Console) -> RangeInclusive<Duration> {
    3 * console.report_every..=clock::DAY
}

pub fn stage(console: &Console, steps: &[Size], watch: Option<Duration>) -> Stage {
    let watch = watch.unwrap_or(USUAL_WATCH);
    Stage::new(
        steps,
        clock::millis(watch.max(*allowed_watch(console).start())),
    )
}

/// Does one round of the application's rollout, if it has one.
pub async fn advance(console: &Console, app: &str, fleet: &Fleet, round: i64) -> Result {
    let delivery = console.delivery(app).await?;
    let Some((staged, _)) = &delivery.staged else {
        return Ok(());
    };
    // Without reports there is no evidence, and the watch stands still.
    let has_reports = fleet.live().any(|it| it.round == round - 1);
    if !has_reports || delivery.is_behind || console.silence.is_storage_failing() {
        return Ok(());
    }
    let mut db = console.store.write().await?;
    let version = versions::rolling_out(&mut db, app).await?;
    let version = version.filter(|it| it.number == staged.version && it.evidence.round < round);
    let Some((stage, mut version)) = version.and_then(|it| Some((it.stage.clone()?, it))) else {
        return Ok(());
    };
    let groups = Groups::of(&version, &stage, &delivery, fleet);
    version.evidence.round = round;
    version.evidence.watched += clock::millis(console.report_every);
    groups.count_reports(&mut version);

    let Some((mut state, why)) = decide(&mut version, &stage, &groups) else {
        versions::update(&mut db, &version).await?;
        return db.commit().await;
    };
    if state == State::Released && next_step(&mut db, &mut version, fleet).await? {
        state = State::Staging;
    } else {
        version.outcome = why.clone();
    }
    transition(&mut db, &mut version, state, THE_CONSOLE, &why).await?;
    db.commit().await
}

/// Returns the state that follows from the evidence, and why. `Released` means that the step has passed.
fn decide(version: &mut Version, stage: &Stage, groups: &Groups<'_>) -> Option<(State, String)> {
    let evidence = &mut version.evidence;
    let harm = || evidence.judge.harm().map(|it| evidence.explain(&it));
    if let Some(why) = groups.refusal().or_else(harm) {
        return Some((State::RolledBack, why));
    }
    // Once a version is held for a person, the console acts by itself only on harm.
    let is_over = evidence.watched >= evidence.watch(stage) || groups.has_lost_an_instance();
    if version.state == State::Held || !is_over {
        return None;
    } else if let Some(why) = groups.absence().or_else(|| groups.blindness()) {
        return Some((State::Held, why));
    }
    let verdict = evidence.judge.end_watch(&stage.changed);
    let why = evidence.explain(&verdict);
    match (verdict, groups.untried_budget()) {
        (Verdict::WatchAgain, _) => None,
        (Verdict::Harmless(..), None) => Some((State::Released, why)),
        (Verdict::Harmless(..), Some(why)) => Some((State::Held, why)),
        _ => Some((State::Held, why)),
    }
}
