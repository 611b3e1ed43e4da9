//! Threads that acquire, give up and resize at random, against the ledger.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use futures_lite::future::{block_on, or, yield_now};
use livepool::{Growth, Limit, Stats, TaskError};

use crate::support::eventually;

/// Whoever else resizes the limit must keep to this too.
pub const LARGEST: usize = 6;

#[derive(Default)]
struct Seen {
    in_use: AtomicUsize,
    /// Requests that were served, rejected, expired, or dropped.
    outcomes: [AtomicU64; 4],
}

fn request(limit: &Limit, seen: &Seen, random: &mut fastrand::Rng) {
    let (weight, patience) = (random.usize(..=3), random.u8(..8));
    let mut task = limit.task().weight(weight).priority(random.i32(-1..=1));
    if random.u8(..4) == 0 {
        task = task.group(random.u8(..3));
    }
    if random.u8(..8) == 0 {
        task = task.deadline(Instant::now() + Duration::from_micros(random.u64(..200)));
    }
    let acquire = task.acquire();
    let give_up = async {
        match patience {
            0 => {}
            1 => yield_now().await,
            _ => std::future::pending().await,
        }
        Err(TaskError::Cancelled)
    };
    let outcome = match block_on(or(acquire, give_up)) {
        Ok(_permit) => {
            assert!(seen.in_use.fetch_add(weight, SeqCst) + weight <= LARGEST);
            std::thread::yield_now();
            seen.in_use.fetch_sub(weight, SeqCst);
            0
        }
        Err(TaskError::Rejected(_)) => 1,
        Err(TaskError::Expired) => 2,
        Err(_) => 3,
    };
    seen.outcomes[outcome].fetch_add(1, SeqCst);
}

fn resize(limit: &Limit, random: &mut fastrand::Rng) {
    let timeout = Some(Duration::from_micros(random.u64(1..200)));
    let change = limit.update(|it| {
        (it.max_size, it.queue_capacity) = (random.usize(1..=LARGEST), random.usize(..6).into());
        it.queue_timeout = timeout.filter(|_| random.bool());
        it.run_timeout = timeout.filter(|_| random.bool());
        it.group_max_size = random.bool().then(|| random.usize(1..4));
        it.growth = [Growth::Eager, Growth::Auto][random.usize(..2)];
    });
    change.unwrap();
}

/// Returns how many requests it made. Nothing else may ask the limit for a permit meanwhile.
pub fn run(limit: &Limit, random: &mut fastrand::Rng) -> u64 {
    let (before, seen) = (limit.stats(), Seen::default());
    std::thread::scope(|scope| {
        for _ in 0..8 {
            let (seen, mut random) = (&seen, random.fork());
            scope.spawn(move || {
                for _ in 0..1500 {
                    match random.u8(..50) {
                        0 => resize(limit, &mut random),
                        _ => request(limit, seen, &mut random),
                    }
                }
            });
        }
    });
    eventually(|| matches!(limit.stats(), it if it.in_use + it.queued == 0));
    let after = limit.stats();
    let more = |count: fn(&Stats) -> u64| count(&after) - count(&before);
    let [served, rejected, expired, dropped] = seen.outcomes.map(AtomicU64::into_inner);
    assert_eq!(
        (more(|it| it.completed), more(|it| it.rejected)),
        (served, rejected)
    );
    // A request may have expired just before it was dropped.
    assert_eq!(more(|it| it.expired + it.cancelled), expired + dropped);
    assert!(more(|it| it.expired) >= expired);
    assert_eq!(
        more(|it| it.submitted),
        served + rejected + expired + dropped
    );
    more(|it| it.submitted)
}
