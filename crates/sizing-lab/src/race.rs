//! The loads on which an automatic limit races the algorithms of `tower-acc`.

use crate::load::Arrivals::{Clients, Random};
use crate::load::Curve::{Bursts, Flat, Step};
use crate::load::Downstream::{Permits, RateLimit, Shedding, Thrashing};
use crate::load::{Load, Spread};
use crate::peers::Peer;
use crate::record::{Figures, Record, Sizing};

/// Clients wait their turn. Random arrivals are turned away when there is no permit.
#[rustfmt::skip]
pub fn loads() -> Vec<(&'static str, Load)> {
    let waiting = |clients| Load { arrivals: Clients(clients), length: 0.02, max_size: 200, seconds: 30.0, ..Load::BASE };
    let shed = |rate, curve| Load { arrivals: Random(rate, curve), queue_capacity: 0, ..waiting(0) };
    let midway = |factor| Step { from: 10.0, to: 20.0, factor };
    vec![
        ("healthy", shed(2000.0, Flat)),
        ("healthy-bursts", shed(200.0, Bursts { every: 5.0, lasting: 1.0, factor: 15.0 })),
        ("healthy-and-slowing", Load { slowness: midway(3.0), ..shed(2000.0, Flat) }),
        ("flaky", Load { flakiness: (0.1, 1.0), ..shed(2000.0, Flat) }),
        ("queueing", Load { downstream: Permits(32.0), ..shed(3000.0, Flat) }),
        ("queueing-clients", Load { downstream: Permits(32.0), ..waiting(400) }),
        ("queueing-with-timeouts", Load { downstream: Permits(16.0), timeout: 0.1, ..shed(2000.0, Flat) }),
        ("queueing-uneven", Load { downstream: Permits(32.0), spread: Spread::Lognormal(1.5), ..shed(3000.0, Flat) }),
        ("losing-capacity", Load { downstream: Permits(48.0), capacity: midway(0.25), ..shed(2000.0, Flat) }),
        ("thrashing", Load { downstream: Thrashing(40.0), ..shed(2000.0, Flat) }),
        ("thrashing-early", Load { downstream: Thrashing(10.0), ..shed(1000.0, Flat) }),
        ("thrashing-clients", Load { downstream: Thrashing(24.0), ..waiting(400) }),
        ("thrashing-few-clients", Load { downstream: Thrashing(24.0), ..waiting(80) }),
        ("shedding", Load { downstream: Shedding(40.0, 0.002), ..shed(4000.0, Flat) }),
        ("shedding-clients", Load { downstream: Shedding(12.0, 0.002), ..waiting(100) }),
        ("rate-limit", Load { downstream: RateLimit(1500.0, 0.002), ..shed(3000.0, Flat) }),
    ]
}

/// The figures of the limit, and of each of the peers, on one load.
pub struct Heat {
    own: Figures,
    peers: [Figures; 3],
}

impl Heat {
    /// Runs all four at the same time, each with a downstream of its own.
    pub fn run(run: fn(&Load, Sizing, u64) -> Record, load: &Load, seed: u64) -> Self {
        std::thread::scope(|scope| {
            let start =
                |sizing| scope.spawn(move || run(load, sizing, seed).during(0.0..load.seconds));
            let (own, peers) = (
                start(Sizing::Limit),
                Peer::ALL.map(|it| start(Sizing::Peer(it))),
            );
            Self {
                own: own.join().unwrap(),
                peers: peers.map(|it| it.join().unwrap()),
            }
        })
    }

    /// Returns the limit's good throughput as a multiple of each peer's.
    pub fn leads(&self) -> [f64; 3] {
        self.peers.map(|it| self.own.throughput / it.throughput)
    }

    /// Returns its p99 response time as a multiple of that of the peer with the most good throughput.
    pub fn p99_beside_best(&self) -> f64 {
        let best = self
            .peers
            .iter()
            .max_by(|a, b| a.throughput.total_cmp(&b.throughput));
        self.own.p99_response / best.expect("there are peers").p99_response
    }
}

/// Returns the limit's lead over one peer, with each load counting alike.
pub fn lead_over_all(heats: &[Heat], peer: usize) -> f64 {
    heats.len() as f64 / heats.iter().map(|it| it.leads()[peer].recip()).sum::<f64>()
}
