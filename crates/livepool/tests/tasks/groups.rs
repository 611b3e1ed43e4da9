//! How groups combine with the rest of a pool. `queue/groups/tests.rs` measures their shares.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use futures_lite::future::yield_now;
use livepool::{Capacity, Growth, Pool, Reason, Rejection, TaskError};

use crate::support::*;

/// Queues the group's tasks until one is refused, and returns how many got in.
fn fill(pool: &Pool, group: &str) -> usize {
    let submit = || pool.task().group(group).execute(|| ()).ok();
    std::iter::from_fn(submit).count()
}

fn one_worker(capacity: usize, policy: Rejection) -> (Pool, Gate) {
    let pool = sized(1, 1, capacity).rejection(policy).build().unwrap();
    let gate = occupy(&pool, 1);
    (pool, gate)
}

#[test]
fn a_quiet_group_does_not_wait_behind_a_noisy_one_whichever_has_a_name() {
    for (noisy, quiet) in [
        (Some("noisy"), Some("quiet")),
        (None, Some("quiet")),
        (Some("noisy"), None),
    ] {
        let ((pool, gate), log) = (one_worker(1000, Rejection::Abort), Log::new());
        let task = |group: Option<&str>| {
            group
                .into_iter()
                .fold(pool.task(), |it, name| it.group(name))
        };
        (0..400).for_each(|_| task(noisy).execute(log.task(false)).unwrap());
        task(quiet).execute(log.task(true)).unwrap();
        gate.open();
        finish(&pool);
        let place = log.events().iter().position(|is_quiet| *is_quiet);
        assert!(place < Some(2), "{noisy:?} {quiet:?} {place:?}");
    }
}

#[test]
fn priority_orders_a_groups_tasks_and_not_the_groups() {
    let ((pool, gate), log) = (one_worker(100, Rejection::Abort), Log::new());
    for (group, priority) in [("a", -1), ("a", -3), ("a", -2), ("b", 7), ("b", 9)] {
        let task = pool.task().group(group).priority(priority);
        task.execute(log.task(priority)).unwrap();
    }
    gate.open();
    finish(&pool);
    assert_eq!(log.events()[0], -1);
    let (a, b): (Vec<_>, Vec<_>) = log.events().into_iter().partition(|it| *it < 0);
    assert_eq!((a, b), (vec![-1, -2, -3], vec![9, 7]));
}

#[test]
fn each_named_group_may_take_half_of_what_is_free_and_the_ungrouped_the_rest() {
    let (pool, gate) = one_worker(64, Rejection::Abort);
    assert_eq!(
        ["a", "b", "c", "a"].map(|it| fill(&pool, it)),
        [32, 16, 8, 0]
    );
    assert_eq!(std::iter::from_fn(|| pool.execute(|| ()).ok()).count(), 8);
    assert_eq!(fill(&pool, "d"), 0);
    gate.open();
    assert_eq!(finish(&pool).completed, 65);
}

#[test]
fn one_group_alone_gets_every_thread() {
    for growth in [Growth::QueueFirst, Growth::Eager] {
        let (pool, gate) = (
            sized(1, 4, 8).growth(growth).build().unwrap(),
            Gate::default(),
        );
        (0..8).for_each(|_| pool.task().group("a").execute(gate.task()).unwrap());
        gate.await_arrivals(4);
        gate.open();
        finish(&pool);
    }
}

#[test]
fn a_group_that_waits_for_room_keeps_no_newcomer_out() {
    let (pool, gate) = one_worker(8, Rejection::Block);
    let noisy = Vec::from_iter((0..50).map(|_| pool.task().group("noisy").run(|| ())));
    assert_eq!((pool.stats().queued, pool.stats().waiting), (4, 46));
    pool.task().group("quiet").execute(|| ()).unwrap();
    pool.execute(|| ()).unwrap();
    assert_eq!((pool.stats().queued, pool.stats().waiting), (6, 46));
    gate.open();
    noisy.into_iter().for_each(|it| outcome(it).unwrap());
    finish(&pool);
}

#[test]
fn groups_take_turns_in_line_too() {
    for capacity in [0, 1] {
        let ((pool, gate), log) = (one_worker(capacity, Rejection::Block), Log::new());
        let mut calls = Vec::new();
        for group in ["noisy"; 200].into_iter().chain(["quiet"]) {
            calls.push(pool.task().group(group).run(log.task(group)));
        }
        gate.open();
        calls.into_iter().for_each(|it| outcome(it).unwrap());
        let place = log.events().iter().position(|it| *it == "quiet");
        assert!(place < Some(4), "{capacity} {place:?}");
        finish(&pool);
    }
}

