use std::thread;
use std::time::{Duration, Instant};

use livepool::{Capacity, Rejection};

use crate::support::*;

#[test]
fn a_new_pool_reads_zero_and_reading_resets_nothing() {
    let pool = sized(1, 1, 4).build().unwrap();
    let new = pool.stats();
    assert_eq!(
        (new.threads, new.submitted, new.run_time.count()),
        (0, 0, 0)
    );
    pool.submit(|| {}).unwrap().join().unwrap();
    for stats in [pool.stats(), pool.stats()] {
        assert_eq!((stats.submitted, stats.completed, stats.active), (1, 1, 0));
        assert_eq!((stats.wait_time.count(), stats.run_time.count()), (1, 1));
    }
}

#[test]
fn waiting_and_running_are_timed_apart() {
    let pool = sized(1, 1, 4).build().unwrap();
    let began = Instant::now();
    let gate = occupy(&pool, 1);
    let second = pool.submit(|| {}).unwrap();
    let queued = Instant::now();
    assert!(!second.wait(Duration::from_millis(20)));
    let held_for = queued.elapsed();
    gate.open();
    let (stats, in_all) = (finish(&pool), began.elapsed());

    // The first task ran, and the second waited, for at least as long as the gate was shut.
    for histogram in [stats.run_time, stats.wait_time] {
        assert!(histogram.quantile(1.0).unwrap() >= held_for.mul_f64(0.87));
        assert!((held_for..=2 * in_all).contains(&histogram.sum()));
    }
}

#[test]
fn the_peak_and_the_counts_outlive_the_workers() {
    let pool = sized(10, 10, 4).build().unwrap();
    occupy(&pool, 10).open();
    pool.update(|it| (it.core_size, it.max_size) = (1, 1))
        .unwrap();
    becomes((1, 10), || (pool.stats().threads, pool.stats().completed));
    assert_eq!(pool.stats().peak_threads, 10);
}

#[test]
fn snapshots_of_a_busy_pool_are_coherent_and_only_grow() {
    let pool = sized(2, 4, 64).rejection(Rejection::DiscardOldest);
    let pool = pool.keep_alive(Duration::from_micros(50)).build().unwrap();
    thread::scope(|scope| {
        let flood = scope.spawn(|| (0..100_000).for_each(|_| pool.execute(|| {}).unwrap()));
        let mut last = pool.stats();
        while !flood.is_finished() {
            let now = pool.stats();
            assert!(now.active <= now.threads && now.threads <= 4, "{now:?}");
            assert!(now.completed + now.rejected <= now.submitted, "{now:?}");
            assert!(now.completed >= last.completed && now.submitted >= last.submitted);
            last = now;
        }
    });
    assert_eq!(finish(&pool).submitted, 100_000);
}

#[test]
fn a_flood_is_counted_exactly_once_the_pool_is_at_rest() {
    let pool = sized(2, 2, Capacity::Unbounded).build().unwrap();
    (0..200_000).for_each(|_| pool.execute(|| {}).unwrap());
    becomes((0, 0), || {
        let stats = pool.stats();
        (stats.queued, stats.active)
    });
    let stats = pool.stats();
    let counts = [
        stats.submitted,
        stats.completed,
        stats.wait_time.count(),
        stats.run_time.count(),
    ];
    assert_eq!(counts, [200_000; 4]);
}
