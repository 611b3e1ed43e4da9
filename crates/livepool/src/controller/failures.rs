//! The failures that have nothing to do with the size, against which others are judged.

use super::window::Window;

/// The usual share is taken from the first tasks, up to this many. After that only a check raises it.
const TASKS: f64 = 200.0;
/// A rise by this share of the tasks needs no statistics, once so many have failed.
const GROSS: f64 = 0.25;
const FEWEST_GROSS: f64 = 8.0;

#[derive(Default)]
pub(super) struct UsualFailures(Window);

impl UsualFailures {
    pub(super) fn are_grossly_exceeded_by(&self, window: &Window) -> bool {
        window.failing() >= self.0.failing() + GROSS
    }

    /// Every reading asks this, so it takes strong evidence.
    pub(super) fn call_for_a_check(&self, window: &Window) -> bool {
        let is_gross = self.are_grossly_exceeded_by(window) && window.failed >= FEWEST_GROSS;
        is_gross && self.0.tasks() < TASKS || window.fails_more_than(&self.0, 4.0)
    }

    pub(super) fn are_exceeded_by(&self, window: &Window) -> bool {
        self.0.tasks() == 0.0 && window.failed >= 5.0 || window.fails_more_than(&self.0, 3.0)
    }

    pub(super) fn accept(&mut self, window: Window) {
        self.0 = window;
    }

    /// Takes a window that called for no check. Returns whether it shows the end of an outage.
    pub(super) fn learn(&mut self, window: Window) -> bool {
        if self.0.fails_more_than(&window, 4.0) {
            return std::mem::replace(&mut self.0, window).is_outage();
        } else if self.0.tasks() < TASKS {
            self.0 = self.0 + window;
        }
        false
    }
}