#[test]
fn a_policy_that_takes_the_oldest_takes_it_from_the_submitters_own_group() {
    for policy in [Rejection::DiscardOldest, Rejection::RunOldest] {
        let (pool, gate) = one_worker(5, policy);
        let quiet = pool.task().group("quiet").submit(here).unwrap();
        let noisy = [(); 3].map(|()| pool.task().group("noisy").submit(here).unwrap());
        assert_eq!(
            noisy.each_ref().map(|it| it.is_finished()),
            [true, false, false]
        );
        assert_eq!((quiet.is_finished(), pool.stats().queued), (false, 3));
        gate.open();
        assert_eq!(finish(&pool).rejected, 1);
    }
}

#[test]
fn a_newcomer_evicts_from_the_fullest_group_whatever_the_priorities() {
    let (pool, gate) = one_worker(4, Rejection::DiscardOldest);
    let submit = |group, priority| {
        pool.task()
            .group(group)
            .priority(priority)
            .submit(|| ())
            .unwrap()
    };
    let tasks = [
        ("noisy", 6),
        ("noisy", 5),
        ("quiet", -9),
        ("other", 5),
        ("new", 0),
    ]
    .map(|it| submit(it.0, it.1));
    assert_eq!(
        tasks.each_ref().map(|it| it.is_finished()),
        [false, true, false, false, false]
    );
    gate.open();
    assert_eq!(finish(&pool).discarded, 1);
}

#[test]
fn a_groups_woken_futures_wait_for_its_turn_and_sleeping_ones_cost_it_nothing() {
    let pool = sized(1, 1, Capacity::Unbounded).build().unwrap();
    let (log, gate) = (Log::new(), Gate::default());
    let (sleepers, wakes): (Vec<_>, Vec<_>) = (0..50)
        .map(|_| tokio::sync::oneshot::channel::<()>())
        .unzip();
    wakes
        .into_iter()
        .for_each(|it| drop(pool.task().group("light").spawn(it)));
    becomes(50, || pool.stats().futures);

    let (long_poll, poll) = (gate.task(), log.task("heavy"));
    let busy = async move {
        yield_now().await;
        long_poll();
        for _ in 0..10 {
            yield_now().await;
            poll();
        }
    };
    pool.task().group("heavy").spawn(busy).unwrap();
    gate.await_arrivals(1);
    (0..10).for_each(|_| {
        pool.task()
            .group("light")
            .execute(log.task("light"))
            .unwrap()
    });
    // The heavy group's poll has to outlast all the light group's tasks together.
    let has_run_long =
        |it: livepool::WorkerInfo| it.task.is_some_and(|it| it.running_for > 100 * BRIEF);
    eventually(|| pool.workers().into_iter().any(has_run_long));
    gate.open();
    becomes(20, || log.events().len());
    assert_eq!(log.events()[..10], ["light"; 10]);
    drop(sleepers);
    finish(&pool);
}

#[test]
fn a_submitter_runs_a_groups_task_only_if_groups_have_no_maximum_size() {
    let (pool, gate) = one_worker(0, Rejection::CallerRuns);
    assert_eq!(
        pool.task().group("a").submit(here).unwrap().join().unwrap(),
        here()
    );
    pool.update(|it| it.group_max_size = Some(1)).unwrap();
    std::thread::scope(|scope| {
        let submitter = scope.spawn(|| (pool.task().group("a").submit(here).unwrap(), here()));
        becomes(1, || pool.stats().waiting);
        gate.open();
        let (task, submitter) = submitter.join().unwrap();
        assert_ne!(outcome(task).unwrap(), submitter);
    });
    finish(&pool);
}

#[test]
fn a_full_group_leaves_the_other_threads_free_and_its_size_changes_live() {
    let pool = sized(1, 8, 100).growth(Growth::Eager).group_max_size(2);
    let (pool, gate, others) = (pool.build().unwrap(), Gate::default(), Gate::default());
    (0..9).for_each(|_| pool.task().group("a").execute(gate.task()).unwrap());
    gate.await_arrivals(2);
    assert_eq!((pool.stats().threads, pool.stats().queued), (2, 7));
    (0..3).for_each(|_| pool.execute(others.task()).unwrap());
    others.await_arrivals(3);

    pool.update(|it| it.group_max_size = Some(4)).unwrap();
    gate.await_arrivals(4);
    assert_eq!((pool.stats().threads, pool.stats().queued), (7, 5));
    pool.shutdown();
    [gate, others].iter().for_each(Gate::open);
    assert_eq!(finish(&pool).completed, 12);
}

