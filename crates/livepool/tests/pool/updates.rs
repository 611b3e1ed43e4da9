use std::panic::catch_unwind;
use std::sync::{Arc, OnceLock};
use std::thread;

use livepool::{Capacity, Growth, Pool, Rejection};

use crate::support::*;

fn resize(pool: &Pool, core: usize, max: usize) -> String {
    let change = pool.update(|it| (it.core_size, it.max_size) = (core, max));
    change.map_or_else(|invalid| invalid.to_string(), |change| change.to_string())
}

fn set_capacity(pool: &Pool, capacity: impl Into<Capacity>) {
    pool.update(|it| it.queue_capacity = capacity.into())
        .unwrap();
}

#[test]
fn only_the_end_state_has_to_be_valid() {
    let pool = sized(2, 4, 4).build().unwrap();
    assert_eq!(resize(&pool, 8, 16), "core_size 2 -> 8, max_size 4 -> 16");
    assert_eq!(resize(&pool, 1, 1), "core_size 8 -> 1, max_size 16 -> 1");
    assert_eq!(resize(&pool, 1, 1), "no change");
}

#[test]
fn an_invalid_or_panicking_update_changes_nothing() {
    let pool = sized(2, 4, 4).build().unwrap();
    let before = pool.settings();
    let invalid = pool.update(|it| (it.rejection, it.core_size) = (Rejection::Block, 5));
    assert_eq!(
        invalid.unwrap_err().to_string(),
        "core_size is 5, above max_size 4"
    );
    assert!(catch_unwind(|| pool.update(|_| panic_quietly())).is_err());
    assert_eq!(pool.settings(), before);
    assert_eq!(resize(&pool, 3, 4), "core_size 2 -> 3");
}

#[test]
fn every_setting_can_change_and_is_read_back() {
    let pool = sized(1, 1, 1).build().unwrap();
    let mut wanted = pool.settings();
    (wanted.core_size, wanted.max_size) = (2, 3);
    (wanted.keep_alive, wanted.allow_core_timeout) = (HOUR / 7200, true);
    (wanted.queue_capacity, wanted.growth) = (Capacity::Unbounded, Growth::Eager);
    wanted.rejection = Rejection::RunOldest;
    let change = pool.update(|it| *it = wanted.clone()).unwrap();
    assert_eq!(pool.settings(), wanted);
    assert_eq!(
        change.to_string(),
        "core_size 1 -> 2, max_size 1 -> 3, keep_alive 3600s -> 500ms, \
         allow_core_timeout false -> true, queue_capacity 1 -> unbounded, \
         rejection abort -> run_oldest, growth queue_first -> eager"
    );
}

#[test]
fn an_update_leaves_a_size_that_had_yielded_as_it_is() {
    let pool = Pool::builder("a").core_size(5000).build().unwrap();
    pool.update(|it| it.core_size = 1).unwrap();
    assert_eq!(pool.settings().max_size, 5000);
}

#[test]
fn concurrent_updates_each_see_the_one_before() {
    let pool = sized(1, 1, 1).build().unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..500).for_each(|_| drop(pool.update(|it| it.max_size += 1))));
        }
    });
    assert_eq!(pool.settings().max_size, 2001);
}

#[test]
fn the_pool_works_on_while_the_closure_runs() {
    let pool = sized(1, 1, 1).build().unwrap();
    let edit = |settings: &mut livepool::Settings| {
        settings.max_size = pool.submit(|| 9).unwrap().join().unwrap();
        set_capacity(&pool, 5);
    };
    pool.update(edit).unwrap();
    let settings = pool.settings();
    assert_eq!(
        (settings.max_size, settings.queue_capacity),
        (9, Capacity::Bounded(5))
    );
}

#[test]
fn a_larger_queue_or_max_lets_waiting_submitters_in() {
    for grow in [
        |pool: &Pool| set_capacity(pool, 10),
        |pool: &Pool| drop(resize(pool, 1, 4)),
    ] {
        let pool = sized(1, 1, 1).rejection(Rejection::Block).build().unwrap();
        let gate = occupy(&pool, 1);
        pool.execute(gate.task()).unwrap();
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| pool.execute(gate.task()).unwrap());
            }
            becomes(3, || pool.stats().waiting);
            grow(&pool);
        });
        assert_eq!(pool.stats().completed, 0);
        gate.open();
        assert_eq!(finish(&pool).completed, 5);
    }
}

#[test]
fn capacity_changes_to_and_from_a_hand_off_and_unbounded() {
    let (pool, log) = (sized(1, 1, 0).build().unwrap(), Log::new());
    let gate = occupy(&pool, 1);
    let mut next = 0;
    let mut fill = |capacity: Capacity| {
        set_capacity(&pool, capacity);
        let accepted = (next..next + 2000).take_while(|&n| pool.execute(log.task(n)).is_ok());
        next += accepted.count();
        pool.stats().queued
    };
    let capacities = [
        0.into(),
        3.into(),
        0.into(),
        5.into(),
        Capacity::Unbounded,
        0.into(),
    ];
    assert_eq!(capacities.map(&mut fill), [0, 3, 3, 5, 2005, 2005]);
    gate.open();
    finish(&pool);
    assert_eq!(log.events(), Vec::from_iter(0..2005));
}

#[test]
fn a_shrink_takes_effect_under_load_without_waiting() {
    let pool = sized(8, 8, 100).build().unwrap();
    let (first, second) = (occupy(&pool, 8), Gate::default());
    (0..50).for_each(|_| pool.execute(second.task()).unwrap());
    resize(&pool, 2, 2);
    assert_eq!(pool.stats().active, 8);
    first.open();
    becomes((2, 8), || (pool.stats().threads, pool.stats().completed));
    second.await_arrivals(2);
    assert_eq!(pool.stats().queued, 48);
    second.open();
    finish(&pool);
}

#[test]
fn turning_eager_starts_threads_for_the_backlog() {
    let pool = sized(1, 4, 100).build().unwrap();
    let gate = occupy(&pool, 1);
    (0..10).for_each(|_| pool.execute(gate.task()).unwrap());
    pool.update(|it| it.growth = Growth::Eager).unwrap();
    gate.await_arrivals(4);
    gate.open();
    assert_eq!(finish(&pool).peak_threads, 4);
}

#[test]
fn a_closure_that_waits_for_another_update_does_not_deadlock() {
    let pool = sized(1, 1, 1).build().unwrap();
    let inner = pool.clone();
    let edit = |settings: &mut livepool::Settings| {
        let other = pool.submit(move || set_capacity(&inner, 5));
        other.unwrap().join().unwrap();
        settings.max_size = 9;
    };
    assert_eq!(pool.update(edit).unwrap().to_string(), "max_size 1 -> 9");
    assert_eq!(pool.settings().queue_capacity, Capacity::Bounded(5));
}

#[test]
fn raising_core_beside_a_submitter_does_not_pass_core() {
    let (own, starts) = (Arc::new(OnceLock::<Pool>::new()), Counter::default());
    let submitter = own.clone();
    let pool = sized(1, 64, 100).spawner(move |worker| {
        if starts.add() == 1 {
            submitter.get().unwrap().execute(|| {}).unwrap();
        }
        thread::Builder::new().spawn(|| worker.run()).map(drop)
    });
    let pool = own.get_or_init(|| pool.build().unwrap());
    let gate = occupy(pool, 1);
    (0..50).for_each(|_| pool.execute(gate.task()).unwrap());
    resize(pool, 4, 64);
    gate.open();
    assert_eq!(finish(pool).peak_threads, 4);
}
