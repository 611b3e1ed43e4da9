use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use livepool::{Pool, Reason, Rejection, Scope, TaskError};

use crate::support::*;

#[test]
fn a_scope_borrows_and_waits_for_room_whatever_the_policy() {
    for policy in POLICIES {
        let (pool, mut cells) = (
            sized(2, 2, 1).rejection(policy).build().unwrap(),
            [None; 200],
        );
        let value = pool.scope(|scope| {
            for cell in &mut cells {
                scope.execute(|| *cell = Some(here()));
            }
            7
        });
        assert!(
            value == 7
                && cells
                    .iter()
                    .all(|ran_on| ran_on.is_some_and(|it| it != here()))
        );
        assert_eq!(pool.stats().completed, 200);
    }
}

#[test]
fn a_scope_works_on_the_only_worker_and_its_tasks_may_add_more() {
    fn spread<'scope>(scope: &'scope Scope<'scope, '_>, leaves: &'scope AtomicUsize, depth: u32) {
        if depth == 0 {
            leaves.fetch_add(1, Relaxed);
        } else {
            (0..2).for_each(|_| scope.execute(move || spread(scope, leaves, depth - 1)));
        }
    }

    for (workers, capacity) in [(1, 0), (1, 3), (1, 1000), (3, 2)] {
        let pool = sized(workers, workers, capacity).build().unwrap();
        let leaves = on_worker(&pool, |pool| {
            let leaves = AtomicUsize::new(0);
            pool.scope(|scope| spread(scope, &leaves, 8));
            leaves.into_inner()
        });
        assert_eq!((leaves, finish(&pool).completed), (256, 511));
    }
}

#[test]
fn a_scope_waits_for_every_task_before_it_passes_on_a_panic() {
    for body_panics in [false, true] {
        let (pool, gate, ended) = (
            sized(2, 2, 4).build().unwrap(),
            Gate::default(),
            Counter::default(),
        );
        let body = || {
            pool.scope(|scope| {
                scope.execute(|| {
                    gate.pass();
                    ended.add();
                });
                scope.execute(|| std::panic::resume_unwind(Box::new("task")));
                if body_panics {
                    std::panic::resume_unwind(Box::new("body"));
                }
            });
        };
        thread::scope(|threads| {
            let caller = threads.spawn(|| (catch_unwind(AssertUnwindSafe(body)), ended.get()));
            becomes(1, || pool.stats().panicked);
            gate.open();
            let (outcome, ended) = caller.join().unwrap();
            let origin = if body_panics { "body" } else { "task" };
            assert_eq!(
                (outcome.unwrap_err().downcast_ref(), ended),
                (Some(&origin), 1)
            );
        });
    }
}

/// Queues one borrowing task behind a stuck worker, and has `interfere` take it out.
fn scope_with_lost_task(interfere: impl FnOnce(&Pool)) -> TaskError {
    let pool = sized(1, 1, 1)
        .rejection(Rejection::DiscardOldest)
        .build()
        .unwrap();
    let (gate, drops) = (occupy(&pool, 1), AtomicUsize::new(0));
    let failure = pool.try_scope(|scope| {
        let borrowing = OnDrop(|| {
            drops.fetch_add(1, Relaxed);
        });
        scope.execute(move || unreachable!("{}", size_of_val(&borrowing)));
        interfere(&pool);
    });
    assert_eq!(drops.into_inner(), 1);
    gate.open();
    finish(&pool);
    failure.unwrap_err()
}

#[test]
fn a_borrowing_task_that_never_runs_is_dropped_inside_its_scope() {
    let evicted = scope_with_lost_task(|pool| pool.execute(|| {}).unwrap());
    assert!(matches!(evicted, TaskError::Discarded));
    let expired =
        scope_with_lost_task(|pool| drop(pool.update(|it| it.queue_timeout = Some(BRIEF))));
    assert!(matches!(expired, TaskError::Expired));
    let leaked = scope_with_lost_task(|pool| std::mem::forget(pool.shutdown_now()));
    assert!(matches!(leaked, TaskError::Cancelled));
}

#[test]
#[should_panic = "a task of a scope on pool \"test\" never ran: the task was rejected: the pool is shut down"]
fn a_scope_does_not_skip_a_task_in_silence() {
    let pool = sized(1, 1, 1).build().unwrap();
    pool.shutdown();
    pool.scope(|scope| scope.execute(|| {}));
}

#[test]
fn map_keeps_the_order_and_waits_for_room_whatever_the_policy() {
    for policy in POLICIES {
        let pool = sized(3, 3, 1).rejection(policy).build().unwrap();
        let results = pool.map(0..500, |n| if n == 7 { panic_quietly() } else { n });
        assert_eq!(results.size_hint(), (500, Some(500)));
        assert!(
            results
                .map(Result::ok)
                .eq((0..500).map(|n| (n != 7).then_some(n)))
        );
        assert_eq!(finish(&pool).completed, 500);
    }
}

