//! Ending temporary overrides. A pool has one alarm for them all, which sets the next as it rings.
//!
//! The alarm's time is chosen with the layers, under their lock, but the alarm is set after that is
//! released. If two threads then cross, an alarm may ring early or twice, which is harmless. None is
//! lost: whoever clears one then sets an earlier one, and each ring sets the one that is due next.

use std::sync::Arc;

use super::update::Cause;
use super::{Pool, Shared};
use crate::events;
use crate::settings::Layers;
use crate::sync::{Nanos, now};

/// A move of the alarm, to be made once the layers are committed.
#[derive(Default)]
#[must_use]
pub(crate) struct Booking {
    from: Option<Nanos>,
    to: Option<Nanos>,
}

impl Layers {
    /// Brings the alarm forward to the first expiry, if that is sooner.
    pub(crate) fn advance_alarm(&mut self) -> Booking {
        let from = self.alarm;
        self.alarm = from.into_iter().chain(self.overrides.first_expiry()).min();
        Booking {
            from,
            to: self.alarm,
        }
    }
}

impl Pool {
    /// The alarm belongs to the pool, so it rings even if the pool has left its registry.
    pub(crate) fn book_expiry(&self, booking: Booking) {
        self.shared.book_expiry(booking);
    }
}

impl Shared {
    fn book_expiry(self: &Arc<Self>, Booking { from, to }: Booking) {
        // No periodic job has the address 0.
        let id = |time| (time, 0);
        if let Some(time) = from.filter(|_| from != to) {
            self.clear_alarm(id(time));
        }
        if let Some(time) = to {
            let pool = Arc::downgrade(self);
            let ring = move || {
                pool.upgrade()
                    .iter()
                    .for_each(|it| it.maintain(Shared::expire_overrides))
            };
            self.set_alarm(id(time), Box::new(ring));
        }
    }

    fn expire_overrides(self: &Arc<Self>) {
        let (mut outcome, mut booking) = (Ok(()), Booking::default());
        let revision = self.revise(|layers, _| {
            let now = now();
            outcome = layers.expire(now);
            layers.alarm.take_if(|time| *time <= now);
            booking = layers.advance_alarm();
            Ok::<_, crate::settings::InvalidSettings>(())
        });
        let committed = revision.map(|it| it.commit_and_tell(Cause::Expiry));
        self.book_expiry(booking);
        if let Ok(committed) = committed {
            committed.finish();
        }
        if let Err(invalid) = outcome {
            events::override_kept(&self.name, &invalid);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::registry::amend::{Edit, Order};
    use crate::settings::Setting;
    use crate::{Pool, Registry};

    #[test]
    fn a_pool_has_one_alarm_however_many_overrides_it_has_had() {
        let registry = Registry::new();
        let pool = registry.pool(Pool::builder("a").core_size(1)).unwrap();
        for round in 0..100 {
            // The first half each end sooner than the last, and the second half later.
            let lasting = Duration::from_secs(3600 + 60 * u64::abs_diff(round, 50));
            let values = vec![("max_size", Some(Setting::MaxSize(999)))];
            let order = Order {
                edit: Edit::Set(values, Some(lasting)),
                version: None,
                is_dry_run: false,
                client: String::new(),
            };
            assert!(registry.amend("a", order).is_ok());
            if round % 3 == 0 {
                pool.update(|it| it.max_size = 2).unwrap();
            }
            assert_eq!(pool.shared.lock().agenda.alarms.len(), 1);
        }
    }
}
