//! The limit of a pool with `Growth::Auto`. Threads start on demand below it.
//!
//! | The pool | The controller |
//! |---|---|
//! | Has tasks waiting for a thread | Tries another limit, and keeps it if the threads pay for themselves |
//! | Has none waiting | Lowers the limit to what the load needs, and remembers the old one |
//! | Meets a burst | Goes straight back to the limit that it remembers |
//! | Has tasks waiting, and none ends | Doubles the limit |

use std::time::Duration;

use super::search::{STEPS, Search};
use super::size_for;
use super::trial::{Finding, Trial};
use super::window::{Meter, Reading, Window};
use crate::settings::Kind;
use crate::stats::{Scheduling, SizeMove, Why};

/// More threads are kept above the first elasticity (see `trial`), and fewer under the second.
const WORTH_ADDING: f64 = 0.15;
const WORTH_KEEPING: f64 = 0.08;
/// For how many seconds the load is watched before the limit is lowered to it.
const CALM: f64 = 1.0;
/// For how many seconds a limit is remembered for the next burst.
const MEMORY: f64 = 60.0;
const SHORTEST_STALL: f64 = 0.1;
/// A stall may be a frozen downstream, which more threads would only crowd.
const MOST_STALL_GROWTH: usize = 3;
/// After this many seconds a stall may be a deadlock through another thread, so growth goes on.
const LONGEST_FREEZE: f64 = 30.0;

#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub(crate) core: usize,
    pub(crate) max: usize,
    pub(crate) cpus: usize,
    /// In seconds.
    pub(crate) target_run_time: Option<f64>,
}

pub(crate) struct Controller {
    limit: usize,
    last_move: Option<SizeMove>,
    previous: Reading,
    meter: Meter,
    last_window: Option<Window>,
    search: Search,
    /// The reading since which no task has waited, and the most busy threads of any window since.
    calm: Option<(Reading, f64)>,
    /// A limit for the next burst, and the time at which it is forgotten.
    remembered: Option<(usize, f64)>,
    stall: Stall,
    /// The share of a CPU that a task takes when it does not have to wait for one.
    cpu_share: Option<f64>,
    cpu_share_from: Scheduling,
    /// Until this time, a pool whose tasks only compute gets no more threads than CPUs.
    cpus_full_until: f64,
    /// Until this time, tasks are assumed to wait for others of the same pool.
    nested_until: f64,
}

#[derive(Default)]
struct Stall {
    /// When a task last ended, or none was waiting.
    began: f64,
    /// When the stall began, or the limit was last doubled.
    since: f64,
    doublings: i32,
    /// The longest recent run time, which may be too long for any window to have measured yet.
    run_time: f64,
    /// True if a task has been turned away since one last ended.
    has_lost: bool,
    /// The limit at which tasks last ended.
    healthy: Option<usize>,
}

