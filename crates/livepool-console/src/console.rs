//! The state of one replica. Whatever it keeps in memory is a cache, or a report that is not yet stored.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use crate::delivery::{Deliveries, Delivery};
use crate::error::Result;
use crate::fleet::{self, FleetCache};
use crate::inbox::Inbox;
use crate::store::Store;
use crate::store::instances::Instance;

pub struct Console {
    pub store: Store,
    /// The hash of the administrator's token from the environment.
    pub root_token: Option<String>,
    /// Limits how many passwords are hashed at once, since each takes 19 MiB.
    pub hashing: Semaphore,
    pub deliveries: Deliveries,
    pub inbox: Inbox,
    pub fleets: FleetCache,
    pub retention: Duration,
    pub report_every: Duration,
}

impl Console {
    pub async fn delivery(&self, app: &str) -> Result<Arc<Delivery>> {
        self.deliveries.current(&self.store, app).await
    }

    pub fn is_silent(&self, instance: &Instance) -> bool {
        instance.seen < fleet::silent_before(self.report_every)
    }
}
