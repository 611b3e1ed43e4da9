//! A quiet tenant beside a noisy one. `docs/benchmark.md` gives the method and the results.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use clap::Parser;
use livepool::{Limit, Pool};
use tokio::sync::Semaphore;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, sleep_until};

const WORKERS: usize = 4;
const CAPACITY: usize = 64;
const TASK: Duration = Duration::from_millis(5);
const NOISY_CLIENTS: usize = 200;
/// A noisy client that is refused tries again after this long.
const RETRY: Duration = Duration::from_millis(1);
const QUIET_REQUESTS: u32 = 100;
const QUIET_GAP: Duration = Duration::from_millis(20);

/// Runs each way to bound a service's work in turn.
#[derive(Parser)]
struct Args {
    /// How many runs each median is taken from
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
}

#[derive(Clone, Copy, Debug)]
enum Way {
    PoolWithGroups,
    PoolWithKeys,
    PlainPool,
    SpawnBlocking,
    LimitWithGroups,
    PlainLimit,
    Semaphore,
}

const WAYS: [Way; 7] = [
    Way::PoolWithGroups,
    Way::PoolWithKeys,
    Way::PlainPool,
    Way::SpawnBlocking,
    Way::LimitWithGroups,
    Way::PlainLimit,
    Way::Semaphore,
];

struct Service {
    way: Way,
    pool: Pool,
    limit: Limit,
    semaphore: Semaphore,
    served: AtomicU64,
    is_over: AtomicBool,
}

impl Service {
    fn new(way: Way) -> Arc<Self> {
        let pool = Pool::builder("pool").core_size(WORKERS).max_size(WORKERS);
        let limit = Limit::builder("limit").max_size(WORKERS);
        Arc::new(Self {
            way,
            pool: pool
                .queue_capacity(CAPACITY)
                .build()
                .expect("valid settings"),
            limit: limit
                .queue_capacity(CAPACITY)
                .build()
                .expect("valid settings"),
            semaphore: Semaphore::new(WORKERS),
            served: 0.into(),
            is_over: false.into(),
        })
    }

    /// Returns how long the request waited to start, unless it was refused.
    async fn request(&self, tenant: &str) -> Option<Duration> {
        let called = Instant::now();
        let blocking = move || (called.elapsed(), std::thread::sleep(TASK)).0;
        let awaiting = async move { (called.elapsed(), sleep(TASK).await).0 };
        let waited = match self.way {
            Way::PoolWithGroups => self.pool.task().group(tenant).run(blocking).await.ok(),
            Way::PoolWithKeys => self.pool.task().key(tenant).run(blocking).await.ok(),
            Way::PlainPool => self.pool.run(blocking).await.ok(),
            Way::SpawnBlocking => spawn_blocking(blocking).await.ok(),
            Way::LimitWithGroups => self.limit.task().group(tenant).run(awaiting).await.ok(),
            Way::PlainLimit => self.limit.run(awaiting).await.ok(),
            Way::Semaphore => {
                let _permit = self.semaphore.acquire().await;
                Some(awaiting.await)
            }
        };
        self.served.fetch_add(waited.is_some().into(), Relaxed);
        waited
    }

    async fn be_noisy(self: Arc<Self>) {
        while !self.is_over.load(Relaxed) {
            if self.request("noisy").await.is_none() {
                sleep(RETRY).await;
            }
        }
    }
}

/// The quiet tenant's requests that were served, their p99 wait in ms, and all requests a second.
async fn measure(way: Way) -> [f64; 3] {
    let service = Service::new(way);
    let noisy = JoinSet::from_iter((0..NOISY_CLIENTS).map(|_| Arc::clone(&service).be_noisy()));
    sleep(10 * QUIET_GAP).await;

    let (began, before) = (Instant::now(), service.served.load(Relaxed));
    let mut quiet = JoinSet::new();
    for number in 0..QUIET_REQUESTS {
        let service = Arc::clone(&service);
        quiet.spawn(async move { service.request("quiet").await });
        sleep_until((began + QUIET_GAP * (number + 1)).into()).await;
    }
    let throughput = (service.served.load(Relaxed) - before) as f64 / began.elapsed().as_secs_f64();
    let mut waits = Vec::from_iter(quiet.join_all().await.into_iter().flatten());
    service.is_over.store(true, Relaxed);
    noisy.join_all().await;

    waits.sort_unstable();
    let p99 = waits.get((waits.len() * 99).div_ceil(100).saturating_sub(1));
    let p99 = p99.map_or(f64::NAN, |it| it.as_secs_f64() * 1e3);
    [waits.len() as f64, p99, throughput]
}

fn main() -> std::io::Result<()> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime
        .max_blocking_threads(WORKERS)
        .enable_time()
        .build()?;
    let round = |_| WAYS.map(|way| runtime.block_on(measure(way)));
    let rounds = Vec::from_iter((0..Args::parse().rounds).map(round));

    println!("| Way | Quiet requests served | Their p99 wait, ms | All requests a second |");
    println!("|---|--:|--:|--:|");
    for (row, way) in WAYS.iter().enumerate() {
        let [served, wait, throughput] = [0, 1, 2].map(|column| {
            let mut values = Vec::from_iter(rounds.iter().map(|it| it[row][column]));
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        });
        println!("| {way:?} | {served} of {QUIET_REQUESTS} | {wait:.1} | {throughput:.0} |");
    }
    Ok(())
}
