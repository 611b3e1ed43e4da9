//! Submitters, updaters and shutdowns race on one pool, and every task must end in exactly one way.
//!
//! A seed fixes what each thread does, and the scheduler picks the interleaving.
//! `LIVEPOOL_STRESS_SEEDS` sets how many seeds run.

mod support;

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

use fastrand::Rng;
use livepool::{Capacity, Growth, Handle, Pool, Rejection, Settings, Task, TaskError};
use support::*;

const SUBMITTERS: usize = 4;
const TASKS_EACH: usize = 1500;

#[test]
fn every_task_is_accounted_for_once() {
    let seeds = std::env::var("LIVEPOOL_STRESS_SEEDS").map_or(60, |it| it.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        stress(&mut Rng::with_seed(seed));
    }
}

/// What happened to one task. Relaxed, so that the test adds no ordering to the pool's own.
#[derive(Default)]
struct Line {
    runs: AtomicU8,
    drops: AtomicU8,
}

/// What a task holds.
struct Cargo {
    ledger: Arc<[Line]>,
    id: usize,
}

impl Cargo {
    fn run(self, panics: bool) -> Box<usize> {
        self.ledger[self.id].runs.fetch_add(1, Relaxed);
        match self.id % 64 {
            _ if panics => panic_quietly(),
            0 => thread::yield_now(),
            _ => {}
        }
        Box::new(self.id)
    }
}

impl Drop for Cargo {
    fn drop(&mut self) {
        self.ledger[self.id].drops.fetch_add(1, Relaxed);
    }
}

/// What a submitter was told.
enum Receipt {
    Refused,
    Cancelled,
    Detached,
    Handle(Handle<Box<usize>>),
}

fn stress(random: &mut Rng) {
    let lines = 0..SUBMITTERS * TASKS_EACH;
    let ledger: Arc<[Line]> = lines.map(|_| Line::default()).collect();
    let pool = build(random);
    let shut_down_at = random.u64(..2 * ledger.len() as u64);

    let (receipts, drained) = thread::scope(|scope| {
        let start = |first: usize| {
            let (pool, ledger, mut random) = (&pool, &ledger, random.fork());
            let submit_one = move |id| {
                let ledger = Arc::clone(ledger);
                submit(pool, Cargo { ledger, id }, &mut random)
            };
            scope.spawn(move || Vec::from_iter((first..first + TASKS_EACH).map(submit_one)))
        };
        let submitters: Vec<_> = (0..ledger.len()).step_by(TASKS_EACH).map(start).collect();
        let mut drained = 0;
        while !submitters.iter().all(|it| it.is_finished()) {
            if pool.stats().submitted >= shut_down_at {
                drained += shut_down(&pool, random);
            }
            pool.update(|settings| scramble(settings, random)).unwrap();
            thread::yield_now();
        }
        let receipts = submitters.into_iter().flat_map(|it| it.join().unwrap());
        (receipts.collect::<Vec<_>>(), drained)
    });

    // Before the shutdown, which would wake every worker and so hide a lost wake-up.
    becomes(0, || pool.stats().queued);
    let stats = finish(&pool);
    let (mut ran, mut refused, mut cancelled) = (0, 0, 0);
    for (id, (receipt, line)) in receipts.into_iter().zip(&*ledger).enumerate() {
        let runs = line.runs.load(Relaxed);
        let allowed = match receipt {
            Receipt::Refused => {
                refused += 1;
                0..=0
            }
            Receipt::Cancelled => {
                cancelled += 1;
                0..=0
            }
            Receipt::Detached => 0..=1,
            Receipt::Handle(handle) => {
                assert!(handle.is_finished(), "task {id}");
                match handle.join().map(|value| assert_eq!(*value, id)) {
                    Ok(()) | Err(TaskError::Panicked(_)) => 1..=1,
                    Err(_) => 0..=0,
                }
            }
        };
        assert!(allowed.contains(&runs), "task {id} ran {runs} times");
        assert_eq!(line.drops.load(Relaxed), 1, "task {id}");
        ran += u64::from(runs);
    }
    assert_eq!(stats.submitted, ledger.len() as u64);
    assert_eq!(stats.completed + stats.caller_ran, ran);
    assert_eq!(
        (stats.refused, stats.cancelled),
        (refused, cancelled + drained)
    );
}

fn build(random: &mut Rng) -> Pool {
    let mut builder = Pool::builder("stress");
    if random.bool() {
        builder = builder.before_task(|_| {}).after_task(|_, _| {});
    }
    if random.u8(..3) == 0 {
        let luck = Mutex::new(random.fork());
        builder = builder.spawner(move |worker| {
            if luck.lock().unwrap().u8(..4) == 0 {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            thread::Builder::new().spawn(|| worker.run()).map(drop)
        });
    }
    let pool = builder.build().unwrap();
    pool.update(|it| (0..20).for_each(|_| scramble(it, random)))
        .unwrap();
    pool
}

fn scramble(settings: &mut Settings, random: &mut Rng) {
    match random.u8(..6) {
        0 => {
            settings.max_size = random.usize(1..=6);
            settings.core_size = random.usize(0..=settings.max_size);
        }
        1 => {
            let bounds = [0, 1, 2, 16, 300].map(Capacity::Bounded);
            let bound = bounds.get(random.usize(..7));
            settings.queue_capacity = bound.copied().unwrap_or(Capacity::Unbounded);
        }
        2 => settings.keep_alive = random.choice([Duration::from_micros(20), HOUR]).unwrap(),
        3 => settings.allow_core_timeout = random.bool(),
        4 => settings.growth = random.choice([Growth::QueueFirst, Growth::Eager]).unwrap(),
        _ => {
            let policies = [
                Rejection::Abort,
                Rejection::CallerRuns,
                Rejection::Discard,
                Rejection::DiscardOldest,
                Rejection::RunOldest,
                Rejection::Block,
                Rejection::custom(|overflow| overflow.into_task().run()),
                Rejection::custom(|overflow| drop(overflow.into_task())),
                Rejection::custom(|_| {}),
            ];
            settings.rejection = random.choice(policies).unwrap();
        }
    }
}

fn submit(pool: &Pool, cargo: Cargo, random: &mut Rng) -> Receipt {
    let panics = random.u8(..100) == 0;
    let submitted = match random.u8(..4) {
        0 | 1 => {
            let executed = pool.execute(move || drop(cargo.run(panics)));
            return executed.map_or(Receipt::Refused, |()| Receipt::Detached);
        }
        // One small enough for a queue slot, and one that is boxed.
        2 => pool.submit(move || cargo.run(panics)).ok(),
        _ => {
            let ballast = [panics; 100];
            pool.submit(move || cargo.run(ballast.contains(&true))).ok()
        }
    };
    let Some(handle) = submitted else {
        return Receipt::Refused;
    };
    match random.u8(..32) {
        0..4 if handle.cancel() => return Receipt::Cancelled,
        4..8 => return Receipt::Detached,
        8 => assert!(handle.wait(PATIENCE)),
        _ => {}
    }
    Receipt::Handle(handle)
}

/// Returns how many tasks it drained.
fn shut_down(pool: &Pool, random: &mut Rng) -> u64 {
    let drained: Vec<Task> = if random.u8(..3) == 0 {
        pool.shutdown_now()
    } else {
        pool.shutdown();
        Vec::new()
    };
    drained.len() as u64
}
