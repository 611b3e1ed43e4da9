//! One process with a pool that has a budget. It follows the library's rules for reports and shares.

use livepool_messages::report::{Claim, Sequence};

use crate::chance::Chance;
use crate::demand::Load;
use crate::queue::{Queue, Settings, TICK};

pub struct Instance {
    pub name: usize,
    pub sequence: Sequence,
    pub floor: u64,
    pub most: u64,
    pub share: u64,
    is_granted: bool,
    /// What it has, which after a cut is more than its share until its tasks end.
    held: u64,
    /// The chance that it lets go in a tick.
    letting_go: f32,
    /// How much it would use with no bound.
    pub load: f32,
    /// True if a fixed number of callers each wait for their task, and false if tasks just arrive.
    has_callers: bool,
    queue: Queue,
    /// The ticks, the use in them, and the tasks that ran and were rejected, since the last answer.
    totals: [f32; 4],
    pub reports_at: f32,
    pub period: f32,
}

const RUN: f32 = 0.05;

impl Instance {
    pub fn start(name: usize, (floor, most): (u64, u64), now: f32, chance: &mut Chance) -> Self {
        Self {
            name,
            sequence: Sequence {
                run: chance.0.u32(..),
                number: 0,
                since: 0,
            },
            floor,
            most,
            share: floor,
            is_granted: false,
            held: floor,
            letting_go: chance.pick(&[1.0, 1.0, 0.5]),
            load: 0.0,
            has_callers: chance.happens(0.5),
            queue: Queue::default(),
            totals: [0.0; 4],
            reports_at: now,
            period: super::REPORT_SECONDS,
        }
    }

    pub fn slow_to_let_go(self) -> Self {
        Self {
            letting_go: 0.03,
            ..self
        }
    }

    pub fn holding(&self) -> u64 {
        self.held.max(self.share)
    }

    /// Returns the capacity that was at work.
    pub fn tick(&mut self, chance: &mut Chance) -> f32 {
        if self.held < self.share || chance.happens(self.letting_go) {
            self.held = self.share;
        }
        let size = self.share as f32;
        let (completed, rejected) = if self.has_callers {
            (self.queue.in_use, self.queue.backlog) =
                (self.load.min(size), (self.load - size).max(0.0));
            (self.queue.in_use / RUN * TICK, 0.0)
        } else {
            let settings = Settings {
                size,
                queue_capacity: 100.0,
                blocks: false,
            };
            let flow = self
                .queue
                .tick(settings, chance.count(self.load / RUN * TICK), RUN);
            (flow.completed, flow.rejected)
        };
        for (total, more) in
            self.totals
                .iter_mut()
                .zip([1.0, self.queue.in_use, completed, rejected])
        {
            *total += more;
        }
        self.queue.in_use
    }

    pub fn claim(&mut self, budget: u64) -> Claim {
        self.sequence.number += 1;
        let [ticks, used, completed, rejected] = self.totals.map(f64::from);
        let load = Load {
            share: self.share as f64,
            has_reached_share: true,
            mean_use: used / ticks.max(1.0),
            in_use: self.queue.in_use.into(),
            backlog: self.queue.backlog.into(),
            completed,
            turned_away: rejected,
            weight: 1.0,
        };
        Claim {
            budget,
            floor: self.floor,
            most: self.most,
            share: self.share,
            is_granted: self.is_granted,
            holding: self.holding(),
            demand: load.demand(),
        }
    }

    pub fn take(&mut self, share: u64) {
        (self.share, self.is_granted) = (share.max(self.floor), true);
        (self.sequence.since, self.totals) = (self.sequence.number, [0.0; 4]);
    }
}
