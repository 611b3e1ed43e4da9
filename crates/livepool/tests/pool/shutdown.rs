use std::cell::RefCell;
use std::thread;
use std::time::Duration;

use livepool::{Reason, Rejection, State, TaskError, stop_requested};

use crate::support::*;

#[test]
fn dropping_the_last_clone_runs_the_backlog_and_does_not_wait() {
    let log = Log::new();
    let pool = sized(1, 1, 4)
        .on_terminated(log.task("ended"))
        .build()
        .unwrap();
    let gate = occupy(&pool, 1);
    drop(pool.clone());
    let queued = pool.submit(log.task("queued")).unwrap();
    drop(pool);
    gate.open();
    becomes(vec!["queued", "ended"], || log.events());
    queued.join().unwrap();
}

#[test]
fn the_last_clone_may_be_dropped_by_a_task() {
    let ended = Counter::default();
    let pool = sized(1, 1, 4).on_terminated(ended.task()).build().unwrap();
    let (gate, last) = (occupy(&pool, 1), pool.clone());
    pool.execute(|| drop(last)).unwrap();
    drop(pool);
    gate.open();
    becomes(1, || ended.get());
}

#[test]
fn a_drained_task_can_be_run_or_dropped() {
    let pool = sized(1, 1, 4).build().unwrap();
    let gate = occupy(&pool, 1);
    let [run, dropped] = [1, 2].map(|n| pool.submit(move || n).unwrap());
    let mut drained = pool.shutdown_now();
    assert!(!run.is_finished() && !run.cancel());
    drained.remove(0).run();
    drop(drained);
    assert_eq!(run.join().unwrap(), 1);
    assert!(matches!(dropped.join(), Err(TaskError::Cancelled)));
    gate.open();
    assert_eq!(finish(&pool).cancelled, 2);
}

#[test]
fn shutdown_now_signals_tasks_that_have_no_handle() {
    let pool = sized(1, 1, 4).build().unwrap();
    pool.execute(|| eventually(stop_requested)).unwrap();
    assert!(pool.shutdown_now().is_empty());
    assert_eq!(finish(&pool).panicked, 0);
}

#[test]
fn a_stuck_task_makes_the_wait_time_out_and_shows_as_active() {
    let pool = sized(2, 2, 4).build().unwrap();
    let gate = occupy(&pool, 1);
    pool.shutdown_now();
    assert!(!pool.await_termination(Duration::from_millis(1)));
    assert_eq!((pool.state(), pool.stats().active), (State::Stop, 1));
    gate.open();
    finish(&pool);
}

#[test]
fn a_worker_cannot_wait_for_its_own_pool() {
    let pool = sized(1, 1, 4).build().unwrap();
    let inner = pool.clone();
    let waited = pool.submit(move || {
        inner.shutdown();
        inner.await_termination(Duration::MAX)
    });
    assert!(!waited.unwrap().join().unwrap());
    finish(&pool);
}

#[test]
fn termination_waits_for_stop_hooks_and_thread_locals() {
    thread_local! {
        static HELD: RefCell<Option<Box<dyn Send>>> = const { RefCell::new(None) };
    }
    let (stop_hook, destructor) = (Gate::default(), Gate::default());
    let (in_hook, in_destructor) = (stop_hook.clone(), destructor.clone());
    let pool = sized(1, 1, 4)
        .on_thread_stop(move || in_hook.pass())
        .build()
        .unwrap();
    let held = OnDrop(move || in_destructor.pass());
    pool.execute(|| HELD.set(Some(Box::new(held)))).unwrap();
    pool.shutdown();
    for gate in [stop_hook, destructor] {
        gate.await_arrivals(1);
        assert!(!pool.await_termination(Duration::ZERO));
        gate.open();
    }
    finish(&pool);
}

#[test]
fn submitters_that_wait_for_room_wake_with_an_error() {
    let pool = sized(1, 1, 0).rejection(Rejection::Block).build().unwrap();
    let gate = occupy(&pool, 1);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert_eq!(pool.execute(|| {}).unwrap_err().reason(), Reason::ShutDown));
        }
        becomes(3, || pool.stats().waiting);
        pool.shutdown();
    });
    gate.open();
    assert_eq!(finish(&pool).refused, 3);
}

#[test]
fn a_task_that_races_a_shutdown_is_either_run_or_refused() {
    for round in 0..40 {
        let pool = sized(2, 4, 16).rejection(Rejection::Block).build().unwrap();
        let (accepted, runs) = (Counter::default(), Counter::default());
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    while pool.execute(runs.task()).is_ok() {
                        accepted.add();
                    }
                });
            }
            eventually(|| runs.get() > 100);
            match round % 2 {
                0 => pool.shutdown(),
                _ => pool.shutdown_now().into_iter().for_each(|task| task.run()),
            }
        });
        assert_eq!(finish(&pool).refused, 8);
        assert_eq!(runs.get(), accepted.get());
    }
}
