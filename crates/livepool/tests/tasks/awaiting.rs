use std::thread;
use std::time::{Duration, Instant};

use futures_lite::future::{block_on, poll_once};
use livepool::{Reason, Rejection, TaskError, stop_requested};

use crate::support::*;

const WAITING_POLICIES: [Rejection; 3] = [
    Rejection::CallerRuns,
    Rejection::RunOldest,
    Rejection::Block,
];

#[test]
fn run_works_inside_tokio_and_with_no_runtime() {
    let pool = sized(2, 2, 4).rejection(Rejection::Block).build().unwrap();
    assert_eq!(block_on(pool.run(|| 42)).unwrap(), 42);
    let runtime = tokio::runtime::Builder::new_multi_thread().build().unwrap();
    let tasks = Vec::from_iter((0..200_u64).map(|n| {
        let pool = pool.clone();
        runtime.spawn(async move { pool.run(move || n).await.unwrap() })
    }));
    let results = tasks
        .into_iter()
        .map(|task| runtime.block_on(task).unwrap());
    assert!(results.eq(0..200));
    assert_eq!(finish(&pool).completed, 201);
}

#[test]
fn run_starts_its_task_before_it_is_awaited() {
    let (pool, gate) = (sized(2, 2, 4).build().unwrap(), Gate::default());
    let _both = [pool.run(gate.task()), pool.run(gate.task())];
    gate.await_arrivals(2);
    gate.open();
}

#[test]
fn run_awaits_room_in_order_and_never_uses_the_caller() {
    for (policy, capacity) in WAITING_POLICIES.into_iter().zip([0, 1, 2]) {
        let (pool, log) = (
            sized(1, 1, capacity).rejection(policy).build().unwrap(),
            Log::new(),
        );
        let gate = occupy(&pool, 1);
        let handles = Vec::from_iter((0..6).map(|n| pool.run(log.task(n))));
        let stats = pool.stats();
        assert_eq!(
            (stats.queued, stats.waiting, log.events()),
            (capacity, 6 - capacity, vec![])
        );
        gate.open();
        handles
            .into_iter()
            .for_each(|handle| block_on(handle).unwrap());
        assert_eq!(log.events(), [0, 1, 2, 3, 4, 5]);
        assert_eq!(finish(&pool).rejected, 0);
    }
}

#[test]
fn a_detached_task_outlives_its_handle_in_the_queue_and_while_it_awaits_room() {
    for policy in WAITING_POLICIES {
        let (pool, log) = (
            sized(1, 1, 1).rejection(policy).build().unwrap(),
            Log::new(),
        );
        let gate = occupy(&pool, 1);
        for n in 0..3 {
            let mut handle = pool.run(log.task(n)).detach_on_drop();
            assert!(block_on(poll_once(&mut handle)).is_none());
        }
        assert_eq!((pool.stats().queued, pool.stats().waiting), (1, 2));
        gate.open();
        becomes(vec![0, 1, 2], || log.events());
        assert_eq!(finish(&pool).cancelled, 0);
    }
}

#[test]
fn the_other_policies_apply_to_run_as_usual() {
    let pool = sized(1, 1, 1).build().unwrap();
    let (gate, oldest) = (occupy(&pool, 1), pool.run(|| {}));
    assert!(matches!(
        block_on(pool.run(|| {})),
        Err(TaskError::Rejected(Reason::Saturated))
    ));
    pool.update(|it| it.rejection = Rejection::Discard).unwrap();
    assert!(matches!(
        block_on(pool.run(|| {})),
        Err(TaskError::Discarded)
    ));
    pool.update(|it| it.rejection = Rejection::DiscardOldest)
        .unwrap();
    let newest = pool.run(|| {});
    assert!(matches!(block_on(oldest), Err(TaskError::Discarded)));
    gate.open();
    block_on(newest).unwrap();
    finish(&pool);
    assert!(matches!(
        block_on(pool.run(|| {})),
        Err(TaskError::Rejected(Reason::ShutDown))
    ));
}

