//! The search for the best size at a bottleneck: which trial to run next, and when.
//!
//! Turns keep to the time of day. So all pools at a bottleneck, in any process, are at their larger
//! size at the same time, and each measures what more threads do for them all. On its own, a pool
//! would always find that it gains by taking a share from the others.

use super::Why;
use super::check::size_at_knee;
use super::gauges::Gauges;
use super::trial::{Finding, Trial, WORTH};
use super::window::Window;

/// A turn lasts this long, times a power of two.
const SHORTEST_TURN: f64 = 0.25;
/// The least and the most by which two sizes differ near the best one. The noise decides. Like
/// steps, these are logarithms of ratios.
const GAPS: (f64, f64) = (0.12, 0.45);
/// A step that is longer than this is tried before it is taken: it is the gap of the next trial.
const LEAP: f64 = 0.3;
pub(super) const HALVING: f64 = -0.7;
/// For so many rounds a search rests when it is just below a cliff, and when it is at a bound.
const REST_AT_CLIFF: f64 = 4.0;
const REST_AT_BOUND: f64 = 24.0;

/// A size at which tasks fail, and their run time when that was found.
#[derive(Clone, Copy)]
struct Cliff {
    size: usize,
    run_time: f64,
}

pub(super) struct Search {
    size: f64,
    /// The last step. Steps lengthen while they go the same way, and shorten when they turn.
    step: f64,
    cliff: Option<Cliff>,
    trial: Trial,
    is_high: bool,
    turn: f64,
    pub(super) rests_until: f64,
    /// True if there is no bottleneck in sight, or none below the highest size.
    pub(super) is_free: bool,
    round: Window,
    /// The last few rounds.
    pub(super) history: Window,
    /// The run time that the pool's own trials explain.
    pub(super) usual_run_time: f64,
    /// When a task last waited.
    pub(super) pressed_at: f64,
}

impl Search {
    /// `seen` is what the pool has lately done at about that size.
    pub(super) fn new(
        size: usize,
        step: f64,
        cliff: Option<usize>,
        seen: Window,
        now: f64,
    ) -> Self {
        let mut search = Self {
            size: size as f64,
            step,
            cliff: cliff.map(|size| Cliff {
                size,
                run_time: seen.run_time(),
            }),
            trial: Trial::of((size, size)),
            is_high: false,
            turn: 0.0,
            rests_until: now,
            is_free: false,
            round: Window::default(),
            history: seen,
            usual_run_time: seen.run_time(),
            pressed_at: now,
        };
        search.turn = search.turn_for(&seen, now);
        search.rest(1.0, now);
        search
    }

    pub(super) fn limit(&self) -> usize {
        if self.is_high {
            self.trial.sizes.1
        } else {
            self.trial.sizes.0
        }
    }

    pub(super) fn is_trying_more(&self) -> bool {
        self.limit() > self.trial.sizes.0
    }

    /// Takes a lap, and returns the evidence if a trial has ended. Sizes stay within `range`.
    pub(super) fn add(
        &mut self,
        gauges: &Gauges,
        is_settled: bool,
        range: (usize, usize),
    ) -> Option<Why> {
        let (lap, now) = (gauges.lap, gauges.now.time);
        self.round = self.round + lap;
        if lap.is_saturated() {
            self.pressed_at = now;
        }
        let is_resting = now - lap.seconds < self.rests_until;
        if !is_resting {
            self.trial.add(lap, self.is_high, is_settled);
            if let Some(why) = self.trial.harm(self.history.variance(), gauges.is_nested()) {
                self.step_back_from_cliff(now);
                return Some(why);
            }
        }
        let [last_turn, turn] = [now - lap.seconds, now].map(|it| (it / self.turn) as u64);
        if turn / 2 == last_turn / 2 {
            self.is_high |= turn != last_turn && !is_resting;
            return None;
        }
        let round = std::mem::take(&mut self.round);
        self.history = self.history * 0.7 + round;
        let why = if is_resting {
            None
        } else {
            self.judge(gauges, range)
        };
        self.begin_round(&round, now, range);
        why
    }

