//! The workloads. Each runs once in its process and returns its figures.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Barrier, mpsc};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use crate::pools::Executor;
use crate::{process, proof};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Workload {
    Flood,
    FanIn,
    Wide,
    /// Eight producers for each core, to show that throughput holds as they are added
    Crowd,
    Work,
    RoundTrip,
    Wake,
    Blocking,
    Backlog,
    Idle,
    Unused,
    // From here on, the only peer is tokio.
    Async,
    Spawn,
    Keyed,
    Prioritised,
    Delayed,
    Named,
    /// Each task is in one of 1,000 groups
    Grouped,
    /// Each task is in one of 100,000 groups
    ManyGroups,
    WithState,
    WithDeadline,
    /// Plain tasks, on a pool that has a queue timeout and a run timeout
    WithTimeouts,
}

impl Workload {
    /// What the figures are. The first is the one compared, and lower is better.
    pub fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Flood | Self::FanIn | Self::Wide | Self::Crowd | Self::Work => &["ns a task"],
            Self::RoundTrip => &["p50 us", "p99 us"],
            Self::Wake => &["p50 us", "p99 us", "CPU us a task"],
            Self::Blocking => &["ms (80 is ideal)"],
            Self::Backlog => &["bytes a task", "bytes a task, drained"],
            Self::Idle => &["CPU us"],
            Self::Unused => &["bytes a pool", "threads"],
            Self::Async => &["ns a task"],
            Self::Spawn => &["ns a future", "one at a time", "with 10 yields"],
            _ => &["ns a task", "backlog of 20,000", "of 200,000"],
        }
    }

    pub fn run<P: Executor>(self, pool_of: impl Fn(usize) -> P) -> Vec<f64> {
        let spin_2us = || {
            let start = Instant::now();
            while start.elapsed() < Duration::from_micros(2) {}
        };
        let cores = cores();
        match self {
            Self::Flood => throughput(&pool_of(cores), 1, 1_000_000, || {}),
            Self::FanIn => throughput(&pool_of(2 * cores), 2 * cores, 500_000, || {}),
            Self::Wide => throughput(&pool_of(32 * cores), 2 * cores, 500_000, || {}),
            Self::Crowd => throughput(&pool_of(2 * cores), 8 * cores, 500_000, || {}),
            Self::Work => throughput(&pool_of(cores), 1, 50_000, spin_2us),
            Self::RoundTrip => round_trip(&pool_of(cores)),
            Self::Wake => wake(&pool_of(4)),
            Self::Blocking => blocking(&pool_of(256)),
            Self::Backlog => backlog(&pool_of(1)),
            Self::Idle => idle(&pool_of(8)),
            Self::Unused => unused(),
            Self::Async => pool_of(2 * cores).awaited(),
            Self::Spawn => pool_of(cores).spawned(),
            _ => pool_of(cores).backlogs(self),
        }
    }
}

/// The threads of most workloads are multiples of this. One core gets as many as two do.
pub fn cores() -> usize {
    thread::available_parallelism().map_or(2, |it| it.get().max(2))
}

fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

fn p50_and_p99(mut times: Vec<Duration>) -> Vec<f64> {
    times.sort_unstable();
    [50, 99]
        .map(|percent| micros(times[times.len() * percent / 100]))
        .to_vec()
}

fn throughput(
    pool: &impl Executor,
    producers: usize,
    tasks: u64,
    work: impl Fn() + Copy + Send + Sync + 'static,
) -> Vec<f64> {
    let warm_up = tasks / 20;
    (0..warm_up).for_each(|id| pool.execute(proof::task(id, work)));
    proof::await_all(0..warm_up);

    let (producers, share) = (producers as u64, tasks / producers as u64);
    let tasks = share * producers;
    let start = Instant::now();
    let finished = thread::scope(|scope| {
        for first in (0..producers).map(|producer| warm_up + producer * share) {
            let ids = first..first + share;
            scope.spawn(move || ids.for_each(|id| pool.execute(proof::task(id, work))));
        }
        proof::await_all(0..warm_up + tasks)
    });
    vec![micros(finished - start) * 1000.0 / tasks as f64]
}

