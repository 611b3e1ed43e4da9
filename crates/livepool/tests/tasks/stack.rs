//! No chain of tasks that run in place overflows a stack. A failure here aborts the process.

use std::hint::black_box;
use std::sync::mpsc::{self, Sender};
use std::thread;

use livepool::{Builder, Capacity, Handle, Pool, Reason, Rejection, TaskError};

use crate::support::*;

const SMALL_STACK: usize = 64 << 10;
/// Far more levels than any stack here could hold.
const LONG: u32 = 20_000;

fn policies_that_run_in_place() -> [Rejection; 4] {
    [
        Rejection::Block,
        Rejection::CallerRuns,
        Rejection::RunOldest,
        Rejection::custom(|overflow| overflow.into_task().run()),
    ]
}

/// With the default stack, a small one, and a small one that the pool is not told of.
fn with_each_stack(builder: impl Fn() -> Builder) -> Vec<Pool> {
    let mut builders = vec![builder(), builder().stack_size(SMALL_STACK)];
    if cfg!(all(target_os = "linux", not(livepool_portable))) {
        builders.push(builder().spawner(|worker| {
            let thread = thread::Builder::new().stack_size(2 * SMALL_STACK);
            thread.spawn(|| worker.run()).map(drop)
        }));
    }
    Vec::from_iter(builders.into_iter().map(|it| it.build().unwrap()))
}

/// Each step has `FRAME` bytes on the stack while it submits the next.
fn step<const FRAME: usize>(pool: Pool, left: u32, done: Sender<()>) {
    let frame = [0_u8; FRAME];
    black_box(&frame);
    match left {
        0 => done.send(()).unwrap(),
        _ => (pool
            .clone()
            .execute(move || step::<FRAME>(pool, left - 1, done)))
        .unwrap(),
    }
    black_box(&frame);
}

#[track_caller]
fn run_chains<const FRAME: usize>(pool: &Pool, chains: usize, length: u32) {
    let (done, ended) = mpsc::channel();
    for _ in 0..chains {
        let (inner, done) = (pool.clone(), done.clone());
        (pool.execute(move || step::<FRAME>(inner, length, done))).unwrap();
    }
    (0..chains).for_each(|_| ended.recv_timeout(PATIENCE).unwrap());
    let stats = finish(pool);
    let tasks = chains as u64 * u64::from(length + 1);
    assert_eq!(stats.completed + stats.caller_ran, tasks);
}

#[test]
fn jobs_that_queue_their_own_next_step_all_finish() {
    for policy in policies_that_run_in_place() {
        for pool in with_each_stack(|| sized(2, 2, 2).rejection(policy.clone())) {
            run_chains::<0>(&pool, 6, LONG / 4);
        }
    }
}

#[test]
fn tasks_with_large_frames_are_not_stacked_past_the_stack() {
    for policy in policies_that_run_in_place() {
        let builder = || sized(1, 1, 0).rejection(policy.clone());
        run_chains::<{ 40 << 10 }>(&builder().stack_size(SMALL_STACK).build().unwrap(), 1, 50);
        run_chains::<{ 1200 << 10 }>(&builder().stack_size(2 << 20).build().unwrap(), 1, 5);
    }
}

#[test]
fn a_tree_of_tasks_reaches_every_leaf() {
    fn visit(pool: Pool, depth: u32, leaves: Counter) {
        if depth == 0 {
            leaves.add();
        }
        for _ in 0..depth.min(1) * 2 {
            let (next, leaves) = (pool.clone(), leaves.clone());
            pool.execute(move || visit(next, depth - 1, leaves))
                .unwrap();
        }
    }

    for policy in policies_that_run_in_place() {
        for pool in with_each_stack(|| sized(2, 2, 1024).rejection(policy.clone())) {
            let leaves = Counter::default();
            visit(pool.clone(), 14, leaves.clone());
            becomes(1 << 14, || leaves.get());
            finish(&pool);
        }
    }
}