    fn step_back_from_cliff(&mut self, now: f64) {
        let (safe, size) = self.trial.sizes;
        self.rest(
            if size - safe <= 1 + safe / 30 {
                REST_AT_CLIFF
            } else {
                1.0
            },
            now,
        );
        self.cliff = Some(Cliff {
            size,
            run_time: self.trial.few.run_time(),
        });
        (self.size, self.step, self.is_high, self.trial) =
            (safe as f64, 0.0, false, Trial::of((safe, size)));
    }

    fn judge(&mut self, gauges: &Gauges, range: (usize, usize)) -> Option<Why> {
        let now = gauges.now.time;
        let finding = self.trial.end_round(self.history.variance());
        // Near a cliff the steps are too small to measure, so doing no harm is enough.
        let Some(finding) = finding.filter(|it| it.is_clear || self.cliff.is_some()) else {
            if self.trial.is_over() {
                (self.trial, self.step) = (Trial::of(self.trial.sizes), self.step / 2.0);
            }
            return None;
        };
        let (sizes, run_time) = (self.trial.sizes, self.trial.many.run_time());
        if finding.is_too_good && !gauges.is_nested() && run_time < 0.85 * self.trial.few.run_time()
        {
            let share = run_time / self.trial.few.run_time();
            self.step_back_from_cliff(now);
            return Some(Why::Quicker { sizes, share });
        }
        match self.cliff {
            Some(cliff) if finding.lead > -1.0 => {
                (self.size, self.step) = (sizes.1 as f64, GAPS.0 / 2.0);
                self.cliff = Some(cliff).filter(|it| it.size > sizes.1);
            }
            Some(_) => self.cliff = None,
            None if self.step.abs() > LEAP => self.land(&finding),
            None => self.take_step(&finding),
        }
        let has_leapt_clear =
            self.step >= -HALVING && finding.lead > 5.0 && finding.elasticity > 0.85;
        self.is_free = has_leapt_clear || finding.lead > 0.0 && sizes.1 >= range.1;
        if self.is_free || finding.lead < 0.0 && sizes.0 <= range.0 {
            self.step = 0.0;
            self.rest(REST_AT_BOUND, now);
        }
        self.usual_run_time = match finding.lead > 0.0 || self.trial.gap() > LEAP {
            true => run_time,
            false => self.usual_run_time.min(1.1 * run_time),
        };
        self.trial = Trial::of(sizes);
        let gain = finding.gain;
        Some(if finding.elasticity < 1.0 {
            Why::Trial { sizes, gain }
        } else {
            Why::NoSlower { sizes }
        })
    }

    /// Moves on from a trial of two sizes that are close together.
    fn take_step(&mut self, finding: &Finding) {
        let (gap, last) = (self.trial.gap(), self.step.abs());
        let is_far = (finding.elasticity - WORTH).abs() > 0.5;
        let length = match (finding.lead * self.step, is_far) {
            (0.0, true) => gap,
            (0.0, false) => 0.6 * gap,
            (..0.0, _) => last / 3.0,
            (_, true) if finding.lead > 2.0 => (3.0 * last).max(gap),
            _ if finding.lead.abs() > 1.0 => 2.0 * last,
            _ => last,
        };
        let longest = if finding.lead > 0.0 && !is_far {
            LEAP
        } else {
            -HALVING
        };
        self.step = length.max(gap / 4.0).min(longest).copysign(finding.lead);
        self.size = match self.step < -LEAP {
            true => self.trial.sizes.0 as f64,
            false => self.size * self.step.clamp(-gap, gap).exp(),
        };
    }

