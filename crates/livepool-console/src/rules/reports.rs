//! Taking in instances' reports, and storing them in batches.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use livepool_messages::console::Role;
use livepool_messages::report::{MAX_POOLS, Posted, Report, ReportAnswer};

use super::context::Context;
use super::{apps, budgets};
use crate::budget::HURRY;
use crate::console::Console;
use crate::error::{Error, Result};
use crate::inbox::{Answer, Grants, Post};
use crate::input::quoted;
use crate::instance::Instance;
use crate::output::Throttle;
use crate::store::instances::{self, Update};

const MOST_TASKS: usize = 16;

pub async fn receive(cx: &Context, name: String, text: String) -> Result<ReportAnswer> {
    let (bytes, (instance, run)) = (text.len(), read(text)?);
    // An instance's token proves that its application exists, but a person may have misspelt the name.
    if cx.has(Role::Operator) && !cx.console.catalogue.fresh().await?.has(&cx.app) {
        let mut db = cx.write().await?;
        apps::get_or_add(cx, &mut db).await?;
        db.commit().await?;
    }
    let stored = instance.as_ref().and_then(|it| Some(it.sequence?.number));
    let update = Update {
        app: cx.app.clone(),
        instance: instance.map(|it| Instance {
            name: name.clone(),
            ..it
        }),
        name,
    };
    let grants = cx
        .console
        .inbox
        .deliver(Post { update, run }, bytes)
        .await?;
    let is_moving = grants.iter().any(|(_, it)| it.is_moving);
    let period = cx.console.report_every / if is_moving { HURRY } else { 1 };
    Ok(ReportAnswer {
        report_every_seconds: period.as_secs_f64(),
        stored,
        takes_alerts: cx.console.catalogue.as_known().sends_alerts(&cx.app),
        shares: grants
            .into_iter()
            .map(|(pool, it)| (pool, it.share))
            .collect(),
    })
}

/// Returns the instance, unless it says that it is leaving, and its run.
fn read(text: String) -> Result<(Option<Instance>, Option<u32>)> {
    let refuse = |cause| Err(Error::Invalid(format!("this is not a report: {cause}")));
    match Posted::parse(&text) {
        Ok(Posted::Report(report)) if is_within_limits(&report) => {
            let run = report.sequence.map(|it| it.run);
            Ok((Some(Instance::of(report)), run))
        }
        Ok(Posted::Report(_)) => refuse("it lists too many pools or tasks".into()),
        Ok(Posted::Leaving(it)) => Ok((None, it.run)),
        Err(error) => refuse(format!("column {} is wrong", error.column())),
    }
}

fn is_within_limits(Report { pools, .. }: &Report) -> bool {
    pools.len() <= MAX_POOLS && pools.iter().all(|it| it.running.len() <= MOST_TASKS)
}

/// Stores the reports that are waiting, and answers them. With none, it shows whether that could be done.
pub async fn store_batch(console: &Console) -> Result {
    let (posts, answers): (Vec<_>, Vec<Answer>) = console.inbox.take_batch().into_iter().unzip();
    let outcomes = store(console, posts).await;
    console.silence.note(outcomes.is_ok());
    for (answer, outcome) in answers.into_iter().zip(outcomes?) {
        let _ = answer.send(outcome);
    }
    Ok(())
}

async fn store(console: &Console, posts: Vec<Post>) -> Result<Vec<Result<Grants>>> {
    // Most of the catching up is done before the lock is taken.
    console
        .fleets
        .catch_up(&mut console.store.read().await?)
        .await?;
    let mut db = console.store.record().await?;
    let (number, round) = instances::begin_batch(&mut db).await?;
    console.fleets.catch_up_to(&mut db, number - 1).await?;
    let mut batch = Batch {
        console,
        round,
        updates: BTreeMap::new(),
        rooms: HashMap::new(),
    };
    let add = |Post { update, run }| {
        let key = (update.app.clone(), update.name.clone());
        batch.add(update, run).map(|()| (key, run))
    };
    let added = Vec::from_iter(posts.into_iter().map(add));
    batch.divide_budgets();
    let grants = |added: Result<_>| added.map(|(key, run)| batch.grants(&key, run));
    let outcomes = added.into_iter().map(grants).collect();
    let updates = (batch.updates.into_iter()).map(|((app, name), instance)| Update {
        app,
        name,
        instance,
    });
    let updates = instances::save(&mut db, number, updates.collect()).await?;
    db.commit().await?;
    console.fleets.apply(number - 1, number, updates);
    Ok(outcomes)
}