#[test]
fn a_group_never_runs_more_than_its_maximum_whoever_joins_its_tasks() {
    let pool = sized(6, 6, Capacity::Unbounded)
        .group_max_size(2)
        .build()
        .unwrap();
    let running = Arc::new(AtomicUsize::new(0));
    let parent = |_| {
        let (inner, running) = (pool.clone(), Arc::clone(&running));
        let child = move |_| {
            let running = Arc::clone(&running);
            let task = inner.task().group("a").submit(move || {
                let others = running.fetch_add(1, SeqCst);
                std::thread::yield_now();
                running.fetch_sub(1, SeqCst);
                others
            });
            task.unwrap().join().unwrap()
        };
        pool.submit(|| (0..200).map(child).max()).unwrap()
    };
    for parent in Vec::from_iter((0..5).map(parent)) {
        assert!(outcome(parent).unwrap() < Some(2));
    }
    finish(&pool);
}

#[test]
fn tasks_that_fill_their_groups_can_still_join_tasks_of_those_groups() {
    let pool = sized(4, 4, 10).group_max_size(1).build().unwrap();
    let gate = Gate::default();
    let joins = [("a", "b"), ("b", "a"), ("c", "c")].map(|(own, other)| {
        let (inner, gate) = (pool.clone(), gate.clone());
        pool.task().group(own).submit(move || {
            gate.pass();
            inner.task().group(other).submit(|| 7).unwrap().join().ok()
        })
    });
    gate.await_arrivals(3);
    gate.open();
    assert_eq!(joins.map(|it| outcome(it.unwrap()).unwrap()), [Some(7); 3]);
    finish(&pool);
}

#[test]
fn a_task_that_waits_for_room_behind_its_own_place_in_a_group_is_refused() {
    [false, true]
        .into_iter()
        .for_each(submits_to_its_own_full_group);
}

fn submits_to_its_own_full_group(has_key: bool) {
    let pool = sized(2, 2, 8).group_max_size(1).rejection(Rejection::Block);
    let (pool, children) = (pool.build().unwrap(), Counter::default());
    let (inner, child) = (pool.clone(), children.clone());
    let parent = pool.task().group("a").submit(move || {
        let task = inner.task().group("a");
        let task = if has_key { task.key(1) } else { task };
        (0..10).find_map(|_| Some(task.clone().execute(child.task()).err()?.reason()))
    });
    assert_eq!(outcome(parent.unwrap()).unwrap(), Some(Reason::Saturated));
    finish(&pool);
    assert_eq!(children.get(), 4);
}

#[test]
fn a_key_keeps_its_order_across_groups_and_held_tasks_count_in_a_groups_part_of_the_queue() {
    let ((pool, gate), log) = (one_worker(8, Rejection::Abort), Log::new());
    for (n, group) in ["a", "a", "b"].into_iter().enumerate() {
        pool.task()
            .group(group)
            .key(1)
            .execute(log.task(n))
            .unwrap();
    }
    let delayed = pool.task().group("a").after(HOUR).submit(|| ()).unwrap();
    assert_eq!(fill(&pool, "a"), 1);
    assert!(delayed.cancel());
    gate.open();
    finish(&pool);
    assert_eq!(log.events(), [0, 1, 2]);
}

#[test]
fn a_future_has_its_place_in_a_group_until_it_ends_or_is_cancelled() {
    let pool = sized(2, 2, 10).group_max_size(1).build().unwrap();
    let (waker, wakers) = mpsc::channel();
    let pending = std::future::poll_fn(move |context| {
        waker.send(context.waker().clone()).unwrap();
        std::task::Poll::<()>::Pending
    });
    let first = pool.task().group("a").spawn(pending).unwrap();
    let _waker = wakers.recv().unwrap();
    let second = pool.task().group("a").spawn(yield_now()).unwrap();
    let third = pool.task().group("a").submit(|| ()).unwrap();
    outcome(pool.task().group("b").submit(|| ()).unwrap()).unwrap();
    assert_eq!(pool.stats().queued, 2);

    first.cancel();
    assert!(matches!(outcome(first), Err(TaskError::Cancelled)));
    assert!(outcome(second).is_ok() && outcome(third).is_ok());
    finish(&pool);
}
