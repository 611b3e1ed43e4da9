//! Staged rollouts: some instances get a version first, and are compared with the others.
//!
//! All of a rollout's state is in its version's row. The replica that wins a round adds that round's
//! reports under the lock, so a rollout goes on after any restart, and no round counts twice.

use std::ops::RangeInclusive;
use std::time::Duration;

use livepool_messages::console::VersionState as State;

use super::hold;
use super::versions::transition;
use crate::clock;
use crate::console::Console;
use crate::error::{Error, Result};
use crate::evidence::{Evidence, Size, Stage, Verdict};
use crate::fleet::Fleet;
use crate::input::quoted;
use crate::instance::{Instance, Pool};
use crate::store::apps::App;
use crate::store::audit::THE_CONSOLE;
use crate::store::versions::{self, Version};
use crate::store::{self, Db, overrides};

const USUAL_WATCH: Duration = Duration::from_secs(120);

/// A watch lasts three reports at least, because the first is partly of the time before the change.
pub fn allowed_watch(console: &Console) -> RangeInclusive<Duration> {
    3 * console.report_every..=clock::DAY
}

/// A stage whose instances are not chosen yet.
pub fn stage(console: &Console, size: Size, watch: Option<Duration>) -> Stage {
    let usual = USUAL_WATCH.max(*allowed_watch(console).start());
    Stage {
        size,
        watch: clock::millis(watch.unwrap_or(usual)),
        first: Default::default(),
        changed: Default::default(),
    }
}

/// Chooses the stage's first instances, and returns how both groups do before the change.
/// A preview gets the same instances as its change, and the next version gets others.
pub(super) async fn begin(
    db: &mut Db,
    app: &App,
    fleet: &Fleet,
    stage: &mut Stage,
) -> Result<Evidence> {
    hold::check_not_behind(app)?;
    let overrides = overrides::all(db, &app.name).await?;
    let is_overridden = |name: &String| overrides.iter().any(|it| it.instance == *name);
    let mut candidates = Vec::from_iter(
        fleet
            .live()
            .filter(|it| it.follows && !is_overridden(&it.name)),
    );
    if candidates.len() < 2 || app.version == 0 {
        let cause = "a staged rollout needs a released version, and two instances that follow it with no override";
        return Err(Error::Conflict(cause.into()));
    }
    // An instance that is in trouble already goes last, or its trouble would be blamed on the change.
    let shuffled = |it: &Instance| store::hash(&format!("{} {}", app.version, it.name));
    candidates.sort_by_cached_key(|it| (it.troubled() > 0, shuffled(it)));
    let wanted = match stage.size {
        Size::Instances(count) => count,
        Size::Percent(percent) => (candidates.len() * percent).div_ceil(100),
    };
    let first = &candidates[..wanted.min(candidates.len() - 1)];
    stage.first = first.iter().map(|it| it.name.clone()).collect();
    stage.first.sort();

    let mut evidence = Evidence::default();
    for instance in candidates {
        for pool in &instance.pools {
            evidence.add_baseline(stage.is_first(&instance.name), pool);
        }
    }
    // A new pool has nothing to be compared with.
    stage.changed.retain(|it| evidence.pools.contains_key(it));
    Ok(evidence)
}

/// Does one round of the application's rollout, if it has one.
pub async fn advance(console: &Console, app: &str, fleet: &Fleet, round: i64) -> Result {
    let delivery = console.delivery(app).await?;
    let (Some((staged, _)), Some(released)) = (&delivery.staged, &delivery.released) else {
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
    version.evidence.round = round;
    count_reports(&mut version, &stage, fleet, &released.digest);
    version.evidence.watched += clock::millis(console.report_every);

    let (state, why) = match (evaluate(&version, &stage, fleet), version.state) {
        (Verdict::Harmful(why), _) => (State::RolledBack, why),
        (Verdict::Harmless(why), State::Staging) => (State::Released, why),
        (Verdict::Unsure(why), State::Staging) => (State::Held, why),
        // Once a version is held for a person, the console acts by itself only on harm.
        _ => {
            versions::update(&mut db, &version).await?;
            return db.commit().await;
        }
    };
    version.outcome = why.clone();
    transition(&mut db, &mut version, state, THE_CONSOLE, &why).await?;
    db.commit().await
}

/// A report counts once, and only if the instance ran its group's text for the whole interval.
fn count_reports(version: &mut Version, stage: &Stage, fleet: &Fleet, released_digest: &str) {
    let evidence = &mut version.evidence;
    let counts = |instance: &&Instance| {
        let digest = match stage.is_first(&instance.name) {
            true => &version.digest,
            false => released_digest,
        };
        let is_new = instance.round == evidence.round - 1 && instance.seen > version.decided;
        instance.digest == digest && instance.settled && is_new
    };
    let reported = Vec::from_iter(fleet.live().filter(counts));
    // Both groups must cover the same time, or a rising load would count against one of them.
    if !reported.iter().any(|it| stage.is_first(&it.name)) {
        return;
    }
    for instance in reported {
        let totals = match instance.settled_since > Some(version.decided) {
            true => Pool::since_round,
            false => Pool::latest,
        };
        for pool in &instance.pools {
            evidence.add(stage.is_first(&instance.name), pool, totals(pool));
        }
    }
}

/// The evidence's verdict, unless one of the first instances refused the version or does not run it.
fn evaluate(version: &Version, stage: &Stage, fleet: &Fleet) -> Verdict {
    let live = |name: &String| fleet.find(name).filter(|it| !fleet.is_silent(it));
    let refused = |name| live(name).filter(|it| it.refused.as_ref() == Some(&version.digest));
    if let Some(Instance { name, error, .. }) = stage.first.iter().find_map(refused) {
        return Verdict::Harmful(format!("{} refused it: {error}", quoted(name)));
    }
    let lacks_it = |name: &&String| live(name).is_none_or(|it| it.digest != version.digest);
    let missing = stage.first.iter().find(lacks_it);
    match (version.evidence.verdict(stage), missing) {
        (Verdict::Harmless(_) | Verdict::Unsure(_), Some(name)) => Verdict::Unsure(format!(
            "{} was to have it, and is silent or has another text.",
            quoted(name)
        )),
        (verdict, _) => verdict,
    }
}
