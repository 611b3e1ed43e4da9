use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use livepool::{Capacity, Pool, Rejection, State, TaskError, stop_requested};

use crate::support::*;

/// Set after the workers are occupied, so that a slow thread start expires nothing.
fn set_queue_timeout(pool: &Pool, timeout: Duration) {
    pool.update(|it| it.queue_timeout = Some(timeout)).unwrap();
}

#[test]
fn queued_tasks_of_every_kind_expire_while_every_worker_is_stuck() {
    let pool = sized(1, 1, Capacity::Unbounded).build().unwrap();
    let (gate, runs) = (occupy(&pool, 1), Counter::default());
    set_queue_timeout(&pool, BRIEF);
    let submitted = Instant::now();
    (0..5000).for_each(|_| pool.execute(runs.task()).unwrap());
    let kinds = [
        pool.task(),
        pool.task().priority(3),
        pool.task().key(1),
        pool.task().key(1),
        pool.task().after(BRIEF),
    ];
    for handle in kinds.map(|kind| kind.submit(runs.task()).unwrap()) {
        assert!(matches!(outcome(handle), Err(TaskError::Expired)));
        assert!(submitted.elapsed() >= BRIEF);
    }
    becomes(0, || pool.stats().queued);
    set_queue_timeout(&pool, HOUR);
    gate.open();
    outcome(pool.task().key(1).submit(|| {}).unwrap()).unwrap();
    assert_eq!((finish(&pool).expired, runs.get()), (5005, 0));
}

#[test]
fn a_new_queue_timeout_applies_to_tasks_already_queued_but_not_to_delays() {
    let pool = sized(1, 1, 2)
        .rejection(Rejection::Block)
        .queue_timeout(HOUR)
        .build()
        .unwrap();
    let gate = occupy(&pool, 1);
    let delayed = pool.task().after(HOUR).submit(|| {}).unwrap();
    let [queued, in_line] = [(); 2].map(|()| pool.run(|| {}));
    set_queue_timeout(&pool, BRIEF);
    assert!(matches!(outcome(queued), Err(TaskError::Expired)));
    assert!(matches!(outcome(in_line), Err(TaskError::Expired)));
    assert!(delayed.cancel());
    gate.open();
    finish(&pool);
}

#[test]
fn a_worker_does_not_start_a_task_that_has_expired() {
    let (starting, runs) = (Gate::default(), Counter::default());
    let hook = starting.clone();
    let pool = sized(1, 1, 2)
        .queue_timeout(BRIEF)
        .on_thread_start(move || hook.pass());
    let pool = pool.build().unwrap();
    // The timer cannot reach a new worker's first task.
    let first = pool.submit(runs.task()).unwrap();
    assert!(!first.wait(2 * BRIEF));
    starting.open();
    assert!(matches!(outcome(first), Err(TaskError::Expired)));
    assert_eq!((finish(&pool).expired, runs.get()), (1, 0));
}

#[test]
fn nothing_times_out_early_in_a_flood() {
    let pool = sized(2, 2, 500)
        .rejection(Rejection::Block)
        .queue_timeout(HOUR)
        .run_timeout(HOUR);
    let pool = pool.build().unwrap();
    (0..100_000).for_each(|_| pool.execute(|| {}).unwrap());
    let stats = finish(&pool);
    assert_eq!((stats.completed, stats.run_timeouts), (100_000, 0));
}

#[test]
fn a_stuck_task_is_counted_once_and_stopped_only_if_that_is_set() {
    let pool = sized(2, 2, 2).run_timeout(BRIEF).build().unwrap();
    let began = Instant::now();
    let stuck = [(); 2].map(|()| pool.submit(|| eventually(stop_requested)).unwrap());
    becomes(2, || pool.stats().run_timeouts);
    assert!(began.elapsed() >= BRIEF);
    assert!(!stuck[0].wait(4 * BRIEF));
    pool.update(|it| it.stop_on_run_timeout = true).unwrap();
    stuck.into_iter().for_each(|it| outcome(it).unwrap());

    pool.update(|it| it.run_timeout = Some(HOUR)).unwrap();
    assert!(!outcome(pool.submit(stop_requested).unwrap()).unwrap());
    assert_eq!(finish(&pool).run_timeouts, 2);
}

#[test]
fn a_new_run_timeout_applies_to_a_task_that_is_running() {
    let pool = sized(1, 1, 2).build().unwrap();
    let gate = occupy(&pool, 1);
    pool.update(|it| it.run_timeout = Some(BRIEF)).unwrap();
    becomes(1, || pool.stats().run_timeouts);
    gate.open();
    assert_eq!(finish(&pool).run_timeouts, 1);
}

