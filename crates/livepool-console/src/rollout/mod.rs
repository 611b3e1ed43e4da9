//! Staged rollouts: some instances get a version first, and are compared with the others.
//!
//! All of a rollout's state is in its version's row. The replica that wins a round adds that round's
//! reports under the lock, so a rollout goes on after any restart, and no round counts twice.

mod judge;
mod waiters;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use judge::{Groups, Verdict};
use livepool::for_console::{digest, quoted, read_duration};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Console;
use crate::apps::App;
use crate::audit::THE_CONSOLE;
use crate::call::{Call, Outcome, refusal};
use crate::clock::{self, Millis};
use crate::documents::changes::named;
use crate::documents::{Override, State, Version};
use crate::fleet::{Fleet, Instance, MOST_POOLS, Report};
use crate::store::Db;

const USUAL_WATCH: Duration = Duration::from_secs(120);
const POOLS_SHOWN: usize = 20;

#[derive(Serialize, Deserialize)]
pub struct Stage {
    size: Size,
    watch: Millis,
    /// The instances that get it first.
    pub first: Vec<String>,
    /// The pools that the version changes, which must have traffic for it to be promoted.
    pub changed: BTreeSet<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Size {
    Instances(usize),
    Percent(usize),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Evidence {
    round: i64,
    /// The time of the rounds so far. It stands still while no replica runs.
    watched: Millis,
    /// When each instance's report of the last round came.
    counted: BTreeMap<String, Millis>,
    pools: BTreeMap<String, Groups>,
}

impl Stage {
    pub fn asked_by(call: &Call) -> Outcome<Option<Self>> {
        let size = call.query.get("stage", |text| {
            let size = match text.strip_suffix('%') {
                Some(percent) => percent
                    .parse()
                    .ok()
                    .filter(|it| (1..100).contains(it))
                    .map(Size::Percent),
                None => text.parse().ok().filter(|it| *it > 0).map(Size::Instances),
            };
            size.ok_or("is neither a number of instances nor a share from 1% to 99%".into())
        })?;
        // The first report after a change is partly of the time before it.
        let least = 3 * call.console.report_every;
        let watch = call
            .query
            .get("watch", |it| read_duration(it, least..=clock::DAY))?;
        if size.is_none() && watch.is_some() {
            return Err(refusal(
                400,
                "watch needs stage, which says how many instances go first",
            ));
        }
        let watch = clock::millis(watch.unwrap_or(USUAL_WATCH.max(least)));
        Ok(size.map(|size| Self {
            size,
            watch,
            first: Vec::new(),
            changed: BTreeSet::new(),
        }))
    }

    /// The same instances for a preview as for the change, and others for the next version.
    /// Returns how the two groups do before it.
    pub async fn choose(&mut self, console: &Console, db: &mut Db, app: &App) -> Outcome<Evidence> {
        let (mut instances, overrides) = (
            Instance::all(db, &app.name).await?,
            Override::all(db, &app.name).await?,
        );
        let is_overridden = |it: &Instance| overrides.iter().any(|held| held.instance == it.name);
        instances.retain(|it| it.follows() && !it.is_silent(console) && !is_overridden(it));
        if instances.len() < 2 || app.version == 0 {
            let cause = "a staged rollout needs a released version, and two instances that follow it with no override";
            return Err(refusal(409, cause));
        }
        // One that is in trouble already would be blamed on the change.
        instances.sort_by_cached_key(|it| {
            (
                it.troubled > 0,
                digest(&format!("{} {}", app.version, it.name)),
            )
        });
        let wanted = match self.size {
            Size::Instances(count) => count,
            Size::Percent(percent) => (instances.len() * percent).div_ceil(100),
        };
        instances.truncate(wanted.min(instances.len() - 1));
        self.first = instances.into_iter().map(|it| it.name).collect();
        self.first.sort();

        let mut evidence = Evidence::default();
        let fleet = Fleet::load(console, db, &app.name).await?;
        for (instance, report) in fleet
            .0
            .iter()
            .filter(|(it, _)| it.follows() && !is_overridden(it))
        {
            for pool in &report.pools {
                if let Some(groups) = evidence.groups(&pool.name) {
                    groups.before.add(self.has(&instance.name), pool);
                }
            }
        }
        // A new pool has nothing to be compared with.
        self.changed.retain(|it| evidence.pools.contains_key(it));
        Ok(evidence)
    }

    fn has(&self, instance: &String) -> bool {
        self.first.binary_search(instance).is_ok()
    }

    pub fn view(&self, evidence: &Evidence) -> Value {
        let mut pools = Vec::from_iter(evidence.pools.iter().filter(|(_, it)| it.tasks() > 0.0));
        pools.sort_by(|(_, a), (_, b)| b.concern().total_cmp(&a.concern()));
        let pools = pools
            .into_iter()
            .take(POOLS_SHOWN)
            .map(|(name, groups)| groups.view(name));
        json!({
            "first": named(&self.first),
            "watch_seconds": clock::duration(self.watch).as_secs_f64(),
            "watched_seconds": clock::duration(evidence.watched.min(self.watch)).as_secs_f64(),
            "pools": Value::from_iter(pools),
        })
    }
}

impl Evidence {
    pub fn forget_reports(&mut self) {
        self.counted.clear();
    }

    fn groups(&mut self, pool: &str) -> Option<&mut Groups> {
        let has_room = self.pools.len() < MOST_POOLS || self.pools.contains_key(pool);
        has_room.then(|| self.pools.entry(pool.into()).or_default())
    }

    /// A report counts once, and only if the instance had its group's text for the whole of it.
    fn add(&mut self, fleet: &Fleet, version: &Version, stage: &Stage, released: &str) {
        let is_news = |(instance, report): &&(Instance, Report)| {
            let text = if stage.has(&instance.name) {
                &version.digest
            } else {
                released
            };
            let last = self.counted.get(&instance.name).unwrap_or(&version.decided);
            instance.digest == text && report.settled && instance.seen > *last
        };
        let mut news = Vec::from_iter(fleet.0.iter().filter(is_news));
        // The groups must cover the same time, or a load that rises counts against one.
        if !news.iter().any(|(it, _)| stage.has(&it.name)) {
            news.clear();
        }
        self.counted = (fleet.0.iter().map(|(it, _)| (it.name.clone(), it.seen))).collect();
        for (instance, report) in news {
            for pool in &report.pools {
                if let Some(groups) = self.groups(&pool.name) {
                    groups.since.add(stage.has(&instance.name), pool);
                }
            }
        }
    }
}

/// One round of the application's rollout, if it has one.
pub async fn drive(console: &Console, app: &str, fleet: &Fleet, round: i64) -> Outcome<()> {
    let delivery = console.deliveries.current(&console.store, app).await?;
    let (Some((staged, _)), Some(released)) = (&delivery.staged, &delivery.released) else {
        return Ok(());
    };
    let mut db = console.store.write().await?;
    let version = Version::rolling_out(&mut db, app).await?;
    let version = version.filter(|it| it.number == staged.version && it.evidence.round < round);
    let Some((stage, mut version)) = version.and_then(|mut it| Some((it.stage.take()?, it))) else {
        return Ok(());
    };
    let mut evidence = std::mem::take(&mut version.evidence);
    evidence.add(fleet, &version, &stage, &released.digest);
    evidence.round = round;
    evidence.watched += clock::millis(console.report_every);
    let verdict = judge(&version, &stage, &evidence, fleet);
    (version.stage, version.evidence) = (Some(stage), evidence);

    let (state, why) = match (verdict, version.state) {
        (Verdict::Harmful(why), _) => (State::RolledBack, why),
        (Verdict::Harmless(why), State::Staging) => (State::Released, why),
        (Verdict::Unsure(why), State::Staging) => (State::Held, why),
        // Once a person has been asked, only harm is acted on without them.
        _ => {
            version.save(&mut db).await?;
            return db.commit().await;
        }
    };
    version.outcome = why.clone();
    version.enter(&mut db, state, THE_CONSOLE, &why).await?;
    db.commit().await
}

fn judge(version: &Version, stage: &Stage, evidence: &Evidence, fleet: &Fleet) -> Verdict {
    let live = |name: &String| fleet.0.iter().find(|(it, _)| it.name == *name);
    let refused = |name| live(name).filter(|(_, it)| it.refused.as_ref() == Some(&version.digest));
    if let Some((instance, _)) = stage.first.iter().find_map(refused) {
        return Verdict::Harmful(format!(
            "{} refused it: {}",
            quoted(&instance.name),
            instance.error
        ));
    }
    let changed = stage.changed.iter().map(String::as_str);
    let verdict = judge::verdict(
        &evidence.pools,
        &Vec::from_iter(changed),
        evidence.watched >= stage.watch,
    );
    let lacks_it = |name: &&String| live(name).is_none_or(|(it, _)| it.digest != version.digest);
    match (verdict, stage.first.iter().find(lacks_it)) {
        (Verdict::Harmless(_) | Verdict::Unsure(_), Some(name)) => Verdict::Unsure(format!(
            "{} was to have it, and is silent or has another text.",
            quoted(name)
        )),
        (verdict, _) => verdict,
    }
}
