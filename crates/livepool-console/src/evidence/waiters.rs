//! The submitters that waited for room in one pool, over a group's reports.
//!
//! A task's wait is reported only once it has ended, and an earlier release leaves the wait for room
//! out of it. Every release says how many submitters are waiting at the moment of a report.

use serde::{Deserialize, Serialize};

use crate::clock;

/// A wait is lasting once this many reports have seen it. Fewer may all have met one burst.
const TO_BE_LASTING: u64 = 3;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Waiters {
    reports: u64,
    reports_with_any: u64,
    /// The sum of the reports' counts.
    total: f64,
    /// How long the submitters waited in all, if each report's count held for its whole interval.
    seconds: f64,
}

impl Waiters {
    pub(super) fn add(&mut self, waiting: u64, seconds: f64) {
        let waiting = waiting as f64;
        self.reports += 1;
        self.reports_with_any += u64::from(waiting > 0.0);
        self.total += waiting;
        // The limit keeps the sum finite, since evidence is stored as JSON.
        self.seconds += waiting * seconds.clamp(0.0, clock::DAY.as_secs_f64());
    }

    /// How many submitters waited on one instance, on average.
    pub(super) fn mean(&self) -> f64 {
        self.total / self.reports.max(1) as f64
    }

    /// The mean wait for room of that many tasks, in seconds, by Little's law.
    pub(super) fn mean_wait(&self, tasks: f64) -> f64 {
        self.seconds / tasks.max(1.0)
    }

    /// Whether most reports found waiters, which one brief wait cannot bring about.
    pub(super) fn is_lasting(&self) -> bool {
        self.reports_with_any >= TO_BE_LASTING && 2 * self.reports_with_any > self.reports
    }
}
