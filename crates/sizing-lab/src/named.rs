//! The loads that `docs/sizing.md` names, each with what automatic sizing must reach on it.

use std::ops::Range;

use crate::load::Arrivals::{Clients, Parents, Random};
use crate::load::Curve::{Bursts, Flat, Ramp, Step};
use crate::load::Downstream::{Permits, RateLimit, Shedding, Thrashing};
use crate::load::{Batch, Load, Spread};
use crate::record::Record;

const BASE: Load = Load::BASE;
const NEVER: f64 = f64::INFINITY;

pub struct Named {
    pub name: &'static str,
    pub load: Load,
    /// The time by which the pool should have found its size, and the end of what is measured.
    pub measured: Range<f64>,
    /// A fixed size that gets the best throughput, for all the pools together.
    pub best: usize,
    pub targets: Vec<Target>,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// At least this share of the best fixed size's good throughput.
    Throughput(f64),
    /// The threads that are needed, and at most how many times as many the pool holds on average.
    Threads(f64, f64),
    /// The size's standard deviation is at most this share of its mean.
    Swing(f64),
    /// From the first time, the pool takes at most the second to come near the threads given.
    Converges(f64, f64, f64),
    Wait(f64),
    NoneRejected,
    Failing(f64),
    /// The first batch ends this soon after it came.
    BatchEnds(f64),
    Peak(usize),
}

/// A figure, and whether it meets its target.
pub struct Verdict {
    pub text: String,
    pub is_met: bool,
}

impl Named {
    /// `best` runs the load on the best fixed size.
    pub fn judge(&self, record: &Record, best: impl Fn() -> Record) -> Vec<Verdict> {
        let figures = record.during(self.measured.clone());
        let judge = |target: &Target| match *target {
            Target::Throughput(least) => {
                let share = figures.throughput / best().during(self.measured.clone()).throughput;
                (
                    format!("{:.0}% throughput", 100.0 * share),
                    share >= least - 0.005,
                )
            }
            Target::Threads(needed, most) => {
                let times = figures.threads / needed;
                (format!("{times:.2}x the threads"), times <= most)
            }
            Target::Swing(most) => (
                format!("{:.0}% swing", 100.0 * figures.swing),
                figures.swing < most + 0.005,
            ),
            Target::Converges(from, most, needed) => {
                let took = record.time_to_reach(from, 2.0, 0.75 * needed..2.0 * needed);
                (
                    format!("near {needed} threads in {took:.1} s"),
                    took <= most,
                )
            }
            Target::Wait(most) => (
                format!("p99 wait {:.0} ms", 1e3 * figures.p99_wait),
                figures.p99_wait <= most,
            ),
            Target::NoneRejected => (
                format!("{} rejected", figures.rejected),
                figures.rejected == 0,
            ),
            Target::Failing(most) => (
                format!("{:.0}% fail", 100.0 * figures.failing),
                figures.failing < most,
            ),
            Target::BatchEnds(most) => {
                let first = self.load.batch.map_or(0.0, |it| it.first);
                let ends = record
                    .tasks
                    .iter()
                    .filter(|it| it.submitted < first + 0.1)
                    .map(|it| it.ended);
                let took = ends.fold(first, f64::max) - first;
                (format!("done in {:.0} ms", 1e3 * took), took <= most)
            }
            Target::Peak(most) => (
                format!("at most {} threads", figures.most_threads),
                figures.most_threads <= most,
            ),
        };
        self.targets
            .iter()
            .map(judge)
            .map(|(text, is_met)| Verdict { text, is_met })
            .collect()
    }
}

/// The targets of a load that keeps `needed` threads busy from `from` on.
fn settles(needed: f64, from: f64, within: f64) -> Vec<Target> {
    use Target::*;
    vec![
        Throughput(0.95),
        Threads(needed, 1.5),
        Swing(0.1),
        Converges(from, within, needed),
    ]
}