#[test]
fn a_submitter_with_a_small_stack_runs_a_whole_chain_before_it_returns() {
    for policy in [Rejection::CallerRuns, Rejection::RunOldest] {
        let pool = sized(1, 1, 0).rejection(policy).build().unwrap();
        let (gate, inner, (done, ended)) = (occupy(&pool, 1), pool.clone(), mpsc::channel());
        let submitter = thread::Builder::new().stack_size(4 * SMALL_STACK);
        let submitter = submitter.spawn(|| step::<0>(inner, LONG, done)).unwrap();
        submitter.join().unwrap();
        ended.try_recv().unwrap();
        gate.open();
        assert_eq!(finish(&pool).caller_ran, u64::from(LONG));
    }
}

#[test]
fn an_endless_chain_on_a_worker_does_not_starve_the_queue() {
    fn poll(pool: Pool, stop: Counter) {
        if stop.get() == 0 {
            pool.clone().execute(|| poll(pool, stop)).unwrap();
        }
    }

    let pool = sized(1, 1, 1).rejection(Rejection::Block).build().unwrap();
    let stop = Counter::default();
    on_worker(&pool, move |pool| {
        pool.execute(stop.task()).unwrap();
        poll(pool, stop);
    });
    becomes(3, || pool.stats().completed);
}

#[test]
fn a_task_accepted_past_the_capacity_outlives_a_shutdown_and_counts_as_waiting() {
    /// Goes down until a task is not run in place, and then submits one more.
    fn descend(pool: Pool, ran: Counter, refusal: Sender<Reason>) {
        let (next, counter, sender) = (pool.clone(), ran.clone(), refusal.clone());
        let before = ran.add();
        let accepted = pool.execute(move || descend(next, counter, sender));
        if accepted.is_ok() && ran.get() == before + 1 {
            let second = pool.execute(|| {}).unwrap_err().reason();
            pool.shutdown();
            refusal.send(second).unwrap();
        }
    }

    let pool = sized(1, 1, 0).rejection(Rejection::Block).max_waiting(1);
    let (pool, ran, (refusal, refused)) =
        (pool.build().unwrap(), Counter::default(), mpsc::channel());
    let (inner, counter) = (pool.clone(), ran.clone());
    pool.execute(|| descend(inner, counter, refusal)).unwrap();
    assert_eq!(refused.recv_timeout(PATIENCE), Ok(Reason::Saturated));
    let stats = finish(&pool);
    assert_eq!(
        (stats.completed, stats.caller_ran + 2),
        (2, ran.get() as u64)
    );
}

/// Each task joins the one before it, and the first waits until the joins have gone as deep as
/// they can. Returns the last one's result.
fn join_chain(pool: &Pool) -> Result<u32, TaskError> {
    on_worker(pool, |pool| {
        let deepest = Gate::default();
        let (first, inner) = (deepest.clone(), pool.clone());
        let first = move || {
            first.pass();
            // The chain is unwound from here only once its other end has stopped moving.
            let mut queued = usize::MAX;
            eventually(|| {
                thread::yield_now();
                std::mem::replace(&mut queued, inner.stats().queued) == queued
            });
            Ok(0)
        };
        let mut link: Handle<Result<u32, TaskError>> = pool.submit(first).unwrap();
        for number in 1..LONG {
            let deepest = deepest.clone();
            let next = move || {
                if number == LONG - 2 {
                    deepest.open();
                }
                Ok(link.join()?? + 1)
            };
            link = pool.submit(next).unwrap();
        }
        link.join()?
    })
}

#[test]
fn a_chain_of_joins_that_is_too_deep_for_one_worker_is_finished_by_another() {
    for (core, max) in [(2, 2), (1, 2), (8, 8)] {
        for pool in with_each_stack(|| sized(core, max, Capacity::Unbounded)) {
            assert_eq!(join_chain(&pool).unwrap(), LONG - 1);
            finish(&pool);
        }
    }
}

