//! Running estimates, which every reading updates whatever the controller is doing.

use super::window::Window;
use super::{Bounds, READ_EVERY, Reading, size_for};

/// The recent run time is the mean of about this many tasks.
const RECENT_TASKS: f64 = 8.0;
/// For this long after it was seen, tasks are assumed to wait for others of the same pool.
const NESTING_MEMORY: f64 = 60.0;
/// With nothing to go by, the limit rises by this many threads a reading, or by a twelfth if that is more.
const STRIDE: usize = 8;
/// Beyond what arrivals call for, it rises by this share in each run time, so that evidence keeps up.
const CLIMB: f64 = 1.0 / 3.0;

#[derive(Default)]
pub(super) struct Gauges {
    /// The latest reading. Tasks that have just been turned away count as waiting in it.
    pub(super) now: Reading,
    pub(super) lap: Window,
    /// The last few tasks that ended.
    pub(super) recent: Window,
    /// For how long tasks have been running with none ending.
    pub(super) silence: f64,
    /// The longest run time of late. It fades as other tasks end.
    pub(super) longest: f64,
    /// The threads that arrivals would keep busy, at the recent run time.
    demand: f64,
    /// The part of a thread that the limit has not yet risen by.
    credit: f64,
    /// When a task was last turned away for want of a thread, with none queued.
    pub(super) lost_at: Option<f64>,
    was_pressed: bool,
    nested_until: f64,
    on_cpu: f64,
    asleep: f64,
    clocked_at: f64,
}

impl Gauges {
    pub(super) fn starting(now: &Reading) -> Self {
        Self {
            now: *now,
            ..Self::default()
        }
    }

    /// `turnover` is that of the last complete window.
    pub(super) fn read(
        &mut self,
        mut now: Reading,
        ages: &[f64],
        limit: usize,
        turnover: Option<f64>,
    ) {
        let (before, lost) = (self.now, now.lost.saturating_sub(self.now.lost) as usize);
        // Where there is no queue, a task that is turned away stands for one that waits.
        if now.waiting == 0 && lost > 0 && now.threads >= limit && limit < 2 * now.running + STRIDE
        {
            (now.waiting, self.lost_at) = (lost, Some(now.time));
        }
        let is_pressed = now.waiting > 0
            || self
                .lost_at
                .is_some_and(|it| now.time < it + self.recent.run_time());
        let lap = Window::lap(&before, &now, ages, is_pressed);
        (self.was_pressed, self.now, self.lap) = (self.lap.is_saturated(), now, lap);

        self.silence = if now.running == 0 {
            0.0
        } else {
            self.silence + lap.seconds.min(ages.last().map_or(lap.seconds, |it| *it))
        };
        if lap.completed > 0.0 {
            let kept = (-lap.completed / RECENT_TASKS).exp();
            self.recent = self.recent * kept + lap;
            (self.silence, self.longest) = (0.0, lap.run_time().max(self.longest * kept));
        }
        if self.recent.completed > 0.0 {
            let arrived =
                (lap.started + (now.waiting + lost) as f64 - before.waiting as f64).max(0.0);
            let run_times = lap.seconds / self.recent.run_time();
            self.demand =
                self.demand * (-run_times).exp() - arrived * (-run_times).exp_m1() / run_times;
        }
        if 2 * now.parents > now.threads {
            self.nested_until = now.time + NESTING_MEMORY;
        }
        let (on_cpu, asleep) = (now.on_cpu - before.on_cpu, now.asleep - before.asleep);
        if on_cpu + asleep > 0.0 {
            // A task may compute first and sleep later, so the estimate spans whole tasks if it can.
            let memory = turnover.map_or(0.03, |it| (2.0 * it).clamp(0.03, 2.0));
            let kept = (-(now.time - self.clocked_at) / memory).exp();
            (self.on_cpu, self.asleep) = (kept * self.on_cpu + on_cpu, kept * self.asleep + asleep);
            self.clocked_at = now.time;
        }
    }

    /// Tasks that wait for each other do get quicker with more threads, without failing.
    pub(super) fn is_nested(&self) -> bool {
        self.now.time < self.nested_until
    }

    /// Returns the share of a CPU that a task takes when it does not have to wait for one.
    pub(super) fn cpu_share(&self) -> f64 {
        self.on_cpu / (self.on_cpu + self.asleep).max(1e-12)
    }

    /// Returns the most threads that the CPUs could serve, with room for a quota that was rounded down.
    pub(super) fn most(&self, bounds: Bounds) -> usize {
        let served = bounds
            .cpus
            .map(|it| (1.25 * it as f64 + 0.8) / self.cpu_share());
        bounds.clamp(served.map_or(usize::MAX, |it| it as usize))
    }

    /// Returns by how many threads the limit may now rise into sizes that have not been tried.
    pub(super) fn pace(&mut self, limit: usize) -> usize {
        let readings = (self.lap.seconds / READ_EVERY.as_secs_f64()).clamp(1.0, 4.0);
        // A burst that is turned away is over at once, so this may be the only reading that sees it.
        let is_sudden = !self.was_pressed && self.lost_at == Some(self.now.time);
        let stride = if is_sudden {
            limit
        } else {
            STRIDE.max(limit / 12)
        };
        let blind = ((stride as f64 * readings) as usize).min(limit);
        if self.silence >= 2.0 * self.recent.turnover() || self.recent.completed == 0.0 {
            return blind;
        }
        let credit = self.credit + CLIMB * limit as f64 * self.lap.seconds / self.recent.run_time();
        self.credit = credit.fract();
        blind.min((credit as usize).max(size_for(self.demand).saturating_sub(limit)))
    }
}
