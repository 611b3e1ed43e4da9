use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread;

use livepool::{Capacity, Growth, Reason, Rejection, TaskError};

use crate::support::*;

#[test]
fn each_key_runs_one_at_a_time_in_order_through_resizes_panics_and_cancels() {
    let mut random = fastrand::Rng::with_seed(1);
    let pool = sized(4, 4, 64)
        .rejection(Rejection::CallerRuns)
        .build()
        .unwrap();
    let lanes: Vec<_> = (0..5)
        .map(|_| (Arc::new(AtomicUsize::new(0)), Log::new()))
        .collect();
    let mut expected = vec![Vec::new(); 5];
    for n in 0..10_000 {
        let key = random.usize(..5);
        let (inside, log) = lanes[key].clone();
        let task = move || {
            let others = inside.fetch_add(1, Relaxed);
            log.add((n, others));
            inside.fetch_sub(1, Relaxed);
            if n % 50 == 0 {
                panic_quietly();
            }
        };
        let handle = pool
            .task()
            .key(key)
            .priority(random.i32(-1..2))
            .submit(task)
            .unwrap();
        if !(random.u8(..10) == 0 && handle.cancel()) {
            expected[key].push((n, 0));
        }
        if n % 200 == 0 {
            let size = random.usize(1..8);
            pool.update(|it| (it.core_size, it.max_size) = (size, size))
                .unwrap();
        }
    }
    assert_eq!(finish(&pool).caller_ran, 0);
    assert_eq!(
        Vec::from_iter(lanes.iter().map(|(_, log)| log.events())),
        expected
    );
}

#[test]
fn a_stuck_key_stalls_only_itself_even_when_it_fills_the_queue() {
    let (pool, stuck) = (
        sized(2, 2, 3).rejection(Rejection::Block).build().unwrap(),
        Gate::default(),
    );
    let _handles = Vec::from_iter((0..6).map(|_| pool.task().key("stuck").run(stuck.task())));
    stuck.await_arrivals(1);
    assert_eq!((pool.stats().queued, pool.stats().waiting), (3, 2));
    for key in 0..1000 {
        outcome(pool.task().key(key).run(|| {})).unwrap();
        outcome(pool.run(|| {})).unwrap();
    }
    assert_eq!(stuck.arrivals(), 1);
    stuck.open();
    stuck.await_arrivals(6);
    finish(&pool);
}

#[test]
fn keyed_and_plain_tasks_keep_one_order_on_one_worker() {
    let (pool, log) = (sized(1, 1, 100).build().unwrap(), Log::new());
    let gate = occupy(&pool, 1);
    for n in 0..60 {
        match n % 3 {
            0 => pool.execute(log.task(n)).unwrap(),
            _ => pool.task().key(n % 4).execute(log.task(n)).unwrap(),
        }
    }
    gate.open();
    finish(&pool);
    assert_eq!(log.events(), Vec::from_iter(0..60));
}

#[test]
fn keyed_tasks_take_capacity_and_are_drained_in_order() {
    let (pool, gate, log) = (sized(2, 8, 3).build().unwrap(), Gate::default(), Log::new());
    pool.task().key(1).execute(gate.task()).unwrap();
    (0..3).for_each(|n| pool.task().key(1).execute(log.task(n)).unwrap());
    let refused = pool.task().key(1).execute(|| {}).unwrap_err();
    assert_eq!(refused.reason(), Reason::Saturated);
    assert_eq!((pool.stats().queued, pool.stats().threads), (3, 2));
    pool.shutdown_now().into_iter().for_each(|task| task.run());
    assert_eq!(log.events(), [0, 1, 2]);
    gate.open();
    finish(&pool);
}

#[test]
fn a_keyed_task_never_runs_on_a_submitter() {
    for policy in [Rejection::CallerRuns, Rejection::RunOldest] {
        let pool = sized(1, 1, 1).rejection(policy).build().unwrap();
        let (gate, queued) = (occupy(&pool, 1), pool.task().key(1).submit(here).unwrap());
        assert_eq!(pool.submit(here).unwrap().join().unwrap(), here());
        thread::scope(|scope| {
            scope.spawn(|| {
                assert_ne!(
                    pool.task().key(2).submit(here).unwrap().join().unwrap(),
                    here()
                )
            });
            becomes(1, || pool.stats().waiting);
            gate.open();
        });
        assert_ne!(queued.join().unwrap(), here());
    }
    let pool = sized(1, 1, 0).rejection(Rejection::custom(|it| it.into_task().run()));
    let pool = pool.build().unwrap();
    let gate = occupy(&pool, 1);
    assert!(pool.task().key(1).execute(|| {}).is_err());
    gate.open();
}

#[test]
fn a_hand_off_takes_the_same_key_as_soon_as_the_last_has_been_joined() {
    let pool = sized(1, 4, 0).growth(Growth::Eager).build().unwrap();
    for _ in 0..2000 {
        pool.task().key(1).submit(|| {}).unwrap().join().unwrap();
    }
    assert_eq!(finish(&pool).peak_threads, 1);
}

#[test]
fn a_key_is_passed_on_when_its_task_is_evicted() {
    let (pool, log) = (
        sized(1, 1, 2)
            .rejection(Rejection::DiscardOldest)
            .build()
            .unwrap(),
        Log::new(),
    );
    let gate = occupy(&pool, 1);
    (0..5).for_each(|n| pool.task().key(1).execute(log.task(n)).unwrap());
    gate.open();
    assert_eq!((finish(&pool).discarded, log.events()), (3, vec![3, 4]));
}

