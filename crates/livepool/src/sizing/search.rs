//! Which limit to try next, and when.

use super::trial::Trial;
use super::window::Window;

pub(super) const STEPS: (f64, f64) = (1.2, 2.0);
/// The least and the most seconds to rest after a trial that finds nothing better.
const RESTS: (f64, f64) = (0.6, 8.0);

/// The search for a better limit, while tasks are waiting.
pub(super) struct Search {
    pub(super) trial: Option<Trial>,
    pub(super) is_upward: bool,
    pub(super) step: f64,
    /// True once tasks have been turned away, which shows that arrivals do not wait for the pool.
    pub(super) is_open: bool,
    rest: f64,
    pub(super) rest_until: f64,
    /// The run time when the rest began. A different run time means that the load has changed.
    rested_at: Option<f64>,
    /// The relative error of one window.
    pub(super) noise: f64,
    /// The run time when threads do not contend.
    baseline: f64,
}

impl Search {
    pub(super) fn new() -> Self {
        Self {
            trial: None,
            is_upward: true,
            step: STEPS.1,
            is_open: false,
            rest: RESTS.0,
            rest_until: 0.0,
            rested_at: None,
            noise: 0.03,
            baseline: f64::INFINITY,
        }
    }

    pub(super) fn least_step(&self) -> f64 {
        (1.0 + 4.0 * self.noise).clamp(STEPS.0, 1.5)
    }

    /// Returns the extra elasticity that threads must show when they take CPU time or a share of a
    /// downstream from others. Without it, every pool would gain by taking more, and all would.
    pub(super) fn penalty(&self, cpu_wait: f64, run_time: f64) -> f64 {
        let for_cpu = (3.0 * (cpu_wait - 0.24)).clamp(0.0, 0.7);
        let for_crowding = (0.5 * (run_time / self.baseline / 2.3).log2()).clamp(0.0, 0.5);
        for_cpu.max(for_crowding)
    }

    pub(super) fn learn(&mut self, window: &Window, before: Option<&Window>) {
        self.is_open |= window.has_lost;
        if let Some(before) = before.filter(|it| it.limit == window.limit) {
            let change = (window.run_time / before.run_time).ln();
            // The variance is capped, so that one outlier does not raise the noise for long.
            let variance = (change.powi(2) / 2.0).min(9.0 * self.noise.powi(2));
            self.noise = (0.9 * self.noise.powi(2) + 0.1 * variance).sqrt().max(0.01);
            let shift = (window.run_time / *self.rested_at.get_or_insert(window.run_time))
                .ln()
                .abs();
            if self.rest_until > 0.0 && shift > f64::max(0.25, 4.0 * self.noise) {
                (self.rest, self.rest_until, self.is_upward) = (RESTS.0, 0.0, true);
            }
        }
        if let Some(before) = before.filter(|it| window.has_slower_tasks_than(it)) {
            self.baseline *= window.run_time / before.run_time;
            (self.step, self.is_upward) = (STEPS.1, true);
        }
        let cautious = window.run_time * (1.0 + 2.0 * window.sampling_error().max(self.noise));
        self.baseline = self.baseline.min(cautious);
    }

    pub(super) fn restart(&mut self) {
        *self = Self {
            noise: self.noise,
            baseline: self.baseline,
            ..Self::new()
        };
    }

    /// Resets the search when no task waits, so that the next saturation starts a new one.
    pub(super) fn relax(&mut self, window: &Window) {
        self.restart();
        self.baseline = window.run_time;
    }

    pub(super) fn conclude(&mut self, trial: &Trial, limit: usize, is_marginal: bool, now: f64) {
        let step = trial.probe.max(trial.base) as f64 / trial.probe.min(trial.base) as f64;
        self.is_upward = trial.is_growth();
        if limit == trial.probe {
            self.step = (step * step).min(STEPS.1);
            if is_marginal {
                // The limit is near the best size, so the search rests rather than wander.
                self.step = STEPS.0;
                self.rest_from(now, now - trial.began);
            } else {
                self.rest = RESTS.0;
            }
        } else if limit != trial.base {
            self.step = STEPS.0;
        } else if step > 1.15 * self.least_step() && trial.probe.abs_diff(trial.base) > 1 {
            self.step = step.sqrt();
        } else {
            (self.step, self.is_upward) = (STEPS.0, !self.is_upward);
            self.rest_from(now, now - trial.began);
            self.rest = (2.5 * self.rest).min(RESTS.1);
        }
    }

    pub(super) fn rest_from(&mut self, now: f64, trial_took: f64) {
        // The clock's low digits keep pools that started together out of step.
        let jitter = 0.75 + 0.5 * (now * 997.0).fract();
        self.rest_until = now + (self.rest * jitter).max(trial_took);
        self.rested_at = None;
    }
}
