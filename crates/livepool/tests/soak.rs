//! A pool and a limit live through rounds of the stress tests and reloads of their file, while other
//! pools come and go. The rounds have futures, groups and workers' states. This is one test, since it
//! watches the whole process.
//!
//! It runs for at least `LIVEPOOL_SOAK_MINUTES` and `LIVEPOOL_SOAK_TASKS`, from `LIVEPOOL_SOAK_SEED`.

#![cfg(feature = "config")]

#[path = "support/file.rs"]
mod file;
#[path = "limit/round.rs"]
mod limit_round;
#[path = "stress/round.rs"]
mod round;
mod support;

use std::alloc::System;
use std::time::{Duration, Instant};

use fastrand::Rng;
use livepool::{Limit, Pool, Registry};
use round::Round;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use support::*;

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// For the queue's spare blocks, the shelf's tables and the samples, all of them bounded.
const HEAP_ALLOWANCE: usize = 1 << 20;
/// The history keeps 1,024 changes by code, and as many by documents.
const RECORD_ALLOWANCE: usize = 2 * 1024;
/// The workers that the two lasting pools may have, and the timer.
const THREAD_ALLOWANCE: usize = 6 + 1 + 1;

/// In every document, or that pool and that limit would go back to larger sizes.
const SIDE: &str = "[pools.side]\nmax_size = 1\n[limits.gate]\nmax_size = ";

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(format!("LIVEPOOL_SOAK_{name}")).map_or(default, |it| it.parse().unwrap())
}

fn heap_bytes() -> usize {
    let heap = ALLOCATOR.stats();
    heap.bytes_allocated.saturating_sub(heap.bytes_deallocated)
}

/// Bytes of heap outside the history, records in it, threads and file descriptors. Only Linux shows
/// the last two.
///
/// The history is counted apart, since it takes a quarter of an hour to fill, and would hide a slow
/// leak meanwhile. A copy of it shows its size.
fn usage(registry: &Registry) -> [usize; 4] {
    let heap = heap_bytes();
    let history = registry.history();
    let history_bytes = heap_bytes().saturating_sub(heap);
    let count = |folder| std::fs::read_dir(folder).map_or(0, Iterator::count);
    [
        heap.saturating_sub(history_bytes),
        history.len(),
        count("/proc/self/task"),
        count("/proc/self/fd"),
    ]
}

fn document(random: &mut Rng) -> String {
    let (max, permits) = (random.u8(1..=6), random.usize(1..=limit_round::LARGEST));
    let mut pick = |choices: &[&'static str]| *random.choice(choices).unwrap();
    format!(
        "{SIDE}{permits}\n[pools.stress]\ncore_size = {}\nmax_size = {max}\nqueue_capacity = '{}'\nrejection = '{}'\n{}",
        pick(&["0", "1"]),
        pick(&["0", "16", "1024", "unbounded"]),
        pick(&["abort", "block", "caller_runs", "discard_oldest"]),
        pick(&[
            "growth = 'auto'",
            "keep_alive = '1ms'",
            "run_timeout = '1s'",
            "invalid"
        ]),
    )
}

/// Returns how many tasks it had.
fn cycle(lasting: &Pool, gate: &Limit, random: &mut Rng) -> usize {
    let mut tasks = round::whole_life(random);
    for (count, has_options) in [(20_000, true), (400_000, false)] {
        let round = Round {
            tasks: count,
            has_options,
            pause: Duration::from_micros(random.u64(100..5000)),
            shut_down_at: None,
        };
        let mut fork = random.fork();
        tasks += std::thread::scope(|scope| {
            let requests = scope.spawn(|| limit_round::run(gate, &mut fork));
            round.run(lasting, random) + requests.join().unwrap() as usize
        });
    }
    tasks
}

#[test]
fn nothing_is_lost_and_nothing_grows() {
    let (began, first_seed) = (Instant::now(), setting("SEED", 0));
    let (least_time, least_tasks) = (setting("MINUTES", 0) * 60, setting("TASKS", 2_000_000));
    let mut random = Rng::with_seed(first_seed);
    let file = file::File::new(format!("{SIDE}1"));
    let registry: Registry = file.open();
    let (lasting, side) = (round::build(&mut random), registry.get("side").unwrap());
    registry.register(lasting.clone()).unwrap();
    let gate = registry.get_limit("gate").unwrap();

    let [heap, _, threads, files] = usage(&registry);
    let limits = [
        heap + HEAP_ALLOWANCE,
        RECORD_ALLOWANCE,
        threads + THREAD_ALLOWANCE,
        files,
    ];
    let (mut tasks, mut jobs, mut saved_at) = (0, 0, None::<Instant>);
    let ticks = Counter::default();
    for seed in first_seed + 1.. {
        let random = &mut Rng::with_seed(seed);
        let text = document(random);
        // A file that never holds still is never read.
        if saved_at.is_none_or(|it| it.elapsed().as_secs() >= 1) {
            file.replace(&text);
            saved_at = Some(Instant::now());
        }
        let job = side.every(BRIEF, ticks.task()).unwrap();
        tasks += cycle(&lasting, &gate, random) as u64;
        jobs += u64::from(job.cancel());
        becomes(None, || {
            let used = usage(&registry);
            (used.iter().zip(limits).any(|(used, limit)| *used > limit)).then_some((used, limits))
        });
        let seconds = began.elapsed().as_secs();
        println!(
            "seed {seed}: {seconds} s, {tasks} tasks; heap, records, threads, files: {:?}",
            usage(&registry)
        );
        if seconds >= least_time && tasks >= least_tasks {
            break;
        }
    }
    file.publish(&registry, "");
    println!("{:?}", finish(&lasting));
    // A job's last tick may be on the worker when it is cancelled: completed, but not run.
    let (completed, ran) = (finish(&side).completed, ticks.get() as u64);
    println!("{jobs} jobs: {completed} ticks completed, {ran} ran");
    assert!((ran..=ran + jobs).contains(&completed));
}