#[test]
fn map_is_lazy_and_stops_with_its_consumer() {
    let (pool, pulled, gate) = (
        sized(1, 1, 100).build().unwrap(),
        Counter::default(),
        Gate::default(),
    );
    // The first item ends only once the window is full, and the second not until it is told.
    let (full, held) = (Gate::default(), gate.clone());
    let (opener, count) = (full.clone(), pulled.clone());
    let items = std::iter::repeat_with(move || (count.add() == 7).then(|| opener.open()));
    let function = move |(n, _)| if n == 0 { full.pass() } else { held.pass() };
    let mut results = pool.map(items.enumerate(), function).window(8);
    assert_eq!(pulled.get(), 0);
    results.next().unwrap().unwrap();
    gate.await_arrivals(1);
    drop(results);
    gate.open();
    assert_eq!((pulled.get(), finish(&pool).completed), (8, 2));
}

#[test]
fn map_works_on_the_only_worker() {
    for capacity in [0, 100] {
        let pool = sized(1, 1, capacity).build().unwrap();
        let sum = on_worker(&pool, |pool| {
            pool.map(1..=100, |n| n).sum::<Result<u32, _>>()
        });
        assert_eq!(sum.unwrap(), 5050);
    }
}

#[test]
fn after_a_shutdown_map_gives_an_error_for_each_item() {
    let pool = sized(1, 1, 1).build().unwrap();
    pool.shutdown();
    let refused = |it: &Result<_, _>| matches!(it, Err(TaskError::Rejected(Reason::ShutDown)));
    assert_eq!(pool.map(0..5, |n| n).filter(refused).count(), 5);
}

#[test]
fn another_thread_may_add_to_the_scope_of_the_only_worker() {
    let pool = sized(1, 1, 1).build().unwrap();
    let runs = Counter::default();
    let run = runs.task();
    on_worker(&pool, move |pool| {
        pool.scope(|scope| {
            let add_many = || (0..5).for_each(|_| scope.execute(&run));
            thread::scope(|threads| drop(threads.spawn(add_many)));
        });
    });
    assert_eq!(runs.get(), 5);
}

#[test]
fn a_long_chain_of_scoped_tasks_does_not_use_up_the_stack() {
    fn chain<'scope>(scope: &'scope Scope<'scope, '_>, left: u32) {
        if left > 0 {
            scope.execute(move || chain(scope, left - 1));
        }
    }

    let pool = sized(1, 1, 0).build().unwrap();
    pool.scope(|scope| chain(scope, 20_000));
    on_worker(&pool, |pool| pool.scope(|scope| chain(scope, 20_000)));
    assert_eq!(finish(&pool).completed, 40_001);
}

#[test]
fn map_yields_a_result_that_is_ready_before_it_reads_more_input() {
    let (pool, pulled) = (sized(2, 2, 8).build().unwrap(), Counter::default());
    // The second item comes only once a worker has published the first result and gone on.
    let items = std::iter::repeat_with(|| {
        if pulled.add() == 1 {
            pool.update(|it| (it.core_size, it.max_size) = (1, 1))
                .unwrap();
            becomes((1, 1), || (pool.stats().completed, pool.stats().threads));
            outcome(pool.run(|| {})).unwrap();
        }
    });
    pool.map(items, drop).window(8).next().unwrap().unwrap();
    assert!(pulled.get() <= 2, "{} items were read", pulled.get());
}

#[test]
fn dropping_a_map_never_panics_whatever_its_results_and_its_function_do() {
    let pool = sized(1, 1, 8).build().unwrap();
    let (gate, captured) = (occupy(&pool, 1), OnDrop(|| panic_quietly()));
    let items = (0..4).inspect(|&item| {
        if item == 3 {
            gate.open()
        }
    });
    let function = move |_| (&captured, OnDrop(|| panic_quietly())).1;
    let mut results = pool.map(items, function).window(4);
    std::mem::forget(results.next());
    assert_eq!(finish(&pool).completed, 5);
    drop(results);
}

#[test]
fn map_yields_a_result_while_its_later_items_wait_for_room() {
    for max_waiting in [1, 100] {
        let pool = sized(1, 1, 0).max_waiting(max_waiting).build().unwrap();
        let (later, first) = (Gate::default(), Gate::default());
        let (held, slow) = (later.clone(), first.clone());
        let function = move |n| if n == 0 { slow.pass() } else { held.pass() };
        let items = (0..8).inspect(|&n| {
            if n == 1 {
                first.open()
            }
        });
        let mut results = pool.map(items, function).window(8);
        results.next().unwrap().unwrap();
        later.open();
        assert!(results.all(|it| it.is_ok()));
    }
}

#[test]
fn a_map_leaves_places_in_a_bounded_line_for_others() {
    let pool = sized(1, 1, 0).max_waiting(2).build().unwrap();
    let gate = occupy(&pool, 1);
    thread::scope(|threads| {
        let maps = [1, 2].map(|waiting| {
            let map = threads.spawn(|| pool.map(0..8, |n| n).window(8).next());
            becomes(waiting, || pool.stats().waiting);
            map
        });
        gate.open();
        assert_eq!(maps.map(|it| it.join().unwrap().unwrap().unwrap()), [0, 0]);
    });
}