/// The floor of a round trip: two threads that only pass a counter. On one core they have to sleep.
pub fn bare_round_trip() -> Vec<f64> {
    static COUNTER: AtomicU64 = AtomicU64::new(0);
    let may_spin = thread::available_parallelism().is_ok_and(|it| it.get() > 1);
    let pass = move |count: u64, other: &thread::Thread| {
        COUNTER.store(count, Ordering::Release);
        (!may_spin).then(|| other.unpark());
    };
    let wait_for = move |count: u64| {
        while COUNTER.load(Ordering::Acquire) < count {
            if may_spin {
                std::hint::spin_loop()
            } else {
                thread::park()
            }
        }
    };
    let caller = thread::current();
    let other = thread::spawn(move || {
        (0..u64::MAX / 2).for_each(|id| (wait_for(2 * id + 1), pass(2 * id + 2, &caller)).1)
    });
    time_round_trips(|id| (pass(2 * id + 1, other.thread()), wait_for(2 * id + 2)).1)
}

fn round_trip(pool: &impl Executor) -> Vec<f64> {
    time_round_trips(|id| assert_eq!(pool.call(move || id + 1), id + 1))
}

fn time_round_trips(trip: impl Fn(u64)) -> Vec<f64> {
    let mut times = Vec::with_capacity(1 << 18);
    let start = Instant::now();
    let mut last = start;
    while last - start < Duration::from_millis(40) {
        trip(times.len() as u64);
        let now = Instant::now();
        times.push(now - std::mem::replace(&mut last, now));
    }
    p50_and_p99(times)
}

fn wake(pool: &impl Executor) -> Vec<f64> {
    const TASKS: usize = 200;
    let (sender, delays) = mpsc::channel();
    sleep(Duration::from_millis(20));
    let cpu_before = process::cpu_time(true);
    for _ in 0..TASKS {
        let (sender, submitted) = (sender.clone(), Instant::now());
        pool.execute(move || {
            sender
                .send(submitted.elapsed())
                .expect("the receiver waits")
        });
        sleep(Duration::from_millis(1));
    }
    let cpu = process::cpu_time(true) - cpu_before;
    let mut figures = p50_and_p99(delays.iter().take(TASKS).collect());
    figures.push(micros(cpu) / TASKS as f64);
    figures
}

fn blocking(pool: &impl Executor) -> Vec<f64> {
    let ids = 0..20_480;
    let start = Instant::now();
    for id in ids.clone() {
        pool.execute(proof::task(id, || sleep(Duration::from_millis(1))));
    }
    vec![micros(proof::await_all(ids) - start) / 1000.0]
}

fn backlog(pool: &impl Executor) -> Vec<f64> {
    const TASKS: u64 = 1_000_000;
    let meeting = Arc::new(Barrier::new(2));
    let worker = Arc::clone(&meeting);
    pool.execute(move || {
        worker.wait();
        worker.wait();
    });
    meeting.wait();
    let before = process::resident_bytes();
    (0..TASKS).for_each(|id| pool.execute(proof::task(id, || {})));
    let full = process::resident_bytes();
    meeting.wait();
    proof::await_all(0..TASKS);
    sleep(Duration::from_millis(100));
    [full, process::resident_bytes()]
        .map(|bytes| (bytes - before) / TASKS as f64)
        .to_vec()
}

fn idle(pool: &impl Executor) -> Vec<f64> {
    let ids = 0..100_000;
    ids.clone()
        .for_each(|id| pool.execute(proof::task(id, || {})));
    proof::await_all(ids);
    sleep(Duration::from_millis(20));
    let before = process::cpu_time(false);
    sleep(Duration::from_millis(200));
    vec![micros(process::cpu_time(false) - before)]
}

fn unused() -> Vec<f64> {
    const POOLS: usize = 1_000;
    let (bytes, threads) = (process::resident_bytes(), process::threads());
    let build = |n| {
        livepool::Pool::builder(format!("pool-{n}"))
            .build()
            .expect("valid settings")
    };
    let _pools: Vec<_> = (0..POOLS).map(build).collect();
    let bytes_each = (process::resident_bytes() - bytes) / POOLS as f64;
    vec![bytes_each, (process::threads() - threads) as f64]
}