#[test]
fn a_chain_of_joins_that_no_worker_can_finish_is_an_error() {
    for pool in with_each_stack(|| sized(1, 1, Capacity::Unbounded)) {
        assert!(matches!(join_chain(&pool), Err(TaskError::WouldDeadlock)));
        assert_eq!(finish(&pool).cancelled, 1);
    }
}

#[test]
fn joins_may_use_most_of_a_large_stack() {
    /// The levels are few and large, since ThreadSanitizer crashes past 65,536 nested calls.
    fn nest(pool: Pool, left: u32) -> u32 {
        let frame = [1_u8; 32 << 10];
        black_box(&frame);
        let child = |pool: Pool| pool.clone().submit(move || nest(pool, left - 1)).unwrap();
        let below = (left > 0).then(|| child(pool).join().unwrap());
        below.unwrap_or(0) + u32::from(black_box(&frame)[0])
    }

    let pool = sized(1, 1, 1).stack_size(64 << 20).build().unwrap();
    assert_eq!(on_worker(&pool, |pool| nest(pool, 999)), 1000);
}

#[test]
fn endless_recursion_through_scopes_and_maps_ends_with_an_error() {
    fn by_scope(pool: &Pool, failures: &Counter) {
        let ended = pool.try_scope(|scope| scope.execute(|| by_scope(pool, failures)));
        if let Err(TaskError::WouldDeadlock) = ended {
            failures.add();
        }
    }

    fn by_map(pool: Pool) -> TaskError {
        let (Ok(error) | Err(error)) = pool.clone().map([pool], by_map).next().unwrap();
        error
    }

    for (workers, capacity) in [(1, 0), (1, 4), (3, 0), (3, 4)] {
        let pool = sized(workers, workers, capacity).stack_size(SMALL_STACK);
        let (pool, failures) = (pool.build().unwrap(), Counter::default());
        by_scope(&pool, &failures);
        assert_eq!(failures.get(), 1);
        assert!(matches!(by_map(pool.clone()), TaskError::WouldDeadlock));
        finish(&pool);
    }
}

#[test]
fn a_chain_of_tasks_that_cancel_one_another_when_dropped_is_dropped_whole() {
    let pool = sized(1, 1, Capacity::Unbounded).build().unwrap();
    let gate = occupy(&pool, 1);
    let last = (1..LONG).fold(pool.run(|| {}), |link, _| pool.run(|| drop(link)));
    drop(last);
    assert_eq!(
        (pool.stats().cancelled, pool.stats().queued),
        (u64::from(LONG), 0)
    );
    gate.open();
    finish(&pool);
}

#[test]
fn tasks_that_submit_when_they_are_discarded_do_not_use_up_the_stack() {
    fn submit(pool: &Pool, left: u32) {
        let inner = pool.clone();
        let retry = OnDrop(move || {
            if left > 1 {
                submit(&inner, left - 1)
            }
        });
        pool.execute(|| drop(retry)).unwrap();
    }

    let drop_it = Rejection::custom(|overflow| drop(overflow.into_task()));
    for policy in [Rejection::Discard, drop_it] {
        let pool = sized(1, 1, 0).rejection(policy).build().unwrap();
        let gate = occupy(&pool, 1);
        submit(&pool, LONG);
        gate.open();
        // Without the stack to call a custom handler, the pool queues the task, which then runs.
        let ended = |it: livepool::Stats| it.discarded + it.completed;
        becomes(u64::from(LONG) + 1, || ended(pool.stats()));
        finish(&pool);
    }
}

/// Calls `act` with `FRAME` more bytes on the stack.
fn beneath_frame<const FRAME: usize, T>(act: impl FnOnce() -> T) -> T {
    let frame = [0_u8; FRAME];
    black_box(&frame);
    let result = act();
    black_box(&frame);
    result
}

