//! What a pool did over a stretch of time, and how sure that is.

use std::ops::{Add, Mul};

use super::Reading;

/// Run times are assumed to vary by at least this share of their mean.
const LEAST_VARIATION: f64 = 0.3;
/// Fewer failures than this prove nothing.
const FEWEST_FAILURES: f64 = 5.0;
/// A share of failures is taken to have risen only if it has by this much.
const LEAST_RISE: f64 = 0.02;

/// Returns the variance of run times, relative to their mean squared. The mean age of running tasks
/// gives it away, because long tasks are caught running more often than short ones.
pub(super) fn variance(run_time: f64, age: f64) -> f64 {
    (2.0 * age / run_time - 1.0).max(LEAST_VARIATION.powi(2))
}

/// The sums over some laps. A lap is the time from one reading to the next.
#[derive(Clone, Copy, Default, Debug)]
pub(super) struct Window {
    pub(super) seconds: f64,
    pub(super) started: f64,
    pub(super) completed: f64,
    pub(super) failed: f64,
    run_time: f64,
    pub(super) busy_time: f64,
    /// The mean age of the running tasks, weighted by busy time.
    aging: f64,
    /// The seconds for which tasks wanted a thread.
    pressed: f64,
}

impl Add for Window {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self {
            seconds: self.seconds + more.seconds,
            started: self.started + more.started,
            completed: self.completed + more.completed,
            failed: self.failed + more.failed,
            run_time: self.run_time + more.run_time,
            busy_time: self.busy_time + more.busy_time,
            aging: self.aging + more.aging,
            pressed: self.pressed + more.pressed,
        }
    }
}

impl Mul<f64> for Window {
    type Output = Self;

    fn mul(self, weight: f64) -> Self {
        Self {
            seconds: self.seconds * weight,
            started: self.started * weight,
            completed: self.completed * weight,
            failed: self.failed * weight,
            run_time: self.run_time * weight,
            busy_time: self.busy_time * weight,
            aging: self.aging * weight,
            pressed: self.pressed * weight,
        }
    }
}

impl Window {
    /// `ages` are those of the tasks that are running now, from the youngest.
    pub(super) fn lap(before: &Reading, now: &Reading, ages: &[f64], is_pressed: bool) -> Self {
        let seconds = (now.time - before.time).max(1e-6);
        let busy_time = (now.busy_time - before.busy_time).max(0.0);
        let completed = now.completed.saturating_sub(before.completed) as f64;
        // A few tasks that are stuck must not pass for a wide spread of run times.
        let oldest = 10.0 * ages.get(ages.len() / 2).unwrap_or(&0.0);
        let age = ages.iter().map(|it| it.min(oldest)).sum::<f64>() / ages.len().max(1) as f64;
        Self {
            seconds,
            started: (completed + now.running as f64 - before.running as f64).max(0.0),
            completed,
            failed: now.failed.saturating_sub(before.failed) as f64,
            run_time: now.run_time - before.run_time,
            busy_time,
            aging: age * busy_time,
            pressed: if is_pressed { seconds } else { 0.0 },
        }
    }

    /// Returns the window in which `busy` threads would get through these tasks, with no failure.
    pub(super) fn of(tasks: f64, run_time: f64, busy: f64) -> Self {
        let busy_time = tasks * run_time;
        Self {
            seconds: busy_time / busy,
            completed: tasks,
            run_time: busy_time,
            busy_time,
            ..Self::default()
        }
    }

    /// Returns the mean run time of the tasks that ended, or next to nothing if none did.
    pub(super) fn run_time(&self) -> f64 {
        match self.completed > 0.0 {
            true => (self.run_time / self.completed).max(1e-9),
            false => 1e-9,
        }
    }

    pub(super) fn age(&self) -> f64 {
        self.aging / self.busy_time.max(1e-9)
    }

    pub(super) fn variance(&self) -> f64 {
        variance(self.run_time(), self.age())
    }

    /// Returns about how long it takes for the running tasks to be replaced by others.
    pub(super) fn turnover(&self) -> f64 {
        self.run_time().max(2.0 * self.age())
    }

    /// Returns the mean number of threads with a task.
    pub(super) fn busy(&self) -> f64 {
        (self.busy_time / self.seconds).max(1e-9)
    }

    /// Failures often end first, so while a pool grows the tasks that have ended are no fair sample.
    pub(super) fn tasks(&self) -> f64 {
        self.started.max(self.completed)
    }

    /// Returns the share of the tasks that failed.
    pub(super) fn failing(&self) -> f64 {
        (self.failed / self.tasks().max(1e-9)).min(1.0)
    }

    pub(super) fn is_outage(&self) -> bool {
        self.failing() > 0.97
    }

    /// Returns the tasks that ended each second.
    pub(super) fn rate(&self) -> f64 {
        self.completed / self.seconds
    }

    /// Returns the tasks a second that succeed. It uses Little's law, which unlike a count does not
    /// depend on where the window cuts tasks off.
    pub(super) fn throughput(&self) -> f64 {
        self.busy() / self.run_time() * (1.0 - self.failing()).max(1e-3)
    }

    /// Returns the relative standard error of the run time.
    pub(super) fn error(&self) -> f64 {
        (self.variance() / self.completed).sqrt()
    }

    /// Whether it is long enough to judge by.
    pub(super) fn is_complete(&self) -> bool {
        let turnovers = if self.error() <= 0.1 { 1.0 } else { 3.0 };
        self.completed > 0.0 && self.seconds >= turnovers * self.turnover()
    }

    pub(super) fn is_saturated(&self) -> bool {
        self.pressed > 0.7 * self.seconds
    }

    pub(super) fn is_calm(&self) -> bool {
        self.pressed < 0.2 * self.seconds
    }

    /// Whether the two show the same size and the same run time.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let gap = |value: fn(&Self) -> f64| (value(self) / value(other)).ln().abs();
        gap(Self::busy) < 0.1 && gap(Self::run_time) < 0.1 + 1.5 * self.error()
    }

    /// Whether the run time is clearly more than `factor` times that of `other`.
    pub(super) fn is_slower_than(&self, other: &Self, factor: f64) -> bool {
        let ratio = self.run_time() / other.run_time();
        ratio.ln() > f64::max(factor.ln(), 2.5 * self.error().hypot(other.error()))
    }

    /// Whether clearly fewer tasks ended each second than in `other`.
    pub(super) fn ends_fewer_than(&self, other: &Self) -> bool {
        let error = (1.0 / self.completed + 1.0 / other.completed).sqrt();
        (other.rate() / self.rate()).ln() > 0.2 + 3.0 * error
    }

    /// Whether more of the tasks failed than of `other`'s, by so many standard errors.
    pub(super) fn fails_more_than(&self, other: &Self, errors: f64) -> bool {
        let (own, others, both) = (self.failing(), other.failing(), (*self + *other).failing());
        // This is a G-test, since the normal approximation raises false alarms on a few tasks.
        let surprise = |share: f64, expected: f64| {
            if share > 0.0 {
                share * (share / expected).ln()
            } else {
                0.0
            }
        };
        let deviance = |it: &Self| {
            it.tasks() * (surprise(it.failing(), both) + surprise(1.0 - it.failing(), 1.0 - both))
        };
        self.failed >= FEWEST_FAILURES
            && own - others > LEAST_RISE.max(0.5 * others * (1.0 - own))
            && 2.0 * (deviance(self) + deviance(other)) > errors.powi(2)
    }
}
