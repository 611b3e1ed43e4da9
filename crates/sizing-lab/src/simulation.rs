//! A discrete-event simulation of pools, their CPUs and their downstream.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::time::Duration;

use fastrand::Rng;
use tower_acc::Algorithm;

use crate::controller::{Bounds, Controller, FIRST_PERMITS, Neighbours, READ_EVERY, Reading};
use crate::load::{Arrivals, Load, Spread, Work, normal};
use crate::record::{Ended, Record, Sizing};
use crate::service::Service;

/// What it costs a thread to wake, even for a task that only waits.
const CPU_OF_A_WAIT: f64 = 20e-6;

#[derive(Clone, Copy, Default)]
struct Task {
    pool: usize,
    work: Work,
    submitted: f64,
    started: Option<f64>,
    is_good: bool,
    /// The task that waits for this one.
    parent: Option<usize>,
}

enum Sizer {
    Own(Box<Controller>),
    Fixed(usize),
    Peer(Box<dyn Algorithm + Send>),
}

struct Pool {
    sizer: Sizer,
    totals: Reading,
    schedule: VecDeque<(f64, Work)>,
    queue: VecDeque<usize>,
    running: Vec<usize>,
    computing: usize,
}

/// Tasks by the time of their next event, as the bits of a float, which sort as it does.
type Events = BinaryHeap<Reverse<(u64, usize)>>;

struct World<'a> {
    load: &'a Load,
    sizing: Sizing,
    bounds: Bounds,
    random: Rng,
    now: f64,
    /// The time of day at the start, since trials keep to the clock.
    epoch: f64,
    /// The CPU time that a task would have had if it had always been computing.
    cpu_clock: f64,
    /// The logarithm of how much slower than usual every task is, and what moves it.
    drift: (f64, Rng),
    pools: Vec<Pool>,
    tasks: Vec<Option<Task>>,
    free: Vec<usize>,
    computing: Events,
    calling: Events,
    service: Service,
    neighbours: Neighbours,
    record: Record,
}

pub fn simulate(load: &Load, sizing: Sizing, seed: u64) -> Record {
    let mut world = World::new(load, sizing, seed);
    while world.now < load.seconds {
        world.run_until(world.now + READ_EVERY.as_secs_f64());
        world.take_readings();
    }
    let unfinished = world.tasks.iter().flatten().map(|task| Ended {
        submitted: task.submitted,
        started: task.started.unwrap_or(world.now),
        ended: world.now,
        useful: 0.0,
    });
    world.record.tasks.extend(unfinished);
    world.record
}

fn first(events: &Events) -> f64 {
    events
        .peek()
        .map_or(f64::INFINITY, |it| f64::from_bits(it.0.0))
}

impl Pool {
    fn limit(&self) -> usize {
        match &self.sizer {
            Sizer::Own(controller) => controller.limit(),
            Sizer::Fixed(size) => *size,
            Sizer::Peer(algorithm) => algorithm.max_concurrency(),
        }
    }
}

impl<'a> World<'a> {
    fn new(load: &'a Load, sizing: Sizing, seed: u64) -> Self {
        let mut random = Rng::with_seed(!seed);
        let epoch = 1e5 * random.f64();
        let bounds = Bounds {
            core: 1,
            max: load.max_size,
            cpus: (sizing == Sizing::Pool).then_some(load.cpus as usize),
            target_run_time: load.target_run_time,
        };
        let start = Reading {
            time: epoch,
            threads: if sizing == Sizing::Limit {
                FIRST_PERMITS
            } else {
                0
            },
            ..Reading::default()
        };
        let pool = |index| Pool {
            sizer: match sizing {
                Sizing::Pool | Sizing::Limit => Sizer::Own(Controller::new(&start, bounds).into()),
                Sizing::Fixed(size) => Sizer::Fixed(size),
                Sizing::Peer(peer) => Sizer::Peer(peer.algorithm()),
            },
            totals: start,
            schedule: load.schedule(index, seed).into(),
            queue: VecDeque::new(),
            running: Vec::new(),
            computing: 0,
        };
        Self {
            load,
            sizing,
            bounds,
            now: 0.0,
            epoch,
            cpu_clock: 0.0,
            drift: (0.0, random.fork()),
            random,
            pools: (0..load.pools).map(pool).collect(),
            tasks: Vec::new(),
            free: Vec::new(),
            computing: Events::new(),
            calling: Events::new(),
            service: Service::default(),
            neighbours: Neighbours::new(),
            record: Record::default(),
        }
    }

    fn task(&mut self, id: usize) -> &mut Task {
        self.tasks[id].as_mut().expect("the task has not ended")
    }

    fn take_readings(&mut self) {
        // A real machine's speed wanders, by 3 to 10% with a memory of a second.
        let wander = match self.load.spread {
            Spread::Lognormal(variation) => (variation / 10.0).clamp(0.03, 0.1),
            Spread::TwoKinds(..) => 0.03,
        };
        let (step, (drift, random)) = (READ_EVERY.as_secs_f64(), &mut self.drift);
        *drift += wander * (2.0 * step).sqrt() * normal(random) - step * *drift;
        for index in 0..self.pools.len() {
            let pool = &mut self.pools[index];
            if let Sizer::Own(controller) = &mut pool.sizer {
                let starts = pool
                    .running
                    .iter()
                    .map(|it| self.tasks[*it].and_then(|it| it.started));
                let mut ages = Vec::from_iter(starts.flatten().map(|it| self.now - it));
                pool.totals = Reading {
                    time: self.epoch + self.now,
                    running: pool.running.len(),
                    waiting: pool.queue.len(),
                    ..pool.totals
                };
                let max = self.bounds.max - self.load.max_dips_by * (self.now as usize / 2 % 2);
                let bounds = Bounds { max, ..self.bounds };
                controller.step(&pool.totals, &mut ages, bounds, &self.neighbours);
            }
            self.dispatch(index);
        }
        let threads = self.pools.iter().map(|it| it.totals.threads).sum();
        self.record.sizes.push((self.now, threads));
    }

