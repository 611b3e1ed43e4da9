//! How a pool is doing, on scales where equal steps matter equally.

use serde::{Deserialize, Serialize};

/// Differences in time that are much smaller than this many seconds do not matter.
const NEGLIGIBLE_TIME: f32 = 0.010;
/// Whatever is reported, the levels must stay finite, because they are stored as JSON.
const LONGEST_TIME: f32 = 1e6;
/// A pool's past fades over about this many seconds.
const MEMORY: f32 = 300.0;

/// What a change may make worse.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Measure {
    /// The share of tasks that were rejected, timed out or failed.
    Loss,
    /// The 95th percentile of the wait plus the mean run time, in seconds.
    Time,
}

impl Measure {
    pub const ALL: [Self; 2] = [Self::Loss, Self::Time];

    /// One step is from no loss to 4%, from 20% to 38%, or from any time to twice that.
    pub(super) fn level(self, value: f32) -> f32 {
        match self {
            Self::Loss => 5.0 * value.clamp(0.0, 1.0).sqrt().asin(),
            Self::Time => (1.0 + value.min(LONGEST_TIME) / NEGLIGIBLE_TIME).log2(),
        }
    }

    pub(super) fn value(self, level: f32) -> f32 {
        match self {
            Self::Loss => (level / 5.0).sin().powi(2),
            Self::Time => (level.exp2() - 1.0) * NEGLIGIBLE_TIME,
        }
    }

    /// How many steps are chance just because there were only that many tasks.
    pub(super) fn sampling_error(self, tasks: f32) -> f32 {
        match self {
            Self::Loss => 2.5 / tasks.sqrt(),
            Self::Time => 0.0,
        }
    }
}

/// What one report says of one pool. Times are in seconds.
#[derive(Default)]
pub struct Reading {
    pub seconds: f32,
    pub submitted: f32,
    pub completed: f32,
    /// Tasks that were rejected or expired.
    pub never_ran: f32,
    /// Tasks that failed, panicked or passed the run timeout.
    pub ran_badly: f32,
    pub wait_p95: Option<f32>,
    pub mean_run: Option<f32>,
    pub max_size: f32,
    pub in_use: f32,
    pub queued: f32,
    pub waiting_for_room: f32,
}

impl Reading {
    /// Returns `None` if the pool had no task.
    pub(super) fn levels(&self) -> Option<Levels> {
        let (ended, seconds) = (self.completed + self.never_ran, self.seconds.max(0.05));
        // A wait is reported only once it has ended, so that of the backlog is estimated. A queue
        // that moves and has not grown is left out, since its tasks may have asked for a delay.
        let is_stalled = self.completed == 0.0 && self.in_use > 0.0;
        let growth = if is_stalled {
            f32::MAX
        } else {
            self.submitted - ended
        };
        let backlog = self.waiting_for_room + self.queued.min(growth).max(0.0);
        let by_throughput = seconds / self.completed.max(1.0);
        let by_run_time = self.mean_run.map(|it| it / self.in_use.max(1.0));
        let wait = backlog * by_run_time.map_or(by_throughput, |it| it.min(by_throughput));
        let (wait, run) = (
            wait.max(self.wait_p95.unwrap_or(0.0)),
            self.mean_run.unwrap_or(0.0),
        );
        let loss = (self.never_ran + self.ran_badly) / ended.max(1.0);
        let tasks = self.submitted.max(ended).max(backlog);
        (tasks > 0.0).then(|| Levels {
            weight: tasks,
            harm: [Measure::Loss.level(loss), Measure::Time.level(wait + run)],
            arrivals: (self.submitted.max(1.0) / seconds).log2(),
            run: (run + NEGLIGIBLE_TIME / 100.0).log2(),
            size: self.max_size.max(1.0).log2(),
        })
    }
}

/// The mean levels of some reports.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Levels {
    /// How many tasks they had, or how many reports there were.
    pub(super) weight: f32,
    /// The level of each [`Measure`].
    pub(super) harm: [f32; 2],
    /// These three are the logarithms of the tasks a second, their run time, and the pool's size.
    pub(super) arrivals: f32,
    pub(super) run: f32,
    pub(super) size: f32,
}

impl Levels {
    pub(super) fn add(&mut self, more: &Self) {
        self.weight += more.weight;
        let part = more.weight / self.weight.max(f32::MIN_POSITIVE);
        let [loss, time] = &mut self.harm;
        for (mean, level) in [
            (loss, more.harm[0]),
            (time, more.harm[1]),
            (&mut self.arrivals, more.arrivals),
            (&mut self.run, more.run),
            (&mut self.size, more.size),
        ] {
            *mean += part * (level - *mean);
        }
    }

    pub(super) fn if_any(self) -> Option<Self> {
        (self.weight > 0.0).then_some(self)
    }

    pub(super) fn as_one_report(self) -> Self {
        Self {
            weight: 1.0,
            ..self
        }
    }
}

/// A pool's usual report on one instance, in the last few minutes.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Past(pub(super) Levels);

impl Past {
    pub fn add(&mut self, reading: &Reading) {
        self.0.weight *= (-reading.seconds / MEMORY).exp();
        if let Some(levels) = reading.levels() {
            self.0.add(&levels.as_one_report());
        }
    }
}

/// The reports of one group's instances in one round.
#[derive(Default)]
pub(super) struct Sample {
    pub(super) by_task: Levels,
    pub(super) by_report: Levels,
    /// For each measure, the sum of the instances' levels and that of their squares.
    sums: [(f32, f32); 2],
}

impl Sample {
    pub(super) fn add(&mut self, levels: &Levels) {
        self.by_task.add(levels);
        self.by_report.add(&levels.as_one_report());
        for ((sum, squares), level) in self.sums.iter_mut().zip(levels.harm) {
            (*sum, *squares) = (*sum + level, *squares + level * level);
        }
    }

    /// The standard deviation among the instances, which is zero for a single one.
    pub(super) fn spread(&self, measure: Measure) -> f32 {
        let (sum, squares) = self.sums[measure as usize];
        let instances = self.by_report.weight;
        let deviations = squares - sum * sum / instances.max(1.0);
        (deviations.max(0.0) / (instances - 1.0).max(1.0)).sqrt()
    }
}
