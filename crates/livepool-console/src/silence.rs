//! When an instance counts as silent. Time in which reports could not be stored is not held against it.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use crate::clock::{self, Millis};

pub struct Silence {
    period: Millis,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// When reports were last stored, before any outage that still counts.
    stored: Millis,
    is_failing: bool,
    /// After an outage, instances have until this time to be heard again.
    grace_until: Millis,
}

impl Silence {
    /// `stored` is when the database last took a report.
    pub fn new(report_every: Duration, stored: Millis) -> Self {
        Self {
            period: clock::millis(report_every),
            state: Mutex::new(State {
                stored,
                ..State::default()
            }),
        }
    }

    /// A replica that has had no report for this long stores an empty batch, to learn whether it can.
    pub fn time_to_probe(&self) -> Duration {
        clock::duration(2 * self.period)
    }

    fn patience(&self) -> Millis {
        3 * self.period + 2000
    }

    /// Notes whether an attempt to store reports succeeded.
    pub fn note(&self, is_stored: bool) {
        let (mut state, now) = (self.state(), clock::now());
        if std::mem::replace(&mut state.is_failing, !is_stored) {
            state.grace_until = now + self.patience();
        }
        if is_stored && now >= state.grace_until {
            state.stored = now;
        }
    }

    pub fn is_storage_failing(&self) -> bool {
        self.state().is_failing
    }

    /// An instance is silent if its latest report came before this time.
    pub fn silent_before(&self) -> Millis {
        let (state, now) = (self.state(), clock::now());
        let listened_until = match state.is_failing || now < state.grace_until {
            true => state.stored,
            // A write that hangs has not failed yet.
            false => now.min(state.stored + clock::millis(self.time_to_probe()) + 1000),
        };
        listened_until - self.patience()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under the lock")
    }
}
