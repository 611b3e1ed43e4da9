use std::time::Instant;

use futures_lite::future::yield_now;
use livepool::{Capacity, Handle, Pool, Rejection, TaskBuilder, TaskError, stop_requested};

use crate::support::*;

fn soon() -> Instant {
    Instant::now() + BRIEF
}

#[track_caller]
fn assert_expires(handle: Handle<()>) {
    assert!(matches!(outcome(handle), Err(TaskError::Expired)));
}

fn until_stopped() {
    eventually(stop_requested);
}

/// Gives `task` ever later deadlines, until it starts before one. Returns that and its result.
fn started_in_time<T>(task: impl Fn(Instant) -> Handle<T>) -> (Instant, T) {
    let attempt = |doublings| {
        let deadline = Instant::now() + BRIEF * 2_u32.pow(doublings);
        Some((deadline, outcome(task(deadline)).ok()?))
    };
    (0..14).find_map(attempt).expect("it never started")
}

#[test]
fn a_task_expires_at_its_deadline_while_every_worker_is_stuck_wherever_it_is_queued() {
    let pool = sized(1, 1, Capacity::Unbounded).build().unwrap();
    let (gate, ran) = (occupy(&pool, 1), Counter::default());
    let options: [fn(&Pool) -> TaskBuilder<'_>; 5] = [
        |it| it.task(),
        |it| it.task().key(1),
        |it| it.task().group("a"),
        |it| it.task().priority(-1),
        |it| it.task().after(HOUR),
    ];
    let patient = pool.task().deadline(Instant::now() + HOUR).submit(|| ());
    for options in options {
        (0..1500).for_each(|_| pool.execute(|| ()).unwrap());
        let deadline = soon();
        assert_expires(
            options(&pool)
                .deadline(deadline)
                .submit(ran.task())
                .unwrap(),
        );
        assert!(Instant::now() >= deadline);
    }
    assert_expires(pool.task().deadline(soon()).spawn(async {}).unwrap());
    assert_eq!(pool.stats().queued, 7501);
    gate.open();
    outcome(patient.unwrap()).unwrap();
    assert_eq!((finish(&pool).expired, ran.get()), (6, 0));
}

#[test]
fn the_wait_for_room_counts_for_a_caller_that_awaits_or_blocks() {
    let pool = sized(1, 1, 0).rejection(Rejection::Block).build().unwrap();
    let gate = occupy(&pool, 1);
    assert_expires(pool.task().deadline(soon()).run(|| ()));
    assert_expires(pool.task().deadline(soon()).submit(|| ()).unwrap());
    let patient = pool.task().group("a").wait_for_room(HOUR);
    assert_expires(patient.deadline(soon()).submit(|| ()).unwrap());
    gate.open();
    assert_eq!(finish(&pool).expired, 3);
}

#[test]
fn a_task_whose_deadline_has_passed_starts_under_no_policy_and_evicts_nothing() {
    let handler = Rejection::custom(|it| it.into_task().run());
    for policy in POLICIES.into_iter().chain([handler]) {
        let hooks = Counter::default();
        let hook = hooks.task();
        let pool = sized(1, 1, 1)
            .rejection(policy)
            .before_task(move |_| hook());
        let pool = pool.build().unwrap();
        let late = || pool.task().deadline(Instant::now()).submit(|| ()).unwrap();
        assert_expires(late());
        let gate = occupy(&pool, 1);
        pool.execute(|| ()).unwrap();
        assert_expires(late());
        gate.open();
        becomes(2, || pool.stats().completed);
        assert_expires(late());
        let stats = finish(&pool);
        assert_eq!((stats.expired, stats.rejected, hooks.get()), (3, 0, 2));
    }
}

#[test]
fn a_task_that_was_given_up_does_not_run_after_its_deadline() {
    let pool = sized(1, 1, 1).build().unwrap();
    let gate = occupy(&pool, 1);
    let deadline = Instant::now() + 20 * BRIEF;
    let handle = pool.task().deadline(deadline).submit(|| ()).unwrap();
    let drained = pool.shutdown_now();
    eventually(|| Instant::now() > deadline);
    drained.into_iter().for_each(livepool::Task::run);
    assert_expires(handle);
    gate.open();
}

#[test]
fn a_running_task_or_future_is_asked_to_stop_at_its_deadline_and_keeps_its_result() {
    let pool = sized(1, 1, 1).build().unwrap();
    let stopped_at = || (until_stopped(), Instant::now()).1;
    let (deadline, time) = started_in_time(|it| pool.task().deadline(it).run(stopped_at));
    assert!(time >= deadline);
    let polling = || async {
        while !stop_requested() {
            yield_now().await;
        }
        Instant::now()
    };
    let (deadline, time) = started_in_time(|it| pool.task().deadline(it).spawn(polling()).unwrap());
    assert!(time >= deadline);
    assert!(!on_worker(&pool, |_| stop_requested()));
    finish(&pool);
}

#[test]
fn a_task_that_runs_inside_another_has_only_its_own_deadline() {
    let pool = sized(1, 1, 2).build().unwrap();
    let (_, asked) = started_in_time(|deadline| {
        let inner = pool.clone();
        pool.task().deadline(deadline).run(move || {
            until_stopped();
            let late = inner
                .task()
                .deadline(deadline)
                .submit(|| ())
                .unwrap()
                .join();
            let nested = inner.submit(stop_requested).unwrap().join().unwrap();
            (late.is_err(), nested, stop_requested())
        })
    });
    assert_eq!(asked, (true, false, true));
    finish(&pool);
}

#[test]
fn a_periodic_job_ends_at_its_deadline() {
    let (pool, ended) = (sized(1, 1, 1).build().unwrap(), Counter::default());
    let guard = OnDrop(ended.task());
    let job = pool
        .task()
        .deadline(soon())
        .every(BRIEF / 5, move || _ = &guard);
    becomes(1, || ended.get());
    assert!(!job.unwrap().cancel());
    finish(&pool);
}
