//! The state of one replica. Whatever it keeps in memory is a cache, or a report that is not yet answered.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use tokio::sync::{Semaphore, watch};

use crate::catalogue::Catalogue;
use crate::delivery::Delivery;
use crate::directory::Directory;
use crate::error::Result;
use crate::fleet::{Fleet, Fleets};
use crate::inbox::Inbox;
use crate::metrics::Metrics;
use crate::silence::Silence;
use crate::store::{Db, Store};

pub struct Console {
    pub store: Store,
    /// The hash of the administrator's token from the environment.
    pub root_token: Option<String>,
    /// Limits how many passwords are hashed at once, since each takes 19 MiB.
    pub hashing: Semaphore,
    /// Limits how many polls go on at once after a change, so that a page need not wait behind them all.
    pub waking: Semaphore,
    pub directory: Directory,
    pub catalogue: Catalogue,
    pub inbox: Inbox,
    pub fleets: Fleets,
    pub silence: Silence,
    pub metrics: Metrics,
    /// The latest round that this replica did.
    pub own_round: AtomicI64,
    pub is_draining: watch::Sender<bool>,
    pub retention: Duration,
    pub report_every: Duration,
    pub max_instances: usize,
}

impl Console {
    /// The caller must not hold a connection.
    pub async fn delivery(&self, app: &str) -> Result<Arc<Delivery>> {
        self.catalogue
            .fresh()
            .await?
            .delivery(&self.store, app)
            .await
    }

    /// The application's instances, with every report that any replica has answered.
    pub async fn fleet(&self, db: &mut Db, app: &str) -> Result<Fleet> {
        self.fleets.catch_up(db).await?;
        Ok(self.fleet_as_known(app))
    }

    pub fn fleet_as_known(&self, app: &str) -> Fleet {
        self.fleets.of(app, self.silence.silent_before())
    }

    pub async fn drain_begun(&self) {
        let _ = self.is_draining.subscribe().wait_for(|it| *it).await;
    }
}
