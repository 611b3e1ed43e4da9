//! `Growth::Auto` for a limit, with the controller that pools have.
//!
//! The controller counts requests, as it would threads. Where requests have weights, each of its
//! units stands for one request of the usual weight, or a limit in bytes would grow from a few bytes.

use super::ledger::{Counts, Ledger};
use crate::controller::{AGES_SAMPLED, Bounds, Controller, FIRST_PERMITS, Reading};
use crate::settings::{Growth, Kind, Settings};
use crate::sizing::{Cadence, NEIGHBOURS, time_of_day};
use crate::stats::SizeMove;
use crate::sync::Nanos;

/// The usual weight is the mean of about this many of the latest requests.
const WEIGHTS_KEPT: f64 = 1_000.0;
/// The unit follows the usual weight only when they differ by this factor, since a new unit moves
/// the limit.
const UNIT_TOLERANCE: f64 = 1.25;

pub(super) struct Sizing {
    pub(super) cadence: Cadence,
    pub(super) last_move: Option<SizeMove>,
    limit: usize,
    /// The weight that one of the controller's units stands for.
    unit: f64,
    /// The number and the total weight of the latest requests.
    latest: (f64, f64),
    /// `None` before the first reading.
    previous: Option<Previous>,
}

struct Previous {
    controller: Controller,
    counts: Counts,
    /// The ledger's busy time, and the same in the controller's units.
    busy: (f64, f64),
}

impl Sizing {
    /// Starts, keeps or ends sizing, and returns the limit that the settings then give. A limit
    /// starts small, as a pool does, but with room beside the weight that is in use.
    pub(super) fn follow(
        sizing: &mut Option<Box<Self>>,
        settings: &Settings,
        in_use: usize,
    ) -> usize {
        if settings.growth != Growth::Auto {
            *sizing = None;
            return settings.max_size;
        }
        let sizing = sizing.get_or_insert_with(|| {
            Box::new(Self {
                cadence: Cadence::default(),
                last_move: None,
                limit: in_use.saturating_mul(2).max(FIRST_PERMITS),
                unit: 1.0,
                latest: (0.0, 0.0),
                previous: None,
            })
        });
        sizing.limit.clamp(settings.min_size, settings.max_size)
    }

    /// Takes a reading if one is due, and returns the limit.
    pub(super) fn step_if_due(
        &mut self,
        ledger: &Ledger,
        settings: &Settings,
        now: Nanos,
    ) -> usize {
        if self.cadence.next.take_if(|it| *it <= now).is_some() {
            self.step(ledger, settings, now);
        }
        if ledger.permits + ledger.queued() > 0 {
            self.cadence.wake(now);
        }
        self.limit.clamp(settings.min_size, settings.max_size)
    }

    fn step(&mut self, ledger: &Ledger, settings: &Settings, now: Nanos) {
        let counts = ledger.counts;
        self.weigh(&counts);
        let unit = self.unit;
        let units = |weight: usize| (weight as f64 / unit).ceil() as usize;
        let bounds = Bounds {
            core: units(settings.min_size),
            max: units(settings.max_size),
            cpus: None,
            target_run_time: settings.target_run_time.map(|it| it.as_secs_f64()),
        };
        let busy = ledger.busy(now);
        let (before, so_far) = self.previous.as_ref().map_or((busy, 0.0), |it| it.busy);
        let controller = self.previous.take().map(|it| it.controller);
        let reading = Reading {
            time: time_of_day(now),
            completed: counts.completed,
            failed: counts.panicked + counts.failed,
            lost: counts.refused + counts.expired,
            run_time: ledger.run_time.sum().as_secs_f64(),
            busy_time: so_far + (busy - before) / unit,
            // Unlike threads, permits need no starting.
            threads: controller
                .as_ref()
                .map_or(units(self.limit), Controller::limit),
            running: (ledger.in_use as f64 / unit).round() as usize,
            waiting: ledger.queued(),
            ..Reading::default()
        };
        let mut controller = controller.unwrap_or_else(|| Controller::new(&reading, bounds));
        controller.step(
            &reading,
            &mut ledger.ages(AGES_SAMPLED, now),
            bounds,
            &NEIGHBOURS,
        );

        let weight = |units: usize| {
            ((units as f64 * unit).round() as usize).clamp(settings.min_size, settings.max_size)
        };
        self.last_move = controller
            .last_move()
            .map(|it| SizeMove::new(it, Kind::Limit, weight));
        self.limit = weight(controller.limit());
        self.cadence.pay(now, controller.is_pressed());
        let busy = (busy, reading.busy_time);
        self.previous = Some(Previous {
            controller,
            counts,
            busy,
        });
    }

    /// Updates the unit from the requests that have come since the last reading.
    fn weigh(&mut self, counts: &Counts) {
        let before = self
            .previous
            .as_ref()
            .map(|it| it.counts)
            .unwrap_or_default();
        let admitted = |it: &Counts| it.submitted - it.refused;
        let requests = self.latest.0 + (admitted(counts) - admitted(&before)) as f64;
        let weight = self.latest.1 + (counts.admitted_weight - before.admitted_weight) as f64;
        let kept = (WEIGHTS_KEPT / requests).min(1.0);
        self.latest = (requests * kept, weight * kept);
        let usual = (weight / requests).max(1.0);
        if usual > self.unit * UNIT_TOLERANCE || usual < self.unit / UNIT_TOLERANCE {
            self.unit = usual;
        }
    }
}