#[test]
fn a_nested_join_runs_the_keys_earlier_tasks_first() {
    let (pool, log) = (
        sized(1, 1, Capacity::Unbounded).build().unwrap(),
        Log::new(),
    );
    let tasks = [1, 2, 3].map(|n| log.task(n));
    on_worker(&pool, |pool| {
        let [_, second, _] = tasks.map(|task| pool.task().key(1).submit(task).unwrap());
        second.join().unwrap();
    });
    assert_eq!((finish(&pool).completed, log.events()), (4, vec![1, 2, 3]));
}

#[test]
fn joining_a_later_task_of_ones_own_key_is_an_error_and_not_a_hang() {
    let pool = sized(2, 2, 4).build().unwrap();
    let inner = pool.clone();
    let parent = pool
        .task()
        .key(1)
        .submit(move || inner.task().key(1).submit(|| {}).unwrap().join());
    assert!(matches!(
        outcome(parent.unwrap()),
        Ok(Err(TaskError::WouldDeadlock))
    ));
    assert_eq!(finish(&pool).cancelled, 1);
}

#[test]
fn a_worker_waits_for_room_only_if_another_can_make_some() {
    let pool = sized(1, 1, 0).rejection(Rejection::Block).build().unwrap();
    let submit = |pool: livepool::Pool| pool.task().key(1).execute(|| {}).map_err(|it| it.reason());
    assert_eq!(on_worker(&pool, submit), Err(Reason::Saturated));

    pool.update(|it| (it.core_size, it.max_size) = (2, 2))
        .unwrap();
    let (gate, inner) = (occupy(&pool, 1), pool.clone());
    let waiting = pool.submit(move || submit(inner)).unwrap();
    becomes(1, || pool.stats().waiting);
    gate.open();
    assert_eq!(outcome(waiting).unwrap(), Ok(()));
    finish(&pool);
}

#[test]
fn a_worker_does_not_wait_for_room_while_the_only_other_waits_for_it() {
    for by_scope in [false, true] {
        let pool = sized(2, 2, 2)
            .rejection(Rejection::CallerRuns)
            .build()
            .unwrap();
        let refusals = Counter::default();
        let count = refusals.task();
        on_worker(&pool, move |pool| {
            let inner = pool.clone();
            let child = move || {
                (0..3).for_each(|n| {
                    inner
                        .task()
                        .key(n)
                        .execute(|| {})
                        .unwrap_or_else(|_| count())
                })
            };
            match by_scope {
                true => pool.scope(|scope| scope.execute(child)),
                false => pool.submit(child).unwrap().join().unwrap(),
            }
        });
        assert_eq!((refusals.get(), finish(&pool).completed), (1, 4));
    }
}

#[test]
fn a_nested_join_runs_the_task_of_a_blocked_submitter_that_has_its_key() {
    let (pool, log) = (
        sized(1, 1, 0).rejection(Rejection::Block).build().unwrap(),
        Log::new(),
    );
    let (inner, second) = (pool.clone(), log.task(2));
    let parent = pool.submit(move || {
        becomes(1, || inner.stats().waiting);
        inner.task().key(1).run(second).join().unwrap();
    });
    pool.task().key(1).execute(log.task(1)).unwrap();
    outcome(parent.unwrap()).unwrap();
    assert_eq!(log.events(), [1, 2]);
}

#[test]
fn a_key_stays_with_its_task_when_an_earlier_ones_thread_was_refused() {
    let (own, gate) = (Arc::new(OnceLock::<livepool::Pool>::new()), Gate::default());
    let (rival, held, attempts) = (Arc::clone(&own), gate.clone(), Counter::default());
    let pool = sized(2, 2, 4).spawner(move |worker| {
        if attempts.add() > 0 {
            return thread::Builder::new().spawn(|| worker.run()).map(drop);
        }
        // The error is dropped after the pool has forgotten the launch, and before the submit ends.
        let (rival, held) = (Arc::clone(&rival), held.clone());
        let submit = move || {
            rival
                .get()
                .unwrap()
                .task()
                .key(1)
                .execute(held.task())
                .unwrap()
        };
        Err(std::io::Error::other(Refusal(OnDrop(Box::new(submit)))))
    });
    let (pool, log) = (own.get_or_init(|| pool.build().unwrap()), Log::new());
    pool.task()
        .key(1)
        .execute(log.task("behind the rival"))
        .unwrap();
    gate.await_arrivals(1);
    assert_eq!((pool.stats().queued, log.events()), (1, vec![]));
    gate.open();
    finish(pool);
}

struct Refusal(
    #[expect(dead_code, reason = "it acts when dropped")] OnDrop<Box<dyn FnMut() + Send + Sync>>,
);

impl std::error::Error for Refusal {}

impl std::fmt::Debug for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("refused")
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self:?}")
    }
}

#[test]
fn a_stuck_key_does_not_evict_a_task_that_an_idle_worker_will_take() {
    let (stuck, starting) = (Gate::default(), Gate::default());
    let hook = starting.clone();
    let pool = sized(2, 2, 1)
        .rejection(Rejection::DiscardOldest)
        .on_thread_start(move || hook.pass());
    let pool = pool.build().unwrap();
    (0..2).for_each(|_| pool.task().key(1).execute(stuck.task()).unwrap());
    let other = pool.task().priority(-1).submit(|| {}).unwrap();
    pool.task().key(1).execute(|| {}).unwrap();
    starting.open();
    outcome(other).unwrap();
    stuck.open();
    assert_eq!(finish(&pool).discarded, 1);
}
