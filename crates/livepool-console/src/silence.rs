//! When an instance counts as silent. Time in which reports could not be stored is not held against it.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use crate::clock::{self, Millis};

pub struct Silence {
    /// Three reports and two seconds.
    patience: Millis,
    state: Mutex<State>,
}

struct State {
    /// When reports were last stored, before any outage that still counts.
    stored: Millis,
    is_failing: bool,
    /// After an outage, instances have until this time to be heard again.
    grace_until: Millis,
}

impl Silence {
    pub fn new(report_every: Duration) -> Self {
        Self {
            patience: 3 * clock::millis(report_every) + 2000,
            state: Mutex::new(State {
                stored: clock::now(),
                is_failing: false,
                grace_until: 0,
            }),
        }
    }

    /// Notes whether an attempt to store reports succeeded.
    pub fn note(&self, is_stored: bool) {
        let (mut state, now) = (self.state(), clock::now());
        if std::mem::replace(&mut state.is_failing, !is_stored) {
            state.grace_until = now + self.patience;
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
        let is_excused = state.is_failing || now < state.grace_until;
        (if is_excused { state.stored } else { now }) - self.patience
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under the lock")
    }
}