#[test]
fn every_overrun_is_counted_by_the_time_that_its_handle_resolves() {
    let timeout = Duration::from_micros(20);
    let pool = sized(1, 1, 2).run_timeout(timeout).build().unwrap();
    for count in 1..=200 {
        let overrun = move || {
            let began = Instant::now();
            while began.elapsed() <= 2 * timeout {}
        };
        pool.submit(overrun).unwrap().join().unwrap();
        assert_eq!(pool.stats().run_timeouts, count);
    }
}

#[test]
fn a_task_that_sticks_in_a_flood_or_after_a_lull_is_stopped() {
    let pool = sized(1, 1, Capacity::Unbounded)
        .run_timeout(BRIEF)
        .stop_on_run_timeout(true);
    let (pool, stopped) = (pool.build().unwrap(), Counter::default());
    for (round, flood) in [20_001, 0, 20_002].into_iter().enumerate() {
        (0..flood).for_each(|_| pool.execute(|| {}).unwrap());
        let stop = stopped.task();
        let stuck = move || {
            eventually(stop_requested);
            stop();
        };
        pool.execute(stuck).unwrap();
        becomes(round + 1, || stopped.get());
        assert!(!pool.await_termination(3 * BRIEF));
    }
}

#[test]
fn a_timeout_of_zero_is_refused() {
    let refusal = |builder: livepool::Builder| builder.build().unwrap_err().key().to_owned();
    assert_eq!(
        refusal(sized(1, 1, 1).queue_timeout(Duration::ZERO)),
        "queue_timeout"
    );
    assert_eq!(
        refusal(sized(1, 1, 1).run_timeout(Duration::ZERO)),
        "run_timeout"
    );
}

#[test]
fn an_expired_tasks_destructor_cannot_block_the_timer_by_submitting() {
    let pool = sized(1, 1, 0).rejection(Rejection::Block).build().unwrap();
    let gate = occupy(&pool, 1);
    let expiring = sized(1, 1, 1).build().unwrap();
    let (stuck, inner) = (occupy(&expiring, 1), pool.clone());
    let cleanup = OnDrop(move || inner.execute(|| {}).unwrap());
    let handle = expiring.submit(|| drop(cleanup)).unwrap();
    set_queue_timeout(&expiring, BRIEF);
    assert!(matches!(outcome(handle), Err(TaskError::Expired)));
    stuck.open();
    gate.open();
    becomes(2, || pool.stats().completed);
}

#[test]
fn a_pool_terminates_only_after_its_expired_tasks_are_dropped() {
    let (started, workers) = mpsc::channel();
    let pool = sized(1, 1, 1).spawner(move |worker| {
        started.send(thread::spawn(|| worker.run())).unwrap();
        Ok(())
    });
    let (pool, seen) = (pool.build().unwrap(), Log::new());
    let (stuck, inner, log) = (occupy(&pool, 1), pool.clone(), seen.clone());
    let cleanup = OnDrop(move || {
        inner.shutdown();
        stuck.open();
        workers.recv().unwrap().join().unwrap();
        log.add((inner.await_termination(HOUR), inner.state()));
    });
    let handle = pool.submit(|| drop(cleanup)).unwrap();
    set_queue_timeout(&pool, BRIEF);
    assert!(pool.await_termination(PATIENCE));
    assert_eq!(seen.events(), [(false, State::Tidying)]);
    assert!(handle.is_finished());
}

#[test]
fn a_nested_task_is_not_stopped_by_the_timeout_of_the_one_that_joins_it() {
    let pool = sized(1, 1, 2)
        .run_timeout(BRIEF)
        .stop_on_run_timeout(true)
        .build()
        .unwrap();
    assert!(!on_worker(&pool, |pool| {
        eventually(stop_requested);
        pool.submit(stop_requested).unwrap().join().unwrap()
    }));
}

#[test]
fn a_task_that_a_future_holds_back_expires_while_every_worker_sleeps() {
    let pool = sized(1, 1, 4).build().unwrap();
    let (sender, receiver) = tokio::sync::oneshot::channel::<()>();
    pool.task().key(1).spawn(receiver).unwrap();
    becomes((1, 0), || (pool.stats().futures, pool.stats().active));
    pool.update(|it| it.queue_timeout = Some(BRIEF)).unwrap();
    for _ in 0..3 {
        let held = pool.task().key(1).submit(|| ()).unwrap();
        assert!(matches!(outcome(held), Err(TaskError::Expired)));
    }
    drop(sender);
    finish(&pool);
}