    /// Moves on from the trial of a leap.
    fn land(&mut self, finding: &Finding) {
        let (sizes, was_upward) = (self.trial.sizes, self.step > 0.0);
        let knee = size_at_knee(sizes, finding.gain) as f64;
        (self.size, self.step) = match finding.elasticity {
            0.8.. if was_upward => (sizes.1 as f64, -HALVING),
            0.8.. => (sizes.1 as f64, -HALVING / 2.0),
            ..0.35 if !was_upward => (knee, HALVING),
            _ => (knee, 0.0),
        };
    }

    fn begin_round(&mut self, last: &Window, now: f64, range: (usize, usize)) {
        let slowdown = |before: f64| {
            (last.run_time() / before).ln()
                - 3.0 * (self.history.variance() / last.completed).sqrt()
        };
        if self.cliff.is_some_and(|it| slowdown(it.run_time) > 0.1) {
            // Slower tasks need more threads to reach the same limit on their rate.
            (self.cliff, self.step, self.rests_until) = (None, -HALVING / 2.0, now);
            self.trial = Trial::of(self.trial.sizes);
        } else if slowdown(self.usual_run_time) > 0.25
            && last.is_saturated()
            && self.history.variance() < 0.7
            && (-LEAP..=0.0).contains(&self.step)
        {
            // Either others have joined or the tasks have changed, and half the size tells which.
            (self.usual_run_time, self.step) = (last.run_time(), HALVING);
            self.trial = Trial::of(self.trial.sizes);
        }
        let turn = if last.completed > 0.0 {
            self.turn_for(last, now)
        } else {
            self.turn
        };
        if self.trial.rounds == 0.0 || turn > self.turn {
            self.turn = turn;
        }
        let is_out_of_step = (now / (2.0 * self.turn)).fract() > 0.25;
        if now >= self.rests_until && (last.is_calm() || is_out_of_step) {
            self.rest(1.0, now);
        }
        // While nothing waits there is nothing to find out, and no reason to hold a task back.
        self.is_high = self.is_free || last.is_calm() && self.cliff.is_none();
        if now >= self.rests_until && self.trial.rounds == 0.0 {
            self.trial = Trial::of(self.next_sizes(range));
        }
    }

    fn next_sizes(&mut self, (least, most): (usize, usize)) -> (usize, usize) {
        let tasks = 0.6 * self.turn * self.size / self.history.run_time();
        let gap = (3.0 * (self.history.variance() / tasks).sqrt()).clamp(GAPS.0, GAPS.1);
        let within = |size: f64| (size.round() as usize).clamp(least, most);
        let size = within(self.size);
        let leap = within(self.size * self.step.abs().max(gap).copysign(self.step).exp());
        if let Some(cliff) = self.cliff {
            (
                size,
                (size + cliff.size)
                    .div_ceil(2)
                    .clamp(size + 1, 2 * size)
                    .min(most),
            )
        } else if self.step.abs() > LEAP && leap != size {
            (size.min(leap), size.max(leap))
        } else {
            self.step = self.step.clamp(-LEAP, LEAP);
            self.size = self
                .size
                .min(most as f64 / gap.exp())
                .min(most as f64 - 1.0)
                .max(least as f64);
            let size = within(self.size);
            (
                size,
                within(size as f64 * gap.exp()).max(size + 1).min(most),
            )
        }
    }

    /// Returns a turn in which the tasks of the last turn end, and enough others do.
    fn turn_for(&self, last: &Window, now: f64) -> f64 {
        let turnover =
            (last.run_time() * self.history.variance()).min(1.5 * self.history.turnover());
        // Pools with a run time near a power of two would choose different turns for good, and
        // never act together. So all of them move that boundary every few seconds.
        let turnovers = if now % 16.0 < 8.0 { 2.1 } else { 3.0 };
        let turns = turnovers * turnover.max(last.run_time()) / SHORTEST_TURN;
        SHORTEST_TURN * turns.max(1.0).log2().ceil().exp2()
    }

    fn rest(&mut self, rounds: f64, now: f64) {
        let period = 2.0 * self.turn * rounds;
        self.rests_until = ((now / period).floor() + 1.0) * period;
    }
}
