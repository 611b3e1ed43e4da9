//! Makes up a load from a seed, and finds the best fixed size for it.

use fastrand::Rng;

use crate::controller::READ_EVERY;
use crate::load::{Arrivals, Batch, Curve, Downstream, Load, Spread};
use crate::record::{Figures, Sizing};
use crate::simulation::simulate;

/// No load asks for many more tasks a second than this, so that two real cores can run it.
const MOST_TASKS_A_SECOND: f64 = 2500.0;

/// Draws a number whose logarithm is spread evenly.
fn between(random: &mut Rng, least: f64, most: f64) -> f64 {
    least * (most / least).powf(random.f64())
}

/// Draws a lasting or passing change, by a factor between the two given.
fn change(random: &mut Rng, seconds: f64, least: f64, most: f64) -> Curve {
    let (from, factor) = (
        seconds * between(random, 0.15, 0.5),
        between(random, least, most),
    );
    let to = from + seconds * between(random, 0.15, 0.5);
    match random.u8(..3) {
        0 => Curve::Step { from, to, factor },
        1 => Curve::Step {
            from,
            to: seconds,
            factor,
        },
        _ => Curve::Ramp { from, to, factor },
    }
}

pub fn generate(seed: u64) -> Load {
    let random = &mut Rng::with_seed(seed);
    random.u64(..);
    let length = between(random, 0.002, 1.0);
    let spread = match random.u8(..10) {
        0..4 => Spread::Lognormal(between(random, 0.05, 0.5)),
        4..7 => Spread::Lognormal(between(random, 0.5, 1.5)),
        7 => Spread::Lognormal(between(random, 1.5, 4.0)),
        _ => Spread::TwoKinds(between(random, 0.01, 0.3), between(random, 5.0, 200.0)),
    };
    let cpu_share = match random.u8(..10) {
        0..7 => 0.0,
        7..9 => between(random, 0.02, 0.6),
        _ => 1.0,
    };
    let (cpus, most) = (2.0, (MOST_TASKS_A_SECOND * length).min(200.0));
    let size = between(random, 3.0, most).round();
    let fails_in = length * between(random, 0.02, 0.3);
    let downstream = match random.u8(..10) {
        _ if cpu_share == 1.0 => Downstream::Unlimited,
        0..3 => Downstream::Unlimited,
        3..6 => Downstream::Permits(size),
        6..8 => Downstream::Thrashing(size),
        8 => Downstream::Shedding(size, fails_in),
        _ => Downstream::RateLimit(size / length, fails_in),
    };
    // Demand is drawn against the threads that the CPUs and the downstream can keep busy.
    let useful = match downstream {
        Downstream::Thrashing(knee) => knee / 2.0,
        _ => size,
    };
    let useful = useful.min(cpus / cpu_share);
    let (rate, pressure) = (useful / length, between(random, 0.5, 2.5));
    let seconds = (10_000.0 / rate).max(300.0 * length).max(60.0);
    let peaking = |curve: Curve| Arrivals::Random(rate * pressure / curve.peak(), curve);
    let (every, factor) = (
        seconds * between(random, 0.05, 0.4),
        between(random, 3.0, 50.0),
    );
    let mut batch = None;
    let arrivals = match random.u8(..10) {
        0..2 => Arrivals::Clients((useful * between(random, 1.0, 30.0)).min(1000.0) as usize),
        2..5 => peaking(Curve::Flat),
        5 => peaking(change(random, seconds, 2.0, 20.0)),
        6 => peaking(Curve::Wave { every, factor }),
        7..9 => peaking(Curve::Bursts {
            every,
            lasting: every * between(random, 0.05, 0.4),
            factor,
        }),
        _ => {
            let length = length * between(random, 0.5, 10.0);
            let tasks =
                (useful * every / length * between(random, 0.05, 0.5)).clamp(2.0, 1000.0) as usize;
            batch = Some(Batch {
                first: every / 2.0,
                every,
                tasks,
                length,
            });
            Arrivals::Random(0.2 * rate, Curve::Flat)
        }
    };
    let mut load = Load {
        seconds,
        arrivals,
        batch,
        length,
        spread,
        cpu_share,
        downstream,
        cpus,
        flakiness: (
            if random.u8(..5) == 0 {
                between(random, 0.005, 0.2)
            } else {
                0.0
            },
            1.0,
        ),
        timeout: if random.bool() {
            length * between(random, 50.0, 500.0)
        } else {
            f64::INFINITY
        },
        ..Load::BASE
    };
    match random.u8(..10) {
        0..2 => load.slowness = change(random, seconds, 1.5, 8.0),
        2 => load.slowness = change(random, seconds, 0.3, 0.7),
        3 => load.capacity = change(random, seconds, 0.3, 3.0),
        4 => {
            let from = seconds * between(random, 0.2, 0.6);
            load.freeze = Some((from, from + seconds * between(random, 0.02, 0.1)));
        }
        _ => {}
    }
    load
}

pub fn figures(load: &Load, sizing: Sizing, seed: u64) -> Figures {
    simulate(load, sizing, seed).during(0.0..load.seconds)
}

/// Returns the best fixed size, with hindsight, and its figures.
///
/// It keeps the sizes within 1% of the highest good throughput, then those of them within 1% of the
/// fewest failures, then those within a tenth of the lowest p99 response time, and takes the smallest.
pub fn best_fixed(load: &Load, seed: u64) -> (usize, Figures) {
    let run = |size: usize| (size, figures(load, Sizing::Fixed(size), seed));
    let doubling = std::iter::successors(Some(1), |it| Some(2 * it));
    let mut tried = Vec::from_iter(doubling.take_while(|it| *it <= load.max_size).map(run));
    let most = |tried: &[(usize, Figures)]| {
        *tried
            .iter()
            .max_by(|a, b| a.1.throughput.total_cmp(&b.1.throughput))
            .unwrap()
    };
    let best = |tried: &[(usize, Figures)]| {
        let enough = 0.99 * most(tried).1.throughput;
        let near = || tried.iter().filter(|it| it.1.throughput >= enough);
        let failing = near().map(|it| it.1.failing).fold(1.0, f64::min);
        let near = || near().filter(|it| it.1.failing <= failing + 0.01);
        let quickest = near()
            .map(|it| it.1.p99_response)
            .fold(f64::INFINITY, f64::min);
        *near()
            .filter(|it| it.1.p99_response <= 1.1 * quickest)
            .min_by_key(|it| it.0)
            .unwrap()
    };
    for ratio in [1.41, 1.19, 1.09, 1.04, 1.02] {
        for size in [most(&tried).0, best(&tried).0] {
            for near in [(size as f64 / ratio).floor(), (size as f64 * ratio).ceil()] {
                let near = (near as usize).clamp(1, load.max_size);
                if tried.iter().all(|it| it.0 != near) {
                    tried.push(run(near));
                }
            }
        }
    }
    best(&tried)
}

/// How automatic sizing did on one load, as multiples of the best fixed size's figures.
#[derive(Clone, Copy, Debug)]
pub struct Score {
    pub throughput: f64,
    pub p99_wait: f64,
    pub threads: f64,
}

impl Score {
    pub fn of(own: Figures, (size, best): (usize, Figures)) -> Self {
        // Each wait has the time between readings added, so that two tiny ones compare as equal.
        let wait = |it: Figures| it.p99_wait + READ_EVERY.as_secs_f64();
        Self {
            throughput: own.throughput / best.throughput,
            p99_wait: wait(own) / wait(best),
            threads: own.threads / size as f64,
        }
    }
}
