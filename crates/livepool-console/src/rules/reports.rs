//! Taking in instances' reports, and storing them in batches.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use livepool_messages::console::Role;
use livepool_messages::report::{MAX_POOLS, Posted, Report, ReportAnswer};

use super::apps;
use super::context::Context;
use crate::console::Console;
use crate::error::{Error, Result};
use crate::inbox::Answer;
use crate::input::quoted;
use crate::instance::Instance;
use crate::output::Throttle;
use crate::store::instances::{self, Update};

const MOST_TASKS: usize = 16;

pub async fn receive(cx: &Context, name: String, text: String) -> Result<ReportAnswer> {
    let (bytes, instance) = (text.len(), read(text)?);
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
    cx.console.inbox.deliver(update, bytes).await?;
    Ok(ReportAnswer {
        report_every_seconds: cx.console.report_every.as_secs_f64(),
        stored,
    })
}

/// Returns `None` if the instance says that it is leaving.
fn read(text: String) -> Result<Option<Instance>> {
    let refuse = |cause| Err(Error::Invalid(format!("this is not a report: {cause}")));
    match Posted::parse(&text) {
        Ok(Posted::Report(report)) if is_within_limits(&report) => Ok(Some(Instance::of(report))),
        Ok(Posted::Report(_)) => refuse("it lists too many pools or tasks".into()),
        Ok(Posted::Leaving(_)) => Ok(None),
        Err(error) => refuse(format!("column {} is wrong", error.column())),
    }
}

fn is_within_limits(Report { pools, .. }: &Report) -> bool {
    pools.len() <= MAX_POOLS && pools.iter().all(|it| it.running.len() <= MOST_TASKS)
}

/// Stores the reports that are waiting, and answers them. With none, it shows whether that could be done.
pub async fn store_batch(console: &Console) -> Result {
    let (updates, answers): (Vec<_>, Vec<Answer>) = console.inbox.take_batch().into_iter().unzip();
    let outcomes = store(console, updates).await;
    console.silence.note(outcomes.is_ok());
    for (answer, outcome) in answers.into_iter().zip(outcomes?) {
        let _ = answer.send(outcome);
    }
    Ok(())
}

async fn store(console: &Console, updates: Vec<Update>) -> Result<Vec<Result>> {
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
    let outcomes = updates.into_iter().map(|it| batch.add(it)).collect();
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
    /// The keys are an application and an instance.
    updates: BTreeMap<(String, String), Option<Instance>>,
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
            (None, Some(_)) => None,
            (Some(instance), Some(previous)) if instance.is_outdated_by(previous) => return Ok(()),
            (Some(mut instance), Some(previous)) => {
                instance.continue_from(previous);
                Some(instance)
            }
            (Some(instance), None) => {
                self.make_room(&key.0, &key.1)?;
                Some(instance)
            }
        };
        self.updates.insert(key, instance);
        Ok(())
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
            let mut silent =
                Vec::from_iter(fleet.all.iter().filter(|it| fleet.is_silent(it)).cloned());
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
