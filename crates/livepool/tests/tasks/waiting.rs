//! The wait for room: it is timed, bounded and ordered.

use std::thread;
use std::time::{Duration, Instant};

use livepool::{Capacity, Pool, Reason, Rejection, TaskError};

use crate::support::*;

fn is_saturated<T>(result: Result<T, TaskError>) -> bool {
    matches!(result, Err(TaskError::Rejected(Reason::Saturated)))
}

/// Lets one task wait for room for a while, and checks the reported wait against the real one.
fn check_wait_time(submit: fn(&Pool, Box<dyn FnOnce() + Send>)) {
    let pool = sized(1, 1, 0).rejection(Rejection::Block).build().unwrap();
    let (gate, starts, called) = (occupy(&pool, 1), Log::new(), Instant::now());
    let log = starts.clone();
    let least = thread::scope(|threads| {
        threads.spawn(|| submit(&pool, Box::new(move || log.add(called.elapsed()))));
        becomes(1, || pool.stats().waiting);
        let in_line = Instant::now();
        assert!(!pool.await_termination(10 * BRIEF));
        let least = in_line.elapsed();
        gate.open();
        least
    });
    becomes(1, || starts.events().len());
    let waits = finish(&pool).wait_time;
    let shortest = waits.quantile(0.0).unwrap();
    assert!(waits.sum() >= least, "{waits:?} is under {least:?}");
    assert!(
        waits.sum() <= starts.events()[0] + shortest * 2 + BRIEF,
        "{waits:?}"
    );
}

#[test]
fn wait_time_runs_from_the_call_however_the_task_waits() {
    check_wait_time(|pool, task| pool.execute(task).unwrap());
    check_wait_time(|pool, task| pool.run(task).join().unwrap());
    check_wait_time(|pool, task| pool.task().key(1).name("named").execute(task).unwrap());
    check_wait_time(|pool, task| pool.task().wait_for_room(HOUR).execute(task).unwrap());
    check_wait_time(|pool, task| pool.scope(|scope| scope.execute(task)));
}

#[test]
fn wait_time_has_the_wait_of_a_task_that_a_join_takes_from_the_line() {
    let pool = sized(1, 1, 0).rejection(Rejection::Block);
    let pool = pool.queue_timeout(4 * BRIEF).build().unwrap();
    on_worker(&pool, |pool| {
        let child = pool.run(|| {});
        assert!(!child.wait(20 * BRIEF));
        // The queue timeout has not been running.
        child.join().unwrap();
    });
    assert!(finish(&pool).wait_time.sum() >= 20 * BRIEF);
}

#[test]
fn wait_time_leaves_out_a_delay_that_passed_in_line() {
    let pool = sized(1, 1, 0).rejection(Rejection::Block).build().unwrap();
    let (delay, called) = (20 * BRIEF, Instant::now());
    outcome(pool.task().after(delay).run(|| {})).unwrap();
    let took = called.elapsed();
    assert!(finish(&pool).wait_time.sum() <= took - delay + Duration::from_micros(1));
}

#[test]
fn the_queue_timeout_starts_when_the_task_gets_room() {
    let timeout = 20 * BRIEF;
    let pool = sized(1, 1, 0).rejection(Rejection::Block);
    let pool = pool.queue_timeout(timeout).build().unwrap();
    let gate = Gate::default();
    pool.execute(gate.task()).unwrap();
    let handle = pool.run(|| {});
    assert!(!handle.wait(2 * timeout));
    let admitted = Instant::now();
    pool.update(|it| it.queue_capacity = 1.into()).unwrap();
    assert!(matches!(outcome(handle), Err(TaskError::Expired)));
    assert!(admitted.elapsed() >= timeout);
    gate.open();
}

#[test]
fn a_name_survives_the_wait_for_room() {
    let names = Log::new();
    let log = names.clone();
    let pool = sized(1, 1, 0).rejection(Rejection::Block);
    let pool = pool.before_task(move |task| log.add(task.name().map(str::to_owned)));
    let pool = pool.build().unwrap();
    let (gate, handle) = (occupy(&pool, 1), pool.task().name("late").run(|| {}));
    gate.open();
    outcome(handle).unwrap();
    assert_eq!(names.events(), [None, Some("late".to_owned())]);
}

