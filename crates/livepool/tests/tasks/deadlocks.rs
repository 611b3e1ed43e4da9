//! A wait on the pool's own tasks ends, with an error only if it could not have ended otherwise.

use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use livepool::{Handle, Pool, Reason, Rejection, TaskError};

use crate::support::*;

fn is_deadlock<T>(result: &Result<T, TaskError>) -> bool {
    matches!(result, Err(TaskError::WouldDeadlock))
}

fn keyed<T: Send + 'static>(
    pool: &Pool,
    key: usize,
    task: impl FnOnce(Pool) -> T + Send + 'static,
) -> Handle<T> {
    let inner = pool.clone();
    pool.task().key(key).submit(|| task(inner)).unwrap()
}

#[test]
fn a_child_that_joins_a_task_of_its_parents_key_gets_an_error_on_any_thread() {
    for (workers, by_scope) in [1, 2, 8]
        .into_iter()
        .flat_map(|it| [(it, false), (it, true)])
    {
        let pool = sized(workers, workers, 16).build().unwrap();
        let parent = keyed(&pool, 7, move |pool| {
            let (inner, seen) = (pool.clone(), Log::new());
            let log = seen.clone();
            let child = move |()| log.add(is_deadlock(&keyed(&inner, 7, drop).join()));
            match by_scope {
                true => pool.scope(|scope| scope.execute(|| child(()))),
                false => pool.map([()], child).for_each(Result::unwrap),
            }
            seen.events()
        });
        assert_eq!(outcome(parent).unwrap(), [true]);
        assert_eq!(finish(&pool).cancelled, 1);
    }
}

#[test]
fn each_of_a_scopes_tasks_that_joins_the_scopes_key_gets_an_error() {
    let (pool, failures) = (sized(4, 4, 16).build().unwrap(), Counter::default());
    let count = failures.task();
    let parent = keyed(&pool, 7, move |pool| {
        let all = Barrier::new(3);
        let child = || {
            all.wait();
            is_deadlock(&keyed(&pool, 7, drop).join()).then(&count);
        };
        pool.scope(|scope| (0..3).for_each(|_| scope.execute(child)));
    });
    outcome(parent).unwrap();
    assert_eq!(failures.get(), 3);
}

#[test]
fn of_tasks_that_join_one_anothers_keys_exactly_one_gets_an_error() {
    for ring in [2, 3, 8] {
        let (pool, all) = (
            sized(9, 9, 16).build().unwrap(),
            Arc::new(Barrier::new(ring + 1)),
        );
        let member = |key: usize, next: usize| {
            let all = Arc::clone(&all);
            keyed(&pool, key, move |pool| {
                all.wait();
                is_deadlock(&keyed(&pool, next, drop).join())
            })
        };
        let members = Vec::from_iter((0..ring).map(|key| member(key, (key + 1) % ring)));
        // It waits behind the circle and is no part of it.
        assert!(!outcome(member(100, 0)).unwrap());
        let failures = members
            .into_iter()
            .filter_map(|it| outcome(it).unwrap().then_some(()));
        assert_eq!(failures.count(), 1);
        finish(&pool);
    }
}

#[test]
fn tasks_that_join_each_others_handles_end() {
    let pool = sized(2, 2, 0).build().unwrap();
    let (seen, channels) = (Log::new(), [mpsc::channel::<Handle<()>>(), mpsc::channel()]);
    let [(to_first, first), (to_second, second)] = channels.map(|(sender, receiver)| {
        let log = seen.clone();
        let task = move || log.add(is_deadlock(&receiver.recv().unwrap().join()));
        (sender, pool.submit(task).unwrap())
    });
    to_first.send(second).unwrap();
    to_second.send(first).unwrap();
    assert_eq!(
        (finish(&pool).completed, seen.events()),
        (2, vec![true, false])
    );
}

#[test]
fn a_deadlock_that_the_end_of_a_delay_closes_is_found() {
    let pool = sized(2, 2, 4).build().unwrap();
    let parent = keyed(&pool, 1, |pool| {
        pool.task()
            .key(1_usize)
            .after(BRIEF)
            .submit(|| {})
            .unwrap()
            .join()
    });
    assert!(is_deadlock(&outcome(parent).unwrap()));
    finish(&pool);
}

