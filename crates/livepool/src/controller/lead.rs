//! The reasons for a check.

use super::window::Window;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Suspicion {
    /// Tasks have come to take this many times as long.
    Crowding(f64),
    /// This share of the tasks fails.
    Failures(f64),
    /// Tasks have come to take only this share of their time.
    EndingTooSoon(f64),
    /// Nothing has shown that so many threads help.
    Excess,
}

/// A reason to check a smaller size.
#[derive(Clone, Copy)]
pub(super) struct Lead {
    pub(super) suspicion: Suspicion,
    pub(super) size: f64,
    /// The run time that tasks are known to have on few threads, or zero.
    pub(super) quickest: f64,
}

impl Lead {
    pub(super) fn new(suspicion: Suspicion, size: f64) -> Self {
        Self {
            suspicion,
            size,
            quickest: 0.0,
        }
    }

    /// Returns the lead for tasks that fail as in `window`, with `busy` threads in use.
    pub(super) fn of_failures(window: &Window, busy: f64) -> Self {
        let is_hopeless = window.failing() > 0.9 && window.completed > 2.0 * window.busy();
        Self::new(
            Suspicion::Failures(window.failing()),
            busy * if is_hopeless { 0.5 } else { 0.8 },
        )
    }
}
