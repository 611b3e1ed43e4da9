//! What happened in a run, and its figures.

use std::ops::Range;

/// How the size is chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sizing {
    Pool,
    /// An automatic limit, which starts at its maximum and knows nothing of CPUs.
    Limit,
    Fixed(usize),
    Peer(crate::peers::Peer),
}

/// A task that was started.
#[derive(Clone, Copy)]
pub struct Ended {
    pub submitted: f64,
    pub started: f64,
    pub ended: f64,
    /// Its length as a multiple of the load's, or zero if it failed.
    pub useful: f64,
}

#[derive(Clone, Default)]
pub struct Record {
    /// Those still waiting or running when the run ends are here too, as if they failed just then.
    pub tasks: Vec<Ended>,
    /// The time of each rejection.
    pub rejections: Vec<f64>,
    /// The time, and the threads of all pools together.
    pub sizes: Vec<(f64, usize)>,
}

/// The figures of one stretch of a run.
#[derive(Clone, Copy, Debug)]
pub struct Figures {
    /// The tasks a second that succeeded. Each counts by its length, or a pool could score by leaving
    /// the long ones unfinished.
    pub throughput: f64,
    /// The share of the tasks that ended which failed.
    pub failing: f64,
    pub rejected: usize,
    pub p99_wait: f64,
    /// The 99th percentile of the time from a submission to the task's end.
    pub p99_response: f64,
    pub threads: f64,
    pub most_threads: usize,
    /// The standard deviation of the threads, over their mean.
    pub swing: f64,
}

/// Returns the value below which this share of them lies, or zero if there are none.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    let Some(last) = values.len().checked_sub(1) else {
        return 0.0;
    };
    let rank = (last as f64 * share).round() as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

impl Record {
    pub fn during(&self, time: Range<f64>) -> Figures {
        let ended = || self.tasks.iter().filter(|it| time.contains(&it.ended));
        let submitted = || self.tasks.iter().filter(|it| time.contains(&it.submitted));
        let good = ended().filter(|it| it.useful > 0.0).count() as f64;
        let sizes = || {
            self.sizes
                .iter()
                .filter(|it| time.contains(&it.0))
                .map(|it| it.1)
        };
        let mean = |value: &dyn Fn(f64) -> f64| {
            sizes().map(|it| value(it as f64)).sum::<f64>() / sizes().count() as f64
        };
        let threads = mean(&|it| it);
        Figures {
            throughput: ended().map(|it| it.useful).sum::<f64>() / (time.end - time.start),
            failing: 1.0 - good / ended().count().max(1) as f64,
            rejected: self
                .rejections
                .iter()
                .filter(|it| time.contains(it))
                .count(),
            p99_wait: quantile(submitted().map(|it| it.started - it.submitted), 0.99),
            p99_response: quantile(submitted().map(|it| it.ended - it.submitted), 0.99),
            threads,
            most_threads: sizes().max().unwrap_or(0),
            swing: mean(&|it| (it - threads).powi(2)).sqrt() / threads,
        }
    }

    /// Returns how long after `from` the threads come into a range, and are in it for 80% of the
    /// next `hold`.
    pub fn time_to_reach(&self, from: f64, hold: f64, range: Range<f64>) -> f64 {
        let sizes = &self.sizes[self.sizes.partition_point(|it| it.0 < from)..];
        let is_inside = |it: &(f64, usize)| range.contains(&(it.1 as f64));
        let stays = |first: &usize| {
            let rest = &sizes[*first..];
            let held = &rest[..rest.partition_point(|it| it.0 <= rest[0].0 + hold)];
            is_inside(&rest[0])
                && 5 * held.iter().filter(|it| is_inside(it)).count() >= 4 * held.len()
        };
        (0..sizes.len())
            .find(stays)
            .map_or(f64::INFINITY, |it| sizes[it].0 - from)
    }
}
