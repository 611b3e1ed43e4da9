//! This replica's copy of the table of instances, from which pages and rounds read.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};

use crate::clock::{self, Millis};
use crate::error::Result;
use crate::instance::{Instance, Pool};
use crate::store::Db;
use crate::store::instances::{self, Update};

/// A silent instance is listed for this long.
pub const FORGET_AFTER: Millis = 30 * 60 * 1000;

/// An application's instances at one moment, in order of name.
pub struct Fleet {
    pub all: Vec<Arc<Instance>>,
    silent_before: Millis,
}

/// An instance's name, and one of its pools.
pub type Member<'a> = (&'a str, &'a Pool);

impl Fleet {
    pub fn is_silent(&self, instance: &Instance) -> bool {
        instance.seen < self.silent_before
    }

    pub fn live(&self) -> impl Iterator<Item = &Instance> + Clone {
        (self.all.iter().map(Arc::as_ref)).filter(|it| !self.is_silent(it))
    }

    /// The live instances that take their document from the console.
    pub fn followers(&self) -> impl Iterator<Item = &Instance> {
        self.live().filter(|it| it.follows)
    }

    pub fn find(&self, name: &str) -> Option<&Instance> {
        let found = self.all.binary_search_by(|it| it.name.as_str().cmp(name));
        Some(&self.all[found.ok()?])
    }

    pub fn members(&self) -> impl Iterator<Item = Member<'_>> {
        (self.live()).flat_map(|it| it.pools.iter().map(|pool| (it.name.as_str(), pool)))
    }

    pub fn pools(&self) -> BTreeMap<&str, Vec<Member<'_>>> {
        let mut pools = BTreeMap::<_, Vec<_>>::new();
        for member @ (_, pool) in self.members() {
            pools.entry(pool.name.as_str()).or_default().push(member);
        }
        pools
    }
}

pub struct Fleets(Mutex<Mirror>);

struct Mirror {
    /// It has every batch up to this one.
    batch: i64,
    apps: HashMap<String, BTreeMap<String, Arc<Instance>>>,
}

/// The first release's rows are in batch 0.
const NO_BATCH: i64 = -1;

impl Default for Fleets {
    fn default() -> Self {
        let (batch, apps) = (NO_BATCH, HashMap::new());
        Self(Mutex::new(Mirror { batch, apps }))
    }
}

impl Fleets {
    /// Reads what other replicas have stored.
    pub async fn catch_up(&self, db: &mut Db) -> Result {
        let known = self.mirror().batch;
        let latest = instances::latest_batch(db).await?;
        self.read_between(db, known, latest).await
    }

    /// For the holder of the lock on reports, who knows which batch is the latest.
    pub async fn catch_up_to(&self, db: &mut Db, latest: i64) -> Result {
        let known = self.mirror().batch;
        self.read_between(db, known, latest).await
    }

    async fn read_between(&self, db: &mut Db, mut known: i64, latest: i64) -> Result {
        if latest < known {
            // The database has been restored to an earlier state.
            let mut mirror = self.mirror();
            (mirror.batch, mirror.apps, known) = (NO_BATCH, HashMap::new(), NO_BATCH);
        }
        if latest > known {
            self.apply(known, latest, instances::updates_after(db, known).await?);
        }
        Ok(())
    }

    /// Takes in the updates of the batches after `known`, up to `latest`, unless another task has.
    pub fn apply(&self, known: i64, latest: i64, updates: Vec<Update>) {
        let mut mirror = self.mirror();
        if !(known..latest).contains(&mirror.batch) {
            return;
        }
        mirror.batch = latest;
        let replace = |Update {
                           app,
                           name,
                           instance,
                       }| {
            let instances = mirror.apps.entry(app).or_default();
            match instance {
                Some(instance) => instances.insert(name, Arc::new(instance)),
                None => instances.remove(&name),
            }
        };
        // The old reports are freed after the lock is.
        let _replaced = Vec::from_iter(updates.into_iter().map(replace));
        drop(mirror);
    }

    pub fn of(&self, app: &str, silent_before: Millis) -> Fleet {
        let (mirror, oldest) = (self.mirror(), clock::now() - FORGET_AFTER);
        let all = mirror.apps.get(app).into_iter().flat_map(BTreeMap::values);
        let all = all
            .filter(|it| it.seen >= oldest.min(silent_before))
            .cloned()
            .collect();
        Fleet { all, silent_before }
    }

    pub fn find(&self, app: &str, name: &str) -> Option<Arc<Instance>> {
        self.mirror().apps.get(app)?.get(name).cloned()
    }

    pub fn count(&self, app: &str) -> usize {
        self.mirror().apps.get(app).map_or(0, BTreeMap::len)
    }

    /// How many instances are live, and how many silent, in all applications.
    pub fn census(&self, silent_before: Millis) -> [usize; 2] {
        let (mirror, mut counts) = (self.mirror(), [0, 0]);
        for instance in mirror.apps.values().flat_map(BTreeMap::values) {
            counts[usize::from(instance.seen < silent_before)] += 1;
        }
        counts
    }

    /// When the latest report of any instance came.
    pub fn last_heard(&self) -> Option<Millis> {
        let mirror = self.mirror();
        mirror
            .apps
            .values()
            .flat_map(BTreeMap::values)
            .map(|it| it.seen)
            .max()
    }

    pub fn forget(&self, before: Millis) {
        self.mirror().apps.retain(|_, instances| {
            instances.retain(|_, it| it.seen >= before);
            !instances.is_empty()
        });
    }

    fn mirror(&self) -> MutexGuard<'_, Mirror> {
        self.0.lock().expect("nothing panics under the lock")
    }
}
