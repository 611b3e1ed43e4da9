//! Tasks leave nothing behind. This is one test, since it counts the whole process's allocations.

mod support;

use std::alloc::System;
use std::time::Instant;

use futures_lite::future::{block_on, poll_once};
use livepool::{Capacity, Limit, Pool, Rejection};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use support::*;

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const TASKS: usize = 200_000;
/// A busy queue keeps up to 32 spare blocks of 16 KiB. This is under four bytes for each task.
const ALLOWANCE: usize = 40 * (16 << 10);

fn bytes_held() -> usize {
    let stats = ALLOCATOR.stats();
    stats
        .bytes_allocated
        .saturating_sub(stats.bytes_deallocated)
}

#[track_caller]
fn leaves_no_residue(work: impl FnOnce()) {
    let before = bytes_held();
    work();
    eventually(|| bytes_held() < before + ALLOWANCE);
}

fn repeat(pool: &Pool, step: impl Fn(&Pool)) {
    (0..TASKS).for_each(|_| step(pool));
}

#[test]
fn memory_stays_flat_on_every_path() {
    plain();
    with_options();
    groups_and_deadlines();
    a_few_long_delays_among_many_tasks();
}

/// One group stays throughout, so that nothing is freed only because all have gone.
fn groups_and_deadlines() {
    let (pool, far) = (
        sized(1, 1, Capacity::Unbounded).build().unwrap(),
        Instant::now() + HOUR,
    );
    pool.task()
        .group("stays")
        .after(HOUR)
        .execute(|| {})
        .unwrap();
    leaves_no_residue(|| {
        let gate = occupy(&pool, 1);
        (0..TASKS / 2).for_each(|n| pool.task().group(n).deadline(far).execute(|| {}).unwrap());
        gate.open();
    });
    leaves_no_residue(|| {
        let gate = occupy(&pool, 1);
        (0..TASKS / 2).for_each(|_| pool.task().group("stays").execute(|| {}).unwrap());
        gate.open();
    });
    assert_eq!(pool.shutdown_now().len(), 1);

    let limit = Limit::builder("memory").max_size(TASKS).build().unwrap();
    let _stays = limit.task().group("stays").try_acquire();
    leaves_no_residue(|| {
        let permit = |n| limit.task().group(n).deadline(far).try_acquire().unwrap();
        drop(Vec::from_iter((0..TASKS / 2).map(permit)));
    });
}

/// Each task that stays lies in the queue among hundreds that go.
fn a_few_long_delays_among_many_tasks() {
    const STAYING: usize = TASKS / 200;
    let pool = sized(1, 1, Capacity::Unbounded).build().unwrap();
    let (gate, before) = (occupy(&pool, 1), bytes_held());
    for number in 0..TASKS {
        pool.task().key(number % 1000).execute(|| {}).unwrap();
        if number % (TASKS / STAYING) == 0 {
            pool.task().after(HOUR).execute(|| {}).unwrap();
        }
    }
    gate.open();
    becomes(STAYING, || pool.stats().queued);
    eventually(|| bytes_held() < before + ALLOWANCE + STAYING * 1024);
    assert_eq!(pool.shutdown_now().len(), STAYING);
}

fn plain() {
    let pool = sized(1, 1, 4).build().unwrap();
    let gate = occupy(&pool, 1);
    // No worker is taking any, and a task that stays is ahead of them all.
    pool.execute(|| {}).unwrap();
    leaves_no_residue(|| repeat(&pool, |pool| assert!(pool.submit(|| {}).unwrap().cancel())));

    for policy in [
        Rejection::Abort,
        Rejection::CallerRuns,
        Rejection::Discard,
        Rejection::DiscardOldest,
        Rejection::RunOldest,
    ] {
        pool.update(|it| it.rejection = policy).unwrap();
        leaves_no_residue(|| repeat(&pool, |pool| drop(pool.submit(|| vec![0_u8; 8]))));
    }

    pool.update(|it| it.queue_capacity = Capacity::Unbounded)
        .unwrap();
    leaves_no_residue(|| {
        let handles: Vec<_> = (0..TASKS).map(|_| pool.submit(|| {}).unwrap()).collect();
        assert!(handles.iter().rev().all(|handle| handle.cancel()));
    });
    leaves_no_residue(|| {
        repeat(&pool, |pool| pool.execute(|| {}).unwrap());
        gate.open();
    });
    leaves_no_residue(|| repeat(&pool, |pool| drop(pool.submit(|| panic_quietly()))));
    finish(&pool);

    leaves_no_residue(|| {
        for _ in 0..500 {
            let pool = sized(2, 2, 4).build().unwrap();
            (0..4).for_each(|_| drop(pool.submit(|| {})));
        }
    });
}

fn with_options() {
    let pool = sized(2, 2, Capacity::Unbounded)
        .queue_timeout(HOUR)
        .run_timeout(HOUR);
    let pool = pool.build().unwrap();
    let stays = pool.task().after(HOUR).submit(|| {}).unwrap();
    let comes_to_rest = || becomes(1, || pool.stats().queued);
    leaves_no_residue(|| {
        let gate = occupy(&pool, 2);
        (0..5 * TASKS).for_each(|key| pool.task().key(key).execute(|| {}).unwrap());
        gate.open();
        comes_to_rest();
    });
    leaves_no_residue(|| {
        let task = |n: usize| {
            pool.task()
                .name("task")
                .priority(n as i32)
                .key(n % 7)
                .after(BRIEF)
        };
        (0..TASKS).for_each(|n| task(n).execute(|| {}).unwrap());
        comes_to_rest();
    });
    leaves_no_residue(|| repeat(&pool, |pool| drop(pool.task().after(HOUR).run(|| {}))));
    leaves_no_residue(|| {
        repeat(&pool, |pool| {
            assert!(pool.every(HOUR, || {}).unwrap().cancel())
        })
    });
    leaves_no_residue(|| {
        repeat(&pool, |pool| {
            assert!(block_on(poll_once(pool.terminated())).is_none())
        })
    });

    let gate = occupy(&pool, 2);
    pool.update(|it| it.queue_timeout = Some(BRIEF)).unwrap();
    leaves_no_residue(|| repeat(&pool, |pool| drop(pool.submit(|| {}))));
    pool.update(|it| (it.queue_capacity, it.rejection) = (0.into(), Rejection::Block))
        .unwrap();
    leaves_no_residue(|| repeat(&pool, |pool| drop(pool.run(|| {}))));
    gate.open();
    stays.cancel();
    finish(&pool);

    leaves_no_residue(|| {
        for _ in 0..2000 {
            let pool = sized(1, 1, 4).build().unwrap();
            pool.every(HOUR, || {}).unwrap();
        }
    });
}