#[test]
fn run_waits_for_room_as_long_as_it_is_told_whatever_the_policy() {
    for policy in POLICIES {
        let pool = sized(1, 1, 0).rejection(policy).build().unwrap();
        let (gate, called) = (occupy(&pool, 1), Instant::now());
        let run = |patience| pool.task().wait_for_room(patience).run(|| {});
        let (patient, cancelled, brief) = (run(Duration::MAX), run(HOUR), run(BRIEF));
        drop(cancelled);
        assert!(is_saturated(outcome(brief)) && called.elapsed() >= BRIEF);
        assert!(run(Duration::ZERO).is_finished());
        assert_eq!(pool.stats().waiting, 1);
        gate.open();
        outcome(patient).unwrap();
        assert_eq!(finish(&pool).refused, 2);
    }
}

#[test]
fn a_task_that_got_room_in_time_is_not_refused_later() {
    let pool = sized(1, 1, 0).build().unwrap();
    let gate = occupy(&pool, 1);
    let handle = pool.task().wait_for_room(40 * BRIEF).run(|| {});
    pool.update(|it| it.queue_capacity = 1.into()).unwrap();
    // On a very slow machine, the time may have been up before the update.
    let is_queued = pool.stats().queued == 1;
    assert!(is_saturated(outcome(pool.task().wait_for_room(41 * BRIEF).run(|| {}))) || !is_queued);
    gate.open();
    assert_eq!(outcome(handle).is_ok(), is_queued);
}

#[test]
fn a_tick_waits_for_room_as_long_as_it_is_told() {
    let pool = sized(1, 1, 0).rejection(Rejection::Block).build().unwrap();
    let gate = occupy(&pool, 1);
    pool.task()
        .wait_for_room(BRIEF)
        .every(BRIEF, || {})
        .unwrap();
    eventually(|| pool.stats().refused >= 2);
    gate.open();
    finish(&pool);
}

#[test]
fn max_waiting_refuses_the_next_submitter_of_any_kind() {
    let pool = sized(1, 1, 0).rejection(Rejection::Block).max_waiting(2);
    let pool = pool.build().unwrap();
    let (gate, first) = (occupy(&pool, 1), pool.run(|| {}));
    thread::scope(|threads| {
        threads.spawn(|| pool.execute(|| {}).unwrap());
        becomes(2, || pool.stats().waiting);
        let patient = pool.task().wait_for_room(HOUR);
        assert_eq!(pool.execute(|| {}).unwrap_err().reason(), Reason::Saturated);
        assert_eq!(
            patient.execute(|| {}).unwrap_err().reason(),
            Reason::Saturated
        );
        assert!(is_saturated(outcome(pool.run(|| {}))));
        assert!(is_saturated(pool.try_scope(|scope| scope.execute(|| {}))));
        assert!(is_saturated(pool.map([()], drop).next().unwrap()));

        pool.update(|it| it.max_waiting = 0.into()).unwrap();
        assert_eq!(pool.stats().waiting, 2);
        (pool.update(|it| it.max_waiting = Capacity::Unbounded)).unwrap();
        let third = pool.run(|| {});
        gate.open();
        outcome(third).unwrap();
    });
    outcome(first).unwrap();
    assert_eq!(finish(&pool).refused, 5);
}

#[test]
fn those_that_wait_for_room_get_it_by_priority_and_then_in_order() {
    for capacity in [0, 1] {
        let pool = sized(1, 1, capacity).rejection(Rejection::CallerRuns);
        let (pool, log) = (pool.build().unwrap(), Log::new());
        let gate = occupy(&pool, 1);
        (0..capacity).for_each(|_| pool.execute(|| {}).unwrap());
        let priorities = [-10, -10, 0, 100, -10, 100, 0];
        let run = |(number, priority)| pool.task().priority(priority).run(log.task(number));
        let handles = Vec::from_iter(priorities.into_iter().enumerate().map(run));
        gate.open();
        handles.into_iter().for_each(|it| outcome(it).unwrap());
        assert_eq!(log.events(), [3, 5, 2, 6, 0, 1, 4]);
    }
}

#[test]
fn within_a_key_order_wins_over_priority_in_line_too() {
    let pool = sized(1, 1, 1).rejection(Rejection::Block).build().unwrap();
    let (gate, log) = (occupy(&pool, 1), Log::new());
    pool.execute(|| {}).unwrap();
    let run = |priority| {
        pool.task()
            .key(1)
            .priority(priority)
            .run(log.task(priority))
    };
    let handles = [1, 2, 3].map(run);
    gate.open();
    handles.into_iter().for_each(|it| outcome(it).unwrap());
    assert_eq!(log.events(), [1, 2, 3]);
}
