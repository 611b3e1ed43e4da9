//! The description of a load, which runs both in the simulation and on real threads.
//!
//! Times are in seconds.

use std::f64::consts::TAU;

use fastrand::Rng;

#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub seconds: f64,
    pub arrivals: Arrivals,
    /// Tasks that come all at once, beside the arrivals.
    pub batch: Option<Batch>,
    /// The mean time that a task takes when nothing holds it up.
    pub length: f64,
    pub spread: Spread,
    /// The share of that time for which a task computes, before it calls the downstream.
    pub cpu_share: f64,
    pub downstream: Downstream,
    /// Multiplies the time that a call takes.
    pub slowness: Curve,
    /// Multiplies the downstream's capacity.
    pub capacity: Curve,
    /// The downstream answers no call between these two times.
    pub freeze: Option<(f64, f64)>,
    /// A caller gives up after this long, and its call fails.
    pub timeout: f64,
    /// The share of calls that fail whatever the load, and the share of their time that they then take.
    pub flakiness: (f64, f64),
    /// Every call fails between these two times, as the flaky ones do.
    pub outage: Option<(f64, f64)>,
    pub reports_failures: bool,
    /// Each pool gets the whole load, and they share the CPUs and the downstream.
    pub pools: usize,
    /// The time between the starts of the pools.
    pub stagger: f64,
    /// The CPUs' worth of time that the process gets, which a quota may make a fraction.
    pub cpus: f64,
    /// Threads of other processes that compute all the time.
    pub busy_neighbours: usize,
    pub has_scheduler_statistics: bool,
    pub max_size: usize,
    /// In the simulation, the maximum is this much lower for two seconds in four, as a share of a budget may be.
    pub max_dips_by: usize,
    pub queue_capacity: usize,
    pub target_run_time: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Arrivals {
    /// Each of this many clients submits a task as soon as its last one has ended.
    Clients(usize),
    /// As `Clients`, but each task submits another to its own pool and waits for it.
    Parents(usize),
    /// Tasks come at random, at this rate times the curve.
    Random(f64, Curve),
}

#[derive(Clone, Copy, Debug)]
pub struct Batch {
    pub first: f64,
    pub every: f64,
    pub tasks: usize,
    pub length: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum Spread {
    /// A lognormal distribution with this coefficient of variation.
    Lognormal(f64),
    /// This share of the tasks takes this many times as long as the rest.
    TwoKinds(f64, f64),
}

#[derive(Clone, Copy, Debug)]
pub enum Downstream {
    Unlimited,
    /// It serves this many calls at a time, and the others wait their turn.
    Permits(f64),
    /// A call takes `1 + (calls / n)²` times as long, so that `n` calls give the most throughput.
    Thrashing(f64),
    /// A call fails, after the time given, if it makes the callers more than this many.
    Shedding(f64, f64),
    /// A call fails, after the time given, if it makes the calls more than this many a second.
    RateLimit(f64, f64),
}

/// A factor that changes over time. It is 1 wherever its variant does not say otherwise.
#[derive(Clone, Copy, Debug)]
pub enum Curve {
    Flat,
    Step {
        from: f64,
        to: f64,
        factor: f64,
    },
    /// It moves evenly to the factor, and stays there.
    Ramp {
        from: f64,
        to: f64,
        factor: f64,
    },
    /// It is at the factor for the last part of each period.
    Bursts {
        every: f64,
        lasting: f64,
        factor: f64,
    },
    /// It swings between 1 and the factor.
    Wave {
        every: f64,
        factor: f64,
    },
}

/// The time for which one task computes, and the time that its call would take on an idle downstream.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub cpu: f64,
    pub call: f64,
    pub is_doomed: bool,
}

impl Work {
    pub fn length(self) -> f64 {
        self.cpu + self.call
    }
}