#[test]
fn a_slow_task_is_not_taken_for_a_deadlock() {
    let (pool, gate) = (sized(3, 3, 4).build().unwrap(), Gate::default());
    let slow = pool.submit(gate.task()).unwrap();
    let holder = keyed(&pool, 1, |_| slow.join());
    let last = keyed(&pool, 2, |pool| keyed(&pool, 1, drop).join());
    becomes((3, 1), || (pool.stats().active, pool.stats().queued));
    assert!(!last.wait(10 * BRIEF));
    gate.open();
    outcome(holder).unwrap().unwrap();
    outcome(last).unwrap().unwrap();
}

/// The only worker joins a child that `RunOldest` has made a submitter run.
fn child_on_a_submitter<T: Send + 'static>(child: fn(Pool) -> T) -> T {
    let pool = sized(1, 1, 1).rejection(Rejection::RunOldest);
    let (pool, taken) = (pool.build().unwrap(), Gate::default());
    let (outer, inner, gate) = (pool.clone(), pool.clone(), taken.clone());
    let parent = pool.submit(move || {
        let opener = gate.clone();
        let child = move || {
            opener.open();
            child(inner)
        };
        let child = outer.submit(child).unwrap();
        gate.pass();
        child.join().unwrap()
    });
    taken.await_arrivals(1);
    let submitter = pool.clone();
    thread::spawn(move || submitter.execute(|| {}).unwrap());
    let result = outcome(parent.unwrap()).unwrap();
    finish(&pool);
    result
}

#[test]
fn a_task_that_runs_on_a_submitter_can_wait_for_its_own_children() {
    let by_join = |pool: Pool| pool.submit(|| 7).unwrap().join().unwrap();
    assert_eq!(child_on_a_submitter(by_join), 7);
    let by_run = |pool: Pool| pool.run(|| 7).join().unwrap();
    assert_eq!(child_on_a_submitter(by_run), 7);
    let by_map = |pool: Pool| pool.map(1..=4, |n| n).sum::<Result<u32, _>>().unwrap();
    assert_eq!(child_on_a_submitter(by_map), 10);
    let by_scope = |pool: Pool| {
        let runs = Counter::default();
        pool.scope(|scope| (0..4).for_each(|_| scope.execute(runs.task())));
        runs.get()
    };
    assert_eq!(child_on_a_submitter(by_scope), 4);
}

#[test]
fn a_submitter_does_not_run_a_keyed_task_even_to_end_a_deadlock() {
    let by_run = |pool: Pool| pool.task().key(1_usize).run(|| {}).join();
    assert!(is_deadlock(&child_on_a_submitter(by_run)));
    let blocking = |pool: Pool| {
        pool.task()
            .key(1_usize)
            .execute(|| {})
            .map_err(|it| it.reason())
    };
    assert_eq!(child_on_a_submitter(blocking), Err(Reason::Saturated));
}

#[test]
fn a_keyed_task_waits_for_room_whenever_another_worker_can_make_some() {
    for capacity in [0, 1, 16] {
        let pool = sized(4, 4, capacity).rejection(Rejection::Block);
        let pool = pool.build().unwrap();
        let parent = keyed(&pool, 0, |pool| {
            (1..=1000).all(|key| pool.task().key(key % 10 + 1).execute(|| {}).is_ok())
        });
        assert!(outcome(parent).unwrap());
        assert_eq!(finish(&pool).completed, 1001);
    }
}

#[test]
fn a_task_of_ones_own_key_waits_for_a_place_that_another_task_will_leave() {
    let pool = sized(2, 2, 1).rejection(Rejection::Block).build().unwrap();
    let gate = occupy(&pool, 1);
    let parent = keyed(&pool, 1, |pool| {
        pool.execute(|| {}).unwrap();
        [(); 2].map(|()| pool.task().key(1_usize).execute(|| {}).is_ok())
    });
    becomes(1, || pool.stats().waiting);
    assert!(!parent.wait(4 * BRIEF));
    gate.open();
    assert_eq!(outcome(parent).unwrap(), [true, false]);
    finish(&pool);
}

#[test]
fn tasks_that_fill_the_queue_with_their_own_keys_are_refused_beside_free_workers() {
    for delay in [None, Some(HOUR)] {
        let pool = sized(4, 4, 2).rejection(Rejection::Block).build().unwrap();
        let both = Arc::new(Barrier::new(2));
        let parents = [1, 2].map(|key| {
            let both = Arc::clone(&both);
            keyed(&pool, key, move |pool| {
                both.wait();
                pool.task().key(key).execute(|| {}).unwrap();
                both.wait();
                let task = pool.task().key(key);
                let task = delay.into_iter().fold(task, |task, it| task.after(it));
                task.execute(|| {}).is_ok()
            })
        });
        let mut accepted = parents.map(|it| outcome(it).unwrap());
        accepted.sort_unstable();
        assert_eq!(accepted, [false, true]);
        pool.shutdown_now();
    }
}

