//! `Growth::Auto` on real threads. How well it chooses is tested on a simulation, beside the code.

use std::sync::mpsc;

use livepool::{Growth, Pool, Rejection};

use crate::support::*;

fn automatic(core: usize, max: usize) -> Pool {
    sized(core, max, 2 * max)
        .growth(Growth::Auto)
        .build()
        .unwrap()
}

fn cpus() -> usize {
    std::thread::available_parallelism().unwrap().get()
}

#[test]
fn it_grows_within_its_bounds_says_why_and_shrinks_without_a_keep_alive() {
    let max = 4 * cpus();
    let (pool, gate) = (automatic(1, max), Gate::default());
    let settings = pool.settings();
    (0..2 * max).for_each(|_| pool.execute(gate.task()).unwrap());
    gate.await_arrivals(max);
    let stats = pool.stats();
    let last_move = stats.last_move.unwrap();
    assert_eq!(
        (stats.thread_limit, last_move.to, last_move.reason()),
        (max, max, "stall")
    );
    assert!(
        last_move.to_string().contains("none had ended"),
        "{last_move}"
    );

    gate.open();
    becomes((2, 2), || (pool.stats().threads, pool.stats().thread_limit));
    assert_eq!(
        (pool.settings(), finish(&pool).peak_threads),
        (settings, max)
    );
}

#[test]
fn tasks_that_wait_for_their_own_pool_get_unstuck_after_a_healthy_spell() {
    let pool = automatic(1, 4096);
    let job = pool.every(BRIEF, || ()).unwrap();
    eventually(|| pool.stats().completed > 100 && pool.stats().thread_limit == 2);
    job.cancel();
    // All are queued before any child is, and the plain tasks among them end as the pool grows.
    let gate = Gate::default();
    let parents = (0..40).map(|_| {
        let (inner, gate) = (pool.clone(), gate.clone());
        let parent = move || {
            gate.pass();
            let (done, child) = mpsc::channel();
            inner.execute(move || done.send(()).unwrap()).unwrap();
            child.recv_timeout(PATIENCE).unwrap();
        };
        pool.execute(|| ()).unwrap();
        pool.submit(parent).unwrap()
    });
    let parents = Vec::from_iter(parents);
    gate.open();
    parents.into_iter().for_each(|it| outcome(it).unwrap());
    finish(&pool);
}

#[test]
fn a_hand_off_grows_for_the_tasks_that_it_turns_away() {
    let (max, gate) = (2 * cpus() + 2, Gate::default());
    let pool = sized(1, max, 0).growth(Growth::Auto).build().unwrap();
    eventually(|| pool.execute(gate.task()).is_err() && gate.arrivals() == max);
    gate.open();
    finish(&pool);
}

#[test]
fn workers_that_all_wait_for_room_get_more_threads_and_no_error() {
    let pool = sized(1, 4096, 0)
        .growth(Growth::Auto)
        .rejection(Rejection::Block)
        .build()
        .unwrap();
    let (parents, gate) = (cpus(), Gate::default());
    let parent = |_| {
        let (inner, gate) = (pool.clone(), gate.clone());
        let parent = move || {
            gate.pass();
            inner
                .task()
                .key(std::thread::current().id())
                .execute(|| ())
                .is_ok()
        };
        pool.submit(parent).unwrap()
    };
    let handles = Vec::from_iter((0..parents).map(parent));
    gate.await_arrivals(parents);
    gate.open();
    assert!(handles.into_iter().all(|it| outcome(it).unwrap()));
    finish(&pool);
}

#[test]
fn it_can_be_turned_on_and_off_and_rebounded_live() {
    let max = 4 * cpus();
    let pool = sized(1, max, 1000).growth(Growth::Eager).build().unwrap();
    occupy(&pool, max).open();
    let change = pool.update(|it| it.growth = Growth::Auto).unwrap();
    assert_eq!(change.to_string(), "growth eager -> auto");
    becomes(2, || pool.stats().threads);

    pool.update(|it| it.core_size = 3).unwrap();
    assert!(pool.stats().thread_limit >= 3);
    pool.update(|it| (it.core_size, it.max_size) = (1, 1))
        .unwrap();
    becomes((1, 1), || (pool.stats().threads, pool.stats().thread_limit));

    pool.update(|it| (it.max_size, it.growth) = (max, Growth::Eager))
        .unwrap();
    assert!(pool.stats().thread_limit == max && pool.stats().last_move.is_none());
    occupy(&pool, max).open();
    finish(&pool);
}

#[test]
#[cfg(all(target_os = "linux", not(livepool_portable)))]
fn tasks_that_only_compute_get_about_a_thread_for_each_cpu_beside_busy_threads() {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    let compute = || {
        while !IS_OVER.load(Relaxed) {
            std::hint::spin_loop()
        }
    };
    let (pool, other) = (automatic(1, 64 * cpus()), automatic(1, 200));
    let neighbours = Vec::from_iter((0..2 * cpus()).map(|_| std::thread::spawn(compute)));
    (0..64 * cpus()).for_each(|_| pool.execute(compute).unwrap());
    // By the time that tasks which sleep have taken another pool to its maximum, this one would be there too.
    occupy(&other, 200).open();
    let peak = pool.stats().peak_threads;
    IS_OVER.store(true, Relaxed);
    neighbours.into_iter().for_each(|it| it.join().unwrap());
    assert!(peak <= 2 * cpus() + 1, "{peak}");
    finish(&pool);
    finish(&other);
}