#[rustfmt::skip]
pub fn all() -> Vec<Named> {
    use Target::*;
    let named = |name, load: Load, from: f64, best, targets| Named { name, measured: from..load.seconds, load, best, targets };
    let computing = Load { length: 0.001, cpu_share: 1.0, ..BASE };
    let waiting = Load { length: 0.02, arrivals: Random(4000.0, Flat), ..BASE };
    let mixed = Load { cpu_share: 0.05, ..BASE };
    let permits = Load { downstream: Permits(16.0), ..BASE };
    let thrashing = Load { downstream: Thrashing(24.0), ..BASE };
    let uneven = Spread::Lognormal(1.0);
    let frozen = Load { freeze: Some((4.0, 9.0)), ..permits };
    let shedding = Load { length: 0.1, arrivals: Random(600.0, Flat), downstream: Shedding(20.0, 0.01), max_size: 128, seconds: 40.0, ..BASE };
    let shared = Load { pools: 10, length: 0.04, downstream: Permits(64.0), seconds: 40.0, ..BASE };
    let (from, to) = (3.0, 11.0);
    let stepping = |name, load: Load, best, needed, after| Named {
        measured: from + 2.0..to,
        ..named(name, Load { seconds: 18.0, ..load }, 0.0, best, [settles(needed, from, 2.0), vec![Converges(to, 5.0, after)]].concat())
    };
    vec![
        named("computing", computing, 2.0, 2, settles(2.0, 0.0, 2.0)),
        named("busy-neighbours", Load { length: 0.02, busy_neighbours: 16, ..computing }, 0.0, 2, vec![Peak(4)]),
        named("waiting", waiting, 2.0, 128, settles(77.0, 0.0, 2.0)),
        named("mixed", mixed, 2.0, 64, settles(43.0, 0.0, 2.0)),
        named("two-mixed-pools", Load { pools: 2, stagger: 3.0, ..mixed }, 8.0, 64, settles(44.0, 3.0, 2.0)),
        named("slow-tasks", Load { length: 2.0, arrivals: Random(50.0, Flat), seconds: 40.0, ..BASE }, 20.0, 160, settles(96.0, 0.0, 20.0)),
        named("parents", Load { arrivals: Parents(64), seconds: 10.0, ..BASE }, 3.0, 128, settles(124.0, 0.0, 3.0)),
        stepping("step-in-arrivals", Load { arrivals: Random(400.0, Step { from, to, factor: 10.0 }), ..waiting }, 128, 76.0, 10.0),
        stepping("step-in-run-time", Load { arrivals: Random(2000.0, Flat), slowness: Step { from, to, factor: 5.0 }, ..BASE }, 160, 95.0, 19.0),
        named("frequent-bursts", Load { arrivals: Random(100.0, Bursts { every: 5.0, lasting: 1.0, factor: 40.0 }), seconds: 26.0, ..waiting }, 6.0, 128, vec![Wait(0.02)]),
        named("rare-bursts", Load { length: 0.1, arrivals: Random(1.0, Bursts { every: 70.0, lasting: 3.0, factor: 2000.0 }), seconds: 141.0, ..BASE }, 0.0, 256, vec![NoneRejected, Wait(0.25)]),
        named("long-batch", Load { length: 0.005, arrivals: Random(20.0, Flat), batch: Some(Batch { first: 5.0, every: NEVER, tasks: 60, length: 8.0 }), ..BASE }, 0.0, 64, vec![NoneRejected, Wait(1.0)]),
        named("far-longer-tasks", Load { length: 0.002, spread: Spread::Lognormal(1.0), arrivals: Random(50.0, Flat), slowness: Step { from: 5.0, to: NEVER, factor: 1000.0 }, seconds: 40.0, ..BASE }, 0.0, 160, vec![NoneRejected, Wait(1.0)]),
        named("long-among-short", Load { length: 0.005, spread: Spread::Lognormal(1.0), arrivals: Random(100.0, Flat), batch: Some(Batch { first: 5.0, every: 0.03, tasks: 1, length: 3.0 }), seconds: 40.0, ..BASE }, 0.0, 64, vec![NoneRejected, Wait(1.0)]),
        named("long-batches", Load { length: 0.005, arrivals: Random(20.0, Flat), batch: Some(Batch { first: 5.0, every: 6.0, tasks: 60, length: 8.0 }), seconds: 60.0, ..BASE }, 0.0, 64, vec![NoneRejected, Wait(1.0)]),
        named("slowing-unevenly", Load { length: 0.05, spread: uneven, arrivals: Random(100.0, Flat), slowness: Step { from: 3.0, to: NEVER, factor: 60.0 }, ..BASE }, 0.0, 400, vec![NoneRejected, Wait(1.0)]),
        named("slowing-together", Load { pools: 3, length: 0.05, spread: uneven, arrivals: Random(300.0, Flat), slowness: Step { from: 5.0, to: NEVER, factor: 8.0 }, ..BASE }, 0.0, 600, vec![NoneRejected, Wait(1.0)]),
        named("flaky", Load { length: 1.0, arrivals: Random(100.0, Flat), flakiness: (0.1, 0.005), ..BASE }, 0.0, 128, vec![NoneRejected, Wait(1.0)]),
        named("outage", Load { length: 0.1, downstream: Permits(50.0), flakiness: (0.0, 0.2), outage: Some((6.0, 12.0)), ..BASE }, 15.0, 60, vec![Throughput(0.9), Converges(6.0, 3.0, 2.0), Threads(50.0, 2.0)]),
        named("scope", Load { arrivals: Random(1e-9, Flat), spread: Spread::Lognormal(0.0), batch: Some(Batch { first: 0.1, every: NEVER, tasks: 64, length: 0.05 }), max_size: 32, seconds: 2.0, ..BASE }, 0.0, 32, vec![BatchEnds(0.22)]),
        named("a-few-slow-tasks", Load { length: 0.062, spread: Spread::TwoKinds(0.02, 1500.0), arrivals: Random(500.0, Flat), seconds: 40.0, ..BASE }, 0.0, 40, vec![Wait(0.05), Threads(40.0, 1.5)]),
        named("permits", permits, 2.0, 20, settles(16.0, 0.0, 2.0)),
        named("thrashing", thrashing, 2.0, 24, settles(18.0, 0.0, 2.0)),
        named("thrashing-and-slowing", Load { slowness: Ramp { from: 5.0, to: 25.0, factor: 5.0 }, seconds: 40.0, ..thrashing }, 25.0, 24, vec![Throughput(0.9), Threads(18.0, 1.5)]),
        named("frozen", frozen, 14.0, 20, settles(16.0, 9.0, 5.0)),
        named("frozen-few-clients", Load { length: 0.05, arrivals: Clients(200), downstream: Permits(20.0), ..frozen }, 14.0, 24, vec![Throughput(0.95), Converges(9.0, 5.0, 20.0)]),
        named("frozen-with-a-target", Load { target_run_time: Some(0.05), ..frozen }, 2.0, 20, vec![Peak(64)]),
        named("shedding", shedding, 5.0, 20, vec![Throughput(0.95), Failing(0.1)]),
        named("shedding-unreported", Load { reports_failures: false, ..shedding }, 5.0, 20, vec![Throughput(0.85)]),
        named("shedding-unreported-clients", Load { reports_failures: false, arrivals: Clients(1000), downstream: Shedding(20.0, 0.01), ..shedding }, 5.0, 20, vec![Throughput(0.85)]),
        named("shedding-quickly", Load { length: 0.02, arrivals: Random(4000.0, Flat), downstream: Shedding(20.0, 0.001), ..BASE }, 2.0, 20, vec![Throughput(0.95), Threads(20.0, 2.0)]),
        named("shedding-at-once", Load { arrivals: Random(4000.0, Flat), downstream: Shedding(20.0, 0.0), reports_failures: false, ..BASE }, 2.0, 20, vec![Throughput(0.95), Threads(19.0, 1.5)]),
        named("rate-limit", Load { downstream: RateLimit(1000.0, 0.001), ..BASE }, 2.0, 11, vec![Throughput(0.95), Threads(11.0, 2.0)]),
        named("ten-pools", shared, 15.0, 70, vec![Throughput(0.95), Threads(64.0, 2.0)]),
        named("ten-pools-in-turn", Load { stagger: 1.5, ..shared }, 20.0, 70, vec![Throughput(0.95), Threads(64.0, 3.0)]),
    ]
}
