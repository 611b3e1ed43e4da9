//! Reports, from their arrival until they are stored together a moment later.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use crate::error::{Error, Result};
use crate::store::Store;
use crate::store::instances::{self, Instance};

/// With more than this waiting, the database is not keeping up, and a report is refused.
const MOST_BYTES: usize = 64 << 20;
/// What each entry is taken to need besides its report.
const ENTRY_BYTES: usize = 500;

#[derive(Default)]
pub struct Inbox(Mutex<Batch>);

#[derive(Default)]
struct Batch {
    /// The keys are an application and an instance. Every replica writes in their order, so that
    /// two cannot deadlock.
    reports: BTreeMap<(String, String), Option<(Instance, String)>>,
    bytes: usize,
}

impl Inbox {
    /// `report` is the instance's row and the report's text, or `None` if the instance has left.
    pub fn put(&self, app: &str, name: &str, report: Option<(Instance, String)>) -> Result {
        let mut batch = self.batch();
        if batch.bytes > MOST_BYTES {
            let cause = "the console's database is not keeping up with the reports";
            return Err(Error::Overloaded(cause.into()));
        }
        batch.bytes += report.as_ref().map_or(0, |(_, text)| text.len()) + ENTRY_BYTES;
        batch.reports.insert((app.into(), name.into()), report);
        Ok(())
    }

    /// If the write fails the reports are lost, and the next ones take their place.
    pub async fn flush(&self, store: &Store) -> Result {
        let reports = std::mem::take(&mut *self.batch()).reports;
        if reports.is_empty() {
            return Ok(());
        }
        let mut db = store.write_unlocked().await?;
        for ((app, name), report) in reports {
            match report {
                Some((instance, text)) => instances::save(&mut db, &app, &instance, &text).await?,
                None => instances::delete(&mut db, &app, &name).await?,
            }
        }
        db.commit().await
    }

    fn batch(&self) -> MutexGuard<'_, Batch> {
        self.0.lock().expect("nothing panics under the lock")
    }
}
