//! The phases, and the moves between them.

use super::check::{Check, Lead, Suspicion, Verdict};
use super::gauges::Gauges;
use super::search::{HALVING, Search};
use super::surge::Surge;
use super::window::Window;
use super::{AGES_SAMPLED, Bounds, FIRST_PERMITS, Move, Neighbours, Reading, Why, size_for};

/// For how long the load is watched before the limit comes down to it.
const CALM: f64 = 1.0;
/// A bottleneck is forgotten when no task has waited for this long.
const MEMORY: f64 = 60.0;
/// A silence of three run times is a stall, if it is at least this long.
const SHORTEST_STALL: f64 = 0.05;
/// A pool that has grown at its neighbours' cost keeps this share of its size.
const NEWCOMERS_SHARE: f64 = 0.3;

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
    /// A window with the failures that have nothing to do with the size.
    usual_failures: Window,
    /// When to search again while at the highest size. It is `None` until that size has been checked.
    search_at: Option<f64>,
}

fn no_failures() -> Window {
    Window::of(1000.0, 1.0, 1.0)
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
            usual_failures: no_failures(),
            search_at: None,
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
        (self.bounds, self.ceiling) = (bounds, bounds.clamp(self.ceiling));
        let most = self.gauges.most(bounds);
        let (limit, why) = match bounds.clamp(self.limit) {
            limit if limit != self.limit => (limit, Why::Bounds),
            // The share of a CPU is only an estimate, so the limit has some slack.
            limit if 2 * limit > 3 * most && self.gauges.now.running > most => {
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

    fn watch_surge(&mut self, neighbours: &Neighbours) {
        let Phase::Following(surge) = &mut self.phase else {
            return;
        };
        let Gauges { now, recent, .. } = self.gauges;
        if let Some((lead, suspects)) = surge.take_lead(&self.gauges) {
            self.check(lead, suspects.suspects().unwrap_or_default(), suspects);
        } else if let Some(began) = surge.began()
            && now.waiting > 0
            && self.limit >= 8
            && recent.completed >= 4.0
            && neighbours.have_slowed_to(
                recent.run_time(),
                began.max(now.time - 0.05 - recent.run_time()),
            )
        {
            let size = (self.limit as f64 * NEWCOMERS_SHARE) as usize;
            self.search(size, HALVING, None, recent, Why::Shared(recent.run_time()));
        }
    }

    /// Looks for what a surge does not show: failures, and changes at a steady size.
    fn watch_windows(&mut self) {
        let (window, now) = (self.window, self.gauges.now);
        // A saturated search weighs failures in its trials, unless they are gross.
        let is_left_to_search = matches!(&self.phase, Phase::Searching(search)
            if window.is_saturated() && (search.is_trying_more() || window.failing() < self.usual_failures.failing() + 0.25));
        if window.fails_more_than(&self.usual_failures, 3.0) && !is_left_to_search {
            let lead = Lead::of_failures(&window, window.busy().max(0.9 * now.running as f64));
            return self.check(lead, window, Surge::default());
        } else if !window.is_complete() {
            return;
        }
        let is_steady = self
            .last_window
            .replace(window)
            .is_some_and(|it| window.is_like(&it));
        self.window = Window::default();
        if self.usual_failures.fails_more_than(&window, 3.0) {
            self.usual_failures = no_failures();
        }
        if let Some(target) = self
            .bounds
            .target_run_time
            .filter(|it| window.run_time() > *it)
        {
            let size = window.busy() * (target / window.run_time()).max(0.5);
            self.search(
                self.limit.min(size as usize),
                0.0,
                None,
                window,
                Why::Target(window.run_time()),
            );
        } else if is_steady && matches!(self.phase, Phase::Following(_)) {
            self.watch_steady(window);
        }
    }

    fn watch_steady(&mut self, window: Window) {
        let (best, now) = (*self.best.get_or_insert(window), self.gauges.now.time);
        let is_at_top = window.is_saturated() && self.limit >= self.gauges.most(self.bounds);
        // Clients that wait for their answers never queue here, however slow the downstream gets.
        let has_slumped = window.ends_fewer_than(&best)
            && window.is_slower_than(&best, 1.4)
            && (4.0..4.0 * best.busy()).contains(&window.busy());
        match self.search_at {
            None if is_at_top => self.check(
                Lead::new(Suspicion::Excess, 0.5 * window.busy()),
                window,
                Surge::default(),
            ),
            Some(time) if is_at_top && now + 2.0 * window.turnover() > time => {
                self.phase =
                    Phase::Searching(Search::new(self.limit, 0.0, None, window, now).into());
            }
            _ if has_slumped => {
                let suspicion = Suspicion::Crowding(window.run_time() / best.run_time());
                self.check(
                    Lead::new(suspicion, 0.6 * window.busy()),
                    window,
                    Surge::default(),
                );
            }
            _ if window.throughput() >= best.throughput()
                || window.run_time() <= 1.2 * best.run_time() =>
            {
                self.best = Some(window);
            }
            _ => {}
        }
    }

    fn go_on_checking(&mut self, neighbours: &Neighbours) {
        let Phase::Checking(check) = &mut self.phase else {
            return;
        };
        let Gauges {
            now, lap, recent, ..
        } = self.gauges;
        if matches!(check.lead.suspicion, Suspicion::Crowding(_)) && lap.completed > 0.0 {
            neighbours.report_slowing_to(recent.run_time(), now.time);
        }
        check.many = check.suspects.suspects().unwrap_or(check.many);
        if !check.has_enough(&self.window) {
            return;
        }
        let few = std::mem::take(&mut self.window);
        let (verdict, why) = check.verdict(&few, &self.usual_failures);
        let Check {
            lead,
            sizes,
            many,
            follows_finding,
            ..
        } = **check;
        self.last_window = Some(few);
        self.usual_failures = match (&verdict, lead.suspicion) {
            (Verdict::GoLower(next), _) if matches!(next.suspicion, Suspicion::Failures(_)) => {
                self.usual_failures
            }
            (Verdict::Cleared, Suspicion::Failures(_)) => few + many,
            _ if few.fails_more_than(&self.usual_failures, 3.0) => few,
            _ => self.usual_failures,
        };
        match verdict {
            Verdict::SearchFrom { size, cliff } => self.search(size, 0.0, cliff, few, why),
            Verdict::GoLower(lead) => {
                self.search(sizes.0, 0.0, None, few, why);
                self.check(lead, few, Surge::default());
            }
            Verdict::Cleared if follows_finding => self.search(sizes.1, 0.0, None, few, why),
            Verdict::Cleared => {
                self.settle_on(sizes.1, why);
                self.follow();
            }
        }
    }

    fn go_on_searching(&mut self, is_settled: bool, neighbours: &Neighbours) {
        let Phase::Searching(search) = &mut self.phase else {
            return;
        };
        let Gauges {
            now, lap, recent, ..
        } = self.gauges;
        let slowdown = (recent.run_time() / search.usual_run_time).ln();
        if lap.is_saturated() && lap.completed > 0.0 && slowdown > 0.04 + recent.error() {
            neighbours.report_slowing_to(recent.run_time(), now.time);
        }
        let mut most = self.gauges.most(self.bounds);
        if let (Some(target), Some(window)) = (self.bounds.target_run_time, self.last_window) {
            most = most.min(
                self.bounds
                    .clamp((window.busy() * target / window.run_time()) as usize),
            );
        }
        let why = search.add(&self.gauges, is_settled, (self.bounds.clamp(0), most));
        let size = self.bounds.clamp(search.limit());
        let is_over = search.is_free && most == self.gauges.most(self.bounds)
            || now.time > search.pressed_at + MEMORY;
        self.search_at = Some(search.rests_until);
        match why {
            Some(why) => self.settle_on(size, why),
            None if size != self.ceiling => {
                self.ceiling = size;
                self.measure_at(if lap.is_saturated() {
                    size
                } else {
                    size.min(self.limit)
                });
            }
            None => {}
        }
        if is_over {
            self.follow();
        }
    }

    fn rise_for_waiting_tasks(&mut self) {
        let Gauges { now, silence, .. } = self.gauges;
        let most = self.gauges.most(self.bounds);
        let wanted = most.min(self.limit.max(now.running) + now.waiting);
        if now.waiting == 0 || wanted <= self.limit {
            return;
        }
        if wanted > self.ceiling
            && matches!(self.phase, Phase::Following(_))
            && !self.is_past_target()
        {
            let ceiling = wanted.min(self.limit.max(now.running) + self.gauges.pace(self.limit));
            if ceiling > self.ceiling {
                (self.ceiling, self.search_at) = (ceiling, None);
            }
        }
        if self.ceiling > self.limit {
            let why = if silence > 0.01 {
                Why::Stall(silence)
            } else {
                Why::Burst(now.waiting)
            };
            self.move_to(wanted.min(self.ceiling), why);
        }
    }

    fn come_down_when_calm(&mut self) {
        let Gauges { now, lap, .. } = self.gauges;
        self.calm = if 2 * now.waiting > self.limit {
            Window::default()
        } else {
            self.calm + lap
        };
        if self.calm.seconds < CALM {
            return;
        }
        let calm = std::mem::take(&mut self.calm);
        // With no queue, a lower limit would turn the next burst away too.
        if self.bounds.cpus.is_none()
            || self.gauges.lost_at.is_some_and(|it| now.time < it + MEMORY)
        {
            return;
        }
        let limit = self
            .bounds
            .clamp(size_for(calm.busy().max(0.9 * now.running as f64)));
        let is_worth_a_move =
            10 * limit < 9 * self.limit || limit == self.bounds.clamp(0) && limit < self.limit;
        if now.waiting == 0 && calm.is_calm() && is_worth_a_move {
            self.move_to(limit, Why::Load(calm.busy()));
        }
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
                follows_finding,
            };
            self.phase = Phase::Checking(check.into());
            self.settle_on(size, Why::Suspected(lead.suspicion));
        } else if matches!(lead.suspicion, Suspicion::Failures(_)) {
            // Tasks fail even at the smallest size.
            self.usual_failures = many;
            self.follow();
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
        self.last_move = Some(Move {
            from: self.limit,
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