impl Curve {
    pub fn at(self, time: f64) -> f64 {
        let (factor, progress) = match self {
            Self::Flat => (1.0, 0.0),
            Self::Step { from, to, factor } => (factor, (from..to).contains(&time).into()),
            Self::Ramp { from, to, factor } => (factor, (time - from) / (to - from)),
            Self::Bursts {
                every,
                lasting,
                factor,
            } => (factor, (time % every >= every - lasting).into()),
            Self::Wave { every, factor } => (factor, 0.5 - 0.5 * (TAU * time / every).cos()),
        };
        1.0 + (factor - 1.0) * f64::clamp(progress, 0.0, 1.0)
    }

    pub fn peak(self) -> f64 {
        match self {
            Self::Flat => 1.0,
            Self::Step { factor, .. }
            | Self::Ramp { factor, .. }
            | Self::Bursts { factor, .. }
            | Self::Wave { factor, .. } => factor.max(1.0),
        }
    }
}

pub fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos()
}

impl Spread {
    /// Returns a factor whose mean is 1.
    fn draw(self, random: &mut Rng) -> f64 {
        match self {
            Self::Lognormal(variation) => {
                let variance = variation.powi(2).ln_1p();
                (variance.sqrt() * normal(random) - variance / 2.0).exp()
            }
            Self::TwoKinds(share, times) => {
                let kind = if random.f64() < share { times } else { 1.0 };
                kind / (1.0 + share * (times - 1.0)) * Self::Lognormal(0.1).draw(random)
            }
        }
    }
}

impl Load {
    /// One pool on two CPUs, whose queue is always full of tasks that wait for 10 ms.
    pub const BASE: Self = Self {
        seconds: 22.0,
        arrivals: Arrivals::Clients(1000),
        batch: None,
        length: 0.01,
        spread: Spread::Lognormal(0.3),
        cpu_share: 0.0,
        downstream: Downstream::Unlimited,
        slowness: Curve::Flat,
        capacity: Curve::Flat,
        freeze: None,
        timeout: f64::INFINITY,
        flakiness: (0.0, 1.0),
        outage: None,
        reports_failures: true,
        pools: 1,
        stagger: 0.0,
        cpus: 2.0,
        busy_neighbours: 0,
        has_scheduler_statistics: true,
        max_size: 512,
        max_dips_by: 0,
        queue_capacity: 1024,
        target_run_time: None,
    };

    /// Draws a task whose mean length is `length`.
    pub fn work(&self, length: f64, random: &mut Rng) -> Work {
        let length = length * self.spread.draw(random);
        Work {
            cpu: length * self.cpu_share,
            call: length * (1.0 - self.cpu_share),
            is_doomed: random.f64() < self.flakiness.0,
        }
    }

    /// Lists what comes to one pool from outside: when, and the work. Clients' later tasks are not in it.
    pub fn schedule(&self, pool: usize, seed: u64) -> Vec<(f64, Work)> {
        let random = &mut Rng::with_seed(seed << 8 | pool as u64);
        let (start, mut tasks) = (pool as f64 * self.stagger, Vec::new());
        match self.arrivals {
            Arrivals::Clients(clients) | Arrivals::Parents(clients) => {
                tasks.extend((0..clients).map(|_| (start, self.work(self.length, random))));
            }
            Arrivals::Random(rate, curve) => {
                // Arrivals are drawn at the peak rate and thinned, so that none skips a burst.
                let mut time = start;
                while time < self.seconds {
                    time -= (1.0 - random.f64()).ln() / (rate * curve.peak());
                    if random.f64() * curve.peak() < curve.at(time) {
                        tasks.push((time, self.work(self.length, random)));
                    }
                }
            }
        }
        if let Some(batch) = self.batch {
            let times = std::iter::successors(Some(batch.first), |it| Some(it + batch.every));
            for time in times.take_while(|it| *it < self.seconds) {
                tasks.extend((0..batch.tasks).map(|_| (time, self.work(batch.length, random))));
            }
        }
        tasks.sort_by(|a, b| a.0.total_cmp(&b.0));
        tasks
    }
}
