//! Following the load up and down.

use super::{Controller, MEMORY, Phase};
use crate::controller::gauges::Gauges;
use crate::controller::window::Window;
use crate::controller::{Why, size_for};

/// For how long the load is watched before the limit comes down to it.
const CALM: f64 = 1.0;

impl Controller {
    pub(super) fn rise_for_waiting_tasks(&mut self) {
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
                self.ceiling = ceiling;
                if self.checked_max.is_none_or(|it| ceiling > it + it / 3) {
                    (self.search_at, self.checked_max) = (None, None);
                }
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

    pub(super) fn come_down_when_calm(&mut self) {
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
}
