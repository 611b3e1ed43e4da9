use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use livepool::{Capacity, Growth, Pool, Reason, Rejection};

use crate::support::*;

#[test]
fn the_defaults_follow_the_cpus_and_bound_the_queue() {
    let cpus = thread::available_parallelism().unwrap().get();
    let pool = Pool::builder("plain").build().unwrap();
    let settings = pool.settings();
    assert_eq!((settings.core_size, settings.max_size), (cpus, cpus));
    assert_eq!(settings.keep_alive, Duration::from_secs(60));
    assert_eq!(settings.rejection, Rejection::Abort);
    assert_eq!(settings.growth, Growth::QueueFirst);
    assert_eq!(pool.stats().threads, 0);

    let gate = occupy(&pool, cpus);
    let accepted = (0..100_000).filter(|_| pool.execute(|| {}).is_ok()).count();
    assert_eq!(accepted, 1024);
    gate.open();
    assert_eq!(finish(&pool).refused, 100_000 - 1024);
}

#[test]
fn a_size_left_unset_yields_to_the_one_given() {
    let small = Pool::builder("a").max_size(1).build().unwrap().settings();
    let large = Pool::builder("b")
        .core_size(5000)
        .build()
        .unwrap()
        .settings();
    assert_eq!((small.core_size, small.max_size), (1, 1));
    assert_eq!((large.core_size, large.max_size), (5000, 5000));
}

#[test]
fn invalid_settings_are_refused_by_name() {
    let no_keep_alive = sized(1, 1, 1)
        .allow_core_timeout(true)
        .keep_alive(Duration::ZERO);
    for (builder, key) in [
        (sized(0, 0, 1), "max_size"),
        (sized(3, 2, 1), "core_size"),
        (sized(1, 65_536, 1), "max_size"),
        (Pool::builder("a").core_size(usize::MAX), "core_size"),
        (no_keep_alive, "keep_alive"),
        (Pool::builder(""), "name"),
    ] {
        assert_eq!(builder.build().unwrap_err().key(), key);
    }
}

#[test]
fn extreme_settings_work() {
    let pool = sized(0, 65_535, usize::MAX)
        .keep_alive(Duration::MAX)
        .build()
        .unwrap();
    let handle = pool.submit(|| 7).unwrap();
    assert!(handle.wait(Duration::MAX));
    pool.shutdown();
    assert!(pool.await_termination(Duration::MAX));
}

#[test]
fn the_queue_is_first_in_first_out_across_many_blocks() {
    let (pool, log) = (
        sized(1, 1, Capacity::Unbounded).build().unwrap(),
        Log::new(),
    );
    let gate = occupy(&pool, 1);
    for n in 0..20_000 {
        pool.execute(log.task(n)).unwrap();
        if n == 10_000 {
            gate.open();
        }
    }
    finish(&pool);
    assert_eq!(log.events(), Vec::from_iter(0..20_000));
}

#[test]
fn racing_submitters_fill_the_queue_exactly() {
    for capacity in [1, 2, 254, 255, 256, 1000] {
        let (pool, accepted) = (sized(1, 1, capacity).build().unwrap(), Counter::default());
        let (gate, start) = (occupy(&pool, 1), Barrier::new(8));
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    start.wait();
                    while pool.execute(|| {}).is_ok() {
                        accepted.add();
                    }
                });
            }
        });
        assert_eq!((accepted.get(), pool.stats().queued), (capacity, capacity));
        gate.open();
        finish(&pool);
    }
}

#[test]
fn closures_of_any_size_and_alignment_arrive_whole() {
    #[derive(Clone, Copy)]
    #[repr(align(128))]
    struct Aligned(u8);

    fn echo<const N: usize>(pool: &Pool) {
        let bytes: [u8; N] = std::array::from_fn(|n| n as u8);
        assert_eq!(pool.submit(move || bytes).unwrap().join().unwrap(), bytes);
        pool.execute(move || assert!((0..N).all(|n| bytes[n] == n as u8)))
            .unwrap();
    }

    let pool = sized(1, 1, 100).build().unwrap();
    for echo in [
        echo::<0>,
        echo::<32>,
        echo::<33>,
        echo::<40>,
        echo::<41>,
        echo::<4096>,
    ] {
        echo(&pool);
    }
    let aligned = Aligned(9);
    let place = move || {
        let aligned = &aligned;
        (aligned.0, std::ptr::from_ref(aligned).addr() % 128)
    };
    assert_eq!(pool.submit(place).unwrap().join().unwrap(), (9, 0));
    assert_eq!(finish(&pool).panicked, 0);
}

#[test]
fn two_tasks_that_need_each_other_both_run() {
    let pool = sized(4, 4, 16).build().unwrap();
    pool.prestart();
    let _busy = OnDrop({
        let gate = occupy(&pool, 2);
        move || gate.open()
    });
    for _ in 0..2000 {
        let gate = Gate::default();
        let first = pool.submit(gate.task()).unwrap();
        pool.execute(move || gate.open()).unwrap();
        first.join().unwrap();
    }
}

#[test]
fn a_hand_off_accepts_a_task_as_soon_as_the_last_has_been_joined() {
    let pool = sized(1, 1, 0).build().unwrap();
    for n in 0..5000 {
        assert_eq!(pool.submit(move || n).unwrap().join().unwrap(), n);
    }
    let gate = occupy(&pool, 1);
    assert_eq!(pool.execute(|| {}).unwrap_err().reason(), Reason::Saturated);
    gate.open();
    assert_eq!(finish(&pool).peak_threads, 1);
}

#[test]
fn eager_growth_reaches_max_before_it_queues() {
    let pool = sized(1, 4, 100).growth(Growth::Eager).build().unwrap();
    let gate = occupy(&pool, 4);
    pool.execute(|| {}).unwrap();
    assert_eq!((pool.stats().threads, pool.stats().queued), (4, 1));
    gate.open();
    assert_eq!(finish(&pool).peak_threads, 4);
}

#[test]
fn eager_growth_uses_an_idle_worker_first() {
    let pool = sized(1, 8, 100).growth(Growth::Eager).build().unwrap();
    for _ in 0..2000 {
        pool.submit(|| {}).unwrap().join().unwrap();
    }
    assert_eq!(finish(&pool).peak_threads, 1);
}

#[test]
fn a_max_that_cannot_be_reached_gives_a_warning() {
    let warnings = |builder: livepool::Builder| builder.build().unwrap().settings().warnings();
    let unbounded = || sized(2, 50, Capacity::Unbounded);
    assert!(warnings(unbounded())[0].starts_with("max_size 50 is never reached"));
    assert!(warnings(unbounded().growth(Growth::Eager)).is_empty());
    assert!(warnings(sized(2, 50, 10)).is_empty());
}

#[test]
fn sixteen_submitters_lose_nothing_and_keep_their_own_order() {
    let pool = sized(1, 1, 300)
        .rejection(Rejection::Block)
        .build()
        .unwrap();
    let logs: Vec<_> = (0..16).map(|_| Log::new()).collect();
    thread::scope(|scope| {
        for log in &logs {
            scope.spawn(|| (0..2000).for_each(|n| pool.execute(log.task(n)).unwrap()));
        }
    });
    finish(&pool);
    assert!(
        logs.iter()
            .all(|log| log.events() == Vec::from_iter(0..2000))
    );
}
