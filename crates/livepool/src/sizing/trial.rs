//! A trial of one size against another, in turns, so that a drift in speed hits both alike.
//!
//! It measures *elasticity*: the relative gain in throughput for each relative gain in threads. That
//! is 1 while threads only wait, 0 at a bottleneck, and negative where they crowd each other.

use super::window::Window;

const MOST_WINDOWS: usize = 8;
const LONGEST: f64 = 5.0;
/// A run time that falls to this share with more threads means that tasks are failing fast.
const COLLAPSE: f64 = 0.5;

pub(super) struct Trial {
    pub(super) base: usize,
    pub(super) probe: usize,
    pub(super) began: f64,
    windows: Vec<Window>,
}

/// The result of a trial so far: the larger size compared with the smaller.
pub(super) struct Finding {
    pub(super) elasticity: f64,
    error: f64,
    /// The ratio of throughputs.
    pub(super) gain: f64,
    /// The ratio of run times.
    pub(super) slowdown: f64,
    /// The share of busy time spent waiting for a CPU, at the larger size.
    pub(super) cpu_wait: f64,
    pub(super) run_time: f64,
}

impl Trial {
    pub(super) fn new(base: Window, probe: usize, began: f64) -> Self {
        Self {
            base: base.limit,
            probe,
            began,
            windows: vec![base],
        }
    }

    pub(super) fn is_growth(&self) -> bool {
        self.probe > self.base
    }

    /// `noise` is how much the run time differs from one window to the next.
    pub(super) fn add(&mut self, window: Window, noise: f64) -> Finding {
        self.windows.push(window);
        let (small, large) = (self.base.min(self.probe), self.base.max(self.probe));
        let at = |limit| self.windows.iter().filter(move |it| it.limit == limit);
        let mean = |limit, value: &dyn Fn(&Window) -> f64| {
            at(limit).map(value).sum::<f64>() / at(limit).count() as f64
        };
        let rise = |value: fn(&Window) -> f64| {
            mean(large, &|it| value(it).ln()) - mean(small, &|it| value(it).ln())
        };
        let variance = |limit| {
            mean(limit, &|it| it.sampling_error().max(noise).powi(2)) / at(limit).count() as f64
        };
        // A bursty load may use few of the threads that it is given.
        let growth = rise(|it| it.busy).max(0.5 * (large as f64 / small as f64).ln());
        Finding {
            elasticity: 1.0 - rise(Window::cost) / growth,
            error: (variance(small) + variance(large)).sqrt() / growth,
            gain: rise(Window::throughput).exp(),
            slowdown: rise(|it| it.run_time).exp(),
            cpu_wait: mean(large, &|it| it.cpu_wait),
            run_time: mean(large, &|it| it.run_time),
        }
    }

    pub(super) fn is_over(&self, now: f64) -> bool {
        self.windows.len() >= MOST_WINDOWS || now - self.began >= LONGEST
    }
}

impl Finding {
    pub(super) fn is_clear_of(&self, threshold: f64, errors: f64) -> bool {
        (self.elasticity - threshold).abs() > errors * self.error
    }

    /// Whether throughput fell more steeply than contention explains, so the tasks must have changed.
    pub(super) fn is_confounded(&self) -> bool {
        self.elasticity < -3.0
    }

    pub(super) fn has_collapsed(&self) -> bool {
        self.slowdown < COLLAPSE
    }
}
