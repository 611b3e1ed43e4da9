//! Choosing the instances of each step.

use std::collections::{BTreeSet, HashSet};

use crate::error::{Error, Result};
use crate::evidence::Evidence;
use crate::fleet::Fleet;
use crate::instance::Instance;
use crate::judge;
use crate::rules::hold;
use crate::stage::{Size, Stage};
use crate::store::apps::App;
use crate::store::versions::Version;
use crate::store::{self, Db, overrides};

/// Chooses the instances of the first step, and returns how both groups have done so far.
pub async fn begin(db: &mut Db, app: &App, fleet: &Fleet, stage: &mut Stage) -> Result<Evidence> {
    hold::check_not_behind(app)?;
    // A new pool has nothing to be compared with.
    let pools = fleet.followers().flat_map(|it| &it.pools);
    let reported = HashSet::<_>::from_iter(pools.map(|it| &it.name));
    stage.changed.retain(|it| reported.contains(it));

    let candidates = candidates(db, &app.name, app.version, fleet, &stage.changed).await?;
    if candidates.len() < 2 || app.version == 0 {
        let cause = "a staged rollout needs a released version, and two instances that follow it";
        return Err(Error::Conflict(cause.into()));
    }
    let (mut evidence, size) = (Evidence::default(), stage.steps()[0]);
    // A proposal had instances for its preview.
    stage.first.clear();
    enlist(stage, size, &candidates, &mut evidence);
    Ok(evidence)
}

/// Goes on to the next step that has more instances. Returns false if there is none.
pub async fn next_step(db: &mut Db, version: &mut Version, fleet: &Fleet) -> Result<bool> {
    let Some(stage) = &mut version.stage else {
        return Ok(false);
    };
    let candidates = candidates(db, &version.app, version.base, fleet, &stage.changed).await?;
    let enlisted = candidates
        .iter()
        .filter(|it| stage.is_first(&it.name))
        .count();
    let Some((step, size)) = stage.steps_ahead(candidates.len(), enlisted).next() else {
        return Ok(false);
    };
    (stage.step, version.outcome) = (step, String::new());
    version.evidence.begin_next_step();
    enlist(stage, size, &candidates, &mut version.evidence);
    Ok(true)
}

/// Returns the instances that follow the document, with those first that would best show a change to
/// these pools. Among equals, each released version has another order.
async fn candidates<'a>(
    db: &mut Db,
    app: &str,
    released: i64,
    fleet: &'a Fleet,
    changed: &BTreeSet<String>,
) -> Result<Vec<&'a Instance>> {
    let overrides = overrides::all(db, app).await?;
    let followers = Vec::from_iter(fleet.followers());
    let mut unfitness = vec![0; followers.len()];
    for pool in changed {
        let pasts = Vec::from_iter(followers.iter().map(|it| Some(&it.pool(pool)?.past)));
        (unfitness.iter_mut().zip(judge::unfitness(&pasts))).for_each(|(sum, it)| *sum += it);
    }
    let mut ranked = Vec::from_iter(followers.into_iter().zip(unfitness));
    ranked.sort_by_cached_key(|(it, unfitness)| {
        let is_overridden = overrides.iter().any(|entry| entry.instance == it.name);
        let shuffled = store::hash(&format!("{released} {}", it.name));
        (is_overridden, *unfitness, it.troubled() > 0, shuffled)
    });
    Ok(ranked.into_iter().map(|(it, _)| it).collect())
}

/// Brings the first instances up to that size, and notes the past of all that did not have the version.
fn enlist(stage: &mut Stage, size: Size, candidates: &[&Instance], evidence: &mut Evidence) {
    let (enlisted, rest): (Vec<&Instance>, Vec<_>) =
        candidates.iter().partition(|it| stage.is_first(&it.name));
    let wanted = size.of(candidates.len()) - enlisted.len();
    for (nth, instance) in rest.into_iter().enumerate() {
        (instance.pools.iter()).for_each(|it| evidence.add_past(nth < wanted, it));
        if nth < wanted {
            stage.first.push(instance.name.clone());
        }
    }
    stage.first.sort();
}