impl Controller {
    pub(crate) fn new(now: &Reading, bounds: Bounds) -> Self {
        Self {
            limit: bounds.clamp(now.threads.max(bounds.cpus)),
            last_move: None,
            previous: *now,
            meter: Meter::starting(now, 0),
            last_window: None,
            search: Search::new(),
            calm: None,
            remembered: None,
            stall: Stall {
                began: now.time,
                since: now.time,
                ..Stall::default()
            },
            cpu_share: None,
            cpu_share_from: now.scheduling,
            cpus_full_until: 0.0,
            nested_until: 0.0,
        }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    pub(crate) fn last_move(&self) -> Option<SizeMove> {
        self.last_move
    }

    /// Whether an idle pool can do without readings.
    pub(crate) fn is_at_rest(&self, bounds: Bounds) -> bool {
        self.limit <= bounds.floor()
    }

    /// Takes a reading. The controller needs dozens of them a second.
    pub(crate) fn step(&mut self, now: &Reading, bounds: Bounds) {
        let (previous, before) = (self.previous, self.limit);
        let now = &self.counting_losses(*now);
        self.previous = *now;
        if now.completed > previous.completed {
            let mean =
                (now.run_time - previous.run_time) / (now.completed - previous.completed) as f64;
            self.stall.run_time = mean.max(0.9 * self.stall.run_time);
        }
        self.stall.has_lost =
            now.lost > previous.lost || self.stall.has_lost && now.completed == previous.completed;
        self.note_cpu_share(now);
        if now.completed > previous.completed || now.waiting == 0 || previous.waiting == 0 {
            (self.stall.began, self.stall.since) = (now.time, now.time);
            self.stall.doublings = 0;
        }

        let run_time = self.last_window.map_or(0.0, |it| it.run_time);
        if bounds.clamp(self.limit) != self.limit {
            self.search.trial = None;
            self.decide(bounds.clamp(self.limit), Why::Bounds);
        } else if let Some(limit) = self.limit_for_burst(now, bounds) {
            self.decide(limit, Why::Burst(now.waiting));
        } else if self.is_stalled(now, run_time) {
            self.grow_past_stall(now, bounds);
        } else if let Some(window) = self.meter.add(now, self.limit, 2.0 * run_time) {
            self.take_window(window, now, bounds);
        }
        self.ease(now, run_time, bounds);

        if self.limit != before {
            let running = self.limit.min(now.threads + now.waiting);
            self.meter = Meter::starting(now, now.threads.min(before) + running);
        }
    }

    /// A hand-off has no queue, so there a task that is turned away stands for one that waits.
    fn counting_losses(&self, mut now: Reading) -> Reading {
        let previous = &self.previous;
        if now.threads >= self.limit && now.waiting == 0 && !now.has_idle_thread {
            let is_unrelieved = self.stall.has_lost && now.completed == previous.completed;
            now.waiting = ((now.lost - previous.lost) as usize).max(is_unrelieved.into());
        }
        now
    }

    fn decide(&mut self, limit: usize, why: Why) {
        let from = std::mem::replace(&mut self.limit, limit);
        self.last_move = Some(SizeMove {
            from,
            to: limit,
            why,
            kind: Kind::Threads,
        });
    }

    fn note_cpu_share(&mut self, now: &Reading) {
        if let Some(share) = now.scheduling.since(self.cpu_share_from).cpu_share() {
            (self.cpu_share, self.cpu_share_from) = (Some(share), now.scheduling);
        }
    }

    /// Returns the most threads that the CPUs could serve, with room for a quota that was rounded down.
    fn most(&self, bounds: Bounds) -> usize {
        if self.only_computes() && self.previous.time < self.cpus_full_until {
            return bounds.clamp(bounds.cpus);
        }
        let cpus = 1.25 * bounds.cpus as f64 + 0.8;
        bounds.clamp(
            self.cpu_share
                .map_or(usize::MAX, |share| (cpus / share) as usize),
        )
    }

    fn only_computes(&self) -> bool {
        self.cpu_share.is_some_and(|it| it > 0.93)
    }

    fn limit_for_burst(&mut self, now: &Reading, bounds: Bounds) -> Option<usize> {
        let is_burst = now.waiting >= self.limit.max(8) || now.waiting > 0 && self.calm.is_none();
        let (limit, until) = self
            .remembered
            .take_if(|_| is_burst && self.search.trial.is_none())?;
        let limit = limit.min(self.most(bounds));
        (now.time < until && limit > self.limit).then(|| {
            (self.calm, self.stall.healthy) = (None, Some(limit));
            limit
        })
    }

    fn is_stalled(&self, now: &Reading, run_time: f64) -> bool {
        // Until a first window, doubling is the only way to reach the load.
        let lately = self.stall.healthy.map_or(0.0, |_| self.stall.run_time);
        let patience = SHORTEST_STALL.max(3.0 * run_time.max(lately))
            * 1.5_f64.powi(self.stall.doublings.min(8));
        now.time - self.stall.since >= patience
    }

    fn grow_past_stall(&mut self, now: &Reading, bounds: Bounds) {
        let waited = Duration::from_secs_f64(now.time - self.stall.since);
        (self.stall.since, self.calm) = (now.time, None);
        self.stall.doublings += 1;
        // Doubling may overshoot, so the search starts again once tasks end.
        self.search.restart();
        if 2 * now.parents > now.threads {
            self.nested_until = now.time + MEMORY;
        }
        if now.time - self.stall.began >= LONGEST_FREEZE {
            (self.stall.began, self.stall.healthy) = (now.time, Some(self.limit));
        }
        self.search.is_upward = self.stall.healthy.is_none() || now.time < self.nested_until;
        let healthy = self.stall.healthy;
        let most = healthy.map_or(usize::MAX, |it| {
            (MOST_STALL_GROWTH * it).max(2 * now.parents)
        });
        let limit = (2 * now.threads).min(most).min(self.most(bounds));
        if limit > self.limit {
            self.decide(limit, Why::Stall(waited));
        }
        // The tasks that are stuck say nothing about the run time to come.
        self.meter = Meter::starting(now, now.threads);
    }

    /// Lowers the limit to what a calm load needs.
    fn ease(&mut self, now: &Reading, run_time: f64, bounds: Bounds) {
        if now.waiting > self.limit {
            self.calm = None;
        } else if now.waiting == 0 {
            self.calm.get_or_insert((*now, 0.0));
        }
        let Some((since, busiest)) = self.calm else {
            return;
        };
        let seconds = now.time - since.time;
        if seconds < CALM.max(run_time.min(3.0)) {
            return;
        }
        self.calm = Some((*now, 0.0));
        let busy = (now.busy_time - since.busy_time).max(0.0) / seconds;
        let limit = bounds.clamp(
            size_for(busy)
                .max((1.1 * busiest).ceil() as usize)
                .max(bounds.floor()),
        );
        if (limit as f64) < 0.9 * self.limit as f64 || limit == bounds.floor() && limit < self.limit
        {
            if 3 * limit < 2 * self.limit {
                let earlier = self.remembered.filter(|(_, until)| now.time < *until);
                let highest = earlier.map_or(0, |(limit, _)| limit).max(self.limit);
                self.remembered = Some((highest, now.time + MEMORY));
            }
            self.search.trial = None;
            self.decide(limit, Why::Load(busy));
        }
    }

    fn take_window(&mut self, window: Window, now: &Reading, bounds: Bounds) {
        let before = self.last_window.replace(window);
        self.search.learn(&window, before.as_ref());
        self.stall.healthy = Some(self.search.trial.as_ref().map_or(self.limit, |it| it.base));
        match &mut self.calm {
            Some((_, busiest)) if !window.is_saturated => *busiest = busiest.max(window.busy),
            calm => *calm = None,
        }

        if let Some(target) = bounds.target_run_time.filter(|it| window.run_time > *it) {
            let limit = bounds.clamp((window.busy * (target / window.run_time).max(0.5)) as usize);
            (self.search.trial, self.remembered) = (None, None);
            (self.search.is_upward, self.search.step) = (true, STEPS.0);
            self.search.rest_from(now.time, 0.0);
            if limit < self.limit {
                self.decide(limit, Why::Target(Duration::from_secs_f64(window.run_time)));
            }
        } else if let Some(trial) = self.search.trial.take() {
            self.evaluate_trial(trial, window, now, bounds);
        } else if !window.is_saturated {
            self.search.relax(&window);
        } else if before.is_none_or(|it| !window.has_shifted_from(&it)) {
            self.begin_trial(window, now, bounds);
        }
    }

    fn begin_trial(&mut self, window: Window, now: &Reading, bounds: Bounds) {
        let (search, limit) = (&self.search, self.limit);
        let excess = window
            .arrival_rate
            .map_or(0.0, |it| it - window.completed / window.seconds);
        let will_drain = window.waiting < -excess * drain_time(&window);
        if now.time < search.rest_until || will_drain {
            return;
        }
        let mut step = search.step.max(search.least_step());
        if let Some(target) = bounds.target_run_time {
            step = step.min(target / window.run_time);
        }
        let grown = ((limit as f64 * step).round() as usize).min(demand(&window, search.is_open));
        let grown = grown
            .max((limit as f64 * step.min(STEPS.0)).round() as usize)
            .max(limit + 1);
        let grown = grown.min(self.most(bounds));
        let shrunk = bounds.clamp(((limit as f64 / step).round() as usize).min(limit - 1));
        // Up to one thread for each CPU costs nothing, unless the threads contend for something.
        let may_shrink = shrunk < limit
            && (limit > bounds.cpus || search.penalty(window.cpu_wait, window.run_time) > 0.3);
        let probe = match (search.is_upward, grown > limit, may_shrink) {
            (true, true, _) | (false, true, false) => grown,
            (_, _, true) => shrunk,
            _ => return,
        };
        self.search.trial = Some(Trial::new(window, probe, now.time));
        self.limit = probe;
    }

    fn evaluate_trial(&mut self, mut trial: Trial, window: Window, now: &Reading, bounds: Bounds) {
        let finding = trial.add(window, self.search.noise);
        if finding.is_confounded() {
            self.limit = trial.base;
            return;
        }
        let worth = if trial.is_growth() {
            WORTH_ADDING
        } else {
            WORTH_KEEPING
        };
        let threshold = worth + self.search.penalty(finding.cpu_wait, finding.run_time);
        // Tasks that wait for each other do get quicker with more threads.
        let is_failing = finding.has_collapsed() && now.time >= self.nested_until;
        let (small, large) = (trial.base.min(trial.probe), trial.base.max(trial.probe));
        let is_over = trial.is_over(now.time);
        let winner = if is_failing {
            small
        } else if !window.is_saturated {
            self.limit
        } else if finding.is_clear_of(threshold, 2.5)
            || is_over && finding.is_clear_of(threshold, 1.0)
        {
            if finding.elasticity > threshold {
                large
            } else {
                small
            }
        } else if is_over {
            // With no clear result, the smaller size wins if it saves a third of the threads.
            if 2 * large >= 3 * small {
                small
            } else {
                trial.base
            }
        } else {
            self.limit = small + large - self.limit;
            self.search.trial = Some(trial);
            return;
        };

        let mut limit = winner;
        if winner == large && trial.is_growth() && window.is_saturated && finding.elasticity < 0.7 {
            // The trial passed a bottleneck, so the limit goes to about where the gain ran out.
            limit = ((small as f64 * finding.gain * 1.1).round() as usize).clamp(small + 1, large);
        }
        if window.limit == large && window.is_catching_up() {
            limit = limit.min(demand(&window, true).max(small));
        }
        self.limit = trial.base;
        self.decide(limit, why(&finding, small, large, is_failing));
        if limit < trial.base {
            self.remembered = None;
        }
        if winner == small && small == bounds.cpus && self.only_computes() {
            self.cpus_full_until = now.time + MEMORY;
        }
        let is_marginal = window.is_saturated
            && 2 * large < 3 * small
            && (-0.3..0.7).contains(&finding.elasticity);
        self.search.conclude(&trial, limit, is_marginal, now.time);
        if limit == window.limit && window.is_saturated {
            self.begin_trial(window, now, bounds);
        }
    }
}

fn why(finding: &Finding, small: usize, large: usize, is_failing: bool) -> Why {
    match is_failing {
        true => Why::Failing(large, finding.slowdown),
        false => Why::Trial {
            sizes: (small, large),
            gain: finding.gain,
            cpu_wait: finding.cpu_wait,
        },
    }
}

/// Returns in how many seconds a backlog should be cleared. A shorter time would overshoot the load.
fn drain_time(window: &Window) -> f64 {
    f64::max(2.0, 5.0 * window.run_time)
}

/// Returns the threads that would keep up with arrivals and soon clear the queue, if that is known.
fn demand(window: &Window, is_open: bool) -> usize {
    let completion_rate = window.completed / window.seconds;
    let arrival_rate = window
        .arrival_rate
        .filter(|it| is_open || (it / completion_rate - 1.0).abs() > 0.1);
    arrival_rate.map_or(usize::MAX, |rate| {
        let backlog_rate = window.waiting / drain_time(window);
        let busy = rate * window.run_time;
        size_for(busy).max((busy + backlog_rate * window.run_time) as usize)
    })
}

impl Bounds {
    fn clamp(self, limit: usize) -> usize {
        limit.clamp(self.core.max(1), self.max)
    }

    /// The limit stays at two or more, so that one long task does not hold up the next.
    fn floor(self) -> usize {
        self.clamp(2)
    }
}
