//! Looking for a reason to stop growing.

use super::{Controller, Phase};
use crate::controller::gauges::Gauges;
use crate::controller::lead::{Lead, Suspicion};
use crate::controller::search::{HALVING, Search};
use crate::controller::surge::Surge;
use crate::controller::window::Window;
use crate::controller::{Neighbours, Why};

/// A pool that has grown at its neighbours' cost keeps this share of its size.
const NEWCOMERS_SHARE: f64 = 0.3;

impl Controller {
    pub(super) fn watch_surge(&mut self, neighbours: &Neighbours) {
        let Phase::Following(surge) = &mut self.phase else {
            return;
        };
        let Gauges { now, recent, .. } = self.gauges;
        // A wait in a shared queue is much the same for every task.
        let is_even = self.last_window.unwrap_or(recent).variance() < 0.7;
        if let Some((mut lead, suspects)) = surge.take_lead(&self.gauges) {
            // Tasks that were stuck in a stall say nothing of how quick tasks can be.
            if let Some(old) = self.before_stall.take() {
                lead.quickest = lead.quickest.min(old.run_time());
            }
            self.check(lead, suspects.suspects().unwrap_or_default(), suspects);
        } else if let Some(began) = surge.began()
            && now.waiting > 0
            && self.limit >= 8
            && recent.completed >= 4.0
            && is_even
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
    pub(super) fn watch_windows(&mut self) {
        let (window, now) = (self.window, self.gauges.now);
        // A saturated search weighs failures in its trials, unless they are gross.
        let is_gross = self.usual_failures.are_grossly_exceeded_by(&window);
        let is_left_to_search = match &self.phase {
            Phase::Searching(search) => {
                window.is_saturated() && (search.is_trying_more() || !is_gross)
            }
            _ => false,
        };
        if self.usual_failures.call_for_a_check(&window) && !is_left_to_search {
            let lead = Lead::of_failures(&window, window.busy().max(0.9 * now.running as f64));
            return self.check(lead, window, Surge::default());
        } else if self.check_after_stall() || !window.is_complete() {
            return;
        }
        let is_steady = self
            .last_window
            .replace(window)
            .is_some_and(|it| window.is_like(&it));
        self.window = Window::default();
        if self.usual_failures.learn(window) {
            self.follow();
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

    /// If tasks end at their old rate again after a stall, the old bottleneck is probably back.
    /// Returns whether the window is kept for that question.
    fn check_after_stall(&mut self) -> bool {
        let (Some(old), Phase::Following(_)) = (self.before_stall, &self.phase) else {
            return false;
        };
        if self.gauges.silence > 3.0 * old.turnover() {
            self.window = Window::default();
        }
        let (window, running) = (self.window, self.gauges.now.running as f64);
        if window.seconds < 5.0 * old.turnover() || window.completed < 20.0 {
            return true;
        }
        self.before_stall = None;
        if (0.6..1.5).contains(&(window.rate() / old.rate())) && running > 1.5 * old.busy() {
            let many = Window::of(window.completed, running / window.rate(), running);
            let lead = Lead {
                suspicion: Suspicion::Excess,
                size: old.busy(),
                quickest: old.run_time(),
            };
            self.check(lead, many, Surge::default());
        }
        true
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
}