/// The updates of one transaction, on top of what is stored.
struct Batch<'a> {
    console: &'a Console,
    round: i64,
    updates: budgets::Updates,
    rooms: HashMap<String, Room>,
}

/// How one application can take in new instances.
struct Room {
    free: usize,
    /// The instances that could give way, the longest silent last. They are found once none is free.
    silent: Option<Vec<Arc<Instance>>>,
}

impl Batch<'_> {
    fn add(
        &mut self,
        Update {
            app,
            name,
            instance,
        }: Update,
        run: Option<u32>,
    ) -> Result {
        let stored = self.console.fleets.find(&app, &name);
        let key = (app, name);
        let previous = self
            .updates
            .get(&key)
            .map_or(stored.as_deref(), Option::as_ref);
        let instance = match (
            instance.map(|it| Instance {
                round: self.round,
                ..it
            }),
            previous,
        ) {
            (None, None) => return Ok(()),
            (None, Some(previous)) if run.is_some_and(|it| previous.outlasts(it)) => return Ok(()),
            (None, Some(_)) => None,
            (Some(instance), Some(previous)) if instance.is_outdated_by(previous) => return Ok(()),
            (Some(mut instance), previous) => {
                instance.follow(previous);
                if previous.is_none() {
                    self.make_room(&key.0, &key.1)?;
                }
                Some(instance)
            }
        };
        self.updates.insert(key, instance);
        Ok(())
    }

    fn divide_budgets(&mut self) {
        let has_leases = |it: &Option<Instance>| it.as_ref().is_some_and(|it| it.tenant.is_some());
        let claiming = self.updates.iter().filter(|(_, it)| has_leases(it));
        for app in BTreeSet::from_iter(claiming.map(|((app, _), _)| app.clone())) {
            let stored = self.console.fleet_as_known(&app);
            budgets::divide(&app, &stored, &mut self.updates, self.round);
        }
    }

    /// A report that was stored before gets the answer that it got then.
    fn grants(&self, key @ (app, name): &(String, String), run: Option<u32>) -> Grants {
        let stored = self.console.fleets.find(app, name);
        let instance = self
            .updates
            .get(key)
            .map_or(stored.as_deref(), Option::as_ref);
        let tenant = instance.and_then(|it| it.tenant.as_deref()).zip(run);
        let leases = tenant.into_iter().flat_map(|(it, run)| it.of_run(run));
        leases
            .filter_map(|it| Some((it.pool.clone(), it.grant()?)))
            .collect()
    }

    fn make_room(&mut self, app: &str, newcomer: &str) -> Result {
        let (console, most) = (self.console, self.console.max_instances);
        let room = self.rooms.entry(app.into()).or_insert_with(|| Room {
            free: most.saturating_sub(console.fleets.count(app)),
            silent: None,
        });
        if let Some(free) = room.free.checked_sub(1) {
            room.free = free;
            return Ok(());
        }
        let silent = room.silent.get_or_insert_with(|| {
            let fleet = console.fleet_as_known(app);
            let may_give_way = |it: &&Arc<Instance>| fleet.is_silent(it) && it.tenant.is_none();
            let mut silent = Vec::from_iter(fleet.all.iter().filter(may_give_way).cloned());
            silent.sort_by_key(|it| -it.seen);
            silent
        });
        while let Some(oldest) = silent.pop() {
            let key = (app.into(), oldest.name.clone());
            // One that has a report in this batch is silent no longer.
            if let Entry::Vacant(update) = self.updates.entry(key) {
                update.insert(None);
                return Ok(());
            }
        }
        static REFUSALS: Throttle = Throttle::new();
        if REFUSALS.admits() {
            tracing::warn!(
                app,
                instance = newcomer,
                "an instance was refused, because of --max-instances"
            );
        }
        let (newcomer, app) = (quoted(newcomer), quoted(app));
        Err(Error::Conflict(format!(
            "{newcomer} cannot join: the application {app} has {most} instances, which is the console's --max-instances"
        )))
    }
}