#[test]
fn a_deadlock_that_a_shrink_closes_is_found() {
    let pool = sized(2, 2, 0).rejection(Rejection::Block).build().unwrap();
    let gate = occupy(&pool, 1);
    let waiting = keyed(&pool, 1, |pool| pool.task().key(2).execute(|| {}).is_ok());
    becomes(1, || pool.stats().waiting);
    (pool.update(|it| (it.core_size, it.max_size) = (1, 1))).unwrap();
    gate.open();
    assert!(!outcome(waiting).unwrap());
    finish(&pool);
}

#[test]
fn the_destructor_of_a_joined_task_can_join_another() {
    let pool = sized(1, 1, 4).build().unwrap();
    let (gate, seen) = (Gate::default(), Log::new());
    let (inner, dropping, log) = (pool.clone(), gate.clone(), seen.clone());
    let (handles, handle) = mpsc::channel::<Handle<()>>();
    let held = gate.clone();
    let parent = pool.submit(move || {
        let doomed = handle.recv().unwrap();
        held.pass();
        doomed.join()
    });
    let cleanup = OnDrop(move || {
        dropping.open();
        log.add(inner.submit(|| 7).unwrap().join().unwrap());
    });
    handles
        .send(pool.submit(|| drop(cleanup)).unwrap())
        .unwrap();
    (pool.update(|it| (it.queue_capacity, it.rejection) = (1.into(), Rejection::DiscardOldest)))
        .unwrap();
    pool.execute(|| {}).unwrap();
    assert!(matches!(
        outcome(parent.unwrap()),
        Ok(Err(TaskError::Discarded))
    ));
    assert_eq!(seen.events(), [7]);
}

#[test]
fn a_destructor_can_join_a_task_that_the_same_shutdown_refuses() {
    let pool = sized(1, 1, 0).rejection(Rejection::Block).build().unwrap();
    let (gate, seen, (sender, later)) = (occupy(&pool, 1), Log::new(), mpsc::channel());
    let log = seen.clone();
    let cleanup = OnDrop(move || {
        let joined = later.recv().map(Handle::join).unwrap();
        log.add(matches!(joined, Err(TaskError::Rejected(Reason::ShutDown))));
    });
    let _first = pool.run(|| drop(cleanup));
    sender.send(pool.run(|| {})).unwrap();
    pool.shutdown();
    assert_eq!(seen.events(), [true]);
    gate.open();
}

#[test]
fn a_start_hook_that_joins_the_key_of_its_workers_first_task_gets_an_error() {
    let (own, seen) = (Arc::new(std::sync::OnceLock::<Pool>::new()), Log::new());
    let (inner, log) = (Arc::clone(&own), seen.clone());
    let hook = move || log.add(is_deadlock(&keyed(inner.get().unwrap(), 1, drop).join()));
    let pool = own.get_or_init(|| sized(1, 1, 4).on_thread_start(hook).build().unwrap());
    outcome(keyed(pool, 1, drop)).unwrap();
    assert_eq!(seen.events(), [true]);
    finish(pool);
}

#[test]
fn a_wait_for_room_with_a_timeout_that_never_comes_ends_too() {
    let patient = |pool: Pool| {
        let task = pool.task().wait_for_room(std::time::Duration::MAX);
        task.execute(|| {}).map_err(|it| it.reason())
    };
    let pool = sized(1, 1, 0).build().unwrap();
    assert_eq!(on_worker(&pool, patient), Err(Reason::Saturated));
}

#[test]
fn a_worker_that_wants_room_beside_a_circle_of_joins_is_not_refused() {
    let pool = sized(3, 3, 0).rejection(Rejection::Block).build().unwrap();
    let (all, (sender, own_handle)) = (Gate::default(), mpsc::channel::<Handle<()>>());
    let (inner, gate) = (pool.clone(), all.clone());
    let circle = move || {
        inner.scope(|scope| {
            scope.execute(move || {
                gate.pass();
                assert!(is_deadlock(&own_handle.recv().unwrap().join()));
            });
        });
    };
    sender.send(pool.submit(circle).unwrap()).unwrap();
    all.await_arrivals(1);
    let bystander = keyed(&pool, 1, |pool| pool.task().key(2).execute(|| {}).is_ok());
    becomes(1, || pool.stats().waiting);
    all.open();
    assert!(outcome(bystander).unwrap());
    assert_eq!(finish(&pool).panicked, 0);
}
