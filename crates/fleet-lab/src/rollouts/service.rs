//! A generated service: its instances, their loads, and what disturbs them.

use crate::chance::{Chance, Episodes};
use crate::judge::{Past, Reading};
use crate::queue::{Flow, Queue, Settings, TICK};

pub const REPORT_SECONDS: f32 = 5.0;
const TICKS: usize = (REPORT_SECONDS / TICK) as usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Steady,
    /// All instances' loads rise and fall together, by a factor of ten in 100 seconds.
    Waves,
    /// Each instance has its own bursts, of two to four times the load.
    Bursts,
    /// Each instance gets a batch about once a minute, on top of a light load.
    Batches,
}

/// A pool's settings, and what follows from them for its tasks.
#[derive(Clone, Copy)]
pub struct Behaviour {
    pub settings: Settings,
    pub run: f32,
    pub failing: f32,
    /// The share of rejected tasks that are submitted again.
    pub retried: f32,
}

/// What a pool has in common on all instances.
#[derive(Clone, Copy)]
pub struct Design {
    pub behaviour: Behaviour,
    pub shape: Shape,
    /// The tasks a second on a usual instance, at the top of a wave and between bursts.
    pub rate: f32,
    batch: f32,
}

impl Design {
    pub fn draw(shape: Shape, chance: &mut Chance) -> Self {
        let (size, run) = (
            chance.spanning(4.0, 64.0).round(),
            chance.spanning(0.005, 0.2),
        );
        let utilisation = match shape {
            Shape::Batches => chance.between(0.0, 0.1),
            _ if chance.happens(0.1) => chance.between(1.0, 2.0),
            _ => chance.between(0.15, 0.7),
        };
        let settings = Settings {
            size,
            queue_capacity: chance.spanning(50.0, 1000.0),
            blocks: false,
        };
        Self {
            behaviour: Behaviour {
                settings,
                run,
                failing: chance.pick(&[0.0, 0.0, 0.002, 0.02]),
                retried: chance.pick(&[0.0, 0.0, 0.0, 0.6]),
            },
            shape,
            rate: utilisation * size / run,
            batch: (chance.spanning(0.3, 4.0) * size / run).max(100.0),
        }
    }
}

pub struct Instance {
    pub pools: Vec<Pool>,
    chance: Chance,
    time: f32,
    /// The instance's load, as a multiple of a usual one's.
    weight: f32,
    /// A neighbour slows all of its tasks down, and a fault in its network makes some fail.
    neighbour: Episodes,
    fault: Episodes,
}

pub struct Pool {
    design: Design,
    pub behaviour: Behaviour,
    pub past: Past,
    queue: Queue,
    bursts: Episodes,
    next_batch: f32,
    retries: f32,
}

impl Instance {
    pub fn draw(designs: &[Design], is_uneven: bool, is_noisy: bool, mut chance: Chance) -> Self {
        let pool = |design: &Design| Pool {
            design: *design,
            behaviour: design.behaviour,
            past: Past::default(),
            queue: Queue::default(),
            bursts: Episodes::new(60.0, 5.0, (2.0, 4.0), &mut chance),
            next_batch: chance.between(0.0, 60.0),
            retries: 0.0,
        };
        let rarity = if is_noisy { 1.0 } else { f32::INFINITY };
        Self {
            pools: designs.iter().map(pool).collect(),
            time: chance.between(0.0, 6.0),
            weight: (chance.normal() * if is_uneven { 0.5 } else { 0.03 }).exp(),
            neighbour: Episodes::new(300.0 * rarity, 15.0, (1.5, 4.0), &mut chance),
            fault: Episodes::new(1800.0 * rarity, 5.0, (0.05, 0.5), &mut chance),
            chance,
        }
    }

    /// Runs until the next report, and returns what that says of each pool.
    pub fn report(&mut self) -> Vec<Reading> {
        let disturbances = [(); TICKS].map(|()| {
            self.time += TICK;
            let slowdown = self.neighbour.advance(TICK, &mut self.chance);
            let failing = self.fault.advance(TICK, &mut self.chance);
            (self.time, slowdown.unwrap_or(1.0), failing.unwrap_or(0.0))
        });
        let report = |pool: &mut Pool| {
            let mut failing = 0.0;
            let flows = disturbances.map(|(time, slowdown, fault)| {
                let flow = pool.tick(time, self.weight, slowdown, &mut self.chance);
                failing += flow.completed * (pool.behaviour.failing + fault);
                flow
            });
            let reading = pool.reading(flows, self.chance.count(failing));
            pool.past.add(&reading);
            reading
        };
        self.pools.iter_mut().map(report).collect()
    }
}

impl Pool {
    fn tick(&mut self, time: f32, weight: f32, slowdown: f32, chance: &mut Chance) -> Flow {
        let (design, mut batch) = (self.design, 0.0);
        let swell = match design.shape {
            Shape::Waves => (time % 100.0 / 10.0)
                .min(8.0 - time % 100.0 / 10.0)
                .clamp(0.1, 1.0),
            Shape::Bursts => self.bursts.advance(TICK, chance).unwrap_or(1.0),
            Shape::Batches if time >= self.next_batch => {
                self.next_batch += chance.between(45.0, 75.0);
                batch = design.batch * chance.between(0.5, 1.5);
                1.0
            }
            Shape::Batches | Shape::Steady => 1.0,
        };
        let submitted = chance.count(weight * (design.rate * swell * TICK + batch)) + self.retries;
        let run = self.behaviour.run * slowdown * (1.0 + 0.1 * chance.normal());
        let flow = self.queue.tick(self.behaviour.settings, submitted, run);
        self.retries = flow.rejected * self.behaviour.retried;
        flow
    }

    fn reading(&self, mut flows: [Flow; TICKS], failed: f32) -> Reading {
        let total = |of: fn(&Flow) -> f32| flows.iter().map(of).sum::<f32>();
        let (settings, completed) = (self.behaviour.settings, total(|it| it.completed));
        let queued = self.queue.backlog.min(settings.queue_capacity);
        let reading = Reading {
            seconds: REPORT_SECONDS,
            submitted: total(|it| it.submitted),
            completed,
            never_ran: total(|it| it.rejected),
            ran_badly: failed.min(completed),
            wait_p95: None,
            mean_run: (completed > 0.0).then(|| total(|it| it.run * it.completed) / completed),
            max_size: settings.size,
            in_use: self.queue.in_use,
            queued,
            waiting_for_room: self.queue.backlog - queued,
        };
        flows.sort_unstable_by(|a, b| b.wait.total_cmp(&a.wait));
        let mut slowest = 0.0;
        let p95 = flows.iter().find(|it| {
            slowest += it.completed;
            slowest > 0.05 * completed
        });
        Reading {
            wait_p95: p95.map(|it| it.wait),
            ..reading
        }
    }
}
