//! Keeping a check or a search going, and acting on what it finds.

use super::{Controller, MEMORY, Phase};
use crate::controller::Neighbours;
use crate::controller::check::{Check, Verdict};
use crate::controller::gauges::Gauges;
use crate::controller::lead::Suspicion;
use crate::controller::surge::Surge;
use crate::controller::window::Window;

impl Controller {
    pub(super) fn go_on_checking(&mut self, neighbours: &Neighbours) {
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
        if now.running <= self.limit {
            check.since_down = check.since_down + lap;
        }
        let (few, (verdict, why)) = match check.early_clearance() {
            Some(why) => (check.since_down, (Verdict::Cleared, why)),
            None if check.has_enough(&self.window) => {
                self.last_window = Some(self.window);
                (
                    self.window,
                    check.verdict(&self.window, &self.usual_failures),
                )
            }
            None if check.has_lost_its_load(&now) => return self.follow(),
            None => return,
        };
        self.window = Window::default();
        let Check {
            lead,
            sizes,
            many,
            follows_finding,
            ..
        } = **check;
        match (&verdict, lead.suspicion) {
            (Verdict::GoLower(next), _) if matches!(next.suspicion, Suspicion::Failures(_)) => {}
            (Verdict::Cleared, Suspicion::Failures(_)) => self.usual_failures.accept(few + many),
            _ if self.usual_failures.are_exceeded_by(&few) => self.usual_failures.accept(few),
            _ => {}
        }
        match verdict {
            Verdict::SearchFrom { size, cliff } => self.search(size, 0.0, cliff, few, why),
            Verdict::GoLower(lead) => {
                self.search(sizes.0, 0.0, None, few, why);
                self.check(lead, few, Surge::default());
            }
            Verdict::Cleared if follows_finding => self.search(sizes.1, 0.0, None, few, why),
            Verdict::Cleared => {
                self.settle_on(sizes.1.min(self.gauges.most(self.bounds)), why);
                self.follow();
            }
        }
    }

    pub(super) fn go_on_searching(&mut self, is_settled: bool, neighbours: &Neighbours) {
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
}
