//! A discrete-event simulation of pools, CPUs and a downstream.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::sizing::{Bounds, Controller, Reading};

const QUEUE: usize = 1000;
const READ_EVERY: f64 = 0.015;
const CPU_OF_A_WAIT: f64 = 20e-6;

/// What a task waits for, after it has computed.
#[derive(Clone, Copy)]
pub(super) enum Downstream {
    Open,
    /// The downstream has this many permits, and gives them out in turn.
    Permits(usize),
    /// A call takes `1 + (calls / n)²` times as long.
    Thrashing(f64),
    /// A call fails at once if this many are under way.
    Shedding(usize),
    /// Each task waits for a child on its own pool, and this many are always under way.
    Children(usize),
}

#[derive(Clone, Copy)]
pub(super) struct Load {
    pub(super) pools: usize,
    /// The CPUs' worth of time that the process gets, which a quota may make a fraction.
    pub(super) cpus: f64,
    /// Seconds between the starts of the pools.
    pub(super) stagger: f64,
    pub(super) cpu: f64,
    /// Gives a task's wait at each time. Infinity freezes the downstream.
    pub(super) wait: fn(f64) -> f64,
    /// Gives the arrival rate at each time. `None` keeps the queue full.
    pub(super) rate: Option<fn(f64) -> f64>,
    pub(super) downstream: Downstream,
    /// The coefficient of variation of each duration.
    pub(super) variation: f64,
    pub(super) has_scheduler_statistics: bool,
    pub(super) target_run_time: Option<f64>,
}

/// The totals of all pools at one reading.
pub(super) struct Moment {
    pub(super) time: f64,
    pub(super) threads: usize,
    pub(super) served: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Task {
    pool: usize,
    /// When the task was queued, and later when it started, in nanoseconds.
    since: u64,
    /// When the task that waits for this one started.
    parent: Option<u64>,
}

struct Pool {
    controller: Controller,
    totals: Reading,
    queue: VecDeque<Task>,
    busy: usize,
    computing: usize,
    next_arrival: f64,
}

type EventQueue = BinaryHeap<Reverse<(u64, Task)>>;

pub(super) struct World {
    load: Load,
    random: fastrand::Rng,
    now: f64,
    /// The CPU time that a task would have had if it had always been computing.
    cpu_clock: f64,
    /// The logarithm of how much slower than usual everything is.
    drift: f64,
    pools: Vec<Pool>,
    computing: EventQueue,
    calling: EventQueue,
    awaiting_permit: VecDeque<Task>,
    served: u64,
    pub(super) moments: Vec<Moment>,
    /// When each task started, and how long it had waited.
    pub(super) waits: Vec<(f64, f64)>,
}

fn nanos(seconds: f64) -> u64 {
    (seconds * 1e9) as u64
}

fn first(events: &EventQueue) -> f64 {
    events
        .peek()
        .map_or(f64::INFINITY, |it| it.0.0 as f64 / 1e9)
}

impl World {
    pub(super) fn run(load: Load, seconds: f64, seed: u64) -> Self {
        let bounds = Bounds {
            core: 1,
            max: 512,
            cpus: load.cpus as usize,
            target_run_time: load.target_run_time,
        };
        let pool = |index| Pool {
            controller: Controller::new(&Reading::default(), bounds),
            totals: Reading::default(),
            queue: VecDeque::new(),
            busy: 0,
            computing: 0,
            next_arrival: index as f64 * load.stagger,
        };
        let mut world = Self {
            load,
            random: fastrand::Rng::with_seed(seed),
            now: 0.0,
            cpu_clock: 0.0,
            drift: 0.0,
            pools: (0..load.pools).map(pool).collect(),
            computing: EventQueue::new(),
            calling: EventQueue::new(),
            awaiting_permit: VecDeque::new(),
            served: 0,
            moments: Vec::new(),
            waits: Vec::new(),
        };
        while world.now < seconds {
            world.run_until(world.now + READ_EVERY);
            world.take_readings(bounds);
        }
        world
    }

    fn normal(&mut self) -> f64 {
        let radius = (-2.0 * (1.0 - self.random.f64()).ln()).sqrt();
        radius * (std::f64::consts::TAU * self.random.f64()).cos()
    }

    fn duration(&mut self, mean: f64) -> f64 {
        let variance = (1.0 + self.load.variation.powi(2)).ln();
        mean * (self.drift + variance.sqrt() * self.normal() - variance / 2.0).exp()
    }

    fn take_readings(&mut self, bounds: Bounds) {
        // The drift wanders by a tenth of the variation, and decays within a second.
        self.drift += self.load.variation / 10.0 * (2.0 * READ_EVERY).sqrt() * self.normal()
            - READ_EVERY * self.drift;
        for index in 0..self.pools.len() {
            let pool = &mut self.pools[index];
            (pool.totals.time, pool.totals.waiting) = (self.now, pool.queue.len());
            pool.totals.has_idle_thread = pool.busy < pool.totals.threads;
            pool.controller.step(&pool.totals, bounds);
            self.dispatch(index);
        }
        self.moments.push(Moment {
            time: self.now,
            threads: self.pools.iter().map(|it| it.totals.threads).sum(),
            served: self.served,
        });
    }