#[test]
fn a_task_with_a_large_frame_can_still_join_and_is_still_held_to_the_policy() {
    const LARGE: usize = 850 << 10;
    let pool = sized(1, 1, 4)
        .stack_size(2 << 20)
        .rejection(Rejection::CallerRuns);
    let pool = pool.build().unwrap();
    let queued = on_worker(&pool, |pool| {
        beneath_frame::<LARGE, _>(|| {
            pool.submit(|| {}).unwrap().join().unwrap();
            (0..1000).for_each(|_| pool.execute(|| {}).unwrap());
            pool.stats().queued
        })
    });
    assert_eq!(queued, 4);
}

#[test]
fn a_task_too_large_to_run_another_waits_for_room() {
    const LARGER: usize = 1200 << 10;
    let pool = sized(2, 2, 4)
        .stack_size(2 << 20)
        .rejection(Rejection::CallerRuns);
    let pool = pool.build().unwrap();
    let (gate, inner) = (occupy(&pool, 1), pool.clone());
    let flood = move || (0..1000).all(|_| inner.execute(|| {}).is_ok());
    let flood = pool.submit(|| beneath_frame::<LARGER, _>(flood)).unwrap();
    becomes(1, || pool.stats().waiting);
    assert_eq!(pool.stats().queued, 4 + 64);
    gate.open();
    assert!(outcome(flood).unwrap());
}

#[test]
fn a_handler_that_submits_to_its_own_pool_gets_an_error_in_the_end() {
    let (pool, errors) = (sized(1, 1, 0).build().unwrap(), Counter::default());
    let (gate, inner, count) = (occupy(&pool, 1), pool.clone(), errors.task());
    let retry = Rejection::custom(move |overflow| {
        let task = overflow.into_task();
        inner.execute(|| task.run()).unwrap_or_else(|_| count());
    });
    pool.update(|it| it.rejection = retry).unwrap();
    let handle = pool.submit(|| {}).unwrap();
    assert!(matches!(outcome(handle), Err(TaskError::Discarded)));
    assert_eq!(errors.get(), 1);
    pool.update(|it| it.rejection = Rejection::Abort).unwrap();
    gate.open();
    finish(&pool);
}

#[test]
fn destructors_that_cancel_and_join_one_another_all_end() {
    let pool = sized(1, 1, Capacity::Unbounded).build().unwrap();
    let (gate, deadlocks) = (occupy(&pool, 1), Counter::default());
    let link = |earlier: Handle<()>, _| {
        let (mut earlier, count) = (Some(earlier), deadlocks.task());
        let guard = OnDrop(move || {
            let earlier = earlier.take().unwrap();
            earlier.cancel();
            matches!(earlier.join(), Err(TaskError::WouldDeadlock)).then(&count);
        });
        pool.run(|| drop(guard))
    };
    // Each join at the stack's end looks at every level, which is slow on a deep one under a sanitizer.
    let last = (1..LONG / 20).fold(pool.run(|| {}), link);
    let dropper = thread::Builder::new().stack_size(4 * SMALL_STACK);
    dropper.spawn(|| drop(last)).unwrap().join().unwrap();
    assert!(deadlocks.get() > 0);
    gate.open();
    assert_eq!(finish(&pool).cancelled, u64::from(LONG / 20));
}

#[test]
fn a_scope_at_the_end_of_a_chain_of_destructors_ends() {
    let pool = sized(1, 1, Capacity::Unbounded).stack_size(SMALL_STACK);
    let (pool, scopes) = (pool.build().unwrap(), Counter::default());
    let counter = scopes.clone();
    on_worker(&pool, move |pool| {
        let link = |earlier: Handle<()>, _| {
            let (mut earlier, inner, count) = (Some(earlier), pool.clone(), counter.task());
            let guard = OnDrop(move || {
                let _ = inner.try_scope(|scope| scope.execute(|| {}));
                count();
                earlier.take();
            });
            pool.run(|| drop(guard))
        };
        drop((0..500).fold(pool.run(|| {}), link));
    });
    assert_eq!(scopes.get(), 500);
    finish(&pool);
}
