//! What a release does besides changing values, for whoever is about to make it.

use livepool_messages::console::VersionState;
use tokio::task::spawn_blocking;

use super::refusals::some_of;
use super::{budgets, overrides, refusals};
use crate::clock;
use crate::document::{self, Outline};
use crate::error::Result;
use crate::fleet::Fleet;
use crate::input::quoted;
use crate::layer;
use crate::store::overrides::{Override, Value};
use crate::store::versions::Version;
use crate::store::{self, Db};

/// Returns a warning for each effect of releasing the version, whose text and outline these are.
pub(super) async fn foresee(
    db: &mut Db,
    version: &Version,
    text: &str,
    outline: &Outline,
    fleet: &Fleet,
) -> Result<Vec<String>> {
    let mut warnings = refusals::foresee(outline, fleet.live());
    warnings.extend(superseded(db, version).await?);
    warnings.extend(removed(version, fleet));
    let all = store::overrides::all(db, &version.app).await?;
    for (verb, picks) in [("ends", true), ("is overruled by", false)] {
        warnings.extend(all.iter().filter_map(|entry| {
            let concerned = entry.at(clock::now()).filter(|it| {
                overrides::hides(it, &version.changes)
                    && overrides::is_superseded(it, &version.changes) == picks
            });
            let values = Vec::from_iter(concerned.map(describe));
            let (instance, values) = (quoted(&entry.instance), some_of(&values));
            (!values.is_empty()).then(|| format!("it {verb} the override on {instance}: {values}"))
        }));
    }
    warnings.extend(misfits(all, version, text).await?);
    warnings.extend(budgets::foresee(outline, fleet));
    Ok(warnings)
}

fn describe(value: &Value) -> String {
    format!("{} {} = {}", quoted(&value.pool), value.key, value.value)
}

async fn superseded(
    db: &mut Db,
    version: &Version,
) -> Result<impl Iterator<Item = String> + use<>> {
    let mut others = store::versions::undecided(db, &version.app).await?;
    others.retain(|it| it.state == VersionState::Proposed && it.number != version.number);
    Ok(others.into_iter().map(|Version { number, author, .. }| {
        format!("its release supersedes version {number} by {author}, which waits for approval")
    }))
}

fn removed(version: &Version, fleet: &Fleet) -> Option<String> {
    let gone = (version.changes.iter()).filter(|it| it.key == "declared" && it.new == "false");
    let mut gone = Vec::from_iter(gone.filter_map(|it| it.pool.as_deref()));
    if !gone.is_empty() {
        let running = fleet.pools();
        gone.retain(|it| running.contains_key(it));
    }
    let names = Vec::from_iter(gone.into_iter().map(quoted));
    (!names.is_empty()).then(|| {
        let names = some_of(&names);
        format!(
            "what leaves the document keeps running, on the defaults and its code's values: {names}"
        )
    })
}

/// Names the instances whose override would be invalid over the new text.
async fn misfits(mut all: Vec<Override>, version: &Version, text: &str) -> Result<Option<String>> {
    for entry in &mut all {
        (entry.values).retain(|it| !overrides::is_superseded(it, &version.changes));
    }
    let is_changed = |value: &Value| {
        let mut pools = version.changes.iter().map(|it| it.pool.as_ref());
        pools.any(|it| it.is_none_or(|it| *it == value.pool))
    };
    all.retain(|it| it.at(clock::now()).any(is_changed));
    if all.is_empty() {
        return Ok(None);
    }
    let text = text.to_owned();
    let names = spawn_blocking(move || {
        let overlaid = |it: &Override| layer::overlaid(&text, it.at(clock::now()));
        all.retain(|it| document::check_edited(&it.app, &overlaid(it)).is_err());
        Vec::from_iter(all.iter().map(|it| quoted(&it.instance)))
    });
    let names = some_of(&names.await?);
    let warning = format!("the override on {names} does not fit it, and will not be in force");
    Ok((!names.is_empty()).then_some(warning))
}