#[test]
fn blocked_and_awaiting_submitters_share_one_line() {
    let (pool, log) = (
        sized(1, 1, 0).rejection(Rejection::Block).build().unwrap(),
        Log::new(),
    );
    let gate = occupy(&pool, 1);
    thread::scope(|scope| {
        let first = pool.run(log.task(1));
        scope.spawn(|| pool.execute(log.task(2)).unwrap());
        becomes(2, || pool.stats().waiting);
        let third = pool.run(log.task(3));
        gate.open();
        block_on(first).and(block_on(third)).unwrap();
    });
    assert_eq!(log.events(), [1, 2, 3]);
}

#[test]
fn work_whose_caller_has_gone_is_never_started_and_holds_up_nobody() {
    let (pool, log) = (
        sized(1, 1, 1).rejection(Rejection::Block).build().unwrap(),
        Log::new(),
    );
    let gate = occupy(&pool, 1);
    let [queued, first_in_line, stays, last_in_line] = [1, 2, 3, 4].map(|n| pool.run(log.task(n)));
    drop((first_in_line, last_in_line, queued));
    assert_eq!((pool.stats().queued, pool.stats().waiting), (1, 0));
    gate.open();
    block_on(stays).unwrap();
    assert_eq!((finish(&pool).cancelled, log.events()), (3, vec![3]));
}

#[test]
fn work_whose_caller_goes_while_its_thread_starts_is_never_started() {
    let (starting, runs) = (Gate::default(), Counter::default());
    let hook = starting.clone();
    let pool = sized(1, 1, 1)
        .on_thread_start(move || hook.pass())
        .build()
        .unwrap();
    drop(pool.task().name("first").key(1).run(runs.task()));
    starting.open();
    outcome(pool.task().key(1).run(|| {})).unwrap();
    assert_eq!((finish(&pool).cancelled, runs.get()), (1, 0));
}

#[test]
fn a_running_task_hears_that_its_caller_has_gone() {
    let (pool, started) = (sized(1, 1, 1).build().unwrap(), Counter::default());
    let start = started.task();
    let handle = pool.run(move || {
        start();
        eventually(stop_requested);
    });
    becomes(1, || started.get());
    drop(handle);
    assert_eq!(finish(&pool).panicked, 0);
}

#[test]
fn a_larger_queue_lets_awaiting_submitters_in_and_a_shutdown_turns_them_away() {
    let pool = sized(1, 1, 1).rejection(Rejection::Block).build().unwrap();
    let gate = occupy(&pool, 1);
    let mut handles = Vec::from_iter((0..5).map(|_| pool.run(|| {})));
    pool.update(|it| it.queue_capacity = 4.into()).unwrap();
    assert_eq!((pool.stats().queued, pool.stats().waiting), (4, 1));
    pool.shutdown();
    let last = block_on(handles.pop().unwrap());
    assert!(matches!(last, Err(TaskError::Rejected(Reason::ShutDown))));
    gate.open();
    assert_eq!(finish(&pool).completed, 5);
}

#[test]
fn a_submit_with_a_deadline_waits_whatever_the_policy() {
    for policy in POLICIES {
        let pool = sized(1, 1, 0).rejection(policy).build().unwrap();
        let (gate, began) = (occupy(&pool, 1), Instant::now());
        let refused = pool
            .task()
            .name("late")
            .wait_for_room(BRIEF)
            .submit(|| 7)
            .unwrap_err();
        assert!(began.elapsed() >= BRIEF);
        assert_eq!(
            (refused.reason(), refused.into_task()()),
            (Reason::Saturated, 7)
        );
        thread::scope(|scope| {
            scope.spawn(|| {
                pool.task()
                    .wait_for_room(Duration::MAX)
                    .execute(|| {})
                    .unwrap()
            });
            becomes(1, || pool.stats().waiting);
            gate.open();
        });
        let stats = finish(&pool);
        assert_eq!((stats.completed, stats.refused), (2, 1));
    }
}

#[test]
fn termination_can_be_awaited_without_keeping_the_pool() {
    let pool = sized(1, 1, 1).build().unwrap();
    assert!(!on_worker(&pool, |pool| block_on(pool.terminated())));
    let gate = occupy(&pool, 1);
    let (mut early, late) = (Box::pin(pool.terminated()), pool.terminated());
    drop(pool);
    assert_eq!(block_on(poll_once(&mut early)), None);
    gate.open();
    assert!(block_on(early) && block_on(late));
}