    fn run_until(&mut self, end: f64) {
        loop {
            let runnable = self.computing.len() + self.load.busy_neighbours;
            let speed = f64::min(1.0, self.load.cpus / runnable as f64);
            let computed = self.now + (first(&self.computing) - self.cpu_clock).max(0.0) / speed;
            let answered = first(&self.calling);
            let next_of = |pool: &Pool| pool.schedule.front().map_or(f64::INFINITY, |it| it.0);
            let arrivals = self.pools.iter().map(next_of).enumerate();
            let (index, arrived) = arrivals.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
            let next = end.min(computed).min(answered).min(arrived);
            self.pass(next - self.now, speed);
            self.now = next;
            if next == computed {
                let Reverse((_, id)) = self.computing.pop().unwrap();
                let pool = self.task(id).pool;
                self.pools[pool].computing -= 1;
                self.call(id);
            } else if next == answered {
                let Reverse((_, id)) = self.calling.pop().unwrap();
                self.complete(id);
            } else if next == arrived {
                let (_, work) = self.pools[index].schedule.pop_front().unwrap();
                self.submit(index, work, None);
            } else {
                return;
            }
        }
    }

    fn pass(&mut self, seconds: f64, speed: f64) {
        self.cpu_clock += seconds * speed;
        let is_clocked = self.load.has_scheduler_statistics && self.sizing == Sizing::Pool;
        for pool in &mut self.pools {
            pool.totals.busy_time += seconds * pool.running.len() as f64;
            if is_clocked {
                pool.totals.on_cpu += seconds * speed * pool.computing as f64;
                pool.totals.asleep += seconds * (pool.running.len() - pool.computing) as f64;
            }
        }
    }

    fn submit(&mut self, index: usize, work: Work, parent: Option<usize>) {
        let pool = &mut self.pools[index];
        if pool.queue.len() >= self.load.queue_capacity && pool.running.len() >= pool.limit() {
            pool.totals.lost += 1;
            return self.record.rejections.push(self.now);
        }
        let id = self.free.pop().unwrap_or_else(|| {
            self.tasks.push(None);
            self.tasks.len() - 1
        });
        self.tasks[id] = Some(Task {
            pool: index,
            work,
            submitted: self.now,
            parent,
            ..Task::default()
        });
        pool.totals.parents += usize::from(parent.is_some());
        pool.queue.push_back(id);
        self.dispatch(index);
    }

    fn dispatch(&mut self, index: usize) {
        let pool = &mut self.pools[index];
        let limit = pool.limit();
        while pool.running.len() < limit
            && let Some(id) = pool.queue.pop_front()
        {
            let task = self.tasks[id].as_mut().expect("it is queued");
            task.started = Some(self.now);
            let computed = self.cpu_clock + task.work.cpu.max(CPU_OF_A_WAIT) * self.drift.0.exp();
            self.computing.push(Reverse((computed.to_bits(), id)));
            pool.running.push(id);
            pool.computing += 1;
        }
        // Threads start on demand, and a limit's permits are always there.
        let held = match self.sizing {
            Sizing::Pool => pool.totals.threads.min(limit),
            _ => limit,
        };
        pool.totals.threads = held.max(pool.running.len());
    }

    fn call(&mut self, id: usize) {
        let task = *self.task(id);
        if matches!(self.load.arrivals, Arrivals::Parents(_)) && task.parent.is_none() {
            return self.submit(task.pool, task.work, Some(id));
        }
        let (end, is_good) = self.service.call(
            self.load,
            self.now,
            Work {
                call: task.work.call * self.drift.0.exp(),
                ..task.work
            },
        );
        self.task(id).is_good = is_good;
        self.calling.push(Reverse((end.to_bits(), id)));
    }

    fn complete(&mut self, id: usize) {
        let Task {
            pool: index,
            is_good,
            parent,
            ..
        } = *self.task(id);
        let pool = &mut self.pools[index];
        pool.totals.parents -= usize::from(parent.is_some());
        for ending in [id].into_iter().chain(parent) {
            let task = self.tasks[ending].take().expect("it is running");
            let started = task.started.expect("it is running");
            let has_failed = !is_good && self.load.reports_failures;
            if let Sizer::Peer(algorithm) = &mut pool.sizer {
                let run_time = Duration::from_secs_f64(self.now - started);
                algorithm.update(run_time, pool.running.len(), has_failed, false);
            }
            let place = pool.running.iter().position(|it| *it == ending);
            pool.running.swap_remove(place.expect("it is running"));
            self.free.push(ending);
            pool.totals.completed += 1;
            pool.totals.failed += u64::from(has_failed);
            pool.totals.run_time += self.now - started;
            if task.parent.is_none() {
                self.record.tasks.push(Ended {
                    submitted: task.submitted,
                    started,
                    ended: self.now,
                    useful: if is_good {
                        task.work.length() / self.load.length
                    } else {
                        0.0
                    },
                });
            }
        }
        self.dispatch(index);
        if !matches!(self.load.arrivals, Arrivals::Random(..)) {
            let work = self.load.work(self.load.length, &mut self.random);
            self.submit(index, work, None);
        }
    }
}
