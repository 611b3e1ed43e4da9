//! The phases, and the moves between them.

mod load;
mod measuring;
mod watching;

use super::check::Check;
use super::failures::UsualFailures;
use super::gauges::Gauges;
use super::lead::{Lead, Suspicion};
use super::search::Search;
use super::surge::Surge;
use super::window::Window;
use super::{AGES_SAMPLED, Bounds, FIRST_PERMITS, Move, Neighbours, Reading, Why};

/// A bottleneck is forgotten when no task has waited for this long.
const MEMORY: f64 = 60.0;
/// A silence of three run times is a stall, if it is at least this long.
const SHORTEST_STALL: f64 = 0.05;

enum Phase {
    Following(Surge),
    Checking(Box<Check>),
    Searching(Box<Search>),
}

/// After a change of size, tasks that began before it say nothing about the new one.
struct Settling {
    since: f64,
    /// The wait is over after this many more tasks have ended, even if some old ones are stuck.
    tasks: f64,
}

pub(crate) struct Controller {
    limit: usize,
    /// The limit rises to this at once when tasks wait. It stays when the load falls, for the next burst.
    ceiling: usize,
    last_move: Option<Move>,
    bounds: Bounds,
    phase: Phase,
    gauges: Gauges,
    settling: Option<Settling>,
    /// The window that is being measured, and the last complete one.
    window: Window,
    last_window: Option<Window>,
    /// The time since the limit last had the chance to come down.
    calm: Window,
    /// The best of the steady windows since the last check.
    best: Option<Window>,
    /// What the pool did at a bottleneck, before a stall made it grow.
    before_stall: Option<Window>,
    usual_failures: UsualFailures,
    /// When to search again while at the highest size. It is `None` until that size has been checked.
    search_at: Option<f64>,
    /// A maximum at which the pool had been checked when that maximum moved, as a share of a fleet's
    /// budget does all the time. To rise to about that size again needs no new check.
    checked_max: Option<usize>,
}

