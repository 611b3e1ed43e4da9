//! A limit's appointments with the timer, which is why its timeouts need no runtime.
//!
//! No request sets a timer. The limit asks to be visited at the earliest moment at which one could
//! time out, and asks for nothing while it is idle. The timer leaves wakers to a maintenance thread of
//! this limit alone, which ends when it has had nothing to do for a moment.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use super::ledger::Effects;
use super::shared::{Guarded, Shared, Timing};
use crate::stats::Stamp;
use crate::sync::{Nanos, now};
use crate::timer::{Client, SHORTEST_RETRY};

const KEEP_ALIVE: Option<Duration> = match cfg!(livepool_loom) {
    true => Some(Duration::ZERO),
    false => Some(Duration::from_millis(100)),
};
/// A search for overruns waits this long for each request that the last one looked at, so that a
/// great many holders cannot keep the timer busy.
const REST_PER_REQUEST: Nanos = 1_000;

impl Shared {
    /// Brings the appointment forward if a request that counts from `now` needs that.
    pub(super) fn watch(&self, guarded: &mut Guarded, now: Stamp) {
        if let Some(timeout) = guarded.ledger.run_timeout {
            let due = now.latest().saturating_add(timeout);
            let next = guarded.timing.next_overrun.get_or_insert(due);
            *next = due.min(*next);
        }
        if let Some(sizing) = &mut guarded.sizing {
            sizing.cadence.wake(now.time());
        }
        self.book(guarded, 0);
    }

    /// Does whatever is due by now.
    pub(super) fn sweep(&self, guarded: &mut Guarded) -> Effects {
        let (mut effects, now) = (Effects::default(), now());
        let Guarded {
            ledger,
            timing,
            sizing,
            settings,
        } = guarded;
        if let Some(sizing) = sizing {
            ledger.limit = sizing.step_if_due(ledger, settings, now);
        }
        ledger.grant(Stamp::at(now), &mut effects);
        if timing.next_overrun.is_some_and(|it| it <= now) {
            let rest = (ledger.permits + ledger.queued()) as Nanos * REST_PER_REQUEST;
            let next = ledger.find_overruns(now, settings.stop_on_run_timeout, &mut effects);
            timing.next_overrun = next.map(|it| it.max(now + rest));
        }
        self.publish(ledger);
        self.book(guarded, now + SHORTEST_RETRY);
        effects
    }

    /// Asks the timer for the next moment at which something is due, but not before `earliest`.
    #[inline]
    fn book(&self, guarded: &mut Guarded, earliest: Nanos) {
        let timing = &mut guarded.timing;
        let times = [
            guarded.ledger.next_expiry(),
            timing.next_overrun,
            guarded.sizing.as_ref().and_then(|it| it.cadence.next),
        ];
        if let Some(time) = times.into_iter().flatten().min() {
            self.book_at(timing, time.max(earliest));
        }
    }

    fn book_at(&self, timing: &mut Timing, time: Nanos) {
        // The timer's thread may have been refused, and each request asks for it again.
        if timing.appointment.is_none_or(|booked| time < booked) || !self.timer.is_running() {
            timing.appointment = Some(time);
            self.timer.request(Weak::clone(&self.this) as _, time);
        }
    }

    fn maintain(&self) {
        loop {
            let has_work = |it: &mut Guarded| !it.timing.undone.is_empty();
            let mut guarded = (self.changed).wait_until(self.guarded.lock(), KEEP_ALIVE, has_work);
            let undone = std::mem::take(&mut guarded.timing.undone);
            guarded.timing.has_thread = !undone.is_empty();
            drop(guarded);
            if undone.is_empty() {
                return;
            }
            undone.into_iter().for_each(|it| self.carry_out(it));
        }
    }
}

impl Client for Shared {
    fn on_time(self: Arc<Self>) {
        let mut guarded = self.guarded.lock();
        guarded.timing.appointment = None;
        let effects = self.sweep(&mut guarded);
        let timing = &mut guarded.timing;
        timing
            .undone
            .extend((!effects.is_empty()).then_some(effects));
        if timing.undone.is_empty() {
            return;
        } else if std::mem::replace(&mut timing.has_thread, true) {
            return self.changed.notify_all();
        }
        drop(guarded);

        let (thread, this) = (thread::Builder::new(), Arc::clone(&self));
        let thread = thread.name("livepool-maint".into());
        if let Err(_refused) = self.timer.spawn(thread, move || this.maintain()) {
            let timing = &mut self.guarded.lock().timing;
            timing.has_thread = false;
            self.book_at(timing, now() + 5 * SHORTEST_RETRY);
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // An appointment that is far off would keep the limit's memory until then.
        if self.guarded.lock().timing.appointment.is_some() {
            self.timer.cancel(&(Weak::clone(&self.this) as _));
        }
    }
}
