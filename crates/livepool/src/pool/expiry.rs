//! Ending temporary overrides.

use std::sync::Arc;

use super::update::Cause;
use super::{Pool, Shared};
use crate::events;
use crate::settings::Expiry;
use crate::sync::now;

impl Pool {
    /// The alarm belongs to the pool, so it rings even if the pool has left its registry.
    pub(crate) fn expire_overrides_at(&self, expiry: Expiry) {
        let pool = Arc::downgrade(&self.shared);
        let ring = move || {
            pool.upgrade()
                .iter()
                .for_each(|it| it.maintain(Shared::expire_overrides))
        };
        // No periodic job has the address 0.
        self.shared.set_alarm((expiry.at, 0), Box::new(ring));
    }
}

impl Shared {
    fn expire_overrides(self: &Arc<Self>) {
        let mut outcome = Ok(());
        let revision = self.revise(|layers, _| {
            outcome = layers.expire(now());
            Ok::<_, crate::settings::InvalidSettings>(())
        });
        if let Ok(revision) = revision {
            revision.commit_and_tell(Cause::Expiry).finish();
        }
        if let Err(invalid) = outcome {
            events::override_kept(&self.name, &invalid);
        }
    }
}