impl Controller {
    pub(crate) fn new(now: &Reading, bounds: Bounds) -> Self {
        let limit = bounds.clamp(now.threads.max(bounds.cpus.unwrap_or(FIRST_PERMITS)));
        Self {
            limit,
            ceiling: limit,
            last_move: None,
            bounds,
            phase: Phase::Following(Surge::default()),
            gauges: Gauges::starting(now),
            settling: None,
            window: Window::default(),
            last_window: None,
            calm: Window::default(),
            best: None,
            before_stall: None,
            usual_failures: UsualFailures::default(),
            search_at: None,
            checked_max: None,
        }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    pub(crate) fn last_move(&self) -> Option<Move> {
        self.last_move
    }

    /// Whether an idle pool can do without readings.
    pub(crate) fn is_at_rest(&self) -> bool {
        self.limit <= self.bounds.clamp(0)
    }

    /// Whether the next reading is likely to matter, so that it should not be late.
    pub(crate) fn is_pressed(&self) -> bool {
        self.gauges.lap.is_saturated()
    }

    /// Takes a reading, and for how long each of the running tasks, or of a fair sample, has run.
    pub(crate) fn step(
        &mut self,
        now: &Reading,
        ages: &mut Vec<f64>,
        bounds: Bounds,
        neighbours: &Neighbours,
    ) {
        let (stride, mut places) = (ages.len().div_ceil(AGES_SAMPLED), 0..);
        ages.retain(|_| places.next().is_some_and(|it| it % stride == 0));
        ages.sort_unstable_by(f64::total_cmp);
        self.gauges.read(
            *now,
            ages,
            self.limit,
            self.last_window.map(|it| it.turnover()),
        );
        self.keep_within(bounds);
        let is_settled = self.measure(ages);
        if self.has_stalled() {
            if let Phase::Searching(search) = &self.phase {
                self.before_stall = Some(search.history).filter(|it| it.failing() < 0.5);
            }
            self.follow();
        }
        match &mut self.phase {
            Phase::Following(surge) => {
                surge.add(&self.gauges, ages);
                self.watch_surge(neighbours);
            }
            Phase::Checking(check) => {
                check.suspects.add(&self.gauges, ages);
                return self.go_on_checking(neighbours);
            }
            Phase::Searching(_) => self.go_on_searching(is_settled, neighbours),
        }
        if !self.is_checking() {
            self.watch_windows();
        }
        if !self.is_checking() {
            self.rise_for_waiting_tasks();
            self.come_down_when_calm();
        }
        if let Phase::Following(surge) = &mut self.phase {
            surge.expect(
                self.limit.min(now.running + self.gauges.now.waiting),
                now.time,
            );
        }
    }

    fn is_checking(&self) -> bool {
        matches!(self.phase, Phase::Checking(_))
    }

    fn keep_within(&mut self, bounds: Bounds) {
        if bounds.max != self.bounds.max
            && self.limit == self.bounds.max
            && self.search_at.is_some()
        {
            self.checked_max.get_or_insert(self.limit);
        }
        if bounds.max > self.bounds.max && self.limit == self.bounds.max {
            self.follow();
        }
        (self.bounds, self.ceiling) = (bounds, bounds.clamp(self.ceiling));
        let most = self.gauges.most(bounds);
        let (limit, why) = match bounds.clamp(self.limit) {
            limit if limit != self.limit => (limit, Why::Bounds),
            // The share of a CPU is only an estimate, so the limit has some slack.
            limit if limit > most + most / 2 && self.gauges.now.running > most => {
                (most, Why::Computing(self.gauges.cpu_share()))
            }
            _ => return,
        };
        self.settle_on(limit, why);
        self.follow();
        self.ceiling = limit;
    }

    /// Adds the lap to the window, unless tasks from another size are still running. Returns whether it did.
    fn measure(&mut self, ages: &[f64]) -> bool {
        let Gauges { now, lap, .. } = self.gauges;
        let Some(settling) = &mut self.settling else {
            self.window = self.window + lap;
            return true;
        };
        settling.tasks -= lap.completed;
        let old = ages
            .iter()
            .filter(|it| **it > now.time - settling.since + 1e-6)
            .count();
        if (8 * old < ages.len().max(1) || settling.tasks <= 0.0) && now.running <= self.limit {
            self.settling = None;
        }
        false
    }

    /// A stall is a deadlock, or tasks that have become far longer. Either way the bottleneck that
    /// was measured no longer holds.
    fn has_stalled(&self) -> bool {
        let known = match &self.phase {
            Phase::Following(_) => return false,
            Phase::Checking(check) => check.many.turnover(),
            Phase::Searching(search) => search.history.turnover(),
        };
        let run_time = known
            .max(self.gauges.longest)
            .max(self.last_window.map_or(0.0, |it| it.turnover()));
        self.gauges.now.waiting > 0
            && self.gauges.silence > SHORTEST_STALL.max(3.0 * run_time)
            && !self.is_past_target()
    }

    fn is_past_target(&self) -> bool {
        let run_time = self.gauges.lap.age().max(self.gauges.silence);
        self.gauges.now.parents == 0 && self.bounds.target_run_time.is_some_and(|it| run_time > it)
    }

    fn follow(&mut self) {
        (self.phase, self.settling) = (Phase::Following(Surge::default()), None);
    }

    fn check(&mut self, lead: Lead, many: Window, suspects: Surge) {
        let size = self.bounds.clamp(lead.size.round() as usize);
        (self.window, self.best) = (Window::default(), Some(many));
        self.search_at.get_or_insert(0.0);
        if size < self.limit {
            let follows_finding = matches!(self.phase, Phase::Searching(_));
            let check = Check {
                lead,
                sizes: (size, self.limit),
                many,
                suspects,
                since_down: Window::default(),
                follows_finding,
            };
            self.phase = Phase::Checking(check.into());
            self.settle_on(size, Why::Suspected(lead.suspicion));
        } else if matches!(lead.suspicion, Suspicion::Failures(_)) {
            // Tasks fail even at the smallest size.
            self.usual_failures.accept(many);
            match many.is_outage() {
                true => self.search(size, 0.0, None, many, Why::Outage),
                false => self.follow(),
            }
        }
    }

    fn search(&mut self, size: usize, step: f64, cliff: Option<usize>, seen: Window, why: Why) {
        let size = self.bounds.clamp(size);
        self.phase =
            Phase::Searching(Search::new(size, step, cliff, seen, self.gauges.now.time).into());
        self.settle_on(size, why);
    }

    /// Follows the load, which needs no measurement of its own.
    fn move_to(&mut self, limit: usize, why: Why) {
        let from = std::mem::replace(&mut self.limit, limit);
        self.last_move = Some(Move {
            from,
            to: limit,
            why,
        });
    }

    fn settle_on(&mut self, limit: usize, why: Why) {
        // A trial may end at either of its sizes, so the move is from what was last decided.
        let from = self.last_move.map_or(self.limit, |it| it.to);
        self.last_move = Some(Move {
            from,
            to: limit,
            why,
        });
        self.ceiling = limit;
        self.measure_at(limit);
    }

    fn measure_at(&mut self, limit: usize) {
        let now = self.gauges.now;
        if limit != self.limit {
            let running = now.running.max(limit.min(now.running + now.waiting)) as f64;
            let spread = self
                .last_window
                .map_or(1.0, |it| it.turnover() / it.run_time());
            self.settling = Some(Settling {
                since: now.time,
                tasks: 4.0 * running * spread,
            });
            (self.limit, self.window) = (limit, Window::default());
        }
    }
}
