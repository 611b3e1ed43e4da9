//! A trial of two sizes, in turns, so that a drift in speed hits both alike.
//!
//! It measures *elasticity*: the relative gain in good throughput for each relative gain in threads.
//! That is 1 while threads only wait, 0 at a bottleneck, and negative where they crowd each other.

use super::Why;
use super::window::Window;

/// Threads are worth having above this elasticity.
pub(super) const WORTH: f64 = 0.18;
const MOST_ROUNDS: f64 = 4.0;
/// The share by which a machine's speed may wander from one turn to the next.
const DRIFT: f64 = 0.02;

#[derive(Default)]
pub(super) struct Trial {
    pub(super) sizes: (usize, usize),
    /// What the pool did at each size, once the tasks from the other had ended.
    pub(super) few: Window,
    pub(super) many: Window,
    /// All that it has done in this turn at the larger size.
    rising: Window,
    pub(super) rounds: f64,
}

pub(super) struct Finding {
    /// The ratio of the two good throughputs.
    pub(super) gain: f64,
    pub(super) elasticity: f64,
    /// By how many standard errors the elasticity is above `WORTH`.
    pub(super) lead: f64,
    pub(super) is_clear: bool,
    /// True if the added threads did far more than their share, as when their tasks fail at once.
    pub(super) is_too_good: bool,
}

impl Trial {
    pub(super) fn of(sizes: (usize, usize)) -> Self {
        Self {
            sizes,
            ..Self::default()
        }
    }

    /// Returns the logarithm of the ratio of the sizes.
    pub(super) fn gap(&self) -> f64 {
        (self.sizes.1 as f64 / self.sizes.0 as f64).ln()
    }

    pub(super) fn is_over(&self) -> bool {
        self.rounds >= MOST_ROUNDS
    }

    pub(super) fn add(&mut self, lap: Window, is_high: bool, is_settled: bool) {
        self.rising = if is_high {
            self.rising + lap
        } else {
            Window::default()
        };
        match (is_settled, is_high) {
            (true, true) => self.many = self.many + lap,
            (true, false) => self.few = self.few + lap,
            (false, _) => {}
        }
    }

    /// Says why, if the larger size makes tasks fail. That cannot wait for the end of the turn.
    pub(super) fn harm(&self, variance: f64, is_nested: bool) -> Option<Why> {
        let (few, many, sizes) = (&self.few, &self.rising, self.sizes);
        // More failures are harm when they outweigh all that the added threads could do.
        let least = self.gap().max(0.15) * (1.0 - few.failing());
        if many.fails_more_than(few, 3.5) && many.failing() - few.failing() > least {
            return Some(Why::Failing {
                sizes,
                shares: (few.failing(), many.failing()),
            });
        } else if is_nested || !few.is_complete() || many.completed == 0.0 {
            return None;
        }
        let share = many.run_time().max(many.busy_time / many.completed) / few.run_time();
        // The added threads end their short tasks before any of their long ones.
        let added = (1.0 - few.busy() / many.busy()).max(0.0);
        let bias = 2.0 * added * variance * few.run_time() / many.seconds;
        let error = (variance * (1.0 / many.completed + 1.0 / few.completed)).sqrt();
        let is_too_soon = -share.ln() > f64::max(0.35, 3.0 * error) + bias.ln_1p();
        (is_too_soon && many.busy() > 0.9 * few.busy()).then_some(Why::Quicker { sizes, share })
    }

    /// Ends a round, in which each size has had one turn. There is no finding until tasks have succeeded,
    /// or while the smaller size holds none back.
    pub(super) fn end_round(&mut self, variance: f64) -> Option<Finding> {
        let (few, many) = (self.few, self.many);
        self.rounds += 1.0;
        if few.completed == 0.0
            || many.completed == 0.0
            || self.gap() == 0.0
            || few.is_calm()
            || few.is_outage() && many.is_outage()
        {
            return None;
        }
        let gain = many.throughput() / few.throughput();
        // Threads that found no task are not held against the larger size.
        let elasticity = 1.0 + (gain / (many.busy() / few.busy())).ln() / self.gap();
        let noise = variance * (1.0 / few.completed + 1.0 / many.completed)
            + 2.0 * DRIFT.powi(2) / self.rounds;
        let error = noise.sqrt() / self.gap();
        let lead = (elasticity - WORTH) / error;
        let is_too_good = elasticity > f64::max(1.5, 1.0 + 4.0 * error) && many.busy() > few.busy();
        let is_clear = lead > 2.0
            || lead < -1.5 && elasticity + 2.0 * error < 0.8
            || self.is_over() && lead.abs() > 0.5;
        Some(Finding {
            gain,
            elasticity,
            lead,
            is_clear,
            is_too_good,
        })
    }
}
