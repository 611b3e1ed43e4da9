//! An application's latest reports, and this replica's cache of them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use livepool_messages::report::{PoolReport, Report};

use crate::clock::{self, Millis};
use crate::error::Result;
use crate::store::instances::{self, Instance};
use crate::store::{Db, Store};

/// An application's instances that are not silent, each with its latest report, in order of name.
pub struct Fleet(pub Vec<(Instance, Report)>);

/// An instance's name, and its report of one pool.
pub type Member<'a> = (&'a str, &'a PoolReport);

/// An instance is silent if its latest report came before this time.
pub fn silent_before(report_every: Duration) -> Millis {
    clock::now() - 3 * clock::millis(report_every) - 2000
}

impl Fleet {
    pub async fn load(db: &mut Db, app: &str, report_every: Duration) -> Result<Self> {
        let mut all = instances::with_reports_since(db, app, silent_before(report_every)).await?;
        all.sort_by(|(a, _), (b, _)| a.name.cmp(&b.name));
        Ok(Self(all))
    }

    pub fn pools(&self) -> BTreeMap<&str, Vec<Member<'_>>> {
        let mut pools = BTreeMap::<_, Vec<Member<'_>>>::new();
        for (instance, report) in &self.0 {
            for pool in &report.pools {
                let members = pools.entry(pool.name.as_str()).or_default();
                members.push((&instance.name, pool));
            }
        }
        pools
    }
}

/// Lets many people watch one application for the price of one.
#[derive(Default)]
pub struct FleetCache(Mutex<HashMap<String, Arc<Slot>>>);

type Slot = tokio::sync::Mutex<Option<(Instant, Arc<Fleet>)>>;

fn is_fresh(read_at: Instant, report_every: Duration) -> bool {
    read_at.elapsed() < (report_every / 5).min(Duration::from_secs(1))
}

impl FleetCache {
    pub async fn get(
        &self,
        store: &Store,
        app: &str,
        report_every: Duration,
    ) -> Result<Arc<Fleet>> {
        let slot = Arc::clone(self.slots().entry(app.into()).or_default());
        let mut cached = slot.lock().await;
        match &*cached {
            Some((at, fleet)) if is_fresh(*at, report_every) => Ok(Arc::clone(fleet)),
            _ => {
                *cached = None;
                let mut db = store.read().await?;
                let fleet = Arc::new(Fleet::load(&mut db, app, report_every).await?);
                Ok(Arc::clone(&cached.insert((Instant::now(), fleet)).1))
            }
        }
    }

    /// As `get`, but it keeps nothing, so the page that follows a change reads later reports.
    pub async fn get_once(
        &self,
        store: &Store,
        app: &str,
        report_every: Duration,
    ) -> Result<Arc<Fleet>> {
        let slot = self.slots().get(app).cloned();
        let cached = slot.and_then(|it| it.try_lock().ok()?.clone());
        match cached.filter(|(at, _)| is_fresh(*at, report_every)) {
            Some((_, fleet)) => Ok(fleet),
            None => Ok(Fleet::load(&mut *store.read().await?, app, report_every)
                .await?
                .into()),
        }
    }

    /// Drops the fleets that nobody has asked for in a minute.
    pub fn evict_unused(&self) {
        let is_used = |(at, _): &(Instant, _)| at.elapsed() < Duration::from_secs(60);
        (self.slots()).retain(|_, slot| {
            slot.try_lock()
                .map_or(true, |it| it.as_ref().is_some_and(is_used))
        });
    }

    fn slots(&self) -> MutexGuard<'_, HashMap<String, Arc<Slot>>> {
        self.0.lock().expect("nothing panics under the lock")
    }
}
