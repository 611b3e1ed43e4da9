//! Limits and their layers beside tokio's semaphore and tower's limit. `docs/benchmark.md` gives the
//! method and the results.

use std::convert::Infallible;
use std::future::ready;
use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use clap::Parser;
use livepool::{Limit, Registry};
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;
use tokio::task::yield_now;
use tower::limit::ConcurrencyLimitLayer;
use tower::{Layer, Service, ServiceExt, service_fn};

const PERMITS: usize = 8;

/// Runs limits beside their peers, interleaved.
#[derive(Parser)]
struct Args {
    /// Run only the workloads whose name has this text
    #[arg(default_value = "")]
    only: String,
    /// How many runs each median is taken from
    #[arg(long, default_value_t = 21, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
}

/// How many tasks make how many requests each.
#[derive(Clone, Copy)]
struct Load {
    tasks: usize,
    requests: usize,
}

const ALONE: Load = Load {
    tasks: 1,
    requests: 1_000_000,
};
const CROWD: Load = Load {
    tasks: 64,
    requests: 4_000,
};

struct Bench {
    args: Args,
    runtime: Runtime,
    limit: Limit,
}

impl Bench {
    /// Returns the nanoseconds for each request, where `task` makes as many as it is told.
    fn time<F>(&self, load: Load, task: impl Fn(usize) -> F) -> f64
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let began = Instant::now();
        let tasks =
            Vec::from_iter((0..load.tasks).map(|_| self.runtime.spawn(task(load.requests))));
        tasks
            .into_iter()
            .for_each(|it| self.runtime.block_on(it).expect("no task panics"));
        began.elapsed().as_nanos() as f64 / (load.tasks * load.requests) as f64
    }

    fn compare<A, B>(
        &self,
        (name, load, target): (&str, Load, f64),
        ours: impl Fn(usize) -> A,
        peer: impl Fn(usize) -> B,
    ) where
        A: Future<Output = ()> + Send + 'static,
        B: Future<Output = ()> + Send + 'static,
    {
        if !name.contains(&self.args.only) {
            return;
        }
        let (before, rounds) = (self.limit.stats().completed, usize::from(self.args.rounds));
        let mut times = [Vec::new(), Vec::new()];
        for round in 0..rounds {
            for side in [round % 2, 1 - round % 2] {
                times[side].push(match side {
                    0 => self.time(load, &ours),
                    _ => self.time(load, &peer),
                });
            }
        }
        let counted = self.limit.stats().completed - before;
        assert_eq!(counted, (rounds * load.tasks * load.requests) as u64);
        let [ours, peer] = times.map(|mut times| {
            times.sort_by(f64::total_cmp);
            times[rounds / 2]
        });
        let (ratio, verdict) = (
            peer / ours,
            if peer / ours >= target {
                "met"
            } else {
                "MISSED"
            },
        );
        println!("| {name} | {ours:.1} ns | {peer:.1} ns | {ratio:.2} | {target}: {verdict} |");
    }

    /// If it `yields`, each holder lets the other tasks run before it gives its permit back.
    fn permits(&self, workload: (&str, Load, f64), yields: bool) {
        async fn hold<P>(permit: P, yields: bool) {
            if yields {
                yield_now().await;
            }
            drop(black_box(permit));
        }
        let semaphore = Arc::new(Semaphore::new(PERMITS));
        let ours = |requests| {
            let limit = self.limit.clone();
            async move {
                for _ in 0..requests {
                    hold(limit.acquire().await.expect("the queue has room"), yields).await;
                }
            }
        };
        let peer = |requests| {
            let semaphore = Arc::clone(&semaphore);
            async move {
                for _ in 0..requests {
                    let permit = Arc::clone(&semaphore).acquire_owned().await;
                    hold(permit.expect("it is open"), yields).await;
                }
            }
        };
        self.compare(workload, ours, peer);
    }

    fn layers(&self) {
        let peer = ConcurrencyLimitLayer::new(PERMITS);
        let echo = service_fn(|it: usize| ready(Ok::<_, Infallible>(it)));
        let (ours, theirs) = (
            self.limit.layer_with(Result::is_err).layer(echo),
            peer.layer(echo),
        );
        self.compare(
            ("layer", ALONE, LEVEL),
            |requests| call(ours.clone(), requests),
            |requests| call(theirs.clone(), requests),
        );
        let page =
            service_fn(|_: http::Request<()>| ready(Ok::<_, Infallible>(http::Response::new(()))));
        let (ours, theirs) = (self.limit.layer().layer(page), peer.layer(page));
        self.compare(
            ("HTTP layer", ALONE, LEVEL),
            |requests| call(ours.clone(), requests),
            |requests| call(theirs.clone(), requests),
        );
    }
}

/// Calls a clone of the service for each request, as servers do.
async fn call<S: Service<R> + Clone, R: Default>(service: S, requests: usize) {
    for _ in 0..requests {
        assert!(black_box(service.clone().oneshot(R::default()).await).is_ok());
    }
}

/// Within the noise between runs.
const LEVEL: f64 = 0.95;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let registry = Registry::new();
    let bench = Bench {
        args: Args::parse(),
        runtime: tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .build()?,
        limit: registry.limit(Limit::builder("bench").max_size(PERMITS))?,
    };
    println!("| Workload | livepool | Peer | Ratio | Target |\n|---|--:|--:|--:|---|");
    bench.permits(("uncontended", ALONE, LEVEL), false);
    bench.permits(("shared", CROWD, 1.3), false);
    bench.permits(("shared, yielding", CROWD, 1.3), true);
    bench.layers();
    Ok(())
}
