//! What instances report: taking it in, adding it up, and showing it.

pub mod history;
pub mod inbox;
pub mod instances;
mod merge;
pub mod pools;
mod report;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub use inbox::Inbox;
pub use instances::{Instance, Standing};
pub use report::{Interval, MOST_POOLS, PoolReport, Report};
use sqlx::any::AnyRow;
use sqlx::{FromRow, Row};
use tokio::task::spawn_blocking;

use crate::call::Outcome;
use crate::store::Db;
use crate::{Console, clock};

/// An application's instances that are not silent, each with its latest report, in order of name.
pub struct Fleet(pub Vec<(Instance, Report)>);

/// One pool on each instance that has it.
type Members<'a> = Vec<(&'a str, &'a PoolReport)>;

impl Fleet {
    pub async fn load(console: &Console, db: &mut Db, app: &str) -> Outcome<Self> {
        let find = sqlx::query("SELECT * FROM instances WHERE app = $1 AND seen >= $2");
        let find = find
            .bind(app)
            .bind(clock::now() - instances::silence(console));
        let rows = find.fetch_all(db).await?;
        spawn_blocking(move || {
            let read = |row: AnyRow| {
                Ok((
                    Instance::from_row(&row)?,
                    serde_json::from_str(row.try_get("report")?)?,
                ))
            };
            let mut fleet = Self(rows.into_iter().map(read).collect::<Outcome<_>>()?);
            fleet.0.sort_by(|(a, _), (b, _)| a.name.cmp(&b.name));
            Ok(fleet)
        })
        .await?
    }

    fn pools(&self) -> BTreeMap<&str, Members<'_>> {
        let mut pools = BTreeMap::<_, Members<'_>>::new();
        for (instance, report) in &self.0 {
            for pool in &report.pools {
                pools
                    .entry(pool.name.as_str())
                    .or_default()
                    .push((&instance.name, pool));
            }
        }
        pools
    }
}

/// So that many people can watch one application for the price of one.
#[derive(Default)]
pub struct Cache(Mutex<HashMap<String, Arc<Slot>>>);

type Slot = tokio::sync::Mutex<Option<(Instant, Arc<Fleet>)>>;

impl Cache {
    async fn get(console: &Console, app: &str) -> Outcome<Arc<Fleet>> {
        let slot = Arc::clone(console.fleets.slots().entry(app.into()).or_default());
        let fresh_for = (console.report_every / 5).min(Duration::from_secs(1));
        let mut cached = slot.lock().await;
        match &*cached {
            Some((at, fleet)) if at.elapsed() < fresh_for => Ok(Arc::clone(fleet)),
            _ => {
                *cached = None;
                let mut db = console.store.read().await?;
                let fleet = Arc::new(Fleet::load(console, &mut db, app).await?);
                Ok(Arc::clone(&cached.insert((Instant::now(), fleet)).1))
            }
        }
    }

    /// Lets go of those that nobody is watching.
    pub fn tidy(&self) {
        let is_used = |(at, _): &(Instant, _)| at.elapsed() < Duration::from_secs(60);
        (self.slots()).retain(|_, slot| {
            slot.try_lock()
                .map_or(true, |it| it.as_ref().is_some_and(is_used))
        });
    }

    fn slots(&self) -> std::sync::MutexGuard<'_, HashMap<String, Arc<Slot>>> {
        self.0.lock().expect("nothing panics under it")
    }
}