    fn run_until(&mut self, end: f64) {
        loop {
            let speed = f64::min(1.0, self.load.cpus / self.computing.len() as f64);
            let computed = self.now + (first(&self.computing) - self.cpu_clock).max(0.0) / speed;
            let is_frozen = (self.load.wait)(self.now).is_infinite();
            let answered = if is_frozen {
                f64::INFINITY
            } else {
                first(&self.calling).max(self.now)
            };
            let arrivals = self.pools.iter().map(|it| it.next_arrival).enumerate();
            let (index, arrived) = arrivals.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
            let next = end.min(computed).min(answered).min(arrived);
            self.pass(next - self.now, speed);
            self.now = next;
            if next == computed {
                let Reverse((_, task)) = self.computing.pop().unwrap();
                self.pools[task.pool].computing -= 1;
                self.call(task);
            } else if next == answered {
                let Reverse((_, task)) = self.calling.pop().unwrap();
                self.served += 1;
                self.awaiting_permit
                    .pop_front()
                    .into_iter()
                    .for_each(|it| self.call(it));
                self.complete(task);
            } else if next == arrived {
                self.arrive(index);
            } else {
                return;
            }
        }
    }

    fn pass(&mut self, seconds: f64, speed: f64) {
        self.cpu_clock += seconds * speed;
        for Pool {
            totals,
            busy,
            computing,
            ..
        } in &mut self.pools
        {
            totals.busy_time += seconds * *busy as f64;
            if self.load.has_scheduler_statistics {
                totals.scheduling.busy = totals.busy_time;
                totals.scheduling.on_cpu += seconds * speed * *computing as f64;
                totals.scheduling.waiting += seconds * (1.0 - speed) * *computing as f64;
            }
        }
    }

    fn arrive(&mut self, pool: usize) {
        let (tasks, gap) = match (self.load.rate, self.load.downstream) {
            (Some(rate), _) => (1, -(1.0 - self.random.f64()).ln() / rate(self.now)),
            (None, Downstream::Children(parents)) => (parents, f64::INFINITY),
            (None, _) => (QUEUE, f64::INFINITY),
        };
        self.pools[pool].next_arrival += gap;
        (0..tasks).for_each(|_| self.submit(pool, None));
    }

    fn submit(&mut self, index: usize, parent: Option<u64>) {
        let pool = &mut self.pools[index];
        pool.totals.submitted += 1;
        pool.totals.parents += usize::from(parent.is_some());
        if pool.queue.len() == QUEUE {
            pool.totals.lost += 1;
            return;
        }
        pool.queue.push_back(Task {
            pool: index,
            since: nanos(self.now),
            parent,
        });
        self.dispatch(index);
    }

    fn dispatch(&mut self, index: usize) {
        let limit = self.pools[index].controller.limit();
        while self.pools[index].busy < limit
            && let Some(mut task) = self.pools[index].queue.pop_front()
        {
            let queued_at = std::mem::replace(&mut task.since, nanos(self.now));
            self.waits
                .push((self.now, self.now - queued_at as f64 / 1e9));
            let done = self.cpu_clock + self.duration(self.load.cpu.max(CPU_OF_A_WAIT));
            self.computing.push(Reverse((nanos(done), task)));
            self.pools[index].busy += 1;
            self.pools[index].computing += 1;
        }
        let pool = &mut self.pools[index];
        pool.totals.threads = pool.totals.threads.min(limit).max(pool.busy);
    }

    fn call(&mut self, task: Task) {
        let (calls, wait) = (self.calling.len(), (self.load.wait)(self.now));
        let wait = if wait.is_finite() {
            wait
        } else {
            (self.load.wait)(0.0)
        };
        let mean = match self.load.downstream {
            Downstream::Permits(permits) if calls >= permits => {
                return self.awaiting_permit.push_back(task);
            }
            Downstream::Shedding(most) if calls >= most => return self.complete(task),
            Downstream::Children(_) if task.parent.is_none() => {
                return self.submit(task.pool, Some(task.since));
            }
            Downstream::Thrashing(knee) => wait * (1.0 + ((calls + 1) as f64 / knee).powi(2)),
            _ => wait,
        };
        let answered = self.now + self.duration(mean);
        self.calling.push(Reverse((nanos(answered), task)));
    }

    fn complete(&mut self, task: Task) {
        let pool = &mut self.pools[task.pool];
        pool.totals.parents -= usize::from(task.parent.is_some());
        for started in [task.since].into_iter().chain(task.parent) {
            pool.busy -= 1;
            pool.totals.completed += 1;
            pool.totals.run_time += self.now - started as f64 / 1e9;
        }
        self.dispatch(task.pool);
        if self.load.rate.is_none() {
            self.submit(task.pool, None);
        }
    }
}
